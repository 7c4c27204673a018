import warnings

import numpy as np
import pandas as pd
import pytest
from scipy import optimize, special

import multiagentic as ma
from multiagentic.irl import fit_choices
from multiagentic.models.choices import mixed_logit

WEIGHTS = np.array([-1.0, 0.5])


def survey(seed, *, choosers=200, situations=1, sigmas=(0, 0)):
    """Each situation has two or three options of its own. The rows are shuffled."""
    rng = np.random.default_rng(seed)
    shape = (choosers, situations, 3)
    values = rng.normal(size=(*shape, 2))
    tastes = WEIGHTS + sigmas * rng.normal(size=(choosers, 1, 1, 2))
    is_offered = rng.random(shape) < [1, 1, 0.6]
    utility = np.where(is_offered, (values * tastes).sum(axis=3) + rng.gumbel(size=shape), -np.inf)
    table = pd.DataFrame(
        np.indices(shape).reshape(3, -1).T, columns=["chooser", "situation", "option"]
    )
    table[["price", "comfort"]] = values.reshape(-1, 2)
    table["choice"] = (utility == utility.max(axis=2, keepdims=True)).ravel().astype(int)
    return table[is_offered.ravel()].sample(frac=1, random_state=0)


@pytest.mark.slow
def test_travel_modes_match_greene_and_statsmodels():
    sm = pytest.importorskip("statsmodels.api")
    trips = sm.datasets.modechoice.load_pandas().data
    trips = trips.rename(columns={"individual": "chooser", "mode": "option"})
    trips["air income"] = trips["hinc"] * (trips["option"] == 1)
    features = ["gc", "ttme", "air income"]
    fit = fit_choices(trips, features=features, constants=True)
    assert fit.log_likelihood == pytest.approx(-199.128, abs=5e-4)
    assert fit.weights[:3].tolist() == pytest.approx([-0.015501, -0.09612, 0.013287], abs=1e-5)
    design = trips[features].join(pd.get_dummies(trips["option"], drop_first=True, dtype=float))
    model = sm.ConditionalLogit(trips["choice"], design, groups=trips["chooser"])
    peer = model.fit(method="newton", disp=False)
    assert fit.weights.tolist() == pytest.approx(peer.params.tolist(), rel=1e-4)
    assert fit.errors.tolist() == pytest.approx(peer.bse.tolist(), rel=1e-3)
    shares = fit.predict(trips).groupby(trips["option"]).sum()
    assert shares.tolist() == pytest.approx([58, 63, 30, 59], abs=1e-3)


def test_robust_errors_match_a_clustered_logistic_regression():
    sm = pytest.importorskip("statsmodels.api")
    table = survey(0, choosers=60, situations=8, sigmas=(1.5, 0))
    table = table[table.groupby(["chooser", "situation"])["option"].transform("size") == 2]
    by_option = table.set_index(["option", "chooser", "situation"]).sort_index()
    gaps = by_option.loc[1] - by_option.loc[0]
    clusters = {"groups": gaps.index.get_level_values("chooser"), "use_correction": False}
    model = sm.Logit(gaps["choice"] > 0, gaps[["price", "comfort"]])
    peer = model.fit(disp=False, cov_type="cluster", cov_kwds=clusters)
    assert fit_choices(table).table["robust_error"].tolist() == pytest.approx(
        peer.bse.tolist(), rel=1e-4
    )


@pytest.mark.slow
def test_a_mixed_logit_matches_quadrature(monkeypatch):
    monkeypatch.setattr(mixed_logit, "_BLOCK", 20_000)
    table = survey(1, choosers=60, situations=4, sigmas=(1, 0))
    fit = fit_choices(table, varying=["price"], draws=1024)
    wide = table.pivot(index=["chooser", "situation"], columns="option")
    price, comfort, choice = (
        wide[name].to_numpy()[..., None] for name in ("price", "comfort", "choice")
    )
    nodes, masses = special.roots_hermitenorm(60)
    masses /= masses.sum()

    def chances(point):
        odds = np.exp(price * (point[0] + point[2] * nodes) + comfort * point[1])
        return odds / np.nansum(odds, axis=1, keepdims=True)

    def loss(point):
        taken = np.nansum(chances(point) * choice, axis=1)
        return -np.log(taken.reshape(60, 4, -1).prod(axis=1) @ masses).sum()

    best = optimize.minimize(loss, [0, 0, 0.5])
    assert fit.log_likelihood == pytest.approx(-best.fun, abs=0.05)
    assert fit.table["estimate"].tolist() == pytest.approx(best.x, abs=0.01)
    steps = 1e-3 * np.eye(3)
    hessian = [
        [sum(s * t * loss(best.x + s * a + t * b) for s in (1, -1) for t in (1, -1)) for a in steps]
        for b in steps
    ]
    errors = np.sqrt(np.diag(np.linalg.inv(np.array(hessian) / 4e-6)))
    assert fit.table["error"].tolist() == pytest.approx(errors, rel=0.02)
    expected = (chances(best.x) @ masses)[
        4 * table["chooser"] + table["situation"], table["option"]
    ]
    assert fit.predict(table.drop(columns="choice")).tolist() == pytest.approx(expected, abs=3e-3)


