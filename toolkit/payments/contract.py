"""What the leader commits to, what the follower then does, and a check of both."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from scipy import special

from multiagentic.models.decisions.game_graph import GameGraph, PlayerMoves, is_repeated
from multiagentic.payments import bounds, kernels, plotting, profiles
from multiagentic.payments.profiles import PaymentScheme, StrategyProfile
from multiagentic.planning.result import text_records
from multiagentic.solvers import Certificate
from multiagentic.solvers.arrays import Floats
from multiagentic.solvers.results import Json, Result

if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from multiagentic.plots import AxesLike

METHODS = ("cooperative", "one-step", "tree", "milp", "local")  # the searches of ``lead``
_TOLERANCE = 1e-7  # of the rewards' size: values that differ by less are the same
_MEANINGS = {
    "global": "No policy and payment earn the leader more.",
    "path": "No leader earns more without mixing its actions on the path of play.",
    "deterministic": "No leader earns more without mixing its actions.",
    "local": "A search found this, and a better contract may exist.",
    "given": "This policy was not searched for, and a better contract may exist.",
}


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Contract(Result):
    """A leader's policy and payments, with the follower's best response and what each earns.

    Attributes
    ----------
    value : float
        The leader's expected reward, less kappa times what is spent.
    spent : float
        The expected payment or, if it is upfront, all that is promised.
    follower_value : float
        The follower's expected reward, payments included.
    method : str
        What found the contract.
    optimality : str
        Among which leaders it is best: all (``global``, a Stackelberg equilibrium), those that do
        not mix on the ``path``, the ``deterministic`` ones, or only those that a ``local`` search
        met. It is ``given`` if the policy was, or a margin was added.
    """

    value: float
    spent: float
    follower_value: float
    method: str
    optimality: str
    notes: tuple[str, ...]
    _graph: GameGraph
    _scheme: PaymentScheme
    _profile: StrategyProfile
    _temperature: float = 0.0
    _bound: float = np.inf
    _unpaid: Callable[[], "Contract"] | None = None

    @cached_property
    def bound(self) -> float:
        """No leader earns more than this, whatever it commits to and pays."""
        if self._temperature:  # a follower who errs can be exploited
            return float(
                self._graph.unrolled.start
                @ bounds.joint_optimum(self._graph, self._leader_reward)[0]
            )
        return max(self.value, min(self._bound, bounds.upper_bound(self._graph, self._scheme)))

    @cached_property
    def policy(self) -> pd.Series:
        """The leader's probabilities by step, state and action, wherever it has a choice."""
        return self._probabilities(self._graph.leader, self._profile.policy)

    @cached_property
    def response(self) -> pd.Series:
        """The follower's, in the same form."""
        return self._probabilities(self._graph.follower, self._profile.response)

    @cached_property
    def table(self) -> pd.DataFrame:
        """Each joint action played or paid for: its probability (``chance``) and ``amount``."""
        graph, profile = self._graph, self._profile
        pairs = np.flatnonzero((profile.occupancy > 0) | (profile.pay > 0))
        columns = graph.node_columns(graph.node[pairs])
        for player in (graph.leader, graph.follower):
            columns[f"{player.title}_action"] = player.names[player.action[player.of_pair[pairs]]]
        return pd.DataFrame(
            columns | {"chance": profile.occupancy[pairs], "amount": profile.pay[pairs]}
        )

    @property
    def payments(self) -> pd.DataFrame:
        """The rows of ``table`` with an amount."""
        return self.table[self.table["amount"] > 0].reset_index(drop=True)

    @cached_property
    def threats(self) -> pd.DataFrame:
        """The part of ``policy`` that lies off the path of play, should the follower deviate."""
        policy = self.policy.reset_index()
        played = set(zip(self.table["step"], self.table["state"], strict=True))
        nodes = zip(policy["step"], policy["state"], strict=True)
        return policy.loc[[node not in played for node in nodes]].reset_index(drop=True)

    @cached_property
    def unpaid(self) -> "Contract":
        """What the same method finds with no payment, or the same policy earns with none."""
        if self._scheme.is_unpaid:
            return self
        if self._unpaid:
            return self._unpaid()
        scheme = PaymentScheme("none", self._scheme.kappa)
        temperature = self._temperature
        profile = profiles.with_best_response(
            self._graph, scheme, self._profile.policy, None, temperature
        )
        return make_contract(
            self._graph, scheme, profile, self.method, "given", _temperature=temperature
        )

    @property
    def gain(self) -> float:
        """What paying adds to the leader's value."""
        return self.value - self.unpaid.value

    def certificate(self) -> Certificate:
        """Solve the follower's problem again, by other code, and work out both values.

        Returns
        -------
        Certificate
            Of feasibility, or of optimality where the value meets a simple bound.
        """
        graph, profile, scheme = self._graph, self._profile, self._scheme
        temperature = self._temperature
        if not is_repeated(graph.n_types, profile.policy, profile.pay):
            return Certificate(False, "feasibility", "the contract depends on the hidden type")
        start = graph.unrolled.start
        follower_reward = graph.follower.reward + profile.pay
        joint = graph.joint(profile.policy, profile.response)
        best_values = _best_values(graph, profile.policy, follower_reward, temperature)
        entropy = temperature * special.entr(profile.response)[graph.follower.of_pair]
        entropy *= profile.policy[graph.leader.of_pair]
        follower_values = _policy_values(graph, joint, follower_reward, entropy)
        leader_values = _policy_values(graph, joint, self._leader_reward, 0)
        paid = _policy_values(graph, joint, profile.pay, 0)
        follower_scale = _policy_values(graph, joint, np.abs(follower_reward), entropy)
        leader_scale = _policy_values(graph, joint, np.abs(self._leader_reward), 0)
        best_response, _ = kernels.follower_response(
            graph.arrays, profile.policy, follower_reward, follower_reward, 0.0
        )
        # A tie is judged by the sizes of both courses.
        follower_scale += _policy_values(
            graph, graph.joint(profile.policy, best_response), np.abs(follower_reward), 0
        )
        is_reached = kernels.reach_probabilities(graph.arrays, joint) > 0
        regret = (best_values - follower_values) * is_reached
        can_deviate = (
            regret
            > _TOLERANCE * (follower_scale + np.abs(best_values))
            + 1e-12 * np.abs(follower_reward).max()
        )
        if can_deviate.any():
            node = int(np.flatnonzero(can_deviate)[-1])
            where = graph.describe_node(node)
            fault = f"in {where} the follower gains {regret[node]:.3g} by another course"
            return Certificate(False, "feasibility", fault)
        promised = profile.pay.sum() / graph.n_types
        cost = scheme.kappa * (promised if scheme.is_upfront else start @ paid)
        value = start @ leader_values - cost
        tolerance = _TOLERANCE * (start @ leader_scale + cost)
        if abs(value - self.value) > tolerance or (profile.pay < 0).any():
            return Certificate(False, "feasibility", f"the leader earns {value:.10g}")
        detail = "the follower cannot do better, and the leader earns what is stated"
        shortfall = bounds.upper_bound(graph, scheme) - value
        if self.optimality != "given" and shortfall <= profiles.tie_tolerance(graph, profile):
            return Certificate(True, "optimality", f"{detail}, which no leader can pass")
        return Certificate(True, "feasibility", detail)

    def verify(self) -> bool:
        """Check that the response is a best one, and that the leader earns what is stated.

        Returns
        -------
        bool
            Whether ``certificate()`` passes.
        """
        return bool(self.certificate())

    def overview(self) -> pd.DataFrame:
        """Give the play and the payments.

        Returns
        -------
        DataFrame
            The same as ``table``.
        """
        return self.table

    def describe(self) -> str:
        """Say what each player gets, and whether a better contract can exist.

        Returns
        -------
        str
            Two lines. They leave out ``gain``, which takes a second search.
        """
        if not len(self.payments):
            spending = "pays nothing"
        elif self._scheme.is_upfront:
            spending = f"pays {self.spent:.6g}"
        else:
            spending = f"pays {self.spent:.6g} on average"
        quality = _MEANINGS[self.optimality]
        if self.optimality == "given" and self.method in METHODS:
            quality = "This is the best play that was found, made safe by the margin."
        if self.optimality != "global" and self.bound > self.value:
            quality += f" No leader nets over {self.bound:.6g}."
        if self._graph.has_hidden_types:
            quality += " The leader acts and pays alike for all types, which it does not see."
        return (
            f"The leader {spending} and nets {self.value:.6g}; the follower gets "
            f"{self.follower_value:.6g}.\n{quality}"
        )

    def plot(self, *, ax: "AxesLike | None" = None) -> "Figure":
        """Draw a small game as a graph with the play and its payments; a large one, step by step.

        Parameters
        ----------
        ax : Axes, optional
            Where to draw. By default, in a new figure.

        Returns
        -------
        Figure
            The figure that was drawn in.
        """
        return plotting.plot(self._graph, self._profile, ax)

    def _details(self) -> Json:
        return {
            "value": self.value,
            "spent": self.spent,
            "follower_value": self.follower_value,
            "method": self.method,
            "optimality": self.optimality,
            "bound": self.bound,
            "payment": self._scheme.payment,
            "kappa": self._scheme.kappa,
            "hidden_types": self._graph.has_hidden_types,
            "unpaid_value": self.unpaid.value,
            "gain": self.gain,
            "payments": text_records(self.payments),
            "play": text_records(self.table),
            "policy": text_records(self.policy.reset_index()),
            "response": text_records(self.response.reset_index()),
            "certificate": self.certificate().to_dict(),
        }

    @property
    def _leader_reward(self) -> Floats:
        return self._graph.leader.reward

    def _probabilities(self, player: PlayerMoves, probabilities: Floats) -> pd.Series:
        used = np.flatnonzero((probabilities > 0) & player.has_choice)
        columns = self._graph.node_columns(player.node[used]) | {
            "action": player.names[player.action[used]]
        }
        index = pd.MultiIndex.from_frame(pd.DataFrame(columns))
        return pd.Series(probabilities[used], index, name="probability")


