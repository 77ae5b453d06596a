"""Reading a weed layer: which of its polygons are weeds, and which ground was looked at."""

import logging
import re

import numpy as np
import shapely
from geopandas import GeoDataFrame

from ...errors import InputError, Mention
from ...options import File
from ..io import legend
from ..io.vector.checks import NEARBY_M, require_meeting
from ..io.vector.frame import LocalFrame
from ..io.vector.layer import fields_of, notes_of, source_of
from ..io.vector.reader import read_polygons

log = logging.getLogger(__name__)
SLIVER_M = 0.1  # A boundary and a mosaic's edge never agree better than this.
MOST_LISTED = 12  # Classes in a message.
WEED = re.compile(r"weed")
NO_WEED = re.compile(r"^(background|crop|bare soil)$|^no[nt]?\W?weed|weed\W?(free|less)")
# Any of these may be the crop, or a volunteer in another.
MAYBE_CROP = re.compile(
    r"\b(canopy|plant|vegetation|barley|(sugar)?beet|bean|cabbage|canola|carrot|corn|cotton|lettuce|maize|oat|onion"
    r"|pea|potato|rape(seed)?|rice|rye|sorghum|soy(a|bean)?|(sugar)?cane|sunflower|tomato|vine|wheat|crop)(e?s)?\b"
)


def select_weeds(layer: GeoDataFrame, weed_classes: str | None = None) -> GeoDataFrame:
    """A layer that `vectorize` or a labeller made holds the crop too, which must not be sprayed."""
    source, fields, holds = source_of(layer), fields_of(layer), notes_of(layer).holds
    field = legend.find_class_field(fields, source)
    names = legend.read_class_names(fields, field, source) if field else np.full(len(layer), holds, object)
    present = set(names)
    if weed_classes:
        chosen = {legend.normalize_name(name) for name in weed_classes.split(",")}
        # A misspelt name must not pass for a clean field. But a field may lack "weed", or a class's number.
        all_numbers = all(name.isdecimal() for name in (chosen | present) - {legend.BACKGROUND})
        may_be_absent = field and (chosen == {legend.WEED} or all_numbers)
        if present and not (may_be_absent or chosen & present):
            raise InputError(
                t"{source} has none of {Mention('weed_classes')}; its classes are {_list_names(present)}."
            )
    elif holds == legend.CROP and not field:
        raise InputError(
            t"{source} holds the crop; give the weeds, or {Mention('weed_classes')} crop if you mean it."
        )
    else:
        chosen = _guess_weed_classes(present, field or "", source)
    is_weed = np.array([name in chosen for name in names], bool)
    if not is_weed.all():
        log.info("%s: %d polygons of %s are not weeds.", source, (~is_weed).sum(), _list_names(present - chosen))
    return layer[is_weed]


def _guess_weed_classes(names: set[str], field: str, path: str) -> set[str]:
    """All but soil and crop. Any other name is a species of weed, unless it could be the crop's."""
    not_weeds = {name for name in names if NO_WEED.search(name)}
    numbers = {name for name in names if name.isdecimal()}
    if "2" in numbers and (field.lower() == "class" or numbers <= {"1", "2"}):
        not_weeds |= {"1"}  # As in our class rasters.
    weeds = names - not_weeds

    # Where no class is known to be the crop, one of the species may be. Beside "weed", any of them may.
    species = {name for name in weeds if name != legend.UNNAMED and not WEED.search(name)}
    doubtful = {name for name in species if name == "1" or MAYBE_CROP.search(name) or legend.WEED in names}
    if doubtful and not not_weeds & {legend.CROP, "1"}:
        raise InputError(
            t"Cannot tell whether {_list_names(doubtful)} in the field {field} of {path} is a weed or the crop; "
            t"list the weeds among {_list_names(names)} with {Mention('weed_classes')}, "
            t"or write crop for the crop."
        )
    return weeds


def _list_names(names: set[str]) -> str:
    return ", ".join(sorted(name or "no class" for name in names)[:MOST_LISTED])


def find_seen_ground(
    layer: GeoDataFrame, weeds: np.ndarray, frame: LocalFrame, drawn: File | None = None
) -> shapely.Geometry | None:
    """Where the weeds were looked for, in metres: as the user has `drawn` it, or as the layer records it.

    None if that is not known.
    """
    if drawn:
        return shapely.union_all(frame.place_beside(read_polygons(drawn, "parts"), weeds, source_of(layer)))
    seen = frame.mapped_ground(layer)
    if seen is None:
        text = "%s does not record the ground that was mapped, so all is taken to have been."
        log.warning(text, source_of(layer))
    return seen


def require_weeds_meet(
    side: GeoDataFrame, shapes: np.ndarray, layer: GeoDataFrame, weeds: np.ndarray, seen: shapely.Geometry | None
) -> None:
    """A field with no weeds is good news, unless they were looked for somewhere else."""
    if seen is None:
        require_meeting(side, shapes, weeds, source_of(layer), NEARBY_M)
    else:
        require_meeting(side, shapes, np.r_[weeds, [seen]], source_of(layer))


def find_unseen_ground(field: shapely.Geometry, seen: shapely.Geometry | None) -> shapely.Geometry:
    """The rest of a field. A morphological opening takes off the slivers along its edge."""
    if seen is None:
        return shapely.Polygon()
    rest = field - seen
    return rest.buffer(-SLIVER_M / 2, join_style="mitre").buffer(SLIVER_M / 2, join_style="mitre")