@pytest.mark.slow
def test_one_sigma_is_recovered_and_none_is_invented():
    options = {"varying": ["price", "comfort"], "same_sigma": True, "draws": 128}
    fit = fit_choices(survey(2, situations=6, sigmas=(1, 1)), **options)
    assert (abs(fit.table["estimate"] - [*WEIGHTS, 1, 1]) < 3 * fit.table["error"]).all()
    assert (fit.sigmas.nunique(), fit.variation_p_value < 1e-6) == (1, True)
    assert fit_choices(survey(2, situations=6), **options).variation_p_value > 0.01


@pytest.mark.slow
def test_intervals_cover():
    tables = (fit_choices(survey(seed)).table for seed in range(100))
    covered = [(table["low"] < WEIGHTS) & (table["high"] > WEIGHTS) for table in tables]
    assert 0.9 < np.mean(covered) < 0.995


def test_units_origins_and_ways_to_write_a_choice_change_nothing():
    table = survey(3)
    expected = fit_choices(table)
    taken = table["chooser"].map(table[table["choice"] == 1].set_index("chooser")["option"])
    for choice in (taken * 1.0, table["choice"].map({0: "No", 1: "yes"}), table["choice"] == 1):
        changed = table.assign(choice=choice, price=1e9 * (table["price"] + 1e3))
        fit = fit_choices(changed.rename(columns={"chooser": "Chooser "}))
        assert (fit.weights * [1e9, 1]).tolist() == pytest.approx(expected.weights.tolist(), 1e-5)
    assert len(expected.plot().axes[0].patches) == 2


def test_a_choosers_trait_and_a_copy_are_not_identified():
    table = survey(4)
    with pytest.warns(ma.ResultWarning, match="not identified: comfort, age, copy"):
        fit = fit_choices(table.assign(age=table["chooser"], copy=2 * table["comfort"]))
    assert fit.weights.dropna().to_dict() == pytest.approx(
        {"price": fit_choices(table).weights["price"]}
    )


@pytest.mark.slow
def test_the_two_noises_are_told_apart_only_if_options_differ():
    rng = np.random.default_rng(0)
    tastes = 1 + rng.normal(size=(300, 2))

    def fit(arms):
        best = np.einsum("cof,cf->co", arms, tastes).argmax(axis=1)
        table = pd.DataFrame(arms.reshape(-1, 2), columns=["a", "b"]).assign(
            chooser=np.arange(900) // 3, option=np.arange(900) % 3, choice=best.repeat(3)
        )
        return fit_choices(table, varying=["a", "b"], same_sigma=True)

    with pytest.raises(ma.InputError, match="inverse bandit"):
        fit(np.tile([[1, 1], [2, -0.25], [-0.25, 2]], (300, 1, 1)))
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", ma.ResultWarning)  # that there is no logit noise
        found = fit(rng.normal(size=(300, 3, 2)))
    assert (found.weights / found.sigmas).tolist() == pytest.approx([1, 1], abs=0.4)


def test_an_option_that_nobody_takes_is_held_by_a_prior():
    table = survey(5)
    ignored = table[table["option"] == 0].assign(option=9, choice=0).head(3)
    with pytest.warns(ma.ResultWarning, match="without end"):
        fit = fit_choices(pd.concat([table, ignored]), constants=True)
    assert (fit.verify(), fit.weights["option 9"] < 0) == (True, True)
    with pytest.raises(ma.InputError, match="is new"):
        fit.predict(table.assign(option=table["option"] + 20))


@pytest.mark.parametrize(
    ("change", "options", "message"),
    [
        ({"situation": 0}, {}, "column 'situation'"),
        ({"choice": 0}, {}, "must take one"),
        ({"choice": "perhaps"}, {}, "name the chosen option"),
        ({"price": np.nan}, {}, "'price' must be a number"),
        ({"price": 1, "comfort": 2}, {}, "show nothing"),
        ({"price": 1}, {"varying": ["price"]}, "not identified"),
        ({}, {"varying": ["speed"]}, "cannot vary"),
        ({}, {"features": ["choice"]}, "other than"),
        ({}, {"same_sigma": True}, "weights that vary"),
        ({}, {"varying": ["price"], "draws": 10**8}, "is past"),
    ],
)
def test_refusals(change, options, message):
    with pytest.raises(ma.InputError, match=message):
        fit_choices(survey(0, choosers=20, situations=2).assign(**change), **options)


@pytest.mark.slow
def test_the_command_gives_the_librarys_fit(cli):
    table = survey(6, choosers=40, situations=3, sigmas=(1, 0))
    table.assign(remark="fine").to_csv("t.csv", index=False)
    assert "--use" in cli("irl", "t.csv").err
    line = ["irl", "t.csv", "--use=Price", "--use=comfort", "--vary=PRICE", "--draws=128"]
    found = cli(*line, "--json", "--plot=p.png", "--out=o.csv").json
    expected = fit_choices(table, varying=["price"], draws=128)
    assert found["log_likelihood"] == pytest.approx(expected.log_likelihood)
    assert pd.read_csv("o.csv")["term"].tolist() == ["price", "comfort", "sigma of price"]
    assert cli(*line, "--bayes").status == cli(*line, "--features=t.csv").status == 2
