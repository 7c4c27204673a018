import itertools

import gymnasium
import numpy as np
import pandas as pd
import pytest
from matplotlib import pyplot
from mdp_support import dense, river
from scipy import optimize, special
from sklearn.linear_model import LogisticRegression
from support import EXAMPLES

import multiagentic as ma
from multiagentic.models.decisions.mdp import model_of
from multiagentic.reproduce.segments import ring
from multiagentic.segments import design, segment_design

FAMILIES = {
    "ring": (lambda: ring(2), 22),
    "river": (lambda: river(4), 14),
    "random": (lambda: ma.MDP(dense(0, 5)[0], np.tanh(dense(0, 5)[1]), terminal=[4]), 10),
    "varying": (lambda: ma.MDP(*zip(*(dense(seed, 3, 2) for seed in range(5)), strict=True)), None),
}


@pytest.mark.slow
@pytest.mark.parametrize("transitions", ["known", "unknown"])
@pytest.mark.parametrize("feedback", ["binary", "sum"])
@pytest.mark.parametrize("family", FAMILIES)
def test_the_defaults_learn(family, feedback, transitions):
    make, horizon = FAMILIES[family]
    found = ma.learn_segments(
        make(),
        3000,
        horizon=horizon,
        segments=4,
        feedback=feedback,
        transitions=transitions,
        runs=3,
        rng=0,
    )
    losses = found.losses["policy"]
    assert losses[:, -300:].mean() < 0.15 * losses[:, :10].mean()
    assert found.optimum - found.learned.value == pytest.approx(losses[0, -1], abs=1e-9)
    assert "variant" in found.method


@pytest.mark.slow
@pytest.mark.parametrize("transitions", ["known", "unknown"])
@pytest.mark.parametrize(("feedback", "method"), [("binary", "segbits"), ("sum", "linucb")])
def test_the_decks_methods_learn_and_their_theory_explores_more(feedback, method, transitions):
    options = {"horizon": 20, "segments": 10, "feedback": feedback, "method": method, "rng": 0}
    usual, theory = (
        ma.learn_segments(ring(1), 1500, transitions=transitions, theory=theory, **options)
        for theory in (False, True)
    )
    assert usual.losses["policy"][0, -150:].mean() < 0.1 * usual.optimum
    assert theory.total > 2 * usual.total


@pytest.mark.slow
def test_long_segments_do_not_overflow():
    mdp = ma.MDP(np.ones((1, 2, 1)), [[-3, 3]])
    for method, theory in itertools.product(("laplace", "segbits"), (False, True)):
        with np.errstate(over="raise", invalid="raise"):
            found = ma.learn_segments(mdp, 40, horizon=2000, method=method, theory=theory, rng=0)
        assert set(found.losses["policy"][0]) <= {0, 12_000}


@pytest.mark.slow
@pytest.mark.parametrize("transitions", ["known", "unknown"])
@pytest.mark.parametrize("size", [1e3, 1e9])
def test_labels_that_show_only_a_sign_still_teach(size, transitions):
    """Each state has one action that pays, so the signs settle the best policy."""
    P, R = dense(0, 3, 3)[0], size * (2 * np.eye(3) - 1)
    found = ma.learn_segments(
        ma.MDP(P, R),
        200,
        horizon=7,
        segments=7,
        transitions=transitions,
        runs=3,
        rng=0,
    )
    losses = found.losses["policy"]
    assert losses[:, -50:].mean() < 0.15 * losses[:, :3].mean()


@pytest.mark.parametrize("feedback", ["binary", "sum"])
def test_episodes_that_begin_in_a_terminal_state(feedback):
    mdp = ma.MDP(np.eye(2)[[[0, 0], [1, 1]]], [[-1, 1], [0, 0]], terminal=[1], start=[0.1, 0.9])
    found = ma.learn_segments(mdp, 600, horizon=4, segments=4, feedback=feedback, rng=0)
    assert found.optimum == found.learned.value == pytest.approx(0.4)


def test_rewards_that_depend_on_the_outcome():
    mdp = ma.MDP.from_gymnasium(gymnasium.make("FrozenLake-v1"))
    found = ma.learn_segments(mdp, 3000, horizon=20, segments=5, feedback="sum", noise=0, rng=0)
    assert found.losses["policy"][0, -300:].mean() < 0.5 * found.optimum


def test_segments_differ_in_length_by_at_most_one():
    for horizon, count in itertools.combinations_with_replacement(range(12, 0, -1), 2):
        lengths = np.bincount(design.segment_of_step(horizon, count))
        assert (len(lengths), np.ptp(lengths) <= 1) == (count, True)


