"""Working through blocks on all cores, or on a Dask cluster, in bounded memory."""

import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import CancelledError, ThreadPoolExecutor
from contextlib import contextmanager
from functools import partial
from importlib.util import find_spec
from typing import Any, NamedTuple

import cv2

from ...errors import InputError, Mention, Message, SetupError

Progress = Callable[[float], None]
CORES = cv2.getNumberOfCPUs()  # Unlike os.cpu_count, this respects affinity and container quotas.
CONNECTING_S = 15
_thread = threading.local()


class Workers(NamedTuple):
    submit: Callable[..., Any]
    threads: int

    def each[Part, Result](self, work: Callable[[Part], Result], parts: Iterable[Part]) -> Iterator[Result]:
        """`work` on every part, in order. Workers run only a little ahead of the consumer."""
        running: deque[Any] = deque()
        for part in parts:
            running.append(self.submit(work, part))
            if len(running) > self.threads:
                yield running.popleft().result()
        while running:
            yield running.popleft().result()


@contextmanager
def start_threads() -> Iterator[Workers]:
    """On leaving, no thread is at work any more."""
    ended = threading.Event()
    pool = ThreadPoolExecutor(CORES, initializer=setattr, initargs=(_thread, "ended", ended))
    try:
        yield Workers(pool.submit, CORES)
    finally:
        ended.set()
        pool.shutdown(cancel_futures=True)


def stop_if_cancelled() -> None:
    """Slow work calls this now and then, so that a cancel need not wait for it."""
    if hasattr(_thread, "ended") and _thread.ended.is_set():
        raise CancelledError


def _remotely[Part, Result](work: Callable[[Part], Result], part: Part) -> Result:
    try:
        return work(part)
    except InputError as error:
        message = Message("On a worker: ", error)
    raise InputError(message)  # Without its cause, which Dask could not send back.


@contextmanager
def connect_cluster(address: str) -> Iterator[Workers]:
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
        try:
            client.wait_for_workers(1, timeout=CONNECTING_S)
        except TimeoutError as error:
            raise InputError(f"The Dask scheduler at {address} has no workers; start some.") from error
        if not all([client.run_on_scheduler(find_spec, "agriseg"), *client.run(find_spec, "agriseg").values()]):
            raise InputError(f"AgriSeg is not installed on the scheduler at {address}, or on one of its workers.")
        try:
            # Twice the threads, so that none waits for the network.
            yield Workers(partial(client.submit, _remotely, pure=False), 2 * sum(client.nthreads().values()))
        except (CancelledError, distributed.KilledWorker) as error:
            raise InputError(f"The cluster at {address} gave up ({error}); check it, and run again.") from error


def each[Part, Result](
    work: Callable[[Part], Result], parts: Sequence[Part], progress: Progress | None = None
) -> Iterator[Result]:
    """`work` on every part, on this machine."""
    with start_threads() as workers:
        for done, result in enumerate(workers.each(work, parts), 1):
            yield result
            if progress:
                progress(done / len(parts))


def report_stage(progress: Progress | None, start: float, end: float) -> Progress:
    """Progress through one stage, reported as part of the whole job."""
    return lambda fraction: progress(start + (end - start) * fraction) if progress else None
