"""Opening a slide of any format, and reading any part of it as sRGB."""

import math
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import cv2
import numpy as np

from mitostudy.errors import InputError
from mitostudy.imaging.arrays import Pixels
from mitostudy.imaging.colour import ColourProfile
from mitostudy.imaging.errors import DamagedSlide, SlideError, SlideTooLarge, UnsupportedSlide
from mitostudy.imaging.folders import find_slide, signature
from mitostudy.imaging.limits import MAX_READ_PIXELS, check_slide_size, is_plausible_mpp
from mitostudy.imaging.region import Region
from mitostudy.imaging.sources.base import Kind, Source
from mitostudy.imaging.sources.picture import PictureSource
from mitostudy.imaging.sources.scanner import ScannerSource, scanner_vendor
from mitostudy.imaging.sources.tiff import TiffSource

PIECE = 2048  # level pixels a side that are held at once


@dataclass(frozen=True)
class SlideInfo:
    format: str
    width: int
    height: int
    mpp_x: float | None  # both None when the file's value is missing or implausible
    mpp_y: float | None
    stated_mpp: float | None  # what the file says, plausible or not
    bounds: Region  # the scanned part; the whole slide if the file names none
    downsamples: tuple[float, ...]  # of the stored levels
    kind: Kind
    bits: int
    colour_profile: str | None
    missing_parts: tuple[str, ...]

    @property
    def mpp(self) -> float | None:
        """The side of a square with a pixel's area."""
        return math.sqrt(self.mpp_x * self.mpp_y) if self.mpp_x and self.mpp_y else None

    @property
    def whole(self) -> Region:
        return Region(0, 0, self.width, self.height)

    @property
    def warnings(self) -> list[str]:
        """What an organiser should know before using the slide."""
        notes = []
        if self.mpp is None and self.stated_mpp:
            notes.append(f"The file's resolution, {self.stated_mpp:.4g} µm/px, is implausible. Give the right one.")
        elif self.mpp is None:
            notes.append("The file does not say its resolution. Give its µm/px.")
        if self.kind == "fluorescence":
            notes.append("This is a fluorescence scan, not a brightfield one. It is shown in its stored colours.")
        if self.kind == "grey":
            notes.append("The image is grey, so stains cannot be told apart by colour.")
        if self.missing_parts:
            notes.append(f"Parts of the slide are missing: {', '.join(self.missing_parts)}.")
        return notes


def open_slide(path: Path | str) -> "Slide":
    """Open a file by its content, or the one slide in a folder. Use the result in a `with` block."""
    path = Path(path).resolve()
    try:
        source = _open_source(find_slide(path) if path.is_dir() else path)
    except PermissionError as error:
        raise SlideError("The slide cannot be read: permission is denied.") from error
    try:
        return Slide(source)
    except BaseException:
        source.close()
        raise


def _open_source(path: Path) -> Source:
    if not path.is_file():
        raise SlideError("There is no such file.")
    if not path.stat().st_size:
        raise DamagedSlide("The file is empty. Copy or upload it again.")
    if vendor := scanner_vendor(path):
        return ScannerSource(path, vendor)
    match signature(path):
        case "TIFF":
            return TiffSource(path)
        case _ if path.suffix.lower() == ".mrxs":
            raise DamagedSlide(
                "An .mrxs file alone is only a preview. Add it together with the folder of the same name."
            )
        case "PNG" | "JPEG" as format:
            return PictureSource(path, format)
        case "ZIP":
            raise UnsupportedSlide("This is a zip file. Unpack it first.")
        case "DICOM":
            raise UnsupportedSlide("This DICOM file is not a whole-slide image, or is damaged.")
    raise UnsupportedSlide("This is not an image that can be read. Give a scanner's slide, a TIFF, a PNG or a JPEG.")


