"""``multiagentic audit``."""

import dataclasses
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

import multiagentic as ma
from multiagentic.cli import options, output
from multiagentic.cli.groups import FlagGroup
from multiagentic.cli.options import Names, flag

if TYPE_CHECKING:
    from multiagentic.fairness import Audit, Auditor
    from multiagentic.fairness.population_file import OwnModel, PopulationFile

Text = str | None


@dataclass(frozen=True)
class GroupFlags(FlagGroup):
    heading = "The groups"

    group: Annotated[Names, flag("The column of groups, or several.", metavar="COLUMNS")] = None
    of: Annotated[
        Names,
        flag(
            "The group that comes first: a value of each column. Repeat to pool.", metavar="VALUES"
        ),
    ] = None
    against: Annotated[Names, flag("The other group, if not the rest.", metavar="VALUES")] = None
    every_group: Annotated[bool, flag("Or all groups and intersections.", "--every-group")] = False
    truth: Annotated[
        Text, flag("True labels, for equal opportunity or equalized odds.", metavar="COLUMN")
    ] = None
    weight: Annotated[Text, flag("Each row's weight.", metavar="COLUMN")] = None


@dataclass(frozen=True)
class BlackBoxFlags(FlagGroup):
    heading = "The black box"

    decisions: Annotated[Text, flag("Recorded decisions to query.", metavar="COLUMN")] = None
    model: Annotated[Text, flag("Or a fitted model or function.", metavar="MODULE:NAME")] = None
    positive: Annotated[Text, flag("The decision that counts as yes.", metavar="LABEL")] = None
    at_least: Annotated[float | None, flag("Or yes from this score.", metavar="NUMBER")] = None


@dataclass(frozen=True)
class RecordFlags(FlagGroup):
    heading = "The record, and queries through files"

    record: Annotated[Path | None, flag("Save the audit; resume it.", metavar="FILE")] = None
    ask: Annotated[Path | None, flag("Write the next queries here.", metavar="FILE")] = None
    tell: Annotated[Path | None, flag("Read that file's answers.", metavar="FILE")] = None
    undo: Annotated[Names, flag("First forget these rows' answers.", metavar="IDS")] = None
    batch: Annotated[int, typer.Option(min=1, metavar="N", help="Queries in one file.")] = 20
    id: Annotated[Text, flag("Name rows by this column.", metavar="COLUMN")] = None
    verify: Annotated[bool, flag("FILE is a record: check its claim.", "--verify")] = False

    @property
    def is_resumed(self) -> bool:
        return self.record is not None and self.record.exists()


@dataclass(frozen=True)
class ClassFlags(FlagGroup):
    heading = "The hypothesis class"

    hypotheses: Annotated[Text, flag("linear (default), stumps or any.", metavar="CLASS")] = None
    candidates: Annotated[Path | None, flag("Or a column for each model.", metavar="FILE")] = None
    features: Annotated[Names, flag("What the model uses.", metavar="COLUMNS")] = None
    ignore: Annotated[Names, flag("Or what it does not use.", metavar="COLUMNS")] = None
    categorical: Annotated[Names, flag("Numbers that are categories.", metavar="COLUMNS")] = None


@dataclass(frozen=True)
class QueryFlags(FlagGroup):
    heading = "The queries"

    epsilon: Annotated[
        float | None, flag("Half the width to reach; 0.01 by default.", metavar="NUMBER")
    ] = None
    budget: Annotated[int | None, flag("The most queries in all.", metavar="N")] = None
    checks: Annotated[
        float | None, flag("The budget's share for spot checks; 0.2 by default.", metavar="SHARE")
    ] = None
    method: Annotated[
        Text,
        flag(
            "For a proof: auto (default), bisection, minimax, cal, oracle:halving, "
            "oracle:sampled-halving or oracle:perceptron. For any model: active or sampling. For "
            "normal groups: gaussian.",
            metavar="NAME",
        ),
    ] = None
    time_limit: Annotated[float | None, flag("Stop after so long.", metavar="SECONDS")] = None
    solver: options.Solver = None
    seed: Annotated[int | None, flag("0 by default, but a secret one with --ask.", metavar="N")] = (
        None
    )

    def settings(self) -> dict[str, Any]:
        """Only those that were given, so that a resumed audit keeps the others."""
        names = ("epsilon", "budget", "checks", "method", "solver")
        return {name: getattr(self, name) for name in names if getattr(self, name) is not None}


def audit(
    file: options.TableFile,
    *,
    groups: GroupFlags,
    box: BlackBoxFlags,
    files: RecordFlags,
    assumed: ClassFlags,
    queries: QueryFlags,
    outputs: options.Output,
    reading: options.Reading,
) -> None:
    """Bound a black box's parity gap with few queries.

    The interval holds for every model of the class that gives the same answers. With --method
    active or --every-group, or once the class is refuted, it is a confidence interval instead.

    Example: multiagentic audit examples/applications.csv --group sex --of female --decisions
    approved --features income,debt,years
    """
    if files.verify:
        return _verify(file, outputs.json)
    from multiagentic import records
    from multiagentic.fairness.population_file import OwnModel

    _require_consistent(box, files, assumed)
    outputs.require_writable(file, assumed.candidates, files.tell, files.ask, files.record)
    options.require_outputs(files.ask, None, [file, assumed.candidates, files.record])
    model = OwnModel(box.model, box.at_least) if box.model else None
    population = _read(file, groups, box, files, assumed, reading, model)
    compared = population.groups(groups.of or [], groups.against or [])
    if queries.method == "gaussian":
        unsuited = (groups.weight, groups.truth, files.record, outputs.out, outputs.plot)
        if not model or any(unsuited) or groups.every_group or queries.budget is not None:
            raise ma.InputError("the method gaussian takes --model, the groups and --epsilon only")
        epsilon = 0.01 if queries.epsilon is None else queries.epsilon
        with output.notes_only():
            gap = population.gaussian_gap(model, compared, epsilon, box.positive)
        return output.report(gap, outputs)
    seed = 0 if queries.seed is None and not files.ask else queries.seed
    with records.locked(files.record):
        auditor = population.auditor(
            compared | {"every_group": groups.every_group},
            assumed.hypotheses,
            assumed.candidates,
            queries.settings(),
            seed,
            files.record if files.is_resumed else None,
            _name_of(box, population),
        )
        result = _query(auditor, population, model, box, files, queries.time_limit)
    _report(result, auditor, population, outputs)


