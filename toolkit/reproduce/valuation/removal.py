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
from multiagentic.valuation.curves import kept
from multiagentic.valuation.methods import TITLES

METHODS = ("least-core", "shapley", "group-testing", "leave-one-out", "random")
_RIVALS = ("truncated Shapley", "group testing", "leave-one-out", "random values")
_REMOVED = np.arange(11) / 20
_TESTS = 500  # rows that set the values; as many fresh ones score the curves


def synthetic(rows: int, rng: np.random.Generator) -> tuple[Floats, Any]:
    X = rng.normal(size=(rows, 50))
    return X, (X @ rng.uniform(-1, 1, 50) > 0).astype(int)


def digits(rows: int, rng: np.random.Generator) -> tuple[Floats, Any]:
    """Odd against even, with pixels in [0, 1]."""
    X, y = datasets.load_digits(return_X_y=True)
    order = rng.permutation(len(y))[:rows]
    return X[order] / 16, y[order] % 2


def _logistic(*data: Any, seed: int) -> Valuation:
    return value_data(LogisticRegression(), *data, method="random", rng=seed, progress=False)


def _network(X: Any, y: Any, X_test: Any, y_test: Any, *, seed: int) -> Valuation:
    accuracy, n = network.Network(X, y, X_test, y_test, seed), len(X)
    return value_players(accuracy, n, vectorized=True, method="random", rng=seed, progress=False)


@dataclass(frozen=True)
class Setting:
    name: str
    source: str
    draw: Callable[[int, np.random.Generator], tuple[Floats, Any]]
    start: Callable[..., Valuation]
    rows: int
    budgets: tuple[int, ...]
    repeats: int


def settings(full: bool) -> list[Setting]:
    budgets = 5000, 10_000, 25_000, 50_000
    sizes = [(200, budgets[:2], 6), (200, budgets[:1], 4), (200, budgets[:1], 6)]
    if full:
        sizes = [(200, budgets, 20), (600, budgets[:2], 5), (200, budgets[:2], 20)]
    return [
        Setting("synthetic", "Figures 8.2 and 8.7", synthetic, _logistic, *sizes[0]),
        Setting("digits", "Figures 8.2 and 8.9", digits, _logistic, *sizes[1]),
        Setting("network", "Figure 8.8", synthetic, _network, *sizes[2]),
    ]


def reproduce(run: Run) -> None:
    violations = {}
    for setting in settings(run.full):
        work = functools.partial(_once, setting)
        scores, shares = zip(
            *run.repeat(f"Removal, {setting.name}", work, setting.repeats), strict=True
        )
        _draw(run, setting, np.array(scores))
        _judge(run, setting, np.array(scores))
        for budget, pair in zip(setting.budgets, np.mean(shares, axis=0), strict=True):
            violations[setting.name, budget] = pair
    _judge_core(run, violations)


def _once(setting: Setting, seed: int) -> tuple[Floats, Floats]:
    """Scores by budget, method, end (best or worst) and step; violations by budget and method.

    A larger budget asks for the coalitions of a smaller one again, and none is fitted twice.
    """
    rng, n = np.random.default_rng(seed), setting.rows
    X, y = setting.draw(n + 2 * _TESTS, rng)
    own, fresh = (
        setting.start(X[:n], y[:n], X[part], y[part], seed=seed)
        for part in (slice(n, n + _TESTS), slice(n + _TESTS, None))
    )
    counts, violations = np.round(n * (1 - _REMOVED)).astype(np.int64), []
    coalitions: list[Any] = []
    for budget in setting.budgets:
        results = [own.revalue(method, budget=budget) for method in METHODS]
        for result in results:
            coalitions.extend(kept(result.payoffs.to_numpy(), counts, rng)[::-1])
        violations.append([_outside(results[0], shapley) for shapley in results[1:3]])
    scores = fresh.game.values(np.concatenate(coalitions))
    return scores.reshape(len(setting.budgets), len(METHODS), 2, -1), np.array(violations)


def _outside(core: Valuation, other: Valuation) -> float:
    """The share of the sample that ``other`` and the subsidy pay under 95% of its value."""
    sample: Any = core._allocation and characteristic_function(core._allocation.game)
    short = sample.excesses(other.payoffs.to_numpy()) - core.subsidy
    return float(np.mean(short > 0.05 * sample.observed))


def _draw(run: Run, setting: Setting, scores: Floats) -> None:
    (mean, low, high), width = interval(scores), len(setting.budgets)
    drawing, panels = plots.figure(2, rows=width, size=(5.0, 3.4))
    for (b, end), axes in zip(np.ndindex(width, 2), panels, strict=True):
        for m, method in enumerate(METHODS):
            plots.band(
                axes, _REMOVED, mean[b, m, end], low[b, m, end], high[b, m, end], TITLES[method]
            )
        title = f"{setting.name}, {('best', 'worst')[end]} first, {setting.budgets[b]:,} calls"
        axes.set(title=title, xlabel="share of rows removed", ylabel="accuracy on fresh rows")
    drawing.legend(
        *panels[0].get_legend_handles_labels(), loc="outside lower center", ncols=5, frameon=False
    )
    run.save(drawing, f"removal-{setting.name}")


