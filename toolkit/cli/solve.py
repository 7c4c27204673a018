"""``multiagentic solve`` and ``multiagentic solvers``."""

import json as json_text
from dataclasses import dataclass, fields
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

import multiagentic as ma
from multiagentic.cli import options, output
from multiagentic.cli.groups import FlagGroup
from multiagentic.cli.options import flag

if TYPE_CHECKING:
    import pandas as pd

    from multiagentic.solvers import LinearProgram, Sensitivity, Solution


@dataclass(frozen=True)
class EngineFlags(FlagGroup):
    heading = "Engine"

    solver: options.Solver = None
    time_limit: Annotated[float | None, flag("Stop after this long.", metavar="SECONDS")] = None
    gap: Annotated[
        float | None, flag("Stop at this relative gap, such as 0.01.", metavar="NUMBER")
    ] = None
    threads: Annotated[int | None, flag("The most threads to use.", metavar="N")] = None
    start: Annotated[Path | None, flag("Start from a point that --out saved.", metavar="FILE")] = (
        None
    )
    option: Annotated[
        options.Names, flag("One of the engine's own parameters.", metavar="NAME=VALUE")
    ] = None
    log: Annotated[bool, flag("Print the engine's log to standard error.", "--log")] = False
    compare: Annotated[
        bool, flag("Run every engine that fits, 10 s each by default.", "--compare")
    ] = False


@dataclass(frozen=True)
class ProofFlags(FlagGroup):
    heading = "Exact proof of an LP"

    exact: Annotated[bool, flag("Prove the outcome in rational numbers.", "--exact")] = False
    certificate: Annotated[
        Path | None, flag("Save that proof as a .json file.", metavar="FILE")
    ] = None
    verify: Annotated[
        Path | None, flag("Check a saved proof, with no solver.", metavar="CERTIFICATE")
    ] = None


@dataclass(frozen=True)
class SolutionFlags(FlagGroup):
    heading = "Output"

    sensitivity: Annotated[
        bool, flag("Show the ranges of an LP's costs and limits.", "--sensitivity")
    ] = False
    out: Annotated[
        Path | None,
        flag(
            "Write values, reduced costs and ranges to a .csv, .tsv, .xlsx or .parquet table.",
            metavar="FILE",
        ),
    ] = None
    out_rows: Annotated[
        Path | None,
        flag("Write the rows' slacks, duals and ranges, or the conflict.", metavar="FILE"),
    ] = None
    json: options.Json = False


def solve(
    file: Annotated[Path, typer.Argument(metavar="FILE", help="A program in MPS or LP format.")],
    *,
    engine: EngineFlags,
    proof: ProofFlags,
    shown: SolutionFlags,
) -> None:
    """Solve a linear, mixed-integer or quadratic program.

    Example: multiagentic solve examples/bakery.lp
    """
    options.require_outputs(shown.out, None, [file])
    options.require_outputs(shown.out_rows, None, [file, engine.start, shown.out])
    options.require_output(proof.certificate, [".json"], [file])
    if proof.verify:
        _require_only("--verify", {"verify", "json"}, engine, proof, shown)
        return _verify(ma.read_problem(file), proof.verify, shown.json)
    if engine.compare:
        allowed = {"compare", "time_limit", "gap", "threads", "out", "json"}
        _require_only("--compare", allowed, engine, proof, shown)
        return _compare(ma.read_problem(file), engine, shown)
    program = ma.read_problem(file)
    if shown.sensitivity and program.kind != "lp":
        raise ma.InputError("--sensitivity needs a linear program without integers")
    solution = ma.solve(
        program,
        solver=engine.solver,
        time_limit=engine.time_limit,
        gap=engine.gap,
        threads=engine.threads,
        start=_read_start(engine.start) if engine.start else None,
        options=_read_options(engine.option),
        log=engine.log,
        exact=proof.exact or proof.certificate is not None,
    )
    is_finished = solution.status not in ("failed", "time_limit")
    if proof.certificate and solution.exact and is_finished:
        from multiagentic.saving import save_text

        save_text(proof.certificate, json_text.dumps(solution.exact.certificate_data()))
    _report(program, solution, shown)
    if not is_finished:
        raise typer.Exit(1)


def solvers(json: options.Json = False) -> None:
    """List the solvers and what each can solve.

    Example: multiagentic solvers
    """
    rows = [
        {"name": backend.name, "kinds": list(backend.kinds), "description": backend.description}
        for backend in ma.list_solvers()
    ]
    if json:
        output.print_json({"solvers": rows})
        return
    import pandas as pd

    output.show(pd.DataFrame([row | {"kinds": " ".join(row["kinds"])} for row in rows]))
    output.say("Give a name to --solver. A family alone, such as ortools, picks its best engine.")


def _require_only(mode: str, allowed: set[str], *groups: FlagGroup) -> None:
    for group in groups:
        for field in fields(group):
            if field.name not in allowed and getattr(group, field.name) not in (None, False, []):
                raise ma.InputError(f"--{field.name.replace('_', '-')} does not apply to {mode}")


