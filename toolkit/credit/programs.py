"""The programs behind the least core and the nucleolus, on arrays and in profit terms.

A row ``(S, f)`` with value ``v`` asks ``x(S) + f * e >= v``. A coalition has ``f = 1``. A floor
under one player's payoff has ``f = 0``, and ``e >= 0`` is the empty coalition with ``f = 1``.

Each program is posed around the best point so far and in units of the remaining error. Its
answer is polished by solving the rows with positive duals as equations, and the process repeats
until only rounding is left. So every backend, first-order ones too, gives the same answer at any
scale of values.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy import linalg
from scipy.linalg import lapack

from multiagentic.models.games.characteristic import CharacteristicFunction, largest
from multiagentic.models.games.span import Span
from multiagentic.solvers import LinearProgram, QuadraticProgram, Solution, Status, generate_rows
from multiagentic.solvers.arrays import Bools, Floats
from multiagentic.solvers.errors import SolverError
from multiagentic.solvers.registry import solver_for

PRECISION = 1e-13  # relative to `magnitude`
_FREE = (-np.inf, np.inf)
_POSITIVE_DUAL = 1e-7
_FAR = 1e5  # rows with more slack than this, in working units, are drawn in to it
_REFINEMENTS = 8


class CoalitionConstraints:
    """A growing set of distinct rows."""

    def __init__(self, n: int) -> None:
        self.matrix: Bools = np.empty((0, n + 1), dtype=bool)
        self.values: Floats = np.empty(0)
        self._seen: set[tuple[bytes, float]] = set()

    def add(self, coalitions: Bools, values: Floats, subsidized: bool | Bools = True) -> slice:
        """Returns the place of the rows that were new."""
        matrix = np.empty((len(values), self.matrix.shape[1]), dtype=bool)
        matrix[:, :-1], matrix[:, -1] = coalitions, subsidized
        packed = np.packbits(matrix, axis=1)
        keys = zip(
            packed.view(f"V{packed.shape[1]}").ravel().tolist(), values.tolist(), strict=True
        )
        new = {key: i for i, key in enumerate(keys) if key not in self._seen}
        self._seen.update(new)
        start, places = len(self.values), list(new.values())
        self.matrix = np.concatenate([self.matrix, matrix[places]])
        self.values = np.concatenate([self.values, values[places]])
        return slice(start, None)

    def select(self, kept: Bools) -> "CoalitionConstraints":
        chosen = CoalitionConstraints(self.matrix.shape[1] - 1)
        chosen.add(self.coalitions[kept], self.values[kept], self.subsidized[kept])
        return chosen

    @property
    def coalitions(self) -> Bools:
        return self.matrix[:, :-1]

    @property
    def subsidized(self) -> Bools:
        return self.matrix[:, -1]

    def shortfalls(self, x: Floats, level: float, place: slice | Bools = slice(None)) -> Floats:
        return np.asarray(self.values[place] - self.matrix[place] @ np.append(x, level))


@dataclass(frozen=True, eq=False)
class Level:
    """The least largest deficit, a point that has it, and the span that all such points share."""

    x: Floats
    level: float
    span: Span
    solver: str


def magnitude(worth: CharacteristicFunction, x: Floats, level: float) -> float:
    """The size of the numbers in a tight row, which sets what counts as rounding."""
    size = float(np.abs(x).sum()) + abs(level)
    if worth.grand == 0:  # payoffs and level may all be zero, but for rounding
        values = np.abs(worth.anchors()[1])
        size += float(np.median(values[values > 0])) if values.any() else 0.0
    return size


def tidy(x: Floats, size: float) -> Floats:
    """Rounding noise around zero becomes zero."""
    return np.where(np.abs(x) <= 1e-2 * PRECISION * size, 0.0, x)


def lowest_level(
    worth: CharacteristicFunction,
    span: Span,
    x: Floats,
    rows: CoalitionConstraints,
    solver: str | None,
) -> Level | None:
    """Minimize the largest deficit outside ``span``, keeping the payoffs of ``x`` on it.

    Violated coalitions join ``rows``. Returns ``None`` if the deficit can fall without limit.
    """
    rows.add(*worth.promising(x, worth.first_batch, -np.inf, span))
    deficits = rows.shortfalls(x, 0.0)[rows.subsidized]
    if not len(deficits):
        return None
    level = float(deficits.max())
    unit = max(level - float(deficits.min()), rows.shortfalls(x, level).max())
    if unit < 1e-6 * magnitude(worth, x, level):  # a flat start says nothing about the scale
        unit = magnitude(worth, x, level)
    unit = unit or 1.0
    for _ in range(_REFINEMENTS):
        solution = _solve_around(worth, span, x, level, unit, rows, solver)
        if solution.status == Status.UNBOUNDED:
            return None
        step, weights = _optimal(solution).x, -solution.duals[len(span.rows) :]
        x, level = x + unit * (span.null @ (step[:-1] @ span.null)), level + unit * step[-1]
        # A row with a positive dual is tight at every optimum. One that is merely tight at this
        # optimum need not be, and settling it is the classic error on degenerate games.
        slack = -rows.shortfalls(x, level)[: len(weights)] / unit
        binding = np.zeros(len(rows.values), dtype=bool)
        binding[: len(weights)] = weights > np.clip(slack, _POSITIVE_DUAL, 1e-2 / len(weights))
        x, level, settled = _polish(rows, binding, span, x, level)
        x, level = tidy(x, unit), float(tidy(np.array(level), unit))
        error = np.abs(rows.shortfalls(x, level, binding)).max()
        tolerance = PRECISION * magnitude(worth, x, level)
        rows.add(*worth.worst(x, 2 * worth.n, level + tolerance, span))
        error = max(error, rows.shortfalls(x, level).max())
        if error <= tolerance:
            return Level(x, level, settled, solution.solver)
        unit = error
    if (
        error <= 1e3 * tolerance
    ):  # an ill-conditioned vertex; still well inside what verify() allows
        return Level(x, level, settled, solution.solver)
    raise SolverError(f"{solution.solver} left an error of {error:.1e}; try another solver")


def nearest_zero(
    worth: CharacteristicFunction, face: Level, rows: CoalitionConstraints, solver: str | None
) -> Floats:
    """The payoffs of least Euclidean norm among those that reach the level."""
    null, unit = face.span.null, float(np.abs(face.x).sum())
    if not face.span.freedom or not unit:
        return face.x
    rows = rows.select(face.span.excludes(rows.coalitions))

    def build(A: Floats, b: Floats) -> LinearProgram:
        return QuadraticProgram(
            np.eye(A.shape[1]), face.x @ null / unit, A_ub=A, b_ub=b, bounds=_FREE
        )

    if solver_for("qp", solver) is not None:  # it finds the rows; the active set gives the digits
        _solve_on(worth, face, unit, rows, build, solver, 1e-7)
    step = _optimal(_solve_on(worth, face, unit, rows, build, None, PRECISION)).x
    return np.asarray(face.x + unit * (null @ step))


def payoff_ranges(
    worth: CharacteristicFunction, face: Level, rows: CoalitionConstraints, solver: str | None
) -> Floats:
    """Each player's least and greatest payoff among those that reach the level."""
    ranges = np.column_stack([face.x, face.x])
    unit = magnitude(worth, face.x, face.level) or 1.0
    rows = rows.select(face.span.excludes(rows.coalitions))
    for player in np.flatnonzero(face.span.excludes(np.eye(worth.n, dtype=bool))):
        for side, sign in enumerate((1.0, -1.0)):

            def build(
                A: Floats, b: Floats, cost: Floats = sign * face.span.null[player]
            ) -> LinearProgram:
                return LinearProgram(cost, A_ub=A, b_ub=b, bounds=_FREE)

            solution = _solve_on(worth, face, unit, rows, build, solver, 1e-10)
            unbounded = solution.status == Status.UNBOUNDED
            ranges[player, side] += (
                sign * unit * (-np.inf if unbounded else _optimal(solution).objective)
            )
    return ranges


