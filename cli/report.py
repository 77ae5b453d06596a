"""Telling a person, or the plugin, how a job is going."""

from __future__ import annotations

import json
import logging
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import TYPE_CHECKING, Any

from tqdm import tqdm

from ..jobs import Job

if TYPE_CHECKING:
    from ..core.result import Result


class Terminal(logging.Handler):
    """Totals go to standard output; the bar and messages go to standard error.

    Messages wait until the work begins, so that bad input gives just its one line.
    """

    def __init__(self) -> None:
        super().__init__()
        self.bar: tqdm[Any] | None = None
        self.waiting: list[str] = []

    def emit(self, record: logging.LogRecord) -> None:
        self.waiting.append(record.getMessage())

    def progress(self, fraction: float) -> None:
        while self.waiting:
            tqdm.write(self.waiting.pop(0), file=sys.stderr)
        if self.bar is None:
            layout = "{percentage:3.0f}% |{bar}| {elapsed}, {remaining} left"
            self.bar = tqdm(total=1000, bar_format=layout, leave=False, disable=None, smoothing=0.1)
        self.bar.update(round(fraction * 1000) - self.bar.n)

    def result(self, job: Job, result: Result) -> None:
        self._end_bar()
        for name, label in job.totals.items():
            value = getattr(result, name)
            print(f"{label}: {value if isinstance(value, int) else format(value, '.2f' if value >= 1 else '.4f')}")
        for path in result.outputs.values():
            print(f"Wrote {path}")

    def error(self, message: str) -> None:
        self._end_bar()
        print(f"agriseg: {message}", file=sys.stderr)

    def _end_bar(self) -> None:
        if self.bar is not None:
            self.bar.close()
        self.bar = None


class JsonLines(logging.Handler):
    """One object a line, with the key `progress`, `info`, `warning`, `error` or `totals`."""

    def emit(self, record: logging.LogRecord) -> None:
        self._send({"warning" if record.levelno > logging.INFO else "info": record.getMessage()})

    def progress(self, fraction: float) -> None:
        self._send({"progress": round(fraction, 4)})

    def result(self, job: Job, result: Result) -> None:
        outputs = {name: str(path) for name, path in result.outputs.items()}
        self._send({"totals": {name: getattr(result, name) for name in job.totals}, "outputs": outputs})

    def error(self, message: str) -> None:
        self._send({"error": message})

    def _send(self, event: dict[str, Any]) -> None:
        # A reader that has gone must not be mistaken for a full disk.
        with suppress(BrokenPipeError):
            print(json.dumps(event), flush=True)


Report = Terminal | JsonLines


@contextmanager
def listening(report: Report) -> Iterator[None]:
    log = logging.getLogger("agriseg")
    log.setLevel(logging.INFO)
    log.addHandler(report)
    try:
        yield
    finally:
        log.removeHandler(report)
