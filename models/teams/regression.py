"""Observed scores as a linear model of the subsets that played, and its normal equations."""

import dataclasses
import functools
import warnings
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import linalg, sparse
from scipy.sparse.linalg import LinearOperator, cg

from multiagentic.models.teams.interactions import Interactions
from multiagentic.models.teams.lineups import Lineups, incidence
from multiagentic.solvers import ResultWarning
from multiagentic.solvers.arrays import Floats, Ints

DENSE_UP_TO = 1200  # coefficients


@dataclass(frozen=True, eq=False)
class Regression:
    """Row scores are ``rows @ (terms @ coefficients)``.

    ``terms`` has a row for each lineup and one more that stands for the home advantage. ``blocks``
    gives each coefficient's order, or 0 for those named in ``fixed``, which come first and are not
    shrunk: ``home``, and the mean weight of a ``player`` and of a ``pair``. With ``wins``, a score
    is 1, 0 or a half, and the model gives its log-odds.
    """

    lineups: Lineups
    rows: Any
    terms: Any
    blocks: Ints
    fixed: tuple[str, ...]
    codes: tuple[Ints, ...]
    y: Floats
    weights: Floats
    wins: bool

    @staticmethod
    def of(
        lineups: Lineups, order: int, y: Floats, weights: Floats, home: Floats, wins: bool
    ) -> "Regression":
        sizes, columns = lineups.sizes, {}
        if home.any():
            columns["home"] = np.append(0.0 * sizes, 1.0)
        if len(lineups.sides) == 1:  # so that players are shrunk toward their mean, and not 0
            columns["player"] = np.append(sizes, 0.0)
            if order > 1 and len(np.unique(sizes)) > 1:
                columns["pair"] = np.append(sizes * (sizes - 1) / 2, 0.0)
        parts, codes = zip(*(incidence(lineups.members, k + 1) for k in range(order)), strict=True)
        subsets = sparse.hstack(parts, format="csr")
        subsets.resize(len(sizes) + 1, subsets.shape[1])
        common = sparse.csr_array(np.reshape([*columns.values()], (-1, len(sizes) + 1)).T)
        rows = sparse.hstack([lineups.signs, sparse.csr_array(home[:, None])], format="csr")
        blocks = np.repeat(np.arange(order + 1), [len(columns), *map(len, codes)])
        terms = sparse.hstack([common, subsets], format="csr")
        return Regression(lineups, rows, terms, blocks, tuple(columns), codes, y, weights, wins)

    @functools.cached_property
    def X(self) -> Any:
        return self.rows @ self.terms

    @property
    def use(self) -> Floats:
        """The total weight of each lineup's rows."""
        return np.asarray(abs(self.rows).T @ self.weights)[:-1]

    def subset(self, kept: Any) -> "Regression":
        """Some rows; a term that they never hold is then shrunk to 0."""
        return dataclasses.replace(
            self, rows=self.rows[kept], y=self.y[kept], weights=self.weights[kept]
        )

    def predict(self, coefficients: Floats) -> Floats:
        return np.asarray(self.rows @ (self.terms @ coefficients))

    def pull(self, residuals: Floats) -> Floats:
        """``X.T @ residuals``."""
        terms, rows = self._transposed
        return np.asarray(terms @ (rows @ residuals))

    def losses(self, predicted: Floats) -> Floats:
        """Each row's weighted squared error, or its deviance."""
        if self.wins:
            return np.asarray(2 * self.weights * (np.logaddexp(0, predicted) - self.y * predicted))
        return self.weights * (predicted - self.y) ** 2

    def model(self, coefficients: Floats) -> tuple[Interactions, float]:
        """The interactions, and the home advantage."""
        fixed, n = dict(zip(self.fixed, coefficients, strict=False)), self.lineups.n
        parts = [coefficients[self.blocks == k + 1] for k in range(len(self.codes))]
        parts[0] = parts[0] + fixed.get("player", 0.0)
        found = Interactions.from_blocks(n, self.codes, parts)
        if "pair" in fixed:
            found = dataclasses.replace(found, pairs=found.pairs + fixed["pair"] * (1 - np.eye(n)))
        return found, float(fixed.get("home", 0.0))

    def within_teams(self) -> Any:
        """The sparse matrix that turns coefficients into within-team Shapley values."""
        members, use, sizes = self.lineups.members, self.use, self.lineups.sizes
        shares = sparse.csr_array((members * use[:, None]).T / (members.T @ use)[:, None])
        common = {"home": 0.0 * sizes, "player": 1.0 + 0 * sizes, "pair": (sizes - 1) / 2}
        columns = [sparse.csr_array((shares @ common[name])[:, None]) for name in self.fixed]
        for k, codes in enumerate(self.codes, 1):
            players = (codes[:, None] // self.lineups.n ** np.arange(k) % self.lineups.n).ravel()
            terms, played = (
                np.repeat(np.arange(len(codes)), k),
                use @ self.terms[:-1, self.blocks == k],
            )
            cells = played[terms] / (k * (members.T @ use)[players]), (players, terms)
            columns.append(sparse.csr_array(cells, (self.lineups.n, len(codes))))
        return sparse.hstack(columns, format="csr")

    @functools.cached_property
    def _transposed(self) -> tuple[Any, Any]:
        return self.terms.T.tocsr(), self.rows.T.tocsr()


class Normal:
    """Solves ``(X.T W X + diag(penalties)) x = b``: directly, or by conjugate gradients."""

    def __init__(self, data: Regression, weights: Floats) -> None:
        self.data, self.weights, self.gram = data, weights, None
        if len(data.blocks) <= DENSE_UP_TO:
            linked = data.rows.T @ (data.rows * weights[:, None]).tocsr()
            self.gram = (data.terms.T.tocsr() @ (linked.T @ data.terms)).toarray()
            self.diagonal = self.gram.diagonal()
        else:  # no term is on both sides of a row, so the squares separate
            self.diagonal = data.terms.power(2).T @ (data.rows.power(2).T @ weights)

    def solve(self, penalties: Floats, b: Floats, start: Floats | None, tolerance: float) -> Floats:
        if self.gram is not None:
            matrix = self.gram.copy()
            matrix.flat[:: len(matrix) + 1] += penalties
            factor = linalg.cho_factor(matrix.T, overwrite_a=True, check_finite=False)
            return np.asarray(linalg.cho_solve(factor, b, check_finite=False))
        shape, data, scale = (len(b), len(b)), self.data, 1 / (self.diagonal + penalties)

        def product(x: Floats) -> Floats:
            return data.pull(self.weights * data.predict(x)) + penalties * x

        start = np.zeros(len(b)) if start is None else start
        step, unfinished = cg(
            LinearOperator(shape, product, dtype=float),
            b - product(start),
            rtol=tolerance,
            maxiter=round(-500 * np.log10(tolerance)),
            M=sparse.diags_array(scale),
        )
        if unfinished and tolerance < 1e-6:
            warnings.warn("the fit stopped short; a larger ridge would converge", ResultWarning, 2)
        return np.asarray(start + step)
