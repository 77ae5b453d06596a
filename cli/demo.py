"""`agriseg demo DIR`: map a generated orchard and field."""

import argparse
from pathlib import Path
from typing import Any

from ..errors import InputError
from ..jobs import TreesJob, WeedsJob
from . import job
from .report import Report

FILES = ("orchard.tif", "field.tif", "trees.gpkg", "weeds.gpkg", "crop.gpkg", "boundary.gpkg", "preview.png")


def add(commands: argparse._SubParsersAction[Any]) -> None:
    command = commands.add_parser("demo", help="Map a generated orchard and field, and draw the result.")
    command.add_argument("folder", metavar="DIR", type=Path, help="Where the mosaics, layers and picture go.")
    command.add_argument("--overwrite", action="store_true", help="Replace files of the same names.")
    command.set_defaults(run=_run)


def _run(arguments: argparse.Namespace, report: Report) -> None:
    from ..core.io.preview import write_preview
    from ..core.models import catalog
    from ..training.synthetic.mosaics import write_boundary, write_field, write_orchard

    orchard, field, trees, weeds, crop, boundary, preview = paths = [arguments.folder / name for name in FILES]
    if not arguments.overwrite and (taken := [path for path in paths if path.exists()]):
        raise InputError(f"{taken[0]} exists, and the demo would replace it; choose another folder.")
    try:
        arguments.folder.mkdir(parents=True, exist_ok=True)
        write_orchard(orchard)
        write_field(field)
        write_boundary(boundary, field)
    except OSError as error:
        raise InputError(f"Cannot write to {arguments.folder} ({error}); choose another folder.") from error
    try:
        model = str(catalog.load("trees").path)
    except InputError:
        model = "trees-fast"
        report.say("The encoder of trees cannot be fetched, so the demo uses trees-fast.")
    job.run(TreesJob(orchard, trees, overwrite=True, model=model), report)
    job.run(WeedsJob(field, weeds, crop=crop, overwrite=True), report)
    yellow, blue, pink = (255, 235, 60), (90, 220, 255), (255, 50, 140)
    write_preview(preview, {orchard: {trees: yellow}, field: {crop: blue, weeds: pink}})
    report.say(f"Wrote {preview.absolute()}")
