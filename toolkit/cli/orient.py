"""``multiagentic orient``."""

import warnings
from pathlib import Path
from typing import Annotated, Any

import typer

import multiagentic as ma
from multiagentic.cli import options, output
from multiagentic.cli.options import Names, flag

File = Path | None
Map = Annotated[Names, flag("The node that a label acts on.", metavar="LABEL=NODE")]
Control = Annotated[Names, flag("Labels of control rows.", metavar="LABELS")]
Skip = Annotated[Names, flag("Labels of rows to leave out.", metavar="LABELS")]


def orient(
    file: options.TableFile,
    skeleton: Annotated[File, flag("The edges, in either direction.", metavar="FILE")] = None,
    essential: Annotated[File, flag("Or start from this graph's class.", metavar="FILE")] = None,
    learn: Annotated[str | None, flag("Or learn it from the controls.", metavar="pc|ges")] = None,
    known: Annotated[File, flag("Arrows that are known.", metavar="FILE")] = None,
    target: Annotated[
        str, typer.Option(metavar="COLUMN", help="The node that each row acts on.")
    ] = "target",
    map: Map = None,
    control: Control = None,
    skip: Skip = None,
    ignore: Annotated[Names, flag("Columns that --learn leaves out.", metavar="COLUMNS")] = None,
    alpha: Annotated[
        float, typer.Option(metavar="SHARE", help="The chance of any wrong arrow.")
    ] = 0.05,
    effect: Annotated[float | None, flag("The least effect of a cause.", metavar="NUMBER")] = None,
    sigma: Annotated[Names, flag("Known scales; one, or by node.", metavar="[NODE=]NUMBER")] = None,
    mean: Annotated[Names, flag("Known means, if not 0.", metavar="[NODE=]NUMBER")] = None,
    robust: Annotated[bool, flag("Detect edges that do not exist.", "--robust")] = False,
    trees: Annotated[int, flag("Use implied arrows, in up to N cases.", metavar="N")] = 0,
    fixed_time: Annotated[bool, flag("Use the one-look z-test.", "--fixed-time")] = False,
    cost: Annotated[Names, flag("A row's price; inf rules it out.", metavar="NODE=NUMBER")] = None,
    batch: Annotated[int, typer.Option(min=1, metavar="N", help="Rows to plan next.")] = 20,
    record: Annotated[File, flag("Add the rows to those saved here.", metavar="FILE")] = None,
    dot: Annotated[File, flag("Write the graph for Graphviz.", metavar="FILE")] = None,
    out: options.Out = None,
    plot: options.Plot = None,
    json: options.Json = False,
    *,
    format: options.Reading,
) -> None:
    """Orient a causal graph's edges from experiments, and plan the next.

    Example: multiagentic orient examples/greenhouse.csv --skeleton examples/greenhouse-edges.csv
    """
    from multiagentic.discovery import Experiment, files, learn_graph, repeats
    from multiagentic.saving import save_text
    from multiagentic.tables.reading import read_table

    if sum(one is not None for one in (skeleton, essential, learn)) != 1:
        raise ma.InputError("give one start: --skeleton, --essential or --learn")
    options.require_outputs(out, plot, [file, skeleton, essential, known])
    options.require_output(record, (".json",), [skeleton, essential, known])
    options.require_output(dot, (".dot", ".gv"), [])
    table = read_table(file, [(target,)], format.format())
    table.warn_of_copies()
    target = table.column(target)
    targets = targets_in(table, target, map, control, skip)
    saved = Experiment.load(record) if record and record.exists() else None
    with warnings.catch_warnings(record=True, action="always", category=ma.ResultWarning) as caught:
        if source := skeleton or essential:
            start = files.read_graph(source, essential=not skeleton, encoding=format.encoding)
        elif saved:
            start = saved._design.graph
        else:
            left_out = {target, *[table.column(name) for name in options.listed(ignore)]}
            nodes = [name for name in table.frame.columns if name not in left_out]
            for name in set(table.unnamed).intersection(nodes):
                raise ma.InputError(f"{file}: column {name} has no heading; add --ignore {name}")
            rows = files.rows_of(table, nodes, targets)
            start = learn_graph(rows[rows[target].isna()][nodes], method=str(learn))
    start = files.renamed(start, table).given(files.read_arrows(known, table) if known else ())
    if saved:
        start = files.saved_start(start, saved, table, record)
    notes = [str(one.message) for one in caught if one.category is ma.ResultWarning]
    if learn:
        origin = "is the record's, not learnt again" if saved else "was learnt from the controls"
        notes.append(f"The start {origin}, and may itself be wrong.")
    lab = Experiment(
        start,
        alpha=alpha,
        effect=effect,
        robust=robust,
        trees=trees,
        fixed_time=fixed_time,
        sigma=_by_node(sigma, "--sigma", table),
        means=_by_node(mean, "--mean", table),
        costs=_by_node(cost, "--cost", table),
    )
    rows = files.rows_of(table, start.nodes, targets)
    if saved:
        files.resume(lab, saved, record)
    if record:
        notes += repeats.tell_once(lab, rows, target, file)
        lab.save(record)
    else:
        lab.tell(rows, target=target)
    result = lab.result(rows=batch)
    if out:
        output.write(result._edge_table(), out)
    if dot:
        save_text(dot, result.to_dot())
    if plot:
        output.draw(result.plot(), plot)
    notes += result.notes
    if json:
        return output.print_json(result.to_dict() | {"notes": notes})
    output.show(result._shown(), digits=4)
    output.say(result._meaning(), result.guarantee, *notes)


def targets_in(table: Any, target: str, map: Names, control: Names, skip: Names) -> Any:
    """What each row acts on, alike for ``orient`` and ``reward``."""
    from multiagentic.discovery import files

    return files.targets_in(table, target, _pairs(map, "--map"), control or (), skip or ())


def _pairs(given: Names, name: str) -> dict[str, str]:
    """A pair that has a flag to itself may have commas in it."""
    each = ([one] if one.count("=") == 1 else options.listed([one]) for one in given or ())
    parts = [pair.rpartition("=") for pairs in each for pair in pairs]
    if odd := [value for label, _, value in parts if not label or not value]:
        raise ma.InputError(f"{name} takes NAME=VALUE, not {odd[0]!r}")
    return {label.strip(): value.strip() for label, _, value in parts}


def _by_node(given: Names, name: str, table: Any) -> Any:
    try:
        if len(values := options.listed(given)) == 1 and "=" not in values[0]:
            return float(values[0])
        return {table.column(n): float(value) for n, value in _pairs(given, name).items()} or None
    except ma.InputError:
        raise
    except ValueError as error:
        raise ma.InputError(f"{name} takes numbers: {error}") from None
