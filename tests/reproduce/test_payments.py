import pytest

from multiagentic.reproduce import payments


@pytest.mark.slow
def test_payments_with_few_runs(cli, monkeypatch):
    monkeypatch.setattr(payments, "RUNS", 4)
    monkeypatch.setattr(payments, "EPISODES", 4000)
    monkeypatch.setattr(payments, "LENGTHS", (1000, 8000))
    claims = cli("reproduce", "payments", "--jobs=1", "--json").json["claims"]
    differs = [claim["source"] for claim in claims[:7] if claim["verdict"] == "differs"]
    assert (len(claims), differs) == (15, ["Algorithm 23 and Proposition 42"])
