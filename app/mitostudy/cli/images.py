"""Commands on image files."""

import json
import logging
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from mitostudy.errors import InputError

if TYPE_CHECKING:
    from mitostudy.imaging.arrays import Floats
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


@commands.command()
def register(
    he: Annotated[Path, typer.Argument(help="The H&E slide or image.")],
    phh3: Annotated[Path, typer.Argument(help="The same section, re-stained.")],
    mpp: Annotated[float | None, typer.Option(help="The H&E's µm/px, in place of the file's.")] = None,
    points: Annotated[Path | None, typer.Option(help="A table of he_x, he_y to map into the PHH3.")] = None,
    region: Annotated[
        tuple[int, int, int, int] | None,
        typer.Option(metavar="X Y WIDTH HEIGHT", help="Register only this part of the H&E, in its pixels."),
    ] = None,
    landmarks: Annotated[
        Path | None, typer.Option(help="A table of he_x, he_y, phh3_x, phh3_y to start from, if the search fails.")
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Register a PHH3 scan to its H&E, and say how well the cells coincide."""
    from mitostudy.imaging import registration
    from mitostudy.imaging.region import Region

    he_points = _read_numbers(points, "he_x", "he_y") if points else None
    pairs = _read_numbers(landmarks, "he_x", "he_y", "phh3_x", "phh3_y") if landmarks else None
    with _open(he) as he_slide, _open(phh3) as phh3_slide:
        part = Region(*region) if region else None
        result = registration.register(he_slide, phh3_slide, part, he_mpp=mpp, landmarks=pairs)
    quality, transform = result.quality, result.transform
    mapped = [] if he_points is None else transform.map(he_points).round(2).tolist()
    if as_json:
        pose = {"rotation": transform.rotation, "mirrored": transform.mirrored, "scale": transform.scale}
        print(json.dumps(quality.to_data() | pose | {"points": mapped, "transform": transform.to_data()}))
        return
    print("Registered." if quality.ok else f"Not registered. {quality.reason}")
    if quality.median_um is not None:
        print(f"Error       median {quality.median_um:.2f} µm, 95th percentile {quality.p95_um:.2f} µm")
    elif quality.median_px is not None:
        print(
            f"Error       median {quality.median_px:.2f} px, 95th percentile {quality.p95_px:.2f} px (--mpp gives µm)"
        )
    print(f"Tissue      {quality.covered:.0%} is in the PHH3; cells coincide in {quality.matched:.0%} of that")
    mirror = "mirrored, " if transform.mirrored else ""
    print(f"PHH3        {mirror}turned {transform.rotation:.1f}°, scaled by {transform.scale:.3f}")
    if mapped:
        print("\nphh3_x,phh3_y", *(f"{x},{y}" for x, y in mapped), sep="\n")


def _read_numbers(path: Path, *columns: str) -> Floats:
    import numpy as np

    from mitostudy.exchange.tables import read_table

    table = read_table(path, dict.fromkeys(columns, ()))
    numbers = np.column_stack([table.numbers(column) for column in columns])
    for row, column in np.argwhere(np.isnan(numbers)).tolist():
        raise table.error(row, f"{columns[column]} is empty.")
    return numbers


def _open(path: Path) -> Slide:
    from mitostudy.imaging.slide import open_slide

    # tifffile logs what it finds odd in a file, which would come before our own message.
    logging.getLogger("tifffile").setLevel(logging.CRITICAL)
    try:
        return open_slide(path)
    except InputError as error:
        raise InputError(f"{path}: {error.message}") from error
