"""``multiagentic blackswan``."""

import math
from pathlib import Path
from typing import Annotated, Any

import typer

import multiagentic as ma
from multiagentic.cli import options, output
from multiagentic.cli.options import flag


def blackswan(
    file: Annotated[
        Path | None, typer.Argument(metavar="FILE", help="A CSV, TSV, xlsx or Parquet file.")
    ] = None,
    discount: Annotated[float | None, flag("The weight of the next step.", metavar="SHARE")] = None,
    horizon: options.Horizon = None,
    start: options.Start = None,
    choices: Annotated[
        Path | None, flag("Fit the person to their choices between lotteries.", metavar="FILE")
    ] = None,
    blind: Annotated[
        float, typer.Option(metavar="CHANCE", help="Rarer losses count as none.")
    ] = 0.001,
    margin: Annotated[float, flag("How much smaller a loss must seem.", metavar="NUMBER")] = 0.0,
    rare: Annotated[float, typer.Option(metavar="CHANCE", help="What counts as rare.")] = 0.01,
    view: Annotated[
        str,
        typer.Option(metavar="NAME", help="Whose policy: human, ground, distorted or estimated."),
    ] = "human",
    continuous: Annotated[bool, flag("Judge by the weighting's slope.", "--continuous")] = False,
    after: Annotated[Path | None, flag("A changed model, to adapt to.", metavar="FILE")] = None,
    seed: options.Seed = 0,
    out: options.Out = None,
    plot: options.Plot = None,
    json: options.Json = False,
    *,
    format: options.Reading,
) -> None:
    """Find the rare losses that a biased planner overlooks, and what they cost.

    FILE is a transition table, as for 'plan'. The table of --choices has the columns trial,
    lottery, outcome, probability and chosen; with no FILE, the fit is the result.

    Example: multiagentic blackswan examples/boiler.csv --discount 0.99
    """
    import pandas as pd

    from multiagentic.solvers import arrays

    options.require_outputs(out, plot, [file, after, choices])
    arrays.choice(view, "--view", ("human", "ground", "distorted", "estimated"))
    arrays.number(blind, "--blind", 0, 0.99)
    if file is None:
        if not choices or any((discount, horizon, start, after, margin, continuous)):
            raise ma.InputError("give a transition table as FILE, or only --choices")
        return _report_fit(_fitted(choices, seed, format), out, plot, json)
    mdp = ma.read_mdp(file, start=options.starts(start), **format.keywords())
    aim: dict[str, Any] = {"discount": discount, "horizon": horizon}
    changed = ma.read_mdp(after, start=mdp.start, **format.keywords()) if after else None
    fit = _fitted(choices, seed, format) if choices else None
    person = (fit.person if fit else ma.Person()).blinded(blind)
    views = ma.perceive(mdp, person=person, rng=seed, **aim)
    found = ma.black_swans(
        mdp,
        policy=views.plans[view],
        person=person,
        margin=margin,
        rare=rare,
        form="continuous" if continuous else "discrete",
        **aim,
    )
    finders = {"robust": ma.robust_policy, "antifragile": ma.antifragile_policy}
    adapted = {
        name: find(mdp, changed, **aim).to_dict() for name, find in finders.items() if changed
    }
    notes = [*views.plans[view].notes, *found.notes, *(fit.notes if fit else ())]
    notes = [*dict.fromkeys(notes), *(note for one in adapted.values() for note in one["notes"])]
    output.save(found, out, plot)
    if json:
        rest = {"views": views.to_dict(), "fit": fit and fit.to_dict(), "notes": notes}
        return output.print_json(found.to_dict() | rest | adapted)
    if fit:
        output.show(fit.table.reset_index(), title="The person, from their choices", digits=4)
    output.show(views.table.reset_index().map(_short), title="The policy that each view prefers")
    if horizon is None and not (changes := _departures(views, view)).empty:
        output.show(changes, title=f"Where the {view} view's policy is not the best")
    if len(found.table):
        output.show(
            found.table.map(_short), title=f"Black swans under the {view} view's policy", digits=4
        )
    if adapted:
        table = pd.DataFrame(adapted).T.drop(columns=["policy", "notes"])
        output.show(table.reset_index(names="policy"), title="Policies for the change")
    output.say(
        f"To a person with {'these' if fit else 'the usual'} biases, who is blind to losses rarer "
        f"than {blind:g}, this policy seems worth {found.perceived_value:.6g}. It is worth "
        f"{found.value:.6g}, which is "
        f"{views.table.loc[view, 'cost']:.6g} less than the best.",
        f"There is no black swan. {found.reason}" if found.reason else _timing(found, horizon),
        *notes,
    )


def _fitted(choices: Path, seed: int, format: options.Reading) -> Any:
    from multiagentic.blackswan.files import read_choices
    from multiagentic.planning.files import errors_naming

    table = read_choices(choices, format.keywords())
    with errors_naming(choices), output.notes_only():
        return ma.fit_person(table, rng=seed)


def _report_fit(fit: Any, out: Path | None, plot: Path | None, json: bool) -> None:
    if out:
        output.write(fit.table.reset_index(), out)
    output.save(fit, None, plot)
    if json:
        return output.print_json(fit.to_dict())
    output.show(fit.table.reset_index(), digits=4)
    output.say(
        "Low and high are a 95% interval, if the person follows cumulative prospect theory. A "
        "power below 1 shrinks large amounts, and a curvature below 1 swells rare events.",
        *fit.notes,
    )


def _departures(views: Any, view: str) -> Any:
    """The actions that a view takes in the states that it reaches, if the best policy does not."""
    table = views.plans[view].table.query("visits > 0")
    table = table.assign(best=table["state"].map(views.plans["ground"].policy))
    return table.loc[table["action"] != table["best"], ["state", "action", "probability", "best"]]


def _short(cell: Any) -> Any:
    return float(f"{cell:.6g}") if isinstance(cell, float) else cell


def _timing(found: Any, horizon: int | None) -> str:
    if horizon:
        return f"The chance of a black swan in the horizon is {found.chance_within(horizon):.4g}."
    half, mean = found.steps_until(0.5), found.mean_time
    return (
        f"The chance of a black swan in 100 steps is {found.chance_within(100):.4g}."
        + (f" It reaches a half after {half:,.0f}." if math.isfinite(half) else "")
        + (f" The mean wait is {mean:,.0f} steps." if math.isfinite(mean) else "")
    )
