"""Cutting a frame of a slide into one pyramid file, which `tiles.Pyramid` reads."""

import os
import secrets
import threading
from collections.abc import Callable, Iterator
from contextlib import closing
from pathlib import Path
from typing import BinaryIO

import cv2
import numpy as np

from mitostudy.errors import InputError
from mitostudy.imaging.absence import hatched, read_with_absence
from mitostudy.imaging.arrays import Pixels
from mitostudy.imaging.limits import check_frame_size
from mitostudy.imaging.region import Region
from mitostudy.imaging.slide import Slide, paste
from mitostudy.imaging.tiles import ENTRY, HEADER, MAGIC, TILE, Layout, encode_jpeg
from mitostudy.imaging.transform import Transform
from mitostudy.imaging.workers import Progress, in_parallel

BLOCK_LEVEL = 1  # one thread reads what lies under a tile of this level

Tile = tuple[int, int, int]  # level, column, row


def cut_he(he: Slide, frame: Region, path: Path, *, progress: Progress | None = None) -> None:
    """Write a frame of a slide as a pyramid. The frame may reach past the slide, as a margin of context does."""
    _check_frame(he, frame)
    _write(he.read, frame, path, progress)


def cut_phh3(
    he: Slide,
    phh3: Slide,
    transform: Transform,
    frame: Region,
    path: Path,
    *,
    mpp: float,
    progress: Progress | None = None,
) -> None:
    """Write the PHH3 on the grid of the H&E's frame, hatched where it says nothing. `mpp` is the H&E's."""
    _check_frame(he, frame)
    _write(lambda block: read_with_absence(he, phh3, transform, block, mpp), frame, path, progress)


def _check_frame(he: Slide, frame: Region) -> None:
    check_frame_size(frame.width, frame.height)
    if not frame.intersection(he.info.bounds):
        raise InputError("The region lies outside the scanned part of the slide.")


def _write(read: Callable[[Region], Pixels], frame: Region, path: Path, progress: Progress | None) -> None:
    """The file appears whole or not at all, and a reader of an older one keeps that."""
    partial = path.with_name(f".{path.name}.{secrets.token_hex(4)}.partial")
    try:
        with partial.open("xb") as file:
            _Writer(read, frame, file, progress).write()
            file.flush()
            os.fsync(file.fileno())
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


class _Writer:
    """Walks the pyramid depth first, so that it holds four tiles a level however large the frame is."""

    def __init__(self, read: Callable[[Region], Pixels], frame: Region, file: BinaryIO, progress: Progress | None):
        self._read, self._frame, self._file, self._progress = read, frame, file, progress
        self._layout = Layout(frame.width, frame.height)
        self._index = bytearray(self._layout.tile_count * ENTRY.size)
        self._lock = threading.Lock()
        self._written = 0

    def write(self) -> None:
        self._file.write(HEADER.pack(MAGIC, self._frame.width, self._frame.height) + self._index)
        top = (len(self._layout.sizes) - 1, 0, 0)
        with closing(in_parallel(self._write_block, self._blocks(top))) as blocks:
            self._write_above_blocks(top, blocks)
        self._file.seek(HEADER.size)
        self._file.write(self._index)
        self._report()

    def _area(self, tile: Tile) -> Region:
        """A tile in its level's pixels."""
        level, column, row = tile
        width, height = self._layout.sizes[level]
        return Region(column * TILE, row * TILE, min(TILE, width - column * TILE), min(TILE, height - row * TILE))

    def _children(self, tile: Tile) -> list[Tile]:
        level, column, row = tile
        quarters = [(level - 1, 2 * column + across, 2 * row + down) for down in (0, 1) for across in (0, 1)]
        return [quarter for quarter in quarters if self._layout.position(*quarter) is not None]

    def _blocks(self, tile: Tile) -> Iterator[Tile]:
        if tile[0] <= BLOCK_LEVEL:
            yield tile
        else:
            for child in self._children(tile):
                yield from self._blocks(child)

    def _write_block(self, tile: Tile) -> Pixels:
        """Write a tile and all under it from one read of the slide. Gives its pixels, halved."""
        top, column, row = tile
        side = TILE << top
        block = Region(self._frame.x + column * side, self._frame.y + row * side, side, side).intersection(self._frame)
        assert block
        pixels = self._read(block)
        for level in range(top + 1):
            whole = Region(0, 0, pixels.shape[1], pixels.shape[0])
            first_column, first_row = column << (top - level), row << (top - level)
            for part in whole.pieces(TILE):
                self._store(
                    (level, first_column + part.x // TILE, first_row + part.y // TILE), pixels[part.within(whole)]
                )
            pixels = _halve(pixels)
        return pixels

    def _write_above_blocks(self, tile: Tile, blocks: Iterator[Pixels]) -> Pixels:
        if tile[0] <= BLOCK_LEVEL:
            self._report()
            return next(blocks)
        halves = {child: self._write_above_blocks(child, blocks) for child in self._children(tile)}
        area = self._area(tile)
        pixels = np.empty((area.height, area.width, max(half.shape[2] for half in halves.values())), np.uint8)
        for (_, column, row), half in halves.items():
            paste(pixels, Region(column * TILE // 2, row * TILE // 2, half.shape[1], half.shape[0]).within(area), half)
        self._store(tile, pixels)
        return _halve(pixels)

    def _store(self, tile: Tile, pixels: Pixels) -> None:
        jpeg = encode_jpeg(hatched(pixels))
        position = self._layout.position(*tile)
        assert position is not None
        with self._lock:
            ENTRY.pack_into(self._index, position * ENTRY.size, self._file.tell(), len(jpeg))
            self._file.write(jpeg)
            self._written += 1

    def _report(self) -> None:
        if self._progress:
            self._progress(self._written / self._layout.tile_count)


def _halve(pixels: Pixels) -> Pixels:
    height, width = pixels.shape[:2]
    if height % 2 or width % 2:
        pixels = cv2.copyMakeBorder(pixels, 0, height % 2, 0, width % 2, cv2.BORDER_REPLICATE)
    return cv2.resize(pixels, ((width + 1) // 2, (height + 1) // 2), interpolation=cv2.INTER_AREA)
