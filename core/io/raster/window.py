"""Rectangles of pixels, and cutting a raster into them."""

from typing import NamedTuple

import rasterio.windows
from rasterio.io import DatasetReader


class Window(NamedTuple):
    """Whole pixels, `right` and `bottom` excluded. A window may reach beyond its raster."""

    left: int
    top: int
    right: int
    bottom: int

    @property
    def shape(self) -> tuple[int, int]:
        """Height and width, as numpy orders them."""
        return max(self.bottom - self.top, 0), max(self.right - self.left, 0)

    @property
    def is_empty(self) -> bool:
        return self.right <= self.left or self.bottom <= self.top

    @property
    def rows(self) -> range:
        return range(self.top, self.bottom)

    @property
    def columns(self) -> range:
        return range(self.left, self.right)

    @property
    def as_rasterio(self) -> rasterio.windows.Window:
        height, width = self.shape
        return rasterio.windows.Window(self.left, self.top, width, height)

    def grow(self, margin: int, after: int | None = None) -> Window:
        """`after` is the margin on the right and at the bottom, if that differs."""
        after = margin if after is None else after
        return Window(self.left - margin, self.top - margin, self.right + after, self.bottom + after)

    def clip(self, to: Window) -> Window:
        """The part that both share, which is empty if they do not meet."""
        left = max(self.left, to.left)
        top = max(self.top, to.top)
        right = min(self.right, to.right)
        bottom = min(self.bottom, to.bottom)
        return Window(left, top, max(right, left), max(bottom, top))

    def relative_to(self, to: Window) -> Window:
        """The same pixels, counted from the corner of another window."""
        return Window(self.left - to.left, self.top - to.top, self.right - to.left, self.bottom - to.top)

    def slices_in(self, outer: Window) -> tuple[slice, slice]:
        """The rows and the columns of this window in an array that holds `outer`."""
        left, top, right, bottom = self.relative_to(outer)
        return slice(top, bottom), slice(left, right)

    def split(self, height: int, width: int) -> list[Window]:
        """Row by row from the top left; the last of each row and column may be smaller."""
        return [
            Window(left, top, min(left + width, self.right), min(top + height, self.bottom))
            for top in range(self.top, self.bottom, height)
            for left in range(self.left, self.right, width)
        ]


def full_window(dataset: DatasetReader) -> Window:
    return Window(0, 0, dataset.width, dataset.height)
