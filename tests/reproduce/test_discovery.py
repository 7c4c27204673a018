from multiagentic.reproduce import orienting


def test_discovery_with_few_runs(cli, monkeypatch):
    monkeypatch.setattr(orienting, "RUNS", 30)
    found = cli("reproduce", "discovery", "--jobs=1", "--json").json
    verdicts = {claim["statement"]: claim["verdict"] for claim in found["claims"]}
    assert len(verdicts) == 14
    assert [v for s, v in verdicts.items() if s.startswith("A test ends")] == [
        "differs",
        "reproduced",
    ]
    assert "neither orients any edge" in found["claims"][5]["measured"]
    assert "need --data" in found["notes"][0]
