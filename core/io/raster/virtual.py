"""Tiles, palettes and control points as one plain mosaic, through a virtual raster of GDAL."""

import os
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from xml.etree.ElementTree import Element, SubElement, tostring  # nosec B405: it only writes.

import numpy as np
import rasterio.shutil
import shapely
from affine import Affine
from rasterio.dtypes import dtype_rev, typename_fwd
from rasterio.enums import ColorInterp, MaskFlags, Resampling
from rasterio.io import DatasetReader, MemoryFile
from rasterio.vrt import WarpedVRT

from ....errors import InputError
from .files import NAME_TAG, list_pictures, open_raster, portable_path
from .georeferencing import crs_of, needs_warping, transform_of
from .roles import by_name
from .source import jpeg_noise

SHARED = 0.5  # Files that share this much of their ground are bands or copies, not tiles.


@dataclass(frozen=True)
class Band:
    dtype: str
    name: str | None
    colour: ColorInterp
    scale: float
    offset: float
    unit: str | None = None
    component: int = 0  # Of a palette's colours, from 1.


@dataclass(frozen=True)
class Tile:
    path: str
    size: tuple[int, int]
    transform: Affine
    crs: str | None
    bands: tuple[Band, ...]
    roles: tuple[str | None, ...]
    nodata: float | None
    masked: bool
    lossy: bool

    @classmethod
    def open(cls, path: str) -> Tile:
        with open_raster(path) as dataset:
            if needs_warping(dataset):
                return cls.open(_warped(path))
            details = zip(
                dataset.dtypes,
                dataset.descriptions,
                dataset.colorinterp,
                dataset.scales,
                dataset.offsets,
                dataset.units,
                strict=True,
            )
            bands, nodata = tuple(Band(*band) for band in details), dataset.nodata
            if _has_colour_palette(dataset):
                colours = ColorInterp.red, ColorInterp.green, ColorInterp.blue, ColorInterp.alpha
                bands, nodata = (
                    tuple(Band("uint8", None, c, 1, 0, component=n) for n, c in enumerate(colours, 1)),
                    None,
                )
            masked = MaskFlags.all_valid not in dataset.mask_flag_enums[0]
            place = (dataset.width, dataset.height), transform_of(dataset), crs_of(dataset)
            return cls(
                path, *place, bands, tuple(by_name(dataset, None)), nodata, masked, bool(jpeg_noise(dataset))
            )

    @property
    def kind(self) -> object:
        """What the tiles of one mosaic have in common."""
        return self.crs, self.bands, self.roles, repr(self.nodata), self.transform.is_identity and self.path

    def box(self, origin: Affine) -> tuple[float, ...]:
        """Its left, top, right and bottom in the pixels of another's transform."""
        move = ~origin @ self.transform
        return tuple(np.round([*(move @ (0, 0)), *(move @ self.size)], 3).tolist())


def assemble(given: Sequence[str]) -> list[str]:
    """Names that GDAL opens, one for each set of bands. A folder stands for the pictures in it."""
    kinds: dict[object, list[Tile]] = {}
    tiles = [Tile.open(path) for name in given for path in _files(name)]
    for tile in tiles:
        kinds.setdefault(tile.kind, []).append(tile)
    mosaics = [
        part for alike in kinds.values() for part in ([alike] if _side_by_side(alike) else [[t] for t in alike])
    ]
    mosaics.sort(key=lambda parts: tiles.index(parts[0]))  # Roles are listed in the files' order.
    return [_joined(parts) if parts[1:] or parts[0].bands[0].component else parts[0].path for parts in mosaics]


def _files(name: str) -> list[str]:
    if not os.path.isdir(name):
        return [name]
    if not (files := list_pictures(Path(name))):
        raise InputError(f"The folder {name} holds no pictures; give a mosaic, or the folder of its tiles.")
    return [*map(str, files)]


def _has_colour_palette(dataset: DatasetReader) -> bool:
    if dataset.colorinterp != (ColorInterp.palette,):
        return False
    return any(not red == green == blue for red, green, blue, _ in dataset.colormap(1).values())


