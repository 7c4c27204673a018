"""``multiagentic game``."""

from fractions import Fraction
from pathlib import Path
from typing import Annotated, Any

import typer

import multiagentic as ma
from multiagentic.cli import options, output
from multiagentic.cli.options import flag

_METHODS = ("least-core", "nucleolus", "prenucleolus", "shapley", "banzhaf", "core")


def game(
    file: options.TableFile,
    method: Annotated[
        str, typer.Option(metavar="NAME", help=f"{', '.join(_METHODS)} (whether it is empty).")
    ] = "least-core",
    kind: Annotated[str | None, flag("What the values are.", metavar="profit|cost")] = None,
    quota: Annotated[str | None, flag("The weight that wins a vote.", metavar="NUMBER")] = None,
    estate: Annotated[str | None, flag("What the claimants share.", metavar="NUMBER")] = None,
    missing: Annotated[
        str | None, flag("The value of unlisted coalitions.", metavar="NUMBER")
    ] = None,
    sampled: Annotated[bool, flag("The coalitions are a random sample.", "--sampled")] = False,
    exact: Annotated[bool, flag("Give the nucleolus as fractions.", "--exact")] = False,
    nonnegative_subsidy: Annotated[
        bool, flag("Keep the least core's subsidy at 0 or above.", "--nonnegative-subsidy")
    ] = False,
    ranges: Annotated[bool, flag("Each player's range over the least core.", "--ranges")] = False,
    deficits: Annotated[
        int | None, typer.Option(min=1, metavar="N", help="List the coalitions that lose most.")
    ] = None,
    check: Annotated[
        Path | None, flag("Test your own payoffs (columns player, payoff).", metavar="FILE")
    ] = None,
    solver: options.Solver = None,
    seed: options.Seed = 0,
    out: options.Out = None,
    plot: options.Plot = None,
    json: options.Json = False,
    *,
    format: options.Reading,
) -> None:
    """Share out the profit or cost of a cooperative game.

    \b
    The file's columns say what it holds:
      coalition, value   members joined by +; or coalition, cost
      name, weight       weighted voting, with --quota
      name, claim        bankruptcy, with --estate
      name, cost         an airport game
      source, target     the edges of a graph, with an optional weight

    Example: multiagentic game examples/towns.csv --method nucleolus
    """
    from multiagentic.credit import files, plotting, stability
    from multiagentic.credit.allocation import by_name
    from multiagentic.solvers import Certificate, arrays, registry

    options.require_outputs(out, plot, [file, check])
    arrays.choice(method, "--method", _METHODS)
    registry.require("lp", solver)
    for name, given, methods in (
        ("exact", exact, () if sampled else ("nucleolus", "prenucleolus")),
        ("nonnegative-subsidy", nonnegative_subsidy, ("least-core",)),
        ("ranges", ranges, ("least-core",)),
        ("check", check, _METHODS[:-1]),
    ):
        if given and method not in methods:
            raise ma.InputError(f"--{name} does not apply to {'a sampled ' * sampled}{method}")
    amounts = {"quota": quota, "estate": estate, "missing": missing}
    numbers = {name: _number(text, name) for name, text in amounts.items()}
    played = ma.read_game(file, kind=kind, sampled=sampled, **numbers, **format.keywords())
    marks = format.side_keywords()
    own = check and files.read_payoffs(check, **marks)
    with output.notes_only():
        result = _solve(played, method, sampled, exact, nonnegative_subsidy, solver, seed)
    allocation = result.least_core if method == "core" else result
    found, table = result.to_dict(), allocation.payoffs.to_frame()
    if ranges:
        table = table.join(ends := result.ranges(solver=solver))
        found["ranges"] = {end: by_name(ends[end]) for end in ends}
    if own:
        verdict = result.certificate(payoffs=own)
        table["yours"], found["check"] = (
            [float(own[str(name)]) for name in played.players],
            verdict.to_dict(),
        )
    if deficits is not None:
        worst = ma.deficits(played, own or allocation, count=deficits)
        found["deficits"] = stability.records(worst)
    if out:
        output.write(table.map(str if exact else float).reset_index(), out)
    if plot:
        yours = {"Your payoffs": table["yours"]} if own else {}
        output.draw(
            plotting.draw(allocation.game, yours | {allocation._title: allocation.payoffs}), plot
        )
    if json:
        output.print_json(found)
        return
    if method == "core" and result.empty:
        output.show(result.collection, title="A balanced collection", hint="--json has them all")
    else:
        output.show(
            table.reset_index(), title=allocation._title + " (charges)" * (played.kind == "cost")
        )
    if deficits is not None:
        whose = "your" if own else "these"
        output.show(worst, title=f"Largest deficits under {whose} payoffs", hint="see --json")
    output.say(result.describe(), *allocation.notes, str(Certificate(**found["certificate"])))
    if own:
        output.say(
            f"Your payoffs {'pass' if verdict else 'fail'} as the {method}: {verdict.detail}."
        )


def _solve(
    played: Any, method: str, sampled: bool, exact: bool, floor: bool, solver: str | None, seed: int
) -> Any:
    if method == "least-core" and sampled:
        return ma.sampled_least_core(played, nonnegative_subsidy=floor, rng=seed, solver=solver)
    if method == "least-core":
        return ma.least_core(played, nonnegative_subsidy=floor, solver=solver)
    if method == "core":
        return ma.check_core(played, solver=solver)
    if method in ("shapley", "banzhaf"):
        return getattr(ma, method)(played)
    if sampled:
        return ma.sampled_nucleolus(played, rng=seed, solver=solver)
    return getattr(ma, method)(played, exact=exact, solver=solver)


def _number(text: str | None, name: str) -> Fraction | None:
    try:
        return None if text is None else Fraction(text if "/" in text else repr(float(text)))
    except (ValueError, ZeroDivisionError):
        raise ma.InputError(
            f"--{name} must be a number such as 12.5 or 2/3, not {text!r}"
        ) from None
