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
    average: Annotated[bool, flag("The long-run reward a step.", "--average")] = False
    start: options.Start = None
    limit: Annotated[
        Names, flag("The highest expected total of a column.", metavar="COLUMN=NUMBER")
    ] = None
    temperature: Annotated[float, flag("Also reward entropy, by this.", metavar="NUMBER")] = 0.0


@dataclass(frozen=True)
class LogFlags(FlagGroup):
    heading = "For a log"

    terminal: Annotated[Names, flag("A state that ends an episode.", metavar="STATE")] = None
    complete: Annotated[bool, flag("No episode was cut short.", "--complete")] = False
    caution: Annotated[
        float | None, flag("Standard errors to deduct, if not 0.5.", metavar="NUMBER")
    ] = None
    min_visits: Annotated[
        int | None, flag("The fewest to prefer an action on, if not 10.", metavar="N")
    ] = None


def plan(
    file: options.TableFile,
    solver: options.Solver = None,
    *,
    objective: PlanObjective,
    for_log: LogFlags,
    learning: RegretFlags,
    outputs: options.Output,
    format: options.Reading,
) -> None:
    """Find the best action in each state of a Markov decision process.

    FILE has the columns state, action, next_state and reward, and may have probability and step.
    With a column episode and no probability, it is a log: the plan is then cautious, and has an
    interval for its true value.

    Example: multiagentic plan examples/pump.csv --discount 0.95 --limit downtime=3
    """
    from multiagentic.planning.log_files import read_model_or_log

    outputs.require_writable(file)
    limits = options.amounts(objective.limit, "--limit")
    learning.require_consistent()
    only_plans = objective.discount is not None or limits or objective.temperature or solver
    if learning.learn is not None and only_plans:
        raise ma.InputError("--learn takes no --discount, --limit, --temperature or --solver")
    if learning.learn is not None and (objective.average or for_log != LogFlags()):
        raise ma.InputError("--learn takes no --average, and no flags for a log")
    mdp = read_model_or_log(
        file,
        format.format(),
        start=options.starts(objective.start),
        costs=list(limits),
        terminal=for_log.terminal or None,
        complete=for_log.complete,
    )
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
            average=objective.average,
            temperature=objective.temperature,
            limits=limits,
            solver=solver,
            caution=for_log.caution,
            min_visits=for_log.min_visits,
            rng=learning.seed,
        )
    output.report(best, outputs)
    if not outputs.json:
        output.say(str(best.certificate()))