def _side_by_side(tiles: list[Tile]) -> bool:
    moves = [~tiles[0].transform @ tile.transform for tile in tiles]
    if any(max(abs(move.b), abs(move.d)) > 1e-6 or min(move.a, move.e) < 0 for move in moves):
        return False
    boxes = shapely.box(*np.transpose([tile.box(tiles[0].transform) for tile in tiles]))
    first, second = shapely.STRtree(boxes).query(boxes)
    shared = shapely.area(shapely.intersection(boxes[first], boxes[second]))
    return not (
        (first != second) & (shared > SHARED * np.maximum(*shapely.area([boxes[first], boxes[second]])))
    ).any()


def _joined(tiles: list[Tile]) -> str:
    """The virtual raster's own text, which GDAL opens as a name. So it needs no file, on a cluster either."""
    first = tiles[0]
    boxes = np.array([tile.box(first.transform) for tile in tiles])
    corner = np.floor(boxes[:, :2].min(0))
    boxes -= np.tile(corner, 2)
    width, height = np.ceil(boxes[:, 2:].max(0)).astype(int)
    root = Element("VRTDataset", rasterXSize=str(width), rasterYSize=str(height))
    _tag(root, NAME_TAG, f"{len(tiles)} tiles from {first.path}" if tiles[1:] else first.path)
    if any(tile.lossy for tile in tiles):
        _tag(root, "COMPRESSION", "JPEG", domain="IMAGE_STRUCTURE")
    if first.crs:
        SubElement(root, "SRS").text = first.crs
    if not first.transform.is_identity:
        transform = first.transform @ Affine.translation(*corner.tolist())
        SubElement(root, "GeoTransform").text = ",".join(map(repr, transform.to_gdal()))

    for number, band in enumerate(first.bands, 1):
        plane = SubElement(root, "VRTRasterBand", dataType=typename_fwd[dtype_rev[band.dtype]], band=str(number))
        # Ground under no tile is black, which is empty in imagery; but heights may be 0.
        nodata = np.nan if first.nodata is None and "float" in band.dtype else first.nodata
        details = {"Description": band.name, "ColorInterp": band.colour.name, "NoDataValue": nodata}
        _children(plane, details | {"Scale": band.scale, "Offset": band.offset, "UnitType": band.unit})
        for tile, (left, top, right, bottom) in zip(tiles, boxes.tolist(), strict=True):
            source = SubElement(plane, "ComplexSource")
            _children(
                source, {"SourceFilename": portable_path(tile.path), "SourceBand": 1 if band.component else number}
            )
            _children(source, {"ColorTableComponent": band.component or None, "UseMaskBand": tile.masked or None})
            SubElement(source, "SrcRect", _rectangle(0, 0, *tile.size))
            SubElement(source, "DstRect", _rectangle(left, top, right - left, bottom - top))
    return tostring(root, "unicode")


def _warped(path: str) -> str:
    with (
        open_raster(portable_path(path)) as dataset,
        WarpedVRT(dataset, src_crs=dataset.gcps[1], resampling=Resampling.bilinear) as warped,
        MemoryFile(ext="vrt") as file,
    ):
        rasterio.shutil.copy(warped, file.name, driver="VRT")
        text = file.read().decode()
    named = Element("Metadata")
    SubElement(named, "MDI", key=NAME_TAG).text = path
    return text.replace("<VRTRasterBand", tostring(named, "unicode") + "<VRTRasterBand", 1)


def _tag(root: Element, key: str, value: str, domain: str = "") -> None:
    SubElement(SubElement(root, "Metadata", domain=domain), "MDI", key=key).text = value


def _children(parent: Element, texts: dict[str, object]) -> None:
    for name, text in texts.items():
        if text is not None:
            SubElement(parent, name).text = str(text)


def _rectangle(*numbers: float) -> dict[str, str]:
    return dict(zip(("xOff", "yOff", "xSize", "ySize"), map(str, numbers), strict=True))
