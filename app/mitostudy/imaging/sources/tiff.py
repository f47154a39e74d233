"""TIFFs that are no scanner's own format: flat, tiled, pyramidal, ImageJ's and OME."""

import re
from contextlib import ExitStack
from pathlib import Path
from typing import Any, BinaryIO
from xml.etree import ElementTree

import numpy as np
import tifffile
from tifffile import COMPRESSION, EXTRASAMPLE, PHOTOMETRIC

from mitostudy.imaging.arrays import Pixels
from mitostudy.imaging.errors import DamagedSlide, UnsupportedSlide
from mitostudy.imaging.limits import check_slide_size
from mitostudy.imaging.region import Region
from mitostudy.imaging.sources.base import CUT_SHORT, Source, decoding, levels_of
from mitostudy.imaging.sources.samples import to_colour, white_level
from mitostudy.imaging.sources.tiff_plane import Plane

MICRONS = {
    "nm": 1e-3,
    "µm": 1,
    "μm": 1,
    "um": 1,
    "\\u00B5m": 1,
    "micron": 1,
    "microns": 1,
    "mm": 1e3,
    "cm": 1e4,
    "m": 1e6,
}
RESOLUTION_UNIT_MICRONS = {2: 25_400, 3: 10_000, 4: 1_000, 5: 1}
AXES = {"C": "channels", "Z": "focal planes", "T": "time points"}


def open_tiff(file: BinaryIO, *, ndpi: bool = False) -> tifffile.TiffFile:
    """tifffile would take an .ndpi extension at its word, and follow OME or Micro-Manager metadata into other files."""
    flags: dict[str, Any] = {"is_mmstack": False, "is_ndtiff": False} | ({"is_ndpi": True} if ndpi else {})
    return tifffile.TiffFile(file, name="slide.ndpi" if ndpi else "slide.tif", _multifile=False, **flags)


class TiffSource(Source):
    def __init__(self, path: Path) -> None:
        with ExitStack() as stack, decoding("TIFF"):
            file = stack.enter_context(path.open("rb"))
            tiff = stack.enter_context(open_tiff(file))
            # A scanner's file comes here only when OpenSlide could not follow its directories.
            if not tiff.pages or (first := tiff.pages.first).is_ndpi or (first.is_svs and first.is_tiled):
                raise DamagedSlide(CUT_SHORT)
            # Labels and overviews are further, smaller series.
            number, series = max(enumerate(tiff.series), key=lambda item: item[1].keyframe.size)
            page = series.keyframe
            check_slide_size(page.imagewidth, page.imagelength)
            if (rivals := sum(other.keyframe.size > 0.6 * page.size for other in tiff.series)) > 1:
                raise UnsupportedSlide(f"The file holds {rivals} images of like size. Export the one that is wanted.")
            _refuse_stacks(series)
            _refuse_unreadable_samples(page)
            self._colours = 3 if page.photometric in (PHOTOMETRIC.RGB, PHOTOMETRIC.YCBCR) else 1
            if not page.size or page.samplesperpixel < self._colours + len(page.extrasamples):
                raise DamagedSlide("The TIFF's header is damaged. Copy or export it again.")
            pages = [level.keyframe for level in series.levels]
            self._planes = [Plane(level, file.fileno()) for level in pages]
            for plane in self._planes:
                stack.callback(plane.close)
            self.format = "OME-TIFF" if tiff.is_ome else "TIFF"
            self.levels = levels_of([(level.imagewidth, level.imagelength) for level in pages])
            self.mpp = _resolution(tiff, number, page)
            self.profile = page.iccprofile
            self.bits = page.bitspersample
            self.kind = "grey" if page.photometric in (PHOTOMETRIC.MINISBLACK, PHOTOMETRIC.MINISWHITE) else "colour"
            self._page = page
            self._alpha = next(iter(page.extrasamples), EXTRASAMPLE.UNSPECIFIED)
            self._white = self._find_white() if self.bits == 16 else 2**self.bits - 1
            self._resources = stack.pop_all()

    def _find_white(self) -> int:
        plane, level = self._planes[-1], self.levels[-1]
        pieces = list(Region(0, 0, level.width, level.height).pieces(512))
        sampled = (pieces[i] for i in np.unique(np.linspace(0, len(pieces) - 1, 32).astype(int)))
        return white_level(max(int(plane.read(piece)[..., : self._colours].max()) for piece in sampled))

    def read(self, level: int, level_region: Region) -> Pixels:
        plane = self._planes[level]
        with decoding("TIFF"):
            samples = plane.read(level_region)
            if self._page.photometric == PHOTOMETRIC.PALETTE:
                palette = np.asarray(self._page.colormap).T
                pixels: Pixels = (palette >> 8 if palette.max() > 255 else palette).astype(np.uint8)[samples[..., 0]]
            else:
                pixels = to_colour(samples[..., : self._colours + bool(self._alpha)], self._white)
        if self._page.photometric == PHOTOMETRIC.MINISWHITE:
            pixels = np.dstack([255 - pixels[..., :3], pixels[..., 3:]])
        if self._alpha == EXTRASAMPLE.ASSOCALPHA:
            alpha = pixels[..., 3:]
            pixels = np.dstack(
                [np.minimum(pixels[..., :3] * (255 / np.maximum(alpha, 1)), 255).astype(np.uint8), alpha]
            )
        if unscanned := plane.unscanned(level_region):
            pixels = np.dstack([pixels, np.full(pixels.shape[:2], 255, np.uint8)])[..., :4]
            for gap in unscanned:
                pixels[gap.within(level_region)] = 0
        return pixels

    def close(self) -> None:
        self._resources.close()


