"""Making one plain raster of tiles, of a palette, or of a picture with control points.

Each becomes a virtual raster (VRT) of GDAL. GDAL opens a VRT's XML text as if it were a file name, so that text
serves as the path. No file is written, and a cluster's workers can open it too.
"""

import os
from collections import defaultdict
from collections.abc import Hashable, Sequence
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
from .collar import jpeg_noise
from .files import NAME_TAG, list_pictures, open_raster, portable_path
from .georeferencing import needs_warping, read_crs, read_transform
from .roles import read_roles_from_names

MAX_TILE_OVERLAP = 0.5  # Two files that share more than this of the larger one are bands or copies, not tiles.
MAX_TILE_SKEW = 1e-6  # In pixels for each pixel. A VRT can shift and scale its tiles, but not rotate them.
BOX_DECIMALS = 3  # A tile's edges are rounded, so that tiles which lie on whole pixels do so exactly.


@dataclass(frozen=True)
class BandFormat:
    dtype: str
    name: str | None
    colour: ColorInterp
    scale: float = 1
    offset: float = 0
    unit: str | None = None
    palette_component: int | None = None  # From 1, if the band is one component of a palette's colours.


PALETTE_BANDS = (
    BandFormat("uint8", None, ColorInterp.red, palette_component=1),
    BandFormat("uint8", None, ColorInterp.green, palette_component=2),
    BandFormat("uint8", None, ColorInterp.blue, palette_component=3),
    BandFormat("uint8", None, ColorInterp.alpha, palette_component=4),
)


@dataclass(frozen=True)
class TileFile:
    """The header of a file that may be one tile of a mosaic, or the whole of it."""

    path: str
    size: tuple[int, int]  # Width and height.
    transform: Affine
    crs: str | None
    bands: tuple[BandFormat, ...]
    roles: tuple[str | None, ...]
    nodata: float | None
    has_mask: bool
    is_lossy: bool

    @classmethod
    def open(cls, path: str) -> TileFile:
        with open_raster(path) as dataset:
            if needs_warping(dataset):
                return cls.open(_make_warped_vrt(path))
            has_palette = _has_colour_palette(dataset)
            return cls(
                path,
                size=(dataset.width, dataset.height),
                transform=read_transform(dataset),
                crs=read_crs(dataset),
                bands=PALETTE_BANDS if has_palette else _read_band_formats(dataset),
                roles=tuple(read_roles_from_names(dataset, alpha=None)),
                nodata=None if has_palette else dataset.nodata,
                has_mask=MaskFlags.all_valid not in dataset.mask_flag_enums[0],
                is_lossy=bool(jpeg_noise(dataset)),
            )

    @property
    def mosaic_key(self) -> Hashable:
        """What the tiles of one mosaic have in common."""
        if self.transform.is_identity:  # With no georeferencing, a file has no place among others.
            return self.path
        return self.crs, self.bands, self.roles, repr(self.nodata)  # As a number, NaN would not equal itself.

    def box_in(self, other: TileFile) -> list[float]:
        """Its left, top, right and bottom in the pixels of another tile."""
        to_other = ~other.transform @ self.transform
        left, top = to_other @ (0, 0)
        right, bottom = to_other @ self.size
        return np.round([left, top, right, bottom], BOX_DECIMALS).tolist()


def assemble_tiles(inputs: Sequence[str]) -> list[str]:
    """A path that GDAL opens for each set of bands in these files. A folder stands for the pictures in it."""
    tiles = [TileFile.open(path) for name in inputs for path in _list_files(name)]
    by_key = defaultdict(list)
    for tile in tiles:
        by_key[tile.mosaic_key].append(tile)

    mosaics = []
    for alike in by_key.values():
        if _lie_side_by_side(alike):
            mosaics.append(alike)
        else:
            mosaics += [[tile] for tile in alike]
    mosaics.sort(key=lambda mosaic: tiles.index(mosaic[0]))  # The user lists roles in the order of the files.
    return [_make_mosaic_vrt(mosaic) if _needs_vrt(mosaic) else mosaic[0].path for mosaic in mosaics]


def _list_files(name: str) -> list[str]:
    if not os.path.isdir(name):
        return [name]
    pictures = list_pictures(Path(name))
    if not pictures:
        raise InputError(f"The folder {name} holds no pictures; give a mosaic, or the folder of its tiles.")
    return [str(picture) for picture in pictures]


def _read_band_formats(dataset: DatasetReader) -> tuple[BandFormat, ...]:
    fields = (
        dataset.dtypes,
        dataset.descriptions,
        dataset.colorinterp,
        dataset.scales,
        dataset.offsets,
        dataset.units,
    )
    return tuple(map(BandFormat, *fields, strict=True))


def _has_colour_palette(dataset: DatasetReader) -> bool:
    """A palette of greys does not count."""
    if dataset.colorinterp != (ColorInterp.palette,):
        return False
    return not all(red == green == blue for red, green, blue, _ in dataset.colormap(1).values())


