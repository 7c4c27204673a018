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
from multiagentic.solvers.solving import Clock


@dataclass(frozen=True, eq=False)
class Request:
    model: Interactions
    size: int
    required: Bools
    allowed: Bools
    salaries: Floats
    cap: float

    def score(self, team: Ints) -> float:
        return float(self.model.among(team).shapley().sum())

    def admits(self, team: Ints) -> bool:
        return bool(
            len(set(team.tolist())) == self.size
            and self.allowed[team].all()
            and self.required[team].sum() == self.required.sum()
            and self.salaries[team].sum() <= self.cap + 1e-12 * abs(self.cap)
        )


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class BestTeam:
    """No allowed team is predicted to score over ``bound``. ``status`` is optimal or feasible.

    ``problem`` is the integer program over the players who could still be in the best team.
    """

    team: tuple[Hashable, ...]
    score: float
    bound: float
    status: str
    salary: float | None
    solver: str
    problem: LinearProgram
    _request: Request
    _places: Ints

    @property
    def gap(self) -> float:
        """``(bound - score) / max(1, |score|)``."""
        return (self.bound - self.score) / max(1.0, abs(self.score))

    def certificate(self) -> Certificate:
        """The constraints and the score are checked; the bound is the solver's."""
        error = abs(self._request.score(self._places) - self.score)
        ok = self._request.admits(self._places) and error <= 1e-9 * abs(self.score)
        return Certificate(
            ok, "feasibility", "the team's size, members, salaries and score were tested"
        )

    def verify(self) -> bool:
        return bool(self.certificate())

    def to_dict(self) -> dict[str, Any]:
        own = {
            name: getattr(self, name)
            for name in ("score", "bound", "gap", "status", "salary", "solver")
        }
        return {"team": list(map(str, self.team)), **own}

    def __repr__(self) -> str:
        paid = "" if self.salary is None else f" and salaries of {self.salary:,.12g}"
        proof = "No allowed team is predicted to do better"
        if self.status != "optimal":
            proof = f"Time ran out; none scores over {self.bound:.6g}, a gap of {self.gap:.1%}"
        return (
            f"Best team: {', '.join(map(str, self.team))}, with a predicted score of "
            f"{self.score:.6g}{paid}. {proof} ({self.solver})."
        )


def best_team(
    request: Request, players: tuple[Hashable, ...], solver: str | None, time_limit: float | None
) -> BestTeam:
    clock, kept = Clock(time_limit), np.flatnonzero(request.allowed)
    if np.sort(request.salaries[kept])[-request.size :].sum() <= request.cap:
        request = dataclasses.replace(request, cap=np.inf)  # a far cap would only strain the solver
    team = _improved(request, _cheapest(request))
    while True:
        hopes = _hopes(request.model.among(kept), request.size)
        limits = _limits(request, kept, hopes)
        team = max(team, _improved(request, _greedy(request, kept, hopes)), key=request.score)
        slack = 1e-9 * np.abs(hopes).max()
        stays = (limits >= request.score(team) - slack) | np.isin(kept, team)
        if stays.all():
            break
        kept = kept[stays]
    problem, unit, shift = _program(request, kept)
    found = solve(problem, solver=solver or "ortools:cp-sat", time_limit=clock.left())
    if found.status not in ("optimal", "feasible", "time_limit"):
        raise SolverError(f"the search for a team ended as {found.status}. {found.message}")
    if found._point is not None and request.admits(own := kept[found._point[: len(kept)] > 0.5]):
        team = max(team, own, key=request.score)
    score, team = request.score(team), np.sort(team)
    bound = max(score, min(found.bound * unit + shift, float(limits.max())))
    is_best = bound - score <= 1e-6 * 1e4 * unit * request.size
    return BestTeam(
        team=tuple(players[i] for i in team),
        score=request.score(team),
        solver=found.solver,
        bound=request.score(team) if is_best else bound,
        status="optimal" if is_best else "feasible",
        salary=float(request.salaries[team].sum()) if request.salaries.any() else None,
        problem=problem,
        _request=request,
        _places=team,
    )


def _cheapest(request: Request) -> Ints:
    if not request.required.sum() <= request.size <= request.allowed.sum():
        raise InputError(
            f"no team of {request.size} has the {request.required.sum()} required players and only "
            f"the {request.allowed.sum()} allowed ones"
        )
    team = np.lexsort((request.salaries, ~request.allowed, ~request.required))[: request.size]
    if not request.admits(team):
        raise InputError(
            f"the cheapest team costs {request.salaries[team].sum():,.12g}, over the cap"
        )
    return team


