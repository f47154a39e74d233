"""The backup file: a zip of tables and files, with a manifest of their checksums. docs/backup.md describes it."""

import hashlib
import io
import json
import zipfile
import zlib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from datetime import datetime
from pathlib import Path
from typing import BinaryIO

from pydantic import BaseModel, ValidationError

from mitostudy.errors import InputError

FORMAT = 1
MANIFEST = "manifest.json"
FILES = "files/"
CHUNK_BYTES = 2**20
_LARGEST_MANIFEST = 2**29


class Member(BaseModel):
    size: int
    sha256: str


class TableEntry(BaseModel):
    columns: list[str]
    rows: int
    # The highest id ever given out, which a deleted row may have had.
    last_id: int | None


class Manifest(BaseModel):
    format: int = FORMAT
    version: str
    revision: str
    taken_at: datetime
    tables: dict[str, TableEntry] = {}
    # Slides that lay in the import folder, by id, and the folder below files/slides/ that holds their copies.
    imported_slides: dict[int, str] = {}
    members: dict[str, Member] = {}

    @property
    def files(self) -> dict[str, Member]:
        """By their paths in the data folder."""
        return {name.removeprefix(FILES): member for name, member in self.members.items() if name.startswith(FILES)}


def table_member(table: str) -> str:
    return f"tables/{table}.jsonl"


class Writer:
    def __init__(self, zipped: zipfile.ZipFile, manifest: Manifest) -> None:
        self._zipped, self.manifest = zipped, manifest

    def add(self, name: str, chunks: Iterable[bytes]) -> None:
        # Images and weights do not shrink.
        self._zipped.compression = zipfile.ZIP_STORED if name.startswith(FILES) else zipfile.ZIP_DEFLATED
        digest, size = hashlib.sha256(), 0
        with self._zipped.open(name, "w", force_zip64=True) as member:
            for chunk in chunks:
                digest.update(chunk)
                size += member.write(chunk)
        self.manifest.members[name] = Member(size=size, sha256=digest.hexdigest())

    def add_file(self, name: str, file: BinaryIO) -> None:
        self.add(FILES + name, iter(lambda: file.read(CHUNK_BYTES), b""))


@contextmanager
def writing(file: BinaryIO, manifest: Manifest) -> Iterator[Writer]:
    with zipfile.ZipFile(file, "w", compresslevel=1) as zipped:
        yield Writer(zipped, manifest)
        zipped.writestr(MANIFEST, manifest.model_dump_json(indent=1), zipfile.ZIP_DEFLATED)


class Reader:
    def __init__(self, zipped: zipfile.ZipFile, path: Path) -> None:
        self._zipped, self._path = zipped, path
        self.manifest = self._read_manifest()
        sizes = {info.filename: info.file_size for info in zipped.infolist()}
        for name in (*self.manifest.members, *map(table_member, self.manifest.tables)):
            if name not in self.manifest.members or sizes.get(name) != self.manifest.members[name].size:
                raise self.damaged(f"{name[:200]!r} is missing or has another size")

    def damaged(self, how: str) -> InputError:
        return InputError(f"{self._path} is damaged: {how}. Copy it again, or take another backup.")

    def _read_manifest(self) -> Manifest:
        if MANIFEST not in self._zipped.namelist() or self._zipped.getinfo(MANIFEST).file_size > _LARGEST_MANIFEST:
            raise InputError(f"{self._path} is not a backup of Mitostudy.")
        try:
            content = json.loads(b"".join(self._unchecked(MANIFEST)))
            if content["format"] > FORMAT:
                raise InputError(f"{self._path} is from a newer Mitostudy than this one. Install that version.")
            return Manifest.model_validate(content)
        except ValidationError, ValueError, KeyError, TypeError:
            raise InputError(f"{self._path} is not a backup of Mitostudy.") from None

    def _unchecked(self, name: str) -> Iterator[bytes]:
        try:
            with self._zipped.open(name) as member:
                yield from iter(lambda: member.read(CHUNK_BYTES), b"")
        # zipfile raises RuntimeError where the bits that name a member's compression or its password are wrong.
        except zipfile.BadZipFile, zlib.error, EOFError, RuntimeError, UnicodeDecodeError:
            raise self.damaged(f"{name[:200]!r} does not match its checksum") from None

    def chunks(self, name: str) -> Iterator[bytes]:
        """The checksum is tested after the last one."""
        digest = hashlib.sha256()
        for chunk in self._unchecked(name):
            digest.update(chunk)
            yield chunk
        if digest.hexdigest() != self.manifest.members[name].sha256:
            raise self.damaged(f"{name[:200]!r} does not match its checksum")

    def verify(self, names: Iterable[str]) -> None:
        for name in names:
            for _ in self.chunks(name):
                pass

    def lines(self, name: str) -> Iterator[bytes]:
        """Of a member that has been verified."""
        with self._zipped.open(name) as member:
            yield from io.BufferedReader(member, CHUNK_BYTES)  # type: ignore[type-var]


@contextmanager
def reading(path: Path) -> Iterator[Reader]:
    try:
        zipped = zipfile.ZipFile(path)
    except zipfile.BadZipFile, NotImplementedError, UnicodeDecodeError:
        raise InputError(f"{path} is not a backup of Mitostudy, or it is cut short.") from None
    with zipped:
        yield Reader(zipped, path)
