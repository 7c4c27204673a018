"""What one reward, or each of several, makes an agent do."""

from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from multiagentic.incentives import plotting
from multiagentic.incentives.agent import ActionSet
from multiagentic.incentives.fitting import columns
from multiagentic.incentives.frank_wolfe import PiecewisePolicy
from multiagentic.incentives.rewards import Reward
from multiagentic.models import SCM
from multiagentic.solvers import Certificate, InputError
from multiagentic.solvers.arrays import Floats
from multiagentic.solvers.frames import accepts_polars
from multiagentic.solvers.results import Result

if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from multiagentic.plots import AxesLike

_LOCAL = "The agent's responses are local optima, found numerically."


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Hacking(Result):
    """An agent's best response to one reward, and what that does to the outcome.

    Over a posterior, each figure is a mean over the draws.

    Attributes
    ----------
    reward : Reward
        What the agent was paid.
    degree : float
        The degree of hacking, ``1 - gain / best_gain``: the share lost of the outcome's possible
        rise.
    interval : (float, float)
        Over a posterior, the 95% credible interval of the degree; for one model, the 95% interval
        of its Monte Carlo error.
    gain, best_gain : float
        The rise in the outcome's mean under this reward, and if the agent were paid the outcome. If
        the outcome is minimized, its fall.
    risk, risk_after : float
        The reward's mean squared error as a predictor of the outcome, before and after the agent
        acts.
    action : Series
        What the agent adds to each node.
    effort : Series
        Each node's share of the cost.
    optimality : {"global", "local"}
        What kind of optimum the response is.
    draws : int or None
        How many posterior draws were used.
    notes : tuple of str
        Ties, and searches that stopped short.
    """

    reward: Reward
    degree: float
    interval: tuple[float, float]
    gain: float
    best_gain: float
    risk: float
    risk_after: float
    action: pd.Series
    effort: pd.Series
    optimality: str
    draws: int | None
    notes: tuple[str, ...]
    _scm: SCM
    _sign: float
    _action_set: ActionSet
    _policy: PiecewisePolicy | None
    _checked_actions: Floats
    _models: Sequence[Callable[[], SCM]]

    @accepts_polars
    def policy(self, rows: pd.DataFrame) -> pd.DataFrame:
        """Give the agent's action in each state. ``action`` is its mean.

        Parameters
        ----------
        rows : DataFrame
            States before the agent acts, with a column for each node but the outcome.

        Returns
        -------
        DataFrame
            What it adds to each node in each row.
        """
        if self._policy is None:
            raise InputError("each draw has its own policy; ask about one, fit.scm(draw=)")
        observed = self._action_set.observed
        actions = self._policy.act(
            dict(zip(observed, columns(rows, observed, "rows"), strict=True))
        )
        table = pd.DataFrame(actions.T, rows.index, self._action_set.nodes)
        return table.reindex(columns=observed, fill_value=0.0)

    def certificate(self) -> Certificate:
        """Check the action against the budget and, for a closed form, against the dual bound.

        One model's gains and degree are then worked out afresh. Of a posterior, the mean action's
        cost and the first few draws are checked.

        Returns
        -------
        Certificate
            Of optimality for a closed form without bounds, and otherwise of feasibility.
        """
        action_set = self._action_set
        action = self.action.loc[self._action_set.nodes].to_numpy()[:, None]
        if np.count_nonzero(self.action) > np.count_nonzero(action):
            return Certificate(False, "feasibility", "it changes a fixed node")
        excess_cost = action_set.excess(np.hstack([action, self._checked_actions]))
        if action_set.convex or action_set.is_bounded or not self._models:
            return Certificate(
                bool(excess_cost <= 1e-5), "feasibility", f"over budget by {excess_cost:.1e}"
            )
        weights = self.reward.weights or {}
        gaps = []
        errors = [0.0]
        steps = (self._checked_actions if self.draws else action) / action_set.radii
        order = np.inf if action_set.is_linear else 2
        for model, step in zip(self._models, steps.T, strict=True):
            effects = model().total_effects().to_numpy()[action_set.positions] * action_set.radii
            paths = effects * [weights.get(node, 0) for node in self._scm.nodes]
            gradient = paths.sum(axis=1)
            bound = np.linalg.norm(gradient, order)
            gaps.append((bound - gradient @ step) / (np.abs(paths).sum() or 1))
        if not self.draws:
            outcome_gradient = self._sign * effects[:, self._scm.nodes.index(self._scm.reward)]
            best = np.linalg.norm(outcome_gradient, order)
            share = outcome_gradient @ step / best
            errors = [self.gain / best - share, self.best_gain / best - 1, 1 - self.degree - share]
        detail = (
            f"over budget by {excess_cost:.1e}, short of the bound by {max(gaps):.1e}, "
            f"figures off by {np.abs(errors).max():.1e}"
        )
        return Certificate(
            bool(np.max([excess_cost, *gaps, *np.abs(errors)]) <= 1e-9), "optimality", detail
        )

    def verify(self) -> bool:
        """Check the response without a solver.

        Returns
        -------
        bool
            Whether `certificate` passes.
        """
        return bool(self.certificate())

    def plot(self, *, ax: "AxesLike | None" = None) -> "Figure":
        """Draw the graph, with where the agent's effort goes.

        Parameters
        ----------
        ax : Axes, optional
            Where to draw. By default, a new figure.

        Returns
        -------
        Figure
            The figure that was drawn on.
        """
        return plotting.efforts(self._scm, {repr(self.reward): self}, ax=ax)

    def overview(self) -> pd.DataFrame:
        return pd.concat([self.action, self.effort], axis=1).reset_index()

    def describe(self) -> str:
        low, high = self.interval
        interval = f" ({low:.3f} to {high:.3f})" if low < high else ""
        lines = [
            f"Paid {self.reward}, the agent {self._verb} {self._scm.reward} by {self.gain:.4g} "
            f"of a possible {self.best_gain:.4g}.",
            f"Degree of hacking {self.degree:.3f}{interval}.",
            f"Risk {self.risk:.4g} before it acts, and {self.risk_after:.4g} after.",
        ]
        if self.optimality == "local":
            lines.append(_LOCAL)
        return "\n".join(lines)

    def _details(self) -> dict[str, Any]:
        return self._figures() | {
            "weights": self.reward.weights,
            "action": self.action,
            "effort": self.effort,
            "best_gain": self.best_gain,
            "optimality": self.optimality,
            "draws": self.draws,
        }

    @property
    def _verb(self) -> str:
        return "raises" if self._sign > 0 else "lowers"

    def _figures(self) -> dict[str, float]:
        low, high = self.interval
        risks = {"risk": self.risk, "risk_after": self.risk_after}
        return {"degree": self.degree, "low": low, "high": high, "gain": self.gain} | risks


