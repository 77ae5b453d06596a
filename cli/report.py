"""Telling a person, or the plugin, how a job is going."""

import errno
import json
import logging
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any, TextIO

from tqdm import tqdm

from ..errors import InputError, Message, SetupError, UnreadableError
from ..jobs import Job
from ..options import flag

if TYPE_CHECKING:
    from ..core.pipelines.result import Result

CLOSED_PIPE = (errno.EPIPE, errno.EINVAL)  # The second is how Windows says it.


class Terminal(logging.Handler):
    """Totals go to standard output; the bar and messages go to standard error.

    Messages wait until the work begins, so that bad input gives just its one line.
    """

    def __init__(self) -> None:
        super().__init__()
        self.bar: tqdm[Any] | None = None
        self.waiting: list[str] = []

    def emit(self, record: logging.LogRecord) -> None:
        self.waiting.append(_message(record).spell(flag))

    def progress(self, fraction: float) -> None:
        self._say_waiting()
        if self.bar is None:
            layout = "{percentage:3.0f}% |{bar}| {elapsed}, {remaining} left"
            self.bar = tqdm(total=1000, bar_format=layout, leave=False, disable=None, smoothing=0.1)
        self.bar.update(round(fraction * 1000) - self.bar.n)

    def result(self, job: Job, result: Result) -> None:
        self._end_bar()
        self._say_waiting()
        for name, value in _totals(job, result).items():
            _print(f"{job.totals[name]}: {_format_total(value)}")
        for title, rows in result.tables.items():
            _print(f"\n{title}\n{_align_table(rows)}")
        for path in result.outputs.values():
            _print(f"Wrote {path}")

    def say(self, text: str) -> None:
        _print(text)

    def error(self, error: InputError) -> None:
        self._end_bar()
        _print(f"agriseg: {error.message.spell(flag)}", sys.stderr)

    def _say_waiting(self) -> None:
        while self.waiting:
            if self.bar is not None:
                self.bar.clear()
            _print(self.waiting.pop(0), sys.stderr)

    def _end_bar(self) -> None:
        if self.bar is not None:
            self.bar.close()
        self.bar = None


class JsonLines(logging.Handler):
    """One object a line, with the key `progress`, `info`, `warning`, `error` or `totals`.

    A message's `parts` are its text with the options set apart, for a reader that spells them in another way.
    """

    def emit(self, record: logging.LogRecord) -> None:
        level = "warning" if record.levelno > logging.INFO else "info"
        self._send(_event(level, _message(record)))

    def progress(self, fraction: float) -> None:
        self._send({"progress": round(fraction, 4)})

    def result(self, job: Job, result: Result) -> None:
        outputs = {name: str(path) for name, path in result.outputs.items()}
        self._send({"totals": _totals(job, result), "tables": result.tables, "outputs": outputs})

    def say(self, text: str) -> None:
        self._send({"info": text})

    def error(self, error: InputError) -> None:
        event = _event("error", error.message)
        if isinstance(error, SetupError):
            event["needs"] = error.option
        if isinstance(error, UnreadableError):
            event["unreadable"] = error.path
        self._send(event)

    def _send(self, event: dict[str, Any]) -> None:
        _print(json.dumps(event))


Report = Terminal | JsonLines


def _message(record: logging.LogRecord) -> Message:
    return record.msg if isinstance(record.msg, Message) else Message(record.getMessage())


def _event(level: str, message: Message) -> dict[str, Any]:
    return {level: message.spell(flag), "parts": message.to_json()}


def _print(line: str, stream: TextIO | None = None) -> None:
    """A reader that has gone must not be mistaken for a full disk, so the rest of its text is dropped."""
    stream = stream or sys.stdout
    try:
        print(line, file=stream, flush=True)
    except OSError as error:
        if error.errno not in CLOSED_PIPE:
            raise
        os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())


def _format_total(total: float | None) -> str:
    if total is None:
        return "not determined"
    return str(total) if isinstance(total, int) else format(total, ".2f" if total > 1 else ".4f")


def _totals(job: Job, result: Result) -> dict[str, float | None]:
    return {name: result.totals[name] for name in job.totals if name in result.totals}


def _align_table(rows: list[list[Any]]) -> str:
    cells = [[f"{cell:.4f}" if isinstance(cell, float) else str(cell) for cell in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    return "\n".join("  ".join(map(str.rjust, row, widths, strict=True)) for row in cells)


@contextmanager
def listen(report: Report) -> Iterator[None]:
    log = logging.getLogger("agriseg")
    log.setLevel(logging.INFO)
    log.addHandler(report)
    try:
        yield
    finally:
        log.removeHandler(report)