def test_moments_against_every_path():
    P, R = dense(0, 3, 2)
    model, segment, policy = (
        model_of(ma.MDP(P, R)),
        design.segment_of_step(5, 2),
        np.array([1, 0, 1]),
    )
    expected = np.zeros((6, 6))
    for rest in itertools.product(range(3), repeat=4):
        path = np.array([0, *rest])
        chance = P[path[:-1], policy[path[:-1]], path[1:]].prod()
        for part in (0, 1):
            counts = np.bincount((2 * path + policy[path])[segment == part], minlength=6)
            expected += chance * np.outer(counts, counts)
    pairs = (2 * np.arange(3) + policy)[None]
    assert design.second_moments(model.stage_at(0), model.start, pairs, segment)[
        0
    ] == pytest.approx(expected)


@pytest.mark.parametrize(("segments", "z"), [(100, 5.00), (10, 5.45)])
def test_known_designs(segments, z):
    found = segment_design(ring(1), 100, segments, solver="cvxpy")
    assert (found.z, found.unseen) == (pytest.approx(z, abs=0.01), 0)
    assert found.rounded(37).sum() == 37
    assert (abs(found.rounded(37) - 37 * found.weights) < 1).all()


@pytest.mark.slow
def test_a_singular_design():
    assert segment_design(ring(1), 100, 1).unseen == 1
    found = ma.learn_segments(ring(1), 300, horizon=100, feedback="sum", method="linucb", rng=0)
    assert "1 of the reward's 15 directions" in found.notes[0]
    assert found.learned.value > 0.9 * found.optimum


@pytest.mark.slow
def test_a_design_for_one_long_segment():
    """The first step's two actions are told apart only by a few steps in thousands."""
    mdp = ma.MDP(np.eye(3)[[[1, 2]] * 3], np.zeros((3, 2)))
    found, model = segment_design(mdp, 3000, 1), model_of(mdp)
    each = design.second_moments(
        model.stage_at(0), model.start, design.candidate_policies(model, None), np.zeros(3000)
    )
    mixtures = np.random.default_rng(0).dirichlet(np.ones(len(each)), 200)
    least = np.linalg.eigvalsh(np.tensordot(mixtures, each, 1))[:, found.unseen]
    assert 0 < least.max() <= 1 / found.z


def test_a_design_over_two_listed_policies():
    """One step of each of two arms: the least eigenvalue is the smaller share."""
    found = segment_design(ma.MDP(np.ones((1, 3, 1)), [[0, 0, 0]]), 1, 1, policies=[[0], [2]])
    assert (found.weights.tolist(), found.unseen) == (pytest.approx([0.5, 0.5], abs=1e-6), 1)


@pytest.mark.slow
def test_dearer_labels_buy_fewer_segments():
    free, dear = (
        ma.choose_segments(ring(1), 200, price, horizon=24, runs=4, rng=0) for price in (0, 5)
    )
    assert free.best > dear.best == 1
    assert free.table["high"].iloc[-1] < free.table["low"][0]
    assert dear.table["labels"].tolist() == [5 * 200 * m for m in (1, 2, 4, 8, 16, 24)]


def test_candidates():
    options = {"horizon": 6, "runs": 2, "rng": 0}
    found = ma.choose_segments(ring(1), 5, 1, candidates=np.array([3, 1]), **options)
    assert found.table["segments"].tolist() == [1, 3]
    crowded = ma.choose_segments(ring(1), 5, 1, horizon=9, runs=2, rng=0).plot()
    assert crowded.axes[0].get_xticks().tolist() == [1, 2, 4, 9]
    for odd in ({"segments": 2}, {"candidates": []}, {"candidates": 3}):
        with pytest.raises(ma.InputError, match="in candidates"):
            ma.choose_segments(ring(1), 5, 1, **odd, **options)


@pytest.mark.parametrize("size", [1e-200, 1e200])
def test_rewards_whose_squares_no_float_holds(size):
    with pytest.raises(ma.InputError, match="change their unit"):
        ma.learn_segments(ma.MDP(np.ones((1, 2, 1)), [[0, size]]), 5, horizon=2)


