"""The jobs that AgriSeg does. The commands and the QGIS algorithms are both built from these.

QGIS imports this folder, so it keeps to the standard library and Python 3.9.
"""

from .base import GroundJob, Job, NetworkJob
from .learning import ARCHITECTURES, AssessJob, ExportJob, TrainJob
from .mapping import MosaicJob, SegmentJob, TreesJob, VectorizeJob, WeedsJob

__all__ = [
    "ARCHITECTURES",
    "AssessJob",
    "ExportJob",
    "GroundJob",
    "Job",
    "MosaicJob",
    "NetworkJob",
    "SegmentJob",
    "TrainJob",
    "TreesJob",
    "VectorizeJob",
    "WeedsJob",
]
