"""The best team of a given size, as an integer program.

Players who cannot be in a team better than a known one are dropped first, since the program has a
variable for each interaction among those who are left.
"""

import dataclasses
import functools
import itertools
from collections.abc import Hashable
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse

from multiagentic.models.teams.interactions import Interactions
from multiagentic.solvers import Certificate, InputError, LinearProgram, SolverError, solve
from multiagentic.solvers.arrays import Bools, Floats, Ints
from multiagentic.solvers.results import Result
from multiagentic.solvers.solving import Clock


@dataclass(frozen=True, eq=False)
class TeamSelection:
    """Choose ``size`` players: all the ``required``, only the ``allowed``, and within the cap."""

    model: Interactions
    size: int
    required: Bools
    allowed: Bools
    salaries: Floats
    cap: float

    def score(self, team: Ints) -> float:
        return float(self.model.restricted_to(team).shapley().sum())

    def is_feasible(self, team: Ints) -> bool:
        return bool(
            len(set(team.tolist())) == self.size
            and self.allowed[team].all()
            and self.required[team].sum() == self.required.sum()
            and self.salaries[team].sum() <= self.cap + 1e-12 * abs(self.cap)
        )


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class BestTeam(Result):
    """The allowed team with the highest predicted score.

    Attributes
    ----------
    team : tuple of hashable
        Its players.
    score : float
        Its predicted score.
    bound : float
        No allowed team is predicted to score more.
    status : str
        ``optimal``, or ``feasible`` if time ran out.
    salary : float or None
        Its total pay, if salaries were given.
    solver : str
        The backend that solved the integer program.
    problem : LinearProgram
        That program, over the players who could still be in the best team.
    """

    team: tuple[Hashable, ...]
    score: float
    bound: float
    status: str
    salary: float | None
    solver: str
    problem: LinearProgram
    _selection: TeamSelection
    _indices: Ints

    @property
    def gap(self) -> float:
        """The relative optimality gap, ``(bound - score) / max(1, |score|)``."""
        return (self.bound - self.score) / max(1.0, abs(self.score))

    def certificate(self) -> Certificate:
        """Check the team's constraints and its score, but not the solver's bound.

        Returns
        -------
        Certificate
            True if the size, members, salaries and score are right.
        """
        error = abs(self._selection.score(self._indices) - self.score)
        ok = self._selection.is_feasible(self._indices) and error <= 1e-9 * abs(self.score)
        return Certificate(
            ok, "feasibility", "the team's size, members, salaries and score were tested"
        )

    def verify(self) -> bool:
        """Say whether the team is allowed and has its score.

        Returns
        -------
        bool
            Whether ``certificate`` passes.
        """
        return bool(self.certificate())

    def _details(self) -> dict[str, Any]:
        return {
            "team": list(map(str, self.team)),
            "score": self.score,
            "bound": self.bound,
            "gap": self.gap,
            "status": self.status,
            "salary": self.salary,
            "solver": self.solver,
        }

    def describe(self) -> str:
        paid = "" if self.salary is None else f" and salaries of {self.salary:,.12g}"
        proof = "No allowed team is predicted to do better"
        if self.status != "optimal":
            proof = f"Time ran out; none scores over {self.bound:.6g}, a gap of {self.gap:.1%}"
        return (
            f"Best team: {', '.join(map(str, self.team))}, with a predicted score of "
            f"{self.score:.6g}{paid}. {proof} ({self.solver})."
        )


def best_team(
    selection: TeamSelection,
    players: tuple[Hashable, ...],
    solver: str | None,
    time_limit: float | None,
) -> BestTeam:
    clock = Clock(time_limit)
    candidates = np.flatnonzero(selection.allowed)
    if np.sort(selection.salaries[candidates])[-selection.size :].sum() <= selection.cap:
        selection = dataclasses.replace(
            selection, cap=np.inf
        )  # a far cap would only strain the solver
    team = _local_search(selection, _cheapest_team(selection))
    while True:
        contribution_bounds = _contribution_bounds(
            selection.model.restricted_to(candidates), selection.size
        )
        limits = _lagrangian_bounds(selection, candidates, contribution_bounds)
        team = max(
            team,
            _local_search(selection, _greedy_team(selection, candidates, contribution_bounds)),
            key=selection.score,
        )
        slack = 1e-9 * np.abs(contribution_bounds).max()
        survives = (limits >= selection.score(team) - slack) | np.isin(candidates, team)
        if survives.all():
            break
        candidates = candidates[survives]
    problem, unit, shift = _integer_program(selection, candidates)
    found = solve(problem, solver=solver or "ortools:cp-sat", time_limit=clock.left())
    if found.status not in ("optimal", "feasible", "time_limit"):
        raise SolverError(f"the search for a team ended as {found.status}. {found.message}")
    if found.status != "time_limit":  # which means that no point was found
        solved = candidates[found.x[: len(candidates)] > 0.5]
        if selection.is_feasible(solved):
            team = max(team, solved, key=selection.score)
    score = selection.score(team)
    team = np.sort(team)
    bound = max(score, min(found.bound * unit + shift, float(limits.max())))
    is_best = bound - score <= 1e-6 * 1e4 * unit * selection.size
    return BestTeam(
        team=tuple(players[i] for i in team),
        score=selection.score(team),
        solver=found.solver,
        bound=selection.score(team) if is_best else bound,
        status="optimal" if is_best else "feasible",
        salary=float(selection.salaries[team].sum()) if selection.salaries.any() else None,
        problem=problem,
        _selection=selection,
        _indices=team,
    )


