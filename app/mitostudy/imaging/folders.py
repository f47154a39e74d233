"""Slides that are several files: finding them in a folder or a zip, and keeping each inside its own folder."""

import re
import shutil
import stat
import tempfile
import zipfile
import zlib
from pathlib import Path, PurePosixPath

from mitostudy.imaging import limits
from mitostudy.imaging.errors import DamagedSlide, SlideError, SlideTooLarge, UnsupportedSlide

MAX_INDEX_BYTES = 2**20  # OpenSlide's own limit for Slidedat.ini
ZIP_RATIO_FREE_BYTES = 64 * 2**20  # a small file may expand by any ratio
OUTSIDE = "The slide refers to a file outside its own folder, which is not allowed."
DICOM_SERIES = re.compile(rb"\x20\x00\x0e\x00UI..([\d.]+)", re.DOTALL)  # the element (0020,000E)
SIGNATURES = {
    "TIFF": re.compile(rb"II[*+]\x00|MM\x00[*+]"),
    "PNG": re.compile(rb"\x89PNG\r\n\x1a\n"),
    "JPEG": re.compile(rb"\xff\xd8\xff"),
    "ZIP": re.compile(rb"PK\x03\x04"),
    "CZI": re.compile(rb"ZISRAWFILE"),
    "SQLite": re.compile(rb"SQLite format 3"),
    "VMS": re.compile(rb".*\[(Uncompressed )?Virtual Microscope Specimen\]", re.DOTALL),
}


def signature(path: Path) -> str | None:
    """What a file's first bytes say that it is."""
    with path.open("rb") as file:
        head = file.read(1024)
    if head[128:132] == b"DICM":  # first, because a DICOM file may open with a TIFF header
        return "DICOM"
    return next((name for name, pattern in SIGNATURES.items() if pattern.match(head)), None)


def inside(folder: Path, name: str | Path) -> Path:
    """The path of a name in a folder, refused if it leads out by `..`, an absolute path or a link."""
    path = folder / name
    try:
        stays = path.resolve().is_relative_to(folder.resolve())
    except (ValueError, RuntimeError, OSError):  # a null byte, a loop of links, a name too long
        stays = False
    if not stays:
        raise SlideError(OUTSIDE)
    if path.exists() and not (path.is_file() or path.is_dir()):
        raise SlideError("The slide refers to something that is not an ordinary file.")
    return path


def mirax_folder(path: Path) -> Path | None:
    """The data folder, if this is an MRXS. The file itself is only a JPEG preview, with the folder's name."""
    folder = path.with_suffix("")
    if not (folder / "Slidedat.ini").exists():
        return None
    if path.suffix.lower() != ".mrxs" and (signature(path) != "JPEG" or path.with_suffix(".mrxs").exists()):
        return None
    return inside(path.parent, folder.name)


def mirax_parts(folder: Path) -> list[Path]:
    return _named_parts(inside(folder, "Slidedat.ini"), r"INDEXFILE|FILE_\d+")


def hamamatsu_parts(index: Path) -> list[Path]:
    return _named_parts(index, r"ImageFile[^=\n]*|MapFile|OptimisationFile|MacroImage")


def _named_parts(index: Path, keys: str) -> list[Path]:
    """Every line that sets such a key counts, in any section and however often, whichever of them OpenSlide heeds."""
    if index.stat().st_size > MAX_INDEX_BYTES:
        raise DamagedSlide("The slide's index file is too large to be one.")
    text = index.read_bytes().decode("utf-8-sig", errors="surrogateescape")
    names = [name.strip() for name in re.findall(rf"^[^\S\n]*(?:{keys})[^\S\n]*=(.*)$", text, re.MULTILINE)]
    if any(re.search(r"[/\\]", name) for name in names):
        raise SlideError(OUTSIDE)
    check_neighbours(index)
    return [inside(index.parent, name) for name in names if name]


def check_neighbours(path: Path) -> None:
    """No file beside this one may be a link that leads out: OpenSlide would follow it."""
    for neighbour in path.parent.iterdir():
        if neighbour.is_symlink() and neighbour.is_file():
            inside(path.parent, neighbour.name)


