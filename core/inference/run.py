"""Predicting a whole mosaic into a store, while the next stage follows behind on the same workers.

The prediction is lazy. It advances only as far as the next stage asks, a row of blocks at a time.
"""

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
from ..models.runtimes.runtime import RunningModel
from .plan import Plan
from .predict import predict_block
from .stitch import BlockScores, stitch
from .store import Store
from .workers import Progress, Workers, connect_cluster, start_threads

log = logging.getLogger(__name__)
Correction = Callable[[BlockScores], BlockScores]
DIGEST_LENGTH = 16  # Hexadecimal digits in the name of a store's folder.


@dataclass
class Prediction:
    """A prediction that is under way."""

    store: Store
    workers: Workers
    frontiers: Iterator[int]  # Each step predicts more, and gives the row above which all is in the store.
    frontier: int | None = None  # The last of those.

    def map[Result](
        self, work: Callable[[Window], Result], windows: Iterable[Window], context: int = 0
    ) -> Iterator[Result]:
        """Run `work` on windows of the working grid, and give the results in order.

        Each starts as soon as the store holds its window and `context` pixels around it. By the end, the store is
        complete.
        """

        def release_windows() -> Iterator[Window]:
            for window in windows:
                self._predict_until(window.bottom + context)
                yield window
            self._predict_until(self.store.plan.window.bottom)

        return self.workers.map(work, release_windows())

    def _predict_until(self, row: int) -> None:
        row = min(row, self.store.plan.window.bottom)
        while self.frontier is None or self.frontier < row:
            self.frontier = next(self.frontiers)


@contextmanager
def start_prediction(
    plan: Plan,
    network: RunningModel,
    folder: Path,
    progress: Progress,
    *,
    fingerprint: str,
    correct: Correction | None = None,
    exact: bool = False,
    scheduler: str | None = None,
) -> Iterator[Prediction]:
    """Predict into `folder`, on this machine or on the Dask cluster at `scheduler`.

    The blocks of an earlier run in that folder are kept if it had the same plan, network and `fingerprint`, which
    stands for all else that they depend on. `correct` changes each block before it is stored. With `exact`, the
    probabilities of sure background are stored too.
    """
    blocks = tuple(plan.tiling.blocks(plan.window, plan.mosaic.in_strips, plan.card.outputs))
    store_folder = folder / _digest_run(fingerprint, plan, network, blocks)
    for stale_folder in set(folder.glob("*")) - {store_folder}:
        shutil.rmtree(stale_folder)
    store_folder.mkdir(parents=True, exist_ok=True)
    store = Store(store_folder, plan, blocks, exact)

    with ExitStack() as stack:
        threads = stack.enter_context(start_threads())
        workers = threads
        if scheduler:
            workers = stack.enter_context(connect_cluster(scheduler))
            log.info("Running on the Dask cluster at %s.", scheduler)
        yield Prediction(store, workers, _fill_store(store, network, workers, threads, correct, progress))


def _fill_store(
    store: Store,
    network: RunningModel,
    workers: Workers,
    threads: Workers,
    correct: Correction | None,
    progress: Progress,
) -> Iterator[int]:
    """Predict the blocks that the store lacks, and give the bottom of each row of blocks once it is stored.

    The network runs on the `workers`, which may be a cluster's. This machine's `threads` write the files.
    """
    plan = store.plan
    whole = plan.window
    total = len(store.windows)

    # A run resumes at the top of the first row of blocks that is not complete.
    top = next((block.top for block in store.windows if not store.has(block)), whole.bottom)
    remaining = [block for block in store.windows if block.top >= top]
    done = total - len(remaining)
    lead_in = []
    if done:
        log.info("Resuming an earlier run, which finished %d of %d blocks.", done, total)
        progress(done / total)
        yield top
        # The last tiles above reach into that row, so they are predicted again.
        first_row = [block for block in remaining if block.top == top]
        lead_in = [Window(block.left, top - plan.tiling.step, block.right, top) for block in first_row]

    def store_block(block: BlockScores) -> Window:
        store.write(correct(block) if correct else block)
        return block.window

    runtime = network if workers is threads else network.remote()
    predict = partial(predict_block, plan, runtime, batch_size=network.batch)
    predicted = workers.map(predict, lead_in + remaining)
    stitched = (block for block in stitch(predicted, plan.tiling.overlap) if block.window.top >= top)
    for window in threads.map(store_block, stitched):
        done += 1
        progress(done / total)
        if window.right == whole.right:
            yield window.bottom


def _digest_run(fingerprint: str, plan: Plan, network: RunningModel, blocks: tuple[Window, ...]) -> str:
    """A hash of everything that the stored blocks depend on."""
    areas = [area.shape.wkb if area.shape else None for area in (plan.area, plan.predicted_area)]
    parts = __version__, fingerprint, areas, network.model.digest, plan.grid, plan.gain, blocks
    return hashlib.sha256(repr(parts).encode()).hexdigest()[:DIGEST_LENGTH]
