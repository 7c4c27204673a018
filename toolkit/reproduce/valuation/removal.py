"""Figures 8.2 and 8.7 to 8.9, and §8.11.2.3: removal curves, and the Shapley value in the core."""

import functools
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from sklearn import datasets
from sklearn.linear_model import LogisticRegression

from multiagentic import plots
from multiagentic.intervals import interval
from multiagentic.models.games.game import characteristic_function
from multiagentic.reproduce.claims import Run
from multiagentic.reproduce.valuation import network
from multiagentic.solvers.arrays import Bools, Floats
from multiagentic.valuation import Valuation, value_data, value_players
from multiagentic.valuation.curves import best_and_worst
from multiagentic.valuation.methods import TITLES
from multiagentic.valuation.result import solved_game

METHODS = ("least-core", "shapley", "group-testing", "leave-one-out", "random")
_BASELINES = ("truncated Shapley", "group testing", "leave-one-out", "random values")
_REMOVED_SHARES = np.arange(11) / 20
_TEST_ROWS = 500  # rows that set the values; as many fresh ones score the curves


def synthetic(rows: int, rng: np.random.Generator) -> tuple[Floats, Any]:
    X = rng.normal(size=(rows, 50))
    return X, (X @ rng.uniform(-1, 1, 50) > 0).astype(int)


def digits(rows: int, rng: np.random.Generator) -> tuple[Floats, Any]:
    """Odd against even, with pixels in [0, 1]."""
    X, y = datasets.load_digits(return_X_y=True)
    order = rng.permutation(len(y))[:rows]
    return X[order] / 16, y[order] % 2


def _logistic_valuation(*data: Any, seed: int) -> Valuation:
    return value_data(LogisticRegression(), *data, method="random", rng=seed, progress=False)


def _network_valuation(X: Any, y: Any, X_test: Any, y_test: Any, *, seed: int) -> Valuation:
    accuracy = network.NetworkUtility(X, y, X_test, y_test, seed)
    return value_players(
        accuracy, len(X), vectorized=True, method="random", rng=seed, progress=False
    )


@dataclass(frozen=True)
class RemovalExperiment:
    name: str
    source: str
    draw: Callable[[int, np.random.Generator], tuple[Floats, Any]]
    start: Callable[..., Valuation]
    rows: int
    budgets: tuple[int, ...]
    repeats: int


def experiments(full: bool) -> list[RemovalExperiment]:
    budgets = 5000, 10_000, 25_000, 50_000
    sizes = [(200, budgets[:2], 6), (200, budgets[:1], 4), (200, budgets[:1], 6)]
    if full:
        sizes = [(200, budgets, 20), (600, budgets[:2], 5), (200, budgets[:2], 20)]
    return [
        RemovalExperiment(
            "synthetic", "Figures 8.2 and 8.7", synthetic, _logistic_valuation, *sizes[0]
        ),
        RemovalExperiment("digits", "Figures 8.2 and 8.9", digits, _logistic_valuation, *sizes[1]),
        RemovalExperiment("network", "Figure 8.8", synthetic, _network_valuation, *sizes[2]),
    ]


def reproduce(run: Run) -> None:
    violations = {}
    for experiment in experiments(run.full):
        work = functools.partial(_one_repeat, experiment)
        scores, shares = zip(
            *run.repeat(f"Removal, {experiment.name}", work, experiment.repeats), strict=True
        )
        _plot_curves(run, experiment, np.array(scores))
        _claim_ranking(run, experiment, np.array(scores))
        for budget, pair in zip(experiment.budgets, np.mean(shares, axis=0), strict=True):
            violations[experiment.name, budget] = pair
    _claim_shapley_outside_core(run, violations)


def _one_repeat(experiment: RemovalExperiment, seed: int) -> tuple[Floats, Floats]:
    """Scores by budget, method, end (best or worst) and step; violations by budget and method.

    A larger budget asks for the coalitions of a smaller one again, and none is fitted twice.
    """
    rng = np.random.default_rng(seed)
    n = experiment.rows
    X, y = experiment.draw(n + 2 * _TEST_ROWS, rng)
    valuation, fresh = (
        experiment.start(X[:n], y[:n], X[part], y[part], seed=seed)
        for part in (slice(n, n + _TEST_ROWS), slice(n + _TEST_ROWS, None))
    )
    counts = np.round(n * (1 - _REMOVED_SHARES)).astype(np.int64)
    violations = []
    coalitions: list[Any] = []
    for budget in experiment.budgets:
        results = [valuation.revalue(method, budget=budget) for method in METHODS]
        for result in results:
            coalitions.extend(best_and_worst(result.payoffs.to_numpy(), counts, rng)[::-1])
        violations.append([_core_violation_share(results[0], shapley) for shapley in results[1:3]])
    scores = fresh.game.values(np.concatenate(coalitions))
    return scores.reshape(len(experiment.budgets), len(METHODS), 2, -1), np.array(violations)


def _core_violation_share(core: Valuation, other: Valuation) -> float:
    """The share of the sample that ``other`` and the subsidy pay under 95% of its value."""
    sample: Any = characteristic_function(solved_game(core))
    shortfall = sample.excesses(other.payoffs.to_numpy()) - core.subsidy
    return float(np.mean(shortfall > 0.05 * sample.observed))


