"""Where each point of the H&E slide lies on the PHH3 slide."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from mitostudy.errors import InputError
from mitostudy.imaging.arrays import Floats


@dataclass(frozen=True, eq=False)
class Field:
    """Shifts in H&E pixels at the nodes of a square grid: bilinear between the nodes, constant beyond them."""

    x: float
    y: float
    spacing: float
    shifts: Floats  # rows × columns × (dx, dy), at least 2 × 2

    def node_lines(self) -> tuple[Floats, Floats]:
        rows, columns = self.shifts.shape[:2]
        return self.x + self.spacing * np.arange(columns), self.y + self.spacing * np.arange(rows)

    def neighbours(self, he_points: Floats) -> tuple[Floats, Floats]:
        """The four nodes around each point, numbered row by row, and the share that each has in its shift."""
        rows, columns = self.shifts.shape[:2]
        position = np.clip((he_points - (self.x, self.y)) / self.spacing, 0, (columns - 1, rows - 1))
        corner = np.minimum(position.astype(int), (columns - 2, rows - 2))
        across, down = np.moveaxis(position - corner, -1, 0)
        nodes = (corner @ (1, columns))[..., None] + (0, 1, columns, columns + 1)
        shares = [(1 - across) * (1 - down), across * (1 - down), (1 - across) * down, across * down]
        return nodes, np.stack(shares, axis=-1)

    def at(self, he_points: Floats) -> Floats:
        nodes, shares = self.neighbours(he_points)
        return np.asarray((self.shifts.reshape(-1, 2)[nodes] * shares[..., None]).sum(axis=-2))

    def stretch(self) -> float:
        """The most that any length changes, as a share of itself. Below 1, the field cannot fold."""
        across = np.diff(self.shifts, axis=1) / self.spacing
        down = np.diff(self.shifts, axis=0) / self.spacing
        # The gradient of a bilinear cell is largest at one of its corners.
        gradients = [np.stack([a, d], axis=-1) for a in (across[:-1], across[1:]) for d in (down[:, :-1], down[:, 1:])]
        return float(np.linalg.norm(np.stack(gradients), ord=2, axis=(-2, -1)).max())


@dataclass(frozen=True, eq=False)
class Transform:
    """H&E slide pixels to PHH3 slide pixels: a point is shifted by the field, if any, then mapped by the matrix."""

    matrix: Floats  # 2 × 3
    field: Field | None = None

    @classmethod
    def identity(cls) -> "Transform":
        return cls.scaling(1, 1)

    @classmethod
    def scaling(cls, x: float, y: float) -> "Transform":
        """For images that are already aligned. Each factor is the H&E's µm/px divided by the PHH3's."""
        return cls(np.array([[x, 0, 0], [0, y, 0]], dtype=float))

    @property
    def scale(self) -> float:
        """PHH3 pixels to one H&E pixel."""
        return float(np.sqrt(abs(np.linalg.det(self.matrix[:, :2]))))

    @property
    def mirrored(self) -> bool:
        return bool(np.linalg.det(self.matrix[:, :2]) < 0)

    @property
    def rotation(self) -> float:
        """Degrees clockwise on screen, from -180 to 180, after mirroring left to right if the transform mirrors."""
        (a, b), (c, d) = self.matrix[:, :2] * (-1 if self.mirrored else 1, 1)
        return float(np.degrees(np.arctan2(c - b, a + d)))

    def map(self, he_points: ArrayLike) -> Floats:
        """PHH3 positions of H&E points, in an array of any shape that ends in (x, y)."""
        points = np.asarray(he_points, dtype=float)
        if self.field:
            points = points + self.field.at(points)
        return np.asarray(points @ self.matrix[:, :2].T + self.matrix[:, 2])

    def to_data(self) -> dict[str, Any]:
        data: dict[str, Any] = {"matrix": self.matrix.tolist(), "field": None}
        if field := self.field:
            data["field"] = {"x": field.x, "y": field.y, "spacing": field.spacing, "shifts": field.shifts.tolist()}
        return data

    @classmethod
    def from_data(cls, data: Mapping[str, Any]) -> "Transform":
        try:
            matrix = np.array(data["matrix"], dtype=float).reshape(2, 3)
            valid = np.isfinite(matrix).all() and np.linalg.det(matrix[:, :2]) != 0
            field = None
            if grid := data.get("field"):
                field = Field(
                    float(grid["x"]), float(grid["y"]), float(grid["spacing"]), np.array(grid["shifts"], float)
                )
                rows, columns, axes = field.shifts.shape
                valid &= min(rows, columns) >= 2 and axes == 2 and field.spacing > 0
                valid &= np.isfinite([field.x, field.y, field.spacing, field.shifts.sum()]).all()
        except (KeyError, TypeError, ValueError):
            valid = False
        if not valid:
            raise InputError("The transform is not valid.")
        return cls(matrix, field)
