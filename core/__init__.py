"""The engine: mosaic -> prediction -> objects -> outputs."""

import os
import sys

# The runtimes report usage over the network unless this is set before they are imported.
sys.modules["openvino_telemetry"] = None  # type: ignore[assignment]
os.environ["ORT_DISABLE_TELEMETRY"] = "1"
os.environ["HF_HUB_DISABLE_TELEMETRY"] = "1"
