"""The engine as QGIS sees it: where its Python is, how that is installed, and how a job runs in it."""
