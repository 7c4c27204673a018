"""The peers at their best settings, in the form of ``ours.py``."""

from collections.abc import Callable

import numpy as np
import workloads
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.model_selection import GridSearchCV, GroupKFold
from sklearn.preprocessing import MultiLabelBinarizer

Work = Callable[[], float]
CLARABEL = {"solver": "CLARABEL"}


def scipy_linprog(side: int) -> Work:
    from scipy.optimize import linprog

    c, A, b = workloads.transport(side)
    return lambda: linprog(c, A, b).fun


def coopgame_nucleolus(n: int, kind: str = "table") -> Work:
    import coopgame

    values = getattr(workloads, kind)(n)[1:].tolist()
    return lambda: coopgame.nucleolus(coopgame.Game(values))["allocation"][0]


def sklearn_wine() -> Work:
    X, y, X_test, y_test = workloads.wine()

    def work() -> float:
        import multiagentic as ma

        sets = workloads.all_coalitions(13)[1:]
        scores = [LogisticRegression().fit(X[:, s], y).score(X_test[:, s], y_test) for s in sets]
        return ma.least_core(ma.Game.from_values([0.0, *scores])).subsidy

    return work


def sklearn_utilities(rows: int, count: int) -> Work:
    X, y, *test = workloads.gaussian(rows)
    sets = workloads.sample(rows, count)[0]
    return lambda: np.mean([LogisticRegression().fit(X[s], y[s]).score(*test) for s in sets])


def pydvl_table(n: int) -> Work:
    return _pydvl(workloads.all_coalitions(n)[1:-1], workloads.table(n)[1:-1], egalitarian=True)


def pydvl_sampled(n: int, count: int) -> Work:
    return _pydvl(*workloads.sample(n, count), egalitarian=True)


def pydvl_lp_alone(n: int, count: int) -> Work:
    return _pydvl(*workloads.sample(n, count), egalitarian=False)


def _pydvl(rows: np.ndarray, values: np.ndarray, egalitarian: bool) -> Work:
    from pydvl.valuation.methods import _solve_least_core_problems as stages

    program = {
        "A_eq": np.ones((1, rows.shape[1])),
        "b_eq": np.ones(1),
        "A_lb": 1.0 * rows,
        "b_lb": values,
    }

    def work() -> float:
        _, subsidy = stages._solve_least_core_linear_program(**program, solver_options=CLARABEL)
        if egalitarian:
            stages._solve_egalitarian_least_core_quadratic_program(
                subsidy, **program, solver_options=CLARABEL
            )
        return subsidy

    return work


def pydvl_whole_job(budget: int) -> Work:
    from pydvl.valuation import (
        Dataset,
        ModelUtility,
        MonteCarloLeastCoreValuation,
        SupervisedScorer,
    )

    X, y, X_test, y_test = workloads.gaussian(200)

    def work() -> float:
        scorer = SupervisedScorer("accuracy", Dataset(X_test, y_test), default=0.0)
        utility = ModelUtility(LogisticRegression(), scorer)
        job = MonteCarloLeastCoreValuation(
            utility, budget, solver_options=dict(CLARABEL), progress=False, seed=0
        )
        job.fit(Dataset(X, y))
        return float("nan")  # it draws other coalitions, so its subsidy is another

    return work


def sklearn_teams(seasons: int, order: int, ridge: float | None) -> Work:
    """From the same lists of names, by the default solver."""
    data = workloads.stints(seasons)
    folds = GroupKFold(5)
    y, weights = data["scores"], data["weights"]

    def work() -> float:
        sides = MultiLabelBinarizer(sparse_output=True).fit_transform(
            data["teams"] + data["opponents"]
        )
        X = (sides[: len(y)] - sides[len(y) :]).astype(float)
        if ridge:
            return Ridge(ridge).fit(X, y, weights).coef_.max()
        search = GridSearchCV(Ridge(), {"alpha": np.logspace(2, 5, 7)}, cv=folds)
        search.fit(X, y, groups=data["games"], sample_weight=weights)
        return float("nan")

    return work
