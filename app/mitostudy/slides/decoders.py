"""Child processes that decode a slide's tiles for browsing, so that a decoder's crash or hang spares the web server."""

import multiprocessing
import os
import queue
from functools import lru_cache
from multiprocessing.connection import Connection
from multiprocessing.process import BaseProcess
from pathlib import Path
from typing import TYPE_CHECKING

from mitostudy.errors import InputError
from mitostudy.imaging.arrays import Pixels
from mitostudy.imaging.region import Region
from mitostudy.imaging.tiles import TILE, encode_jpeg

if TYPE_CHECKING:
    from mitostudy.imaging.slide import Slide as Image

PROCESSES = 2
PATIENCE_S = 25
# An idle process ends, which frees its memory and the files that it holds open.
IDLE_S = 120


def read_tile(image: Image, level: int, column: int, row: int) -> Pixels:
    """A tile of the slide's scanned part, laid out as a pyramid's."""
    bounds, side = image.info.bounds, TILE << level
    region = Region(bounds.x + column * side, bounds.y + row * side, side, side).intersection(bounds)
    assert region
    return image.read(region, 2**level)


def _answer_requests(pipe: Connection[bytes | str, tuple[Path, str, int, int, int]]) -> None:
    from mitostudy.imaging.slide import open_slide

    @lru_cache(maxsize=2)
    def opened(path: Path, _key: str) -> Image:
        return open_slide(path)

    os.nice(5)
    try:
        while pipe.poll(IDLE_S):
            path, key, *tile = pipe.recv()
            try:
                pipe.send(encode_jpeg(read_tile(opened(path, key), *tile)))
            except InputError as error:
                pipe.send(error.message)
    except EOFError, ConnectionError, KeyboardInterrupt:  # the server has stopped
        return


class _Decoder:
    def __init__(self) -> None:
        self.process: BaseProcess | None = None

    def ask(self, request: tuple[Path, str, int, int, int]) -> bytes | str:
        """A JPEG, or the reason why there is none."""
        if self.process is None or not self.process.is_alive():
            context = multiprocessing.get_context("spawn")
            self._pipe, theirs = context.Pipe()
            self.process = context.Process(target=_answer_requests, args=(theirs,), daemon=True)
            self.process.start()
            theirs.close()
        try:
            self._pipe.send(request)
            if self._pipe.poll(PATIENCE_S):
                answer: bytes | str = self._pipe.recv()
                return answer
            reason = "This part of the slide takes too long to decode."
        except EOFError, ConnectionError:
            reason = "The decoder crashed on this part of the slide. The file may be damaged."
        self.process.kill()
        self.process.join()
        return reason


_free: queue.LifoQueue[_Decoder] = queue.LifoQueue()
for _ in range(PROCESSES):
    _free.put(_Decoder())


def decode_tile(path: Path, key: str, level: int, column: int, row: int) -> bytes:
    """`key` tells apart slides that had the same path at different times."""
    try:
        decoder = _free.get(timeout=PATIENCE_S)
    except queue.Empty:
        raise InputError("The server is busy with other slides. Try again in a moment.") from None
    try:
        answer = decoder.ask((path, key, level, column, row))
    finally:
        _free.put(decoder)
    if isinstance(answer, str):
        raise InputError(answer)
    return answer
