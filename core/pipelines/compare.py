"""The compare job: two flights' trees in; one layer of kept, new and lost trees out."""

import numpy as np
import shapely

from ...jobs import CompareJob
from ..inference.workers import Progress, report_stage
from ..io.vector.checks import require_meeting
from ..io.vector.frame import LocalFrame
from ..io.vector.layer import extent_of, holds_points, notes_of
from ..io.vector.notes import Notes
from ..io.vector.reader import read_layer, read_polygons
from ..io.vector.shapes import bounding_box, centroids
from ..io.vector.writer import write_layer
from ..trees.inventory.changes import Changes
from ..trees.inventory.tree_layer import KEPT, LOST, NEW, UNSEEN, Stand
from .result import Result
from .start import start_job


def run(job: CompareJob, progress: Progress | None = None) -> Result:
    report = report_stage(progress, 0, 1)
    with start_job(job) as staging:
        earlier_layer = read_layer(job.input, job.crs, "trees")
        later_layer = read_layer(job.later, job.crs, "trees")
        frame = LocalFrame.fit(later_layer if extent_of(later_layer) else earlier_layer, job.pixel_size)
        earlier, later = Stand.place(earlier_layer, frame), Stand.place(later_layer, frame)
        if len(later.seen):
            extent = np.array([bounding_box(later.seen)])
            require_meeting(later_layer, extent, earlier.seen, job.input, job.max_shift)
        report(0.3)
        changes = Changes(earlier, later, job.max_shift)
        report(0.7)

        trees, last_id = changes.to_layer(frame)
        mapped = earlier.mapped | later.mapped if earlier.mapped and later.mapped else None
        if job.area:
            area = shapely.union_all(
                frame.place_beside(read_polygons(job.area, "parts"), changes.crowns, job.later)
            )
            trees = trees[shapely.intersects_xy(area, centroids(changes.crowns))]
            mapped = mapped & area if mapped else None
        bounded = bool(job.area) or (notes_of(earlier_layer).bounded and notes_of(later_layer).bounded)
        notes = Notes(mapped and frame.to_crs(mapped.buffer(0)), bounded, last_id)
        write_layer(staging.paths["output"], trees, "Point" if changes.are_points else "Polygon", notes)

        counts = {status: int((trees["status"] == status).sum()) for status in (KEPT, NEW, LOST, UNSEEN)}
        has_areas = not (holds_points(earlier_layer) or holds_points(later_layer))
        change_m2 = float(trees["change_m2"].sum()) if has_areas else None
        report(1)
        return Result(staging.final_paths, {**counts, "change_m2": change_m2, "shift_m": changes.shift_m})
