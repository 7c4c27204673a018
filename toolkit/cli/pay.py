"""``multiagentic pay``."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Annotated, Any

import typer

import multiagentic as ma
from multiagentic.cli import options, output
from multiagentic.cli.groups import FlagGroup
from multiagentic.cli.options import flag
from multiagentic.cli.regret_flags import RegretFlags

if TYPE_CHECKING:
    from multiagentic.payments import Contract


@dataclass(frozen=True)
class PaymentFlags(FlagGroup):
    heading = "Payments"

    payment: Annotated[
        str, typer.Option(metavar="KIND", help="trajectory (when earned), upfront or none.")
    ] = "trajectory"
    kappa: Annotated[
        float, typer.Option(metavar="NUMBER", help="The leader's cost of a unit paid.")
    ] = 1.0
    margin: Annotated[float, flag("Make each wanted action lead by this.", metavar="NUMBER")] = 0.0


@dataclass(frozen=True)
class ContractSearch(FlagGroup):
    heading = "The search"

    method: Annotated[
        str | None,
        flag(
            "cooperative, one-step, tree, milp or local; to learn, optimism, indicator or paths.",
            metavar="NAME",
        ),
    ] = None
    time_limit: Annotated[
        float, typer.Option(metavar="SECONDS", help="For each search, paid and unpaid.")
    ] = 60.0
    solver: options.Solver = None


def pay(
    file: options.TableFile,
    horizon: options.Horizon = None,
    start: options.Start = None,
    prior: Annotated[
        list[str] | None,
        flag(
            "In a game of one step, each state is a type of follower that the leader does not see. "
            "Repeat it for each.",
            metavar="STATE=CHANCE",
        ),
    ] = None,
    *,
    paying: PaymentFlags,
    search: ContractSearch,
    learning: RegretFlags,
    outputs: options.Output,
    format: options.Reading,
) -> None:
    """Find what a leader should commit to, and pay its follower, in a Stackelberg game.

    FILE has the columns state, leader_action, follower_action, next_state, leader_reward and
    follower_reward, and may have probability and step.

    Example: multiagentic pay examples/supplier.csv --plot supplier.png
    """
    outputs.require_writable(file)
    learning.require_consistent()
    if learning.learn is not None and (paying.margin or search.solver):
        raise ma.InputError("--learn takes no --margin or --solver")
    game = ma.read_markov_game(
        file,
        horizon=horizon,
        start=options.starts(start),
        prior=options.amounts(prior, "--prior") or None,
        **format.keywords(),
    )
    terms: dict[str, Any] = {
        "payment": paying.payment,
        "kappa": paying.kappa,
        "method": search.method,
    }
    with output.notes_only():
        if learning.learn is not None:
            regret = ma.learn_to_lead(game, learning.learn, **terms, **learning.keywords())
            return output.report(regret, outputs)
        contract = ma.lead(
            game, margin=paying.margin, solver=search.solver, time_limit=search.time_limit, **terms
        )
        unpaid = contract.unpaid
    output.save(contract, outputs.out, outputs.plot)
    if outputs.json:
        return output.print_json(contract.to_dict())
    _print_contract(contract, unpaid, has_margin=bool(paying.margin))


def _print_contract(contract: "Contract", unpaid: "Contract", *, has_margin: bool) -> None:
    output.show(contract.table.drop(columns="amount"), title="The play")
    if len(contract.threats):
        title = "What the leader commits to, should the follower stray"
        output.show(contract.threats, title=title, hint="--json has them all")
    sentences = contract.describe().splitlines()
    if len(contract.payments):
        output.show(contract.payments, title="Pay the follower")
        sentences.append(
            f"Without payment the leader nets {unpaid.value:.6g}, so paying gains "
            f"{contract.gain:.6g}."
        )
        if not has_margin:
            sentences.append(
                "The follower is paid just enough to be indifferent; --margin makes it prefer the "
                "play."
            )
    output.say(
        *sentences,
        str(contract.certificate()),
        *contract.notes,
        *(f"Without payment: {note}" for note in unpaid.notes if note not in contract.notes),
    )
