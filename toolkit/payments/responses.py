"""What a given policy and payment bring, and the least payment for a wanted response."""

from collections.abc import Hashable, Mapping
from typing import Any

import numpy as np
import pandas as pd

from multiagentic.models import MarkovGame
from multiagentic.models.decisions.columns import require_columns
from multiagentic.models.decisions.game_graph import GameGraph, PlayerMoves, is_repeated
from multiagentic.models.decisions.markov_game import graph_of
from multiagentic.models.decisions.names import positions_of
from multiagentic.models.decisions.policies import PolicyLike, PolicyLookup
from multiagentic.models.decisions.stage import require_moderate
from multiagentic.payments import hidden_types, profiles
from multiagentic.payments.contract import Contract, make_contract
from multiagentic.payments.profiles import PaymentScheme
from multiagentic.solvers import InputError, arrays, magnitudes
from multiagentic.solvers.arrays import Floats
from multiagentic.solvers.frames import accepts_polars
from multiagentic.solvers.solving import Clock


@accepts_polars
def best_response(
    game: MarkovGame,
    policy: PolicyLike,
    *,
    payments: "Mapping[tuple[Hashable, Hashable], float] | pd.Series | pd.DataFrame | None" = None,
    payment: str = "trajectory",
    kappa: float = 1.0,
    temperature: float = 0.0,
) -> Contract:
    """Find the follower's best response to a policy and payments. Ties go to the leader.

    Parameters
    ----------
    game : MarkovGame
        The game.
    policy : mapping, list or table
        The leader's, in any form that ``evaluate_policy`` takes.
    payments : mapping or DataFrame, optional
        Amounts by ``(state, follower's action)``, or a table like a contract's, whose ``step``
        and ``leader_action`` are optional.
    payment : {"trajectory", "upfront", "none"}, default "trajectory"
        A ``trajectory`` payment costs the leader when it is earned, and an ``upfront`` one
        whether or not it is. ``none`` forbids payment.
    kappa : float, default 1.0
        The leader's cost of each unit that the follower receives.
    temperature : float, default 0.0
        The weight that the follower gives its policy's entropy: a quantal (softmax) response.

    Returns
    -------
    Contract
        The response, and what each player then earns.

    Examples
    --------
    >>> game = MarkovGame.one_step([[2, 4], [1, 3]], [[1, 0], [0, 1]])
    >>> best_response(game, {"start": 0}).value
    2.0
    >>> best_response(game, {"start": 0}, payments={("start", 1): 1.5}).value
    2.5
    """
    graph = graph_of(game)
    scheme = PaymentScheme.of(payment, kappa)
    temperature = magnitudes.nonnegative(temperature, "the temperature", limit=magnitudes.SUMMED)
    pay = _read_payments(graph, payments)
    if scheme.is_unpaid and pay.any():
        raise InputError("there are payments, so payment must be 'trajectory' or 'upfront'")
    leader_policy = _read_policy(graph, graph.leader, policy)
    _require_same_for_all_types(graph, leader_policy, "policy")
    _require_same_for_all_types(graph, pay, "payments")
    profile = profiles.with_best_response(graph, scheme, leader_policy, pay, temperature)
    return make_contract(graph, scheme, profile, "best response", "given", _temperature=temperature)


