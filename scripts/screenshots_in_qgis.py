"""The part of screenshots.py that runs inside the QGIS desktop, on QGIS's own Python.

It fills in each dialog, runs it as a user would, and saves pictures in `images` in the current folder.
The dialogs get layers and relative file names only, so that no picture shows a path.
"""

from __future__ import annotations

import os
import sys
import time
import traceback
from pathlib import Path
from typing import Any

import processing
from osgeo import gdal
from processing.gui.BatchAlgorithmDialog import BatchAlgorithmDialog
from qgis.core import QgsApplication, QgsMapLayer, QgsProject
from qgis.gui import QgsCollapsibleGroupBox
from qgis.PyQt.QtCore import QEventLoop, Qt, QTimer
from qgis.PyQt.QtWidgets import QDockWidget, QScrollArea, QSplitter, QTextEdit, QToolBar, QWidget
from qgis.utils import iface

IMAGES, DEMO = Path.cwd() / "images", Path.cwd() / "demo"
TEMPORARY = "TEMPORARY_OUTPUT"
WINDOW_SIZE = (940, 600)  # Pixels, as are all sizes here.
BATCH_SIZE = (1150, 330)
SMALLEST_DIALOG = (820, 360)
HELP_WIDTH = 300
PANEL_WIDTH = 290
JPEG_QUALITY = 75  # The pictures are part of the plugin's zip, so they are kept small.
LONGEST_RUN_S = 300


def wait(seconds: float) -> None:
    """Let QGIS handle its events for a while."""
    loop = QEventLoop()
    QTimer.singleShot(round(1000 * seconds), loop.quit)
    loop.exec()


def save(widget: QWidget, name: str) -> None:
    wait(0.5)
    quality = JPEG_QUALITY if name.endswith(".jpg") else -1  # -1 is Qt's default.
    if not widget.grab().save(str(IMAGES / name), quality=quality):
        raise OSError(f"Cannot write {name}.")
    print(f"Saved {name}", file=sys.__stdout__, flush=True)  # QGIS replaces the usual streams.


def find_layer(name: str) -> QgsMapLayer:
    (layer,) = QgsProject.instance().mapLayersByName(name)
    return layer


def remove_layers(*names: str) -> None:
    QgsProject.instance().removeMapLayers([find_layer(name).id() for name in names])


def open_dialog(algorithm: str, **parameters: Any) -> QWidget:
    """The dialog is made just tall enough to show all but its advanced parameters."""
    dialog = processing.createAlgorithmDialog(f"agriseg:{algorithm}", parameters)
    dialog.show()
    for group in dialog.findChildren(QgsCollapsibleGroupBox):
        group.setCollapsed(True)
    width, height = SMALLEST_DIALOG
    dialog.resize(width, height)
    dialog.findChild(QSplitter).setSizes([width - HELP_WIDTH, HELP_WIDTH])
    wait(0.3)
    hidden = dialog.mainWidget().findChild(QScrollArea).verticalScrollBar().maximum()
    dialog.resize(width, dialog.height() + hidden)
    dialog.runButton().setFocus()
    return dialog


def run_dialog(dialog: QWidget) -> None:
    """Press Run, and close the dialog when its results are on the map."""
    outcomes: list[bool] = []
    dialog.algorithmFinished.connect(lambda succeeded, _: outcomes.append(succeeded))
    dialog.runButton().click()
    deadline = time.monotonic() + LONGEST_RUN_S
    while not outcomes and time.monotonic() < deadline:
        wait(0.1)
    if outcomes != [True]:
        raise RuntimeError(dialog.findChild(QTextEdit, "txtLog").toPlainText())
    wait(0.5)
    dialog.close()


def save_map(name: str, layers: list[str], zoom: float = 1) -> None:
    """Save the main window with these layers, from the top down. The last is the mosaic, which sets the view."""
    tree = QgsProject.instance().layerTreeRoot()
    shown = [find_layer(layer) for layer in layers]
    for node in tree.findLayers():
        node.setItemVisibilityChecked(node.layer() in shown)
        node.setExpanded(node.layer() in shown[:-1])
    tree.setHasCustomLayerOrder(True)
    tree.setCustomLayerOrder(shown)
    canvas = iface.mapCanvas()
    canvas.setExtent(shown[-1].extent().scaled(1 / zoom))
    canvas.refresh()
    wait(1)
    canvas.waitWhileRendering()
    iface.messageBar().clearWidgets()
    save(iface.mainWindow(), name)


def show_panels(*names: str) -> None:
    window = iface.mainWindow()
    for panel in window.findChildren(QDockWidget):
        panel.setVisible(panel.objectName() in names)
    shown = [window.findChild(QDockWidget, name) for name in names]
    wait(0.3)
    window.resize(*WINDOW_SIZE)
    window.resizeDocks(shown, [PANEL_WIDTH] * len(shown), Qt.Orientation.Horizontal)


def arrange_window() -> None:
    window = iface.mainWindow()
    for toolbar in window.findChildren(QToolBar):
        if toolbar.parent() is window:
            toolbar.hide()
    window.statusBar().hide()
    window.showNormal()


