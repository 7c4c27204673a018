"""§8.5.2 and §8.11 of Yan, *Machine Learning for Our Multi-agentic World*."""

import functools
from typing import Any

import numpy as np
from sklearn import datasets
from sklearn.base import clone
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.naive_bayes import MultinomialNB

from multiagentic import plots
from multiagentic.credit import deficits, least_core, shapley
from multiagentic.intervals import interval
from multiagentic.reproduce.claims import Run
from multiagentic.reproduce.credit.feature_games import feature_games
from multiagentic.reproduce.valuation import removal
from multiagentic.solvers.arrays import Floats
from multiagentic.tables.datasets import Roles, read_dataset
from multiagentic.tables.table import Format
from multiagentic.valuation import value_data

_NOISE_LEVELS = (0.0, 0.25, 0.5, 1.0, 2.0)  # standard deviations, on pixels in [0, 1]
_INSPECTED_SHARES = np.arange(11) / 10


def reproduce(run: Run) -> None:
    messages = run.find("messages.tsv")
    _excess_and_spread(run)
    removal.reproduce(run)
    _noised_rows(run)
    _flipped_labels(run, messages)


def _excess_and_spread(run: Run) -> None:
    gaps, spreads = {}, {}
    for name, game in feature_games(run).items():
        core = least_core(game)
        shapley_value = shapley(game)
        others = shapley_value, np.full(game.n, game.grand_value / game.n)
        gaps[name] = [deficits(game, x, count=1)["deficit"][0] - core.subsidy for x in others]
        spreads[name] = [core.payoffs.std(), shapley_value.payoffs.std()]
    drawing, panels = plots.figure(2, size=(5.4, 3.4))
    for axes, figures, titles, label in (
        (panels[0], gaps, ("Shapley value", "Equal payoffs"), "largest deficit less the subsidy"),
        (panels[1], spreads, ("Least core", "Shapley value"), "standard deviation of the payoffs"),
    ):
        plots.bars(
            axes, list(figures), dict(zip(titles, np.array(list(figures.values())).T, strict=True))
        )
        axes.set_xlabel(label)
    run.save(drawing, "deficits")
    close = [name for name, (gap, _) in gaps.items() if gap < 0.01]
    run.claim(
        not close,
        source="Figure 8.5",
        figure="deficits",
        statement="The Shapley value's largest deficit is well above the least core's",
        published="a sizable gap on all three feature games",
        measured=", ".join(f"{name} {gap:.4f}" for name, (gap, _) in gaps.items()),
        note="Reproduced if each gap is a point of accuracy or more." + _split_caveat(close),
    )
    close = [name for name, (core, mean) in spreads.items() if core < 1.5 * mean]
    run.claim(
        not close,
        source="Figure 8.6",
        figure="deficits",
        statement="The least core's payoffs are more spread than the Shapley value's",
        published="a considerably higher standard deviation on all three",
        measured=", ".join(f"{name} {a:.4f} against {b:.4f}" for name, (a, b) in spreads.items()),
        note="Reproduced if it is half as large again on each. The least core is a set; this is "
        "its most equal point." + _split_caveat(close),
    )


def _split_caveat(games: list[str]) -> str:
    if not games:
        return ""
    return (
        f" On {' and '.join(games)} it is less: a least core is set by the few coalitions that "
        "score best on one test split, and the paper does not give its split."
    )


def _noised_rows(run: Run) -> None:
    found = np.array(run.repeat("Noised rows", _clean_shares, 20 if run.full else 10))
    (shares, scores), (low, _), (high, _) = interval(found)
    rise, lower_bound, _ = interval(found[:, 0, -1] - found[:, 0, 0])
    drawing, (axes,) = plots.figure()
    plots.band(axes, _NOISE_LEVELS, shares, low, high, "least core")
    axes.axhline(0.8, color="black", linewidth=0.8, linestyle=":")
    axes.set(xlabel="noise on a fifth of the rows", ylabel="share paid to the clean rows")
    run.save(drawing, "noise")
    holds = abs(shares[0] - 0.8) < 0.05 and lower_bound > 0
    cause = (
        "" if holds else " With five calls a row, the share varies more by repeat than by noise."
    )
    run.claim(
        holds,
        source="Figure 8.3",
        figure="noise",
        statement="The least core pays noised rows less as the noise grows",
        published="clean rows get about 80%, rising, as accuracy falls from 96.3% to 92.7%",
        measured=f"{shares[0]:.1%}, changing by {100 * rise:+.1f} ± "
        f"{100 * (rise - lower_bound):.1f} points, as accuracy goes from "
        f"{scores[0]:.1%} to {scores[-1]:.1%}",
        note="Odd against even digits is a substitute for dog-vs-fish; 200 rows, 1,000 calls and "
        f"{len(found)} repeats. Reproduced if the share starts within five points of 80% and rises "
        f"significantly.{cause}",
    )


