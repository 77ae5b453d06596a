"""Reading a weed layer, and checking that it belongs to a field."""

import logging
from dataclasses import replace

import numpy as np
import shapely

from ...errors import InputError
from ...jobs import CoverJob, SprayJob
from ...options import File
from ..mosaic.ground import read_layer
from ..mosaic.polygons import Polygons

log = logging.getLogger(__name__)
NEARBY_M = 50


def read_weeds(job: CoverJob | SprayJob) -> Polygons:
    """A layer that `vectorize` or a labeller made holds the crop too, which must not be sprayed."""
    layer = read_layer(job.input, job.crs)
    classes = next((values for name, values in layer.fields.items() if name.lower() == "class"), np.zeros(0))
    names = np.array(
        [str(value).strip().lower().removesuffix(".0").removesuffix("s") for value in classes.tolist()]
    )
    harmless = np.isin(names, ["crop", "soil"] + ["0", "1"] * ("2" in names))
    if not harmless.any():
        return layer
    log.warning("%s: %d polygons are classed as crop or soil, and are left out.", job.input, harmless.sum())
    return replace(layer, shapes=layer.shapes[~harmless], fields={})


def require_nearby(weeds: np.ndarray, field: np.ndarray, weeds_file: File, field_file: File | None) -> None:
    """A field with no weeds is good news, unless they are all somewhere else."""
    if len(weeds) and not shapely.dwithin(shapely.box(*shapely.total_bounds(field)), weeds, NEARBY_M).any():
        raise InputError(
            f"The weeds in {weeds_file} lie far from {field_file}; check their places and their CRSs."
        )
