"""``multiagentic pay``."""

from typing import Annotated, Any

import typer

import multiagentic as ma
from multiagentic.cli import options, output
from multiagentic.cli.options import flag


def pay(
    file: options.TableFile,
    payment: Annotated[
        str, typer.Option(metavar="KIND", help="trajectory (when earned), upfront or none.")
    ] = "trajectory",
    kappa: Annotated[
        float, typer.Option(metavar="NUMBER", help="The leader's cost of a unit paid.")
    ] = 1.0,
    margin: Annotated[float, flag("Make each wanted action lead by this.", metavar="NUMBER")] = 0.0,
    horizon: options.Horizon = None,
    start: options.Start = None,
    method: Annotated[
        str | None,
        flag(
            "cooperative, one-step, tree, milp or local; to learn, optimism, indicator or paths.",
            metavar="NAME",
        ),
    ] = None,
    time_limit: Annotated[
        float, typer.Option(metavar="SECONDS", help="For each search, paid and unpaid.")
    ] = 60.0,
    learn: options.Learn = None,
    runs: options.Runs = 10,
    bonus: options.Bonus = None,
    noise: options.Noise = 0.0,
    solver: options.Solver = None,
    seed: options.Seed = 0,
    jobs: options.Jobs = 1,
    out: options.Out = None,
    plot: options.Plot = None,
    json: options.Json = False,
    *,
    format: options.Reading,
) -> None:
    """Find what a leader should commit to, and pay its follower, in a Markov game.

    FILE has the columns state, leader_action, follower_action, next_state, leader_reward and
    follower_reward, and may have probability and step.

    Example: multiagentic pay examples/supplier.csv --plot supplier.png
    """
    options.require_outputs(out, plot, [file])
    options.require_learning(learn, bonus, noise)
    if learn is not None and (margin or solver):
        raise ma.InputError("--learn takes no --margin or --solver")
    game = ma.read_markov_game(
        file, horizon=horizon, start=options.starts(start), **format.keywords()
    )
    terms: dict[str, Any] = {"payment": payment, "kappa": kappa, "method": method}
    with output.notes_only():
        if learn is not None:
            regret = ma.learn_to_lead(
                game, learn, bonus=bonus, noise=noise, runs=runs, rng=seed, jobs=jobs, **terms
            )
            return output.report_regret(regret, out, plot, json)
        found = ma.lead(game, margin=margin, solver=solver, time_limit=time_limit, **terms)
        unpaid = found.unpaid
    output.save(found, out, plot)
    if json:
        return output.print_json(found.to_dict())
    _describe(found, unpaid, payment, bool(margin))


def _describe(found: Any, unpaid: Any, payment: str, has_margin: bool) -> None:
    from multiagentic.payments.contract import MEANINGS

    play, policy, payments = found.table, found.policy.reset_index(), found.payments
    output.show(play.drop(columns="amount"), title="The play")
    places = set(zip(play["step"], play["state"], strict=True))
    is_off = [place not in places for place in zip(policy["step"], policy["state"], strict=True)]
    if any(is_off):
        title = "What the leader commits to, should the follower stray"
        output.show(policy[is_off], title=title, hint="--json has them all")
    if len(payments):
        output.show(payments, title="Pay the follower")
    spending = f"pays {found.spent:.6g}" + " on average" * (payment == "trajectory")
    is_open = found.optimality != "global" and found.bound > found.value
    output.say(
        f"The leader {spending if len(payments) else 'pays nothing'} and nets {found.value:.6g}; "
        f"the follower gets {found.follower_value:.6g}.",
        f"Without payment the leader nets {unpaid.value:.6g}, so paying gains {found.gain:.6g}."
        * bool(len(payments)),
        MEANINGS[found.optimality] + f" No leader nets over {found.bound:.6g}." * is_open,
        "The follower is paid just enough to be indifferent; --margin makes it prefer the play."
        * (len(payments) > 0 and not has_margin),
        str(found.certificate()),
        *found.notes,
        *(f"Without payment: {note}" for note in unpaid.notes if note not in found.notes),
    )
