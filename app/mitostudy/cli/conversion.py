"""Annotation files, from one format to another."""

import gc
import os
import sys
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from mitostudy.errors import InputError

if TYPE_CHECKING:
    from mitostudy.exchange.annotations import Annotations
    from mitostudy.exchange.formats import Format
    from mitostudy.exchange.geometry import Plane

commands = typer.Typer()

_HOW_TO_GIVE: dict[str | None, str] = {"mpp": "Give --mpp.", "bounds": "Give --slide.", "offset": "Give --region."}


@commands.command()
def convert(
    file: Annotated[Path, typer.Argument(help="Marks in any format that --from names.")],
    to: Annotated[str, typer.Option(metavar="FORMAT", help="csv, xlsx, json, geojson, coco, midog, asap or imrmc.")],
    source: Annotated[
        str | None,
        typer.Option(
            "--from",
            metavar="FORMAT",
            help="csv, xlsx, json, geojson, coco, midog, asap, exact, exact-text, sliderunner, aperio or ndpa. "
            "Default: what the file's content shows.",
        ),
    ] = None,
    plane: Annotated[
        str | None,
        typer.Option(help="case_px, slide_px, qupath_px or case_um. Default: what the format's tool expects."),
    ] = None,
    slide: Annotated[Path | None, typer.Option(help="The slide, for its resolution and bounds. NDPA needs it.")] = None,
    region: Annotated[
        str | None, typer.Option(metavar="X,Y,WIDTH,HEIGHT", help="The case's place in the slide, in slide pixels.")
    ] = None,
    mpp: Annotated[float | None, typer.Option(help="µm per pixel, where the file gives none.")] = None,
    case: Annotated[str | None, typer.Option(help="Only this case. It also names a case that has no name.")] = None,
    rater: Annotated[str | None, typer.Option(help="Only this rater, who also gets the marks that have none.")] = None,
    phase: Annotated[
        str | None, typer.Option(help="Only this phase, which also gets the marks that have none.")
    ] = None,
    unmarked: Annotated[
        str, typer.Option(help="An image listed without marks: unlabelled or negative.")
    ] = "unlabelled",
    shapes: Annotated[str, typer.Option(help="Boxes, lines and outlines beside points: centres or skip.")] = "centres",
    votes: Annotated[str, typer.Option(help="SlideRunner: each person's vote, or the agreed class.")] = "each",
) -> None:
    """Turn a file of marks into another format, on standard output."""
    from mitostudy.exchange import formats
    from mitostudy.exchange.questions import EACH_CREATOR, Question

    if not (target := formats.WRITABLE.get(to.casefold())):
        raise InputError(f"--to {to}: choose from {', '.join(formats.WRITABLE)}.")
    if target.name == "xlsx" and sys.stdout.isatty():
        raise InputError("A workbook cannot be shown in a terminal. Add “> marks.xlsx” to the command.")
    answers = {"unmarked": unmarked, "shapes": shapes, "votes": votes, "format": (source or "").casefold()}
    answers |= {"rater": rater or "", "phase": phase or "", "case": case or (slide.stem if slide else "")}
    gc.disable()  # millions of small objects are made, and none of them is garbage
    try:
        annotations = formats.read(file, answers=answers)
    except Question as question:
        option = "--from" if question.key == "format" else f"--{question.key}"
        choices = "".join(f"\n  {option} '{answer}'  {words}" for answer, words in question.choices.items())
        raise InputError(f"{question.message} Give one of:{choices}") from None
    finally:
        gc.enable()
    annotations = _only(annotations, file.name, case=case, rater=None if rater == EACH_CREATOR else rater, phase=phase)
    annotations = _with_options(annotations, slide, region, mpp)
    notes = [*annotations.notes, *(f"Left out, {what}: {count:,}." for what, count in annotations.left_out.items())]
    if mpp and (count := sum(image.geometry.mpp != (mpp, mpp) for image in annotations.images)):
        notes.append(f"The file gives its own resolution for {count:,} of the cases; there --mpp was not used.")
    chosen = _plane(annotations, target, plane, notes)
    if target.one_image and (count := len({read.image for read in annotations.reads})) > 1:
        notes.append(f"The file holds {count:,} cases, which its tool would draw on one image. --case gives one.")
    if target.name == "imrmc" and (count := sum(not read.finished for read in annotations.reads)):
        notes.append(f"Left out, unfinished reads: {count:,}.")
    try:
        sys.stdout.buffer.writelines(formats.write(annotations, target.name, chosen))
        sys.stdout.buffer.flush()
    except BrokenPipeError:  # as after `| head`; Python would complain again when it flushes at exit
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    for note in notes:
        print(note, file=sys.stderr)


