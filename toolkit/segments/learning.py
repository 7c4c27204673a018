"""Learning when feedback comes once a segment, after Du, Winnicki, Dalal, Mannor and Srikant,
*Reinforcement Learning with Segment Feedback*; and how many segments are worth their price.
"""

import math
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from multiagentic import plots
from multiagentic.intervals import interval
from multiagentic.models import MDP
from multiagentic.models.decisions.mdp import model_of, resolve_horizon
from multiagentic.models.decisions.unrolling import unroll
from multiagentic.planning import occupancy_lp, planner
from multiagentic.planning.regret import Regret, replicate_runs
from multiagentic.planning.task import PlanningTask
from multiagentic.segments import design as designs
from multiagentic.segments.learner import Learner
from multiagentic.solvers import InputError, arrays, magnitudes
from multiagentic.solvers.arrays import Floats, Seed

METHODS = {"binary": ("laplace", "segbits"), "sum": ("thompson", "linucb")}
_NAMES = {
    "laplace": "Laplace SegBiTS",
    "segbits": "SegBiTS",
    "thompson": "Thompson",
    "linucb": "E-LinUCB",
}
MOST_PAIRS, MOST_STEPS = 3000, 10**8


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
    policies: Iterable[Any] | None = None,
    design: int | None = None,
    solver: str | None = None,
    runs: int = 1,
    rng: Seed = None,
    jobs: int | None = None,
) -> Regret:
    """The exact regret of a learner that hears only how each segment of an episode went.

    ``binary`` feedback is a yes whose log odds are the segment's reward, and has the methods
    ``laplace`` and ``segbits``. ``sum`` feedback is that reward with normal ``noise`` each step,
    and has ``thompson`` and ``linucb``. The last chooses among ``policies``, after ``design``
    episodes of an E-optimal design. ``transitions`` may be ``unknown``. ``scale`` multiplies the
    exploration, and ``theory`` takes the constants of the proofs.
    """
    return _learned(**locals())[0]


def _learned(
    mdp: MDP,
    episodes: int,
    *,
    horizon: int | None = None,
    segments: int,
    feedback: str = "binary",
    method: str | None = None,
    transitions: str = "known",
    noise: float = 1.0,
    scale: float | None = None,
    theory: bool = False,
    policies: Iterable[Any] | None = None,
    design: int | None = None,
    solver: str | None = None,
    runs: int,
    rng: Seed,
    jobs: int | None,
) -> tuple[Regret, Floats]:
    """Also each run's number of labels."""
    if (horizon := resolve_horizon(model := model_of(mdp), horizon)) is None:
        raise InputError("learning needs a horizon: the most steps in an episode")
    allowed = METHODS[arrays.choice(feedback, "feedback", METHODS)]
    method = arrays.choice(method or allowed[0], f"the method for {feedback} feedback", allowed)
    is_known = arrays.choice(transitions, "transitions", ("known", "unknown")) == "known"
    size, episodes = sum(len(s.reward) for s in model.stages), arrays.whole(episodes, "episodes")
    if size > MOST_PAIRS or episodes * horizon > MOST_STEPS:
        raise InputError(
            f"this takes up to {MOST_PAIRS:,} pairs of a state and an action, and {MOST_STEPS:,} "
            "steps in a run"
        )
    task, unrolled = PlanningTask.of(mdp, None, horizon, 0.0), unroll(model, horizon)
    segment, optimum = designs.cuts(horizon, segments), float(model.start @ task.solve().values)
    listed, opening, notes = np.zeros((0, 0), np.int64), np.zeros(0, np.int64), list(model.notes)
    if method != "linucb" and not (policies is None and design is None and solver is None):
        raise InputError("policies, design and solver are for the method 'linucb'")
    if design and not is_known:
        raise InputError("a design needs known transitions")
    if method == "linucb":
        listed = designs.listed(model, policies)
        values = (
            sum(designs.counts(model.stage_at(0), model.start, listed, horizon))
            @ model.stage_at(0).reward
        )
        if (short := optimum - values.max()) > 1e-9 * np.abs(values).max():
            notes.append(f"No listed policy is optimal, so each episode loses {short:.3g} or more.")
        if is_known and design != 0:
            plan = designs.designed(model, listed, segment, solver)
            design = design or (math.ceil(plan.z**2 * horizon**4) if theory else size)
            counts = plan.rounded(min(arrays.whole(design, "design"), episodes))
            opening = np.repeat(np.arange(len(listed)), counts)
            notes += [
                f"No policy's segments show {plan.unseen} of the reward's {size} directions."
            ] * bool(plan.unseen)
    scale = (0.1 if method == "linucb" and not theory else 1.0) if scale is None else scale
    learner = Learner(
        model=model,
        unrolled=unrolled,
        segment=segment,
        method=method,
        is_known=is_known,
        is_theory=theory,
        noise=magnitudes.nonnegative(noise, "noise"),
        policies=listed,
        opening=opening,
        scale=arrays.number(scale, "the scale", 0, 1e6),
    )
    if not 1e-50 <= learner.largest <= 1e50:
        raise InputError("the largest reward's size must be from 1e-50 to 1e50; change their unit")
    (earned, labels), chosen = replicate_runs(learner, episodes, runs, rng, jobs)
    taken = np.bincount(chosen[chosen >= 0], minlength=len(unrolled.pair)).astype(np.float64)
    last = planner.evaluated_plan(task, occupancy_lp.policy_from_occupancy(task, unrolled, taken))
    is_variant = method in ("laplace", "thompson") or not is_known
    name = _NAMES[method] + ", unknown transitions" * (not is_known) + " (variant)" * is_variant
    losses = {"policy": np.maximum(optimum - earned, 0)}
    regret = Regret(method=name, optimum=optimum, losses=losses, learned=last, notes=tuple(notes))
    return regret, labels.sum(axis=1)


