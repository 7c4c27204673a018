"""Counterfactuals of rare values, and questions as users write them."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import multiagentic as ma


@pytest.mark.parametrize("risk", [0.3, 0.0009])
def test_halving_a_risk_spares_half_of_the_cases(risk):
    scm = ma.SCM([("x", "y")], {"y": lambda p, u: u < p["x"]}, noise={"y": stats.uniform()})
    cases = pd.DataFrame({"x": np.full(1000, risk), "y": 1.0})
    with pytest.warns(ma.ResultWarning, match="one draw"):
        found = scm.counterfactual(cases, do={"x": risk / 2}, rng=0)
    # The rare range holds about 59 of the noise's draws, so the share's standard error is 0.07.
    assert found["y"].mean() == pytest.approx(0.5, abs=0.2)


def test_a_finely_rounded_node_moves_by_its_mean_effect():
    scm = ma.SCM([("x", "y")], {"y": lambda p, u: np.round(5000 * u + p["x"])})
    rows = scm.simulate(2000, rng=0)
    with pytest.warns(ma.ResultWarning, match="one draw"):
        found = scm.counterfactual(rows, do={"x": rows["x"] + 0.25}, rng=1)
    assert (found["y"] - rows["y"]).mean() == pytest.approx(0.25, abs=0.04)


def test_a_series_in_do_is_matched_by_label():
    scm = ma.LinearSCM({("x", "y"): 3})
    rows = scm.simulate(5, rng=0).sort_values("y")
    found = scm.counterfactual(rows, do={"x": rows["x"].sort_index() + 1})
    np.testing.assert_allclose(found["y"], rows["y"] + 3)


def test_experiments_are_not_taken_for_observations_in_silence():
    scm = ma.LinearSCM({("x", "y"): 3})
    rows = scm.simulate(2, rng=0).assign(target=["y", None])
    with pytest.warns(ma.ResultWarning, match="intervened on y"):
        scm.counterfactual(rows, do={"x": 0})


@pytest.mark.filterwarnings("ignore::multiagentic.ResultWarning")
def test_subgroups_take_arrays_and_name_a_column_that_they_cannot_use():
    scm = ma.LinearSCM({("w", "y"): 1, ("x", "y"): 3})
    rows = scm.simulate(200, rng=0).round()
    fit = ma.fit_scm(rows, scm.graph, draws=100, rng=0)
    assert fit.effect("x", "y", where={"w": np.array([0, 1])}).rows == rows["w"].isin([0, 1]).sum()
    assert "no interactions" in fit.effect("x", "y", where={"w": 0}).describe()
    assert "no interactions" not in fit.effect("x", "y").describe()
    with pytest.raises(ma.InputError, match="cannot use 'y'"):
        fit.effect("x", "y", where=lambda table: table.y > 0)
    with pytest.raises(ma.InputError, match="whole column"):
        fit.effect("x", "y", where={"w": rows["w"] > 0})


@pytest.mark.parametrize("options", [{"hidden": None}, {"interactions": {"y": True}}])
def test_what_is_not_pairs_is_refused(options):
    scm = ma.LinearSCM({("x", "y"): 3})
    with pytest.raises(ma.InputError, match="pairs"):
        ma.fit_scm(scm.simulate(20, rng=0), scm.graph, **options)
