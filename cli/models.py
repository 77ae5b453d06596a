"""`agriseg models`: the bundled models and their cards."""

from __future__ import annotations

import argparse
from typing import Any

from .report import Report


def add(commands: argparse._SubParsersAction[Any]) -> None:
    command = commands.add_parser("models", help="List the bundled models, or show a model's card.")
    command.add_argument("models", nargs="*", metavar="NAME|FILE")
    command.set_defaults(run=_run)


def _run(arguments: argparse.Namespace, report: Report) -> None:
    from ..core.model import catalog

    for name in arguments.models or catalog.BUNDLED:
        card = catalog.load(name).card
        if name in catalog.BUNDLED and name != card.name:
            print(f"{name}: another name for {card.name} ({card.architecture}).\n")
            continue
        print(f"{card.name}: {card.description}")
        print(f"  Architecture: {card.architecture}")
        print(f"  Input: {', '.join(card.channels)}, at {card.resolution_cm[0]:g} to {card.resolution_cm[1]:g} cm")
        print(f"  Classes: {', '.join(card.classes)}")
        for source in card.training_data:
            print(f"  Learned from: {source.name} ({source.credit}; {source.terms})")
        for data, scores in card.scores.items():
            print(f"  On {data}: {', '.join(f'{measure} {value:g}' for measure, value in scores.items())}")
        print()
