import itertools

import numpy as np
import pytest
from matplotlib import pyplot
from mdp_support import dense, pure_policies, values_of

import multiagentic as ma
from multiagentic import blackswan as bs
from multiagentic.blackswan import adaptation, hitting_time
from multiagentic.reproduce.blackswan import hazard, mdp_from_rows

PLAIN = ma.Person(value=lambda x: x, gains=lambda p: p, losses=lambda p: p)
AIMS = [{"discount": 0.9}, {"horizon": 4}]


def lottery(*outcomes):
    rest = 1 - sum(p for p, _ in outcomes)
    return mdp_from_rows(*(("s", "a", "s", p, x) for p, x in (*outcomes, (rest, 1))))


def human_value(P, R, policy, discount):
    chain = np.einsum("sa,sat->st", policy, P)
    visits = np.linalg.solve(np.eye(len(P)) - discount * chain.T, np.eye(len(P))[0])
    shares = (1 - discount) * (visits[:, None] * policy).ravel().clip(0)
    return ma.prospect_value(R.ravel(), shares).value / (1 - discount)


@pytest.mark.slow
@pytest.mark.parametrize("aim", AIMS)
def test_without_distortion_every_view_is_the_truth(aim):
    mdp = ma.MDP(*dense(0), terminal=[3])
    found, best = ma.perceive(mdp, person=PLAIN, samples=10**12, rng=0, **aim), ma.plan(mdp, **aim)
    assert found.table[["seems", "true"]].to_numpy() == pytest.approx(best.value, abs=1e-4)
    assert ma.black_swans(mdp, person=PLAIN, **aim).gap == pytest.approx(0, abs=1e-9)


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(4))
def test_the_human_policy_against_every_pure_one(seed):
    P, R = dense(seed, 3, 3)
    found = ma.perceive(ma.MDP(P, R), person=ma.Person(), discount=0.8, rng=0)
    policy = (
        found.plans["human"]
        .probabilities.unstack(fill_value=0)
        .reindex(columns=range(3), fill_value=0)
        .to_numpy()
    )
    seems, true = found.table.loc["human", ["seems", "true"]]
    assert (seems, true) == pytest.approx(
        (human_value(P, R, policy, 0.8), values_of(P, R, policy, 0.8)[0])
    )
    assert seems >= max(human_value(P, R, one, 0.8) for one in pure_policies(3, 3)) - 1e-7


def test_the_human_may_prefer_to_mix():
    """Just so much of the risk stays in the blind zone."""
    mdp = mdp_from_rows(
        ("s", "safe", "s", 1, 1), ("s", "bold", "s", 0.998, 50), ("s", "bold", "s", 0.002, -1e9)
    )
    found = ma.perceive(mdp, discount=0.5, rng=0)
    assert found.plans["human"].probabilities["s", "bold"] == pytest.approx(0.5, abs=0.02)
    assert found.table.loc["human", "cost"] > 1e6


def test_the_distorted_model_by_hand():
    found = ma.perceive(
        lottery((0.1, -8)),
        person=ma.Person(value=np.cbrt, gains=lambda p: p, losses=np.square),
        horizon=1,
        rng=0,
    )
    assert found.table.loc["distorted", "seems"] == pytest.approx((0.9 - 0.02) / 0.91)


def test_the_set_under_each_definition():
    mdp = lottery((0.0008, -9000), (0.0001, -8000), (0.0005, -7000), (0.00005, -100))

    def losses(**options):
        return ma.black_swans(mdp, discount=0.9, **options).table["loss"].tolist()

    assert losses() == losses(form="continuous") == [9000, 8000]
    assert losses(order="probability") == [7000, 8000]
    assert losses(rare=0.0002) == [8000]
    assert losses(margin=2000) == [9000]
    assert len(losses(person=ma.Person(losses=bs.underweighting(2)), tolerance=0.01)) == 3


@pytest.mark.parametrize(
    ("outcome", "person", "reason"),
    [
        ((1e-4, 5), None, "meets no loss"),
        ((1e-4, -860), None, "units of the rewards"),
        ((0.1, -861), None, "0.01 or more"),
        ((1e-12, -861), ma.Person(), "still gets some weight"),
    ],
)
def test_an_empty_set_says_why(outcome, person, reason):
    found = ma.black_swans(lottery(outcome), person=person, discount=0.9)
    assert reason in found.reason
    assert (found.chance_within(9), found.mean_time, found.to_dict()["swans"]) == (0, np.inf, [])