class Slide:
    """An open slide. It may be read from several threads. Label and macro images are never read."""

    def __init__(self, source: Source) -> None:
        self._source = source
        full = source.levels[0]
        check_slide_size(full.width, full.height)
        whole = Region(0, 0, full.width, full.height)
        self._profile = ColourProfile(source.profile) if source.profile and source.kind == "colour" else None
        mpp_x, mpp_y = source.mpp if source.mpp and all(map(is_plausible_mpp, source.mpp)) else (None, None)
        self.info = SlideInfo(
            format=source.format,
            width=full.width,
            height=full.height,
            mpp_x=mpp_x,
            mpp_y=mpp_y,
            stated_mpp=source.mpp[0] if source.mpp and math.isfinite(source.mpp[0]) else None,
            bounds=(source.bounds or whole).intersection(whole) or whole,
            downsamples=tuple(level.downsample for level in source.levels),
            kind=source.kind,
            bits=source.bits,
            colour_profile=self._profile.name if self._profile else None,
            missing_parts=source.missing_parts,
        )

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def close(self) -> None:
        self._source.close()

    def read(self, region: Region, downsample: float = 1) -> Pixels:
        """sRGB pixels, `ceil(size / downsample)` a side. What was not scanned has the slide's background colour."""
        return without_coverage(self.read_with_coverage(region, downsample))

    def thumbnail(self, side: int = 1024) -> Pixels:
        """The scanned part, at most `side` pixels wide and high."""
        bounds = self.info.bounds
        return self.read(bounds, max(1, bounds.width / side, bounds.height / side))

    def verify(self) -> None:
        """Decode a spread of places at every level, to find most damage before a case is cut."""
        bounds = self.info.bounds
        for number, level in enumerate(self._source.levels):
            for down, across in np.ndindex(3, 3):
                x = (bounds.x + bounds.width * (0.1 + 0.4 * across)) / level.downsample
                y = (bounds.y + bounds.height * (0.1 + 0.4 * down)) / level.downsample
                self._read_level(number, Region(int(x), int(y), 1, 1).grown(32))

    def read_with_coverage(self, region: Region, downsample: float = 1) -> Pixels:
        """As `read`, but if some of the region was not scanned there is a fourth channel, which is 0 there."""
        if not 0 < downsample < math.inf:
            raise InputError("The downsample must be a positive number.")
        output = region.reduced(downsample)
        if output.width * output.height > MAX_READ_PIXELS:
            raise SlideTooLarge(f"At most {MAX_READ_PIXELS // 10**6} megapixels can be read at once.")
        number = max(n for n, stored in enumerate(self.info.downsamples) if n == 0 or stored <= downsample * 1.01)
        stored = self.info.downsamples[number]
        step = downsample / stored
        parts = list(output.pieces(max(1, int(PIECE / max(1, step)))))
        pixels: Pixels = np.empty((output.height, output.width, 3), np.uint8)
        for part in parts:
            piece = self._resample(
                number, region.x / stored + part.x * step, region.y / stored + part.y * step, step, part
            )
            if len(parts) == 1:
                return piece
            if piece.shape[2] == 4:
                pixels = with_coverage(pixels)
            paste(pixels, part.within(output), piece)
        return pixels

    def _resample(self, level: int, level_x: float, level_y: float, step: float, size: Region) -> Pixels:
        """Pixels that are `step` level pixels apart: averaged in whole boxes, then interpolated for what remains."""
        box = min(max(1, int(step)), PIECE // 4)
        if step == box and level_x.is_integer() and level_y.is_integer():
            return self._read_boxes(level, int(level_x), int(level_y), box, size.width, size.height)
        x, y = (math.floor(start + step / 2 - 1.5 * box) for start in (level_x, level_y))
        scale = step / box
        columns, rows = (math.ceil((length - 1) * scale) + 4 for length in (size.width, size.height))
        boxes = self._read_boxes(level, x, y, box, columns, rows)
        # OpenCV counts from the centre of the first pixel.
        to_boxes = [
            [scale, 0, (level_x - x) / box + (scale - 1) / 2],
            [0, scale, (level_y - y) / box + (scale - 1) / 2],
        ]
        flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
        return cv2.warpAffine(boxes, np.array(to_boxes), (size.width, size.height), None, flags, cv2.BORDER_REPLICATE)

    def _read_boxes(self, level: int, x: int, y: int, box: int, columns: int, rows: int) -> Pixels:
        pixels = self._read_level(level, Region(x, y, columns * box, rows * box))
        return pixels if box == 1 else cv2.resize(pixels, (columns, rows), interpolation=cv2.INTER_AREA)

    def _read_level(self, level: int, level_region: Region) -> Pixels:
        stored = self._source.levels[level]
        held = level_region.intersection(Region(0, 0, stored.width, stored.height))
        if held == level_region:
            return self._to_srgb(self._source.read(level, level_region))
        pixels = np.empty((level_region.height, level_region.width, 4), np.uint8)
        cv2.rectangle(
            pixels, (0, 0, level_region.width, level_region.height), (*self._source.background, 0), cv2.FILLED
        )
        if held:
            paste(pixels, held.within(level_region), self._to_srgb(self._source.read(level, held)))
        return pixels

    def _to_srgb(self, stored: Pixels) -> Pixels:
        rgb = without_coverage(stored)
        if self._profile:
            rgb = self._profile.to_srgb(rgb)
        if stored.shape[2] == 3 or (alpha := cv2.extractChannel(stored, 3)).min() == 255:
            return rgb
        opacity = alpha.astype(np.float32) / 255
        background = np.full_like(rgb, self._source.background)
        return np.dstack([cv2.blendLinear(rgb, background, opacity, 1 - opacity), alpha])


def paste(target: Pixels, where: tuple[slice, slice], piece: Pixels) -> None:
    """Copy a piece into a larger image. If that records coverage and the piece does not, the piece is all covered."""
    target[where] = with_coverage(piece) if target.shape[2] == 4 else piece


def with_coverage(pixels: Pixels) -> Pixels:
    return pixels if pixels.shape[2] == 4 else cv2.cvtColor(pixels, cv2.COLOR_RGB2RGBA)


def without_coverage(pixels: Pixels) -> Pixels:
    return pixels if pixels.shape[2] == 3 else cv2.cvtColor(pixels, cv2.COLOR_RGBA2RGB)
