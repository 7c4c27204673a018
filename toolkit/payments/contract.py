"""What the leader commits to, what the follower then does, and a check of both."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from scipy import special

from multiagentic.models.decisions.board import Board, Side
from multiagentic.payments import kernels, limits, offers
from multiagentic.payments.offers import Offer, Terms
from multiagentic.planning.result import text_records
from multiagentic.solvers import Certificate
from multiagentic.solvers.arrays import Floats

CLOSE = 1e-7  # of the rewards' size: values that differ by less are the same
MEANINGS = {
    "global": "No policy and payment earn the leader more.",
    "path": "No leader earns more without mixing its actions on the path of play.",
    "deterministic": "No leader earns more without mixing its actions.",
    "local": "A search found this, and a better contract may exist.",
    "given": "This is the best play that was found, made safe by the margin.",
}


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Contract:
    """A leader's policy and payments, with the follower's answer and what each then earns.

    ``value`` is the leader's expected reward less kappa times what is ``spent``. ``optimality``
    says among which leaders it is best: all (``global``), those that do not mix on the ``path``,
    the ``deterministic`` ones, or only those that a ``local`` search met. It is ``given`` if the
    policy was, or a margin was added.
    """

    value: float
    spent: float
    follower_value: float
    method: str
    optimality: str
    notes: tuple[str, ...]
    _board: Board
    _terms: Terms
    _offer: Offer
    _temperature: float = 0.0
    _bound: float = np.inf
    _unpaid: Callable[[], "Contract"] | None = None

    @cached_property
    def bound(self) -> float:
        """No leader earns more than this, whatever it commits to and pays."""
        if self._temperature:  # a follower who errs can be exploited
            return float(self._board.unrolled.start @ limits.together(self._board, self._earned)[0])
        return max(self.value, min(self._bound, limits.ceiling(self._board, self._terms)))

    @cached_property
    def policy(self) -> pd.Series:
        """The leader's probabilities by step, state and action, wherever it has a choice."""
        return self._probabilities(self._board.leader, self._offer.policy)

    @cached_property
    def response(self) -> pd.Series:
        """The follower's, in the same form."""
        return self._probabilities(self._board.follower, self._offer.response)

    @cached_property
    def table(self) -> pd.DataFrame:
        """Each pair of actions that is played or paid for: its ``chance`` and the ``amount``."""
        board, offer = self._board, self._offer
        pairs = np.flatnonzero((offer.visits > 0) | (offer.pay > 0))
        columns = board.places(board.node[pairs])
        for side in (board.leader, board.follower):
            columns[f"{side.title}_action"] = side.names[side.action[side.of_pair[pairs]]]
        return pd.DataFrame(columns | {"chance": offer.visits[pairs], "amount": offer.pay[pairs]})

    @property
    def payments(self) -> pd.DataFrame:
        """The rows of ``table`` with an amount."""
        return self.table[self.table["amount"] > 0].reset_index(drop=True)

    @cached_property
    def unpaid(self) -> "Contract":
        """What the same method finds with no payment, or the same policy earns with none."""
        if self._terms.is_unpaid:
            return self
        if self._unpaid:
            return self._unpaid()
        terms, heat = Terms("none", self._terms.kappa), self._temperature
        offer = offers.answered(self._board, terms, self._offer.policy, None, heat)
        return contract(self._board, terms, offer, self.method, "given", _temperature=heat)

    @property
    def gain(self) -> float:
        """What paying adds to the leader's value."""
        return self.value - self.unpaid.value

    def certificate(self) -> Certificate:
        """Solves the follower's problem again, by other code, and works out both values."""
        board, offer, terms, heat = self._board, self._offer, self._terms, self._temperature
        own, size = board.follower.reward + offer.pay, board.stage.n_states
        joint, start = board.joint(offer.policy, offer.response), board.unrolled.start
        best = _best_values(board, offer.policy, own, heat)
        entropy = heat * special.entr(offer.response)[board.follower.of_pair]
        entropy *= offer.policy[board.leader.of_pair]
        taken, earned, paid, scale, stakes = (
            _values(board, joint, reward, extra)
            for reward, extra in (
                (own, entropy),
                (self._earned, 0),
                (offer.pay, 0),
                (np.abs(own), entropy),
                (np.abs(self._earned), 0),
            )
        )
        rival, _ = kernels.respond(board.grid, offer.policy, own, own, 0.0)
        # A tie is judged by the sizes of both courses.
        scale += _values(board, board.joint(offer.policy, rival), np.abs(own), 0)
        is_reached = kernels.arrivals(board.grid, joint) > 0
        lost = (best - taken)[:size] * is_reached
        if (is_off := lost > CLOSE * (scale + np.abs(best)) + 1e-12 * np.abs(own).max()).any():
            node = int(np.flatnonzero(is_off)[-1])
            fault = f"in {board.name(node)} the follower gains {lost[node]:.3g} by another course"
            return Certificate(False, "feasibility", fault)
        cost = terms.kappa * (offer.pay.sum() if terms.is_upfront else start @ paid)
        value, slack = start @ earned - cost, CLOSE * (start @ stakes + cost)
        if abs(value - self.value) > slack or (offer.pay < 0).any():
            return Certificate(False, "feasibility", f"the leader earns {value:.10g}")
        detail = "the follower cannot do better, and the leader earns what is stated"
        shortfall = limits.ceiling(board, terms) - value
        if self.optimality != "given" and shortfall <= offers.slack(board, offer):
            return Certificate(True, "optimality", f"{detail}, which no leader can pass")
        return Certificate(True, "feasibility", detail)

    def verify(self) -> bool:
        """Whether ``certificate()`` passes."""
        return bool(self.certificate())

    def to_dict(self) -> dict[str, Any]:
        """The result as plain data, for JSON."""
        plain = ("value", "spent", "follower_value", "method", "optimality", "bound")
        return {name: getattr(self, name) for name in plain} | {
            "payment": self._terms.payment,
            "kappa": self._terms.kappa,
            "unpaid_value": self.unpaid.value,
            "gain": self.gain,
            "payments": text_records(self.payments),
            "play": text_records(self.table),
            "policy": text_records(self.policy.reset_index()),
            "response": text_records(self.response.reset_index()),
            "certificate": self.certificate().to_dict(),
            "notes": list(self.notes),
        }

    def plot(self) -> Any:
        """A small game as a graph with the play and its payments; a large one, step by step."""
        from multiagentic.payments import pictures

        return pictures.plot(self._board, self._offer)

    def __repr__(self) -> str:
        return (
            f"<Contract: the leader nets {self.value:.10g} and pays {self.spent:.10g} "
            f"({self.optimality})>"
        )

    @property
    def _earned(self) -> Floats:
        return self._board.leader.reward

    def _probabilities(self, side: Side, weights: Floats) -> pd.Series:
        used = np.flatnonzero((weights > 0) & side.has_choice)
        columns = self._board.places(side.node[used]) | {"action": side.names[side.action[used]]}
        index = pd.MultiIndex.from_frame(pd.DataFrame(columns))
        return pd.Series(weights[used], index, name="probability")


