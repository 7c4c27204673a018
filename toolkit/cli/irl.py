"""``multiagentic irl``."""

import dataclasses
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import multiagentic as ma
from multiagentic.cli import options, output
from multiagentic.cli.groups import FlagGroup
from multiagentic.cli.options import flag

if TYPE_CHECKING:
    import pandas as pd

    from multiagentic.irl import Imitation
    from multiagentic.tables.table import Format, Table

File = Path | None


@dataclass(frozen=True)
class TrajectoryFlags(FlagGroup):
    heading = "For a log of trajectories"

    transitions: Annotated[File, flag("If not to be estimated.", metavar="FILE")] = None
    discount: Annotated[float | None, flag("If not 0.95.", metavar="SHARE")] = None
    method: Annotated[
        str | None,
        flag("max-entropy, likelihood, max-margin, projection or occupancy.", metavar="NAME"),
    ] = None
    complete: Annotated[bool, flag("No trajectory was cut short.", "--complete")] = False
    solver: options.Solver = None
    width: Annotated[int | None, flag("Plot numbered states in rows of N.", metavar="N")] = None
    rewarded: Annotated[
        File, flag("Write the model with the learnt reward, for 'plan'.", metavar="FILE")
    ] = None

    def keywords(self) -> dict[str, Any]:
        """Those of ``inverse_rl`` that were given."""
        settings = {"discount": self.discount, "method": self.method, "solver": self.solver}
        return {name: value for name, value in settings.items() if value is not None}


@dataclass(frozen=True)
class ChoiceFlags(FlagGroup):
    heading = "For choices among arms"

    sigma: Annotated[float | None, flag("Choices' noise, if not 1.", metavar="NUMBER")] = None
    bayes: Annotated[bool, flag("Sample a posterior; also for --method likelihood.", "--bayes")] = (
        False
    )
    seed: options.Seed = 0


@dataclass(frozen=True)
class OptionFlags(FlagGroup):
    heading = "For a long table of choosers and their options"

    use: Annotated[
        options.Names, flag("A feature, if not all; repeat for more.", metavar="COLUMN")
    ] = None
    constants: Annotated[bool, flag("Give each option a constant.", "--constants")] = False
    vary: Annotated[
        options.Names, flag("A feature whose weight varies by chooser.", metavar="COLUMN")
    ] = None
    same_sigma: Annotated[bool, flag("Those weights vary equally.", "--same-sigma")] = False
    draws: Annotated[int | None, flag("Of each chooser's, if not 256.", metavar="N")] = None


def irl(
    file: options.TableFile,
    features: Annotated[File, flag("Numbers by state, or by arm.", metavar="FILE")] = None,
    *,
    for_log: TrajectoryFlags,
    for_choices: ChoiceFlags,
    for_options: OptionFlags,
    saving: options.Output,
    reading: options.Reading,
) -> None:
    """Learn a policy and a reward from many demonstrators.

    FILE is a log with the columns agent, step, state and action; or choices with the column arm;
    or options with the columns chooser, option, choice and features.

    Example: multiagentic irl examples/offers.csv --features examples/offer-features.csv
    """
    from multiagentic.irl import files

    inputs = [file, features, for_log.transitions]
    saving.require_writable(*inputs)
    options.require_outputs(for_log.rewarded, None, [*inputs, saving.out])
    table = files.read_behaviour(file, reading.format())
    if table.has(*files.OPTION_COLUMNS) and not features and not table.has(*files.LOG_COLUMNS):
        if for_log != TrajectoryFlags() or for_choices.bayes or for_choices.sigma is not None:
            raise ma.InputError(
                f"{file} lists options, and takes no flags for trajectories or arms"
            )
        return _fit_options(table, for_options, saving)
    if for_options != OptionFlags():
        raise ma.InputError(
            "--use, --constants, --vary, --same-sigma and --draws need a table with the columns "
            "chooser, option and choice, and no --features"
        )
    side_format = dataclasses.replace(reading.format(), header=True, columns=None, sheet=None)
    if table.has(*files.LOG_COLUMNS):
        if for_choices.sigma is not None or (for_choices.bayes and for_log.method != "likelihood"):
            raise ma.InputError(
                f"{file} has trajectories; --bayes and --sigma are for choices, though "
                "--bayes also goes with --method likelihood"
            )
        found = _imitate(table, features, side_format, for_log)
        with output.notes_only():
            _report_imitation(found, for_log, for_choices, saving)
    elif features is None or for_log != TrajectoryFlags():
        raise ma.InputError(
            f"{file} has choices, which need --features and take no flags for trajectories. "
            "If each row is an option, name the columns chooser, option and choice"
        )
    else:
        arms = files.read_feature_table(features, files.ARM_COLUMNS, side_format)
        counts = files.counts_in(table, arms.index)
        with output.notes_only():
            _fit_choices(arms, counts, for_choices, saving)


