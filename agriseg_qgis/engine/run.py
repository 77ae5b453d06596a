"""Running a command in the engine's own process: progress, messages, cancel and exit status."""

from __future__ import annotations

import json
import time
from collections import deque
from collections.abc import Callable
from typing import Any

from qgis.core import QgsProcessingException, QgsProcessingFeedback

from ...errors import InputError, Message, SetupError, UnreadableError
from ...jobs import Job
from ...options import flag, options
from ..text import tr
from .process import call
from .python import ROOT, environment, interpreter

CANCEL_SECONDS = 120  # Training first scores and saves its model.
FIRST_ESTIMATE_S, ESTIMATES_S = 8, 30  # QGIS logs each, so they are few.
IN_MINUTES_S = 90  # A longer time is given in minutes.


def arguments(job: Job) -> list[str]:
    """Values are joined to their flags, so that none can be taken for another option."""
    words, files = [job.command], list[object]()
    for name, option in options(job).items():
        value = getattr(job, name)
        if name in job.positional:
            files += value if isinstance(value, list) else filter(None, [value])
        elif value != option.default:
            words.append(flag(name) if option.kind == "flag" else f"{flag(name)}={value}")
    return [*words, "--", *map(str, files)]


def run(
    words: list[str],
    feedback: QgsProcessingFeedback,
    python: str | None = None,
    spell_option: Callable[[str], str] = flag,
) -> dict[str, Any]:
    """What the engine said, such as `totals` and `outputs`. Bad input raises InputError."""
    python, clock = python or interpreter(), Clock(feedback)
    said: dict[str, Any] = {}
    stray: deque[str] = deque(maxlen=20)

    def hear(line: str) -> None:
        try:
            event = dict(json.loads(line))
        except (ValueError, TypeError):
            stray.append(line)
            return
        said.update(event)
        if "progress" in event:
            clock.at(event["progress"])
        for level, tell in (("info", feedback.pushInfo), ("warning", feedback.pushWarning)):
            if level in event:
                tell(_message(event, level).spell(spell_option))
        if "error" in event:
            said["error"] = _message(event, "error")

    command = [python, "-I", "-X", "utf8", str(ROOT / "cli" / "launch.py"), "--json", "--attached", *words]
    if not (status := call(command, environment(python), feedback, hear, CANCEL_SECONDS)):
        return said
    if feedback.isCanceled():
        raise QgsProcessingException(str(said.get("error", tr("Cancelled."))))
    if "unreadable" in said:
        raise UnreadableError(said["error"], said["unreadable"])
    if "error" in said:
        raise SetupError(said["error"], said["needs"]) if "needs" in said else InputError(said["error"])
    if stray and stray[-1].startswith(("ModuleNotFoundError", "ImportError")):
        raise SetupError(tr("{} lacks some of AgriSeg's libraries ({}).").format(python, stray[-1]))
    raise QgsProcessingException(
        tr("AgriSeg's engine stopped with status {}. It said:").format(status) + "\n" + "\n".join(stray)
    )


def _message(event: dict[str, Any], level: str) -> Message:
    return Message.from_json(event.get("parts", [event[level]]))


class Clock:
    """Progress, and now and then the time that is left."""

    def __init__(self, feedback: QgsProcessingFeedback) -> None:
        self.feedback = feedback
        self.first: tuple[float, float] | None = None  # A run that goes on does not start from 0.
        self.due = FIRST_ESTIMATE_S

    def at(self, done: float) -> None:
        self.feedback.setProgress(100 * done)
        now = time.monotonic()
        self.first = self.first or (now, done)
        began, done_before = self.first
        spent = now - began
        if spent < self.due or not done_before < done < 1:
            return
        self.due = round(spent) + ESTIMATES_S
        left = spent * (1 - done) / (done - done_before)
        if left > IN_MINUTES_S:
            self.feedback.setProgressText(tr("About {} minutes left.").format(round(left / 60)))
        else:
            self.feedback.setProgressText(tr("About {} seconds left.").format(round(left)))
