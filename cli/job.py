"""A command for each job, built from the job's description."""

import argparse
import importlib
import inspect
from functools import partial
from typing import Any

from ..jobs import Job
from ..options import OUTPUTS, Option, flag, options
from .report import Report

METAVARS = {"rasters": "MOSAIC", "model": "NAME|FILE", "labels": "FILE|FOLDER", "text": "TEXT"}
METAVARS |= dict.fromkeys(OUTPUTS, "OUT") | {"folder_out": "FOLDER"}
METAVARS |= {kind: "OUT" + OUTPUTS[kind][0] for kind in ("raster_out", "model_out", "report_out")}
TYPES = {"number": float, "integer": int}


def add(commands: argparse._SubParsersAction[Any], kind: type[Job]) -> None:
    text = inspect.getdoc(kind) or ""
    command = commands.add_parser(
        kind.command, help=text.splitlines()[0], description=text.partition("Example:")[0]
    )
    for name, option in options(kind).items():
        if name in kind.positional:
            several = "+" if option.required else "*"
            command.add_argument(name, nargs=several if option.kind == "rasters" else None, **_details(option))
        else:
            flags = ["-o", flag(name)] if name == "output" else [flag(name)]
            command.add_argument(*flags, required=option.required, default=option.default, **_details(option))
    command.set_defaults(run=partial(_run, kind))


def _details(option: Option) -> dict[str, Any]:
    if option.kind == "flag":
        return {"help": option.help, "action": "store_true"}
    text = option.help if option.default is None else f"{option.help} Default: {option.default}."
    if option.kind == "choice":
        return {"help": text, "choices": option.choices}
    metavar = option.metavar or METAVARS.get(option.kind, "FILE")
    return {"help": text, "metavar": metavar, "type": TYPES.get(option.kind, str)}


def _run(kind: type[Job], arguments: argparse.Namespace, report: Report) -> None:
    run(kind(**{name: getattr(arguments, name) for name in options(kind)}), report)


def run(job: Job, report: Report) -> None:
    # Imported late, so that help and usage errors need not wait for the GIS libraries.
    result = importlib.import_module(f"...{job.package}.{job.command}", __name__).run(job, report.progress)
    report.result(job, result)
