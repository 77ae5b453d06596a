"""Predicting a whole mosaic into a store, while the next stage follows behind on the same workers."""

import hashlib
import logging
import shutil
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from ... import __version__
from ..io.raster.window import Window
from ..models.runtimes.runtime import Network
from .plan import Plan
from .predict import predict_block
from .stitch import BlockScores, stitch
from .store import Store
from .workers import Progress, Workers, connect_cluster, start_threads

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
def start_prediction(
    plan: Plan,
    network: Network,
    folder: Path,
    progress: Progress,
    *,
    fingerprint: str,
    correct: Callable[[BlockScores], BlockScores] | None = None,
    exact: bool = False,
    scheduler: str | None = None,
) -> Iterator[Prediction]:
    """Predict into `folder`, on this machine or on the Dask cluster at `scheduler`.

    The blocks of an earlier run in that folder are kept if it had the same plan, network and `fingerprint`, which
    stands for all else that they depend on. `correct` changes each block before it is stored. With `exact`, the
    probabilities of plain background are stored too.
    """
    windows = tuple(plan.tiling.blocks(plan.window, plan.mosaic.in_strips, plan.card.outputs))
    own = folder / _digest(fingerprint, plan, network, windows)
    for other in set(folder.glob("*")) - {own}:
        shutil.rmtree(other)
    own.mkdir(parents=True, exist_ok=True)
    store = Store(own, plan, windows, exact)
    with ExitStack() as stack:
        here = stack.enter_context(start_threads())
        workers = stack.enter_context(connect_cluster(scheduler)) if scheduler else here
        if scheduler:
            log.info("Running on the Dask cluster at %s.", scheduler)
        yield Prediction(
            store, workers, _fill(store, network, workers, here, correct or (lambda block: block), progress)
        )


def _fill(
    store: Store,
    network: Network,
    workers: Workers,
    here: Workers,
    correct: Callable[[BlockScores], BlockScores],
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
    blocks = (block for block in stitch(predicted, plan.tiling.overlap) if block.window.top >= top)
    for done, window in enumerate(here.each(lambda block: store.write(correct(block)), blocks), before + 1):
        progress(done / len(store.windows))
        if window.right == whole.right:
            yield window.bottom


def _digest(fingerprint: str, plan: Plan, network: Network, windows: tuple[Window, ...]) -> str:
    """Of everything that the stored blocks depend on."""
    areas = [area.shape and area.shape.wkb for area in (plan.area, plan.reach)]
    parts = __version__, fingerprint, areas, network.model.digest, plan.grid, plan.gain, windows
    return hashlib.sha256(repr(parts).encode()).hexdigest()[:16]
