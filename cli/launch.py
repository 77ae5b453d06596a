"""Run the command line from the code in this folder, whatever the folder is called.

The plugin starts this file, so that the engine is always the plugin's own version.
"""

import importlib
import importlib.util
import sys
from pathlib import Path

if __name__ == "__main__":
    spec = importlib.util.spec_from_file_location("agriseg", Path(__file__).parents[1] / "__init__.py")
    assert spec and spec.loader
    sys.modules["agriseg"] = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(sys.modules["agriseg"])
    sys.exit(importlib.import_module("agriseg.cli.main").main())
