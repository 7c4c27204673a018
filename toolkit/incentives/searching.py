"""Find the best reward with no graph, in a linear model under linear cost (Algorithm 11).

Such an agent spends everything on one node. A reward that is orthogonal to every shift seen so far
either draws out a new action or shows a direction in which none pays.
"""

import warnings
from collections.abc import Callable, Hashable, Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from scipy import stats

from multiagentic.incentives import rewards
from multiagentic.incentives.environment import Sample, observe
from multiagentic.incentives.rewards import Reward
from multiagentic.models.causal.graphs import node_index
from multiagentic.solvers import InputError, ResultWarning, arrays
from multiagentic.solvers.arrays import Floats
from multiagentic.solvers.results import plain_data


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class RewardSearch:
    """``weights`` is the best reward found, and ``interval`` bounds its ``gain`` in the outcome.

    ``tried`` has a row for each pair of episodes: the better sign's ``gain`` with bounds that hold
    for all rows at once, and whether the action was ``new``.
    """

    weights: pd.Series
    gain: float
    interval: tuple[float, float]
    episodes: int
    tried: pd.DataFrame
    notes: tuple[str, ...]

    def to_dict(self) -> dict[str, Any]:
        """The result, for JSON."""
        same = {name: getattr(self, name) for name in ("gain", "interval", "episodes", "notes")}
        return same | {"weights": plain_data(self.weights), "tried": self.tried.to_dict("records")}

    def __repr__(self) -> str:
        low, high = self.interval
        gain = f"{self.gain:.4g}" + f" ({low:.4g} to {high:.4g})" * (low < high)
        first = f"After {self.episodes} episodes, the best reward raises the outcome by {gain}:"
        last = "This assumes a linear model and a linear cost."
        return "\n".join([first, repr(rewards.linear(dict(self.weights))), last, *self.notes])


def search_rewards(
    environment: Callable[[Reward], Any],
    nodes: Iterable[Hashable],
    *,
    reward: Hashable = "R",
    alpha: float = 0.05,
) -> RewardSearch:
    """Deploy two rewards for each of ``nodes``, and keep the one that raised ``reward`` most.

    ``environment`` takes a ``Reward``, and returns a DataFrame of rows or exact means by node.
    On rows, ``alpha`` is the level of the tests for a new action, and of the intervals.
    """
    seen = [node for node in arrays.names(nodes, "nodes") if node != reward]
    if not (n := len(seen)):
        raise InputError("nodes must name something besides the outcome")
    z, strict = stats.norm.isf(arrays.share(alpha, "alpha") / np.array([2 * n, 2 * n * (n + 1)]))
    known, metric, mixer = np.empty((0, n)), np.eye(n), np.random.default_rng(0)
    aims, first, is_corner, is_bent = np.zeros((n, n)), None, False, False
    rows: list[dict[str, Any]] = []
    for k in range(n):
        # A generic direction, in coordinates where the rows are white and actions near orthogonal.
        direction = _orthogonal(mixer.uniform(0.5, 1.5, n), known)
        aim = metric @ direction / np.linalg.norm(metric @ direction)
        up, down = (
            observe(environment, rewards.linear(dict(zip(seen, w, strict=True))), [*seen, reward])
            for w in (aim, -aim)
        )
        shift, error = (up.mean - down.mean) / 2, (up.error + down.error) / 4
        centre, dust = up.mean - shift, 1e-12 * (np.abs(up.mean) + np.abs(down.mean))
        if not k and np.isfinite(up.count):
            metric = _whitener(up, down, n)
            direction = np.asarray(np.linalg.solve(metric, aim), dtype=np.float64)
        # A repeat's shift is orthogonal only up to the error of its first sighting.
        aims[k] = aim
        paid, noise = aims @ shift[:n], np.zeros(n)
        if error.any():
            noise = np.sqrt(2 * abs(np.vecdot(aims @ error[:n, :n], aims)))
        rounding = (np.abs(aims) + 0.01) @ dust[:n]  # a weight that should be 0 is only near it
        if is_new := bool(paid[k] > z * noise[k] + rounding[k]):
            # Under quadratic cost a new shift would be orthogonal to the earlier rewards too.
            is_clear = np.abs(paid) > strict * noise + 1e3 * rounding
            is_corner |= any(is_clear[j] and row["new"] for j, row in enumerate(rows))
            first = first or (centre, np.diag(error))
            allowed = strict * np.sqrt(np.diag(error) + first[1]) + 1e3 * dust.max()
            is_bent |= bool((np.abs(centre - first[0]) > allowed).any())
        known = np.vstack([known, _orthogonal(shift[:n] @ metric if is_new else direction, known)])
        aims[k] *= 1 if shift[n] >= 0 else -1
        gain, margin = abs(shift[n]), z * np.sqrt(error[n, n])
        rows.append({"gain": gain, "low": gain - margin, "high": gain + margin, "new": is_new})
    tried = pd.DataFrame(rows)
    if not len(new := np.flatnonzero(tried["new"])):
        raise InputError("no reward moved the agent by more than the noise; deploy on more rows")
    # An indifferent agent's move is no response to the reward, so on exact means it never counts.
    best = int(tried["gain"].idxmax() if np.isfinite(up.count) else tried["gain"][new].idxmax())
    is_close = np.isfinite(up.count) and (tried["high"][new] >= tried["low"][best]).sum() > 1
    is_round = len(new) > 1 and not is_corner
    doubts = {
        "Another action's gain is within the noise of the best; use more rows.": is_close,
        "Opposite rewards do not cause opposite shifts, so the model is not linear.": is_bent,
        "The responses fit a quadratic cost too, under which a better reward may exist.": is_round,
    }
    notes = [note for note, holds in doubts.items() if holds]
    for note in notes:
        warnings.warn(note, ResultWarning, stacklevel=2)
    return RewardSearch(
        weights=pd.Series(aims[best], node_index(seen), name="weight"),
        gain=float(tried["gain"][best]),
        episodes=2 * n,
        tried=tried,
        notes=tuple(notes),
        interval=(float(tried["low"][best]), float(tried["high"][best])),
    )


def _orthogonal(vector: Floats, known: Floats) -> Floats:
    """The unit vector left after projecting out orthonormal rows, twice against rounding."""
    for _ in range(2):
        vector = vector - (known @ vector) @ known
    return vector / np.linalg.norm(vector)


def _whitener(up: Sample, down: Sample, n: int) -> Floats:
    covariance = (up.covariance + down.covariance)[:n, :n] / 2
    spreads = np.sqrt(np.diag(covariance))
    spreads[spreads == 0] = 1
    values, vectors = np.linalg.eigh(covariance / np.outer(spreads, spreads))
    return np.asarray(vectors / np.sqrt(np.maximum(values, 1e-8)) / spreads[:, None])