def find_slides(folder: Path) -> list[Path]:
    """The file to open for each slide in a folder and below it. The DICOM files of one series count as one slide.

    Parts of slides, hidden files, files that are no images and links that lead out of the folder are passed over.
    """
    root = folder.resolve()

    def search(directory: Path) -> list[Path]:
        entries = [
            entry
            for entry in sorted(directory.iterdir())
            if not entry.name.startswith((".", "__MACOSX")) and entry.exists() and entry.resolve().is_relative_to(root)
        ]
        kinds = {entry: signature(entry) for entry in entries if entry.is_file()}
        parts = {part for entry, kind in kinds.items() if kind == "VMS" for part in hamamatsu_parts(entry)}
        slides = [
            entry
            for entry, kind in kinds.items()
            if entry.suffix.lower() == ".mrxs" or (kind not in (None, "ZIP", "DICOM") and entry not in parts)
        ]
        levels = [entry for entry, kind in kinds.items() if kind == "DICOM" and entry.name != "DICOMDIR"]
        largest = {dicom_series(level): level for level in sorted(levels, key=lambda level: level.stat().st_size)}
        slides += sorted(largest.values())
        for entry in entries:
            if entry.is_dir() and not entry.is_symlink() and not (entry / "Slidedat.ini").exists():
                slides += search(entry)
        return slides

    return [] if (folder / "Slidedat.ini").exists() else search(folder)


def dicom_series(path: Path) -> bytes:
    with path.open("rb") as file:
        # The series that a file refers to come before its own.
        return b"".join(DICOM_SERIES.findall(file.read(2**16))[-1:])


def find_slide(folder: Path) -> Path:
    """The file to open for the one slide in a folder."""
    slides = find_slides(folder)
    if len(slides) > 1:
        names = ", ".join(slide.name for slide in slides[:3]) + (", ..." if len(slides) > 3 else "")
        raise SlideError(f"There are {len(slides)} slides here ({names}). Add them one by one.")
    if not slides:
        if any(folder.rglob("Slidedat.ini")):
            raise DamagedSlide("This is the data folder of an MRXS. Add it together with the .mrxs file beside it.")
        raise UnsupportedSlide("There is no slide here. Give a scanner's slide, a TIFF, a PNG or a JPEG.")
    return slides[0]


def extract_zip(archive: Path, destination: Path, max_bytes: int = limits.MAX_ZIP_BYTES) -> None:
    """Unpack a zip as a new folder, all of it or nothing. Every limit is checked before a byte is written."""
    try:
        with zipfile.ZipFile(archive) as zipped:
            members = _checked_members(zipped, archive.stat().st_size, max_bytes)
            with tempfile.TemporaryDirectory(dir=destination.parent, prefix=".unzip-") as scratch:
                unpacked = Path(scratch) / "files"
                unpacked.mkdir()
                for name, member in members.items():
                    (unpacked / name).parent.mkdir(parents=True, exist_ok=True)
                    # zipfile stops at the declared size, so a member cannot be larger than was counted.
                    with zipped.open(member) as source, (unpacked / name).open("xb") as target:
                        shutil.copyfileobj(source, target, 2**20)
                unpacked.rename(destination)
    except (zipfile.BadZipFile, zlib.error, EOFError, UnicodeDecodeError, NotImplementedError) as error:
        raise DamagedSlide("The zip is damaged or cut short. Make or upload it again.") from error


def _checked_members(zipped: zipfile.ZipFile, zip_bytes: int, max_bytes: int) -> dict[PurePosixPath, zipfile.ZipInfo]:
    if len(zipped.infolist()) > limits.MAX_ZIP_FILES:
        raise SlideTooLarge(f"The zip holds more than {limits.MAX_ZIP_FILES:,} files.")
    total = sum(member.file_size for member in zipped.infolist())
    if total > max_bytes:
        raise SlideTooLarge(f"The zip unpacks to {total // 10**6:,} MB, and the limit is {max_bytes // 10**6:,} MB.")
    if total > max(ZIP_RATIO_FREE_BYTES, zip_bytes * limits.MAX_ZIP_RATIO):
        raise SlideTooLarge(f"The zip unpacks to more than {limits.MAX_ZIP_RATIO} times its size, as no slide does.")
    members = {}
    for member in zipped.infolist():
        text = member.filename.replace("\\", "/")  # as some Windows programs write it
        name = PurePosixPath(text)
        if name.is_absolute() or ".." in name.parts or stat.S_ISLNK(member.external_attr >> 16):
            raise SlideError("The zip holds a link, or a path that leads out of it, which is not allowed.")
        if member.flag_bits & 1:
            raise UnsupportedSlide("The zip has a password. Make it again without one.")
        # With bzip2 and LZMA, zipfile expands a whole block in memory, whatever size was declared.
        if member.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
            raise UnsupportedSlide("The zip uses an unusual compression. Make it again with Deflate or with none.")
        if len(name.parts) > 16 or any(len(part.encode()) > 200 for part in name.parts):
            raise SlideError("The zip holds a name that is too long.")
        if name.parts and not text.endswith("/"):
            if name in members:
                raise DamagedSlide("The zip holds two files of the same name.")
            members[name] = member
    if any(parent in members for name in members for parent in name.parents):
        raise DamagedSlide("The zip holds a file and a folder of the same name.")
    return members
