"""Working through blocks on all cores, or on a Dask cluster, in bounded memory."""

import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import CancelledError, ThreadPoolExecutor
from contextlib import contextmanager
from functools import partial
from importlib.util import find_spec
from typing import TYPE_CHECKING, Any, NamedTuple

import cv2

from ...errors import InputError, Mention, Message, SetupError

if TYPE_CHECKING:
    import distributed

Progress = Callable[[float], None]  # It is told the share that is done, from 0 to 1.
CORES = cv2.getNumberOfCPUs()  # Unlike os.cpu_count, this respects affinity and container quotas.
CONNECTING_S = 15  # How long to wait for a cluster's scheduler, and then for its first worker.
TASKS_PER_REMOTE_THREAD = 2  # So that no thread waits for its next task to arrive.
_this_thread = threading.local()  # In a pool's thread, `pool_closed` is the event that tells it to stop.


class Workers(NamedTuple):
    """A pool of threads, or a cluster."""

    submit: Callable[..., Any]  # It takes a function and its argument, and gives a future.
    capacity: int  # The number of tasks that keeps them all busy.

    def map[Part, Result](self, work: Callable[[Part], Result], parts: Iterable[Part]) -> Iterator[Result]:
        """Run `work` on every part, and give the results in order.

        The workers run only a little ahead of the consumer, so few results wait in memory.
        """
        running: deque[Any] = deque()
        for part in parts:
            running.append(self.submit(work, part))
            if len(running) > self.capacity:
                yield running.popleft().result()
        while running:
            yield running.popleft().result()


@contextmanager
def start_threads() -> Iterator[Workers]:
    """Give a thread for each core. On leaving, none of them is at work any more."""
    pool_closed = threading.Event()

    def prepare_thread() -> None:
        _this_thread.pool_closed = pool_closed

    pool = ThreadPoolExecutor(CORES, initializer=prepare_thread)
    try:
        yield Workers(pool.submit, CORES)
    finally:
        pool_closed.set()
        pool.shutdown(cancel_futures=True)


def stop_if_cancelled() -> None:
    """Slow work calls this now and then, so that a cancel need not wait for it."""
    if hasattr(_this_thread, "pool_closed") and _this_thread.pool_closed.is_set():
        raise CancelledError


def _run_remotely[Part, Result](work: Callable[[Part], Result], part: Part) -> Result:
    try:
        return work(part)
    except InputError as error:
        message = Message("On a worker: ", error)
    raise InputError(message)  # Without its cause, which Dask could not send back.


@contextmanager
def connect_cluster(address: str) -> Iterator[Workers]:
    """Give the workers of the Dask scheduler at `address`."""
    try:
        import distributed

        client = distributed.Client(address, timeout=CONNECTING_S, set_as_default=False)
    except ImportError as error:
        raise SetupError(
            "A cluster needs Dask, from the set-up's option or the extra [cluster].", "cluster"
        ) from error
    except (OSError, ValueError) as error:
        raise InputError(
            t"Cannot reach the Dask scheduler at {address} ({error}); check {Mention('scheduler')}."
        ) from error
    with client:
        _check_cluster(client, address)
        try:
            submit = partial(client.submit, _run_remotely, pure=False)
            threads = sum(client.nthreads().values())
            yield Workers(submit, TASKS_PER_REMOTE_THREAD * threads)
        except (CancelledError, distributed.KilledWorker) as error:
            raise InputError(f"The cluster at {address} gave up ({error}); check it, and run again.") from error


def _check_cluster(client: distributed.Client, address: str) -> None:
    try:
        client.wait_for_workers(1, timeout=CONNECTING_S)
    except TimeoutError as error:
        raise InputError(f"The Dask scheduler at {address} has no workers; start some.") from error
    on_scheduler = client.run_on_scheduler(find_spec, "agriseg")
    on_workers = client.run(find_spec, "agriseg").values()
    if not on_scheduler or not all(on_workers):
        raise InputError(f"AgriSeg is not installed on the scheduler at {address}, or on one of its workers.")


def map_in_threads[Part, Result](
    work: Callable[[Part], Result], parts: Sequence[Part], progress: Progress | None = None
) -> Iterator[Result]:
    """Run `work` on every part on this machine's cores, and give the results in order."""
    with start_threads() as workers:
        for done, result in enumerate(workers.map(work, parts), 1):
            yield result
            if progress:
                progress(done / len(parts))


def report_stage(progress: Progress | None, start: float, end: float) -> Progress:
    """Progress through one stage, which takes the whole job from `start` to `end`."""

    def report(share: float) -> None:
        if progress:
            progress(start + (end - start) * share)

    return report
