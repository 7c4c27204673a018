"""``multiagentic solve`` and ``multiagentic solvers``."""

from pathlib import Path
from typing import Annotated, Any

import typer

import multiagentic as ma
from multiagentic.cli import options, output
from multiagentic.cli.options import flag

_MEANINGS = {
    "infeasible": "No point meets every row and bound.",
    "unbounded": "Feasible points exist, and their objective improves without limit.",
    "time_limit": "Time ran out before a feasible point was found.",
    "failed": "The solver gave up; try another with --solver.",
}


def solve(
    file: Annotated[Path, typer.Argument(metavar="FILE", help="A program in MPS or LP format.")],
    solver: options.Solver = None,
    time_limit: Annotated[float | None, flag("Stop after this long.", metavar="SECONDS")] = None,
    out: options.Out = None,
    json: options.Json = False,
) -> None:
    """Solve a linear, mixed-integer or quadratic program.

    Example: multiagentic solve examples/bakery.lp
    """
    options.require_outputs(out, None, [file])
    solution = ma.solve(ma.read_problem(file), solver=solver, time_limit=time_limit)
    found = solution.to_dict()
    variables, prices = (
        _table(found["x"], "variable", "value"),
        _table(found["duals"], "row", "dual"),
    )
    if out and found["x"] is not None:
        output.write(variables, out)
    took = f"by {solution.solver} in {solution.time:.2g} s"
    if json:
        output.print_json(found)
    elif found["x"] is None:
        output.say(f"Status {solution.status}, {took}. {_MEANINGS[solution.status]}")
        output.say(solution.message * (solution.status == "failed"))
    else:
        output.show(variables[variables["value"] != 0], title="Variables that are not 0")
        if (binding := prices["dual"] != 0).any():
            title = "Shadow prices: the objective's change per unit added to a row's limit"
            output.show(prices[binding], title=title, hint="--json has them all")
        output.say(
            f"Status {solution.status}, objective {solution.objective:.10g}, {took}.",
            f"The optimum is no better than {solution.bound:.10g}."
            * (solution.status != "optimal"),
            str(solution.certificate()),
        )
    if solution.status in ("failed", "time_limit"):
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


def _table(values: dict[str, float] | list[float] | None, name: str, column: str) -> Any:
    import pandas as pd

    pairs = values.items() if isinstance(values, dict) else enumerate(values or ())
    return pd.DataFrame(pairs, columns=[name, column])
