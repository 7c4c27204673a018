"""Farkas certificates: a weighted sum of constraints that reads ``0 >= 1``.

Each finite limit of a row or a variable is one inequality, ``normal @ x >= limit``. By Farkas'
lemma some have no common point exactly if non-negative weights cancel their normals and leave a
positive limit. The weights that do so form a polyhedron, and the supports of its vertices are the
irreducible infeasible subsystems (Gleeson and Ryan, *Identifying minimally infeasible subsystems
of inequalities*). So one simplex solve gives both the conflict and its proof.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy import linalg, sparse

from multiagentic.solvers.arrays import Bools, Floats, Ints, Matrix
from multiagentic.solvers.certificates import Certificate
from multiagentic.solvers.clock import Clock
from multiagentic.solvers.interface import Status
from multiagentic.solvers.problems import LinearProgram
from multiagentic.solvers.registry import named
from multiagentic.solvers.scaling import run_backend

_CANCELS = 1e-9  # of the terms in a column
_CONTRADICTS = 1e-12  # of the terms in the limit
_MOST_CELLS = 4_000_000  # in the dense matrix whose rank shows irreducibility


@dataclass(frozen=True, eq=False)
class Limits:
    """Some of a program's finite limits. Positions count the rows and then the variables."""

    program: LinearProgram
    position: Ints
    is_upper: Bools

    @classmethod
    def every(cls, program: LinearProgram) -> Self:
        lower, upper = _both_sides(program)
        position, side = np.nonzero(np.isfinite(np.column_stack([lower, upper])))
        return cls(program, position, side == 1)

    def __len__(self) -> int:
        return len(self.position)

    def subset(self, kept: Bools | Ints) -> Self:
        return type(self)(self.program, self.position[kept], self.is_upper[kept])

    @property
    def is_row(self) -> Bools:
        return self.position < len(self.program.row_lower)

    @property
    def values(self) -> Floats:
        lower, upper = _both_sides(self.program)
        return np.where(self.is_upper, upper[self.position], lower[self.position])

    def inequalities(self) -> tuple[Matrix, Floats]:
        """``G`` and ``h`` of ``G @ x >= h``."""
        identity = sparse.eye_array(len(self.program.c))
        normals = sparse.vstack([sparse.csr_array(self.program.A), identity], format="csr")
        sign = np.where(self.is_upper, -1.0, 1.0)
        return sparse.diags_array(sign) @ normals[self.position], sign * self.values

    def subprogram(self) -> LinearProgram:
        """The program with these limits alone, and no objective."""
        m, n = self.program.A.shape
        lower, upper = np.full(m + n, -np.inf), np.full(m + n, np.inf)
        lower[self.position[~self.is_upper]] = self.values[~self.is_upper]
        upper[self.position[self.is_upper]] = self.values[self.is_upper]
        return self.program._without_objective()._with(
            row_lower=lower[:m], row_upper=upper[:m], lower=lower[m:], upper=upper[m:]
        )


def find_multipliers(limits: Limits, clock: Clock) -> tuple[Limits, Floats] | None:
    """Limits that conflict and their weights, if there are some that pass the check."""
    if not len(limits):
        return None
    G, h = limits.inequalities()
    norms = abs(G).max(axis=1).toarray().ravel()
    norms[norms == 0] = 1.0
    sizes = np.abs(h / norms)
    unit = np.median(sizes[sizes > 0]) if sizes.any() else 1.0
    A = sparse.vstack([G.T, sparse.csr_array(h[None] / unit)]) @ sparse.diags_array(1 / norms)
    targets = np.r_[np.zeros(G.shape[1]), 1.0]
    weights = np.where(limits.is_row, 1.0, 0.01)  # few rows matter more than few bounds
    alternative = LinearProgram(weights, A_eq=A, b_eq=targets)
    if not alternative._coefficients.row_norms.max() < 1e15:  # more than HiGHS takes
        return None
    (simplex,) = named("highs")
    report = run_backend(simplex, alternative, clock)
    vertex = report.x
    if report.status != Status.OPTIMAL or vertex is None:
        return None
    for noise in (1e-9, 1e-13, 0.0):
        support = vertex > noise * vertex.max()
        conflict, multipliers = limits.subset(support), (vertex / norms)[support]
        multipliers /= multipliers.max()
        if check_multipliers(conflict, multipliers):
            return conflict, multipliers
    return None


def check_multipliers(limits: Limits, multipliers: Floats) -> Certificate:
    """Add up the weighted limits, with no solver."""
    G, h = limits.inequalities()
    terms = abs(G).T @ np.abs(multipliers)
    residual = (np.abs(G.T @ multipliers) / np.where(terms > 0, terms, 1.0)).max()
    total = float(h @ multipliers)
    # The contradiction must stand clear of what the uncancelled terms could make up.
    is_contradiction = total > max(_CONTRADICTS, 100 * residual) * (np.abs(h) @ np.abs(multipliers))
    ok = (multipliers >= 0).all() and residual <= _CANCELS and is_contradiction
    detail = (
        f"the weighted limits add up to 0 >= {total:.6g}, with the variables cancelling to "
        f"{residual:.1e}"
    )
    return Certificate(bool(ok), "infeasibility", detail)


def is_irreducible(limits: Limits, multipliers: Floats) -> bool:
    """Whether the normals have no other dependence, so that without any one the rest can be met."""
    G = sparse.diags_array(multipliers) @ limits.inequalities()[0]
    bounded = limits.position[~limits.is_row] - len(limits.program.row_lower)
    if len(np.unique(bounded)) < len(bounded):
        return len(limits) == 2  # one variable's own bounds cross
    rows = G[np.flatnonzero(limits.is_row)]
    unbounded = np.setdiff1d(rows.indices[rows.data != 0], bounded)
    if not len(unbounded):
        return bool(rows.shape[0] == 1)
    if rows.shape[0] * len(unbounded) > _MOST_CELLS:
        return False
    dense = rows[:, unbounded].toarray()
    dense /= np.abs(dense).max(axis=0)
    sizes = np.abs(dense).max(axis=1, keepdims=True)
    singular_values = linalg.svdvals(dense / np.where(sizes > 0, sizes, 1.0))
    return bool((singular_values > _CANCELS * singular_values[0]).sum() == len(dense) - 1)


def _both_sides(program: LinearProgram) -> tuple[Floats, Floats]:
    return np.r_[program.row_lower, program.lower], np.r_[program.row_upper, program.upper]