@accepts_polars
def least_payment(
    game: MarkovGame,
    policy: PolicyLike,
    wanted: PolicyLike,
    *,
    payment: str = "trajectory",
    kappa: float = 1.0,
    margin: float = 0.0,
    solver: str | None = None,
) -> Contract:
    """Find the cheapest payments that make a wanted response incentive compatible.

    Parameters
    ----------
    game : MarkovGame
        The game.
    policy : mapping, list or table
        The leader's, in any form that ``evaluate_policy`` takes.
    wanted : mapping, list or table
        The follower's deterministic policy. In a state that it leaves out, we want what the
        follower would do unpaid.
    payment : {"trajectory", "upfront"}, default "trajectory"
        A ``trajectory`` payment costs the leader when it is earned, and an ``upfront`` one
        whether or not it is.
    kappa : float, default 1.0
        The leader's cost of each unit that the follower receives.
    margin : float, default 0.0
        Wherever it is reached, each wanted action leads the others by this.
    solver : str, optional
        The solver of the linear program that upfront payments need.

    Returns
    -------
    Contract
        The payments, and what each player then earns.

    Examples
    --------
    >>> game = MarkovGame.one_step([[2, 4], [1, 3]], [[1, 0], [0, 1]])
    >>> least_payment(game, {"start": 0}, {"start": 1}).spent
    1.0
    """
    graph = graph_of(game)
    scheme = PaymentScheme.of(arrays.choice(payment, "payment", profiles.PAYMENTS[:2]), kappa)
    margin = magnitudes.nonnegative(margin, "the margin")
    leader_policy = _read_policy(graph, graph.leader, policy)
    _require_same_for_all_types(graph, leader_policy, "policy")
    follower = graph.follower
    response = _read_policy(graph, follower, wanted, partial=True)
    mixed = np.flatnonzero((response > 0) & (response < 1))
    if len(mixed):
        name = graph.describe_node(follower.node[mixed[0]])
        raise InputError(f"payments cannot make the follower mix; want one action in {name}")
    is_unspecified = np.bincount(follower.node, response)[follower.node] == 0
    response = np.where(
        is_unspecified, profiles.with_best_response(graph, scheme, leader_policy).response, response
    )
    if graph.has_hidden_types:
        pay = hidden_types.minimum_payments(graph, scheme, leader_policy, response, margin)
    else:
        pay = profiles.minimum_payments(
            graph, scheme, leader_policy, response, margin, solver, Clock(None)
        )
    free_response = profiles.with_best_response(graph, scheme, leader_policy, pay).response
    response = np.where(
        np.isin(follower.node, _reached(graph, leader_policy, response)), response, free_response
    )
    return make_contract(
        graph,
        scheme,
        profiles.evaluate_profile(graph, scheme, leader_policy, pay, response),
        "least payment",
        "given",
    )


def _require_same_for_all_types(graph: GameGraph, given: Floats, what: str) -> None:
    if not is_repeated(graph.n_types, given):
        raise InputError(f"the leader does not see the type, so give every type the same {what}")


def _reached(graph: GameGraph, policy: Floats, response: Floats) -> Any:
    return graph.follower.node[profiles.on_path(graph, policy, response)]


def _read_policy(
    graph: GameGraph, player: PlayerMoves, given: Any, *, partial: bool = False
) -> Floats:
    lookup = PolicyLookup(given, graph.model, player.names, f"the {player.title}'s policy")
    step, state = graph.unrolled.step[player.node], graph.unrolled.state[player.node]
    return lookup.probabilities(
        step, state, player.action, player.node, graph.describe_node, partial=partial
    )


def _read_payments(graph: GameGraph, given: Any) -> Floats:
    if not isinstance(given, Mapping | pd.Series | pd.DataFrame | None):
        raise InputError("payments must map (state, follower's action) to amounts, or be a table")
    if given is None or not len(given):
        return np.zeros(len(graph.node))
    if not isinstance(given, pd.DataFrame):
        if not all(isinstance(key, tuple) and len(key) == 2 for key, _ in given.items()):
            raise InputError("the keys of payments must be (state, follower's action)")
        rows = [(*key, amount) for key, amount in given.items()]
        given = pd.DataFrame(rows, columns=["state", "follower_action", "amount"], dtype=object)
    given = require_columns(
        given, "state", "follower_action", "amount", optional=("leader_action", "step")
    )
    amounts = require_moderate(arrays.vector(given["amount"], "the amounts"), "a payment")
    given_keys = [positions_of(graph.model.states, given["state"], "a payment")]
    pair_keys = [graph.unrolled.state[graph.node]]
    for player in (graph.leader, graph.follower):
        column = f"{player.title}_action"
        if column in given:
            given_keys.append(positions_of(player.names, given[column], "a payment"))
            pair_keys.append(player.action[player.of_pair])
    if "step" in given:
        given_keys.append(arrays.vector(given["step"], "the steps").astype(np.int64))
        pair_keys.append(graph.model.step_label(graph.unrolled.step[graph.node]))
    keys, pairs = pd.MultiIndex.from_arrays(given_keys), pd.MultiIndex.from_arrays(pair_keys)
    for is_wrong, fault in (
        (amounts < 0, "is negative"),
        (keys.duplicated(), "is listed twice"),
        (~keys.isin(pairs), "is for a play that cannot occur"),
    ):
        if is_wrong.any():
            raise InputError(f"the payment {given.to_dict('records')[is_wrong.argmax()]} {fault}")
    return np.asarray(np.r_[amounts, 0][keys.get_indexer(pairs)])