def _lie_side_by_side(tiles: list[TileFile]) -> bool:
    """Whether the files are parallel, and no two of them cover much the same ground."""
    for tile in tiles:
        to_first = ~tiles[0].transform @ tile.transform
        is_rotated = max(abs(to_first.b), abs(to_first.d)) > MAX_TILE_SKEW
        is_flipped = min(to_first.a, to_first.e) < 0
        if is_rotated or is_flipped:
            return False

    boxes = np.array([shapely.box(*tile.box_in(tiles[0])) for tile in tiles])
    pairs = shapely.STRtree(boxes).query(boxes)
    first, second = boxes[pairs[:, pairs[0] != pairs[1]]]
    shared_area = shapely.area(shapely.intersection(first, second))
    larger_area = np.maximum(shapely.area(first), shapely.area(second))
    return not (shared_area > MAX_TILE_OVERLAP * larger_area).any()


def _needs_vrt(tiles: list[TileFile]) -> bool:
    return len(tiles) > 1 or tiles[0].bands == PALETTE_BANDS


def _make_mosaic_vrt(tiles: list[TileFile]) -> str:
    """The XML of a VRT that holds all the tiles, in the pixel size of the first."""
    first = tiles[0]
    boxes = np.array([tile.box_in(first) for tile in tiles])
    left, top = np.floor(boxes[:, :2].min(axis=0)).tolist()
    boxes -= (left, top, left, top)
    width, height = np.ceil(boxes[:, 2:].max(axis=0)).astype(int)

    root = Element("VRTDataset", rasterXSize=str(width), rasterYSize=str(height))
    _add_metadata(root, NAME_TAG, f"{len(tiles)} tiles from {first.path}" if len(tiles) > 1 else first.path)
    if any(tile.is_lossy for tile in tiles):  # So that `jpeg_noise` sees it.
        _add_metadata(root, "COMPRESSION", "JPEG", domain="IMAGE_STRUCTURE")
    if first.crs:
        _add_children(root, SRS=first.crs)
    if not first.transform.is_identity:
        transform = first.transform @ Affine.translation(left, top)
        _add_children(root, GeoTransform=",".join(map(repr, transform.to_gdal())))

    for number, band in enumerate(first.bands, 1):
        element = _add_band(root, number, band, first.nodata)
        for tile, box in zip(tiles, boxes.tolist(), strict=True):
            _add_source(element, tile, number, box)
    return tostring(root, "unicode")


def _add_band(root: Element, number: int, band: BandFormat, nodata: float | None) -> Element:
    # Ground under no tile is 0. That is empty in imagery, but it may be a real height.
    if nodata is None and "float" in band.dtype:
        nodata = np.nan
    element = SubElement(root, "VRTRasterBand", dataType=typename_fwd[dtype_rev[band.dtype]], band=str(number))
    _add_children(
        element,
        Description=band.name,
        ColorInterp=band.colour.name,
        NoDataValue=nodata,
        Scale=band.scale,
        Offset=band.offset,
        UnitType=band.unit,
    )
    return element


def _add_source(band: Element, tile: TileFile, number: int, box: list[float]) -> None:
    """Draw a tile's band `number` in a `box` of the VRT's pixels."""
    component = tile.bands[number - 1].palette_component
    source = SubElement(band, "ComplexSource")
    _add_children(
        source,
        SourceFilename=portable_path(tile.path),
        SourceBand=1 if component else number,
        ColorTableComponent=component,
        UseMaskBand=True if tile.has_mask else None,  # So that one tile's empty edge does not hide another.
    )
    width, height = tile.size
    left, top, right, bottom = box
    SubElement(source, "SrcRect", xOff="0", yOff="0", xSize=str(width), ySize=str(height))
    SubElement(source, "DstRect", xOff=str(left), yOff=str(top), xSize=str(right - left), ySize=str(bottom - top))


def _make_warped_vrt(path: str) -> str:
    """The XML of a VRT that warps a picture by its control points."""
    with open_raster(portable_path(path)) as dataset:
        _, points_crs = dataset.gcps
        with (
            WarpedVRT(dataset, src_crs=points_crs, resampling=Resampling.bilinear) as warped,
            MemoryFile(ext="vrt") as file,
        ):
            rasterio.shutil.copy(warped, file.name, driver="VRT")
            xml = file.read().decode()
    name = Element("Metadata")
    SubElement(name, "MDI", key=NAME_TAG).text = path
    return xml.replace("<VRTRasterBand", tostring(name, "unicode") + "<VRTRasterBand", count=1)


def _add_metadata(root: Element, key: str, value: str, domain: str = "") -> None:
    metadata = SubElement(root, "Metadata", domain=domain)
    SubElement(metadata, "MDI", key=key).text = value


def _add_children(parent: Element, **texts: object) -> None:
    """Add an element for each keyword that is not None."""
    for tag, text in texts.items():
        if text is not None:
            SubElement(parent, tag).text = str(text)
