"""Making results' CRSs on the main thread.

QGIS shares one object for each CRS. If a worker thread was the first to make it, it dies with that thread, and
every layer in that CRS then has none until QGIS restarts.
"""

from __future__ import annotations

from qgis.core import Qgis, QgsCoordinateReferenceSystem

PRESCRIPTIONS = "EPSG:4326"
_kept: dict[str, QgsCoordinateReferenceSystem] = {}


def keep(crs: QgsCoordinateReferenceSystem) -> None:
    """Call this on the main thread, with the CRS of every input. It is made from the text that layers use."""
    own = crs.authid() or f"wkt:{crs.toWkt(Qgis.CrsWktVariant.Preferred)}"
    for text in (PRESCRIPTIONS, own) if crs.isValid() else (PRESCRIPTIONS,):
        if text not in _kept:
            _kept[text] = QgsCoordinateReferenceSystem(text)


def find_kept(crs: QgsCoordinateReferenceSystem) -> QgsCoordinateReferenceSystem:
    """The kept CRS that is the same. One with no code may come back from a file under another name."""
    if crs.authid():
        return _kept.get(crs.authid(), crs)
    return next((kept for kept in list(_kept.values()) if kept.toProj() == crs.toProj()), crs)
