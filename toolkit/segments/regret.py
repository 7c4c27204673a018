"""The regret of learning when feedback comes once a segment.

After Du, Winnicki, Dalal, Mannor and Srikant, *Reinforcement Learning with Segment Feedback*.
"""

import math
from collections.abc import Iterable
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from multiagentic.models import MDP
from multiagentic.models.decisions.mdp import model_of, resolve_horizon
from multiagentic.models.decisions.tabular import TabularModel
from multiagentic.models.decisions.unrolling import unroll
from multiagentic.planning import occupancy_lp, planner
from multiagentic.planning.regret import Regret, replicate_runs
from multiagentic.planning.task import PlanningTask
from multiagentic.segments.design import (
    candidate_policies,
    e_optimal_design,
    occupancies,
    segment_of_step,
)
from multiagentic.segments.learner import SegmentLearner
from multiagentic.solvers import InputError, arrays, magnitudes
from multiagentic.solvers.arrays import Floats, Ints, Seed
from multiagentic.solvers.frames import accepts_polars

if TYPE_CHECKING:
    from multiagentic.models.decisions.policies import PolicyLike

METHODS = {"binary": ("laplace", "segbits"), "sum": ("thompson", "linucb")}
_TITLES = {
    "laplace": "Laplace SegBiTS",
    "segbits": "SegBiTS",
    "thompson": "Thompson",
    "linucb": "E-LinUCB",
}
MOST_PAIRS = 3000
MOST_STEPS = 10**8


@dataclass(frozen=True, kw_only=True)
class SegmentLearnerOptions:
    """The options of ``learn_segments`` that ``choose_segments`` takes too."""

    feedback: str = "binary"
    method: str | None = None
    transitions: str = "known"
    noise: float = 1.0
    scale: float | None = None
    theory: bool = False
    policies: "Iterable[PolicyLike] | None" = None
    design: int | None = None
    solver: str | None = None


@accepts_polars
def learn_segments(
    mdp: MDP,
    episodes: int,
    *,
    horizon: int | None = None,
    segments: int = 1,
    feedback: str = "binary",
    method: str | None = None,
    transitions: str = "known",
    noise: float = 1.0,
    scale: float | None = None,
    theory: bool = False,
    policies: "Iterable[PolicyLike] | None" = None,
    design: int | None = None,
    solver: str | None = None,
    runs: int = 1,
    rng: Seed = None,
    jobs: int | None = None,
) -> Regret:
    """Simulate a learner that hears only how each segment of an episode went.

    Parameters
    ----------
    mdp : MDP
        The true model, whose rewards the learner does not know.
    episodes : int
        The episodes in a run.
    horizon : int, optional
        The most steps in an episode, unless the model has its own.
    segments : int, default 1
        The number of segments into which an episode is cut.
    feedback : {"binary", "sum"}, default "binary"
        A yes whose log odds are the segment's reward, or that reward with noise.
    method : str, optional
        ``laplace`` (the default) or ``segbits`` for binary feedback; ``thompson`` (the default) or
        ``linucb`` for sums. All but the last are Thompson sampling.
    transitions : {"known", "unknown"}, default "known"
        Whether the learner is told the transition probabilities.
    noise : float, default 1.0
        The standard deviation that each step adds to a sum.
    scale : float, optional
        Multiplies the confidence radius. By default 1, or 0.1 for ``linucb`` without ``theory``.
    theory : bool, default False
        Whether to take the constants of the proofs, which learn very slowly.
    policies : iterable of policies, optional
        Those among which ``linucb`` chooses. By default all deterministic, stationary ones.
    design : int, optional
        The episodes of an E-optimal design with which ``linucb`` opens. By default one for each
        pair of a state and an action.
    solver : str, optional
        The solver of that design.
    runs : int, default 1
        The number of independent runs.
    rng : int or Generator, optional
        The source of randomness.
    jobs : int, optional
        The number of processes; -1 for every core.

    Returns
    -------
    Regret
        The exact regret of each episode, and the first run's last policy.

    References
    ----------
    Du, Winnicki, Dalal, Mannor and Srikant, *Reinforcement Learning with Segment Feedback*.

    Examples
    --------
    >>> two_arms = MDP([[[1.0], [1.0]]], [[-0.5, 0.5]])
    >>> regret = learn_segments(two_arms, 100, horizon=4, segments=2, rng=0)
    >>> regret.optimum, regret.learned.value
    (2.0, 2.0)
    """
    options = SegmentLearnerOptions(
        feedback=feedback,
        method=method,
        transitions=transitions,
        noise=noise,
        scale=scale,
        theory=theory,
        policies=policies,
        design=design,
        solver=solver,
    )
    horizon = required_horizon(mdp, horizon)
    return simulate(mdp, episodes, horizon, segments, options, runs=runs, rng=rng, jobs=jobs)[0]


