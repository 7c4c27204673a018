"""``multiagentic value``."""

import sys
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

import multiagentic as ma
from multiagentic.cli import options, output
from multiagentic.cli.groups import FlagGroup
from multiagentic.cli.options import Names, flag

if TYPE_CHECKING:
    from multiagentic.tables.datasets import Roles
    from multiagentic.valuation.files import ValuationInput
    from multiagentic.valuation.report import RowsReport, ValuationReport


@dataclass(frozen=True)
class MethodFlags(FlagGroup):
    heading = "Method"

    method: Annotated[
        Names,
        flag(
            "least-core (the default), shapley, group-testing, leave-one-out, banzhaf, "
            "knn-shapley, out-of-fold (for rows: quick, and best at finding wrong labels) or "
            "random. Give several to compare them.",
            metavar="NAME",
        ),
    ] = None
    budget: Annotated[int | None, flag("The most fits for each method.", metavar="N")] = None
    time_limit: Annotated[float | None, flag("Seconds for each method.", metavar="SECONDS")] = None
    solver: options.Solver = None
    seed: options.Seed = 0

    def names(self) -> list[str]:
        from multiagentic.solvers import arrays
        from multiagentic.valuation.methods import TITLES

        wanted = list(dict.fromkeys(options.listed(self.method)))
        return [arrays.choice(name, "--method", TITLES) for name in wanted]


@dataclass(frozen=True)
class ColumnFlags(FlagGroup):
    heading = "Columns"

    group: Annotated[
        str | None, flag("Value the owners named in this column.", metavar="COLUMN")
    ] = None
    id: Annotated[str | None, flag("Name rows by this column.", metavar="COLUMN")] = None
    ignore: Annotated[Names, flag("Leave columns out.", metavar="COLUMNS")] = None
    categorical: Annotated[Names, flag("Numbers that are categories.", metavar="COLUMNS")] = None
    text: Annotated[Names, flag("Columns whose words are counted.", metavar="COLUMNS")] = None
    sample_weight: Annotated[
        str | None, flag("Weigh rows in the fits by this column.", metavar="COLUMN")
    ] = None

    def roles(self, target: str) -> "Roles":
        from multiagentic.tables.datasets import Roles

        return Roles(
            target=target,
            group=self.group,
            name=self.id,
            ignore=options.listed(self.ignore),
            categorical=options.listed(self.categorical),
            text=options.listed(self.text),
        )


@dataclass(frozen=True)
class ModelFlags(FlagGroup):
    heading = "The model and its score"

    model: Annotated[
        str | None,
        flag("logistic, ridge, naive-bayes, neighbours or module:attribute.", metavar="NAME"),
    ] = None
    raw: Annotated[bool, flag("Give your own model the columns unencoded.", "--raw")] = False
    task: Annotated[str | None, flag("classification or regression.", metavar="NAME")] = None
    scoring: Annotated[
        str | None, flag("A scikit-learn scorer's name, or module:attribute.", metavar="NAME")
    ] = None
    empty: Annotated[str | None, flag("The score of nobody.", metavar="NUMBER|baseline")] = None
    test: Annotated[Path | None, flag("Score on this file's rows.", metavar="FILE")] = None
    test_size: Annotated[float | None, flag("The share to score on; 0.3.", metavar="SHARE")] = None


@dataclass(frozen=True)
class AnalysisFlags(FlagGroup):
    heading = "Using the values"

    suspects: Annotated[bool, flag("List likely mislabelled rows.", "--suspects")] = False
    curves: Annotated[bool, flag("Trace removal and addition curves.", "--curves")] = False
    holdout: Annotated[float, flag("A share of rows kept for --curves.", metavar="SHARE")] = 0.0
    deficits: Annotated[bool, flag("Find each method's maximum excess.", "--deficits")] = False


@dataclass(frozen=True)
class LongRunFlags(FlagGroup):
    heading = "Long runs"

    store: Annotated[Path | None, flag("Keep scores here, not in your cache.", metavar="FILE")] = (
        None
    )
    no_store: Annotated[bool, flag("Keep no scores.", "--no-store")] = False
    key: Annotated[
        str | None, flag("Names this version of your own code in the store.", metavar="TEXT")
    ] = None
    jobs: options.Jobs = 1
    cluster: options.Cluster = None

    def __post_init__(self) -> None:
        if self.store and self.no_store:
            raise ma.InputError("give --store or --no-store, not both")


