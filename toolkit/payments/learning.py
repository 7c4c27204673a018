"""A leader who learns the game by playing it, and its regret."""

import functools

import numpy as np

from multiagentic.models import MarkovGame
from multiagentic.models.decisions.markov_game import board_of
from multiagentic.payments import exploring, offers, surveying
from multiagentic.payments.contract import contract
from multiagentic.payments.leading import lead
from multiagentic.payments.offers import Terms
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
    """Learn against a follower who knows the game, and split the regret into policy and payment.

    ``optimism`` (UCB-VI-FP) learns all of a cooperative game. After n tries a reward gets
    ``bonus`` (0.1) × the rewards' range × the steps left / √n, and ``premium`` times that is paid.
    ``indicator`` knows the transitions, and pays once to see each reward. ``paths`` tries each path
    of a tree, and is the default if interests differ; its ``bonus`` (1) scales the margin that it
    then pays. Rewards are seen with normal ``noise``.

    ``payment`` and ``kappa`` are as for ``lead``. Each of the independent ``runs`` plays so many
    ``episodes``; ``jobs`` processes share the runs.
    """
    board, terms = board_of(game), Terms.of(payment, kappa)
    method = method or ("optimism" if board.is_cooperative else "paths")
    is_survey = arrays.choice(method, "method", LEARNERS) == "paths"
    noise, premium = (
        magnitudes.nonnegative(noise, "noise"),
        arrays.number(premium, "premium", 0, 1e6),
    )
    scale = arrays.number((1 if is_survey else BONUS) if bonus is None else bonus, "bonus", 0, 1e6)
    if not board.is_cooperative and not (is_survey and board.is_tree and not terms.is_unpaid):
        raise InputError(
            "where the players' rewards differ, the only learner is 'paths', with payment, on a "
            "deterministic tree"
        )
    if is_survey and not board.is_tree:
        raise InputError("the method 'paths' needs one start, no chance, and one way to a state")
    stage = board.stage
    is_sure = np.array_equal(
        stage.outcome_reward, stage.reward.repeat(np.diff(stage.entry_offsets))
    )
    if method == "indicator" and (noise or not is_sure):
        raise InputError(
            "the method 'indicator' looks at a reward once, so it allows no noise, and no reward "
            "that depends on the outcome"
        )
    if not is_survey:
        is_indicator = method == "indicator"
        run = functools.partial(exploring.learn, board, terms, is_indicator, scale, premium, noise)
    elif terms.is_unpaid:
        run = functools.partial(surveying.unpaid, board, noise)
    else:
        run = functools.partial(surveying.paid, board, terms, scale, noise)
    (earned, spent), last = replicate_runs(run, episodes, runs, rng, jobs)
    best = lead(game, payment=payment, kappa=kappa, method="tree" if is_survey else None)
    policy, pay = np.split(last, [len(board.leader.node)])
    final = offers.answered(board, terms, policy, pay if len(pay) else None)
    losses = {
        "policy": best.value + terms.kappa * best.spent - earned,
        "payment": terms.kappa * (spent - best.spent),
    }
    return Regret(
        method=f"{method}, {'no' if terms.is_unpaid else payment} payment",
        optimum=best.value,
        losses=losses,
        learned=contract(board, terms, final, method, "given"),
        notes=board.model.notes,
    )
