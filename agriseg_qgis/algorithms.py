"""The algorithms. Their parameters, help and numeric outputs come from the jobs."""

from ..jobs import AssessJob, ExportJob, SegmentJob, TrainJob, TreesJob, VectorizeJob, WeedsJob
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


class Train(JobAlgorithm):
    job = TrainJob
    algorithm = "train"
    keywords = "learn,adapt,fine-tune,labels,labelme,deep learning"


class Assess(JobAlgorithm):
    job = AssessJob
    algorithm = "assess"
    keywords = "accuracy,validate,confusion matrix,iou,f1,report"
    styles = {"errors": "errors"}


class Export(JobAlgorithm):
    job = ExportJob
    algorithm = "export"
    keywords = "onnx,deepness,convert"


ALGORITHMS = (MapTrees, MapWeeds, Segment, Vectorize, Train, Assess, Export)
