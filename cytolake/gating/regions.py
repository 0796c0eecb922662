"""The shapes of gates, in the coordinates of their axes."""

from dataclasses import dataclass

import numpy as np

from cytolake.errors import InputError

MOST_VERTICES = 10_000
Numbers = tuple[float, ...]


@dataclass(frozen=True)
class Box:
    """A range, rectangle or quadrant: from each low, up to but not including each high."""

    lows: Numbers
    highs: Numbers

    def __post_init__(self) -> None:
        if not all(low <= high for low, high in zip(self.lows, self.highs, strict=True)):
            raise InputError("Its lower limit is above its upper one. Swap them.")

    @property
    def dimensions(self) -> int:
        return len(self.lows)

    def judge(self, values: np.ndarray, axes: np.ndarray, out: np.ndarray) -> None:
        from cytolake.kernels.geometry import in_box

        in_box(values, axes, np.array(self.lows, float), np.array(self.highs, float), out)

    def outline(self) -> np.ndarray:
        """(points, 2) on the first two axes. An open side is infinite, as is a range's height."""
        (left, bottom), (right, top) = (*self.lows, -np.inf)[:2], (*self.highs, np.inf)[:2]
        return np.array([(left, bottom), (right, bottom), (right, top), (left, top)])


@dataclass(frozen=True)
class Polygon:
    vertices: tuple[Numbers, ...]
    dimensions = 2

    def __post_init__(self) -> None:
        if not 3 <= len(self.vertices) <= MOST_VERTICES or {*map(len, self.vertices)} != {2}:
            raise InputError(f"A polygon needs 3 to {MOST_VERTICES:,} vertices of two coordinates.")

    def judge(self, values: np.ndarray, axes: np.ndarray, out: np.ndarray) -> None:
        from cytolake.kernels.geometry import in_polygon

        in_polygon(values, axes, self.outline(), out)

    def outline(self) -> np.ndarray:
        return np.array(self.vertices, float)


@dataclass(frozen=True)
class Ellipsoid:
    """The points within a Mahalanobis distance of 1 from the centre."""

    centre: Numbers
    covariance: tuple[Numbers, ...]

    def __post_init__(self) -> None:
        sizes = {len(self.covariance), *map(len, self.covariance)}
        if self.dimensions < 2 or sizes != {self.dimensions}:
            raise InputError("An ellipsoid needs two or more axes, and a square matrix to match.")
        matrix = np.array(self.covariance)
        # ISAC's own example has an asymmetric matrix that is not definite, but can be inverted.
        if (
            not np.isfinite(matrix).all()
            or np.linalg.det(matrix) == 0
            or (np.allclose(matrix, matrix.T, atol=0) and np.linalg.eigvalsh(matrix)[0] <= 0)
        ):
            raise InputError("The ellipsoid has no width along some direction. Draw it again.")

    @classmethod
    def of(cls, centre: np.ndarray, covariance: np.ndarray) -> "Ellipsoid":
        return cls(tuple(centre.tolist()), tuple(map(tuple, covariance.tolist())))

    @property
    def dimensions(self) -> int:
        return len(self.centre)

    def judge(self, values: np.ndarray, axes: np.ndarray, out: np.ndarray) -> None:
        from cytolake.kernels.geometry import in_ellipsoid

        form = np.linalg.inv(self.covariance)
        in_ellipsoid(values, axes, np.array(self.centre, float), form, out)

    def outline(self) -> np.ndarray:
        """Its shadow on the first two axes."""
        angles = np.linspace(0, 2 * np.pi, 72, endpoint=False)
        matrix = np.array(self.covariance)[:2, :2]
        squares, directions = np.linalg.eigh((matrix + matrix.T) / 2)
        stretch = directions * np.sqrt(np.abs(squares))
        return self.centre[:2] + np.column_stack([np.cos(angles), np.sin(angles)]) @ stretch.T


Region = Box | Polygon | Ellipsoid
