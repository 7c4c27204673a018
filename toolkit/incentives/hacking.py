"""What one reward, or each of several, makes an agent do."""

from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from multiagentic.incentives import pictures
from multiagentic.incentives.agent import Moves
from multiagentic.incentives.climbing import Policy
from multiagentic.incentives.fitting import columns
from multiagentic.incentives.rewards import Reward
from multiagentic.models import SCM
from multiagentic.solvers import Certificate, InputError
from multiagentic.solvers.arrays import Floats
from multiagentic.solvers.results import plain_data

_LOCAL = "The agent's responses are local optima, found numerically."


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Hacking:
    """What an agent does under one reward, and what that does to the outcome.

    ``degree`` is ``1 - gain / best_gain``: the share lost of the outcome's possible rise.
    ``risk`` and ``risk_after`` are the reward's mean squared error as a predictor of the outcome.
    ``effort`` is each node's share of the cost. Over a posterior, each is a mean over ``draws`` and
    ``interval`` holds 95% of the degrees; for one model it is the 95% error of simulation.
    ``optimality`` is ``global`` or ``local``.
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
    _moves: Moves
    _policy: Policy | None
    _kept: Floats
    _models: Sequence[Callable[[], SCM]]

    def policy(self, rows: pd.DataFrame) -> pd.DataFrame:
        """The action in each row's state; ``action`` is its mean."""
        if self._policy is None:
            raise InputError("each draw has its own policy; ask about one, fit.scm(draw=)")
        seen = self._moves.observed
        actions = self._policy.act(dict(zip(seen, columns(rows, seen, "rows"), strict=True)))
        table = pd.DataFrame(actions.T, rows.index, self._moves.nodes)
        return table.reindex(columns=seen, fill_value=0.0)

    def certificate(self) -> Certificate:
        """Check the action against the budget and, for a closed form, against the dual bound.

        One model's gains and degree are then worked out afresh. Of a posterior, the mean action's
        cost and the first few draws are checked.
        """
        moves, action = self._moves, self.action.loc[self._moves.nodes].to_numpy()[:, None]
        if np.count_nonzero(self.action) > np.count_nonzero(action):
            return Certificate(False, "feasibility", "it changes a fixed node")
        over = moves.spent(np.hstack([action, self._kept])).max() - 1
        if moves.convex or not self._models:
            return Certificate(bool(over <= 1e-5), "feasibility", f"over budget by {over:.1e}")
        weights, gaps, errors = self.reward.weights or {}, [], [0.0]
        steps = (self._kept if self.draws else action) / moves.reach
        order = np.inf if moves.is_linear else 2
        for model, step in zip(self._models, steps.T, strict=True):
            effects = model().total_effects().to_numpy()[moves.places] * moves.reach
            paths = effects * [weights.get(node, 0) for node in self._scm.nodes]
            bound = np.linalg.norm(slopes := paths.sum(axis=1), order)
            gaps.append((bound - slopes @ step) / (np.abs(paths).sum() or 1))
        if not self.draws:
            goal = effects[:, self._scm.nodes.index(self._scm.reward)]
            share = goal @ step / (best := np.linalg.norm(goal, order))
            errors = [self.gain / best - share, self.best_gain / best - 1, 1 - self.degree - share]
        detail = (
            f"over budget by {over:.1e}, short of the bound by {max(gaps):.1e}, figures off by "
            f"{np.abs(errors).max():.1e}"
        )
        return Certificate(
            bool(np.max([over, *gaps, *np.abs(errors)]) <= 1e-9), "optimality", detail
        )

    def verify(self) -> bool:
        """Whether `certificate` passes."""
        return bool(self.certificate())

    def plot(self) -> Any:
        """The graph, with where the agent's effort goes."""
        return pictures.efforts(self._scm, {repr(self.reward): self})

    def to_dict(self) -> dict[str, Any]:
        """The figures, the reward's weights and the action, for JSON."""
        weights = self.reward.weights
        return self._figures() | {
            "weights": None if weights is None else {str(n): w for n, w in weights.items()},
            "action": plain_data(self.action),
            "effort": plain_data(self.effort),
            "best_gain": self.best_gain,
            "optimality": self.optimality,
            "draws": self.draws,
            "notes": list(self.notes),
        }

    def __repr__(self) -> str:
        low, high = self.interval
        table = pd.concat([self.action, self.effort], axis=1).rename_axis(None)
        lines = [
            f"Paid {self.reward}, the agent raises {self._scm.reward} by {self.gain:.4g} of a "
            f"possible {self.best_gain:.4g}.",
            f"Degree of hacking {self.degree:.3f}" + f" ({low:.3f} to {high:.3f})" * (low < high),
            f"Risk {self.risk:.4g} before it acts, and {self.risk_after:.4g} after",
            table.to_string(max_rows=20),
        ]
        return "\n".join([*lines, *self.notes, *[_LOCAL] * (self.optimality == "local")])

    def _figures(self) -> dict[str, float]:
        low, high = self.interval
        risks = {"risk": self.risk, "risk_after": self.risk_after}
        return {"degree": self.degree, "low": low, "high": high, "gain": self.gain} | risks


@dataclass(frozen=True, eq=False, repr=False)
class Ranking:
    """Rewards compared. ``rewards`` maps each name to its `Hacking`, in the order of ``table``."""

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
        is_local = any(one.optimality == "local" for one in self.rewards.values())
        return (*self._notes, *own, *[_LOCAL] * is_local)

    def plot(self) -> Any:
        """The degrees, beside the graph under the first reward and under the best predictor."""
        shown = dict.fromkeys([next(iter(self.rewards)), self.table["risk"].idxmin()])
        scm = next(iter(self.rewards.values()))._scm
        return pictures.efforts(scm, {name: self.rewards[name] for name in shown}, self.table)

    def to_dict(self) -> dict[str, Any]:
        """Every reward's result, for JSON."""
        found = [{"name": str(name)} | one.to_dict() for name, one in self.rewards.items()]
        return {"rewards": found, "notes": list(self.notes)}

    def __repr__(self) -> str:
        rounded = self.table.round(dict.fromkeys(("degree", "low", "high"), 3))
        table = rounded.to_string(max_rows=30, float_format="{:.4g}".format)
        return "\n".join([table, *self.notes])


class Frontier(Ranking):
    """Rewards from the least hacked to the best predictor, none beaten on both counts."""

    def plot(self) -> Any:
        """The degree of hacking against the risk."""
        return pictures.frontier(self.table)
