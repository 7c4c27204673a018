"""A Stackelberg equilibrium with payments, by the strongest method that the game allows."""

import functools

import numpy as np

from multiagentic.models import MarkovGame
from multiagentic.models.decisions.game_graph import GameGraph
from multiagentic.models.decisions.markov_game import graph_of
from multiagentic.payments import (
    bounds,
    hidden_types,
    milp,
    one_step,
    penalty_method,
    profiles,
    start_states,
    trees,
)
from multiagentic.payments.contract import METHODS, Contract, make_contract
from multiagentic.payments.profiles import UNPAID, PaymentScheme, StrategyProfile
from multiagentic.solvers import InputError, arrays, magnitudes
from multiagentic.solvers.results import warn
from multiagentic.solvers.solving import Clock

MOST_CHOICES = 60  # of the leader, up to which the exact program is the default
_MILP_SHARE = 0.8  # of the time; the rest is for the local search that may follow


def lead(
    game: MarkovGame,
    *,
    payment: str = "trajectory",
    kappa: float = 1.0,
    margin: float = 0.0,
    method: str | None = None,
    solver: str | None = None,
    time_limit: float | None = 60.0,
) -> Contract:
    """Find the policy and payments that earn the leader most, once the follower has responded.

    This is a strong Stackelberg equilibrium: an indifferent follower sides with the leader. The
    leader sees every state, the first included, unless the game has a prior over hidden types.

    Parameters
    ----------
    game : MarkovGame
        The game.
    payment : {"trajectory", "upfront", "none"}, default "trajectory"
        A ``trajectory`` payment costs the leader when it is earned, and an ``upfront`` one
        whether or not it is. ``none`` forbids payment.
    kappa : float, default 1.0
        The leader's cost of each unit that the follower receives.
    margin : float, default 0.0
        The play that was found is then paid for so that each of its actions leads by this.
    method : {"cooperative", "one-step", "tree", "milp", "local"}, optional
        By default the first that fits the game.
    solver : str, optional
        The solver of any linear or integer program.
    time_limit : float or None, default 60.0
        In seconds, for all stages of the search together. A search that it ends gives the best
        contract so far, and says so in a warning.

    Returns
    -------
    Contract
        Its ``optimality`` says among which leaders it is best.

    References
    ----------
    .. [1] Yan, Machine Learning for Our Multi-agentic World, chapter 9.
    .. [2] Conitzer and Sandholm, Computing the Optimal Strategy to Commit to.
    .. [3] Paruchuri et al., Playing Games for Security.

    Examples
    --------
    >>> game = MarkovGame.one_step([[2, 4], [1, 3]], [[1, 0], [0, 1]])
    >>> contract = lead(game, payment="none")
    >>> round(contract.value, 6), contract.optimality
    (3.5, 'global')
    """
    graph = graph_of(game)
    scheme = PaymentScheme.of(payment, kappa)
    clock = Clock(time_limit)
    if magnitudes.nonnegative(margin, "the margin") and scheme.is_unpaid:
        raise InputError("a margin has to be paid for, so payment cannot be 'none'")
    chosen = _default_method(graph) if method is None else arrays.choice(method, "method", METHODS)
    profile, optimality, bound, notes = _search(graph, scheme, chosen, solver, clock)
    if profile.value >= min(bound, bounds.upper_bound(graph, scheme)) - profiles.tie_tolerance(
        graph, profile
    ):
        optimality, notes = "global", []
    if margin:
        before = profile.value
        profile = _with_margin(graph, scheme, profile, margin, solver, clock)
        if scheme.is_upfront and clock.left() == 0:
            notes.append("Time ran out, so the margin may cost more than it needs to.")
        if profile.value < before - profiles.tie_tolerance(graph, profile):
            optimality = "given"
    notes += start_states.notes_on_seen_types(graph, profile)
    warn(*notes)
    unpaid = functools.partial(
        lead, game, payment="none", method=chosen, solver=solver, time_limit=time_limit
    )
    return make_contract(
        graph, scheme, profile, chosen, optimality, tuple(notes), _bound=bound, _unpaid=unpaid
    )


def _with_margin(
    graph: GameGraph,
    scheme: PaymentScheme,
    profile: StrategyProfile,
    margin: float,
    solver: str | None,
    clock: Clock,
) -> StrategyProfile:
    if graph.has_hidden_types:
        return hidden_types.with_margin(graph, scheme, profile, margin)
    pay = profiles.minimum_payments(
        graph, scheme, profile.policy, profile.response, margin, solver, clock
    )
    return profiles.with_best_response(graph, scheme, profile.policy, pay)


def _default_method(graph: GameGraph) -> str:
    if graph.has_hidden_types:
        return "one-step"
    if _cooperative_profile(graph) is not None:
        return "cooperative"
    if graph.unrolled.horizon == 1:
        return "one-step"
    if graph.is_tree:
        return "tree"
    is_small = graph.leader.has_choice.sum() <= MOST_CHOICES and len(graph.node) <= milp.MOST_PAIRS
    return "milp" if is_small else "local"


