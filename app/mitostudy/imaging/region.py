"""Rectangles of whole pixels."""

import math
from collections.abc import Iterator
from dataclasses import dataclass

from mitostudy.errors import InputError


@dataclass(frozen=True, slots=True)
class Region:
    """A rectangle, in a slide's level-0 pixels unless its name says otherwise."""

    x: int
    y: int
    width: int
    height: int

    def __post_init__(self) -> None:
        if self.width < 1 or self.height < 1:
            raise InputError("A region must be at least one pixel wide and high.")

    @classmethod
    def covering(cls, left: float, top: float, right: float, bottom: float) -> "Region":
        x, y = math.floor(left), math.floor(top)
        return cls(x, y, max(1, math.ceil(right) - x), max(1, math.ceil(bottom) - y))

    @property
    def right(self) -> int:
        return self.x + self.width

    @property
    def bottom(self) -> int:
        return self.y + self.height

    @property
    def centre(self) -> tuple[float, float]:
        return self.x + self.width / 2, self.y + self.height / 2

    @property
    def corners(self) -> list[tuple[int, int]]:
        return [(self.x, self.y), (self.right, self.y), (self.right, self.bottom), (self.x, self.bottom)]

    def grown(self, margin: int) -> "Region":
        return Region(self.x - margin, self.y - margin, self.width + 2 * margin, self.height + 2 * margin)

    def intersection(self, other: "Region") -> "Region | None":
        x, y = max(self.x, other.x), max(self.y, other.y)
        right, bottom = min(self.right, other.right), min(self.bottom, other.bottom)
        return Region(x, y, right - x, bottom - y) if right > x and bottom > y else None

    def contains(self, other: "Region") -> bool:
        return self.intersection(other) == other

    def within(self, outer: "Region") -> tuple[slice, slice]:
        """The rows and columns that this region takes in an array that holds `outer`."""
        return slice(self.y - outer.y, self.bottom - outer.y), slice(self.x - outer.x, self.right - outer.x)

    def reduced(self, downsample: float) -> "Region":
        """The pixels of an image of this region at a downsample: at the origin, with its size rounded up."""
        return Region.covering(0, 0, round(self.width / downsample, 6), round(self.height / downsample, 6))

    def pieces(self, side: int) -> Iterator["Region"]:
        """Squares that tile the region row by row, cropped at its right and bottom edges."""
        for y in range(self.y, self.bottom, side):
            for x in range(self.x, self.right, side):
                yield Region(x, y, min(side, self.right - x), min(side, self.bottom - y))

    def cells(self, width: int, height: int) -> Iterator["Region"]:
        """The cells that the region touches, of a grid that starts at the origin."""
        for y in range(self.y // height * height, self.bottom, height):
            for x in range(self.x // width * width, self.right, width):
                yield Region(x, y, width, height)
