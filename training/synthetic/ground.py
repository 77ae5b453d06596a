"""The floor of a generated orchard: soil, grass, and the things on it that are not trees."""

from dataclasses import dataclass

import cv2
import numpy as np
from numpy.random import Generator

from .paint import Palette, blend, log_uniform, make_axes, make_bumps, make_noise, soft_step, vary_brightness

SOIL = Palette(hue=(12, 48), saturation=(0.05, 0.8), value=(0.25, 0.95))
LUSH_GRASS = Palette(hue=(62, 115), saturation=(0.35, 0.85), value=(0.2, 0.65))
DRY_GRASS = Palette(hue=(40, 100), saturation=(0.25, 0.8), value=(0.3, 0.75))
ROCK = Palette(hue=(15, 50), saturation=(0, 0.2), value=(0.25, 0.95))
ANY_ROOF = Palette(hue=(0, 360), saturation=(0, 0.6), value=(0.12, 1))
RED_ROOF = ANY_ROOF._replace(hue=(5, 25))

# What mowing and tillage add to the grass on the line of a tree row, in standard deviations of its patchiness.
NO_STRIPS, GRASS_BETWEEN_ROWS, GRASS_UNDER_ROWS = 0, -2, 1.5
RUT_OFFSET, RUT_HALF_WIDTH = 8, 3  # Pixels. The offset is from the middle of the track.
TRACK_CLEARANCE, SHED_CLEARANCE = 12, 20  # Pixels within which no tree stands.
TALLEST_SHED = 40  # Pixels.


@dataclass
class OrchardFloor:
    albedo: np.ndarray  # Rows x columns x RGB: the colour before any light or shade.
    height: np.ndarray
    plantable: np.ndarray  # True where a tree may stand.


def generate_floor(rng: Generator, size: int, angle: float, row_gap: float) -> OrchardFloor:
    """Soil and grass worked along `angle`, perhaps with a track, a neighbouring field, rocks, weeds and sheds."""
    along, across = make_axes(size, angle)
    soil = paint_soil(rng, size, across)
    floor = _grow_grass(rng, soil, across, row_gap)
    if rng.random() < 0.3:
        _add_neighbouring_field(rng, floor, along)
    if rng.random() < 0.35:
        _add_track(rng, floor, soil)
    if rng.random() < 0.4:
        _add_rocks(rng, floor)
    if rng.random() < 0.3:
        _add_weeds(rng, floor)
    sheds = rng.integers(1, 5)
    if rng.random() < 0.2:
        for _ in range(sheds):
            _add_shed(rng, floor)
    return floor


def paint_soil(rng: Generator, size: int, across: np.ndarray) -> np.ndarray:
    """Bare soil in two tones, with clods and furrows. `across` is each pixel's position across the furrows."""
    tone = SOIL.draw(rng)
    other_tone = tone * rng.uniform(0.65, 1.2) * rng.lognormal(0, 0.05, 3).astype(np.float32)
    patches = soft_step(make_noise(rng, size, grain=rng.uniform(30, 200), octaves=6))

    pixels_per_radian = rng.uniform(0.6, 3)
    wobble = 2 * make_noise(rng, size, grain=90, octaves=2)
    furrow_contrast = 0.15 * rng.random() ** 3  # The cube keeps most furrows faint.
    furrows = np.sin(across / pixels_per_radian + wobble) * furrow_contrast

    clod_contrast = log_uniform(rng, 0.015, 0.16)
    clods = clod_contrast * make_noise(rng, size, grain=24, octaves=6, falloff=1.0)
    return vary_brightness(blend(tone, other_tone, patches), clods + furrows)


def paint_grass(rng: Generator, size: int) -> np.ndarray:
    """A closed sward with lush and dry patches, and tussocks here and there."""
    lush = LUSH_GRASS.draw(rng)
    dry = DRY_GRASS.draw(rng)
    dryness = soft_step(make_noise(rng, size, grain=log_uniform(rng, 8, 90), octaves=6, falloff=0.85))

    blade_contrast = log_uniform(rng, 0.03, 0.22)
    blades = blade_contrast * make_noise(rng, size, grain=rng.uniform(2, 14), octaves=4, falloff=1.0)

    tussock_contrast = 0.2 * rng.random() ** 2
    tussocks = tussock_contrast * make_bumps(rng, size, radius=rng.uniform(1.2, 3))
    tussocks *= soft_step(make_noise(rng, size, grain=50))
    return vary_brightness(blend(lush, dry, dryness), blades + tussocks)


def _grow_grass(rng: Generator, soil: np.ndarray, across: np.ndarray, row_gap: float) -> OrchardFloor:
    """Cover anything from none to all of the soil with grass, in patches and perhaps in strips along the rows."""
    size = len(soil)
    grass = paint_grass(rng, size)
    on_row = float(rng.choice([NO_STRIPS, NO_STRIPS, NO_STRIPS, GRASS_BETWEEN_ROWS, GRASS_UNDER_ROWS]))
    strips = np.cos(2 * np.pi * across / row_gap) * on_row
    patches = make_noise(rng, size, grain=log_uniform(rng, 12, 160), octaves=7, falloff=rng.uniform(0.65, 1.05))
    edge_sharpness = rng.uniform(0.4, 2.5)
    abundance = rng.uniform(-3, 3)
    cover = soft_step(edge_sharpness * (patches + strips + abundance))

    # Grass is rougher than soil, and some stretches of either are smooth.
    roughness = log_uniform(rng, 0.05, 1)
    relief = roughness * make_noise(rng, size, grain=rng.uniform(2, 7)) * (0.4 + cover)
    relief *= soft_step(make_noise(rng, size, grain=40) + rng.uniform(-1, 2))
    return OrchardFloor(
        albedo=blend(soil, grass, cover), height=relief - relief.min(), plantable=np.ones((size, size), bool)
    )


