"""``multiagentic orient``."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any

import typer

import multiagentic as ma
from multiagentic.cli import options, output
from multiagentic.cli.groups import FlagGroup
from multiagentic.cli.options import Names, flag

File = Path | None


@dataclass(frozen=True)
class StartFlags(FlagGroup):
    heading = "The graph to start from"

    skeleton: Annotated[File, flag("The edges, in either direction.", metavar="FILE")] = None
    essential: Annotated[File, flag("Or start from this graph's CPDAG.", metavar="FILE")] = None
    learn: Annotated[str | None, flag("Or learn it from the controls.", metavar="pc|ges")] = None
    ignore: Annotated[Names, flag("Columns that --learn leaves out.", metavar="COLUMNS")] = None
    known: Annotated[File, flag("Arrows that are known.", metavar="FILE")] = None
    forbidden: Annotated[File, flag("Arrows that --learn rules out.", metavar="FILE")] = None
    tier: Annotated[
        Names, flag("A tier in time for --learn; repeat it, earliest first.", metavar="COLUMNS")
    ] = None


@dataclass(frozen=True)
class InterventionFlags(FlagGroup):
    """``reward`` has these too."""

    heading = "Interventions"

    target: Annotated[
        str | None,
        flag("The node that each row acts on, if not in the column 'target'.", metavar="COLUMN"),
    ] = None
    map: Annotated[Names, flag("The node that a label acts on.", metavar="LABEL=NODE")] = None
    control: Annotated[Names, flag("Labels of control rows.", metavar="LABELS")] = None
    skip: Annotated[Names, flag("Labels of rows to leave out.", metavar="LABELS")] = None

    @property
    def column(self) -> str:
        return self.target or "target"

    def targets_in(self, table: Any, shams: Sequence[str] = ()) -> Any:
        """What each row acts on."""
        from multiagentic.discovery import files

        column = table.column(self.column)
        labels = _pairs(self.map, "--map")
        return files.targets_in(table, column, labels, self.control or (), self.skip or (), shams)


@dataclass(frozen=True)
class EvidenceFlags(FlagGroup):
    heading = "The test"

    alpha: Annotated[
        float, typer.Option(metavar="SHARE", help="The probability of any wrong arrow.")
    ] = 0.05
    effect: Annotated[float | None, flag("The least effect of a cause.", metavar="NUMBER")] = None
    sigma: Annotated[Names, flag("Known scales; one, or by node.", metavar="[NODE=]NUMBER")] = None
    mean: Annotated[Names, flag("Known means, if not 0.", metavar="[NODE=]NUMBER")] = None
    robust: Annotated[bool, flag("Detect edges that do not exist.", "--robust")] = False
    trees: Annotated[int, flag("Use implied arrows, in up to N cases.", metavar="N")] = 0
    fixed_time: Annotated[bool, flag("Use a test for one look only.", "--fixed-time")] = False
    paired: Annotated[bool, flag("Pair the k-th row with the k-th control.", "--paired")] = False
    batch_column: Annotated[
        str | None, flag("Compare rows only within their plate or day.", metavar="COLUMN")
    ] = None
    sham: Annotated[Names, flag("Labels of sham treatments.", metavar="LABELS")] = None

    def keywords(self, table: Any) -> dict[str, Any]:
        return {
            "alpha": self.alpha,
            "effect": self.effect,
            "sigma": _by_node(self.sigma, "--sigma", table),
            "means": _by_node(self.mean, "--mean", table),
            "robust": self.robust,
            "trees": self.trees,
            "fixed_time": self.fixed_time,
            "paired": self.paired,
            "batch": self.batch_column,
            "sham": options.listed(self.sham),
        }


@dataclass(frozen=True)
class NextBatchFlags(FlagGroup):
    heading = "The next experiment"

    cost: Annotated[Names, flag("A row's price; inf rules it out.", metavar="NODE=NUMBER")] = None
    batch: Annotated[
        int, typer.Option(min=1, metavar="N", help="Rows to plan next; see also --batch-column.")
    ] = 20
    record: Annotated[File, flag("Add the rows to those saved here.", metavar="FILE")] = None


@dataclass(frozen=True)
class GraphOutput(options.Output):
    dot: Annotated[File, flag("Write the graph for Graphviz.", metavar="FILE")] = None


def orient(
    file: options.TableFile,
    *,
    start: StartFlags,
    interventions: InterventionFlags,
    test: EvidenceFlags,
    plan: NextBatchFlags,
    outputs: GraphOutput,
    format: options.Reading,
) -> None:
    """Orient a causal graph's edges from experiments, and plan the next.

    Example: multiagentic orient examples/greenhouse.csv --skeleton examples/greenhouse-edges.csv
    """
    from multiagentic.discovery import files, study
    from multiagentic.saving import save_text
    from multiagentic.tables.reading import read_table

    if sum(one is not None for one in (start.skeleton, start.essential, start.learn)) != 1:
        raise ma.InputError("give one start: --skeleton, --essential or --learn")
    if (start.forbidden or start.tier) and not start.learn:
        raise ma.InputError("--forbidden and --tier need --learn; otherwise use --known")
    graph_files = [start.skeleton, start.essential, start.known, start.forbidden]
    outputs.require_writable(file, *graph_files)
    options.require_output(plan.record, (".json",), graph_files)
    options.require_output(outputs.dot, (".dot", ".gv"), [])
    table = read_table(file, [(interventions.column,)], format.format())
    table.warn_of_copies()
    targets = interventions.targets_in(table, options.listed(test.sham))
    source = study.StartSource(
        graph=start.skeleton or start.essential,
        is_cpdag=not start.skeleton,
        learner=start.learn,
        ignored=options.listed(start.ignore),
        known=start.known,
        forbidden=start.forbidden,
        tiers=[options.listed([tier]) for tier in start.tier or ()],
    )
    settings = test.keywords(table) | {"costs": _by_node(plan.cost, "--cost", table)}
    result = study.orient_table(
        file, table, targets, source, settings, record=plan.record, count=plan.batch
    )
    if outputs.out:
        output.write(files.edge_table(result), outputs.out)
    if outputs.dot:
        save_text(outputs.dot, result.to_dot())
    if outputs.plot:
        output.draw(result.plot(), outputs.plot)
    if outputs.json:
        return output.print_json(result.to_dict())
    output.show(result.overview(), digits=4)
    output.say(*result.describe().splitlines(), *result.notes)


def _pairs(given: Names, name: str) -> dict[str, str]:
    """A pair that has a flag to itself may have commas in it."""
    each = ([one] if one.count("=") == 1 else options.listed([one]) for one in given or ())
    parts = [pair.rpartition("=") for pairs in each for pair in pairs]
    if odd := [value for label, _, value in parts if not label or not value]:
        raise ma.InputError(f"{name} takes NAME=VALUE, not {odd[0]!r}")
    return {label.strip(): value.strip() for label, _, value in parts}


def _by_node(given: Names, name: str, table: Any) -> Any:
    try:
        values = options.listed(given)
        if len(values) == 1 and "=" not in values[0]:
            return float(values[0])
        return {table.column(n): float(value) for n, value in _pairs(given, name).items()} or None
    except ma.InputError:
        raise
    except ValueError as error:
        raise ma.InputError(f"{name} takes numbers: {error}") from None
