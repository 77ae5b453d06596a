"""The Processing provider. It runs inside QGIS, on Python 3.9, and starts the engine as another process."""