@dataclass(frozen=True, eq=False, repr=False)
class SegmentChoice:
    """``table`` has, for each number of segments, the mean ``regret``, the cost of the ``labels``,
    and their ``total`` with its 95% interval. ``best`` has the least total.
    """

    best: int
    table: pd.DataFrame
    notes: tuple[str, ...]

    def to_dict(self) -> dict[str, Any]:
        return {
            "best": self.best,
            "costs": self.table.to_dict("records"),
            "notes": list(self.notes),
        }

    def plot(self) -> Any:
        drawing, (axes,) = plots.figure(size=(6.5, 4.2))
        table, counts = self.table, self.table["segments"]
        plots.band(axes, counts, table["total"], table["low"], table["high"], "total")
        for part in ("regret", "labels"):
            axes.plot(counts, table[part], ".--", label=part)
        axes.set(xscale="log", xlabel="segments an episode", ylabel="cost, with 95% interval")
        ticks = counts[~(counts.shift(-1) < 1.2 * counts)]  # those with room for their number
        axes.set_xticks(ticks, ticks.map(str), minor=False)
        axes.minorticks_off()
        axes.set_title(f"Pay for {self.best}")
        axes.legend(frameon=False)
        return drawing

    def __repr__(self) -> str:
        return f"<SegmentChoice: {self.best} segments cost least>"


def choose_segments(
    mdp: MDP,
    episodes: int,
    price: float,
    *,
    horizon: int | None = None,
    candidates: Iterable[int] | None = None,
    runs: int = 10,
    rng: Seed = None,
    jobs: int | None = None,
    **options: Any,
) -> SegmentChoice:
    """Simulates each number of segments, and adds ``price`` for each label to the regret.

    The price is in the reward's units. ``options`` go to ``learn_segments``.
    """
    if (horizon := resolve_horizon(model_of(mdp), horizon)) is None:
        raise InputError("learning needs a horizon: the most steps in an episode")
    price, runs = (
        magnitudes.nonnegative(price, "the price", limit=magnitudes.SUMMED),
        arrays.whole(runs, "runs", least=2),
    )
    usual = [*(2**k for k in range(int(math.log2(horizon)) + 1)), horizon]
    given = usual if candidates is None else candidates
    if "segments" in options or not isinstance(given, Iterable) or not (given := list(given)):
        raise InputError("list the numbers of segments to try in candidates")
    counts = sorted({int(designs.cuts(horizon, m)[-1]) + 1 for m in given})
    notes: dict[str, None] = {}
    rows, generator = [], arrays.generator(rng)
    for count in counts:
        settings = {"segments": count, "runs": runs, "rng": generator, "jobs": jobs, **options}
        regret, labels = _learned(mdp, episodes, horizon=horizon, **settings)
        totals = regret.losses["policy"].sum(axis=1) + price * labels
        rows.append((count, regret.total, price * labels.mean(), *interval(totals)))
        notes |= dict.fromkeys(regret.notes)
    table = pd.DataFrame(rows, columns=["segments", "regret", "labels", "total", "low", "high"])
    best = table.loc[table["total"].idxmin()]
    close = table["segments"][(table["low"] <= best["high"]) & (table.index != best.name)].tolist()
    doubt = f"The runs do not tell it from {', '.join(map(str, close))}."
    return SegmentChoice(int(best["segments"]), table, (*[doubt] * bool(close), *notes))