def _refuse_stacks(series: tifffile.TiffPageSeries) -> None:
    counts = dict(zip(series.axes, series.shape, strict=True))
    page = series.keyframe
    if page.photometric == PHOTOMETRIC.MINISBLACK and page.samplesperpixel - any(page.extrasamples) > 1:
        counts["C"] = page.samplesperpixel
    if parts := [
        f"{count} {AXES.get(axis, 'pages')}" for axis, count in counts.items() if axis not in "YXS" and count > 1
    ]:
        kind = "a multi-channel (fluorescence) image" if counts.get("C", 1) > 1 else "a stack of images"
        raise UnsupportedSlide(
            f"This is {kind}, with {' and '.join(parts)}, and not one brightfield image. Export one RGB image."
        )


def _refuse_unreadable_samples(page: tifffile.TiffPage) -> None:
    if page.compression not in tifffile.TIFF.DECOMPRESSORS:
        raise UnsupportedSlide(
            f"The TIFF uses a compression that cannot be read (number {int(page.compression)}). "
            "Save it with JPEG, LZW or no compression."
        )
    if page.dtype is None or page.dtype.kind != "u" or page.bitspersample > 16:
        kind = {2: "signed", 3: "floating-point"}.get(page.sampleformat, "unsigned")
        raise UnsupportedSlide(
            f"The image has {page.bitspersample}-bit {kind} samples. Save it as 8-bit or 16-bit RGB."
        )
    readable = [PHOTOMETRIC.RGB, PHOTOMETRIC.MINISBLACK, PHOTOMETRIC.MINISWHITE, PHOTOMETRIC.PALETTE]
    if page.compression == COMPRESSION.JPEG and page.planarconfig == tifffile.PLANARCONFIG.CONTIG:
        readable.append(PHOTOMETRIC.YCBCR)  # the JPEG decoder turns it into RGB
    if page.photometric not in readable:
        name = "CMYK" if page.photometric == PHOTOMETRIC.SEPARATED else getattr(page.photometric, "name", "unknown")
        raise UnsupportedSlide(f"The image is in {name} colours. Save it as RGB.")


def _resolution(tiff: tifffile.TiffFile, series: int, page: tifffile.TiffPage) -> tuple[float, float] | None:
    if tiff.ome_metadata:
        images = ElementTree.fromstring(tiff.ome_metadata).findall("{*}Image/{*}Pixels")
        sizes = images[series].attrib if series < len(images) else {}
        if "PhysicalSizeX" in sizes and "PhysicalSizeY" in sizes:
            x, y = (
                float(sizes[f"PhysicalSize{axis}"]) * MICRONS.get(sizes.get(f"PhysicalSize{axis}Unit", "µm"), 0)
                for axis in "XY"
            )
            return x, y
    if page.description.startswith("Aperio") and (stated := re.search(r"\|MPP = (\d*\.?\d+)(\||$)", page.description)):
        return float(stated[1]), float(stated[1])  # a region that ImageScope exported
    unit = MICRONS.get((tiff.imagej_metadata or {}).get("unit", "")) or RESOLUTION_UNIT_MICRONS.get(page.resolutionunit)
    (x_pixels, x_units), (y_pixels, y_units) = (
        page.tags.valueof(tag, (0, 1)) for tag in ("XResolution", "YResolution")
    )
    return (unit * x_units / x_pixels, unit * y_units / y_pixels) if unit and x_pixels and y_pixels else None
