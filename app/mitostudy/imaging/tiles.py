"""Reading a pyramid file. The web process uses this, so it loads neither OpenCV nor OpenSlide.

The file is a header, an index with one entry for each tile (level by level, row by row), and complete JPEG tiles.
"""

import math
import os
import struct
import weakref
from pathlib import Path

import numpy as np
from imagecodecs import jpeg8_decode, jpeg8_encode

from mitostudy.imaging.arrays import Pixels
from mitostudy.imaging.errors import DamagedSlide
from mitostudy.imaging.region import Region

TILE = 512
QUALITY = 90
MAGIC = b"MITOPYR1"
HEADER = struct.Struct("<8sII")  # magic, width, height
ENTRY = struct.Struct("<QI")  # offset, length


class Layout:
    """The levels and tiles of an image. Each level halves the last, rounding up, until one tile holds it."""

    def __init__(self, width: int, height: int) -> None:
        self.sizes = [(width, height)]
        while max(width, height) > TILE:
            width, height = (width + 1) // 2, (height + 1) // 2
            self.sizes.append((width, height))
        self._grids = []
        self.tile_count = 0
        for width, height in self.sizes:
            columns, rows = math.ceil(width / TILE), math.ceil(height / TILE)
            self._grids.append((self.tile_count, columns, rows))
            self.tile_count += columns * rows

    def position(self, level: int, column: int, row: int) -> int | None:
        """A tile's place in the index, or None if there is no such tile."""
        if not 0 <= level < len(self._grids):
            return None
        first, columns, rows = self._grids[level]
        return first + row * columns + column if 0 <= column < columns and 0 <= row < rows else None


class Pyramid:
    """An open pyramid file. It may be shared between threads, and closes when it is dropped."""

    def __init__(self, path: Path | str) -> None:
        self._descriptor = os.open(path, os.O_RDONLY)
        weakref.finalize(self, os.close, self._descriptor)
        damaged = DamagedSlide("The case's tiles are damaged. Cut the case again.")
        file_size = os.fstat(self._descriptor).st_size
        header = os.pread(self._descriptor, HEADER.size, 0)
        if len(header) < HEADER.size or not header.startswith(MAGIC):
            raise damaged
        self.width: int
        self.height: int
        _, self.width, self.height = HEADER.unpack(header)
        self._layout = Layout(self.width, self.height)
        self.levels = len(self._layout.sizes)
        index_size = self._layout.tile_count * ENTRY.size
        if not 0 < index_size <= file_size - HEADER.size:
            raise damaged
        self._index = os.pread(self._descriptor, index_size, HEADER.size)
        # The last level's tile is written last.
        if sum(ENTRY.unpack(self._index[-ENTRY.size :])) != file_size:
            raise damaged

    def tile(self, level: int, column: int, row: int) -> bytes | None:
        """One JPEG, or None if there is no such tile. Level 0 is full resolution."""
        position = self._layout.position(level, column, row)
        if position is None:
            return None
        offset, length = ENTRY.unpack_from(self._index, position * ENTRY.size)
        return os.pread(self._descriptor, length, offset)

    def read(self, level_region: Region, level: int = 0) -> Pixels:
        """RGB pixels of a region in that level's own pixels; white where it leaves the image."""
        pixels = np.full((level_region.height, level_region.width, 3), 255, np.uint8)
        for cell in level_region.cells(TILE, TILE):
            if jpeg := self.tile(level, cell.x // TILE, cell.y // TILE):
                tile = jpeg8_decode(jpeg)
                held = Region(cell.x, cell.y, tile.shape[1], tile.shape[0])
                if shared := held.intersection(level_region):
                    pixels[shared.within(level_region)] = tile[shared.within(held)]
        return pixels

    def crop(self, frame_x: float, frame_y: float, size: int, level: int = 0) -> Pixels:
        """A square of `size` pixels of that level, centred on a full-resolution point."""
        left, top = (math.floor(value / 2**level - size / 2 + 0.5) for value in (frame_x, frame_y))
        return self.read(Region(left, top, size, size), level)

    def crop_jpeg(self, frame_x: float, frame_y: float, size: int, level: int = 0) -> bytes:
        return encode_jpeg(self.crop(frame_x, frame_y, size, level))


def encode_jpeg(pixels: Pixels) -> bytes:
    """RGB pixels as tiles are stored: full colour resolution and no metadata."""
    return bytes(jpeg8_encode(np.ascontiguousarray(pixels), QUALITY, subsampling="444"))
