"""Bayesian Stackelberg games: one mixture and one schedule of payments for all types of follower.

A mixed-integer program picks each type's response, as in Paruchuri et al., *Playing Games for
Security*. It splits the mixture and the payments by response, which gives the convex hull of each
type's choices (Yin and Tambe, *A Unified Method for Handling Discrete and Continuous Uncertainty in
Bayesian Stackelberg Games*). Arrays of rewards are types × leader's actions × follower's actions.
"""

from typing import Any

import numpy as np
from scipy import sparse

from multiagentic.models.decisions.game_graph import GameGraph
from multiagentic.payments import milp, profiles
from multiagentic.payments.kernels import TIE
from multiagentic.payments.profiles import UNPAID, PaymentScheme, StrategyProfile
from multiagentic.planning.dynamic_programming import typical_size
from multiagentic.solvers import InputError, LinearProgram, solve
from multiagentic.solvers.arrays import Floats, Ints
from multiagentic.solvers.solving import Clock

MOST_ENTRIES = 10**6  # types × leader's actions × follower's actions²


def optimal_commitment(
    graph: GameGraph, scheme: PaymentScheme, solver: str | None, clock: Clock
) -> tuple[StrategyProfile, float, str]:
    """The profile; a bound on all leaders; and, if its program proved nothing, why.

    An upfront sum counts only as often as the leader takes its action, which the program ignores.
    If that matters, the best unpaid and the best pure commitments are tried too.
    """
    game = _BayesianGame(graph, scheme)
    best, bound, cause = game.solve(solver, clock)
    if scheme.is_upfront and best.value < bound:
        pure, _, pure_cause = game.solve(solver, clock, pure=True)
        unpaid, _, unpaid_cause = _BayesianGame(graph, UNPAID).solve(solver, clock)
        best = max(best, pure, unpaid, key=lambda one: one.value)
        cause = cause or pure_cause or unpaid_cause
    return best, bound, cause


def with_margin(
    graph: GameGraph, scheme: PaymentScheme, profile: StrategyProfile, margin: float
) -> StrategyProfile:
    """The same responses, each ahead by the margin. To part two types, the mixture may move."""
    game = _BayesianGame(graph, scheme)
    wanted = profile.response.reshape(graph.n_types, -1).argmax(axis=1)
    mixture = profile.policy.reshape(graph.n_types, -1)[0]
    found = game.paid_for(mixture, wanted, margin) or game.inducing(wanted, margin)
    if found is None:
        raise InputError(
            f"no payments make every type prefer its part of the best play by {margin:g}, since "
            "one type would take what is meant for another; use a smaller margin"
        )
    return found


def minimum_payments(
    graph: GameGraph, scheme: PaymentScheme, policy: Floats, response: Floats, margin: float
) -> Floats:
    """The least payments, open to all types, under which each takes its wanted action."""
    wanted = response.reshape(graph.n_types, -1).argmax(axis=1)
    mixture = policy.reshape(graph.n_types, -1)[0]
    found = _BayesianGame(graph, scheme).paid_for(mixture, wanted, margin)
    if found is None:
        raise InputError(
            "no payments bring this response about, since one type would take what is meant for "
            "another"
        )
    return found.pay