def carried_over(rows: CoalitionConstraints, found: Level, most: int) -> CoalitionConstraints:
    """The rows for the next level: floors, and the ``most`` unsettled rows with least slack."""
    free = found.span.excludes(rows.coalitions)
    kept = free & ~rows.subsidized
    kept[
        largest(np.where(free & rows.subsidized, rows.shortfalls(found.x, 0.0), -np.inf), most)
    ] = True
    return rows.select(kept)


def _solve_around(
    worth: CharacteristicFunction,
    span: Span,
    x: Floats,
    level: float,
    unit: float,
    rows: CoalitionConstraints,
    solver: str | None,
) -> Solution:
    def scaled(place: slice) -> tuple[Floats, Floats]:
        room = np.minimum(-rows.shortfalls(x, level, place) / unit, _FAR)
        return np.negative(rows.matrix[place], dtype=np.float64), room

    def separate(step: Floats) -> tuple[Floats, Floats]:
        floor = level + unit * (step[-1] + 1e-9)
        return scaled(rows.add(*worth.promising(x + unit * step[:-1], 2 * worth.n, floor, span)))

    A, b = scaled(slice(None))
    fixed = np.zeros((len(span.rows), worth.n + 1))
    fixed[:, :-1] = span.rows
    cost = np.append(np.zeros(worth.n), 1.0)
    # The equalities go first, so that generated rows line up with `rows` in the duals.
    program = LinearProgram(cost, A_eq=fixed, b_eq=np.zeros(len(fixed)), bounds=_FREE).with_rows(
        A, b
    )
    return generate_rows(program, separate, solver=solver)


