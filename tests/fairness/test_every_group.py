"""Every group's rates and what follows from them, against fairlearn on all the rows."""

import itertools
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from fairlearn import metrics
from matplotlib import pyplot

import multiagentic as ma
from multiagentic.fairness import (
    disparities,
    false_positive_gap,
    odds_gap,
    parity_gap,
    parity_ratio,
)

pytestmark = pytest.mark.filterwarnings("ignore::multiagentic.ResultWarning")

RNG, N = np.random.default_rng(0), 600
PEOPLE = pd.DataFrame(
    {"town": RNG.choice(list("abc"), N, p=[0.7, 0.2, 0.1]), "sex": RNG.choice(list("fm"), N)}
)
X = RNG.normal(size=(N, 2)) - (PEOPLE["town"] == "c").to_numpy()[:, None]
Y, TRUTH, WEIGHTS = X[:, 0] > 0, X[:, 0] + X[:, 1] > 0, RNG.integers(1, 4, N)
RATES = {
    "selection": metrics.selection_rate,
    "true positive": metrics.true_positive_rate,
    "false positive": metrics.false_positive_rate,
}


@pytest.fixture(scope="module")
def oracle():
    rates, measures = {}, {}
    for columns in (["town", "sex"], ["town"], ["sex"]):
        frame = metrics.MetricFrame(
            metrics=RATES,
            y_true=TRUTH,
            y_pred=Y,
            sensitive_features=PEOPLE[columns],
            sample_params={name: {"sample_weight": WEIGHTS} for name in RATES},
        )
        among, gaps = " & ".join(columns), frame.difference()
        for group, rate in itertools.product(frame.by_group.index, RATES):
            rates[among, " & ".join(group), rate] = frame.by_group[rate][group]
        measures |= {(among, disparities.GAPS[rate]): gaps[rate] for rate in RATES}
        measures[among, "ratio"] = frame.ratio()["selection"]
        measures[among, "equalized odds"] = gaps.drop("selection").max()
    return pd.Series(rates), pd.Series(measures)


def beside(found, oracle):
    rates = found.rates.set_index(["among", "group", "rate"]).assign(right=oracle[0])
    measures = found.disparities.set_index(["among", "measure"]).assign(right=oracle[1])
    assert (len(rates), len(measures)) == tuple(map(len, oracle))
    return pd.concat([rates.reset_index(), measures.reset_index()])


def audit(**options):
    return ma.audit(Y, X, PEOPLE, truth=TRUTH, weights=WEIGHTS, method="active", **options)


def test_with_every_answer_it_is_fairlearn(oracle):
    auditor = ma.Auditor(X, PEOPLE, truth=TRUTH, weights=WEIGHTS, every_group=True, rng=0)
    auditor.tell(range(N), Y)
    found = auditor.result()
    table = beside(found, oracle)
    for name in ("estimate", "low", "high"):
        assert table[name].to_numpy() == pytest.approx(table["right"].to_numpy(), abs=1e-9)
    assert found.estimate == pytest.approx(oracle[1]["town & sex", "largest gap"])
    assert (found.status, found.four_fifths, found.verify()) == ("done", "fails", True)


@pytest.mark.slow
def test_all_the_intervals_hold_together(oracle):
    tables = [beside(audit(budget=200, confidence=0.8, rng=seed), oracle) for seed in range(20)]
    held = [one["right"].between(one["low"] - 1e-9, one["high"] + 1e-9).all() for one in tables]
    assert np.mean(held) >= 0.8


def test_small_groups_get_the_queries():
    rates = ma.audit(Y, X, PEOPLE["town"], method="active", budget=150, rng=0).rates
    shares = (rates["queries"] / rates["rows"]).set_axis(rates["group"])
    assert shares["c"] > 3 * shares["a"]


@pytest.mark.parametrize(
    ("yes", "budget", "verdict"),
    [(40, None, "passes"), (39, None, "fails"), (40, 50, "not yet known"), (2, 150, "fails")],
)
def test_the_four_fifths_rule(yes, budget, verdict):
    y = np.r_[np.arange(100) < yes, np.arange(100) < 50]
    found = ma.audit(
        y, None, np.arange(200) < 100, every_group=True, budget=budget, epsilon=0, rng=0
    )
    assert found.four_fifths == verdict
    assert f"Four-fifths rule: {verdict}." in repr(found)


@pytest.mark.parametrize("seed", range(10))
def test_ranges_are_those_of_brute_force(seed):
    ends = np.sort(np.random.default_rng(seed).integers(1, 12, (3, 2))).tolist()
    every = np.array(list(itertools.product(*(range(a, b + 1) for a, b in ends)))) / 12
    rates = np.array([[a, a, b] for a, b in ends]) / 12
    gaps, ratios = np.ptp(every, axis=1), every.min(axis=1) / every.max(axis=1)
    assert disparities.largest_gap(rates)[1:] == pytest.approx((gaps.min(), gaps.max()))
    assert disparities.lowest_ratio(rates)[1:] == pytest.approx((ratios.min(), ratios.max()))


def test_the_plot_has_every_group_and_its_interval():
    found = audit(budget=60, rng=0)
    drawing = found.plot()
    shown = found.rates[found.rates["rate"] == "false positive"]
    names = [label.get_text() for label in drawing.axes[0].get_yticklabels()]
    ends = np.array(drawing.axes[2].collections[0].get_segments())[:, :, 0]
    pyplot.close(drawing)
    assert [name.partition(" (")[0] for name in names] == shown["group"].tolist()
    assert ends == pytest.approx(shown[["low", "high"]].to_numpy())


