"""`agriseg models`: the bundled models and their cards."""

import argparse
from pathlib import Path
from typing import Any

from .report import Report


def add(commands: argparse._SubParsersAction[Any]) -> None:
    command = commands.add_parser("models", help="List the bundled models, or show a model's card.")
    command.add_argument("models", nargs="*", metavar="NAME|FILE")
    text = "Get the DINOv2 encoder now: from huggingface.co, or from a folder that holds its model.safetensors."
    command.add_argument("--fetch", nargs="?", const="", metavar="FOLDER", help=text)
    command.set_defaults(run=_run)


def _run(arguments: argparse.Namespace, report: Report) -> None:
    from ..core.models import catalog, encoders

    if arguments.fetch is not None:
        folder = Path(arguments.fetch) if arguments.fetch else None
        for name, parts in catalog.FETCHED.items():
            whole = encoders.complete_model(catalog.FILES[name], *parts, folder)
            report.say(f"{name} is ready in {whole.path}")
        return
    for name in arguments.models or catalog.FILES:
        card = catalog.read_card(name)
        lines = [f"{card.name}: {card.description}", f"Architecture: {card.architecture}"]
        if name in catalog.FETCHED and not encoders.completed_path(catalog.FILES[name]).exists():
            lines.append("Its encoder is fetched on first use, or by `agriseg models --fetch`.")
        channels = ", ".join(name + " if there" * (name in card.optional) for name in card.channels)
        lines.append(f"Input: {channels}, at {card.resolution_cm[0]:g} to {card.resolution_cm[1]:g} cm")
        lines.append(f"Classes: {', '.join(card.classes)}")
        for source in card.training_data:
            lines.append(f"Learned from: {source.name} ({source.credit}; {source.terms})")
        for data, scores in card.scores.items():
            lines.append(f"On {data}: {', '.join(f'{measure} {value:g}' for measure, value in scores.items())}")
        report.say("\n  ".join(lines) + "\n")
