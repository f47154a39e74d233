"""The stored samples of one level of a TIFF, read by tiles, by strips or straight from the file."""

import math
import os
import threading
from functools import lru_cache
from typing import Any

import numpy as np
import tifffile
from numpy.typing import NDArray

from mitostudy.imaging.errors import DamagedSlide
from mitostudy.imaging.limits import MAX_DECODED_BYTES, MAX_TILE_BYTES, check_decoded_size
from mitostudy.imaging.region import Region
from mitostudy.imaging.sources.base import CUT_SHORT
from mitostudy.imaging.sources.samples import Rows, read_raw

CACHE_BYTES = 32 * 2**20


def check_complete(page: tifffile.TiffPage, file_size: int) -> None:
    offsets, lengths = np.array(page.dataoffsets, np.uint64), np.array(page.databytecounts, np.uint64)
    if len(offsets) != math.prod(page.chunked) or len(offsets) != len(lengths) or (offsets + lengths).max() > file_size:
        raise DamagedSlide(CUT_SHORT)


class Plane:
    def __init__(self, page: tifffile.TiffPage, descriptor: int) -> None:
        assert page.dtype is not None
        self._page, self._descriptor, self._dtype = page, descriptor, page.dtype
        self._whole = Region(0, 0, page.imagewidth, page.imagelength)
        self._cell = (page.tilewidth, page.tilelength) if page.is_tiled else (page.imagewidth, page.rowsperstrip)
        self._columns = math.ceil(page.imagewidth / self._cell[0])
        self._cells = self._columns * math.ceil(page.imagelength / self._cell[1])
        self._separate, _, _, _, self._interleaved = page.shaped
        self._raw = page.is_final and not page.is_tiled
        cell_bytes = math.prod(self._cell) * page.samplesperpixel * page.dtype.itemsize
        if not self._raw:
            limit = MAX_TILE_BYTES if page.is_tiled else MAX_DECODED_BYTES
            check_decoded_size(max(cell_bytes, *page.databytecounts), limit)
        check_complete(page, os.fstat(descriptor).st_size)
        self._sparse = 0 in page.databytecounts
        self._decode_segment = page.decode
        affordable = max(1, CACHE_BYTES // cell_bytes)
        self._decoders = threading.Semaphore(affordable)
        self._tile = lru_cache(affordable)(self._decode)
        self._rows: Rows | None = None
        if not self._raw and not page.is_tiled:
            self._rows = Rows((page.imagelength, page.imagewidth, page.samplesperpixel), page.dtype)
            self._undecoded = {strip: threading.Lock() for strip in range(self._cells)}

    def read(self, region: Region) -> NDArray[Any]:
        if self._raw:
            return self._read_raw(region)
        if self._rows:
            return self._read_strips(self._rows, region)
        samples = np.empty((region.height, region.width, self._page.samplesperpixel), self._dtype)
        for cell in region.cells(*self._cell):
            if shared := cell.intersection(region):
                samples[shared.within(region)] = self._tile(self._index(cell))[shared.within(cell)]
        return samples

    def unscanned(self, region: Region) -> list[Region]:
        """The parts of a region for which a sparse file stores nothing."""
        if not self._sparse:
            return []
        empty = (cell for cell in region.cells(*self._cell) if not self._page.databytecounts[self._index(cell)])
        return [gap for cell in empty if (gap := cell.intersection(region))]

    def _index(self, cell: Region) -> int:
        return cell.y // cell.height * self._columns + cell.x // cell.width

    def _read_raw(self, region: Region) -> NDArray[Any]:
        shape = (self._whole.height, self._whole.width, self._interleaved)
        dtype = self._dtype.newbyteorder(self._page.parent.byteorder)
        offsets = self._page.dataoffsets[:: self._cells]
        return _interleave([read_raw(self._descriptor, offset, shape, dtype, region) for offset in offsets])

    def _read_strips(self, rows: Rows, region: Region) -> NDArray[Any]:
        """A strip spans the image, so each is decoded once and kept, whatever the order of the reads."""
        height = self._cell[1]
        # Threads that need the same strips share them out: each takes those that are free, then waits for the rest.
        for wait in (False, True):
            for strip in range(region.y // height, (region.bottom - 1) // height + 1):
                if (lock := self._undecoded.get(strip)) and lock.acquire(wait):
                    try:
                        if strip in self._undecoded:
                            rows.write(strip * height, self._decode(strip)[: self._whole.height - strip * height])
                            del self._undecoded[strip]
                    finally:
                        lock.release()
        return rows.read(region)

    def _decode(self, cell: int) -> NDArray[Any]:
        page = self._page
        planes = []
        for index in range(cell, self._cells * self._separate, self._cells):
            with self._decoders:
                data = os.pread(self._descriptor, page.databytecounts[index], page.dataoffsets[index]) or None
                segment, _, shape = self._decode_segment(data, index, jpegtables=page.jpegtables)
            planes.append(np.zeros(shape[1:], self._dtype) if segment is None else segment[0])
        return _interleave(planes)

    def close(self) -> None:
        self._tile.cache_clear()
        if self._rows:
            self._rows.close()


def _interleave(planes: list[NDArray[Any]]) -> NDArray[Any]:
    return planes[0] if len(planes) == 1 else np.dstack(planes)
