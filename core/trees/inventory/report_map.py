"""The map in an orchard's report: crowns coloured by size, the outlines of zones, and missing trees."""

from dataclasses import dataclass

import cv2
import numpy as np
import shapely

from ...io.vector.shapes import centroids

WIDTH_PX, TALLEST_PX = 1400, 800
FILLED = 0.94  # The share of the width or height that the orchard takes up. The rest is margin.
FOOTER_PX = 30  # Below the map, for the scale bar.
SUBPIXEL_BITS = 4  # OpenCV takes vertices as integers, with this many bits after the point.

SIZE_COLOURS = ("#d9c15a", "#7fb356", "#26734d")  # Small, usual and large crowns.
MISSING_COLOUR, ZONE_COLOUR, PAPER_COLOUR = "#d1352b", "#555555", "#ffffff"
OUTLINED_RADIUS_PX = 4  # If the typical crown is larger, crowns are set apart by a line.
CROSS_RADII = 1.3  # The side of the cross for a missing tree, in radii of the typical crown.
SMALLEST_CROSS_PX, LARGEST_CROSS_PX = 3, 20
THIN_CROSS_PX = 6  # A larger cross has a thicker stroke.


@dataclass(frozen=True)
class MapView:
    """Where the ground lies in the picture, with north at the top."""

    centre_m: tuple[float, float]
    pixels_per_m: float
    width: int
    height: int  # With the footer.

    @classmethod
    def fit(cls, shapes: np.ndarray) -> MapView:
        west, south, east, north = shapely.total_bounds(shapes)
        pixels_per_m = FILLED * min(WIDTH_PX / (east - west), TALLEST_PX / (north - south))
        height = round(pixels_per_m * (north - south) / FILLED) + FOOTER_PX
        return cls(((west + east) / 2, (south + north) / 2), pixels_per_m, WIDTH_PX, height)

    def to_pixels(self, points_m: np.ndarray) -> np.ndarray:
        """From metres east and north to pixels right and down, both of shape (points, 2)."""
        centre_px = self.width / 2, (self.height - FOOTER_PX) / 2
        return (points_m - self.centre_m) * (self.pixels_per_m, -self.pixels_per_m) + centre_px


def draw_map(
    view: MapView, crowns: np.ndarray, size_classes: np.ndarray, zones: np.ndarray, missing: np.ndarray
) -> np.ndarray:
    """A picture in blue, green and red. Shapes are in metres, and `size_classes` are indices into SIZE_COLOURS."""
    image = np.full((view.height, view.width, 3), _to_bgr(PAPER_COLOUR), np.uint8)
    for size_class, colour in enumerate(map(_to_bgr, SIZE_COLOURS)):
        for ring in _to_rings(view, crowns[size_classes == size_class]):  # One by one: overlaps would cancel.
            cv2.fillPoly(image, [ring], colour, cv2.LINE_AA, SUBPIXEL_BITS)

    radius_px = np.sqrt(np.median(shapely.area(crowns)) / np.pi) * view.pixels_per_m
    if radius_px > OUTLINED_RADIUS_PX:
        _draw_outlines(image, _to_rings(view, crowns), PAPER_COLOUR)
    _draw_outlines(image, _to_rings(view, zones), ZONE_COLOUR)

    cross_px = int(np.clip(CROSS_RADII * radius_px, SMALLEST_CROSS_PX, LARGEST_CROSS_PX))
    stroke_px = 2 if cross_px > THIN_CROSS_PX else 1
    colour = _to_bgr(MISSING_COLOUR)
    for x, y in view.to_pixels(centroids(missing)).astype(int).tolist():
        cv2.drawMarker(image, (x, y), colour, cv2.MARKER_TILTED_CROSS, cross_px, stroke_px, cv2.LINE_AA)
    return image


def _draw_outlines(image: np.ndarray, rings: list[np.ndarray], colour: str) -> None:
    cv2.polylines(image, rings, isClosed=True, color=_to_bgr(colour), lineType=cv2.LINE_AA, shift=SUBPIXEL_BITS)


def _to_rings(view: MapView, shapes: np.ndarray) -> list[np.ndarray]:
    """The vertices of every ring, in fractions of a pixel as OpenCV takes them."""
    rings = shapely.get_rings(shapely.get_parts(shapes))
    if not len(rings):
        return []
    points_m, ring = shapely.get_coordinates(rings, return_index=True)
    vertices = (view.to_pixels(points_m) * 2**SUBPIXEL_BITS).astype(np.int32)
    return np.split(vertices, np.flatnonzero(np.diff(ring)) + 1)


def _to_bgr(colour: str) -> tuple[int, int, int]:
    red, green, blue = bytes.fromhex(colour.removeprefix("#"))
    return blue, green, red
