import pytest

from multiagentic.reproduce import hierarchy, segments


@pytest.mark.slow
def test_hierarchy_with_few_runs(cli, monkeypatch):
    for name, value in {"RUNS": 2, "ROOMS": (2, 3), "SIZES": (10, 40)}.items():
        monkeypatch.setattr(hierarchy, name, value)
    claims = cli("reproduce", "hierarchy", "--jobs=1", "--json").json["claims"]
    assert len(claims) == 8
    assert [claim["verdict"] for claim in claims[3:5]] == ["reproduced"] * 2


@pytest.mark.slow
def test_segments_with_few_runs(cli, monkeypatch):
    for name, value in {"RUNS": 2, "COUNTS": (1, 100), "EPISODES": 400}.items():
        monkeypatch.setattr(segments, name, value)
    claims = cli("reproduce", "segments", "--jobs=1", "--json").json["claims"]
    assert len(claims) == 6
    assert claims[0]["verdict"] == "reproduced"