def _greedy(request: Request, kept: Ints, hopes: Floats) -> Ints:
    team = kept[np.lexsort((-hopes, ~request.required[kept]))[: request.size]]
    return team if request.admits(team) else _cheapest(request)


def _improved(request: Request, team: Ints) -> Ints:
    """Swap one player at a time while that helps."""
    model, others, score = request.model, np.flatnonzero(request.allowed), request.score(team)
    for slot in itertools.islice(itertools.cycle(range(len(team))), 4 * len(team)):
        rest = np.delete(team, slot)
        room = request.cap - request.salaries[rest].sum()
        fits = others[~np.isin(others, rest) & (request.salaries[others] <= room)]
        if request.required[team[slot]] or len(fits) == 0:
            continue
        gains = model.own[fits] + (
            0 if model.pairs is None else model.pairs[rest][:, fits].sum(axis=0)
        )
        if request.score(trial := np.insert(rest, slot, fits[gains.argmax()])) > score:
            team, score = trial, request.score(trial)
    return team


def _hopes(model: Interactions, size: int) -> Floats:
    """For each player, a limit on its Shapley value within any team of this size."""
    hopes = model.own.copy()
    if model.pairs is not None and size > 1:
        pairs = np.where(np.eye(model.n, dtype=bool), -np.inf, model.pairs)
        hopes += np.sort(pairs, axis=1)[:, 1 - size :].sum(axis=1) / 2
    positive = tuple((sets, np.maximum(weights, 0)) for sets, weights in model.higher)
    return hopes + Interactions(np.zeros(model.n), None, positive).shapley()


def _limits(request: Request, kept: Ints, hopes: Floats) -> Floats:
    """For each player, a limit on the score of a team with it. The cap enters at several prices."""
    required, salaries = request.required[kept], request.salaries[kept]
    free, limits = request.size - required.sum(), np.full(len(kept), np.inf)
    prices = [0.0]
    if np.isfinite(request.cap) and np.ptp(salaries):
        prices += list(np.ptp(hopes) / np.ptp(salaries) * np.geomspace(1e-2, 1e2, 41))
    for price in prices:
        net = hopes - price * salaries
        top = np.sort(net[~required])[::-1][:free]
        total = net[required].sum() + top.sum() + (price and price * request.cap)
        forced = np.minimum(net - top[-1], 0) if free else -np.inf
        limits = np.minimum(limits, total + np.where(required, 0, forced))
    return limits


def _program(request: Request, kept: Ints) -> tuple[LinearProgram, float, float]:
    """A 0/1 variable a player and an interaction. A score is ``objective * unit + shift``."""
    model, size, n = request.model.among(kept), request.size, len(kept)
    blocks, shift = [block for block in model.higher if block[0].shape[1] <= size], 0.0
    if model.pairs is not None and size > 1:
        pairs = np.column_stack(np.triu_indices(n, 1))
        usual = np.median(weights := model.pairs[tuple(pairs.T)])  # every team has as many pairs
        blocks, shift = [(pairs, weights - usual), *blocks], usual * size * (size - 1) / 2
    blocks = [(sets[weights != 0], weights[weights != 0]) for sets, weights in blocks]
    gains = np.concatenate([model.own - model.own.mean(), *(weights for _, weights in blocks)])
    unit, variables = np.abs(gains).max() / 1e4 or 1.0, sparse.eye_array(len(gains), format="csr")
    rows, limits, start = [variables[:0]], [np.empty(0)], n
    if np.isfinite(request.cap):
        rows.append(sparse.csr_array(request.salaries[kept][None] @ variables[:n]))
        limits.append(np.array([request.cap]))
    for sets, weights in blocks:
        own, k = variables[start : (start := start + len(sets))], sets.shape[1]
        good, members = weights > 0, [variables[column] for column in sets.T]
        rows += [(own - member)[good] for member in members]
        held = functools.reduce(lambda a, b: a + b, members)
        rows.append((held - own)[~good])
        limits += [np.zeros(k * good.sum()), np.full((~good).sum(), k - 1.0)]
        if k == 2:  # a player has only so many teammates, which tightens the relaxation
            rows.append((held[good].T @ own[good] - (size - 1) * variables)[:n])
            limits.append(np.zeros(n))
    lower = np.r_[request.required[kept], np.zeros(len(gains) - n)]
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
    return problem, float(unit), float(shift + size * model.own.mean())
