"""What every reader gives."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Literal

from mitostudy.errors import InputError
from mitostudy.imaging.arrays import Pixels
from mitostudy.imaging.errors import DamagedSlide
from mitostudy.imaging.region import Region

Kind = Literal["colour", "grey", "fluorescence"]

CUT_SHORT = "The file is cut short. Copy or upload it again."


@dataclass(frozen=True)
class Level:
    width: int
    height: int
    downsample: float


class Source(ABC):
    """A file's pixels as they are stored. `read` may be called from several threads."""

    format: str
    levels: list[Level]
    mpp: tuple[float, float] | None = None  # as the file states it, plausible or not
    bounds: Region | None = None
    background: tuple[int, int, int] = (255, 255, 255)
    profile: bytes | None = None
    kind: Kind = "colour"
    bits: int = 8
    missing_parts: tuple[str, ...] = ()

    @abstractmethod
    def read(self, level: int, level_region: Region) -> Pixels:
        """8-bit RGB, or RGBA with straight alpha, of a region that lies inside the level."""

    @abstractmethod
    def close(self) -> None: ...


def levels_of(sizes: list[tuple[int, int]]) -> list[Level]:
    """Scanners reduce by a whole factor and then round the size, so a ratio such as 4.0003 means 4."""
    full_width, full_height = sizes[0]
    levels = []
    for width, height in sizes:
        ratio = (full_width + full_height) / (width + height)
        factors = (2 ** max(0, int(ratio * 1.42).bit_length() - 1), max(1, round(ratio)))
        whole = (f for f in factors if abs(full_width / f - width) <= 1 and abs(full_height / f - height) <= 1)
        levels.append(Level(width, height, next(whole, ratio)))
    return levels


@contextmanager
def decoding(what: str) -> Iterator[None]:
    """Decoders raise all manner of exceptions on a corrupt file. Their texts may hold paths, so none is passed on."""
    try:
        yield
    except (InputError, MemoryError):
        raise
    except Exception as error:
        if isinstance(error, OSError) and error.errno is not None:
            raise  # the machine's trouble, such as a full disk, and not the file's
        raise DamagedSlide(f"The {what} is damaged and cannot be decoded. Copy or export it again.") from error
