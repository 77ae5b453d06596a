"""The cells in which crop is told from weed. They are several metres wide, and anchored to the mosaic."""

from dataclasses import replace

import shapely

from ..inference.plan import Plan
from ..io.raster.window import Window
from ..io.vector.area import Area
from .plants import choose_square_side

CELL_M = 9  # About the side of a cell. Its rows are taken to have one direction.
CONTEXT_M = 2  # What is read around a cell.
# In pixels, which bounds memory on very fine mosaics.
MAX_CELL = 1600
MAX_CONTEXT = 320


def context_pixels(plan: Plan) -> int:
    """The pixels around a cell that are read with it."""
    return min(round(100 * CONTEXT_M / plan.grid.pixel_cm), MAX_CONTEXT)


def list_cells(plan: Plan) -> list[Window]:
    """The parts of the cells that lie in the plan's window. A cell's side is a whole number of tile steps."""
    wanted_side = min(100 * CELL_M / plan.grid.pixel_cm, MAX_CELL)
    step = plan.tiling.step
    side = step * max(1, round(wanted_side / step))
    window = plan.window
    parts = [cell.clip(window) for cell in plan.grid.window.split(side, side)]
    return [part for part in parts if all(part.shape)]


def extend_to_whole_cells(plan: Plan) -> Plan:
    """A plan that predicts all of each cell that the area of interest touches, so that it changes no pixel."""
    area = plan.area.shape
    if not area:
        return plan
    shapely.prepare(area)
    all_cells = list_cells(replace(plan, predicted_area=Area()))
    touched = [cell for cell in all_cells if area.intersects(shapely.box(*cell))]
    with_context = [shapely.box(*cell.grow(context_pixels(plan))) for cell in touched]
    return replace(plan, predicted_area=Area(shapely.union_all(with_context)))


def surround_cell(cell: Window, plan: Plan) -> Window:
    """The cell with whole squares of its context. Only at the mosaic's edge does this reach beyond the context."""
    side = choose_square_side(plan.grid.pixel_cm)
    around = cell.grow(context_pixels(plan) - side).clip(plan.grid.window)
    height, width = around.shape
    return around._replace(right=around.right + -width % side, bottom=around.bottom + -height % side)
