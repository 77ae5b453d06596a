"""Making results' CRSs on the main thread.

QGIS shares one object for each CRS. If a worker thread was the first to make it, it dies with that thread, and
every layer in that CRS then has none until QGIS restarts.
"""

from __future__ import annotations

from qgis.core import QgsCoordinateReferenceSystem

PRESCRIPTIONS = "EPSG:4326"
_kept: dict[str, QgsCoordinateReferenceSystem] = {}


def keep(crs: QgsCoordinateReferenceSystem) -> None:
    """Call this on the main thread, with the CRS of every input."""
    for code in filter(None, (PRESCRIPTIONS, crs.authid())):
        if code not in _kept:
            _kept[code] = QgsCoordinateReferenceSystem(code)
