"""Reading a weed layer: which of its polygons are weeds, and which ground was looked at."""

import logging
import re
from dataclasses import replace

import numpy as np
import shapely

from ...errors import InputError
from ...jobs import CoverJob, SprayJob
from .. import legend
from ..mosaic.ground import NEARBY_M, Ground, read_layer, require_meeting, some_polygons
from ..mosaic.polygons import Polygons

log = logging.getLogger(__name__)
SLIVER_M = 0.1  # A boundary and a mosaic's edge never agree better than this.
WEED = re.compile(r"weed")
NO_WEED = re.compile(r"^(background|crop|bare soil)$|^no[nt]?\W?weed|weed\W?(free|less)")
# Any of these may be the crop, or a volunteer in another.
MAYBE_CROP = re.compile(
    r"\b(canopy|plant|vegetation|barley|(sugar)?beet|bean|cabbage|canola|carrot|corn|cotton|lettuce|maize|oat|onion"
    r"|pea|potato|rape(seed)?|rice|rye|sorghum|soy(a|bean)?|(sugar)?cane|sunflower|tomato|vine|wheat|crop)(e?s)?\b"
)


def read_weeds(job: CoverJob | SprayJob) -> Polygons:
    """A layer that `vectorize` or a labeller made holds the crop too, which must not be sprayed."""
    layer = read_layer(job.input, job.crs, "any" if isinstance(job, SprayJob) else "polygons")
    if field := legend.class_field(layer.fields, layer.path):
        names = legend.class_names(layer.fields, field, layer.path)
    else:
        names = np.full(len(layer.shapes), layer.notes.holds, object)
    if job.weed_classes:
        chosen = {legend.spelled(name) for name in job.weed_classes.split(",")}
        usual = field and (
            chosen == {"weed"} or all(name.isdecimal() for name in {*chosen, *names} - {"background"})
        )
        if len(names) and not (usual or chosen & {*names}):  # A misspelt name must not pass for a clean field.
            raise InputError(f"{layer.path} has none of --weed-classes; its classes are {_listed({*names})}.")
    elif layer.notes.holds == "crop" and not field:
        raise InputError(f"{layer.path} holds the crop; give the weeds, or --weed-classes crop if you mean it.")
    else:
        chosen = _weed_classes({*names}, field or "", layer.path)
    weedy = np.array([name in chosen for name in names], bool)
    if not weedy.all():
        log.info("%s: %d polygons of %s are not weeds.", layer.path, (~weedy).sum(), _listed({*names} - chosen))
    return replace(layer, shapes=layer.shapes[weedy], fields={})


def _weed_classes(names: set[str], field: str, path: str) -> set[str]:
    """All but soil and crop. Any other name is a species of weed, unless it could be the crop's."""
    harmless = {name for name in names if NO_WEED.search(name)}
    numbers = {name for name in names if name.isdecimal()}
    if "2" in numbers and (field.lower() == "class" or numbers <= {"1", "2"}):
        harmless |= {"1"}  # As in our class rasters.
    weeds = names - harmless
    others = {name for name in weeds if name != legend.UNNAMED and not WEED.search(name)}
    doubtful = {name for name in others if name == "1" or MAYBE_CROP.search(name) or "weed" in names}
    if doubtful and not harmless & {"crop", "1"}:
        raise InputError(
            f"Cannot tell whether {_listed(doubtful)} in the field {field} of {path} is a weed or the crop; "
            f"list the weeds among {_listed(names)} with --weed-classes, or write crop for the crop."
        )
    return weeds


def _listed(names: set[str]) -> str:
    return ", ".join(sorted(name or "no class" for name in names)[:12])


def seen_ground(
    job: CoverJob | SprayJob, ground: Ground, layer: Polygons, weeds: np.ndarray
) -> shapely.Geometry | None:
    """Where the weeds were looked for, in metres. None if that is not known."""
    if job.mapped:
        return shapely.union_all(ground.beside(some_polygons(job.mapped, "parts"), weeds, job.input))
    if layer.notes.mapped is None:
        log.warning("%s does not record the ground that was mapped, so all is taken to have been.", layer.path)
    return ground.mapped(layer)


def require_weeds_meet(
    side: Polygons, shapes: np.ndarray, layer: Polygons, weeds: np.ndarray, seen: shapely.Geometry | None
) -> None:
    """A field with no weeds is good news, unless they were looked for somewhere else."""
    data, within = (weeds, NEARBY_M) if seen is None else (np.r_[weeds, [seen]], 0)
    require_meeting(side, shapes, data, layer.path, within)


def unseen_ground(field: shapely.Geometry, seen: shapely.Geometry | None) -> shapely.Geometry:
    """The rest of a field, less the slivers along its edge."""
    if seen is None:
        return shapely.Polygon()
    rest = field - seen
    return rest.buffer(-SLIVER_M / 2, join_style="mitre").buffer(SLIVER_M / 2, join_style="mitre")
