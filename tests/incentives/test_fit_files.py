"""A fit in ArviZ, in a pickle and in a netCDF file."""

import pickle
import shutil
from pathlib import Path

import arviz as az
import numpy as np
import pandas as pd
import pytest
from scipy import stats

import multiagentic as ma
from multiagentic.incentives import load_fit

pytestmark = pytest.mark.filterwarnings("ignore::multiagentic.ResultWarning")
QUICK = {"draws": 200, "chains": 2, "rng": 0}
TRUE = ma.LinearSCM({("a", "R"): 1, ("R", "b"): 1})
VERSION_1 = Path(__file__).with_name("fit-version-1.nc")


def experiments():
    parts = [TRUE.simulate(60, rng=0), TRUE.simulate(60, do={"R": 2}, rng=1).assign(target="R")]
    return pd.concat(parts, ignore_index=True)


def fit_with_everything(draws):
    rng = np.random.default_rng(0)
    rows = pd.DataFrame(rng.normal(size=(120, 4)), columns=["z", "x", "y", 7])
    rows["x"] += rows["z"]
    rows["y"] += 2 * rows["x"]
    rows["kind"] = rng.choice(["α", "b/c", "d"], 120)
    rows["well"] = np.where(rows["y"] + rng.logistic(size=120) > 0, "yes", "no")
    rows["site"] = rng.integers(3, size=120)
    rows.loc[:3, 7] = np.nan
    edges = [("z", "x"), ("x", "y"), ("y", "well"), ("kind", "well"), ("y", 7)]
    options = {"smooth": [7], "interactions": ["well"], "groups": "site", "hidden": [("x", "y")]}
    return ma.fit_scm(rows, edges, reward="well", draws=draws, chains=2, rng=0, **options)


@pytest.mark.slow
@pytest.mark.parametrize("by_node", [False, True])
def test_loo_and_compare_work_directly(by_node):
    rows = experiments()
    rows.loc[0, "b"] = np.nan
    fits = {
        name: ma.fit_scm(rows, graph, log_likelihood=by_node, **QUICK)
        for name, graph in {"true": TRUE.graph, "reversed": [("a", "R"), ("b", "R")]}.items()
    }
    fit = fits["true"]
    assert az.loo(fit.data, pointwise=True).pareto_k.max() < 0.7
    assert az.compare({name: one.data for name, one in fits.items()}).index[0] == "true"
    scm = fit.scm(draw=0)
    expected = stats.multivariate_normal(scm.mean(), scm.covariance()).logpdf(rows.iloc[1:60, :3])
    assert np.allclose(fit.data["log_likelihood"]["all_nodes"].values[0, 0, :59], expected)
    for name in ("R", "b") if by_node else ():
        assert az.loo(fit.data, var_name=name, pointwise=True).pareto_k.max() < 0.7


def test_each_nodes_log_likelihood_is_found_by_name():
    fit = ma.fit_scm(experiments(), TRUE.graph, log_likelihood=True, **QUICK)
    assert fit.data["log_likelihood"]["b"].dims == ("chain", "draw", "row")
    for name in (None, "b"):
        assert az.loo(fit.data, var_name=name, pointwise=True).pareto_k.shape == (120,)
    assert az.compare({"one": fit.data, "other": fit.data}).shape[0] == 2


@pytest.mark.slow
def test_a_loaded_or_unpickled_fit_ranks_rewards_alike(tmp_path):
    fit = ma.fit_scm(experiments(), TRUE.graph, **QUICK)
    fit.simulate(do={"a": 1}, draws=4)
    assert "R" in fit.model.named_vars
    fit.save(tmp_path / "fit.nc")
    for other in (load_fit(tmp_path / "fit.nc"), pickle.loads(pickle.dumps(fit))):
        assert other.to_dict() == fit.to_dict()
        assert ma.rank_rewards(other).table.equals(ma.rank_rewards(fit).table)
        assert az.loo(other.data, pointwise=True).pareto_k.shape == (120,)
    assert az.from_netcdf(tmp_path / "fit.nc")["posterior"]["edge_weight"].shape == (2, 200, 2)


@pytest.mark.slow
def test_a_confounded_edge_stays_refitted(tmp_path):
    rows = TRUE.simulate(300, rng=0)
    rows = pd.concat([rows, rows.assign(a=rows["a"][::-1].to_numpy(), target="a")])
    fit = ma.fit_scm(rows, TRUE.graph, **QUICK)
    fit.save(tmp_path / "fit.nc")
    assert "a → R differs" in fit.notes[0]
    assert load_fit(tmp_path / "fit.nc").to_dict() == fit.to_dict()


@pytest.mark.slow
def test_a_file_of_version_1_loads_whole(tmp_path):
    """It is ``fit_with_everything(25)``, and the figures are those of the fit that was saved."""
    fit = load_fit(VERSION_1)
    fit.save(tmp_path / "again.nc")
    assert load_fit(tmp_path / "again.nc").to_dict() == fit.to_dict()
    assert (fit.reward, fit.families["kind"], fit.families[7]) == ("well", "categorical", "normal")
    total = fit.data["log_likelihood"]["all_nodes"].values.sum(axis=2).mean()
    assert total == pytest.approx(-820.2816, abs=1e-3)
    assert fit.effect("x", "y", where={"site": 1}).mean == pytest.approx(2.1790, abs=1e-3)


def test_other_files_are_refused_and_left_alone(tmp_path):
    import h5netcdf

    path = tmp_path / "fit.nc"
    with pytest.raises(ma.InputError, match="no such file"):
        load_fit(path)
    for content in (b"", b"a,b\n1,2\n", pickle.dumps([1]), VERSION_1.read_bytes()[:5000]):
        path.write_bytes(content)
        with pytest.raises(ma.InputError, match="not a saved causal fit"):
            load_fit(path)
    for name, value, message in [("version", 2, "upgrade"), ("model", "{}", "damaged")]:
        shutil.copy(VERSION_1, path)
        with h5netcdf.File(path, "a") as file:
            file.attrs[name] = value
        before = path.read_bytes()
        with pytest.raises(ma.InputError, match=message):
            load_fit(path)
        assert path.read_bytes() == before
