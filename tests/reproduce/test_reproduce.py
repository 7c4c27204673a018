import dataclasses
from pathlib import Path

import numpy as np
import pytest
from support import SHARED, needs_shared

from multiagentic.reproduce import fairness
from multiagentic.reproduce.claims import Run
from multiagentic.reproduce.valuation import removal

FIELDS = {"statement", "source", "published", "measured", "verdict", "note"}


def assert_whole(found, count):
    assert [set(claim) for claim in found["claims"]] == [FIELDS] * count
    assert {claim["verdict"] for claim in found["claims"]} <= {"reproduced", "differs"}
    assert all(Path(figure).stat().st_size for figure in found["figures"])


@pytest.mark.slow
@needs_shared
def test_credit_on_the_uci_files(cli):
    found = cli("reproduce", "credit", "--data", SHARED / "data", "--json").json
    assert_whole(found, 6)
    assert "substitute" not in str(found)


@pytest.mark.slow
def test_a_substitute_is_named(cli):
    assert "REPRODUCED: medical (substitute)" in cli("reproduce", "credit", "--jobs=1").out


def test_a_folder_without_the_data(cli):
    done = cli("reproduce", "credit", "--data", ".")
    assert (done.status, "house-votes-84.data" in done.err) == (2, True)


@pytest.mark.slow
def test_valuation_with_small_removal_experiments(cli, monkeypatch):
    small = [
        dataclasses.replace(s, rows=20, budgets=(60, 90), repeats=2)
        for s in removal.experiments(False)
    ]
    monkeypatch.setattr(removal, "experiments", lambda full: small)
    assert_whole(cli("reproduce", "valuation", "--json").json, 10)


@pytest.mark.parametrize(("lead", "verdict"), [(0.1, "reproduced"), (-0.1, "differs")])
@pytest.mark.parametrize("setting", removal.experiments(False), ids=lambda setting: setting.name)
def test_a_verdict_follows_the_scores(setting, lead, verdict):
    run = Run(job="valuation", full=False, data=None, out=Path(), seed=0, jobs=1, cluster=None)
    scores = np.random.default_rng(0).normal(0.8, 0.01, (5, len(setting.budgets), 5, 2, 11))
    scores[:, :, 0, 1] += lead
    removal._claim_ranking(run, setting, scores)
    assert run.claims[0].verdict == verdict
    assert ("is behind truncated Shapley at 5,000" in run.claims[0].note) == (lead < 0)


@pytest.mark.slow
def test_teams_with_a_simulated_league(cli):
    found = cli("reproduce", "teams", "--json").json
    assert_whole(found, 15)
    theory = [c["verdict"] for c in found["claims"] if c["source"].startswith(("Theorem", "Fact"))]
    assert theory == ["reproduced"] * 3 + ["differs", "reproduced", "differs"]


@pytest.mark.slow
def test_disclosure_with_simulated_clients(cli):
    found = cli("reproduce", "disclosure", "--json").json
    assert_whole(found, 17)
    assert [claim["verdict"] for claim in found["claims"][:6]] == ["reproduced"] * 6


@pytest.mark.slow
def test_fairness_with_small_substitutes(cli, monkeypatch):
    monkeypatch.setattr(fairness, "SUBSTITUTES", dict.fromkeys(fairness.DATA, (100, 2)))
    monkeypatch.setattr(fairness, "HYPOTHESES", 6)
    found = cli("reproduce", "fairness", "--jobs=1", "--json").json
    assert_whole(found, 8)
    assert [claim["verdict"] for claim in found["claims"][:6]] == ["reproduced"] * 6
    assert "in place of compas.csv" in found["claims"][6]["statement"]
