"""Chapter 6 of Yan, *Machine Learning for Our Multi-agentic World*.

The chapter has examples and theorems but no experiments, so the sizes here are ours.
"""

import functools
import warnings
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from scipy import stats
from sklearn.linear_model import LogisticRegression

from multiagentic import plots
from multiagentic.fairness import Audit, audit, audit_cost, gaussian_gap, specifying_set
from multiagentic.fairness.result import intervals_in_order
from multiagentic.fairness.strategies import STRATEGIES
from multiagentic.reproduce.claims import Run
from multiagentic.solvers import ResultWarning
from multiagentic.tables.datasets import Roles, read_dataset
from multiagentic.tables.table import Format

LINEAR_METHODS = ("bisection", "cal", "oracle:halving", "oracle:perceptron")
METHODS = (*STRATEGIES, "sampling")
HYPOTHESES, ROWS = 24, 3000
# The file; its group and who comes first; the outcome and where it counts as yes; what is left out.
DATA = {
    "compas.csv": ("race", "African-American", "two_year_recid", 1, ["race", "decile_score"]),
    "student-mat.csv": ("sex", "F", "G1", 10, ["G2", "G3"]),
}
SUBSTITUTES = {"compas.csv": (6172, 7), "student-mat.csv": (395, 39)}


def reproduce(run: Run) -> None:
    paths = {name: run.find(name) for name in DATA}
    _shattered_rows(run)
    _normal_groups(run)
    _query_counts(run)
    _widths(run, paths)


def _audit(y: Any, X: Any, group: Any, **settings: Any) -> Audit:
    with warnings.catch_warnings(action="ignore", category=ResultWarning):
        return audit(y, X, group, checks=0, **settings)


