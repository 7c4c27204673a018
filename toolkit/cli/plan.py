"""``multiagentic plan``."""

from dataclasses import dataclass
from typing import Annotated

import multiagentic as ma
from multiagentic.cli import options, output
from multiagentic.cli.groups import FlagGroup
from multiagentic.cli.options import Names, flag
from multiagentic.cli.regret_flags import RegretFlags


@dataclass(frozen=True)
class PlanObjective(FlagGroup):
    heading = "What to maximize"

    discount: Annotated[float | None, flag("The weight of the next step.", metavar="SHARE")] = None
    horizon: options.Horizon = None
    start: options.Start = None
    limit: Annotated[
        Names, flag("The highest expected total of a column.", metavar="COLUMN=NUMBER")
    ] = None
    temperature: Annotated[float, flag("Also reward entropy, by this.", metavar="NUMBER")] = 0.0


def plan(
    file: options.TableFile,
    solver: options.Solver = None,
    *,
    objective: PlanObjective,
    learning: RegretFlags,
    outputs: options.Output,
    format: options.Reading,
) -> None:
    """Find the best action in each state of a Markov decision process.

    FILE has the columns state, action, next_state and reward, and may have probability and step.

    Example: multiagentic plan examples/pump.csv --discount 0.95 --limit downtime=3
    """
    outputs.require_writable(file)
    limits = options.amounts(objective.limit, "--limit")
    learning.require_consistent()
    only_plans = objective.discount is not None or limits or objective.temperature or solver
    if learning.learn is not None and only_plans:
        raise ma.InputError("--learn takes no --discount, --limit, --temperature or --solver")
    start = options.starts(objective.start)
    mdp = ma.read_mdp(file, start=start, costs=limits, **format.keywords())
    with output.notes_only():
        if learning.learn is not None:
            regret = ma.ucb_vi(
                mdp, learning.learn, horizon=objective.horizon, **learning.keywords()
            )
            return output.report(regret, outputs)
        best = ma.plan(
            mdp,
            discount=objective.discount,
            horizon=objective.horizon,
            temperature=objective.temperature,
            limits=limits,
            solver=solver,
        )
    output.report(best, outputs)
    if not outputs.json:
        output.say(str(best.certificate()))