def _solve_on(
    worth: CharacteristicFunction,
    face: Level,
    unit: float,
    rows: CoalitionConstraints,
    build: Callable[[Floats, Floats], LinearProgram],
    solver: str | None,
    tolerance: float,
) -> Solution:
    """Solve a program over the face, in the coordinates of its free directions."""
    null = face.span.null

    def scaled(place: slice) -> tuple[Floats, Floats]:
        slack = -rows.shortfalls(face.x, face.level, place) / unit
        return -(rows.coalitions[place] @ null), np.clip(slack, 0.0, _FAR)

    def separate(step: Floats) -> tuple[Floats, Floats]:
        x, floor = face.x + unit * (null @ step), face.level + unit * tolerance
        return scaled(rows.add(*worth.promising(x, 2 * worth.n, floor, face.span)))

    return generate_rows(build(*scaled(slice(None))), separate, solver=solver, tolerance=tolerance)


def _polish(
    rows: CoalitionConstraints, binding: Bools, span: Span, x: Floats, level: float
) -> tuple[Floats, float, Span]:
    """Move as little as makes the binding rows tight; also returns the span with them in it."""
    n, coalitions = len(x), rows.coalitions[binding]
    residual = rows.shortfalls(x, level, binding)
    if len(coalitions) == span.freedom + 1:  # usually a vertex, which one LU factorization settles
        system = np.zeros((n + 1, n + 1), order="F")
        system[: len(coalitions)], system[len(coalitions) :, :-1] = rows.matrix[binding], span.rows
        factors, _, step, singular = lapack.dgesv(
            system, np.append(residual, np.zeros(len(span.rows)))
        )
        if not singular and lapack.dgecon(factors, n)[0] > 1e-10:
            everything = Span(np.eye(n, dtype=bool), np.empty((n, 0)))
            return x + step[:-1], level + step[-1], everything
    system = np.column_stack([coalitions @ span.null, rows.subsidized[binding]])
    step = linalg.lstsq(system, residual, cond=1e-10, check_finite=False, lapack_driver="gelsy")[0]
    return x + span.null @ step[:-1], level + step[-1], span.including(coalitions)


def _optimal(solution: Solution) -> Solution:
    if solution.status != Status.OPTIMAL:
        raise SolverError(
            f"{solution.solver} ended with status {solution.status}. {solution.message}"
        )
    return solution