@pytest.mark.parametrize(
    ("group", "of", "members"),
    [
        (PEOPLE, ("a", "F"), "af"),
        (PEOPLE.to_numpy(), [("a", "f"), ("c", "m")], "af cm"),
        (PEOPLE["town"], ["b", "c"], "bf bm cf cm"),
        (PEOPLE[["town"]], "c", "cf cm"),
        (pd.Series(list(PEOPLE.itertuples(index=False, name=None))), ("b", "m"), "bm"),
    ],
)
def test_measures_agree_with_fairlearn(group, of, members):
    first = (PEOPLE["town"] + PEOPLE["sex"]).isin(members.split()).to_numpy()
    options = {"of": of, "weights": WEIGHTS}

    def rates(name):
        return [RATES[name](TRUTH[s], Y[s], sample_weight=WEIGHTS[s]) for s in (first, ~first)]

    assert parity_gap(Y, group, **options) == pytest.approx(np.subtract(*rates("selection")))
    assert parity_ratio(Y, group, **options) == pytest.approx(np.divide(*rates("selection")))
    assert false_positive_gap(Y, group, truth=TRUTH, **options) == pytest.approx(
        np.subtract(*rates("false positive"))
    )
    assert odds_gap(Y, group, truth=TRUTH, **options) == pytest.approx(
        metrics.equalized_odds_difference(TRUTH, Y, sensitive_features=first, sample_weight=WEIGHTS)
    )


def test_a_ratio_to_no_yes():
    assert parity_ratio([1, 0], [1, 0]) == np.inf
    assert np.isnan(parity_ratio([0, 0], [1, 0]))


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"of": "a"}, "one value for each of town, sex"),
        ({"of": ("a", "x")}, "'x' is empty"),
        ({"of": []}, "is empty"),
        ({"of": [("a", "f")], "against": [("b", "f"), ("a", "f")]}, "with itself"),
        ({"of": ("a", "f"), "every_group": True}, "takes no 'of'"),
        ({"hypotheses": "linear"}, "assumes no class"),
        ({"method": "cal", "every_group": True}, "assumes no class"),
        ({"method": "auto"}, "say with 'of'"),
        ({"group": np.arange(N)}, "takes 200 groups"),
        ({"group": ["a"] * N}, "every row is in the group 'a'"),
        ({"group": PEOPLE.where(PEOPLE != "c")}, "missing at position"),
        ({"truth": TRUTH[:5]}, "each of 600 rows"),
    ],
)
def test_bad_input(change, message):
    with pytest.raises(ma.InputError, match=message):
        ma.audit(**{"predict": Y, "X": X, "group": PEOPLE, "method": "active"} | change)


@pytest.fixture
def people():
    PEOPLE.assign(x=X[:, 0], z=X[:, 1], yes=Y * 1, truth=TRUTH * 1).to_csv("t.csv", index=False)
    return ["audit", "t.csv", "--group", "town,sex", "--features", "x,z"]


@pytest.mark.slow
@pytest.mark.parametrize(("method", "sizes"), [("active", [40, 40, 20]), ("sampling", [100])])
def test_through_files(cli, people, method, sizes):
    command = [*people, "--truth", "truth", "--record", "a.json", "--ask", "q.csv", "--batch", 40]
    found, asked = cli(*command, "--method", method, "--budget", 100, "--json").json, []
    while not found["finished"]:
        questions = pd.read_csv("q.csv")
        questions.assign(answer=Y[questions["row"] - 1]).to_csv("q.csv", index=False)
        found = cli(*command, "--tell", "q.csv", "--json").json
        asked.append(len(questions))
    assert (asked, found["status"], found["guarantee"]) == (sizes, "stopped", "confidence")
    assert "passed" in cli("audit", "a.json", "--verify").out
    assert "equalized odds" in cli(*command, "--out", "rates.csv").out
    assert len(pd.read_csv("rates.csv")) == len(found["rates"]) == 33
    assert "other groups" in cli(*command, "--truth", "yes").err


def test_an_intersection_on_the_command_line(cli, people):
    command = [*people, "--decisions", "yes", "--method", "active", "--epsilon", 0, "--json"]
    found = cli(*command, "--of", "c, f", "--of", "c,m").json
    assert found["estimate"] == pytest.approx(parity_gap(Y, PEOPLE["town"], of="c"))
    assert "one value for each" in cli(*command, "--of", "c").err


def test_a_column_and_a_group_with_a_comma(cli):
    Path("t.csv").write_text('"town, state";yes\nRome, GA;1\nRome, NY;0\n')
    flags = ["--of", "Rome, GA", "--decisions", "yes", "--hypotheses", "any", "--json"]
    assert cli("audit", "t.csv", "--group", "town, state", *flags).json["estimate"] == 1


def test_groups_of_the_wrong_shape_get_a_short_message():
    with pytest.raises(ma.InputError, match="one value a row"):
        ma.audit([1, 0], None, None, truth=[1, 0], every_group=True)
    with pytest.raises(ma.InputError, match="column 11, …, not"):
        ma.fairness.parity_gap([1, 0] * 50, [["a", "b"] * 50, ["c"] * 100], of=("a", "c"))
