"""Find the best reward with no graph, in a linear model under linear cost (Algorithm 11).

Such an agent spends everything on one node. A reward that is orthogonal to every shift seen so far
either draws out a new action or shows a direction in which none pays.
"""

from collections.abc import Hashable, Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from scipy import stats

from multiagentic.incentives import rewards
from multiagentic.incentives.environment import Environment, SampleMoments, observe
from multiagentic.models.causal.graphs import node_index
from multiagentic.solvers import InputError, arrays
from multiagentic.solvers.arrays import Floats
from multiagentic.solvers.results import Result


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class RewardSearch(Result):
    """The best reward that a search without a graph has found.

    Attributes
    ----------
    weights : Series
        The reward's weight on each node.
    gain : float
        What it adds to the outcome's mean.
    interval : (float, float)
        A confidence interval for the gain, which allows for having chosen the best.
    episodes : int
        How many rewards were deployed.
    tried : DataFrame
        A row for each pair of episodes: the better sign's ``gain``, with simultaneous bounds
        ``low`` and ``high``, and whether the action was ``new``.
    notes : tuple of str
        Close rivals, and signs that the model or the cost is not linear.
    """

    weights: pd.Series
    gain: float
    interval: tuple[float, float]
    episodes: int
    tried: pd.DataFrame
    notes: tuple[str, ...]

    def describe(self) -> str:
        low, high = self.interval
        interval = f" ({low:.4g} to {high:.4g})" if low < high else ""
        return (
            f"After {self.episodes} episodes, the best reward raises the outcome by "
            f"{self.gain:.4g}{interval}:\n{rewards.linear(dict(self.weights))}\n"
            "This assumes a linear model and a linear cost."
        )

    def _details(self) -> dict[str, Any]:
        return {
            "gain": self.gain,
            "interval": self.interval,
            "episodes": self.episodes,
            "weights": self.weights,
            "tried": self.tried,
        }