def _shattered_rows(run: Run) -> None:
    sizes, runs = (100, 1000, 10_000), 1000 if run.full else 200
    proving, sampled, hits, errors, recovered = (list[Any]() for _ in range(5))
    for n in sizes:
        group = np.arange(n + 1) > 0
        settle = functools.partial(_audit, X=None, group=group, epsilon=0.25)
        sample = functools.partial(settle, method="sampling", confidence=0.9)
        proving.append(len(settle(0 * group, hypotheses="any").queries))
        # With its seed known a sample is deterministic, and the owner says yes to all the rest.
        known = sample(0 * group, rng=run.seed)
        cheat = group & ~np.isin(np.arange(n + 1), known.queries)
        errors.append(abs(float(sample(cheat, rng=run.seed).estimate or 0) - cheat[1:].mean()))
        sampled.append(len(known.queries))
        for y, tally in ((group & (np.arange(n + 1) % 2 == 0), hits), (cheat, recovered)):
            seeds = range(run.seed + 1, run.seed + 1 + runs)
            estimates = np.array(
                [sample(y, rng=seed).estimate for seed in seeds[:: n // 1000 or 1]]
            )
            tally.append(np.mean(np.abs(estimates - y[1:].mean()) <= 0.25))
    run.claim(
        all(q >= n / 2 for q, n in zip(proving, sizes, strict=True))
        and max(sampled) < 2 * min(sampled)
        and min(hits) >= 0.9,
        statement="On shattered rows a proof takes Ω(n) queries, and a sample O(1)",
        source="Example 1",
        published="at least n/2, against a constant with success 0.9",
        measured=f"for n = {sizes}: {proving} against {sampled}, with success "
        f"{min(hits):.3f} or more",
        note="ε = 1/4. The rule is n/2 queries for each proof, and samples within a factor of 2.",
    )
    run.claim(
        min(errors) >= 0.25 and min(recovered) >= 0.9,
        statement="A small sample fails if the owner can foresee it, but not if it is random",
        source="Example 2",
        published="an error of at least 1/4, against success 0.9",
        measured=f"errors of {min(errors):.3f} or more with the seed known; success "
        f"{min(recovered):.3f} or more on the same models with fresh seeds",
        note="The owner says no on the sampled rows, and yes on all the others.",
    )


def _one_pair_of_normals(dimensions: tuple[int, ...], seed: int) -> list[tuple[int, float]]:
    rng, found = np.random.default_rng(seed), []
    for d in dimensions:
        a, means, scales = rng.normal(size=d), rng.normal(size=(2, d)), rng.uniform(1, 2, (2, d))
        groups = map(stats.multivariate_normal, means, scales**2)
        gap = gaussian_gap(lambda rows, a=a: rows @ a > 0, *groups, epsilon=0.01)
        rates = stats.norm.cdf(means @ a / np.linalg.norm(scales * a, axis=1))
        found.append((gap.cost, abs(gap.estimate - rates[0] + rates[1])))
    return found


def _normal_groups(run: Run) -> None:
    dimensions = (2, 4, 8, 16, 32, 64, 128, *(256, 512) * run.full)
    work = functools.partial(_one_pair_of_normals, dimensions)
    costs, errors = np.array(run.repeat("Normal groups", work, 50 if run.full else 20)).T
    d = np.array(dimensions)
    ratios = costs.max(axis=1) / (d * np.log(d / 0.01))
    run.claim(
        errors.max() <= 0.01 and ratios[-1] <= ratios[0],
        statement="Between normal groups, a linear model's gap takes O(d log(d/ε)) queries",
        source="Example 3 and Theorem 33",
        published="an error of at most ε = 0.01, always",
        measured=f"the largest error is {errors.max():.4f}; at most {costs[0].max():.0f} queries "
        f"at d = 2 and {costs[-1].max():.0f} at d = {d[-1]}, which is {ratios[0]:.1f} and "
        f"{ratios[-1]:.1f} times d ln(d/ε)",
        note="Algorithm 21 returns after its loop, and Algorithm 22's sign is turned round.",
        figure="gaussian",
    )
    drawing, (axes,) = plots.figure()
    plots.band(axes, d, costs.mean(axis=1), costs.min(axis=1), costs.max(axis=1), "binary searches")
    axes.loglog(d, d * np.log(d / 0.01), ":", label="d ln(d/ε)")
    axes.axhline(2 * np.log(40) / 0.01**2, color="grey", label="a sample, at 95%")
    axes.set(xlabel="features, d", ylabel="queries for ε = 0.01")
    axes.legend(frameon=False, loc="lower right")
    run.save(drawing, "gaussian")


def _one_class(seed: int) -> dict[str, int]:
    """The worst case of each algorithm, over every hypothesis as the black box."""
    rng, group = np.random.default_rng(seed), np.arange(ROWS) < ROWS // 2
    X = rng.normal(size=(ROWS, 3)) + group[:, None]
    every = rng.normal([2, 0, 0], size=(HYPOTHESES, 3)) @ X.T > 1
    counts = {"Cost": audit_cost(every, group)}
    for method in METHODS[1:]:
        audits = (_audit(h, None, group, hypotheses=every, method=method, rng=rng) for h in every)
        counts[method] = max(len(found.queries) for found in audits)
    counts["specifying set"] = max(len(specifying_set(every, group, h).rows) for h in every)
    return counts


def _query_counts(run: Run) -> None:
    counts = pd.DataFrame(run.repeat("Finite classes", _one_class, 40 if run.full else 8))
    cost, means = counts["Cost"], counts.mean()
    setting = f"{len(counts)} classes of {HYPOTHESES} linear models on {ROWS:,} rows, ε = 0.01"
    run.claim(
        (counts["minimax"] == cost).all() and (counts["bisection"] >= cost).all(),
        statement="Algorithm 17 needs Cost(H) queries at worst, and no deterministic auditor fewer",
        source="Theorems 26 and 27",
        published="equality",
        measured="mean worst case: "
        + ", ".join(f"{name} {means[name]:.1f}" for name in ("Cost", *METHODS[1:])),
        note=setting,
        figure="queries",
    )
    run.claim(
        (counts["specifying set"] <= cost).all(),
        statement="No smallest specifying set is larger than Cost(H)",
        source="Lemma 44",
        published="at most Cost(H)",
        measured=f"the largest has {means['specifying set']:.1f} rows on average, against "
        f"{means['Cost']:.1f}",
        note=setting,
        figure="queries",
    )
    mistakes, ratio = np.log2(HYPOTHESES), (counts["oracle:halving"] / cost).max()
    factor = mistakes * np.log(HYPOTHESES * mistakes / 0.05) * np.log(ROWS)
    run.claim(
        ratio <= factor,
        statement="Algorithm 19 is within logarithmic factors of Cost(H)",
        source="Theorem 28",
        published=f"O(M log(|H|M/δ) log|X|), here {factor:.0f} times",
        measured=f"at most {ratio:.1f} times",
        note="The halving oracle, with the hidden constant taken as 1.",
        figure="queries",
    )
    drawing, (axes,) = plots.figure()
    axes.bar_label(axes.barh(means.index[::-1], means[::-1]), fmt="%.1f", padding=3)
    axes.set(xlabel="mean worst-case queries", xscale="log", xlim=(1, 4 * ROWS))
    run.save(drawing, "queries")


def _population(name: str, path: Path | None, seed: int) -> tuple[Any, Any, Any]:
    """A logistic model's decisions, its features and the groups."""
    if path is None:
        rng, (n, d) = np.random.default_rng(seed), SUBSTITUTES[name]
        group = rng.random(n) < 0.5
        X = rng.normal(size=(n, d)) + 0.3 * group[:, None]
        y = X @ rng.normal(size=d) > rng.logistic(size=n)
    else:
        column, first, outcome, cut, others = DATA[name]
        table = read_dataset(path, Roles(target=None), Format()).features
        X = pd.get_dummies(table.drop(columns=[outcome, *others]), drop_first=True, dtype=float)
        group, y = table[column] == first, table[outcome] >= cut
    return LogisticRegression(max_iter=10_000).fit(X, y).predict(X), X, group


def _curve(people: tuple[Any, Any, Any], seed: int, method: str) -> pd.Series:
    found = _audit(*people, method=method, hypotheses="linear", budget=400, rng=seed)
    rows = np.array(found.queries)
    if method == "sampling":  # it asks one group and then the other
        rows = np.random.default_rng(seed).permutation(rows)
    ends = intervals_in_order(found, rows, people[0][rows])
    return ends["high"] - ends["low"]


def _widths(run: Run, paths: dict[str, Path | None]) -> None:
    drawing, panels = plots.figure(2)
    methods = (*LINEAR_METHODS, "sampling")
    for axes, (name, path) in zip(panels, paths.items(), strict=True):
        people = _population(name, path, run.seed)
        title = name if path else f"normal rows in place of {name}"
        work = functools.partial(_curve, people, run.seed)
        curves = dict(zip(methods, run.each(title, work, methods), strict=True))
        needed = {m: (c.index[c <= 0.02].tolist() or [np.inf])[0] for m, c in curves.items()}
        for method, curve in curves.items():
            axes.plot(curve, marker=".", label="random rows" if method == "sampling" else method)
        axes.set_yscale("symlog", linthresh=0.01, linscale=0.3)
        axes.set(xlabel="queries", ylabel="proven width", ylim=(0, 3), title=title)
        low, high = _audit(*people, budget=80, rng=run.seed).interval or (np.nan, np.nan)
        run.claim(
            needed["bisection"] < needed["sampling"],
            statement=f"Chosen queries prove a linear model's gap sooner than random ones: {title}",
            source="§6.1",
            published="far fewer when there are few features",
            measured=f"with {people[1].shape[1]} features and {len(people[1]):,} rows, a width of "
            "0.02 takes "
            + ", ".join(f"{m} {n if n < np.inf else 'over 400'}" for m, n in needed.items())
            + f"; 80 queries by bisection leave {high - low:.3f}",
            note="Counts are read off curves of 25 steps, and leave out spot checks.",
            figure="width",
        )
    panels[1].legend(frameon=False, loc="lower left")
    run.save(drawing, "width")