def required_horizon(mdp: MDP, horizon: int | None) -> int:
    horizon = resolve_horizon(model_of(mdp), horizon)
    if horizon is None:
        raise InputError("learning needs a horizon: the most steps in an episode")
    return horizon


def simulate(
    mdp: MDP,
    episodes: int,
    horizon: int,
    segments: int,
    options: SegmentLearnerOptions,
    *,
    runs: int,
    rng: Seed,
    jobs: int | None,
) -> tuple[Regret, Floats]:
    """The regret, and each run's number of labels."""
    model = model_of(mdp)
    method = _checked_method(options)
    episodes = arrays.whole(episodes, "episodes")
    n_pairs = sum(len(stage.reward) for stage in model.stages)
    if n_pairs > MOST_PAIRS or episodes * horizon > MOST_STEPS:
        raise InputError(
            f"this takes up to {MOST_PAIRS:,} pairs of a state and an action, and {MOST_STEPS:,} "
            "steps in a run"
        )
    task = PlanningTask.of(mdp, None, horizon, 0.0)
    unrolled = unroll(model, horizon)
    segment = segment_of_step(horizon, segments)
    optimum = float(model.start @ task.solve().values)

    notes = model.notes
    policies = np.zeros((0, 0), np.int64)
    schedule = np.zeros(0, np.int64)
    if method == "linucb":
        policies = candidate_policies(model, options.policies)
        notes += _suboptimality_notes(model, policies, horizon, optimum)
        if options.transitions == "known" and options.design != 0:
            schedule, design_notes = _design_schedule(model, policies, segment, episodes, options)
            notes += design_notes
    scale = options.scale
    if scale is None:
        scale = 0.1 if method == "linucb" and not options.theory else 1.0
    learner = SegmentLearner(
        model=model,
        unrolled=unrolled,
        segment=segment,
        method=method,
        knows_transitions=options.transitions == "known",
        noise=magnitudes.nonnegative(options.noise, "noise"),
        scale=arrays.number(scale, "the scale", 0, 1e6),
        follows_theory=options.theory,
        policies=policies,
        design_schedule=schedule,
    )
    magnitudes.require_scale(unrolled.stage.reward, "rewards", limit=magnitudes.FOURTH_POWER)

    (earned, labels), chosen = replicate_runs(learner, episodes, runs, rng, jobs)
    taken = np.bincount(chosen[chosen >= 0], minlength=len(unrolled.pair)).astype(np.float64)
    last_policy = occupancy_lp.policy_from_occupancy(task, unrolled, taken)
    regret = Regret(
        method=_title(method, learner.knows_transitions),
        optimum=optimum,
        losses={"policy": np.maximum(optimum - earned, 0)},
        learned=planner.evaluated_plan(task, last_policy),
        notes=notes,
    )
    return regret, labels.sum(axis=1)


def _checked_method(options: SegmentLearnerOptions) -> str:
    """The method, once the options are known to suit each other."""
    allowed = METHODS[arrays.choice(options.feedback, "feedback", METHODS)]
    what = f"the method for {options.feedback} feedback"
    method = arrays.choice(options.method or allowed[0], what, allowed)
    arrays.choice(options.transitions, "transitions", ("known", "unknown"))
    for_linucb = (options.policies, options.design, options.solver)
    if method != "linucb" and any(option is not None for option in for_linucb):
        raise InputError("policies, design and solver are for the method 'linucb'")
    if options.design and options.transitions == "unknown":
        raise InputError("a design needs known transitions")
    return method


def _suboptimality_notes(
    model: TabularModel, policies: Ints, horizon: int, optimum: float
) -> tuple[str, ...]:
    stage = model.stage_at(0)
    values = sum(occupancies(stage, model.start, policies, horizon)) @ stage.reward
    gap = optimum - values.max()
    if gap <= 1e-9 * np.abs(values).max():
        return ()
    return (f"No listed policy is optimal, so each episode loses {gap:.3g} or more.",)


def _design_schedule(
    model: TabularModel,
    policies: Ints,
    segment: Ints,
    episodes: int,
    options: SegmentLearnerOptions,
) -> tuple[Ints, tuple[str, ...]]:
    """The policy of each episode of the design, and a note on what no policy shows."""
    design = e_optimal_design(model, policies, segment, options.solver)
    n_pairs = len(model.stage_at(0).reward)
    default = math.ceil(design.z**2 * len(segment) ** 4) if options.theory else n_pairs
    length = min(arrays.whole(options.design or default, "design"), episodes)
    schedule = np.repeat(np.arange(len(policies)), design.rounded(length))
    note = f"No policy's segments show {design.unseen} of the reward's {n_pairs} directions."
    return schedule, (note,) if design.unseen else ()


def _title(method: str, knows_transitions: bool) -> str:
    if not knows_transitions:
        return f"{_TITLES[method]}, unknown transitions (variant)"
    if method in ("laplace", "thompson"):
        return f"{_TITLES[method]} (variant)"
    return _TITLES[method]
