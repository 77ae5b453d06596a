"""The algorithms. Their parameters, help and numeric outputs come from the jobs."""

from .. import jobs
from .job import JobAlgorithm
from .ready import Inventory, SprayMap
from .start import Demo, Diagnostics, Setup


class MapTrees(JobAlgorithm):
    job = jobs.TreesJob
    algorithm = "maptrees"
    section = "orchard"
    keywords = "crown,canopy,orchard,count,drone"
    styles = {"output": "trees"}


class Measure(JobAlgorithm):
    job = jobs.MeasureJob
    algorithm = "measure"
    section = "orchard"
    keywords = "ndvi,ndre,height,volume,area,update"
    styles = {"output": "trees"}


class Rows(JobAlgorithm):
    job = jobs.RowsJob
    algorithm = "rows"
    section = "orchard"
    keywords = "gaps,replant,number,hedgerow,spacing"
    styles = {"output": "trees", "missing": "missing", "lines": "lines"}


class Compare(JobAlgorithm):
    job = jobs.CompareJob
    algorithm = "compare"
    section = "orchard"
    keywords = "change,growth,match,years"
    styles = {"output": "changes"}


class Summarize(JobAlgorithm):
    job = jobs.SummarizeJob
    algorithm = "summarize"
    section = "orchard"
    keywords = "report,statistics,plot,block,table"
    styles = {"output": "zones"}


class MapWeeds(JobAlgorithm):
    job = jobs.WeedsJob
    algorithm = "mapweeds"
    section = "weeds"
    keywords = "weed,crop,field,ndvi,multispectral,drone"
    styles = {"output": "weeds", "crop": "crop"}


class Cover(JobAlgorithm):
    job = jobs.CoverJob
    algorithm = "cover"
    section = "weeds"
    keywords = "grid,plot,density,infestation"
    styles = {"output": "cover"}


class Spray(JobAlgorithm):
    job = jobs.SprayJob
    algorithm = "spray"
    section = "weeds"
    keywords = "prescription,application map,herbicide,isoxml,isobus,agras"
    styles = {"output": "prescription"}


class Segment(JobAlgorithm):
    job = jobs.SegmentJob
    algorithm = "segment"
    section = "models"
    keywords = "classify,neural network,deep learning,onnx"


class Vectorize(JobAlgorithm):
    job = jobs.VectorizeJob
    algorithm = "vectorize"
    section = "models"
    keywords = "polygonize,raster to vector,area"
    styles = {"output": "polygons"}


class Train(JobAlgorithm):
    job = jobs.TrainJob
    algorithm = "train"
    section = "models"
    keywords = "learn,adapt,fine-tune,labels,labelme,deep learning"


class Assess(JobAlgorithm):
    job = jobs.AssessJob
    algorithm = "assess"
    section = "models"
    keywords = "accuracy,validate,confusion matrix,iou,f1,report"
    styles = {"errors": "errors"}


class Export(JobAlgorithm):
    job = jobs.ExportJob
    algorithm = "export"
    section = "models"
    keywords = "onnx,deepness,convert"


ALGORITHMS = (Setup, Demo, Diagnostics, Inventory, SprayMap, *JobAlgorithm.__subclasses__())