def _imitate(
    table: "Table", features: File, side_format: "Format", flags: TrajectoryFlags
) -> "Imitation":
    from multiagentic.irl import files
    from multiagentic.planning.files import errors_naming
    from multiagentic.planning.log_files import log_in

    if flags.rewarded and flags.method not in (None, "max-entropy", "likelihood"):
        raise ma.InputError("--rewarded needs max-entropy or likelihood, which learn a reward")
    numbers = files.read_feature_table(features, ["state"], side_format) if features else None
    mdp = files.read_dynamics(flags.transitions, side_format) if flags.transitions else None
    log = log_in(table)
    with errors_naming(table.path), output.notes_only():
        return ma.inverse_rl(
            log, features=numbers, mdp=mdp, complete=flags.complete, **flags.keywords()
        )


def _report_imitation(
    found: "Imitation", flags: TrajectoryFlags, sampling: ChoiceFlags, saving: options.Output
) -> None:
    from multiagentic.irl import RewardFit

    posterior = None
    if sampling.bayes and isinstance(found, RewardFit):
        posterior = found.posterior(rng=sampling.seed)
    if saving.plot:
        output.draw(found.plot(width=flags.width), saving.plot)
    if saving.out:
        output.write(found.table, saving.out)
    if flags.rewarded:
        output.write(found.mdp.to_table(), flags.rewarded)
    if saving.json:
        extra = {"posterior": posterior.to_dict()} if posterior else {}
        return output.print_json(found.to_dict() | extra)
    output.show(found.overview(), hint="--json has them all", digits=4)
    if posterior:
        output.show(
            posterior.overview(), title="The posterior", hint="--json has them all", digits=4
        )
    title = "Actions in the log's states, and those expected of the policy"
    output.show(found.actions.round(1).reset_index(), title=title, hint="--json has them all")
    by_state = found.table.groupby("state", sort=False)
    likeliest = found.table.loc[by_state["probability"].idxmax()]
    likeliest["visits"] = by_state["visits"].sum().to_numpy()
    title = "The likeliest action in the states that are visited most"
    output.show(likeliest.nlargest(10, "visits"), title=title, digits=4)
    output.say(
        f"{found.describe()} --out has its probability of every action.",
        str(found.certificate()),
        *found.notes,
    )
    if posterior:
        output.say(posterior.describe(), *posterior.notes)


def _fit_options(table: "Table", flags: OptionFlags, saving: options.Output) -> None:
    from multiagentic.irl import files
    from multiagentic.planning.files import errors_naming

    choices = files.options_in(table, flags.use)
    varying = [table.column(name) for name in flags.vary or ()]
    with errors_naming(table.path), output.notes_only():
        fit = ma.irl.fit_choices(
            choices,
            constants=flags.constants,
            varying=varying,
            same_sigma=flags.same_sigma,
            draws=256 if flags.draws is None else flags.draws,
        )
    output.report(fit, saving)


def _fit_choices(
    arms: "pd.DataFrame", counts: "pd.Series", flags: ChoiceFlags, saving: options.Output
) -> None:
    fit = ma.inverse_bandit(arms, counts, sigma=1.0 if flags.sigma is None else flags.sigma)
    posterior = fit.posterior(rng=flags.seed) if flags.bayes else None
    table = fit.table.join(posterior.best).reset_index() if posterior else fit.overview()
    if saving.plot:
        output.draw(fit.plot(), saving.plot)
    if saving.out:
        output.write(table, saving.out)
    if saving.json:
        extra = {"posterior": posterior.to_dict()} if posterior else {}
        return output.print_json(fit.to_dict() | extra)
    output.show(table, digits=4)
    weights = posterior.summary if posterior else fit.weights.to_frame().join(fit.errors)
    output.show(weights.reset_index(), hint="--json has them all", digits=4)
    output.say(*fit.describe(posterior=posterior).splitlines(), *fit.notes)
    if posterior:
        output.say(*posterior.notes)