def logged(rng, feedback, segments):
    truth, lengths = np.array([0.5, -0.4, 0.1]), rng.integers(1, 6, segments)
    segment, state = np.repeat(np.arange(segments), lengths), rng.integers(3, size=lengths.sum())
    sums = np.bincount(segment, truth[state])
    said = sums + np.sqrt(lengths) * rng.normal(size=segments)
    said = rng.random(segments) < special.expit(sums) if feedback == "binary" else said
    return truth, pd.DataFrame(
        {"segment": segment, "state": state, "feedback": 1.0 * said[segment]}
    )


FALSE_ALARMS = pytest.mark.filterwarnings("ignore:.*rater.*bias:multiagentic.ResultWarning")


@pytest.mark.slow
@FALSE_ALARMS
@pytest.mark.parametrize(("feedback", "segments"), [("sum", 12), ("binary", 150)])
def test_intervals_cover(feedback, segments):
    rng, covered = np.random.default_rng(0), []
    for truth, log in (logged(rng, feedback, segments) for _ in range(200)):
        table = ma.segment_rewards(log, feedback).table.sort_values("state")
        covered.append((table["low"] < truth) & (truth < table["high"]))
    assert 0.92 < np.mean(covered) < 0.98


@FALSE_ALARMS
def test_estimates_against_peers():
    for feedback in ("binary", "sum"):
        log = logged(np.random.default_rng(1), feedback, 80)[1]
        counts = pd.crosstab(log["segment"], log["state"]).to_numpy()
        said, roots = log.groupby("segment")["feedback"].first(), np.sqrt(counts.sum(axis=1))
        if feedback == "binary":
            model = LogisticRegression(C=2.5**2, fit_intercept=False, tol=1e-10)
            expected = model.fit(counts, said).coef_[0]
        else:
            expected = optimize.lsq_linear(counts / roots[:, None], said / roots).x
        once = log.assign(feedback=log["feedback"].mask(log["segment"].duplicated(keep="last")))
        for form in (log, once.sample(frac=1, random_state=0)):
            table = ma.segment_rewards(form, feedback, bias=False).table
            found = table.sort_values("state")["reward"]
            assert found.tolist() == pytest.approx(expected, abs=1e-5)


def test_a_reward_with_no_interval_is_drawn():
    log = pd.DataFrame({"segment": [0], "state": ["a"], "feedback": [2]})
    axes = ma.segment_rewards(log, "sum").plot().axes[0]
    assert (axes.patches[0].get_width(), "interval" in axes.get_title()) == (2, False)


def test_rewards_that_only_occur_together():
    log = pd.DataFrame(
        {"segment": [0, 0, 1, 2, 3], "state": [*"abccd"], "feedback": [3, 3, 1, 2, None]}
    )
    found = ma.segment_rewards(log, "sum")
    assert found.table["reward"].tolist() == pytest.approx([np.nan, np.nan, 1.5], nan_ok=True)
    assert [note[:10] for note in found.notes] == ["1 segments", "2 rewards "]
    with pytest.raises(ma.InputError, match="row 1: its segment has other feedback"):
        ma.segment_rewards(log.assign(feedback=range(5)), "sum")
    with pytest.raises(ma.InputError, match="row 0: the feedback must be 1 or 0"):
        ma.segment_rewards(log, "binary")
    with pytest.raises(ma.InputError, match="the log must be"):
        ma.segment_rewards(log[:0], "sum")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"segments": 11}, "cannot be cut"),
        ({"method": "linucb"}, "method for binary feedback"),
        ({"feedback": "sum", "method": "linucb"}, "over 5,000 policies"),
        ({"design": 5}, "for the method 'linucb'"),
        ({"horizon": None}, "needs a horizon"),
    ],
)
def test_refusals(options, message):
    with pytest.raises(ma.InputError, match=message):
        ma.learn_segments(ring(4), 10, **({"horizon": 10} | options))


def test_a_damaged_episode_is_noted():
    log = pd.read_csv(EXAMPLES / "drives.csv")
    assert ma.segment_rewards(log, "binary").notes == ()
    log.loc[1, "episode"] = log["episode"].iloc[-1]
    with pytest.warns(ma.ResultWarning, match="damaged"):
        assert "Row 0 " in ma.segment_rewards(log, "binary").notes[0]


def test_plots_go_in_given_axes():
    figure, (left, right) = pyplot.subplots(1, 2)
    rewards = ma.segment_rewards(pd.read_csv(EXAMPLES / "drives.csv"), "binary")
    choice = ma.choose_segments(ring(1), 5, 1, horizon=4, runs=2, rng=0)
    assert rewards.plot(ax=left) is choice.plot(ax=right) is figure
    assert (len(left.patches), len(right.lines)) == (len(rewards.table), 3)
    pyplot.close(figure)
