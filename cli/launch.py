"""Run the command line from the code in this folder, whatever the folder is called.

The plugin starts this file, so that the engine is always the plugin's own version.
"""

import importlib
import importlib.util
import json
import sys
from pathlib import Path

OLDEST_PYTHON = (3, 14)

if __name__ == "__main__":
    if sys.version_info < OLDEST_PYTHON:  # Such a Python could not even read the engine's code.
        cause = "AgriSeg's engine needs Python {}.{} or later, and {} is older."
        print(json.dumps({"error": cause.format(*OLDEST_PYTHON, sys.executable), "needs": ""}))
        sys.exit(2)
    spec = importlib.util.spec_from_file_location("agriseg", Path(__file__).parents[1] / "__init__.py")
    assert spec and spec.loader
    sys.modules["agriseg"] = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(sys.modules["agriseg"])
    sys.exit(importlib.import_module("agriseg.cli.main").main())
