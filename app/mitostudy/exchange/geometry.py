"""Where a case lies in its slide, and the planes in which a point can be given."""

from dataclasses import dataclass
from enum import StrEnum

from mitostudy.errors import InputError

Pair = tuple[float, float]


class Plane(StrEnum):
    """In each, x runs right and y down, and pixels are those of level 0."""

    CASE = "case_px"
    SLIDE = "slide_px"
    QUPATH = "qupath_px"
    UM = "case_um"
    GLASS = "glass_nm"
    """Only NDPA files are read in it, and nothing is written in it."""

    @property
    def meaning(self) -> str:
        return _MEANINGS[self]


_MEANINGS = {
    Plane.CASE: "pixels from the case's top-left corner",
    Plane.SLIDE: "pixels from the slide's top-left corner, as OpenSlide counts them",
    Plane.QUPATH: "pixels from the top-left corner of the slide's scanned bounds, as QuPath counts them",
    Plane.UM: "µm from the case's top-left corner",
    Plane.GLASS: "nanometres from the centre of the glass slide",
}


class UnknownGeometry(InputError):
    """A change of plane needs a fact that is not known. `field` is its name in `Geometry`."""


@dataclass(frozen=True)
class Geometry:
    """What is known of a case and its slide; None is unknown. A case of the app knows all but `glass_offset_nm`."""

    mpp: Pair | None = None
    size: tuple[int, int] | None = None
    """The case's width and height."""
    offset: Pair | None = None
    """The case's top-left corner, in slide pixels."""
    bounds: tuple[int, int, int, int] | None = None
    """The scanned part of the slide: x, y, width and height in slide pixels."""
    slide_size: tuple[int, int] | None = None
    glass_offset_nm: Pair | None = None
    """The slide's centre from the glass's: `formats.ndpa.glass_offset_nm(ndpi)`."""

    def change(self, source: Plane, target: Plane) -> tuple[Pair, Pair]:
        """The scale and the shift with which `target_xy = source_xy * scale + shift`."""
        if source is target:
            return (1.0, 1.0), (0.0, 0.0)
        in_case = {source, target} <= {Plane.CASE, Plane.UM}
        (step_x, step_y), (x, y) = self._step(source), (0, 0) if in_case else self._origin(source)
        (unit_x, unit_y), (left, top) = self._step(target), (0, 0) if in_case else self._origin(target)
        return (step_x / unit_x, step_y / unit_y), ((x - left) / unit_x, (y - top) / unit_y)

    def extent(self, plane: Plane) -> Pair | None:
        """The width and height of the image whose corner is the plane's origin."""
        if plane is Plane.UM:
            return self.size and self.mpp and (self.size[0] * self.mpp[0], self.size[1] * self.mpp[1])
        extents = {Plane.CASE: self.size, Plane.SLIDE: self.slide_size, Plane.QUPATH: self.bounds and self.bounds[2:]}
        return extents.get(plane)

    def _step(self, plane: Plane) -> Pair:
        """The plane's unit, in pixels."""
        if plane not in (Plane.UM, Plane.GLASS):
            return 1.0, 1.0
        if not self.mpp:
            raise UnknownGeometry("its resolution is not known", "mpp")
        per_um = 1000 if plane is Plane.GLASS else 1
        return 1 / (per_um * self.mpp[0]), 1 / (per_um * self.mpp[1])

    def _origin(self, plane: Plane) -> Pair:
        """The plane's (0, 0), in slide pixels."""
        if plane is Plane.SLIDE:
            return 0, 0
        if plane is Plane.QUPATH:
            if not self.bounds:
                raise UnknownGeometry("its slide's scanned bounds are not known", "bounds")
            return self.bounds[:2]
        if plane is Plane.GLASS:
            if not (self.glass_offset_nm and self.slide_size):
                raise UnknownGeometry("only its NDPI file says where the scan lies on the glass", "glass_offset_nm")
            (step_x, step_y), (x_nm, y_nm) = self._step(plane), self.glass_offset_nm
            return self.slide_size[0] / 2 - x_nm * step_x, self.slide_size[1] / 2 - y_nm * step_y
        if not self.offset:
            raise UnknownGeometry("its place in its slide is not known", "offset")
        return self.offset
