"""The second-order model whose pair weights are ``F[i] @ G[j] + F[j] @ G[i]``.

It has ``2 * rank`` numbers a player, and so predicts pairs that never played together. The penalty
on ``F`` and ``G`` amounts to one on the pair matrix's nuclear norm. The objective is not convex;
the descent starts from the leading eigenvectors of the first-order fit's residual pairs.
"""

import dataclasses

import numpy as np
from scipy import optimize, sparse, special

from multiagentic.models.teams.interactions import Interactions
from multiagentic.models.teams.regression import LineupRegression
from multiagentic.solvers.arrays import Floats, Ints
from multiagentic.solvers.results import warn
from multiagentic.teams.ridge import FOLDS, WarmStartedRidge, grouped_folds


class LowRankFit:
    """``data`` is a first-order regression, and ``strength`` the ridge on its players."""

    def __init__(self, data: LineupRegression, rank: int, strength: float) -> None:
        ridge = WarmStartedRidge(data)
        self.data = data
        self.linear = ridge.fit(np.array([strength]))
        self.penalties = ridge.penalties(np.array([strength]))
        self.members = sparse.vstack([data.lineups.members, np.zeros((1, data.lineups.n))], "csr")
        self.members_transposed = self.members.T.tocsr()
        self.factors = np.zeros((2, data.lineups.n, rank))
        self.hessian_diagonal = ridge.hessian(self.linear).diagonal
        lineup_gradient = -(data.rows.T @ self._loss_gradient(data.predict(self.linear)))
        residual = (self.members_transposed @ (self.members * lineup_gradient[:, None])).toarray()
        np.fill_diagonal(residual, 0)
        self.eigenvalues, self.eigenvectors = np.linalg.eigh(residual)

    @property
    def max_strength(self) -> float:
        """The strength above which every pair weight is 0."""
        return float(np.abs(self.eigenvalues).max())

    def predict(self, data: LineupRegression) -> Floats:
        return self._scores(data, self.linear, self.factors)[0]

    def fit(self, strength: float, tolerance: float) -> bool:
        """Descend from the last fit; whether that converged."""
        data = self.data
        linear_count = len(self.linear)
        _, n, rank = self.factors.shape
        positive, negative = self.eigenvectors[:, ::-1][:, :rank], self.eigenvectors[:, :rank]
        player_curvature = self.hessian_diagonal[-n:]
        size = np.sqrt(self.max_strength / player_curvature.sum())  # of a factor that matters
        start = self.factors + 0.3 * size * np.array([positive + negative, positive - negative])
        pair_scale = np.repeat(1 / np.sqrt(strength + player_curvature * size**2), rank)
        scale = np.r_[1 / np.sqrt(self.hessian_diagonal + self.penalties), pair_scale, pair_scale]
        unit = np.sqrt(data.losses(self.predict(data)).sum()) or 1.0

        def objective(scaled: Floats) -> tuple[float, Floats]:
            x = scaled * scale * unit
            linear, factors = x[:linear_count], x[linear_count:].reshape(2, n, rank)
            predicted, sums = self._scores(data, linear, factors)
            row_gradient = self._loss_gradient(predicted)
            lineup_gradient = data.rows.T @ row_gradient
            own = (self.members_transposed @ lineup_gradient)[:, None]
            pairs = [
                self.members_transposed @ (lineup_gradient[:, None] * sums[k]) - own * factors[k]
                for k in (1, 0)
            ]
            gradient = np.r_[
                data.transposed_product(row_gradient) + self.penalties * linear,
                (pairs + strength * factors).ravel(),
            ]
            value = (
                data.losses(predicted).sum()
                + self.penalties @ linear**2
                + strength * (factors**2).sum()
            )
            return value / unit**2, 2 * gradient * scale / unit

        options = {"ftol": tolerance, "gtol": 0, "maxiter": 2000}
        first = np.r_[self.linear, start.ravel()] / scale / unit
        found = optimize.minimize(objective, first, jac=True, method="L-BFGS-B", options=options)
        x = found.x * scale * unit
        self.linear, self.factors = x[:linear_count], x[linear_count:].reshape(2, n, rank)
        return bool(found.status != 1)

    def _scores(
        self, data: LineupRegression, linear: Floats, factors: Floats
    ) -> tuple[Floats, list[Floats]]:
        sums = [self.members @ factor for factor in factors]
        pairs = np.einsum("lr,lr->l", *sums) - self.members @ np.einsum("ir,ir->i", *factors)
        return data.rows @ (data.terms @ linear + pairs), sums

    def _loss_gradient(self, predicted: Floats) -> Floats:
        """Half the loss's derivative in each row's prediction."""
        expected = special.expit(predicted) if self.data.wins else predicted
        return np.asarray(self.data.weights * (expected - self.data.y))


def choose_strength(
    data: LineupRegression, rank: int, player_strength: float, games: Ints, rng: np.random.Generator
) -> tuple[float, float]:
    """Halve the strength while the held-out loss falls. Returns it, and that loss."""
    parts = [
        (LowRankFit(data.subset(~out), rank, player_strength), data.subset(out))
        for out in grouped_folds(games, FOLDS, rng)
    ]

    def loss() -> float:
        return float(
            sum(out.losses(fit.predict(out)).sum() for fit, out in parts) / data.weights.sum()
        )

    strength = max(fit.max_strength for fit, _ in parts)
    least = loss()
    best = np.inf
    for _ in range(20 if strength > 0 else 0):
        strength /= 2
        for fit, _ in parts:
            fit.fit(strength, 1e-5)
        found = loss()
        if found >= least:
            break
        best, least = strength, found
    return best, least


def fit_low_rank(
    data: LineupRegression, rank: int, strengths: Floats
) -> tuple[Interactions, float]:
    fit = LowRankFit(data, rank, strengths[0])
    if strengths[-1] < fit.max_strength and not fit.fit(strengths[-1], 1e-7):
        warn("the low-rank fit stopped short; try a larger ridge")
    model, home = data.model(fit.linear)
    half = fit.factors[0] @ fit.factors[1].T
    np.fill_diagonal(half, 0)
    return dataclasses.replace(model, pairs=half + half.T), home
