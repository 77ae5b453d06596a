"""Only tests/core/pipelines/test_field_cases.py imports this; it goes when that calls `open_labelled_mosaics`."""

from types import SimpleNamespace
from typing import Any

from ..train import open_labelled_mosaics


def open_sites(job: Any) -> tuple[list[SimpleNamespace], bool]:
    return [SimpleNamespace(mosaic=mosaic.imagery) for mosaic in open_labelled_mosaics(job)], True
