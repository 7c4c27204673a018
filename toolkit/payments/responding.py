"""What a given policy and payment bring, and the least payment for a wanted response."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from multiagentic.models import MarkovGame
from multiagentic.models.decisions.board import Board, Side
from multiagentic.models.decisions.columns import require_columns
from multiagentic.models.decisions.markov_game import board_of
from multiagentic.models.decisions.names import positions_of
from multiagentic.models.decisions.policies import PolicyLookup
from multiagentic.models.decisions.stage import require_moderate
from multiagentic.payments import offers
from multiagentic.payments.contract import Contract, contract
from multiagentic.payments.offers import Terms
from multiagentic.solvers import InputError, arrays, magnitudes
from multiagentic.solvers.arrays import Floats


def best_response(
    game: MarkovGame,
    policy: Any,
    *,
    payments: Any = None,
    payment: str = "trajectory",
    kappa: float = 1.0,
    temperature: float = 0.0,
) -> Contract:
    """The follower's answer to the leader's policy and payments, and what each then earns.

    Ties go to the leader. With a ``temperature`` the follower also values its policy's entropy.
    ``policy`` is as for ``evaluate_policy``. ``payments`` maps ``(state, follower's action)`` to
    amounts, or is a table like a contract's, whose ``step`` and ``leader_action`` are optional.
    ``payment`` and ``kappa`` are as for ``lead``.
    """
    board, terms = board_of(game), Terms.of(payment, kappa)
    heat, pay = (
        magnitudes.nonnegative(temperature, "the temperature", limit=magnitudes.SUMMED),
        _pay(board, payments),
    )
    if terms.is_unpaid and pay.any():
        raise InputError("there are payments, so payment must be 'trajectory' or 'upfront'")
    offer = offers.answered(board, terms, _weights(board, board.leader, policy), pay, heat)
    return contract(board, terms, offer, "best response", "given", _temperature=heat)


def least_payment(
    game: MarkovGame,
    policy: Any,
    wanted: Any,
    *,
    payment: str = "trajectory",
    kappa: float = 1.0,
    margin: float = 0.0,
    solver: str | None = None,
) -> Contract:
    """The cheapest payments under which ``wanted`` is a best response to the leader's policy.

    Wherever it is reached, each wanted action leads the others by ``margin``. In a state that
    ``wanted`` leaves out, we want what the follower would do unpaid. Both policies are in a
    form that ``evaluate_policy`` takes, and ``payment`` and ``kappa`` are as for ``lead``.
    """
    board = board_of(game)
    terms = Terms.of(arrays.choice(payment, "payment", offers.PAYMENTS[:2]), kappa)
    margin = magnitudes.nonnegative(margin, "the margin")
    own, follower = _weights(board, board.leader, policy), board.follower
    response = _weights(board, follower, wanted, partial=True)
    if len(mixed := np.flatnonzero((response > 0) & (response < 1))):
        name = board.name(follower.node[mixed[0]])
        raise InputError(f"payments cannot make the follower mix; want one action in {name}")
    is_open = np.bincount(follower.node, response)[follower.node] == 0
    response = np.where(is_open, offers.answered(board, terms, own).response, response)
    pay = offers.least_pay(board, terms, own, response, margin, solver)
    free = offers.answered(board, terms, own, pay).response
    response = np.where(np.isin(follower.node, _reached(board, own, response)), response, free)
    return contract(
        board, terms, offers.played(board, terms, own, pay, response), "least payment", "given"
    )


def _reached(board: Board, policy: Floats, response: Floats) -> Any:
    return board.follower.node[offers.on_path(board, policy, response)]


def _weights(board: Board, side: Side, given: Any, *, partial: bool = False) -> Floats:
    wishes = PolicyLookup(given, board.model, side.names, f"the {side.title}'s policy")
    step, state = board.unrolled.step[side.node], board.unrolled.state[side.node]
    return wishes.probabilities(step, state, side.action, side.node, board.name, partial=partial)


def _pay(board: Board, given: Any) -> Floats:
    if not isinstance(given, Mapping | pd.Series | pd.DataFrame | None):
        raise InputError("payments must map (state, follower's action) to amounts, or be a table")
    if given is None or not len(given):
        return np.zeros(len(board.node))
    if not isinstance(given, pd.DataFrame):
        if not all(isinstance(key, tuple) and len(key) == 2 for key, _ in given.items()):
            raise InputError("the keys of payments must be (state, follower's action)")
        rows = [(*key, amount) for key, amount in given.items()]
        given = pd.DataFrame(rows, columns=["state", "follower_action", "amount"], dtype=object)
    given = require_columns(
        given, "state", "follower_action", "amount", optional=("leader_action", "step")
    )
    amounts = require_moderate(arrays.vector(given["amount"], "the amounts"), "a payment")
    theirs = [positions_of(board.model.states, given["state"], "a payment")]
    ours = [board.unrolled.state[board.node]]
    for side in (board.leader, board.follower):
        if (column := f"{side.title}_action") in given:
            theirs.append(positions_of(side.names, given[column], "a payment"))
            ours.append(side.action[side.of_pair])
    if "step" in given:
        theirs.append(arrays.vector(given["step"], "the steps").astype(np.int64))
        ours.append(board.model.step_label(board.unrolled.step[board.node]))
    keys, pairs = pd.MultiIndex.from_arrays(theirs), pd.MultiIndex.from_arrays(ours)
    for is_wrong, fault in (
        (amounts < 0, "is negative"),
        (keys.duplicated(), "is listed twice"),
        (~keys.isin(pairs), "is for a play that cannot occur"),
    ):
        if is_wrong.any():
            raise InputError(f"the payment {given.to_dict('records')[is_wrong.argmax()]} {fault}")
    return np.asarray(np.r_[amounts, 0][keys.get_indexer(pairs)])
