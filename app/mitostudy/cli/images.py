"""Commands on image files."""

import json
import logging
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from mitostudy.errors import InputError

if TYPE_CHECKING:
    from mitostudy.imaging.slide import Slide

commands = typer.Typer()

AsJson = Annotated[bool, typer.Option("--json", help="Print one JSON document.")]


@commands.command()
def inspect(
    image: Annotated[Path, typer.Argument(help="A slide or image, or a folder that holds one.")],
    as_json: AsJson = False,
) -> None:
    """Show an image's format, size and resolution."""
    with _open(image) as slide:
        info = slide.info
        if not info.missing_parts:  # those are reported as a warning, beside what is known of the slide
            slide.verify()
    if as_json:
        print(json.dumps(asdict(info) | {"mpp": info.mpp, "warnings": info.warnings}))
        return
    bounds = info.bounds
    print(f"Format      {info.format}, {info.bits}-bit {info.kind}")
    print(f"Size        {info.width} × {info.height} px")
    print(f"Resolution  {f'{info.mpp_x:.4g} × {info.mpp_y:.4g} µm/px' if info.mpp else 'unknown'}")
    print(f"Scanned     {bounds.width} × {bounds.height} px at ({bounds.x}, {bounds.y})")
    print(f"Levels      {', '.join(f'1:{downsample:.4g}' for downsample in info.downsamples)}")
    print(f"Colours     {info.colour_profile or 'no profile, taken as sRGB'}")
    for warning in info.warnings:
        print(warning)


def _open(path: Path) -> "Slide":
    from mitostudy.imaging.slide import open_slide

    # tifffile logs what it finds odd in a file, which would come before our own message.
    logging.getLogger("tifffile").setLevel(logging.CRITICAL)
    try:
        return open_slide(path)
    except InputError as error:
        raise InputError(f"{path}: {error.message}") from error
