from pathlib import Path

import numpy as np
import pytest

from multiagentic.reproduce.claims import Run
from multiagentic.reproduce.labeling import abstention


@pytest.mark.slow
def test_labeling_with_few_random_classes(cli, monkeypatch):
    monkeypatch.setattr(abstention, "INSTANCES", 2)
    monkeypatch.setattr(abstention, "SIZES", (15,))
    found = cli("reproduce", "labeling", "--jobs=1", "--json").json
    differs = [claim["source"] for claim in found["claims"][:14] if claim["verdict"] == "differs"]
    assert (len(found["claims"]), differs) == (
        18,
        ["Algorithm 7", "Proposition 8", "Proposition 9"],
    )
    assert [Path(figure).stat().st_size > 0 for figure in found["figures"]] == [True, True]


@pytest.mark.parametrize(("lead", "verdict"), [(1, "reproduced"), (-1, "differs")])
def test_a_verdict_follows_the_bills(lead, verdict):
    run = Run(job="labeling", full=False, data=None, out=Path(), seed=0, jobs=1, cluster=None)
    gaps = lead * np.einsum("k,r,m->krm", [2, 1], abstention.RATES, [0, 1, 2])
    abstention.judge(run, gaps + np.random.default_rng(0).normal(5, 0.01, (5, *gaps.shape)))
    assert [claim.verdict for claim in run.claims] == ["differs"] + [verdict] * 4
