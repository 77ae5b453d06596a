"""A prescription as a task in ISO 11783-10's TASKDATA, beside those of other fields. Shapes are in degrees.

The standard names elements by three letters and their attributes by one, so each is explained where it is made.
"""

from pathlib import Path
from xml.etree import ElementTree  # nosec B405: expat bounds entities, and fetches nothing.
from xml.etree.ElementTree import Element, SubElement  # nosec B405

import numpy as np
import shapely
from affine import Affine

from ... import __version__
from ...errors import InputError, Mention
from .rate_grid import RateGrid
from .terminals import Stick

FILE = "TASKDATA/TASKDATA.XML"
PER_LITRE = 10_000  # DDI 1 counts mm³/m² in hundredths.
MAKER = "AgriSeg"
FROM_OFFICE = "1"  # A terminal that has worked on the tasks writes 2.
OUTER_RING, INNER_RING = "1", "2"


def write_task(stick: Stick, grid: RateGrid, rate: float, area_m2: float) -> None:
    """Add a field and its task to the stick, or replace those of the same field. `rate` is in L/ha."""
    root = _read_tasks(stick.final / FILE)
    fields = {field.attrib["C"]: field for field in root.findall("PFD")}
    name = stick.choose_name(lambda name: _read_boundary(fields[name]) if name in fields else None)
    numbers = {other: int(field.attrib["A"].removeprefix("PFD")) for other, field in fields.items()}
    number = numbers.get(name, max(numbers.values(), default=0) + 1)
    for replaced in [element for element in root if element.get("A") in (f"PFD{number}", f"TSK{number}")]:
        root.remove(replaced)

    cells = (grid.sprayed * round(rate * PER_LITRE)).astype("<i4")
    grid_file = f"GRD{number:05}"
    _add_field(root, number, name, stick.field, area_m2)
    _add_grid(_add_task(root, number, name), grid_file, cells, grid.transform)

    (stick.new / "TASKDATA").mkdir(parents=True)
    (stick.new / f"TASKDATA/{grid_file}.BIN").write_bytes(cells.tobytes())
    root[:] = sorted(root, key=lambda element: element.tag)
    ElementTree.indent(root)
    ElementTree.ElementTree(root).write(stick.new / FILE, "UTF-8", xml_declaration=True)


def _add_field(root: Element, number: int, name: str, boundary: shapely.Geometry, area_m2: float) -> None:
    """A partfield, with its id, name and area. It holds polygons, which hold line strings of points."""
    field = SubElement(root, "PFD", A=f"PFD{number}", C=name, D=str(round(area_m2)))
    for part in shapely.get_parts(boundary):
        polygon = SubElement(field, "PLN", A="1")
        for index, ring in enumerate(shapely.get_rings(part)):
            line = SubElement(polygon, "LSG", A=INNER_RING if index else OUTER_RING)
            for longitude, latitude in ring.coords:
                SubElement(line, "PNT", A="2", C=f"{latitude:.9f}", D=f"{longitude:.9f}")


def _add_task(root: Element, number: int, name: str) -> Element:
    """A planned task on that field, with two treatment zones whose process data are a volume for each area.

    Zone 1 describes the grid. Zone 0 has the rate 0: it holds by default, with no position, and outside the field.
    """
    task = SubElement(root, "TSK", A=f"TSK{number}", B=name, E=f"PFD{number}", G="1", H="0", I="0", J="0")
    for zone in ("0", "1"):
        SubElement(SubElement(task, "TZN", A=zone), "PDV", A="0001", B="0", E="VPN1")
    return task


def _add_grid(task: Element, file: str, cells: np.ndarray, transform: Affine) -> None:
    """A grid of type 2, whose file holds a rate for each cell, row by row from the south."""
    rows, columns = cells.shape
    corner = {"A": f"{transform.f:.9f}", "B": f"{transform.c:.9f}"}
    cell_size = {"C": f"{transform.e:.16f}", "D": f"{transform.a:.16f}"}
    SubElement(
        task, "GRD", corner | cell_size, E=str(columns), F=str(rows), G=file, H=str(cells.nbytes), I="2", J="1"
    )


def _read_tasks(path: Path) -> Element:
    """Only ours are added to. A stick may hold a terminal's own records, which exist nowhere else."""
    ours = {"DataTransferOrigin": FROM_OFFICE, "ManagementSoftwareManufacturer": MAKER}
    if not path.exists():
        root = Element("ISO11783_TaskData", {"VersionMajor": "4", "VersionMinor": "3", **ours})
        root.set("ManagementSoftwareVersion", __version__)
        SubElement(root, "VPN", A="VPN1", B="0", C=f"{1 / PER_LITRE}", D="1", E="L/ha")
        return root
    try:
        root = ElementTree.parse(path).getroot()  # nosec B314
    except ElementTree.ParseError:
        root = Element("unknown")
    if not ours.items() <= root.attrib.items():
        raise InputError(
            t"{path} holds a terminal's or another program's tasks; "
            t"move it, or choose another {Mention('folder')}."
        )
    return root


def _read_boundary(field: Element) -> shapely.Geometry:
    def read_ring(line: Element) -> list[tuple[float, float]]:
        return [(float(point.attrib["D"]), float(point.attrib["C"])) for point in line]

    parts = [shapely.Polygon(read_ring(outer), [*map(read_ring, inner)]) for outer, *inner in field.findall("PLN")]
    return shapely.union_all(shapely.make_valid(parts))
