"""The billiard walk: set up once, in coordinates where its body is round, and then drawn from."""

import numpy as np

from multiagentic.solvers.arrays import Bools, Floats
from multiagentic.solvers.errors import InputError
from multiagentic.solvers.threads import one_thread
from multiagentic.solvers.walk.geometry import john_ellipsoid

MAX_DIMENSION = 500
MAX_CELLS = 5 * 10**7
_WARM_UP_CHUNKS = (2, 3, *[6] * 10)  # in each round
_FLIGHT = 2.0  # the mean time in flight, in which a free point would cross that many deviations


class BilliardWalk:
    """Uniform on ``A @ x < b`` or, with a ``norm``, on that cone within the unit box or ball.

    The set-up uses a seed of its own, and nothing adapts after it.
    """

    def __init__(self, A: Floats, b: Floats, *, interior: Floats, norm: str | None = None) -> None:
        self.A, self.b = A, b
        self.norm = norm
        self.dimension = A.shape[1]
        require_size(*A.shape)
        with one_thread():
            x = interior
            if norm is not None:
                A = np.vstack([A, np.eye(self.dimension), -np.eye(self.dimension)])
                b = np.r_[b, np.ones(2 * self.dimension)]
                x = x / np.abs(x).max() / 2 if x.any() else x
            centre, L = john_ellipsoid(A, b, x)
            self._origin = centre if norm is None else np.zeros(self.dimension)
            if norm == "ball":  # the box only stood in for it
                shrink = 1 / max(1.0, 1.2 * float(np.linalg.norm(centre)))
                A, b = self.A, self.b
                centre = shrink * centre
                L = L * min(shrink, 2 / np.sqrt(self.dimension) / np.linalg.norm(L, 2))
            self.centre = centre
            self._rows, self._limits = A, b - A @ self._origin
            self._in_working_set = np.zeros(len(b), dtype=bool)
            self._set_coordinates(L / 2)
            self._warm_up(np.random.default_rng(0))

    @property
    def factor(self) -> Floats:
        """Roughly a factor of the draws' covariance."""
        return self._L

    def draw(self, count: int, rng: np.random.Generator, start: Floats) -> tuple[Floats, int]:
        """The next ``count`` points of a chain, and how many of its moves were rejected."""
        radii = self._radii(count, rng)
        return self._move(
            start, self._velocities(count, rng), radii, np.zeros_like(self._in_working_set)
        )

    def _radii(self, count: int, rng: np.random.Generator) -> Floats:
        """The norms of uniform points of a cone; none for a polytope."""
        return np.asarray(rng.random(0 if self.norm is None else count) ** (1 / self.dimension))

    def _velocities(self, count: int, rng: np.random.Generator) -> Floats:
        return rng.standard_normal((count, self.dimension)) * (
            _FLIGHT * (0.5 + rng.random((count, 1)))
        )

    def _move(
        self, start: Floats, velocities: Floats, radii: Floats, blocked: Bools
    ) -> tuple[Floats, int]:
        from multiagentic.solvers.walk._kernels import billiard_moves

        out = np.empty_like(velocities)
        z = self._inverse @ (start - self._origin)
        A, b, gram = self._working_rows
        all_rows, limits = self._all_rows
        rejected = billiard_moves(
            A,
            b,
            gram,
            all_rows,
            limits,
            self._L,
            self.norm == "ball",
            z,
            velocities,
            radii,
            out,
            blocked,
        )
        return out + self._origin, rejected

    def _set_coordinates(self, L: Floats) -> None:
        """Take new coordinates, and put the faces nearest the centre in the working set."""
        rows = self._rows @ L
        lengths = np.linalg.norm(rows, axis=1)
        self._L, self._inverse = np.ascontiguousarray(L), np.linalg.inv(L)
        self._all_rows = np.ascontiguousarray(rows.T / lengths), self._limits / lengths
        if not self._in_working_set.any():
            distances = (self._limits - self._rows @ (self.centre - self._origin)) / lengths
            self._in_working_set[np.argsort(distances)[: 10 + 5 * self.dimension]] = True
        self._load_working_set()

    def _load_working_set(self) -> None:
        from multiagentic.solvers.walk._kernels import MOST_ROWS

        working = np.flatnonzero(self._in_working_set)[:MOST_ROWS]
        A = np.ascontiguousarray(self._all_rows[0][:, working].T)
        self._working_rows = A, self._all_rows[1][working], A @ np.vstack([A, self._L]).T

    def _warm_up(self, rng: np.random.Generator) -> None:
        """Rows that reject moves join the working set, and the draws' covariance sets the shape."""
        x = self.centre
        size = 20 + self.dimension
        for chunks in _WARM_UP_CHUNKS:
            seen = []
            rejected = 0
            for _ in range(chunks):
                blocked = np.zeros_like(self._in_working_set)
                radii = self._radii(size, rng)
                points, failed = self._move(x, self._velocities(size, rng), radii, blocked)
                x = points[-1]
                rejected += failed
                seen.append(points)
                if (blocked & ~self._in_working_set).any():
                    self._in_working_set |= blocked
                    self._load_working_set()
            points = np.concatenate(seen)
            if rejected > len(points) / 2:  # too few moves to learn a shape from
                self._set_coordinates(self._L / 1.5)
                continue
            z = (points - points.mean(axis=0)) @ self._inverse.T
            variances, axes = np.linalg.eigh(z.T @ z / len(z))
            usual = np.median(variances)  # spread within sampling noise is shrunk toward this
            noise = (1 + np.sqrt(2 * self.dimension / len(z))) ** 2
            shrunk = np.where(
                (variances > noise * usual) | (variances < usual / noise**1.5),
                variances,
                np.sqrt(variances * usual),
            )
            self.centre = points.mean(axis=0)
            self._set_coordinates(self._L @ (axes * np.sqrt(np.maximum(shrunk, 1e-4 * usual))))
            is_round = shrunk.max() < 4 and shrunk.min() > 0.2
            if chunks == 6 and is_round and rejected < len(z) / 6:
                break


def require_size(rows: int, d: int) -> None:
    if not 1 <= d <= MAX_DIMENSION or rows * d > MAX_CELLS:
        raise InputError(
            f"the walk takes 1 to {MAX_DIMENSION} dimensions and {MAX_CELLS:,} cells, not "
            f"{rows:,} rows of {d:,}"
        )
