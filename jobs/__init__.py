"""The jobs that AgriSeg does. The commands and the QGIS algorithms are both built from these.

QGIS imports this folder, so it keeps to the standard library and Python 3.9.
"""

from .base import BandsJob, GroundJob, Job, LayerJob, NetworkJob
from .learning import AssessJob, ExportJob, TrainJob
from .mapping import MosaicJob, SegmentJob, TreesJob, VectorizeJob, WeedsJob
from .orchard import CompareJob, MeasureJob, RowsJob, SummarizeJob
from .spraying import CoverJob, SprayJob

JOBS = (
    *(TreesJob, MeasureJob, RowsJob, CompareJob, SummarizeJob),
    *(WeedsJob, CoverJob, SprayJob),
    *(SegmentJob, VectorizeJob, TrainJob, AssessJob, ExportJob),
)
__all__ = [
    "JOBS",
    "AssessJob",
    "BandsJob",
    "CompareJob",
    "CoverJob",
    "ExportJob",
    "GroundJob",
    "Job",
    "LayerJob",
    "MeasureJob",
    "MosaicJob",
    "NetworkJob",
    "RowsJob",
    "SegmentJob",
    "SprayJob",
    "SummarizeJob",
    "TrainJob",
    "TreesJob",
    "VectorizeJob",
    "WeedsJob",
]