def _add_neighbouring_field(rng: Generator, floor: OrchardFloor, along: np.ndarray) -> None:
    """End the rows at a straight line. Beyond it there may be a meadow, or soil that is worked crosswise."""
    size = len(along)
    beyond = along > rng.uniform(-0.5, 0.5) * size
    floor.plantable &= ~beyond
    if rng.random() < 0.6:
        surface = paint_grass(rng, size) if rng.random() < 0.6 else paint_soil(rng, size, across=along)
        floor.albedo = blend(floor.albedo, surface, beyond)


def _add_track(rng: Generator, floor: OrchardFloor, soil: np.ndarray) -> None:
    """A gently winding track of soil or grey gravel: either its full width, or only two wheel ruts."""
    size = len(soil)
    half_width = rng.uniform(9, 28)
    bends = 12 * make_noise(rng, size, grain=400, octaves=1)
    offset = bends + rng.uniform(-0.4, 0.4) * size
    _, across = make_axes(size, rng.uniform(0, np.pi))
    from_middle = np.abs(across + offset)

    only_ruts = rng.random() < 0.4
    inside_edge = RUT_HALF_WIDTH - np.abs(from_middle - RUT_OFFSET) if only_ruts else half_width - from_middle
    surface = soil * rng.uniform(0.8, 1.35) if rng.random() < 0.7 else soil.mean(axis=2, keepdims=True)
    fraying = make_noise(rng, size, grain=8)
    floor.albedo = blend(floor.albedo, surface, soft_step(inside_edge / 2 + fraying / 2))
    floor.plantable &= from_middle > half_width + TRACK_CLEARANCE


def _add_rocks(rng: Generator, floor: OrchardFloor) -> None:
    """Rounded rocks, in clusters: the peaks of noise above a high threshold."""
    size = len(floor.height)
    lumps = make_noise(rng, size, grain=rng.uniform(4, 14))
    clustering = 0.6 * make_noise(rng, size, grain=80)
    rocks = lumps + clustering - rng.uniform(2, 3.3)  # Positive on a rock.
    floor.albedo = blend(floor.albedo, ROCK.draw(rng), soft_step(rocks * 6))
    floor.height += np.sqrt(np.maximum(rocks, 0)) * rng.uniform(1, 5)


def _add_weeds(rng: Generator, floor: OrchardFloor) -> None:
    """Green clumps, as wide as a sapling but flat."""
    size = len(floor.height)
    lumps = make_noise(rng, size, grain=rng.uniform(6, 25), octaves=4, falloff=0.8)
    clustering = 0.5 * make_noise(rng, size, grain=90)
    clumps = lumps + clustering - rng.uniform(1.2, 2.6)  # Positive on a clump.
    leaves = paint_grass(rng, size)
    edge_sharpness = rng.uniform(1.5, 5)
    floor.albedo = blend(floor.albedo, leaves, soft_step(clumps * edge_sharpness))
    floor.height += np.maximum(clumps, 0) * rng.uniform(0, 1.2)


def _add_shed(rng: Generator, floor: OrchardFloor) -> None:
    """A flat-topped box or cylinder, which stands for a roof, a vehicle or a round tank."""
    size = len(floor.height)
    length = log_uniform(rng, 18, 150)
    angle_degrees = rng.uniform(0, 180)
    centre = rng.uniform(0, size, 2).tolist()
    width = length * rng.uniform(0.35, 1)
    footprint = np.zeros((size, size), np.uint8)
    if rng.random() < 0.15:
        cv2.ellipse(footprint, (centre, (width, width), 0), color=1, thickness=cv2.FILLED)
    else:
        corners = cv2.boxPoints((centre, (length, width), angle_degrees))
        cv2.fillConvexPoly(footprint, corners.astype(np.int32), color=1)

    floor.albedo = blend(floor.albedo, _paint_roof(rng, size, np.radians(angle_degrees)), footprint)
    floor.height = np.where(footprint, np.float32(min(width * 0.6, TALLEST_SHED)), floor.height)
    yard = np.ones((2 * SHED_CLEARANCE + 1, 2 * SHED_CLEARANCE + 1))
    floor.plantable &= cv2.dilate(footprint, yard) == 0


def _paint_roof(rng: Generator, size: int, angle: float) -> np.ndarray:
    """Weathered corrugated sheet."""
    along, _ = make_axes(size, angle)
    rib_contrast = rng.uniform(0, 0.1)
    pixels_per_radian = rng.uniform(0.5, 2)
    ribs = 1 + rib_contrast * np.sin(along / pixels_per_radian)
    stains = rng.uniform(0, 0.1) * make_noise(rng, size, grain=20, octaves=5)
    brightness = ribs * np.exp(stains)
    palette = ANY_ROOF if rng.random() < 0.5 else RED_ROOF
    return palette.draw(rng) * brightness[..., None]
