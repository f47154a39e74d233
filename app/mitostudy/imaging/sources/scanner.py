"""Scanners' own formats, through OpenSlide. This is the only module that imports it."""

import re
import tempfile
import threading
from contextlib import ExitStack
from pathlib import Path

import numpy as np
import openslide
import tifffile

from mitostudy.imaging.arrays import Pixels
from mitostudy.imaging.errors import DamagedSlide
from mitostudy.imaging.folders import check_neighbours, hamamatsu_parts, mirax_folder, mirax_parts, signature
from mitostudy.imaging.region import Region
from mitostudy.imaging.sources.base import Source, decoding, levels_of
from mitostudy.imaging.sources.tiff import open_tiff
from mitostudy.imaging.sources.tiff_plane import check_complete

CACHE_BYTES = 64 * 2**20
NDPI_FILTER_TAG = 65434  # names the fluorescence filter set
FORMATS = {"aperio": "Aperio SVS", "dicom": "DICOM", "mirax": "3DHistech MRXS", "zeiss": "Zeiss CZI"}


def scanner_vendor(path: Path) -> str | None:
    """OpenSlide's name for the file's maker. Its plain TIFF reader is not used: it shows a stack as its first plane."""
    if mirax_folder(path):
        return "mirax"
    vendor = openslide.OpenSlide.detect_format(path)
    return None if vendor == "generic-tiff" else vendor


class ScannerSource(Source):
    def __init__(self, path: Path, vendor: str) -> None:
        self.format = FORMATS.get(vendor, vendor.title())
        self._lock = threading.Lock()
        self._path = path
        with ExitStack() as stack:
            if folder := mirax_folder(path):
                self._note_missing(mirax_parts(folder))
                if path.suffix != ".mrxs":  # the one format that OpenSlide knows by its name
                    self._path = Path(stack.enter_context(tempfile.TemporaryDirectory())) / "slide.mrxs"
                    self._path.symlink_to(path)
                    self._path.with_suffix("").symlink_to(folder)
            elif vendor == "dicom":
                check_neighbours(path)
            elif signature(path) == "TIFF":
                self._read_tiff_tags(ndpi=vendor == "hamamatsu")
            elif vendor == "hamamatsu":
                self.format = "Hamamatsu VMS or VMU"
                self._note_missing(hamamatsu_parts(path))
            self._slide = self._open()
            self._describe()
            self._resources = stack.pop_all()

    def _note_missing(self, parts: list[Path]) -> None:
        # A slide may do without some parts, such as the label that was removed to anonymise it.
        self.missing_parts = tuple(part.name for part in parts if not part.is_file())

    def _read_tiff_tags(self, *, ndpi: bool) -> None:
        with self._path.open("rb") as file, decoding("slide"), open_tiff(file, ndpi=ndpi) as tiff:
            if ndpi:
                self.format = "Hamamatsu NDPI"
                if tiff.pages.first.tags.valueof(NDPI_FILTER_TAG):
                    self.kind = "fluorescence"
                return  # each directory follows its pixels, so OpenSlide notices a file that is cut short
            for page in tiff.pages:
                if isinstance(page, tifffile.TiffPage) and page.is_tiled:
                    check_complete(page, tiff.filehandle.size)

    def _open(self) -> openslide.OpenSlide:
        try:
            slide = openslide.OpenSlide(self._path)
        except openslide.OpenSlideError as error:
            raise self._failure("opened", error) from error
        slide.set_cache(openslide.OpenSlideCache(CACHE_BYTES))
        return slide

    def _describe(self) -> None:
        properties = self._slide.properties
        self.levels = levels_of(list(self._slide.level_dimensions))
        self._downsamples = self._slide.level_downsamples
        if "openslide.mpp-x" in properties and "openslide.mpp-y" in properties:
            self.mpp = (float(properties["openslide.mpp-x"]), float(properties["openslide.mpp-y"]))
        bounds = [int(properties.get(f"openslide.bounds-{name}", 0)) for name in ("x", "y", "width", "height")]
        if min(bounds[2:]) > 0:
            self.bounds = Region(*bounds)
        red, green, blue = bytes.fromhex(properties.get("openslide.background-color", "FFFFFF"))
        self.background = (red, green, blue)
        if "FLUORESCENCE" in properties.get("mirax.GENERAL.SLIDE_TYPE", ""):
            self.kind = "fluorescence"
        with decoding("slide's colour profile"):
            if profile := self._slide.color_profile:
                self.profile = profile.tobytes()

    def read(self, level: int, level_region: Region) -> Pixels:
        # OpenSlide takes a level-0 position, and divides it by its own figure for the downsample.
        x, y = (round(value * self._downsamples[level]) for value in (level_region.x, level_region.y))
        slide = self._slide
        try:
            return np.asarray(slide.read_region((x, y), level, (level_region.width, level_region.height)))
        except openslide.OpenSlideError as error:
            # After one error a handle refuses everything, though other levels may be whole. Other threads may still be
            # in the old one, so it is left to close when the last of them drops it.
            with self._lock:
                if self._slide is slide:
                    self._slide = self._open()
            raise self._failure("read", error) from error

    def _failure(self, action: str, error: Exception) -> DamagedSlide:
        if self.missing_parts:
            names = ", ".join(self.missing_parts[:5]) + (" and more" if len(self.missing_parts) > 5 else "")
            return DamagedSlide(f"The slide cannot be {action}, because it lacks {names}. Add its whole folder again.")
        detail = "" if re.search(r"[/\\]", str(error)) else f" ({error})"
        return DamagedSlide(
            f"The slide is damaged or cut short, and cannot be {action}{detail}. Copy or export it again."
        )

    def close(self) -> None:
        self._slide.close()
        self._resources.close()
