"""Parsing, cancelling and exit status: 0 done, 2 bad input, 130 cancelled."""

import _thread
import argparse
import ctypes
import io
import os
import platform
import signal
import sys
import threading
import warnings
from collections.abc import Sequence
from typing import NoReturn

from .. import __version__
from ..errors import InputError
from ..jobs import JOBS
from . import demo, diagnose, job, models
from .report import JsonLines, Terminal, listen

M_TRIM_THRESHOLD, M_TOP_PAD, M_MMAP_THRESHOLD = -1, -2, -3


class Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise InputError(f"{message[0].upper()}{message[1:]}; see `{self.prog} --help`.")


def parser() -> Parser:
    root = Parser(prog="agriseg", description="Tree crowns and weed maps from drone orthomosaics.")
    root.add_argument("--version", action="version", version=__version__)
    root.add_argument("--json", action="store_true", help="report progress, messages and totals as JSON lines")
    root.add_argument("--attached", action="store_true", help="cancel when standard input closes")
    commands = root.add_subparsers(required=True, metavar="COMMAND")
    for kind in JOBS:
        job.add(commands, kind)
    models.add(commands)
    demo.add(commands)
    diagnose.add(commands)
    return root


def main(argv: Sequence[str] | None = None) -> int:
    words = list(sys.argv[1:] if argv is None else argv)
    report = JsonLines() if "--json" in words[:2] else Terminal()
    _tune_libraries()
    if not sys.warnoptions:
        warnings.simplefilter("ignore")  # The libraries' warnings are for programmers.
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):  # A pipe on Windows has a code page that may lack "²".
            stream.reconfigure(encoding="utf-8", errors="backslashreplace")
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, signal.default_int_handler)
    try:
        with listen(report):
            arguments = parser().parse_args(_join_bands(words))
            if arguments.attached:
                _cancel_when_input_closes()
            arguments.run(arguments, report)
    except InputError as error:
        report.error(error)
        return 2
    except KeyboardInterrupt as cancel:
        report.error(InputError(f"Cancelled. {cancel}".strip()))
        return 130
    return 0


def _tune_libraries() -> None:
    """Blocks already keep every core busy, so libraries need no threads; and their arrays' memory is reused."""
    for name in ("OPENBLAS_NUM_THREADS", "OPENCV_FOR_THREADS_NUM"):
        os.environ.setdefault(name, "1")
    if platform.system() == "Linux" and platform.libc_ver()[0] == "glibc":
        for setting, megabytes in ((M_TRIM_THRESHOLD, 256), (M_TOP_PAD, 64), (M_MMAP_THRESHOLD, 32)):
            ctypes.CDLL(None).mallopt(setting, megabytes << 20)


def _join_bands(words: list[str]) -> list[str]:
    """In `--bands -,red,nir`, argparse would take the roles for another option."""
    if "--bands" not in words[:-1]:
        return words
    at = words.index("--bands")
    return [*words[:at], f"--bands={words[at + 1]}", *words[at + 2 :]]


def _cancel_when_input_closes() -> None:
    """The pipe also closes when the parent is killed, so no engine is ever left behind."""
    # On Windows, loading a library stalls while a thread waits on descriptor 0 itself.
    pipe = os.dup(0)
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)

    def watch() -> None:
        while os.read(pipe, 4096):
            pass
        _thread.interrupt_main()

    threading.Thread(target=watch, daemon=True).start()
