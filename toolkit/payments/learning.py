"""A leader who learns the game by playing it, and its regret."""

import functools

import numpy as np

from multiagentic.models import MarkovGame
from multiagentic.models.decisions.markov_game import graph_of
from multiagentic.payments import explore_then_commit, profiles, ucb_vi_fp
from multiagentic.payments.contract import make_contract
from multiagentic.payments.profiles import PaymentScheme
from multiagentic.payments.stackelberg import lead
from multiagentic.planning.regret import Regret, replicate_runs
from multiagentic.solvers import InputError, arrays, magnitudes
from multiagentic.solvers.arrays import Seed

LEARNERS = ("optimism", "indicator", "paths")
BONUS, PREMIUM = 0.1, 2.0


def learn_to_lead(
    game: MarkovGame,
    episodes: int,
    *,
    payment: str = "trajectory",
    kappa: float = 1.0,
    method: str | None = None,
    bonus: float | None = None,
    premium: float = PREMIUM,
    noise: float = 0.0,
    runs: int = 1,
    rng: Seed = None,
    jobs: int | None = None,
) -> Regret:
    """Learn a Stackelberg game by playing a follower who knows it, and measure the exact regret.

    Parameters
    ----------
    game : MarkovGame
        The game.
    episodes : int
        How many each run plays.
    payment : {"trajectory", "upfront", "none"}, default "trajectory"
        A ``trajectory`` payment costs the leader when it is earned, and an ``upfront`` one
        whether or not it is. ``none`` forbids payment.
    kappa : float, default 1.0
        The leader's cost of each unit that the follower receives.
    method : {"optimism", "indicator", "paths"}, optional
        ``optimism`` (UCB-VI-FP) learns all of a cooperative game, and is the default there.
        ``indicator`` knows the transitions, and pays once to see each reward. ``paths`` tries
        each path of a tree and then commits, and is the default if interests differ.
    bonus : float, optional
        Under ``optimism``, a reward tried n times gets ``bonus`` (0.1) × the rewards' range × the
        steps left / √n. Under ``paths``, ``bonus`` (1) scales the margin that is paid.
    premium : float, default 2.0
        The multiple of its bonus that an action is paid, under ``optimism``.
    noise : float, default 0.0
        The standard deviation of normal noise on the rewards that the learner sees.
    runs : int, default 1
        Independent runs, over which the regret has its mean and interval.
    rng : int or Generator, optional
        The source of randomness.
    jobs : int, optional
        Processes that share the runs.

    Returns
    -------
    Regret
        Split into the causes ``policy`` and ``payment``. Its ``learned`` is a ``Contract``.

    References
    ----------
    .. [1] Yan, Machine Learning for Our Multi-agentic World, chapter 9.

    Examples
    --------
    >>> game = MarkovGame.one_step([[1, 0], [0, 3]], [[1, 0], [0, 3]])
    >>> learn_to_lead(game, 100, rng=0).learned.value
    3.0
    """
    graph = graph_of(game)
    if graph.has_hidden_types:
        raise InputError("the learners see the state, so they take no game with hidden types")
    scheme = PaymentScheme.of(payment, kappa)
    method = method or ("optimism" if graph.is_cooperative else "paths")
    tries_paths = arrays.choice(method, "method", LEARNERS) == "paths"
    noise = magnitudes.nonnegative(noise, "noise")
    premium = arrays.number(premium, "premium", 0, 1e6)
    if bonus is None:
        bonus = 1 if tries_paths else BONUS
    scale = arrays.number(bonus, "bonus", 0, 1e6)
    if not graph.is_cooperative and not (tries_paths and graph.is_tree and not scheme.is_unpaid):
        raise InputError(
            "where the players' rewards differ, the only learner is 'paths', with payment, on a "
            "deterministic tree"
        )
    if tries_paths and not graph.is_tree:
        raise InputError("the method 'paths' needs one start, no chance, and one way to a state")
    stage = graph.stage
    has_fixed_rewards = np.array_equal(
        stage.outcome_reward, stage.reward.repeat(np.diff(stage.entry_offsets))
    )
    if method == "indicator" and (noise or not has_fixed_rewards):
        raise InputError(
            "the method 'indicator' looks at a reward once, so it allows no noise, and no reward "
            "that depends on the outcome"
        )
    if not tries_paths:
        is_indicator = method == "indicator"
        run = functools.partial(ucb_vi_fp.learn, graph, scheme, is_indicator, scale, premium, noise)
    elif scheme.is_unpaid:
        run = functools.partial(explore_then_commit.learn_without_payment, graph, noise)
    else:
        run = functools.partial(explore_then_commit.learn_with_payment, graph, scheme, scale, noise)
    (earned, spent), last = replicate_runs(run, episodes, runs, rng, jobs)
    best = lead(game, payment=payment, kappa=kappa, method="tree" if tries_paths else None)
    policy, pay = np.split(last, [len(graph.leader.node)])
    final = profiles.with_best_response(graph, scheme, policy, pay if len(pay) else None)
    losses = {
        "policy": best.value + scheme.kappa * best.spent - earned,
        "payment": scheme.kappa * (spent - best.spent),
    }
    return Regret(
        method=f"{method}, {'no' if scheme.is_unpaid else payment} payment",
        optimum=best.value,
        losses=losses,
        learned=make_contract(graph, scheme, final, method, "given"),
        notes=graph.model.notes,
    )