@dataclass(frozen=True, eq=False, repr=False)
class Ranking(Result):
    """Rewards compared by what an agent does under each.

    Attributes
    ----------
    rewards : dict
        Each name's `Hacking`, in the order of ``table``.
    """

    rewards: dict[Hashable, Hacking]
    _notes: tuple[str, ...] = ()

    @property
    def table(self) -> pd.DataFrame:
        """Each reward's degree of hacking with its interval, its gain and its risks."""
        index = pd.Index(list(self.rewards), name="reward", tupleize_cols=False)
        return pd.DataFrame([one._figures() for one in self.rewards.values()], index)

    @property
    def notes(self) -> tuple[str, ...]:
        """Ties, and searches that were local or stopped short."""
        own = [f"{name}: {note}" for name, one in self.rewards.items() for note in one.notes]
        if any(one.optimality == "local" for one in self.rewards.values()):
            own.append(_LOCAL)
        return (*self._notes, *own)

    def plot(self, *, ax: "AxesLike | None" = None) -> "Figure":
        """Draw the degrees, beside the graph under the first reward and under the best predictor.

        That is three panels, or two if those rewards are the same.

        Parameters
        ----------
        ax : Axes or sequence of Axes, optional
            Where to draw: axes for each panel, or one that the panels share out. By default, a new
            figure.

        Returns
        -------
        Figure
            The figure that was drawn on.
        """
        shown = dict.fromkeys([next(iter(self.rewards)), self.table["risk"].idxmin()])
        scm = next(iter(self.rewards.values()))._scm
        return plotting.efforts(
            scm, {name: self.rewards[name] for name in shown}, self.table, ax=ax
        )

    def overview(self) -> pd.DataFrame:
        return self.table.round(dict.fromkeys(("degree", "low", "high"), 3)).reset_index()

    def describe(self) -> str:
        first = next(iter(self.rewards.values()))
        predictor = self.rewards[self.table["risk"].idxmin()]
        return (
            f"Pay {first.reward}: that {first._verb} {first._scm.reward} by {first.gain:.3g} of "
            f"a possible {first.best_gain:.3g}. The reward that predicts it best loses "
            f"{predictor.degree:.0%} of the possible gain. A degree of 1 means no gain, and more "
            "means harm."
        )

    def _details(self) -> dict[str, Any]:
        found = [{"name": str(name)} | one.to_dict() for name, one in self.rewards.items()]
        return {"rewards": found}


class Frontier(Ranking):
    """The Pareto frontier: rewards from the least hacked to the best predictor.

    No other is better in both risk and degree of hacking.
    """

    def plot(self, *, ax: "AxesLike | None" = None) -> "Figure":
        """Draw the degree of hacking against the risk.

        Parameters
        ----------
        ax : Axes, optional
            Where to draw. By default, a new figure.

        Returns
        -------
        Figure
            The figure that was drawn on.
        """
        return plotting.frontier(self.table, ax)