def _plot_curves(run: Run, experiment: RemovalExperiment, scores: Floats) -> None:
    mean, low, high = interval(scores)
    budget_count = len(experiment.budgets)
    drawing, panels = plots.figure(2, rows=budget_count, size=(5.0, 3.4))
    for (b, end), axes in zip(np.ndindex(budget_count, 2), panels, strict=True):
        for m, method in enumerate(METHODS):
            plots.band(
                axes,
                _REMOVED_SHARES,
                mean[b, m, end],
                low[b, m, end],
                high[b, m, end],
                TITLES[method],
            )
        title = (
            f"{experiment.name}, {('best', 'worst')[end]} first, {experiment.budgets[b]:,} calls"
        )
        axes.set(title=title, xlabel="share of rows removed", ylabel="accuracy on fresh rows")
    drawing.legend(
        *panels[0].get_legend_handles_labels(), loc="outside lower center", ncols=5, frameon=False
    )
    run.save(drawing, f"removal-{experiment.name}")


def _claim_ranking(run: Run, experiment: RemovalExperiment, scores: Floats) -> None:
    """A method's merit is its mean accuracy with the worst removed, less that with the best."""
    merit = (scores[:, :, :, 1, 1:] - scores[:, :, :, 0, 1:]).mean(axis=3)
    lead, low, high = interval(merit[:, :, :1] - merit[:, :, 1:])
    leads = "; ".join(
        f"over {baseline}, "
        + ", ".join(
            f"{100 * a:+.1f} ± {100 * b:.1f}"
            for a, b in zip(lead[:, m], (high - lead)[:, m], strict=True)
        )
        for m, baseline in enumerate(_BASELINES)
    )
    budgets = ", ".join(f"{budget:,}" for budget in experiment.budgets)
    paper = "as in the paper"
    if experiment.budgets[-1] < 50_000:
        paper += ", whose budgets go on to 50,000"
    size = (
        f"{experiment.rows} rows and {experiment.repeats} repeats, "
        f"{paper if run.full else 'a smaller run than in the paper'}. "
        "Merit is the mean accuracy with up to half of the worst rows removed, less that with the "
        "best removed, on test rows that the values never saw."
    )
    if experiment.name == "digits":
        missed = (high < 0) & (np.arange(len(_BASELINES)) < 2)
        statement = "On natural data the least core ranks rows as well as the Shapley estimates"
        published = "slightly better, or comparable"
        note = (
            f"Odd against even digits is a substitute for dog-vs-fish. {size} Reproduced if "
            "neither estimate is significantly ahead at any budget."
        )
    else:
        missed = low <= 0
        is_network = experiment.name == "network"
        model = "a neural network" if is_network else "logistic regression"
        statement = f"On synthetic data, with {model}, the least core ranks rows best"
        published = "significantly better than every baseline"
        note = f"{size} Reproduced if every lead is significant at every budget."
        if is_network:
            note += (
                f" The paper does not describe its network; this one has "
                f"{network.HIDDEN_UNITS} hidden units and takes {network.STEPS} gradient steps."
            )
    run.claim(
        not missed.any(),
        statement=statement,
        source=experiment.source,
        published=published,
        measured=f"the least core's lead in points of merit at {budgets} calls: {leads}",
        note=note + _cause(experiment, missed & (high >= 0), missed & (high < 0)),
        figure=f"removal-{experiment.name}",
    )


def _cause(experiment: RemovalExperiment, unclear: Bools, behind: Bools) -> str:
    """Both matrices have a row for each budget and a column for each baseline."""

    def where(cells: Bools) -> str:
        phrases = []
        for baseline, column in zip(_BASELINES, cells.T, strict=True):
            if column.any():
                budgets = ", ".join(f"{b:,}" for b in np.compress(column, experiment.budgets))
                phrases.append(f"{baseline} at {budgets} calls")
        return " and ".join(phrases)

    cause = ""
    if unclear.any():
        cause += (
            f" It differs because the lead over {where(unclear)} is smaller than "
            f"{experiment.repeats} repeats can tell from zero."
        )
    if behind.any():
        cause += (
            f" The least core is behind {where(behind)}: its payoffs are set by the few sampled "
            "coalitions that score highest, where an average uses every call."
        )
    return cause


def _claim_shapley_outside_core(run: Run, violations: dict[tuple[str, int], Floats]) -> None:
    places = [f"{name} at {budget:,} calls" for name, budget in violations]
    shares = np.array(list(violations.values()))
    measured = "; ".join(
        f"{at}, {a:.3%} and {b:.1%}" for at, (a, b) in zip(places, shares, strict=True)
    )
    inside = [at for at, pair in zip(places, shares, strict=True) if not pair.all()]
    cause = ""
    if inside:
        cause = (
            f" One leaves none in {' and '.join(inside)}: what leaves coalitions short is mostly "
            "the estimate's sampling error, which falls as the budget grows."
        )
    run.claim(
        not inside,
        source="§8.11.2.3",
        statement="The estimated Shapley value is not in the estimated least core",
        published="in every setting some coalition, and mostly 1% of them, gets under 95%",
        measured=f"the shares under 95% for truncated Shapley and group testing are: {measured}",
        note="A coalition is short if its payoffs and the subsidy come to under 95% of its value. "
        "Reproduced if both estimates leave some sampled coalition short in every setting." + cause,
    )
    first, *_, last = (pair for (name, _), pair in violations.items() if name == "synthetic")
    ahead = int((shares[:, 1] > shares[:, 0]).sum())
    holds = ahead > len(shares) / 2 and last.sum() < first.sum()
    cause = "" if holds else " Each share is a mean of few repeats, whose noise can hide a trend."
    run.claim(
        holds,
        source="§8.11.2.3",
        statement="Group testing leaves more coalitions short, and a larger budget fewer",
        published="both trends hold",
        measured=f"group testing has more in {ahead} of {len(shares)} settings; on synthetic data "
        f"the mean share goes from {first.mean():.2%} to {last.mean():.2%} with the budget",
        note="Reproduced if that is most settings, and the share falls." + cause,
    )