def _only(annotations: Annotations, file_name: str, **wanted: str | None) -> Annotations:
    """The case, the rater and the phase that were asked for."""
    for kind, name in wanted.items():
        if not name:
            continue
        names = (
            [i.name for i in annotations.images] if kind == "case" else [getattr(r, kind) for r in annotations.reads]
        )
        is_kept = [own.casefold() == name.strip().casefold() for own in names]
        if not any(is_kept) and names:
            known = list(dict.fromkeys(names))
            raise InputError(
                f"{file_name} has no {kind} “{name}”. It has: {', '.join(known[:10])}{', …' * (len(known) > 10)}"
            )
        if kind == "case":
            annotations = annotations.of_images([place for place, kept in enumerate(is_kept) if kept])
        else:
            annotations = annotations.of_reads(is_kept)
    return annotations


def _with_options(annotations: Annotations, slide: Path | None, region: str | None, mpp: float | None) -> Annotations:
    """The geometry that the options add. A region alone moves no point, so marks outside it stay."""
    from mitostudy.exchange.columns import check_mpp
    from mitostudy.exchange.formats.ndpa import glass_offset_nm
    from mitostudy.exchange.geometry import Plane

    if (slide or region) and len(annotations.images) > 1:
        raise InputError(
            f"--slide and --region are for one case, and the file has {len(annotations.images):,}. Give --case."
        )
    if annotations.plane is Plane.GLASS and not slide:
        raise InputError("NDPA marks become pixels only with their NDPI file. Give it with --slide.")
    known: dict[str, Any] = {}
    resolution = None
    if slide:
        from mitostudy.imaging.slide import open_slide

        try:
            with open_slide(slide) as opened:
                info = opened.info
            if annotations.plane is Plane.GLASS:
                known["glass_offset_nm"] = glass_offset_nm(slide)
        except InputError as error:
            raise InputError(f"{slide}: {error.message}") from error
        bounds = info.bounds
        known |= {"slide_size": (info.width, info.height), "bounds": (bounds.x, bounds.y, bounds.width, bounds.height)}
        resolution = (info.mpp_x, info.mpp_y) if info.mpp_x and info.mpp_y else None
    if mpp is not None:
        check_mpp(mpp, "--mpp")
        resolution = mpp, mpp
    if region:
        known |= _region(region)
    return annotations.with_geometry(
        [replace(image.geometry, mpp=image.geometry.mpp or resolution, **known) for image in annotations.images]
    )


def _region(region: str) -> dict[str, tuple[int, int]]:
    sides = [int(side) if side.strip().isdecimal() and len(side) < 9 else -1 for side in region.split(",")]
    if len(sides) != 4 or min(sides) < 0 or 0 in sides[2:]:
        raise InputError(f"--region {region}: give four whole numbers, x,y,width,height, such as 2000,1500,7100,5300.")
    return {"offset": (sides[0], sides[1]), "size": (sides[2], sides[3])}


def _plane(annotations: Annotations, target: Format, asked: str | None, notes: list[str]) -> Plane:
    """The plane that was asked for, or else the tool's. Pixels that cannot be moved there stay, and a note says so."""
    from mitostudy.exchange.annotations import PlaneChange
    from mitostudy.exchange.columns import parse_plane
    from mitostudy.exchange.geometry import Plane, UnknownGeometry

    pixels = {Plane.GLASS: Plane.SLIDE, Plane.UM: Plane.CASE}.get(annotations.plane, annotations.plane)
    keeps_um = annotations.plane is Plane.UM and target.name in ("csv", "xlsx", "json", "imrmc")
    planes = [target.plane, pixels] if target.plane else [Plane.UM if keeps_um else pixels]
    if asked:
        if not (parsed := parse_plane(asked)):
            raise InputError(f"--plane {asked}: choose from case_px, slide_px, qupath_px and case_um.")
        planes = [parsed[0]]
    is_mrxs = any(image.name.casefold().endswith(".mrxs") for image in annotations.images)
    for plane in planes:
        try:
            PlaneChange(annotations, plane)
            break
        except UnknownGeometry as error:
            advice = _HOW_TO_GIVE[error.field]
            if plane is planes[-1] or is_mrxs:
                raise InputError(f"{error.message} {advice}") from None
            right = (
                "the slide was scanned whole (MRXS is not)"
                if error.field == "bounds"
                else "the case is the whole image"
            )
            notes.append(
                f"The marks stay in {pixels.meaning}. That suits the tool if {right}. Otherwise, g{advice[1:]}"
            )
    return plane