def contract(
    board: Board,
    terms: Terms,
    offer: Offer,
    method: str,
    optimality: str,
    notes: tuple[str, ...] = (),
    **private: Any,
) -> Contract:
    return Contract(
        value=offer.value,
        spent=offer.spent,
        method=method,
        optimality=optimality,
        follower_value=float(offer.visits @ (board.follower.reward + offer.pay)),
        notes=(*board.model.notes, *notes),
        _board=board,
        _terms=terms,
        _offer=offer,
        **private,
    )


def _values(board: Board, joint: Floats, reward: Floats, extra: Any) -> Floats:
    values, extra = np.zeros(board.stage.n_states), np.broadcast_to(extra, len(joint))
    for pairs, worths in board.backward(reward, values):
        np.add.at(values, board.node[pairs], joint[pairs] * worths + extra[pairs])
    return values


def _best_values(board: Board, policy: Floats, reward: Floats, temperature: float) -> Floats:
    values, follower = np.zeros(board.stage.n_states), board.follower
    for pairs, worths in board.backward(reward, values):
        options, which = np.unique(follower.of_pair[pairs], return_inverse=True)
        nodes, heads = np.unique(follower.node[options], return_index=True)
        means = np.bincount(which, policy[board.leader.of_pair[pairs]] * worths)
        if temperature:
            values[nodes] = temperature * np.logaddexp.reduceat(means / temperature, heads)
        else:
            values[nodes] = np.maximum.reduceat(means, heads)
    return values
