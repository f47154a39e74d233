"""A dataset bundle, as a zip or unpacked: the names of its files, and the check that they are the ones exported."""

import hashlib
import tempfile
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from mitostudy.errors import InputError

CASES = "cases.csv"
LABELS = "labels.csv"
CHECKSUMS = "SHA256SUMS"


def is_bundle(path: Path) -> bool:
    return path.is_dir() or path.suffix.lower() == ".zip"


@contextmanager
def opened(path: Path, only: str | None = None) -> Iterator[Path]:
    """The folder with the bundle's files, or with `only` that one. A zip is unpacked for as long as this lasts."""
    if path.is_dir():
        yield _checked(path, path, only)
        return
    with tempfile.TemporaryDirectory(prefix="mitostudy-bundle-") as folder:
        try:
            with zipfile.ZipFile(path) as archive:
                wanted = [name for name in archive.namelist() if not only or Path(name).name in (only, CHECKSUMS)]
                archive.extractall(folder, wanted)
        except (zipfile.BadZipFile, zlib.error, EOFError):
            raise InputError(f"{path} is damaged, or its download was cut short. Export it again.") from None
        yield _checked(path, Path(folder), only)


def _checked(path: Path, unpacked: Path, only: str | None) -> Path:
    lists = list(unpacked.glob(CHECKSUMS)) or list(unpacked.glob(f"*/{CHECKSUMS}"))
    if len(lists) != 1:
        raise InputError(f"{path} is not one dataset bundle, which has a file {CHECKSUMS}. Name a bundle or a table.")
    folder = lists[0].parent
    for line in lists[0].read_text(errors="replace").splitlines():
        digest, _, name = line.partition("  ")
        if only in (None, name) and _sha256(folder / name) != digest:
            raise InputError(
                f"{path}: {name} is missing, or is not the file that was exported. Export the bundle again. "
                f"To use changed files, unpack it and name its {CASES} and {LABELS}."
            )
    return folder


def _sha256(path: Path) -> str | None:
    if not path.is_file():
        return None
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
