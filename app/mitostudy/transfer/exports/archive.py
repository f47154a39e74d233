"""A zip file, piece by piece."""

import io
import stat
import zipfile
from collections.abc import Iterable, Iterator

MEDIA_TYPE = "application/zip"


class _Pipe(io.RawIOBase):
    """It cannot seek, so `zipfile` writes each size after its content and never goes back."""

    def __init__(self) -> None:
        self._held = bytearray()

    def write(self, data: bytes) -> int:  # type: ignore[override]
        self._held += data
        return len(data)

    def drain(self) -> bytes:
        held, self._held = self._held, bytearray()
        return bytes(held)


def zipped(files: Iterable[tuple[str, Iterable[bytes]]], *, of_images: bool = False) -> Iterator[bytes]:
    """Each file is a name and its pieces. Images are compressed already, and may be of any size."""
    pipe = _Pipe()
    with zipfile.ZipFile(pipe, "w", zipfile.ZIP_DEFLATED, compresslevel=0 if of_images else 1) as archive:
        for name, pieces in files:
            with archive.open(name, "w", force_zip64=of_images) as member:
                for piece in pieces:
                    member.write(piece)
                    yield pipe.drain()
            archive.getinfo(name).external_attr = (stat.S_IFREG | 0o644) << 16
    yield pipe.drain()
