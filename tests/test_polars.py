"""A Polars frame or Series gives what its pandas twin gives, in every job."""

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LogisticRegression
from support import EXAMPLES

import multiagentic as ma

pl = pytest.importorskip("polars")
pytestmark = pytest.mark.filterwarnings("ignore::multiagentic.ResultWarning")


def example(name):
    return pd.read_csv(EXAMPLES / f"{name}.csv")


def edges(name):
    return list(example(name).iloc[:, :2].itertuples(index=False, name=None))


def value_features(given):
    rows = example("orchards")
    X, y = rows[["weight", "sugar"]], rows["grade"]
    parts = map(given, (X[:150], y[:150], X[150:], y[150:]))
    result = ma.value_features(LogisticRegression(max_iter=500), *parts)
    assert result.payoffs.index.tolist() == ["weight", "sugar"]
    return result.payoffs.to_dict()


def value_data(given):
    rows = example("orchards")
    X, y = rows[["weight", "sugar"]], rows["grade"]
    parts = map(given, (X[:150], y[:150], X[150:], y[150:]))
    groups = given(pd.Series(np.arange(150) % 3).astype(str))
    return ma.value_data(LogisticRegression(max_iter=500), *parts, groups=groups).payoffs.to_dict()


def plan(given):
    return ma.plan(ma.MDP.from_table(given(example("pump"))), discount=0.9).to_dict()


def lead(given):
    return ma.lead(ma.MarkovGame.from_table(given(example("supplier")))).to_dict()


def segment_rewards(given):
    return ma.segment_rewards(given(example("drives")), "sum").to_dict()


def inverse_rl(given):
    log, features, streets = (
        given(example(name)) for name in ("couriers", "courier-features", "courier-streets")
    )
    return ma.inverse_rl(log, features=features, mdp=streets).to_dict()


def inverse_bandit(given):
    return ma.inverse_bandit(given(example("offer-features")), given(example("offers"))).to_dict()


def auditor(given):
    rows = example("applications")[:80]
    job = ma.Auditor(given(rows[["income", "debt"]]), group=given(rows["sex"]), of="female", rng=0)
    return np.asarray(job.ask(count=3)).tolist()


def linear_class(given):
    rows = given(example("applications")[["income", "debt"]][:20])
    return list(ma.models.LinearClass(rows).feature_names)


def fit_scm(given):
    graph = edges("support-graph")
    rows = given(example("support"))
    return ma.fit_scm(rows, graph, reward=graph[-1][1], draws=50, rng=0).to_dict()


def orient(given):
    return ma.orient(given(example("greenhouse")), edges("greenhouse-edges")).to_dict()


def fit_teams(given):
    rng = np.random.default_rng(0)
    teams = pd.DataFrame([rng.permutation(list("abcdef"))[:3] for _ in range(60)]).add_prefix("p")
    return ma.fit_teams(given(teams), given(pd.Series(rng.normal(size=60)))).to_dict()


@pytest.mark.slow
@pytest.mark.parametrize(
    "job",
    [
        value_features,
        value_data,
        plan,
        lead,
        segment_rewards,
        inverse_rl,
        inverse_bandit,
        auditor,
        linear_class,
        fit_scm,
        orient,
        fit_teams,
    ],
)
def test_polars_gives_what_pandas_gives(job):
    assert job(pl.from_pandas) == job(lambda given: given.reset_index(drop=True))
