import pytest

from multiagentic.reproduce.irl import apprenticeship, bandits


@pytest.mark.slow
def test_irl_with_few_runs(cli, monkeypatch):
    monkeypatch.setattr(bandits, "RUNS", 2)
    monkeypatch.setattr(apprenticeship, "RUNS", 2)
    claims = cli("reproduce", "irl", "--jobs=1", "--json").json["claims"]
    assert len(claims) == 15
    assert [claim["verdict"] for claim in claims[5:8]] == ["differs", "differs", "reproduced"]
