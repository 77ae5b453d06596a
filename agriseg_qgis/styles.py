"""How results look when they are loaded."""

from __future__ import annotations

from qgis.core import (
    QgsMapLayer,
    QgsPalLayerSettings,
    QgsProcessingContext,
    QgsProcessingFeedback,
    QgsProcessingLayerPostProcessorInterface,
    QgsRasterLayer,
    QgsTextFormat,
    QgsVectorLayerSimpleLabeling,
)
from qgis.PyQt.QtGui import QColor

from .engine.python import ROOT
from .metadata import keep_notes, notes_of
from .text import tr

LABELLED_SCALE = 500
HEADROOM = 1.4  # White is this many times as bright as the top of QGIS's own stretch.
ALIASES = {
    "tree_id": "Tree",
    "area_m2": "Area (m²)",
    "diam_m": "Diameter (m)",
    "perim_m": "Perimeter (m)",
    "conf": "Confidence",
    "on_edge": "On the edge",
    "ndvi": "NDVI",
    "ndre": "NDRE",
    "height_m": "Height (m)",
    "volume_m3": "Crown volume (m³)",
    "block": "Block",
    "row": "Row",
    "position": "Position",
    "status": "Status",
    "change_m2": "Change (m²)",
    "patch_id": "Patch",
    "length_m": "Length (m)",
    "count": "Trees",
    "missing": "Missing trees",
    "area_ha": "Area (ha)",
    "per_ha": "Trees a hectare",
    "canopy_m2": "Canopy (m²)",
    "cover_pct": "Cover (%)",
    "mean_m2": "Mean crown (m²)",
    "median_m2": "Median crown (m²)",
    "min_m2": "Smallest crown (m²)",
    "max_m2": "Largest crown (m²)",
    "cell_id": "Cell",
    "weed_m2": "Weeds (m²)",
    "unseen_m2": "Not mapped (m²)",
    "unseen_ha": "Not mapped (ha)",
    "class_name": "Class",
    "rate": "Rate (L/ha)",
}


class Styler(QgsProcessingLayerPostProcessorInterface):
    """Lets the imagery show through a result, and spells out its fields' names."""

    # QGIS silently skips a post-processor whose Python object has been collected.
    alive: list[Styler] = []

    def __init__(self, style: str | None = None) -> None:
        super().__init__()
        self.style = style
        Styler.alive.append(self)

    def postProcessLayer(
        self, layer: QgsMapLayer, context: QgsProcessingContext, feedback: QgsProcessingFeedback
    ) -> None:
        if isinstance(layer, QgsRasterLayer):
            layer.setOpacity(0.6)  # Its colours are in the file.
        else:
            layer.loadNamedStyle(str(ROOT / "resources" / "styles" / f"{self.style}.qml"))
            if word := notes_of(layer):
                keep_notes(layer, word)
            for number, name in enumerate(layer.fields().names()):
                layer.setFieldAlias(number, tr(ALIASES.get(name, "")))
            if self.style == "trees" and {"row", "position"} <= {*layer.fields().names()}:
                layer.setLabeling(_label_positions())
                layer.setLabelsEnabled(True)
        layer.triggerRepaint()


class MosaicStyler(Styler):
    """One scale for all colours. QGIS stretches each 16-bit band by itself, which turns soil purple."""

    def postProcessLayer(
        self, layer: QgsMapLayer, context: QgsProcessingContext, feedback: QgsProcessingFeedback
    ) -> None:
        renderer = layer.renderer()
        stretches = (
            renderer.redContrastEnhancement(),
            renderer.greenContrastEnhancement(),
            renderer.blueContrastEnhancement(),
        )
        white = HEADROOM * max(stretch.maximumValue() for stretch in stretches)
        for stretch in stretches:
            stretch.setMinimumValue(0)
            stretch.setMaximumValue(white)
        layer.triggerRepaint()


def _label_positions() -> QgsVectorLayerSimpleLabeling:
    """Row and position on each tree. A style file would have to name a font, which QGIS may then download."""
    text, settings = QgsTextFormat(), QgsPalLayerSettings()
    text.setSize(8)
    text.setColor(QColor("white"))
    text.buffer().setEnabled(True)
    text.buffer().setSize(0.5)
    text.buffer().setColor(QColor("black"))
    settings.setFormat(text)
    settings.fieldName, settings.isExpression = '"row" || \'-\' || "position"', True
    settings.scaleVisibility, settings.minimumScale = True, LABELLED_SCALE
    return QgsVectorLayerSimpleLabeling(settings)
