import numpy as np
import pytest
from team_support import teams_of

import multiagentic as ma


def random_fit(n, order, seed, **options):
    rng, teams = np.random.default_rng(seed), teams_of(n, 3, 4)
    skill = rng.normal(0, seed % 3, n)
    scores = [skill[team].sum() + rng.normal() for team in teams]
    return ma.fit_teams(teams, scores, order=order, ridge=1, **options)


@pytest.mark.slow
@pytest.mark.parametrize("solver", [None, "cvxpy", "ortools:scip"])
@pytest.mark.parametrize("seed", range(18))
def test_against_enumeration(seed, solver):
    rng, fit, size = np.random.default_rng(seed), random_fit(11, 1 + seed // 6, seed), 1 + seed % 5
    pay = rng.uniform(1e6, 9e6, 11) + 2e6 * fit.shapley.sort_index().rank().to_numpy()
    required, excluded = [3][: seed % 2], [0, 7][: seed % 3]
    teams = [
        t for t in teams_of(11, size) if set(required) <= set(t) and not set(excluded) & set(t)
    ]
    cap = np.quantile([pay[team].sum() for team in teams], 0.3) if seed % 4 else None
    teams = [team for team in teams if cap is None or pay[team].sum() <= cap]
    found = fit.best_team(
        size,
        required=required,
        excluded=excluded,
        salaries=dict(enumerate(pay)),
        cap=cap,
        solver=solver,
    )
    assert (found.status, found.gap, found.score) == (
        "optimal",
        0,
        pytest.approx(fit.predict(teams).max()),
    )
    assert sorted(found.team) in teams
    assert found.verify()


def test_out_of_time_gives_a_team_and_a_true_bound():
    fit = random_fit(16, 2, 0)
    found = fit.best_team(7, time_limit=0)
    assert (found.status, found.verify()) == ("feasible", True)
    assert found.score <= fit.predict(teams_of(16, 7)).max() + 1e-9 < found.bound


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"required": [0, 1, 2]}, "3 required"),
        ({"required": [0], "excluded": [0]}, "both"),
        ({"excluded": ["nobody"]}, "unknown"),
        ({"cap": 5}, "needs salaries"),
        ({"salaries": {0: 1}}, "4 players have no salary"),
        ({"salaries": dict.fromkeys(range(5), 3), "cap": 5}, "cheapest team costs 6"),
    ],
)
def test_bad_input(options, message):
    with pytest.raises(ma.InputError, match=message):
        random_fit(5, 2, 0).best_team(2, **options)