class _BayesianGame:
    """The leader's ``losses`` are in ``unit``s, and the follower's ``regrets`` in ``scale``s."""

    def __init__(self, graph: GameGraph, scheme: PaymentScheme) -> None:
        self.graph, self.scheme = graph, scheme
        shape = graph.n_types, graph.leader.offsets[1], graph.follower.offsets[1]
        leader, follower = graph.leader.reward.reshape(shape), graph.follower.reward.reshape(shape)
        self.prior = graph.unrolled.start[: graph.n_types]
        highest = leader.max(axis=(1, 2), keepdims=True)
        regrets = follower.max(axis=2, keepdims=True) - follower
        self.ideal = float(self.prior @ highest.ravel())
        self.unit, self.scale = typical_size(highest - leader) or 1, typical_size(regrets) or 1
        self.losses, self.regrets = (highest - leader) / self.unit, regrets / self.scale
        if scheme.is_unpaid:  # then each type may have units of its own
            self.regrets = np.array([one / (typical_size(one) or 1) for one in regrets])
        self.price = scheme.kappa * self.scale / self.unit

    def solve(
        self, solver: str | None, clock: Clock, *, pure: bool = False
    ) -> tuple[StrategyProfile, float, str]:
        n_types, height, width = self.losses.shape
        if self.losses.size * width > MOST_ENTRIES:
            raise InputError(
                f"with hidden types, the types × the leader's actions × the square of the "
                f"follower's may be {MOST_ENTRIES:,}, not {self.losses.size * width:,}"
            )
        best = self._best_pure_unpaid()
        if clock.left() == 0:
            return best, np.inf, milp.LATE
        solution = solve(self._program(pure), solver=solver, time_limit=clock.left())
        if solution.status not in ("optimal", "feasible"):
            return best, np.inf, milp.LATE if solution.status == "time_limit" else milp.FAILED
        wanted = solution.x[-n_types * width :].reshape(n_types, width).argmax(axis=1)
        if pure:
            found = self.paid_for(self._pure(solution.x[:height].argmax()), wanted, 0.0)
        else:
            found = self.inducing(wanted, 0.0)
        if found is not None and found.value > best.value:
            best = found
        if self.regrets.max() > milp.WIDEST_RATIO:
            return best, np.inf, milp.ILL_SCALED
        bound = self.ideal + self.unit * solution.bound
        if best.value >= bound - 1e-6 * (self.unit + self.ideal - bound):
            return best, best.value, ""
        if solution.status != "optimal":
            return best, bound, milp.LATE
        return best, bound, "" if self.scheme.is_upfront else milp.TIED

    def inducing(self, wanted: Ints, margin: float) -> StrategyProfile | None:
        """The best commitment under which each type takes its wanted action, if any does."""
        n_types, height, width = self.losses.shape
        types, identity = np.arange(n_types), np.eye(width)
        gains = self.regrets[types, :, wanted][:, None] - self.regrets.transpose(0, 2, 1)
        rows = np.concatenate([gains, identity - identity[wanted][:, None]], axis=2)
        is_rival = identity[wanted] == 0
        usage = 1 if self.scheme.is_upfront else self.prior @ identity[wanted]
        costs = np.r_[
            self.prior @ self.losses[types, :, wanted], np.full(width, self.price * usage)
        ]
        program = LinearProgram(
            costs,
            A_ub=rows[is_rival],
            b_ub=np.full(is_rival.sum(), -margin / self.scale),
            A_eq=[np.r_[np.ones(height), np.zeros(width)]],
            b_eq=[1],
            bounds=[(0, None)] * height + [(0, 0 if self.scheme.is_unpaid else None)] * width,
        )
        solution = solve(program)  # by the simplex method, whose ties are exact
        if solution.status != "optimal":
            return None
        mixture = np.where(solution.x[:height] > 1e-14, solution.x[:height], 0)
        mixture /= mixture.sum()
        if self.scheme.is_unpaid:
            return self._profile(mixture, np.zeros(width))
        return self.paid_for(mixture, wanted, margin)

    def paid_for(self, mixture: Floats, wanted: Ints, margin: float) -> StrategyProfile | None:
        """A mixture with the least payments for these responses: longest paths, by Bellman–Ford."""
        types = np.arange(len(wanted))
        regrets = mixture @ self.regrets
        needs = regrets[types, wanted][:, None] - regrets + margin / self.scale
        needs[types, wanted] = 0
        amounts = np.zeros(regrets.shape[1])
        for _ in range(len(amounts) + 1):
            owed = (needs + amounts).max(axis=1)
            is_short = owed > amounts[wanted] + 1e-3 * TIE * (1 + owed)
            if not is_short.any():
                return self._profile(mixture, self.scale * amounts)
            np.maximum.at(amounts, wanted[is_short], owed[is_short])
        return None

    def _profile(self, mixture: Floats, amounts: Floats) -> StrategyProfile:
        """``amounts`` is what the follower can expect for each action."""
        shares = np.sign(mixture)
        if self.scheme.is_upfront:
            shares = self._pure(mixture.argmax()) / mixture.max()
        n_types = len(self.prior)
        pay = np.tile(np.outer(shares, amounts).ravel(), n_types)
        return profiles.with_best_response(self.graph, self.scheme, np.tile(mixture, n_types), pay)

    def _pure(self, action: Any) -> Floats:
        return np.asarray(np.arange(self.losses.shape[1]) == action, dtype=np.float64)

    def _best_pure_unpaid(self) -> StrategyProfile:
        losses = self.prior @ np.where(self.regrets == 0, self.losses, np.inf).min(axis=2)
        return self._profile(self._pure(losses.argmin()), np.zeros(self.losses.shape[2]))

    def _program(self, pure: bool) -> LinearProgram:
        """``reply`` picks each type's action.

        For that action ``joint`` is a copy of the ``mixture`` and ``offer`` a copy of the ``pay``;
        for the others both are 0. Capping the leader's losses can only raise the bound.
        """
        n_types, height, width = self.losses.shape
        n_replies, identity = n_types * width, np.eye(width)
        losses = self.prior[:, None, None] * np.minimum(self.losses, milp.WIDEST_RATIO)
        # A least payment makes up for a chain of regrets, with each type in it at most once.
        chain = np.sort(self.regrets.max(axis=(1, 2)))[-width:]
        most = 0 if self.scheme.is_unpaid else chain.sum()
        upfront_price = self.price if self.scheme.is_upfront else 0.0
        earned_prices = (self.price - upfront_price) * np.outer(self.prior, identity)
        variables = {
            "mixture": (np.zeros(height), 0, 1, pure),
            "pay": (np.full(width, -upfront_price), 0, most, False),
            "joint": (-losses.transpose(0, 2, 1).ravel(), 0, 1, False),
            "offer": (-earned_prices.ravel(), 0, most, False),
            "reply": (np.zeros(n_replies), 0, 1, True),
        }
        gains = [(one[:, [b]] - one).T for one in self.regrets for b in range(width)]
        raises = [sparse.csr_array(identity - own) for own in identity] * n_types
        inequalities = [
            ({"joint": sparse.block_diag(gains), "offer": sparse.block_diag(raises)}, 0),
            (
                {
                    "offer": sparse.eye_array(n_replies * width),
                    "reply": -most * _sums(n_replies, width, 1).T,
                },
                0,
            ),
        ]
        equalities = [
            ({"mixture": np.ones((1, height))}, 1),
            ({"joint": _sums(n_types, width, height), "mixture": -_sums(1, n_types, height).T}, 0),
            ({"offer": _sums(n_types, width, width), "pay": -_sums(1, n_types, width).T}, 0),
            ({"joint": _sums(n_replies, height, 1), "reply": -sparse.eye_array(n_replies)}, 0),
        ]
        return milp.assemble(variables, inequalities, equalities)


def _sums(outer: int, middle: int, inner: int) -> Any:
    """The matrix that sums a flattened array of this shape over its middle axis."""
    block = sparse.kron(np.ones((1, middle)), sparse.eye_array(inner), format="csr")
    return sparse.kron(sparse.eye_array(outer), block, format="csr")