def search_rewards(
    environment: Environment,
    nodes: Iterable[Hashable],
    *,
    reward: Hashable = "R",
    alpha: float = 0.05,
) -> RewardSearch:
    """Deploy two rewards for each node, and keep the one that raised the outcome most.

    It needs no graph, and is exact for a linear model under linear cost (Algorithm 11 of [1]_).

    Parameters
    ----------
    environment : callable
        It deploys a `Reward`, and returns a DataFrame of rows or exact means by node.
    nodes : iterable
        The nodes that a reward may use.
    reward : hashable, default "R"
        The outcome.
    alpha : float, default 0.05
        On rows, the level of the tests for a new action, and of the intervals.

    Returns
    -------
    RewardSearch
        The best reward and its gain.

    References
    ----------
    .. [1] Yan, "Machine Learning for Our Multi-agentic World", chapter 4.

    Examples
    --------
    >>> from multiagentic import Agent, LinearSCM, simulated_agent
    >>> scm = LinearSCM({("skill", "R"): 1, ("R", "rating"): 1})
    >>> deploy = simulated_agent(scm, agent=Agent(cost="linear"))
    >>> search = search_rewards(deploy, ["skill", "rating"])
    >>> search.episodes, round(search.gain, 3)
    (4, 1.0)
    """
    observed = [node for node in arrays.names(nodes, "nodes") if node != reward]
    n = len(observed)
    if not n:
        raise InputError("nodes must name something besides the outcome")
    z, z_pairwise = stats.norm.isf(
        arrays.share(alpha, "alpha") / np.array([2 * n, 2 * n * (n + 1)])
    )
    basis = np.empty((0, n))
    whitening = np.eye(n)
    generator = np.random.default_rng(0)
    deployed = np.zeros((n, n))
    first_centre = None
    is_cost_linear = False
    is_nonlinear = False
    rows: list[dict[str, Any]] = []
    for k in range(n):
        # A generic direction, in coordinates where the rows are white and actions near orthogonal.
        direction = _gram_schmidt(generator.uniform(0.5, 1.5, n), basis)
        weights_tried = whitening @ direction / np.linalg.norm(whitening @ direction)
        up, down = (
            observe(
                environment,
                rewards.linear(dict(zip(observed, w, strict=True))),
                [*observed, reward],
            )
            for w in (weights_tried, -weights_tried)
        )
        shift = (up.mean - down.mean) / 2
        error = (up.error + down.error) / 4
        centre = up.mean - shift
        resolution = 1e-12 * (np.abs(up.mean) + np.abs(down.mean))
        if not k and np.isfinite(up.count):
            whitening = _whitening_matrix(up, down, n)
            direction = np.asarray(np.linalg.solve(whitening, weights_tried), dtype=np.float64)
        # A repeat's shift is orthogonal only up to the error of its first sighting.
        deployed[k] = weights_tried
        paid = deployed @ shift[:n]
        noise = np.zeros(n)
        if error.any():
            noise = np.sqrt(2 * abs(np.vecdot(deployed @ error[:n, :n], deployed)))
        # A weight that should be 0 is only near it.
        rounding = (np.abs(deployed) + 0.01) @ resolution[:n]
        is_new = bool(paid[k] > z * noise[k] + rounding[k])
        if is_new:
            # Under quadratic cost a new shift would be orthogonal to the earlier rewards too.
            is_clear = np.abs(paid) > z_pairwise * noise + 1e3 * rounding
            is_cost_linear |= any(is_clear[j] and row["new"] for j, row in enumerate(rows))
            first_centre = first_centre or (centre, np.diag(error))
            allowed = (
                z_pairwise * np.sqrt(np.diag(error) + first_centre[1]) + 1e3 * resolution.max()
            )
            is_nonlinear |= bool((np.abs(centre - first_centre[0]) > allowed).any())
        basis = np.vstack(
            [basis, _gram_schmidt(shift[:n] @ whitening if is_new else direction, basis)]
        )
        deployed[k] *= 1 if shift[n] >= 0 else -1
        gain = abs(shift[n])
        margin = z * np.sqrt(error[n, n])
        rows.append({"gain": gain, "low": gain - margin, "high": gain + margin, "new": is_new})
    tried = pd.DataFrame(rows)
    new = np.flatnonzero(tried["new"])
    if not len(new):
        raise InputError("no reward moved the agent by more than the noise; deploy on more rows")
    # An indifferent agent's move is no response to the reward, so on exact means it never counts.
    best = int(tried["gain"].idxmax() if np.isfinite(up.count) else tried["gain"][new].idxmax())
    is_close = np.isfinite(up.count) and (tried["high"][new] >= tried["low"][best]).sum() > 1
    may_be_quadratic = len(new) > 1 and not is_cost_linear
    notes = []
    if is_close:
        notes.append("Another action's gain is within the noise of the best; use more rows.")
    if is_nonlinear:
        notes.append("Opposite rewards do not cause opposite shifts, so the model is not linear.")
    if may_be_quadratic:
        notes.append(
            "The responses fit a quadratic cost too, under which a better reward may exist."
        )
    return RewardSearch(
        weights=pd.Series(deployed[best], node_index(observed), name="weight"),
        gain=float(tried["gain"][best]),
        episodes=2 * n,
        tried=tried,
        notes=tuple(notes),
        interval=(float(tried["low"][best]), float(tried["high"][best])),
    ).warn()


def _gram_schmidt(vector: Floats, basis: Floats) -> Floats:
    """The unit vector left after projecting out orthonormal rows, twice against rounding."""
    for _ in range(2):
        vector = vector - (basis @ vector) @ basis
    return vector / np.linalg.norm(vector)


def _whitening_matrix(up: SampleMoments, down: SampleMoments, n: int) -> Floats:
    covariance = (up.covariance + down.covariance)[:n, :n] / 2
    stds = np.sqrt(np.diag(covariance))
    stds[stds == 0] = 1
    values, vectors = np.linalg.eigh(covariance / np.outer(stds, stds))
    return np.asarray(vectors / np.sqrt(np.maximum(values, 1e-8)) / stds[:, None])