def make_contract(
    graph: GameGraph,
    scheme: PaymentScheme,
    profile: StrategyProfile,
    method: str,
    optimality: str,
    notes: tuple[str, ...] = (),
    **private: Any,
) -> Contract:
    return Contract(
        value=profile.value,
        spent=profile.spent,
        method=method,
        optimality=optimality,
        follower_value=float(profile.occupancy @ (graph.follower.reward + profile.pay)),
        notes=(*graph.model.notes, *notes),
        _graph=graph,
        _scheme=scheme,
        _profile=profile,
        **private,
    )


def _policy_values(graph: GameGraph, joint: Floats, reward: Floats, extra: Any) -> Floats:
    values = np.zeros(graph.stage.n_states)
    extra = np.broadcast_to(extra, len(joint))
    for pairs, q_values in graph.backward(reward, values):
        np.add.at(values, graph.node[pairs], joint[pairs] * q_values + extra[pairs])
    return values


def _best_values(graph: GameGraph, policy: Floats, reward: Floats, temperature: float) -> Floats:
    values = np.zeros(graph.stage.n_states)
    follower = graph.follower
    for pairs, q_values in graph.backward(reward, values):
        moves, which = np.unique(follower.of_pair[pairs], return_inverse=True)
        nodes, firsts = np.unique(follower.node[moves], return_index=True)
        means = np.bincount(which, policy[graph.leader.of_pair[pairs]] * q_values)
        if temperature:
            values[nodes] = temperature * np.logaddexp.reduceat(means / temperature, firsts)
        else:
            values[nodes] = np.maximum.reduceat(means, firsts)
    return values
