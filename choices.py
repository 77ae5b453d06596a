"""What users choose from by name: models, devices, cameras and networks.

QGIS imports this file, so it keeps to the standard library and Python 3.9.
"""

BUNDLED = {
    "trees": "crowns, most accurately",
    "trees-fast": "crowns, faster and less accurately",
    "weeds-nir": "crop and weed, from near infrared and red",
    "weeds-rgb": "crop and weed, from red, green and blue",
}
DEVICES = ("auto", "cpu", "cuda", "mps", "torch-cpu")
SENSORS = {
    "rgb": "red,green,blue",
    "micasense": "blue,green,red,rededge,nir",
    "micasense-thermal": "blue,green,red,rededge,nir,-",
    "sequoia": "green,red,rededge,nir",
    "mavic-3m": "green,red,rededge,nir",
    "opendronemap": "red,green,blue,nir,rededge",
    "rededge-p": "blue,green,-,red,rededge,nir",
    "altum-pt": "blue,green,-,red,rededge,nir,-",
}
ARCHITECTURES = (
    *("deeplabv3plus", "se-deeplabv3plus", "cbam-deeplabv3plus"),
    *("cbam-deeplabv3plus-lite", "cbam-deeplabv3plus-lite-colours"),
    *("pan-densenet121", "pan-densenet121-fine", "pan-resnet18", "pan-resnet50", "pan-resnet101"),
    *("fcn8s", "improved-fcn8s", "improved-fcn8s-fine"),
    *("dinov2-small", "dinov2-small-colours"),
    "pan-mobilenetv2-fine",  # QGIS stores a choice by its place, so new ones go last.
    "improved-fcn8s-with-pan",
)
