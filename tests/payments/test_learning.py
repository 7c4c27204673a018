import numpy as np
import pytest
from game_support import game_of, layered, tree

import multiagentic as ma
from multiagentic.reproduce.payments import stackelberg

CODE = [1, 0, 0, 1, 1, 0, 1, 0, 1, 1]


def each_episode(found):
    return found.losses["policy"] + found.losses["payment"]


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize(
    "make",
    [
        lambda seed: game_of(layered(seed, (1, 3, 3), shared=True)),
        lambda seed: game_of(tree(seed, 4, shared=True)),
        lambda seed: stackelberg.two_arms(np.random.default_rng(seed), 0.5),
    ],
)
def test_the_defaults_learn(make, seed):
    found = ma.learn_to_lead(make(seed), 5000, noise=0.1, runs=4, rng=seed)
    losses = each_episode(found)
    assert losses.min() > -1e-12
    assert losses[:, -500:].mean() < 0.1 * losses[:, :10].mean()
    assert found.table["regret"].tolist() == pytest.approx(found.table.eval("policy + payment"))


@pytest.mark.parametrize("method", ["optimism", "indicator"])
def test_payment_finds_the_needle(method):
    game = stackelberg.needle(CODE)
    paid, unpaid = (
        ma.learn_to_lead(game, 3000, payment=payment, method=method, runs=3, rng=0)
        for payment in ("trajectory", "none")
    )
    assert paid.learned.value == paid.optimum == 10
    assert unpaid.total == pytest.approx(3000 * 0.5)
    assert not unpaid.losses["payment"].any()


@pytest.mark.parametrize("seed", range(4))
def test_the_indicator_bonus_pays_once_for_each_pair(seed):
    table = layered(seed, (1, 3, 3), shared=True)
    found = ma.learn_to_lead(game_of(table), 3000, method="indicator", kappa=3, runs=20, rng=0)
    assert found.table["low"].iloc[-1] <= (1 + 3) * np.ptp(table["leader_reward"]) * 7 * 4
    assert each_episode(found)[:, -100:].mean() < 1e-3


def test_regret_is_exact():
    """The first payment is the range, 4, and the follower goes on to whichever is then best."""
    rewards = [[1, 5, 3]]
    found = ma.learn_to_lead(
        ma.MarkovGame.one_step(rewards, rewards), 5, method="indicator", kappa=2
    )
    assert found.losses["policy"].tolist() == [[0, 2, 0, 0, 0]]
    assert found.losses["payment"].tolist() == [[8, 8, 0, 0, 0]]


@pytest.mark.parametrize(("method", "length"), [("optimism", 1600), ("indicator", 253)])
def test_upfront_payment_explores_and_then_repeats(method, length):
    game = game_of(layered(0, shared=True))
    found = ma.learn_to_lead(game, 64_000, payment="upfront", method=method, rng=0)
    paid, lost = found.losses["payment"][0], found.losses["policy"][0]
    assert paid[0] > 0
    assert not paid[length:].any()
    assert np.array_equal(lost[length : 2 * length], lost[2 * length : 3 * length])
    assert (lost[length : 2 * length] <= lost[:length] + 1e-12).all()  # payments distort


@pytest.mark.parametrize("seed", range(5))
def test_without_noise_a_tree_is_learnt_in_one_try_of_each_path(seed):
    for payment, shared in (("trajectory", False), ("upfront", False), ("none", True)):
        game = game_of(tree(seed, 4, shared=shared, whole=seed % 2))
        found = ma.learn_to_lead(game, 100, payment=payment, method="paths")
        assert each_episode(found)[0, 16:] == pytest.approx(0)
        assert each_episode(found)[0, :16].sum() > 0


def test_with_noise_a_tree_is_learnt_ever_better():
    for payment, shared in (("trajectory", False), ("none", True)):
        games = [game_of(tree(seed, 3, shared=shared)) for seed in range(6)]
        short, long = (
            sum(
                ma.learn_to_lead(
                    g, n, payment=payment, method="paths", noise=1, runs=5, rng=0
                ).total
                for g in games
            )
            / n
            for n in (1000, 64_000)
        )
        assert long < short / 2


@pytest.mark.parametrize(
    ("table", "options", "message"),
    [
        (layered(0), {}, "only learner is 'paths'"),
        (tree(0), {"payment": "none"}, "only learner is 'paths'"),
        (layered(0, shared=True), {"method": "paths"}, "no chance"),
        (layered(0, shared=True), {"method": "indicator", "noise": 1}, "no noise"),
        (tree(0), {}, "8 paths"),
    ],
)
def test_refusals(table, options, message):
    with pytest.raises(ma.InputError, match=message):
        ma.learn_to_lead(game_of(table), 5, **options)