def _judge(run: Run, setting: Setting, scores: Floats) -> None:
    """A method's merit is its mean accuracy with the worst removed, less that with the best."""
    merit = (scores[:, :, :, 1, 1:] - scores[:, :, :, 0, 1:]).mean(axis=3)
    lead, low, high = interval(merit[:, :, :1] - merit[:, :, 1:])
    leads = "; ".join(
        f"over {rival}, "
        + ", ".join(
            f"{100 * a:+.1f} ± {100 * b:.1f}"
            for a, b in zip(lead[:, m], (high - lead)[:, m], strict=True)
        )
        for m, rival in enumerate(_RIVALS)
    )
    budgets = ", ".join(f"{budget:,}" for budget in setting.budgets)
    paper = "as in the paper" + ", whose budgets go on to 50,000" * (setting.budgets[-1] < 50_000)
    size = (
        f"{setting.rows} rows and {setting.repeats} repeats, "
        f"{paper if run.full else 'a smaller run than in the paper'}. "
        "Merit is the mean accuracy with up to half of the worst rows removed, less that with the "
        "best removed, on test rows that the values never saw."
    )
    if setting.name == "digits":
        missed = (high < 0) & (np.arange(len(_RIVALS)) < 2)
        statement = "On natural data the least core ranks rows as well as the Shapley estimates"
        published = "slightly better, or comparable"
        note = (
            f"Odd against even digits is a substitute for dog-vs-fish. {size} Reproduced if "
            "neither estimate is significantly ahead at any budget."
        )
    else:
        missed, is_network = low <= 0, setting.name == "network"
        model = "a neural network" if is_network else "logistic regression"
        statement = f"On synthetic data, with {model}, the least core ranks rows best"
        published = "significantly better than every baseline"
        note = f"{size} Reproduced if every lead is significant at every budget." + is_network * (
            f" The paper does not describe its network; this one has {network.UNITS} hidden units "
            f"and takes {network.STEPS} gradient steps."
        )
    run.claim(
        not missed.any(),
        statement=statement,
        source=setting.source,
        published=published,
        measured=f"the least core's lead in points of merit at {budgets} calls: {leads}",
        note=note + _cause(setting, missed & (high >= 0), missed & (high < 0)),
        figure=f"removal-{setting.name}",
    )


def _cause(setting: Setting, unclear: Bools, behind: Bools) -> str:
    """Both matrices have a row for each budget and a column for each rival."""

    def where(cells: Bools) -> str:
        return " and ".join(
            f"{rival} at {', '.join(f'{b:,}' for b in np.compress(column, setting.budgets))} calls"
            for rival, column in zip(_RIVALS, cells.T, strict=True)
            if column.any()
        )

    return bool(unclear.any()) * (
        f" It differs because the lead over {where(unclear)} is smaller than {setting.repeats} "
        "repeats can tell from zero."
    ) + bool(behind.any()) * (
        f" The least core is behind {where(behind)}: its payoffs are set by the few sampled "
        "coalitions that score highest, where an average uses every call."
    )


def _judge_core(run: Run, violations: dict[tuple[str, int], Floats]) -> None:
    places = [f"{name} at {budget:,} calls" for name, budget in violations]
    shares = np.array(list(violations.values()))
    measured = "; ".join(
        f"{at}, {a:.3%} and {b:.1%}" for at, (a, b) in zip(places, shares, strict=True)
    )
    inside = [at for at, pair in zip(places, shares, strict=True) if not pair.all()]
    run.claim(
        not inside,
        source="§8.11.2.3",
        statement="The estimated Shapley value is not in the estimated least core",
        published="in every setting some coalition, and mostly 1% of them, gets under 95%",
        measured=f"the shares under 95% for truncated Shapley and group testing are: {measured}",
        note="A coalition is short if its payoffs and the subsidy come to under 95% of its value. "
        "Reproduced if both estimates leave some sampled coalition short in every setting."
        + bool(inside)
        * (
            f" One leaves none in {' and '.join(inside)}: what leaves coalitions short is mostly "
            "the estimate's sampling error, which falls as the budget grows."
        ),
    )
    first, *_, last = (pair for (name, _), pair in violations.items() if name == "synthetic")
    ahead = int((shares[:, 1] > shares[:, 0]).sum())
    holds = ahead > len(shares) / 2 and last.sum() < first.sum()
    run.claim(
        holds,
        source="§8.11.2.3",
        statement="Group testing leaves more coalitions short, and a larger budget fewer",
        published="both trends hold",
        measured=f"group testing has more in {ahead} of {len(shares)} settings; on synthetic data "
        f"the mean share goes from {first.mean():.2%} to {last.mean():.2%} with the budget",
        note="Reproduced if that is most settings, and the share falls."
        + (not holds) * " Each share is a mean of few repeats, whose noise can hide a trend.",
    )
