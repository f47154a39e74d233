"""The worker's reading of an import's files, those inside zips too."""

import tempfile
from collections.abc import Iterator
from pathlib import Path

from mitostudy.core.jobs import Running
from mitostudy.errors import InputError
from mitostudy.exchange import formats
from mitostudy.exchange.marks import natural_order
from mitostudy.exchange.questions import Question
from mitostudy.imaging.folders import extract_zip
from mitostudy.transfer.imports.choices import Choices, FileChoice
from mitostudy.transfer.imports.contents import MOST_BYTES, MOST_UNPACKED_FILES, Contents, Parsed, gather, tidy
from mitostudy.transfer.imports.plan import FileOut, FileQuestion
from mitostudy.transfer.imports.tables import Import

_MOST_NOTES = 20
_OF_THE_DESKTOP = {"__macosx", "thumbs.db", "desktop.ini"}


def _members(zip_name: str, folder: Path) -> dict[str, Path]:
    """By name, but for what is hidden or an operating system put there."""
    members: dict[str, Path] = {}
    for path in sorted(folder.rglob("*"), key=lambda path: natural_order(str(path))):
        own = path.relative_to(folder)
        is_clutter = any(part[0] == "." or part.casefold() in _OF_THE_DESKTOP for part in own.parts)
        if path.is_file() and not is_clutter and members.setdefault(name := tidy(f"{zip_name}/{own}"), path) != path:
            raise InputError(f"Two files in the zip are both called “{name}”, but for spaces. Rename one.")
    return members


def _unpacked(row: Import, left_out: set[str], scratch: Path) -> dict[str, Path | InputError]:
    """By name. A zip stands for the files in it, whose names begin with its own."""
    files: dict[str, Path | InputError] = {}
    room = MOST_BYTES
    for number, (name, digest) in enumerate(row.files.items()):
        if name in left_out or not name.casefold().endswith(".zip"):
            files[name] = row.folder / digest
            continue
        try:
            extract_zip(row.folder / digest, folder := scratch / str(number), room)
            members = _members(name, folder)
        except InputError as error:
            files[name] = error
            continue
        files |= members
        room -= sum(path.stat().st_size for path in members.values())
        if not members:
            files[name] = InputError("The zip holds no file.")
        if len(files) > MOST_UNPACKED_FILES:
            raise InputError(f"There are more than {MOST_UNPACKED_FILES:,} files, which is the limit.")
    return files


def _parsed(choice: FileChoice, path: Path | InputError, points_only: bool) -> Parsed:
    file = FileOut(name=choice.name, leave_out=choice.leave_out)
    if choice.leave_out:
        return file, None
    try:
        if isinstance(path, InputError):
            raise path
        answers = ({"shapes": "skip"} if points_only else {}) | choice.answers
        format, found = formats.read_with_format(path, choice.name.rpartition("/")[2], answers)
    except Question as asked:
        offered = {tidy(answer): tidy(words) for answer, words in asked.choices.items()}
        file.question = FileQuestion(
            key=asked.key, message=tidy(asked.message), choices=offered, takes_text=asked.takes_text
        )
        return file, None
    except InputError as error:
        file.error = tidy(error.message)
        return file, None
    file.format, file.marks, file.shared_positions = format.title, len(found), found.shared_positions
    left_out = (f"Left out ({what}): {count:,}." for what, count in found.left_out.items())
    file.notes = [tidy(note) for note in (*left_out, *found.notes)][:_MOST_NOTES]
    return file, (format, found)


def contents_from_files(job: Running, row: Import) -> Contents:
    """A file that cannot be read, or that leaves something open, is noted, and the others are read all the same."""
    choices = Choices.model_validate(row.choices)
    chosen = {one.name: one for one in choices.files}
    with tempfile.TemporaryDirectory(dir=row.folder) as scratch:
        files = _unpacked(row, {one.name for one in choices.files if one.leave_out}, Path(scratch))

        def each() -> Iterator[Parsed]:
            for number, (name, path) in enumerate(files.items()):
                job.progress(number / len(files))
                yield _parsed(chosen.get(name) or FileChoice.model_construct(name=name), path, choices.points_only)

        return gather(list(files), each())
