"""``multiagentic segments``."""

from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any

import typer

import multiagentic as ma
from multiagentic.cli import options, output
from multiagentic.cli.groups import FlagGroup
from multiagentic.cli.options import flag


@dataclass(frozen=True)
class LearnerFlags(FlagGroup):
    heading = "Simulating a learner on a model"

    learn: options.Learn = None
    horizon: options.Horizon = None
    count: Annotated[int | None, flag("In an episode.", "--segments", metavar="N")] = None
    price: Annotated[float | None, flag("Of a label; finds --segments.", metavar="NUMBER")] = None
    method: Annotated[
        str | None, flag("laplace or segbits; thompson or linucb.", metavar="NAME")
    ] = None
    unknown: Annotated[bool, flag("The transitions must be learnt too.", "--unknown")] = False
    noise: Annotated[float | None, flag("Of a step in a sum, if not 1.", metavar="NUMBER")] = None
    start: options.Start = None
    runs: options.Runs = 10
    seed: options.Seed = 0
    jobs: options.Jobs = 1

    @property
    def needs_model(self) -> bool:
        settings = (self.horizon, self.count, self.price, self.method, self.noise)
        return bool(self.unknown or self.start or any(one is not None for one in settings))

    def keywords(self) -> dict[str, Any]:
        return {
            "horizon": self.horizon,
            "method": self.method,
            "transitions": "unknown" if self.unknown else "known",
            "noise": 1.0 if self.noise is None else self.noise,
            "runs": self.runs,
            "rng": self.seed,
            "jobs": self.jobs,
        }


@dataclass(frozen=True)
class LogFlags(FlagGroup):
    heading = "Estimating rewards from a log"

    feature: Annotated[
        options.Names, flag("A column that describes steps; repeat for more.", metavar="COLUMN")
    ] = None
    bias: Annotated[
        bool | None, flag("Fit a rater's bias, or not; else it is tested.", "--bias/--no-bias")
    ] = None


def segments(
    file: options.TableFile,
    feedback: Annotated[
        str, typer.Option(metavar="KIND", help="binary, sum or, in a log, graded.")
    ],
    *,
    for_log: LogFlags,
    learner: LearnerFlags,
    saving: options.Output,
    reading: options.Reading,
) -> None:
    """Estimate each step's reward from feedback on segments, or find how many to pay for.

    FILE is a log with the columns segment, state, action and feedback; with --learn, a model.

    Example: multiagentic segments examples/drives.csv --feedback binary
    """
    saving.require_writable(file)
    if learner.learn is None:
        if learner.needs_model:
            raise ma.InputError("these flags are for a model; give --learn EPISODES too")
        return _estimate(file, feedback, for_log, saving, reading)
    if for_log.feature or for_log.bias is not None:
        raise ma.InputError("--feature and --bias are for a log, and do not go with --learn")
    if (learner.count is None) == (learner.price is None):
        raise ma.InputError("give --segments to see the regret, or --price to choose them")
    mdp = ma.read_mdp(file, start=options.starts(learner.start), **reading.keywords())
    keywords = {"feedback": feedback, **learner.keywords()}
    if learner.count is not None:
        regret = ma.learn_segments(mdp, learner.learn, segments=learner.count, **keywords)
        output.report(regret, saving)
    elif learner.price is not None:
        output.report(ma.choose_segments(mdp, learner.learn, learner.price, **keywords), saving)


def _estimate(
    file: Path, feedback: str, flags: LogFlags, saving: options.Output, reading: options.Reading
) -> None:
    from multiagentic.planning.files import errors_naming
    from multiagentic.segments.files import read_log

    features = flags.feature or None
    log = read_log(file, feedback, reading.format(), features)
    with errors_naming(file), output.notes_only():
        rewards = ma.segment_rewards(log, feedback, features=features, bias=flags.bias)
    output.report(rewards, saving)
