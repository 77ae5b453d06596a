"""The engine: mosaic -> prediction -> objects -> outputs."""

import os
import sys

# The runtimes report usage over the network unless this is set before they are imported.
sys.modules["openvino_telemetry"] = None  # type: ignore[assignment]
os.environ["ORT_DISABLE_TELEMETRY"] = "1"
os.environ["HF_HUB_DISABLE_TELEMETRY"] = "1"

if sys.platform == "win32":
    # OpenVINO and torch need the Visual C++ runtime, which Windows may lack; msvc-runtime puts it here.
    os.add_dll_directory(sys.prefix)
    # OpenVINO loads its devices' libraries in the old way, which searches only the path.
    os.environ["PATH"] = os.environ.get("PATH", "") + os.pathsep + sys.prefix
