"""Cutting a raster into windows, and working through them on all cores in bounded memory."""

from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from typing import NamedTuple, TypeVar

import cv2
import rasterio
import rasterio.windows

Part = TypeVar("Part")
Result = TypeVar("Result")
Progress = Callable[[float], None]
WORKERS = cv2.getNumberOfCPUs()  # Unlike os.cpu_count, this respects affinity and container quotas.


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

    def grown(self, margin: int, after: int | None = None) -> "Window":
        """`after` is the margin on the right and at the bottom, if that differs."""
        after = margin if after is None else after
        return Window(self.left - margin, self.top - margin, self.right + after, self.bottom + after)

    def clipped(self, to: "Window") -> "Window":
        left, top = max(self.left, to.left), max(self.top, to.top)
        return Window(left, top, max(min(self.right, to.right), left), max(min(self.bottom, to.bottom), top))

    def relative(self, to: "Window") -> "Window":
        return Window(self.left - to.left, self.top - to.top, self.right - to.left, self.bottom - to.top)

    def within(self, outer: "Window") -> tuple[slice, slice]:
        """Where this window lies in an array that holds `outer`."""
        left, top, right, bottom = self.relative(outer)
        return slice(top, bottom), slice(left, right)

    def split(self, height: int, width: int) -> list["Window"]:
        """Row by row from the top left; the last of each row and column may be smaller."""
        return [
            Window(left, top, min(left + width, self.right), min(top + height, self.bottom))
            for top in range(self.top, self.bottom, height)
            for left in range(self.left, self.right, width)
        ]


def each(work: Callable[[Part], Result], windows: Sequence[Part], progress: Progress) -> Iterator[Result]:
    """`work` on every window, in order. Workers run only a little ahead of the consumer."""
    pool = ThreadPoolExecutor(WORKERS)
    running: deque[Future[Result]] = deque()
    try:
        for done in range(len(windows)):
            for window in windows[done + len(running) : done + WORKERS + 1]:
                running.append(pool.submit(work, window))
            yield running.popleft().result()
            progress((done + 1) / len(windows))
    finally:
        pool.shutdown(cancel_futures=True)


def share(progress: Progress | None, start: float, end: float) -> Progress:
    """Progress through one stage, reported as part of the whole job."""
    return lambda fraction: progress(start + (end - start) * fraction) if progress else None


def bounded_cache() -> rasterio.Env:
    """By default GDAL keeps decoded blocks until they fill 5 % of the machine's memory."""
    return rasterio.Env(GDAL_CACHEMAX=48 * 2**20 * WORKERS)
