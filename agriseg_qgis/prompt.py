"""Leading the user to the set-up when an algorithm needs it."""

from __future__ import annotations

from qgis.PyQt.QtCore import QObject, Qt, QTimer, pyqtSignal
from qgis.PyQt.QtWidgets import QMessageBox

from .text import escape, tr


class Prompt(QObject):
    """Algorithms run on other threads, so they only send the signal."""

    needed = pyqtSignal(str, str)  # The cause, and the set-up's parameter that mends it.

    def __init__(self) -> None:
        super().__init__()
        self.box: QMessageBox | None = None

    def offer(self, cause: str, option: str) -> None:
        if self.box:  # A batch fails row after row.
            return
        self.box = box = QMessageBox(
            QMessageBox.Icon.Information, "AgriSeg", escape(cause), QMessageBox.StandardButton.Cancel
        )
        box.setTextFormat(Qt.TextFormat.RichText)
        button = box.addButton(tr("Set up…"), QMessageBox.ButtonRole.AcceptRole)
        button.clicked.connect(lambda: QTimer.singleShot(0, lambda: self._open(option)))
        box.finished.connect(lambda _: QTimer.singleShot(0, lambda: setattr(self, "box", None)))
        box.setDefaultButton(button)
        box.show()

    def _open(self, option: str) -> None:
        import processing

        # From QGIS 4.2 on the dialog is a widget in a dock, and only this call gives it a window.
        processing.execAlgorithmDialog("agriseg:setup", {option: True} if option else {})


PROMPT = Prompt()
