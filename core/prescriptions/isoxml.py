"""A prescription as a task in ISO 11783-10's TASKDATA, beside those of other fields. Shapes are in degrees."""

from pathlib import Path
from xml.etree import ElementTree  # nosec B405: expat bounds entities, and fetches nothing.
from xml.etree.ElementTree import Element, SubElement  # nosec B405

import shapely

from ... import __version__
from ...errors import InputError, Mention
from .rate_grid import RateGrid
from .terminals import Stick

FILE = "TASKDATA/TASKDATA.XML"
PER_LITRE = 10_000  # DDI 1 counts mm³/m² in hundredths.
MAKER = "AgriSeg"
FROM_OFFICE = "1"  # A terminal that has worked on the tasks writes 2.
OUTER, INNER = "1", "2"  # Rings.


def write_task(stick: Stick, grid: RateGrid, rate: float, area_m2: float) -> None:
    root = _earlier_tasks(stick.final / FILE)
    plots = {plot.attrib["C"]: plot for plot in root.findall("PFD")}
    name = stick.free_name(lambda name: _outline(plots[name]) if name in plots else None)
    numbers = {other: int(plot.attrib["A"].removeprefix("PFD")) for other, plot in plots.items()}
    number = numbers.get(name, max(numbers.values(), default=0) + 1)
    for replaced in [part for part in root if part.get("A") in (f"PFD{number}", f"TSK{number}")]:
        root.remove(replaced)

    plot = SubElement(root, "PFD", A=f"PFD{number}", C=name, D=str(round(area_m2)))
    for part in shapely.get_parts(stick.field):
        polygon = SubElement(plot, "PLN", A="1")
        for depth, ring in enumerate(shapely.get_rings(part)):
            line = SubElement(polygon, "LSG", A=INNER if depth else OUTER)
            for east, north in ring.coords:
                SubElement(line, "PNT", A="2", C=f"{north:.9f}", D=f"{east:.9f}")

    # Zone 1 describes the grid. Outside the field, and where the position is lost, zone 0 holds.
    task = SubElement(root, "TSK", A=f"TSK{number}", B=name, E=f"PFD{number}", G="1", H="0", I="0", J="0")
    for zone in "01":
        SubElement(SubElement(task, "TZN", A=zone), "PDV", A="0001", B="0", E="VPN1")
    cells = (grid.sprayed * round(rate * PER_LITRE)).astype("<i4")
    (rows, columns), at, file = cells.shape, grid.transform, f"GRD{number:05}"
    place = {"A": f"{at.f:.9f}", "B": f"{at.c:.9f}", "C": f"{at.e:.16f}", "D": f"{at.a:.16f}"}
    SubElement(task, "GRD", place, E=str(columns), F=str(rows), G=file, H=str(cells.nbytes), I="2", J="1")

    (stick.new / "TASKDATA").mkdir(parents=True)
    (stick.new / f"TASKDATA/{file}.BIN").write_bytes(cells.tobytes())
    root[:] = sorted(root, key=lambda part: part.tag)
    ElementTree.indent(root)
    ElementTree.ElementTree(root).write(stick.new / FILE, "UTF-8", xml_declaration=True)


def _earlier_tasks(path: Path) -> Element:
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


def _outline(plot: Element) -> shapely.Geometry:
    def ring(line: Element) -> list[tuple[float, float]]:
        return [(float(point.attrib["D"]), float(point.attrib["C"])) for point in line]

    parts = [shapely.Polygon(ring(outer), [*map(ring, inner)]) for outer, *inner in plot.findall("PLN")]
    return shapely.union_all(shapely.make_valid(parts))