def _require_consistent(box: BlackBoxFlags, files: RecordFlags, assumed: ClassFlags) -> None:
    through_files = {"--ask or --tell": files.ask or files.tell}
    _require_one_of({"--decisions": box.decisions, "--model": box.model} | through_files)
    _require_one_of({"--positive": box.positive, "--at-least": box.at_least} | through_files)
    _require_one_of({"--hypotheses": assumed.hypotheses, "--candidates": assumed.candidates})
    _require_one_of({"--features": assumed.features, "--ignore": assumed.ignore})
    if files.undo and not files.is_resumed:
        raise ma.InputError("--undo needs a --record that exists")
    if not (box.decisions or box.model or (files.record and files.ask) or files.is_resumed):
        raise ma.InputError(
            "name the black box with --decisions or --model, or query it through files with "
            "--record and --ask; --tell needs a record that exists"
        )
    options.require_output(files.record, (".json",), [])


def _require_one_of(flags: dict[str, Any]) -> None:
    given = [name for name, value in flags.items() if value is not None]
    if len(given) > 1:
        raise ma.InputError(f"give either {given[0]} or {given[1]}, not both")


def _read(
    file: Path,
    groups: GroupFlags,
    box: BlackBoxFlags,
    files: RecordFlags,
    assumed: ClassFlags,
    reading: options.Reading,
    model: "OwnModel | None",
) -> "PopulationFile":
    from multiagentic.fairness.population_file import AuditColumns, PopulationFile

    if not groups.group:
        raise ma.InputError("name the column of groups with --group")
    columns = AuditColumns(
        groups=groups.group,
        decisions=box.decisions,
        truth=groups.truth,
        weight=groups.weight,
        id=files.id,
        features=options.listed(assumed.features),
        ignore=options.listed(assumed.ignore),
        categorical=options.listed(assumed.categorical),
    )
    return PopulationFile(file, columns, reading.format(), model)


def _name_of(box: BlackBoxFlags, population: "PopulationFile") -> str:
    """The flags that say what was queried, which the record keeps."""
    flags = {
        "--decisions": box.decisions and population.table.column(box.decisions),
        "--model": box.model,
        "--positive": box.positive,
        "--at-least": None if box.at_least is None else str(box.at_least),
    }
    return " ".join(f"{name} {value}" for name, value in flags.items() if value)


def _query(
    auditor: "Auditor",
    population: "PopulationFile",
    model: "OwnModel | None",
    box: BlackBoxFlags,
    files: RecordFlags,
    time_limit: float | None,
) -> "Audit":
    from multiagentic.fairness.black_box import query_to_the_end
    from multiagentic.fairness.population_file import recorded_decisions
    from multiagentic.fairness.question_files import AuditExchange
    from multiagentic.solvers.solving import Clock

    undone = auditor.undo(rows=options.listed(files.undo), by="id") if files.undo else []
    exchange = AuditExchange(auditor, population)
    if undone:
        exchange.notes.append(f"The earlier answers on {', '.join(map(str, undone))} were undone.")
    clock = Clock(time_limit)
    if model:
        result = query_to_the_end(
            auditor, model, population.rows, box.positive, clock, files.record
        )
    elif box.decisions:
        column = recorded_decisions(population.table, box.decisions, box.positive, box.at_least)
        result = query_to_the_end(auditor, column, None, box.positive, clock, files.record)
    else:
        result = exchange.round(
            files.record, files.ask, files.tell, files.batch, undone, time_limit
        )
    return dataclasses.replace(result, notes=(*population.notes, *result.notes, *exchange.notes))


def _report(
    result: "Audit", auditor: "Auditor", population: "PopulationFile", outputs: options.Output
) -> None:
    if outputs.out and result.every_group:
        output.write(result.rates, outputs.out)
    elif outputs.out:
        output.write(result.table.rename(columns={"row": population.id}), outputs.out)
    if outputs.plot:
        output.draw(result.plot(), outputs.plot)
    if outputs.json:
        return output.print_json(result.to_dict())
    output.show(result.overview(), digits=4)
    if result.every_group and result.disparities is not None:
        output.show(result.disparities.round(4), title=" ", digits=4)
    output.say(result.describe(), *population.features_note(auditor), *result.notes)


def _verify(record: Path, json: bool) -> None:
    verdict = ma.verify_audit(record)
    if json:
        output.print_json(verdict.to_dict())
    else:
        output.say(str(verdict))
    raise typer.Exit(0 if verdict else 1)
