"""`agriseg diagnose`: versions, devices and paths, and a self-test."""

import argparse
import platform
import sys
from importlib import metadata
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from .. import __version__
from ..choices import DEVICES
from ..errors import InputError
from .report import Report

LIBRARIES = ("openvino", "rasterio", "geopandas", "pyogrio", "shapely", "numpy", "torch", "timm", "distributed")


def add(commands: argparse._SubParsersAction[Any]) -> None:
    command = commands.add_parser("diagnose", help="List versions, devices and paths.")
    command.add_argument(
        "--test", action="store_true", help="Also map a generated orchard and field, and check the maps."
    )
    command.add_argument("--device", default="auto", choices=DEVICES, help="Where the self-test runs.")
    command.set_defaults(run=_run)


def _run(arguments: argparse.Namespace, report: Report) -> None:
    from ..core.inference.workers import CORES
    from ..core.models import catalog, encoders
    from ..core.models.runtimes import runtime

    installed = {each.name.lower(): each.version for each in metadata.distributions() if each.name}
    fetched = encoders.completed_path(catalog.BUNDLED["trees"])
    lines = {
        "AgriSeg": f"{__version__} in {Path(__file__).parents[1]}",
        "System": f"{platform.platform()}, {CORES} cores",
        "Python": f"{platform.python_version()} at {sys.executable}",
        "Libraries": ", ".join(f"{name} {installed.get(name, 'not installed')}" for name in LIBRARIES),
        "Devices": "; ".join(runtime.list_devices()),
        "Folder": encoders.home(),
        "Model trees": fetched if fetched.exists() else "not fetched yet",
    }
    report.say("\n".join(f"{name}: {value}" for name, value in lines.items()))
    if arguments.test:
        _self_test(arguments.device)
        report.say("The self-test passed.")


def _self_test(device: str) -> None:
    from .. import map_trees, map_weeds
    from ..training.synthetic.mosaics import write_field, write_orchard

    with TemporaryDirectory() as name:
        folder = Path(name)
        canopy = write_orchard(folder / "orchard.tif").crowns > 0
        plants = write_field(folder / "field.tif").classes > 0
        trees = map_trees(folder / "orchard.tif", folder / "trees.shp", model="trees-fast", device=device)
        # As fallow, the field needs no describer, and so no download.
        weeds = map_weeds(folder / "field.tif", folder / "weeds.gpkg", fallow=True, device=device)
        for truth, result in ((canopy, trees), (plants, weeds)):
            if not 0.7 < result.cover_pct / (100 * truth.mean()) < 1.4:
                raise InputError(
                    f"The self-test mapped {result.cover_pct:.1f} % cover where there is "
                    f"{100 * truth.mean():.1f} %; report this with the diagnostics."
                )