def _cooperative_profile(graph: GameGraph) -> StrategyProfile | None:
    """The leader's favourite play, if the follower goes along with it unpaid."""
    values, chosen = bounds.joint_optimum(graph, graph.leader.reward)
    profile = profiles.with_best_response(graph, UNPAID, graph.leader.pure(chosen))
    is_met = profile.value >= graph.unrolled.start @ values - 0.01 * profiles.tie_tolerance(
        graph, profile
    )
    return profile if is_met or graph.is_cooperative else None


def _search(
    graph: GameGraph, scheme: PaymentScheme, method: str, solver: str | None, clock: Clock
) -> tuple[StrategyProfile, str, float, list[str]]:
    """The profile, the class in which it is best, a bound on all leaders, and what fell short."""
    if graph.has_hidden_types:
        if method != "one-step":
            raise InputError(f"the method {method!r} sees the state; hidden types need 'one-step'")
        return _search_hidden_types(graph, scheme, solver, clock)
    if method == "cooperative":
        agreed = _cooperative_profile(graph)
        if agreed is None:
            raise InputError("the players' interests differ, so the method cannot be 'cooperative'")
        return agreed, "global", np.inf, []
    if method == "tree":
        if not graph.is_tree:
            raise InputError("the method 'tree' needs one start, no chance, and one way to a state")
        profile = trees.best_path(graph, scheme, solver, clock=clock)
        if clock.left() == 0:
            return profile, "local", np.inf, ["Time ran out, so stronger threats may exist."]
        return profile, "path", np.inf, []
    starts: list[arrays.Floats] = []
    candidates: list[StrategyProfile] = []
    notes: list[str] = []
    bound = np.inf
    if method == "one-step":
        if graph.unrolled.horizon > 1:
            raise InputError(
                f"the game has {graph.unrolled.horizon} steps, too many for 'one-step'"
            )
        policy, bound, tolerance = one_step.optimal_commitment(graph, scheme, solver, clock)
        profile = profiles.with_best_payments(graph, scheme, policy)
        if profile.value >= bound - tolerance - profiles.tie_tolerance(graph, profile):
            return profile, "global", bound, []
        if clock.left() == 0:
            return profile, "local", bound, ["Time ran out before the optimum was proved."]
        unpaid = one_step.optimal_commitment(graph, UNPAID, solver, clock)[0]
        starts = [policy, unpaid, _best_pure_strategy(graph, scheme)]
        if not scheme.is_upfront:
            notes = ["The linear program proved no optimum, so a local search followed."]
    if method == "milp":
        exact, milp_bound, cause = milp.solve_milp(
            graph, scheme, solver, _share_of(clock, _MILP_SHARE)
        )
        if exact and not cause:
            return exact, "deterministic", np.inf, []
        notes = [f"The exact program {cause}, so a local search followed."]
        if np.isfinite(milp_bound):
            notes.append(f"No deterministic leader earns over {milp_bound:.6g}.")
        if exact:
            candidates.append(exact)
            starts.append(exact.policy)
    is_cut_short = False
    if not scheme.is_unpaid:  # so that the right to pay never leaves the leader worse off
        half = _share_of(clock, 0.5)
        candidates.append(penalty_method.local_search(graph, UNPAID, solver, half))
        is_cut_short = half.left() == 0
        starts.append(candidates[-1].policy)
    candidates.append(penalty_method.local_search(graph, scheme, solver, clock, starts))
    if is_cut_short or clock.left() == 0:
        notes.append("Time ran out during the local search.")
    return (
        max(candidates, key=lambda one: one.value),
        "local",
        bound,
        [" ".join(notes)] if notes else [],
    )


def _search_hidden_types(
    graph: GameGraph, scheme: PaymentScheme, solver: str | None, clock: Clock
) -> tuple[StrategyProfile, str, float, list[str]]:
    profile, bound, cause = hidden_types.optimal_commitment(graph, scheme, solver, clock)
    notes = [f"The exact program {cause}, so a better contract may exist."] if cause else []
    return profile, "global" if profile.value >= bound else "local", bound, notes


def _share_of(clock: Clock, share: float) -> Clock:
    left = clock.left()
    return Clock(None if left is None else share * left)


def _best_pure_strategy(graph: GameGraph, scheme: PaymentScheme) -> arrays.Floats:
    """In a game of one step."""
    leader, follower = graph.leader, graph.follower
    highest = np.full(len(leader.node), -np.inf)
    np.maximum.at(highest, leader.of_pair, follower.reward)
    net = leader.reward - scheme.kappa * (highest[leader.of_pair] - follower.reward)
    return leader.pure(bounds.joint_optimum(graph, net)[1])
