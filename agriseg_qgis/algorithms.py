"""The algorithms. Their parameters, help and numeric outputs come from the jobs."""

from ..jobs import SegmentJob, TreesJob, VectorizeJob, WeedsJob
from .base import JobAlgorithm


class MapTrees(JobAlgorithm):
    job = TreesJob
    algorithm = "maptrees"
    keywords = "crown,canopy,orchard,count,drone"
    styles = {"output": "trees"}


class MapWeeds(JobAlgorithm):
    job = WeedsJob
    algorithm = "mapweeds"
    keywords = "weed,crop,field,ndvi,multispectral,drone"
    styles = {"output": "weeds", "crop": "crop"}


class Segment(JobAlgorithm):
    job = SegmentJob
    algorithm = "segment"
    keywords = "classify,neural network,deep learning,onnx"


class Vectorize(JobAlgorithm):
    job = VectorizeJob
    algorithm = "vectorize"
    keywords = "polygonize,raster to vector,area"
    styles = {"output": "polygons"}


ALGORITHMS = (MapTrees, MapWeeds, Segment, Vectorize)
