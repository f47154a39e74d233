"""Annotation formats: which there are, and reading and writing any of them.

    annotations = formats.read(Path("marks.geojson"))
    target.writelines(formats.write(annotations, "csv"))

A format's module is imported when it is first used.
"""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from importlib import import_module
from pathlib import Path

from mitostudy.errors import InputError
from mitostudy.exchange.annotations import Annotations, PlaneChange, Points
from mitostudy.exchange.geometry import Plane
from mitostudy.exchange.questions import Answers

MAX_BYTES = 256 * 2**20
MAX_MARKS = 5_000_000
MAX_PARTS = 15_000_000
"""Lists and objects in JSON, or tags in XML. Each takes far more memory than it takes of the file."""
BATCH = 20_000


@dataclass(frozen=True)
class Format:
    name: str
    title: str
    suffix: str
    media_type: str
    module: str
    readable: bool = True
    writable: bool = True
    plane: Plane | None = None
    """What the tool expects when it has the whole slide open. None where any plane will do."""
    one_image: bool = False
    """The tool draws a whole file on one image, so write a file for each (`Annotations.of_images`)."""


_XLSX = "application/vnd.openxmlformats-officedocument.spreadsheetml.sheet"
_JSON, _XML = "application/json", "application/xml"
FORMATS = {
    format.name: format
    for format in (
        Format("csv", "CSV", ".csv", "text/csv; charset=utf-8", "table"),
        Format("xlsx", "Excel workbook", ".xlsx", _XLSX, "workbook"),
        Format("json", "Mitostudy JSON", ".json", _JSON, "native"),
        Format(
            "geojson",
            "QuPath GeoJSON",
            ".geojson",
            "application/geo+json",
            "qupath",
            plane=Plane.QUPATH,
            one_image=True,
        ),
        Format("coco", "COCO", ".json", _JSON, "coco"),
        Format("midog", "MIDOG JSON", ".json", _JSON, "midog"),
        Format("asap", "ASAP XML", ".xml", _XML, "asap", plane=Plane.SLIDE, one_image=True),
        Format("imrmc", "iMRMC counts", ".csv", "text/csv; charset=utf-8", "imrmc", readable=False),
        Format("exact", "EXACT REST JSON", ".json", _JSON, "exact_rest", writable=False),
        Format("exact-text", "EXACT text export", ".txt", "text/plain", "exact_text", writable=False),
        Format("sliderunner", "SlideRunner", ".sqlite", "application/vnd.sqlite3", "sliderunner", writable=False),
        Format("aperio", "Aperio ImageScope XML", ".xml", _XML, "aperio", writable=False, one_image=True),
        Format("ndpa", "Hamamatsu NDPA", ".ndpa", _XML, "ndpa", writable=False, one_image=True),
    )
}
READABLE = {name: format for name, format in FORMATS.items() if format.readable}
WRITABLE = {name: format for name, format in FORMATS.items() if format.writable}


def read(path: Path, name: str | None = None, answers: Answers | None = None) -> Annotations:
    """Read a file of any readable format, which its content decides. `name` is the user's name for an upload.

    Raises `questions.Question` where the file is ambiguous, and any other `InputError` where it cannot be used or is
    past `MAX_BYTES` or `MAX_MARKS`. Any answer may be given unasked:

    - `format`: a key of `READABLE`. Asked when boxes could be COCO's or MIDOG's.
    - `rater`: whose marks these are. Asked of an EXACT study file that does not settle it. Elsewhere it names
      the reads that have no rater, as `phase` and `case` do for theirs.
    - `unmarked`: `negative` gives an empty read to each image that is listed without marks. Default: `unlabelled`.
    - `votes`: `agreed` gives one point a SlideRunner spot, in its agreed class and with no rater, as a label set
      needs. Default: `each`, a point for each person's vote.
    - `shapes`: `skip` leaves out boxes, lines and outlines where the tool has points too. Default: `centres`.

    NDPA comes back in `Plane.GLASS`. To leave that plane, give its image a geometry with the NDPI's `mpp`,
    `slide_size` and `glass_offset_nm`.
    """
    return read_with_format(path, name, answers)[1]


def read_with_format(path: Path, name: str | None = None, answers: Answers | None = None) -> tuple[Format, Annotations]:
    """As `read`, and also the format that the file turned out to have."""
    from mitostudy.exchange.formats import reading

    return reading.read(path, name or path.name, answers or {})


def write(
    annotations: Annotations, format: str, plane: Plane | None = None, batches: Iterable[Points] | None = None
) -> Iterator[bytes]:
    """The file, piece by piece. It says which plane it is in: `plane`, or else the format's, or else the table's.

    To write in flat memory, give the images, reads and labels in `annotations` (with `Points.none(...)`, naming the
    further columns if there are any) and the points as `batches` of some 10,000, phase by phase and in
    `annotations.plane`. They are read once, lazily. Reads that got no point are written as reads with no marks.

    An unknown format or an impossible change of plane raises at the call, before the first piece.
    """
    if format not in WRITABLE:
        raise InputError(
            f"“{format}” is not a format that can be written. Choose from {', '.join(WRITABLE)}.", "format"
        )
    plane = plane or WRITABLE[format].plane or annotations.plane
    if plane is Plane.GLASS:
        raise InputError("Marks are written in pixels or µm, not in an NDPA file's nanometres.", "plane")
    change = PlaneChange(annotations, plane)
    if batches is None:
        points = annotations.points
        batches = (points.take(slice(start, start + BATCH)) for start in range(0, len(points), BATCH))
    module = import_module(f"{__name__}.{WRITABLE[format].module}")
    moved = (change(batch) for batch in batches if len(batch))
    pieces: Iterator[bytes] = module.write(annotations, plane, moved)
    return pieces