def _cheapest_team(selection: TeamSelection) -> Ints:
    if not selection.required.sum() <= selection.size <= selection.allowed.sum():
        raise InputError(
            f"no team of {selection.size} has the {selection.required.sum()} required players "
            f"and only the {selection.allowed.sum()} allowed ones"
        )
    team = np.lexsort((selection.salaries, ~selection.allowed, ~selection.required))[
        : selection.size
    ]
    if not selection.is_feasible(team):
        raise InputError(
            f"the cheapest team costs {selection.salaries[team].sum():,.12g}, over the cap"
        )
    return team


def _greedy_team(selection: TeamSelection, candidates: Ints, contribution_bounds: Floats) -> Ints:
    team = candidates[
        np.lexsort((-contribution_bounds, ~selection.required[candidates]))[: selection.size]
    ]
    return team if selection.is_feasible(team) else _cheapest_team(selection)


def _local_search(selection: TeamSelection, team: Ints) -> Ints:
    """Swap one player at a time while that helps."""
    model = selection.model
    others = np.flatnonzero(selection.allowed)
    score = selection.score(team)
    for slot in itertools.islice(itertools.cycle(range(len(team))), 4 * len(team)):
        rest = np.delete(team, slot)
        room = selection.cap - selection.salaries[rest].sum()
        fits = others[~np.isin(others, rest) & (selection.salaries[others] <= room)]
        if selection.required[team[slot]] or len(fits) == 0:
            continue
        gains = model.main_effects[fits] + (
            0 if model.pairs is None else model.pairs[rest][:, fits].sum(axis=0)
        )
        trial = np.insert(rest, slot, fits[gains.argmax()])
        if selection.score(trial) > score:
            team, score = trial, selection.score(trial)
    return team


def _contribution_bounds(model: Interactions, size: int) -> Floats:
    """For each player, an upper bound on its Shapley value within any team of this size."""
    contribution_bounds = model.main_effects.copy()
    if model.pairs is not None and size > 1:
        pairs = np.where(np.eye(model.n, dtype=bool), -np.inf, model.pairs)
        contribution_bounds += np.sort(pairs, axis=1)[:, 1 - size :].sum(axis=1) / 2
    positive = tuple((sets, np.maximum(weights, 0)) for sets, weights in model.higher)
    return contribution_bounds + Interactions(np.zeros(model.n), None, positive).shapley()


def _lagrangian_bounds(
    selection: TeamSelection, candidates: Ints, contribution_bounds: Floats
) -> Floats:
    """For each player, a bound on the score of a team with it, by relaxing the salary cap."""
    required, salaries = selection.required[candidates], selection.salaries[candidates]
    free = selection.size - required.sum()
    limits = np.full(len(candidates), np.inf)
    multipliers = [0.0]
    if np.isfinite(selection.cap) and np.ptp(salaries):
        multipliers += list(
            np.ptp(contribution_bounds) / np.ptp(salaries) * np.geomspace(1e-2, 1e2, 41)
        )
    for multiplier in multipliers:
        net = contribution_bounds - multiplier * salaries
        top = np.sort(net[~required])[::-1][:free]
        total = net[required].sum() + top.sum()
        if multiplier:  # otherwise the cap may be infinite
            total += multiplier * selection.cap
        forced = np.minimum(net - top[-1], 0) if free else -np.inf
        limits = np.minimum(limits, total + np.where(required, 0, forced))
    return limits


def _integer_program(
    selection: TeamSelection, candidates: Ints
) -> tuple[LinearProgram, float, float]:
    """Binary players, and linearized products of them. A score is ``objective * unit + shift``."""
    model = selection.model.restricted_to(candidates)
    size = selection.size
    n = len(candidates)
    blocks = [(sets, weights) for sets, weights in model.higher if sets.shape[1] <= size]
    shift = 0.0
    if model.pairs is not None and size > 1:
        pairs = np.column_stack(np.triu_indices(n, 1))
        weights = model.pairs[tuple(pairs.T)]
        median_weight = np.median(weights)  # every team has as many pairs
        blocks = [(pairs, weights - median_weight), *blocks]
        shift = median_weight * size * (size - 1) / 2
    blocks = [(sets[weights != 0], weights[weights != 0]) for sets, weights in blocks]
    gains = np.concatenate(
        [model.main_effects - model.main_effects.mean(), *(weights for _, weights in blocks)]
    )
    unit = np.abs(gains).max() / 1e4 or 1.0
    variables = sparse.eye_array(len(gains), format="csr")
    rows, limits = [variables[:0]], [np.empty(0)]
    start = n
    if np.isfinite(selection.cap):
        rows.append(sparse.csr_array(selection.salaries[candidates][None] @ variables[:n]))
        limits.append(np.array([selection.cap]))
    for sets, weights in blocks:
        products = variables[start : start + len(sets)]
        start += len(sets)
        k = sets.shape[1]
        is_positive = weights > 0
        members = [variables[column] for column in sets.T]
        rows += [(products - member)[is_positive] for member in members]
        member_count = functools.reduce(lambda a, b: a + b, members)
        rows.append((member_count - products)[~is_positive])
        limits += [np.zeros(k * is_positive.sum()), np.full((~is_positive).sum(), k - 1.0)]
        if k == 2:  # a player has only so many teammates, which tightens the relaxation
            rows.append(
                (member_count[is_positive].T @ products[is_positive] - (size - 1) * variables)[:n]
            )
            limits.append(np.zeros(n))
    lower = np.r_[selection.required[candidates], np.zeros(len(gains) - n)]
    problem = LinearProgram(
        gains / unit,
        A_ub=sparse.vstack(rows),
        b_ub=np.concatenate(limits),
        A_eq=sparse.csr_array(variables[:n].sum(axis=0)[None]),
        b_eq=[size],
        bounds=np.column_stack([lower, np.ones(len(gains))]),
        integer=True,
        maximize=True,
    )
    return problem, float(unit), float(shift + size * model.main_effects.mean())