def _clean_shares(seed: int) -> Floats:
    rng = np.random.default_rng(seed)
    X, y = removal.digits(1500, rng)
    train = rng.permutation(np.r_[np.flatnonzero(y == 0)[:100], np.flatnonzero(y == 1)[:100]])
    noise = rng.normal(size=X[train].shape)
    noise[40:] = 0
    found = []
    for level in _NOISE_LEVELS:
        data = X[train] + level * noise, y[train], X[1000:], y[1000:]
        result = value_data(LogisticRegression(), *data, budget=1000, rng=seed, progress=False)
        found.append((result.payoffs.iloc[40:].sum() / result.score, result.score))
    return np.array(found).T


def _flipped_labels(run: Run, messages: Any) -> None:
    if messages:
        data = read_dataset(messages, Roles(target="1", text=["2"]), Format(header=False))
        X, y = data.features["2"].to_numpy(), np.unique(data.target, return_inverse=True)[1]
        name = "SMS spam"
    else:
        X, y = datasets.load_digits(return_X_y=True)
        y = y % 2
        name = "Without --data (messages.tsv), odd against even digits"
    work = functools.partial(_label_correction_curves, X, y)
    found = np.array(run.repeat("Flipped labels", work, 20 if run.full else 6))
    mean, low, high = interval(found)
    drawing, panels = plots.figure(2)
    for k, label in enumerate(("accuracy on fresh rows", "share of the flipped labels found")):
        for m, order in enumerate(("least core, lowest first", "random order")):
            plots.band(panels[k], _INSPECTED_SHARES, mean[m, k], low[m, k], high[m, k], order)
        panels[k].set(xlabel="share of rows inspected and corrected", ylabel=label)
    panels[1].legend(frameon=False)
    run.save(drawing, "flipped")
    lead, lower_bound, _ = interval((found[:, 0] - found[:, 1]).mean(axis=2))
    margins = [
        f"{100 * a:+.2f} ± {100 * (a - b):.2f} points"
        for a, b in zip(lead, lower_bound, strict=True)
    ]
    setting = (
        f"{name} is a substitute for Enron; 1,000 rows, 20% flipped, 5,000 calls and {len(found)} "
        "repeats. Reproduced if the mean lead is significant."
    )
    cause = " Five calls a row leave each payoff mostly noise." if lower_bound[1] <= 0 else ""
    run.claim(
        lower_bound[1] > 0,
        source="§8.5.2",
        published="much better than random",
        figure="flipped",
        note=setting + cause,
        statement="The lowest-paid rows hold more of the flipped labels than random ones",
        measured=f"the lowest fifth holds {mean[0, 1, 2]:.0%} of them, against "
        f"{mean[1, 1, 2]:.0%}; the mean lead is {margins[1]}",
    )
    run.claim(
        lower_bound[0] > 0,
        source="Figure 8.4",
        published="much better than random",
        figure="flipped",
        statement="Correcting the lowest-paid rows first restores accuracy sooner",
        measured=f"the mean lead over a random order is {margins[0]}",
        note=f"{setting} There is only as much to gain as the flips cost naive Bayes: "
        f"its accuracy is {mean[0, 0, 0]:.1%} with all of them and {mean[0, 0, -1]:.1%} with none.",
    )


def _label_correction_curves(X: Any, y: Any, seed: int) -> Floats:
    """By order, the accuracy and the share of flips found as rows are inspected."""
    rng = np.random.default_rng(seed)
    model = MultinomialNB()
    rows = rng.permutation(len(y))[:3000]
    train = rows[:1000]
    validation, test = np.array_split(rows[1000:], 2)
    if X.ndim == 1:
        X = CountVectorizer().fit(X[train]).transform(X)
    flipped = rng.permutation(1000) < 200
    payoffs = value_data(
        model,
        X[train],
        y[train] ^ flipped,
        X[validation],
        y[validation],
        budget=5000,
        rng=seed,
        progress=False,
    ).payoffs.to_numpy()
    found = np.empty((2, 2, len(_INSPECTED_SHARES)))
    for m, ranks in enumerate((np.argsort(np.argsort(payoffs)), rng.permutation(1000))):
        for k, share in enumerate(_INSPECTED_SHARES):
            still_flipped = flipped & (ranks >= 1000 * share)
            score = clone(model).fit(X[train], y[train] ^ still_flipped).score(X[test], y[test])
            found[m, :, k] = score, 1 - still_flipped.sum() / flipped.sum()
    return found