def picture_installing() -> None:
    setup = open_dialog("setup")
    save(setup, "setup-dialog.png")
    setup.close()

    run_dialog(open_dialog("demo", OUTPUT=str(DEMO)))
    show_panels("ProcessingToolbox")
    toolbox = iface.mainWindow().findChild(QDockWidget, "ProcessingToolbox")
    toolbox.searchBox.setText("agriseg")
    save_map("demo-map.jpg", ["demo trees", "demo orchard"])
    show_panels("Layers")


def picture_training() -> None:
    """The dialog is only filled in, since the engine has no torch."""
    mosaic = find_layer("demo orchard")
    extent = {"INPUT": mosaic.extent().scaled(0.4), "OUTPUT": TEMPORARY}
    area = processing.run("native:extenttolayer", extent)["OUTPUT"]
    area.setName("corrected area")
    area.setCrs(mosaic.crs())
    QgsProject.instance().addMapLayer(area)
    layers = {"INPUT": mosaic.id(), "LABELS": find_layer("demo trees").id(), "AREA": area.id()}
    training = open_dialog("train", BASE_NAME=1, MINUTES=3, OUTPUT="my_orchard.onnx", **layers)
    save(training, "training-dialog.png")
    training.close()
    remove_layers("corrected area")


def picture_orchard() -> None:
    mosaic = find_layer("demo orchard").id()
    trees = open_dialog("maptrees", INPUT=mosaic, OUTPUT=TEMPORARY)
    save(trees, "trees-dialog.png")
    run_dialog(trees)
    save_map("trees-map.jpg", ["demo orchard trees", "demo orchard"], zoom=1.6)
    remove_layers("demo orchard trees")

    outputs = dict.fromkeys(("OUTPUT", "MISSING", "SUMMARY", "REPORT"), TEMPORARY)
    inventory = open_dialog("inventory", INPUT=mosaic, **outputs)
    save(inventory, "inventory-dialog.png")
    run_dialog(inventory)
    results = ["demo orchard missing trees", "demo orchard numbered trees", "demo orchard summary"]
    show_panels("Layers")  # The report has opened a panel of its own.
    save_map("inventory-map.jpg", [*results, "demo orchard"], zoom=1.15)
    remove_layers(*results)


def picture_field() -> None:
    mosaic = find_layer("demo field").id()
    boundary = find_layer("demo boundary").id()
    weeds = open_dialog("mapweeds", INPUT=mosaic, AREA=boundary, OUTPUT=TEMPORARY, CROP=TEMPORARY)
    save(weeds, "weeds-dialog.png")
    run_dialog(weeds)
    save_map("weeds-map.jpg", ["demo field weeds", "demo field crop", "demo field"], zoom=2)
    remove_layers("demo field crop")

    # The demo's field is under 5 m wide, and the default sizes would spray all of it.
    sizes = {"BUFFER": 0.02, "CELL": 0.1, "MIN_PATCH": 0}
    found = find_layer("demo field weeds").id()
    spray = open_dialog("spray", INPUT=found, FIELD=boundary, RATE=200, OUTPUT=TEMPORARY, **sizes)
    save(spray, "spraying-dialog.png")
    run_dialog(spray)
    save_map("spraying-map.jpg", ["demo field weeds", "demo field prescription", "demo field"])


def picture_batch() -> None:
    """The two halves of the demo's orchard stand for two flights."""
    orchard = find_layer("demo orchard")
    half = orchard.width() // 2
    flights = []
    for name, left in (("west", 0), ("east", half)):
        path = str(DEMO / f"{name}.tif")
        gdal.Translate(path, orchard.source(), srcWin=[left, 0, half, orchard.height()])
        flights.append(iface.addRasterLayer(path, name))

    algorithm = QgsApplication.processingRegistry().createAlgorithmById("agriseg:maptrees")
    dialog = BatchAlgorithmDialog(algorithm, parent=iface.mainWindow())
    panel = dialog.mainWidget()
    panel.addRow()  # It starts with one.
    columns = panel.parameter_to_column
    for row, flight in enumerate(flights):
        panel.wrappers[row][columns["INPUT"]].setParameterValue(flight.id(), dialog.processingContext())
        # The table's first row holds the Autofill buttons.
        panel.tblParameters.cellWidget(row + 1, columns["OUTPUT"]).setValue(f"{flight.name()}_trees.gpkg")
    dialog.show()  # This restores the size of the last dialog.
    dialog.resize(*BATCH_SIZE)
    save(dialog, "batch-dialog.png")
    dialog.close()


def main() -> None:
    try:
        IMAGES.mkdir()
        arrange_window()
        picture_installing()
        picture_training()
        remove_layers("demo trees", "demo crop", "demo weeds")  # The dialogs make them again.
        picture_orchard()
        picture_field()
        picture_batch()
    except Exception:
        traceback.print_exc(file=sys.__stderr__)
        os._exit(1)
    os._exit(0)  # Closing the window would ask whether to save the project.


QTimer.singleShot(1000, main)  # After QGIS has finished starting.
