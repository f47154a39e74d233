"""A stored pyramid as a tiled, pyramidal TIFF that says nothing but its resolution."""

from collections.abc import Iterator
from typing import IO

import numpy as np
import tifffile
from imagecodecs import jpeg8_decode

from mitostudy.imaging.region import Region
from mitostudy.imaging.tiles import TILE, Layout, Pyramid, encode_jpeg

# The JPEG tiles of an image with more pixels could pass the 4 GB that a plain TIFF holds.
_BIG_FROM_PIXELS = 10**9


def _tiles(pyramid: Pyramid, level: int, width: int, height: int) -> Iterator[bytes]:
    """As they are stored, but for those at the right and bottom edges: a TIFF's tiles all have the full size."""
    for part in Region(0, 0, width, height).pieces(TILE):
        jpeg = pyramid.tile(level, part.x // TILE, part.y // TILE)
        assert jpeg
        if part.width < TILE or part.height < TILE:
            lacking = ((0, TILE - part.height), (0, TILE - part.width), (0, 0))
            jpeg = encode_jpeg(np.pad(jpeg8_decode(jpeg), lacking, "edge"))
        yield jpeg


def write_tiff(pyramid: Pyramid, mpp_x: float, mpp_y: float, file: IO[bytes]) -> None:
    is_big = pyramid.width * pyramid.height > _BIG_FROM_PIXELS
    with tifffile.TiffWriter(tifffile.FileHandle(file, "wb", name="image.tif"), bigtiff=is_big) as tiff:
        for level, (width, height) in enumerate(Layout(pyramid.width, pyramid.height).sizes):
            tiff.write(
                _tiles(pyramid, level, width, height),
                shape=(height, width, 3),
                dtype=np.uint8,
                tile=(TILE, TILE),
                compression="jpeg",
                photometric="ycbcr",
                subsampling=(1, 1),
                subfiletype=tifffile.FILETYPE.REDUCEDIMAGE if level else 0,
                resolution=(1e4 / mpp_x / 2**level, 1e4 / mpp_y / 2**level),
                resolutionunit="centimeter",
                software=False,
                metadata=None,
            )
