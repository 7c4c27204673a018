import numpy as np
import pytest

from multiagentic.reproduce.discovery import chains, orienting


@pytest.mark.slow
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


def test_the_printed_statistic_has_the_base_evidence_of_the_kernel():
    strengths = np.array([0.3, 1, 0.3, 2])
    base, combined = chains.as_printed(strengths, 900, 5)
    assert chains._chain(strengths, (200, 900), 5)[0, :, 2] == pytest.approx(base[[199, 899], 0])
    assert combined[:, -1] == pytest.approx(base[:, -1])  # the last arrow implies no other