@pytest.mark.parametrize("dense_limit", [600, 0])
@pytest.mark.parametrize("chance", [1e-4, 1e-12])
def test_the_wait_keeps_its_digits(monkeypatch, chance, dense_limit):
    monkeypatch.setattr(hitting_time, "MOST_DENSE", dense_limit)
    found = ma.black_swans(hazard(chance), discount=0.9)
    close = {"rel": 1e-9, "abs": 0}
    assert found.chance_within(1) == pytest.approx(chance, **close)
    assert found.mean_time == pytest.approx(
        (1 + 3 * chance) / (2 * chance + 3 * chance**2), **close
    )
    assert found.table["probability"].sum() == pytest.approx(
        1.9 * chance, rel=10 * chance + 1e-9, abs=0
    )
    bounds = found.bounds()
    assert bounds["exact"] == pytest.approx(np.log(2) / 2 / chance, rel=10 * chance + 1e-9)
    assert bounds["printed"] < 1 < bounds["exact"] < bounds["corrected"]


@pytest.mark.slow
@pytest.mark.parametrize("dense_limit", [600, 0])
@pytest.mark.parametrize("aim", [{"discount": 0.9}, {"horizon": 12}])
def test_the_wait_against_simulation(monkeypatch, aim, dense_limit):
    monkeypatch.setattr(hitting_time, "MOST_DENSE", dense_limit)
    P, R = dense(2, 6, spread=1)
    R[4] = -5000
    mdp, person = ma.MDP(P, R, terminal=[5]), ma.Person(losses=bs.blind_zone(0.9))
    found = ma.black_swans(mdp, person=person, rare=1, **aim)
    rows = mdp.simulate(ma.plan(mdp, **aim), episodes=20_000, horizon=12, rng=0)
    times = rows[rows["reward"] == -5000].groupby("episode")["step"].min() + 1
    for steps in (2, 5, 12):
        chance = found.chance_within(steps)
        assert abs((times <= steps).sum() / 20_000 - chance) < 4 * np.sqrt(chance / 20_000)
    assert (found.mean_time, found.steps_until(0.99)) == (np.inf, np.inf)


def changes(models, horizon):
    found = []
    for steps in itertools.product(pure_policies(2, 2), repeat=horizon):
        values = np.zeros((2, 2))
        for policy in steps:
            values = np.array(
                [
                    (policy * (R + P @ v)).sum(axis=1)
                    for (P, R), v in zip(models, values, strict=True)
                ]
            )
        found.append(values[1, 0] - values[0, 0])
    return np.array(found)


@pytest.mark.parametrize("seed", range(6))
def test_adapting_against_brute_force(monkeypatch, seed):
    models = [dense(seed, 2, 2), dense(seed + 9, 2, 2)]
    models[1] = models[seed % 2][0], models[1][1]
    every, before = changes(models, 3), ma.MDP(*models[0])
    after = ma.MDP.from_table(ma.MDP(*models[1]).to_table().iloc[::-1], start=0)
    gain, steady = (
        find(before, after, horizon=3) for find in (ma.antifragile_policy, ma.robust_policy)
    )
    assert (gain.change, gain.sparsity, gain.optimality) == (pytest.approx(every.max()), 1, "exact")
    assert gain.exists == (every.max() >= 0) == (not gain.notes)
    assert abs(steady.change) == pytest.approx(max(0, every.min(), -every.max()), abs=1e-9)
    monkeypatch.setattr(adaptation, "MOST_ENUMERATED", 1)
    assert np.quantile(every, 0.8) - 1e-9 <= ma.antifragile_policy(before, after, horizon=3).change


def test_adapting_under_a_discount():
    models = [dense(seed, 3, 2) for seed in (0, 1)]
    every = [
        np.diff([values_of(*one, policy, 0.8)[0] for one in models])[0]
        for policy in pure_policies(3, 2)
    ]
    found = ma.antifragile_policy(*(ma.MDP(*one) for one in models), discount=0.8)
    assert (found.change, found.optimality) == (pytest.approx(max(every)), "deterministic")
    with pytest.raises(ma.InputError, match="same actions"):
        ma.robust_policy(ma.MDP(*models[0]), ma.MDP(*models[1], terminal=[2]), discount=0.8)


