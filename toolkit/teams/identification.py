"""What the lineups that played can and cannot determine, however exact their scores.

A quantity is identified if no change of the weights moves it while leaving every fitted score as it
is. One random such change decides that for every linear quantity at once.
"""

import functools
import math
from collections.abc import Hashable
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.sparse.linalg import LinearOperator, lsmr

from multiagentic.models.teams.interactions import Interactions
from multiagentic.models.teams.regression import LineupRegression
from multiagentic.solvers.arrays import Bools, Floats
from multiagentic.solvers.results import Result
from multiagentic.solvers.threads import one_thread

_TOLERANCE = 1e-6  # by a change of about 1 in each weight


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Identification(Result):
    """What the lineups that played determine, with no help from the ridge.

    Attributes
    ----------
    order : int
        The most players in one interaction.
    sizes : tuple of int
        The sizes of the teams that played.
    model : bool
        Whether every weight is identified.
    shapley, within_team : str
        For each kind of Shapley value: ``identified``; ``differences``, if only those between
        players are; or ``unidentified``.
    inseparable : tuple of tuple
        The groups of players who only ever played together.
    unseen : int
        The number of sets of up to ``order`` players that never played together.
    """

    order: int
    sizes: tuple[int, ...]
    model: bool
    shapley: str
    within_team: str
    inseparable: tuple[tuple[Hashable, ...], ...]
    unseen: int

    def _details(self) -> dict[str, Any]:
        return {
            "order": self.order,
            "sizes": self.sizes,
            "model": self.model,
            "shapley": self.shapley,
            "within_team": self.within_team,
            "inseparable": [list(map(str, group)) for group in self.inseparable],
            "unseen": self.unseen,
        }

    def describe(self) -> str:
        if self.model:
            return "The lineups identify every weight of the model."
        causes = []
        if len(self.sizes) < self.order:
            causes.append(
                f"order {self.order} needs that many team sizes, and there are only teams of "
                f"{' or '.join(map(str, self.sizes))}"
            )
        if self.inseparable:
            groups = "; ".join(" and ".join(map(str, group)) for group in self.inseparable[:3])
            if len(self.inseparable) > 3:
                groups += "; …"
            causes.append(f"some players only ever play together ({groups})")
        if self.unseen:
            causes.append(f"{self.unseen:,} sets of up to {self.order} players never play together")
        states = {
            "identified": "are identified",
            "differences": "are identified up to a common shift",
            "unidentified": "rest partly on the ridge",
        }
        values = f"Shapley values over all players {states[self.shapley]}"
        if self.order > 1:
            values += f", and those within teams {states[self.within_team]}"
        why = f": {'; '.join(causes)}" if causes else ""
        return (
            f"The lineups do not identify every weight{why}. {values}. The scores of the rows that "
            "were played are identified."
        )


class NullDirection:
    """A random change of the weights, in the null space of the design matrix."""

    def __init__(self, data: LineupRegression) -> None:
        self.data = data
        self.order = len(data.codes)
        self.n = data.lineups.n
        self.change, self.home = data.model(_null_direction(data))
        ones = [np.ones(len(codes)) for codes in data.codes]
        self.observed_subsets = Interactions.from_blocks(self.n, data.codes, ones)

    def identifies(self, members: Any, signs: Any, home: Floats) -> Bools:
        """Whether the predictions for these rows are identified."""
        sizes = np.diff(members.indptr)
        every = sum(_binomials(sizes, k + 1) for k in range(self.order))
        is_new = abs(signs) @ (every - self.observed_subsets.values(members)) > 0.5
        moved = signs @ self.change.values(members) + home * self.home
        return np.asarray(~is_new & (np.abs(moved) < _TOLERANCE))

    @functools.cached_property
    def identification(self) -> Identification:
        lineups = self.data.lineups
        unseen = sum(
            math.comb(self.n, k) - len(codes) for k, codes in enumerate(self.data.codes, 1)
        )
        parts = [
            self.change.main_effects,
            self.change.pairs,
            *(weights for _, weights in self.change.higher),
        ]
        is_fixed = all(
            np.abs(part).max(initial=0) < _TOLERANCE for part in parts if part is not None
        )
        together: dict[bytes, list[Hashable]] = {}
        played = lineups.members.T.tocsr()
        for name, teams in zip(
            lineups.players, np.split(played.indices, played.indptr[1:-1]), strict=True
        ):
            together.setdefault(teams.tobytes(), []).append(name)
        return Identification(
            order=self.order,
            sizes=tuple(np.unique(lineups.sizes).tolist()),
            model=is_fixed and not unseen and abs(self.home) < _TOLERANCE,
            shapley="unidentified" if unseen else _identifiability(self.change.shapley()),
            within_team=_identifiability(
                self.change.within_teams(lineups.members, self.data.lineup_weights)
            ),
            inseparable=tuple(tuple(group) for group in together.values() if len(group) > 1),
            unseen=unseen,
        )


def _null_direction(data: LineupRegression) -> Floats:
    """A random vector less its part that the rows determine."""
    norms = np.sqrt(data.terms.power(2).T @ (data.rows.power(2).T @ np.ones(len(data.y))))
    scale = 1 / np.maximum(norms, 1)
    for column, name in enumerate(data.fixed_effects):
        if name != "home":  # it repeats the players' or the pairs' weights
            scale[column] = 0.0
    shape = len(data.y), len(scale)
    X = LinearOperator(
        shape,
        lambda x: data.predict(scale * x),
        lambda r: scale * data.transposed_product(r),
        dtype=float,
    )
    start = np.random.default_rng(0).standard_normal(len(scale)) * np.maximum(norms, 1)
    with one_thread():
        determined = lsmr(
            X, X @ start, atol=1e-14, btol=1e-14, conlim=0, maxiter=_max_iterations(data)
        )[0]
    return np.asarray(scale * (start - determined))


def _max_iterations(data: LineupRegression) -> int:
    """What has not converged by then is too weakly determined to count as identified."""
    return int(np.clip(10**9 / (data.terms.nnz + data.rows.nnz), 2000, 50_000))


def _identifiability(moved: Floats) -> str:
    if np.abs(moved).max() < _TOLERANCE:
        return "identified"
    return "differences" if np.ptp(moved) < _TOLERANCE else "unidentified"


def _binomials(sizes: Any, k: int) -> Floats:
    return np.array([math.comb(size, k) for size in sizes.tolist()], dtype=np.float64)
