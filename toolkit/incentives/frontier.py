"""The frontier between a reward's risk and its degree of hacking.

In a linear model risk is a convex quadratic in the weights. Under quadratic cost, a degree of at
most τ confines the reward's slopes to a circular cone of cosine 1 − τ around the outcome's. Under
linear cost each action is the response to a polyhedral cone of rewards.
"""

from collections.abc import Iterator

import numpy as np

from multiagentic.incentives import rewards
from multiagentic.incentives.agent import Agent
from multiagentic.incentives.fit import SCMFit
from multiagentic.incentives.hacking import Frontier, Hacking
from multiagentic.incentives.rewards import Reward
from multiagentic.incentives.setting import Setting
from multiagentic.models import SCM, LinearSCM
from multiagentic.solvers import QuadraticProgram, arrays, solve
from multiagentic.solvers.arrays import Floats, Seed
from multiagentic.solvers.threads import one_thread

_LEAD = 1e-3  # by which the wanted action must outpay the others


def reward_frontier(
    scm: SCM | SCMFit,
    *,
    points: int = 12,
    agent: Agent | None = None,
    solver: str | None = None,
    draws: int | None = None,
    rows: int | None = None,
    rng: Seed = None,
) -> Frontier:
    """The least risk at each degree of hacking, with the rewards that attain it.

    It is exact for a linear model with quadratic or linear cost; the latter has a point for each
    action worth inducing, whatever ``points`` is. Otherwise the notes say what was tried.
    The other arguments are as for ``reward_hacking``.
    """
    points = arrays.whole(points, "points", least=2)
    with one_thread():
        setting = Setting(scm, agent, solver, draws, rows, rng)
        ends, notes = [setting.judge("causal"), setting.judge("predictor")], []
        if setting.is_linear:
            between = list(_optimal(setting, points))
            if setting.fit or setting.moves.convex:
                best_for = "a quadratic cost" if setting.moves.convex else "the mean model"
                notes.append(f"These rewards are optimal for {best_for}; others may do better.")
        else:
            shares = np.linspace(0, 1, points)[1:-1]
            between = [rewards.mixture(ends[0].reward, ends[1].reward, share) for share in shares]
            notes.append("These are mixtures of the causal and the best predictor, not optima.")
        kept: list[Hacking] = []
        found = [*ends, *map(setting.assess, between)]
    for one in sorted(found, key=lambda one: one.risk):
        if not kept or one.degree < kept[-1].degree - 1e-6:
            kept.append(one)
    return Frontier(dict(enumerate(reversed(kept))), tuple(notes))


def _optimal(setting: Setting, points: int) -> Iterator[Reward]:
    """The programs are in standardized weights, and in units of the agent's reach."""
    scm, moves, predictors = setting.scm, setting.moves, setting.predictors
    assert isinstance(scm, LinearSCM)
    seen, outcome = [predictors.place[n] for n in moves.observed], predictors.place[scm.reward]
    units = predictors.spreads[outcome] / predictors.spreads[seen]
    standard = predictors.factor / predictors.spreads[:, None]
    A, b = standard[seen].T, standard[outcome]
    effects = scm._effects[moves.places] * moves.reach
    effects /= np.linalg.norm(effects[:, outcome])
    slopes, goal = effects[:, seen] * units, effects[:, outcome]
    start = effects @ setting.vector(setting.judge("predictor").reward)
    found: list[Floats] = []
    if moves.is_linear:
        reached = goal @ (moves.best(start[:, None] / moves.reach) / moves.reach)[:, 0]
        is_tied = moves.tops(start[:, None] / moves.reach).sum() > 1
        for i in np.flatnonzero(np.abs(goal) > (0 if is_tied else max(reached, 0))):
            own, others = np.sign(goal[i]) * slopes[i], (1 + _LEAD) * np.delete(slopes, i, axis=0)
            rows = np.vstack([others, -others, 0 * own]) - own
            limits = np.append(np.zeros(2 * len(others)), -_LEAD)
            program = QuadraticProgram(
                A.T @ A, -A.T @ b, A_ub=rows, b_ub=limits, bounds=(None, None)
            )
            found.append(solve(program, solver=setting.solver).x)
    elif len(goal) > 1 or goal @ start <= 0:
        from multiagentic.solvers.conic import least_squares_in_cone

        along = goal @ slopes
        across = slopes - np.outer(goal, along)
        widest = max(0.01, float(goal @ start / (np.linalg.norm(start) or 1)))
        for cosine in np.linspace(1, widest, points)[:-1] if widest < 1 - 1e-9 else ():
            tangent = np.sqrt(1 - cosine**2) / cosine
            found.append(least_squares_in_cone(A, b, along, across, tangent, setting.solver))
    for x in found:
        weights = np.where(np.abs(x) > 1e-9, x, 0) * units
        yield predictors.centred(dict(zip(moves.observed, weights, strict=True)))
