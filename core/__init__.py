"""The engine: from a mosaic, through a network, to measured polygons and the decisions that follow from them."""

import ctypes
import os
import sys
from contextlib import suppress

# The runtimes report usage over the network unless this is set before they are imported.
sys.modules["openvino_telemetry"] = None  # type: ignore[assignment]
os.environ["ORT_DISABLE_TELEMETRY"] = "1"
os.environ["HF_HUB_DISABLE_TELEMETRY"] = "1"

if sys.platform == "win32":
    # OpenVINO and torch need the Visual C++ runtime, which Windows may lack; msvc-runtime puts it here.
    os.add_dll_directory(sys.prefix)
    # Loaded now, since OpenVINO does not search that folder for its devices' libraries.
    with suppress(OSError):
        ctypes.WinDLL("msvcp140.dll")