def value(
    file: options.TableFile,
    target: Annotated[str, flag("The column to predict.", metavar="COLUMN")],
    players: Annotated[
        str, typer.Option(metavar="features|rows", help="What to value.")
    ] = "features",
    *,
    methods: MethodFlags,
    column_roles: ColumnFlags,
    fitting: ModelFlags,
    analyses: AnalysisFlags,
    running: LongRunFlags,
    outputs: options.Output,
    format: options.Reading,
) -> None:
    """Value the features, the rows or the providers of a data set.

    Scores are saved as they come, so an interrupted command resumes when you run it again.

    Example: multiagentic value examples/orchards.csv --target grade --players rows --group orchard
    """
    from multiagentic.valuation.files import read_input

    outputs.require_writable(file, fitting.test, running.store)
    methods.names()  # a wrong one is refused before the file is read
    inputs = read_input(
        file,
        column_roles.roles(target),
        format.format(),
        players=players,
        model=fitting.model,
        task=fitting.task,
        raw=fitting.raw,
        test=fitting.test,
        test_size=fitting.test_size,
        holdout=analyses.holdout,
        seed=methods.seed,
        weight=column_roles.sample_weight,
    )
    if not inputs.by_single_rows and (analyses.suspects or "out-of-fold" in methods.names()):
        asked = "--suspects" if analyses.suspects else "out-of-fold"
        raise ma.InputError(f"{asked} needs --players rows without --group")
    with output.notes_only():
        report = _run_without_split(inputs, methods, fitting, analyses, running) or _run(
            inputs, methods, fitting, analyses, running
        )
    output.save(report, outputs.out, outputs.plot)
    if outputs.json:
        output.print_json(report.to_dict())
    else:
        _print(report)


def _run_without_split(
    inputs: "ValuationInput",
    methods: MethodFlags,
    fitting: ModelFlags,
    analyses: AnalysisFlags,
    running: LongRunFlags,
) -> "RowsReport | None":
    """Out-of-fold values of the whole file, if they are wanted and no flag needs test rows."""
    from multiagentic.credit.sampled import MAX_SAMPLED
    from multiagentic.valuation.remarks import TOO_MANY_ROWS
    from multiagentic.valuation.report import value_whole_file

    names = methods.names()
    is_fallback = not names and inputs.by_single_rows and inputs.split["train"] > MAX_SAMPLED
    if names != ["out-of-fold"] and not is_fallback:
        return None
    if (
        analyses.curves
        or analyses.deficits
        or analyses.holdout
        or fitting.test
        or fitting.test_size
    ):
        return None
    notes = [TOO_MANY_ROWS] if is_fallback else []
    if fitting.scoring or fitting.empty or methods.budget:
        notes.append("--scoring, --empty and --budget do not apply to out-of-fold values.")
    return value_whole_file(
        inputs,
        *notes,
        suspects=analyses.suspects,
        time_limit=methods.time_limit,
        rng=methods.seed,
        jobs=running.jobs,
        cluster=running.cluster,
    )


def _run(
    inputs: "ValuationInput",
    methods: MethodFlags,
    fitting: ModelFlags,
    analyses: AnalysisFlags,
    running: LongRunFlags,
) -> "ValuationReport":
    from multiagentic.valuation.files import default_store
    from multiagentic.valuation.report import value_input

    store = None if running.no_store else running.store or default_store()
    try:
        return value_input(
            inputs,
            methods.names(),
            scoring=fitting.scoring,
            empty=fitting.empty,
            key=running.key,
            suspects=analyses.suspects,
            curves=analyses.curves,
            deficits=analyses.deficits,
            budget=methods.budget,
            time_limit=methods.time_limit,
            rng=methods.seed,
            solver=methods.solver,
            jobs=running.jobs,
            cluster=running.cluster,
            store=store,
        )
    except KeyboardInterrupt:
        print("Stopped. Run the same command to resume." if store else "Stopped.", file=sys.stderr)
        raise


def _print(report: "RowsReport | ValuationReport") -> None:
    from multiagentic.valuation.report import ValuationReport

    output.show(report.overview(), digits=4)
    if report.suspects is not None:
        unpaid = int(report.suspects["payoff"].isna().sum())
        rows = f"{len(report.suspects) - unpaid:,} rows"
        if unpaid:
            rows += f" with payoffs and {unpaid:,} that were set aside for testing"
        title = f"Likely mislabelled: {rows}, the likeliest first"
        output.show(report.suspects.reset_index(), title=title, digits=4)
    if isinstance(report, ValuationReport) and report.curves is not None:
        title = "The score once a share of the players is removed"
        output.show(report.removal_table(), title=title, hint="--json has them all")
    output.say(*report.describe().splitlines(), *report.notes)