def ring(states, chance):
    rows = [
        (s, "a", t % states, 0.5 - chance / 2 * (s == 0), 1)
        for s in range(states)
        for t in (s, s + 1)
    ]
    return mdp_from_rows(*rows, (0, "a", 0, chance, -1e6))


def test_a_wait_of_any_length_is_right_or_said_to_be_unknown():
    found = ma.black_swans(lottery((1e-30, -9000)), discount=0.9)
    assert (found.mean_time, found.steps_until(0.5)) == pytest.approx((1e30, np.log(2) * 1e30))
    found = ma.black_swans(lottery((1e-300, -9000)), discount=0.9)
    assert np.isnan([found.mean_time, found.steps_until(0.5)]).all()
    assert "nor is its mean" in found.to_dict()["notes"][0]


def test_the_mean_wait_of_a_chain_that_settles_slowly(monkeypatch):
    """Each turn of the ring gives two tries, and the other states take two steps each."""
    monkeypatch.setattr(hitting_time, "_MOST_WORK", 10**6)
    found = ma.black_swans(ring(700, 1e-12), discount=0.9)
    assert found.mean_time == pytest.approx(1e12 + 699 * (1e12 - 1), rel=1e-9)
    assert np.isnan(found.chance_within(10**6))
    assert "not known past" in found.notes[0]


def test_the_discount_hides_no_far_loss():
    mdp = mdp_from_rows(*((s, "a", s + 1, 1, 1) for s in range(300)), (300, "a", 0, 1, -1e6))
    assert ma.black_swans(mdp, discount=0.5).mean_time == 301


def test_no_bound_is_promised_past_the_horizon():
    assert ma.black_swans(lottery((1e-4, -9000)), horizon=5).bounds()["corrected"] == np.inf


def test_the_printed_expressions_by_hand():
    """A loss x seems x / 2, so with the margin 100 the least black swan is 200."""
    person = ma.Person(value=lambda x: x / 2).blinded(0.001)
    found = ma.black_swans(lottery((1e-4, -1000)), person=person, discount=0.9, margin=100).bounds()
    assert found["printed"] == pytest.approx(1 + np.log(0.5 / 0.4e-4) / np.log(1 - 0.4 * 0.01))
    assert found["printed_gap"] == pytest.approx((800e-4 - 200 * 0.01) * 800 * 100 / 1000**2)


def test_an_outcome_in_two_rows_is_distorted_as_one():
    one, two = (
        ma.perceive(mdp, discount=0.9, rng=0).table["seems"].iloc[:3].to_numpy()
        for mdp in (lottery((0.2, -9)), lottery((0.1, -9), (0.1, -9)))
    )
    assert one == pytest.approx(two)


def test_a_forbidden_action_hides_no_harm():
    before, after = (
        mdp_from_rows((0, "go", 0, 1, -loss), (0, "never", 0, 1, -1e12 - 2 * loss))
        for loss in (0, 50)
    )
    assert not ma.antifragile_policy(before, after, horizon=2).exists


@pytest.mark.parametrize("find", [ma.robust_policy, ma.antifragile_policy])
def test_the_best_policy_wins_a_tie(find):
    mdp = mdp_from_rows((0, "poor", 0, 1, 0), (0, "good", 0, 1, 5))
    assert find(mdp, mdp, horizon=2).after.value == 10


def test_a_long_horizon_is_refused_at_once():
    with pytest.raises(ma.InputError, match="past the limit"):
        ma.black_swans(hazard(1e-4), policy=["go", "go"], horizon=10**9)


def test_the_plot_goes_in_given_axes():
    figure, panels = pyplot.subplots(1, 2)
    assert ma.black_swans(lottery((1e-4, -9000), (0.1, -5)), horizon=9).plot(ax=panels) is figure
    assert [len(panels[0].patches), len(panels[1].lines)] == [4, 1]
    pyplot.close(figure)


def test_every_key_of_the_views_is_a_view():
    views = ma.perceive(hazard(2e-4), discount=0.95, rng=0)
    assert list(views.to_dict()) == ["ground", "distorted", "human", "estimated"]
    assert "<td>human</td>" in views._repr_html_()