def _read_options(given: options.Names) -> dict[str, object]:
    """A value is a number, true or false if it reads as one, and otherwise text."""
    found = {}
    for one in given or ():
        name, equals, text = one.partition("=")
        if not equals:
            raise ma.InputError(f"--option takes NAME=VALUE, not {one!r}")
        try:
            found[name.strip()] = json_text.loads(text)
        except ValueError:
            found[name.strip()] = text.strip()
    return found


def _read_start(path: Path) -> dict[Any, float]:
    from multiagentic.tables.reading import read_table
    from multiagentic.tables.table import Format

    table = read_table(path, [("variable", "value")], Format())
    return dict(zip(table.distinct("variable"), table.numbers("value"), strict=True))


def _verify(program: "LinearProgram", path: Path, as_json: bool) -> None:
    from multiagentic.solvers.exact import check_certificate

    try:
        data = json_text.loads(path.read_text(encoding="utf-8-sig"))
    except (OSError, ValueError, RecursionError) as error:
        raise ma.InputError(f"{path} cannot be read as a certificate: {error}") from None
    check = check_certificate(program, data)
    output.report(check, options.Output(json=as_json))
    if not check:
        raise typer.Exit(1)


def _compare(program: "LinearProgram", engine: EngineFlags, shown: SolutionFlags) -> None:
    from multiagentic.solvers import compare_solvers

    limit: dict[str, Any] = {} if engine.time_limit is None else {"time_limit": engine.time_limit}
    comparison = compare_solvers(program, gap=engine.gap, threads=engine.threads, **limit)
    if shown.out:
        output.write(comparison.table, shown.out)
    if shown.json:
        output.print_json(comparison.to_dict())
    else:
        output.show(comparison.overview().round({"time": 4}), digits=10)
        output.say(*comparison.describe().splitlines())
    if not comparison.agree:
        raise typer.Exit(1)


def _report(program: "LinearProgram", solution: "Solution", shown: SolutionFlags) -> None:
    found = solution.to_dict()
    ranges = None
    wants_ranges = shown.sensitivity or shown.out or shown.out_rows
    if wants_ranges and program.kind == "lp" and found["duals"] is not None:
        ranges = solution.sensitivity()
    if shown.sensitivity:
        found["sensitivity"] = ranges.to_dict() if ranges else None
    conflict = solution.conflict if found["conflict"] else None
    variables = _table(found, "variable", value="x", reduced_cost="reduced_costs")
    rows = _table(found, "row", slack="slacks", dual="duals")
    if shown.out and found["x"] is not None:
        output.write(_with_ranges(variables, ranges, "cost"), shown.out)
    if shown.out_rows and (conflict or found["x"] is not None):
        output.write(
            conflict.table if conflict else _with_ranges(rows, ranges, "rhs"), shown.out_rows
        )
    if shown.json:
        return output.print_json(found)

    everything = "--json has them all"
    if conflict:
        output.show(conflict.table, title="Rows and bounds in conflict", hint=everything)
    elif found["ray"] is not None:
        title = "A checked ray: from any feasible point, the variables can move this way for ever"
        output.show(solution.overview(), title=title, hint=everything)
    elif found["x"] is not None:
        output.show(solution.overview(), title="Variables that are not 0")
    if "dual" in rows and (binding := rows["dual"] != 0).any():
        title = "Shadow prices: the objective's change per unit added to a row's limit"
        output.show(rows.loc[binding, ["row", "dual"]], title=title, hint=everything)
    if ranges and shown.sensitivity:
        output.show(ranges.overview(), title=ranges.describe(), hint=everything)
    output.say(
        *solution.describe().splitlines(), *solution.notes, *(ranges.notes if ranges else ())
    )
    if conflict:
        output.say(conflict.describe(), str(conflict.certificate()))
    elif found["message"] != solution.message:
        output.say(found["message"])
    if found["x"] is not None or (solution.exact and solution.status != "time_limit"):
        output.say(str(solution.certificate()))


def _table(found: dict[str, Any], title: str, **columns: str) -> "pd.DataFrame":
    """Those of the JSON's vectors that are present, as columns beside their names."""
    import pandas as pd

    present = {name: found[key] for name, key in columns.items() if found[key] is not None}
    return pd.DataFrame(present).rename_axis(title).reset_index()


def _with_ranges(table: "pd.DataFrame", ranges: "Sensitivity | None", kind: str) -> "pd.DataFrame":
    """If the basis has other values than the solution, those go beside its ranges."""
    if ranges is None:
        return table
    own = ranges.variables if kind == "cost" else ranges.rows
    added = own[[kind, f"{kind}_low", f"{kind}_high"]]
    if ranges.notes:
        added = added.join(own[["value" if kind == "cost" else "dual"]].add_prefix("basis_"))
    return table.join(added.reset_index(drop=True))
