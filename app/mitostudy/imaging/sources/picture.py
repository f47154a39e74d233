"""PNG and JPEG, which are decoded whole on the first read."""

import mmap
import threading
from pathlib import Path

import imagecodecs
import numpy as np
from PIL import JpegImagePlugin, PngImagePlugin

from mitostudy.imaging.arrays import Pixels
from mitostudy.imaging.errors import DamagedSlide, UnsupportedSlide
from mitostudy.imaging.limits import check_decoded_size
from mitostudy.imaging.region import Region
from mitostudy.imaging.sources.base import CUT_SHORT, Source, decoding, levels_of
from mitostudy.imaging.sources.samples import Rows, to_colour, white_level

PNG_DEPTH_OFFSET = 24


class PictureSource(Source):
    def __init__(self, path: Path, format: str) -> None:
        self.format = format
        self._path = path
        self._lock = threading.Lock()
        self._rows: Rows | None = None
        self._white = 255
        # The plugins are called directly because Image.open applies Pillow's own limit on pixels, with its own words.
        plugin = PngImagePlugin.PngImageFile if format == "PNG" else JpegImagePlugin.JpegImageFile
        with path.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as data:
            with decoding(format):
                header = plugin(file)
            if header.mode == "CMYK":
                raise UnsupportedSlide("The image is in CMYK colours, which are for printing. Save it as RGB.")
            if format == "PNG":
                self.bits = max(8, data[PNG_DEPTH_OFFSET])
            samples = 4 if header.has_transparency_data else 3
            # A progressive JPEG is held as 16-bit coefficients beside its pixels.
            sample_bytes = 2 if header.info.get("progressive") else self.bits // 8
            check_decoded_size(max(len(data), header.width * header.height * samples * sample_bytes))
            # libjpeg would fill the lost rows with grey and say nothing. A thumbnail in the header has its own end.
            if data.rfind(b"\xff\xd9" if format == "JPEG" else b"IEND", file.tell()) < 0:
                raise DamagedSlide(CUT_SHORT)
        self.levels = levels_of([header.size])
        self.kind = "colour" if header.mode in ("RGB", "RGBA", "P") else "grey"
        self.profile = header.info.get("icc_profile")
        dpi_x, dpi_y = header.info.get("dpi", (0, 0))
        if dpi_x > 0 and dpi_y > 0:
            self.mpp = (25_400 / float(dpi_x), 25_400 / float(dpi_y))

    def read(self, level: int, level_region: Region) -> Pixels:
        with self._lock:
            if self._rows is None:
                self._rows = self._decode()
        return to_colour(self._rows.read(level_region), self._white)

    def _decode(self) -> Rows:
        decode = imagecodecs.png_decode if self.format == "PNG" else imagecodecs.jpeg8_decode
        with decoding(self.format):
            samples = np.atleast_3d(decode(self._path.read_bytes()))
        if samples.dtype != np.uint8:
            self._white = white_level(int(samples[..., : 3 if samples.shape[2] >= 3 else 1].max()))
        return Rows.of(samples)

    def close(self) -> None:
        if self._rows:
            self._rows.close()
