"""A file's colours to sRGB."""

import io

import numpy as np
from PIL import Image, ImageCms

from mitostudy.imaging.arrays import Pixels
from mitostudy.imaging.errors import DamagedSlide


class ColourProfile:
    def __init__(self, icc: bytes) -> None:
        try:
            profile = ImageCms.ImageCmsProfile(io.BytesIO(icc))
            self.name = profile.profile.profile_description or "unnamed"
            self._transform = ImageCms.buildTransform(profile, ImageCms.createProfile("sRGB"), "RGB", "RGB")
        except (OSError, ImageCms.PyCMSError) as error:
            raise DamagedSlide("The image's colour profile is damaged. Export it again, as sRGB.") from error
        # Most profiles are sRGB under another name, and converting would take longer than decoding.
        steps = np.arange(0, 256, 15, dtype=np.uint8)
        cube = np.stack(np.meshgrid(steps, steps, steps), axis=-1).reshape(1, -1, 3)
        self._is_srgb = np.abs(self._convert(cube).astype(int) - cube).max() <= 1

    def to_srgb(self, rgb: Pixels) -> Pixels:
        return rgb if self._is_srgb else self._convert(rgb)

    def _convert(self, rgb: Pixels) -> Pixels:
        return np.array(self._transform.apply(Image.fromarray(rgb)))
