"""The command line, which is also what the QGIS plugin starts."""
