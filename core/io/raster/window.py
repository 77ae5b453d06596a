"""Cutting a raster into windows."""

from typing import NamedTuple

import rasterio.windows


class Window(NamedTuple):
    """Whole pixels, `right` and `bottom` excluded. A window may reach beyond its raster."""

    left: int
    top: int
    right: int
    bottom: int

    @property
    def shape(self) -> tuple[int, int]:
        return max(self.bottom - self.top, 0), max(self.right - self.left, 0)

    @property
    def gdal(self) -> rasterio.windows.Window:
        return rasterio.windows.Window(self.left, self.top, *self.shape[::-1])

    def grown(self, margin: int, after: int | None = None) -> Window:
        """`after` is the margin on the right and at the bottom, if that differs."""
        after = margin if after is None else after
        return Window(self.left - margin, self.top - margin, self.right + after, self.bottom + after)

    def clipped(self, to: Window) -> Window:
        left, top = max(self.left, to.left), max(self.top, to.top)
        return Window(left, top, max(min(self.right, to.right), left), max(min(self.bottom, to.bottom), top))

    def relative(self, to: Window) -> Window:
        return Window(self.left - to.left, self.top - to.top, self.right - to.left, self.bottom - to.top)

    def within(self, outer: Window) -> tuple[slice, slice]:
        """Where this window lies in an array that holds `outer`."""
        left, top, right, bottom = self.relative(outer)
        return slice(top, bottom), slice(left, right)

    def split(self, height: int, width: int) -> list[Window]:
        """Row by row from the top left; the last of each row and column may be smaller."""
        return [
            Window(left, top, min(left + width, self.right), min(top + height, self.bottom))
            for top in range(self.top, self.bottom, height)
            for left in range(self.left, self.right, width)
        ]
