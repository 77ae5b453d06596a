"""Predicting a whole mosaic into a store, while the next stage follows behind on the same workers."""

import hashlib
import logging
import shutil
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from ... import __version__
from ...jobs import MosaicJob, SegmentJob
from ..blocks import Window
from ..model.runtime import Network
from ..mosaic.inputs import stamps
from ..workers import Progress, Workers, cluster, local
from .plan import Plan
from .predict import predict_block
from .stitch import Block, stitched
from .store import Store

log = logging.getLogger(__name__)


@dataclass
class Prediction:
    store: Store
    workers: Workers
    finished: Iterator[int]  # Rows of the working grid above each of these are in the store.
    reached: int = -1

    def each[Result](
        self, work: Callable[[Window], Result], windows: Iterable[Window], context: int = 0
    ) -> Iterator[Result]:
        """`work` on windows of the working grid, each as soon as the store holds it and the pixels around it."""

        def ready() -> Iterator[Window]:
            for window in windows:
                self._reach(window.bottom + context)
                yield window
            self._reach(self.store.plan.window.bottom)

        return self.workers.each(work, ready())

    def _reach(self, row: int) -> None:
        while self.reached < min(row, self.store.plan.window.bottom):
            self.reached = next(self.finished)


@contextmanager
def predicting(
    job: MosaicJob,
    plan: Plan,
    network: Network,
    folder: Path,
    progress: Progress,
    correct: Callable[[Block], Block] = lambda block: block,
) -> Iterator[Prediction]:
    """`folder` may hold the blocks of an earlier run. `correct` changes each block before it is stored."""
    windows = tuple(plan.tiling.blocks(plan.window, plan.mosaic.in_strips, plan.card.outputs))
    own = folder / _digest(job, plan, network, windows)
    for other in set(folder.glob("*")) - {own}:
        shutil.rmtree(other)
    own.mkdir(parents=True, exist_ok=True)
    store = Store(own, plan, windows, isinstance(job, SegmentJob))
    with ExitStack() as stack:
        here = stack.enter_context(local())
        workers = stack.enter_context(cluster(job.scheduler)) if job.scheduler else here
        if job.scheduler:
            log.info("Running on the Dask cluster at %s.", job.scheduler)
        yield Prediction(store, workers, _fill(store, network, workers, here, correct, progress))


def _fill(
    store: Store,
    network: Network,
    workers: Workers,
    here: Workers,
    correct: Callable[[Block], Block],
    progress: Progress,
) -> Iterator[int]:
    plan, whole = store.plan, store.plan.window
    top = next((window.top for window in store.windows if not store.path(window).exists()), whole.bottom)
    windows = [window for window in store.windows if window.top >= top]
    before = len(store.windows) - len(windows)
    if before:
        log.info("Going on from an earlier run, which finished %d of %d blocks.", before, len(store.windows))
        progress(before / len(store.windows))
        yield top
    # The tiles just above reach into the first row.
    above = [Window(w.left, top - plan.tiling.step, w.right, top) for w in windows if before and w.top == top]
    runtime = network if workers is here else network.remote()
    predicted = workers.each(partial(predict_block, plan, runtime, batch=network.batch), above + windows)
    blocks = (block for block in stitched(predicted, plan.tiling.overlap) if block.window.top >= top)
    for done, window in enumerate(here.each(lambda block: store.write(correct(block)), blocks), before + 1):
        progress(done / len(store.windows))
        if window.right == whole.right:
            yield window.bottom


def _digest(job: MosaicJob, plan: Plan, network: Network, windows: tuple[Window, ...]) -> str:
    """Of everything that the stored blocks depend on."""
    files = [stamps(path) for path in job.files("rasters", "raster")]
    areas = [area.shape and area.shape.wkb for area in (plan.area, plan.reach)]
    # QGIS exports the area of interest under a new name every time.
    options = replace(job, area=None, overwrite=False, scheduler=None)
    parts = __version__, options, files, areas, network.model.digest, plan.grid, plan.gain, windows
    return hashlib.sha256(repr(parts).encode()).hexdigest()[:16]
