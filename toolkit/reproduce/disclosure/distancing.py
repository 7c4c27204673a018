"""§3.6: certainty against the share of examples omitted, for linear models and networks."""

import bisect
import functools
import warnings
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy import stats
from sklearn.linear_model import LogisticRegression
from sklearn.svm import LinearSVC

from multiagentic import plots
from multiagentic.disclosure import Disclosure, disclose
from multiagentic.disclosure.files import NETWORK_SETTINGS
from multiagentic.disclosure.pairs import METRICS
from multiagentic.disclosure.plotting import TITLES
from multiagentic.models import EnsembleVersionSpace
from multiagentic.reproduce.claims import Run
from multiagentic.reproduce.disclosure.minibatch import MinibatchNetwork
from multiagentic.solvers import ResultWarning
from multiagentic.solvers.arrays import Floats
from multiagentic.tables.datasets import Roles, read_dataset
from multiagentic.tables.table import Format

_RADII = (0.1, 0.2, 0.3)
_PROTOTYPES = 200


class _NetworkVariation(NamedTuple):
    hidden: tuple[int, ...] = (32,)
    explanations: str = "medoids"
    radius: float = 0.6
    vary: dict[str, Any] = NETWORK_SETTINGS
    jitter: float = 0.0
    thinning: int = 1  # divides the number of networks, where each trains on many more rows


_NETWORKS = {
    "medoids": _NetworkVariation(),
    "r = 0.4": _NetworkVariation(radius=0.4),
    "r = 0.2": _NetworkVariation(radius=0.2),
    "with noise around them": _NetworkVariation(jitter=0.1, thinning=4),
    "every far row": _NetworkVariation(explanations="all", thinning=4),
    "settings known": _NetworkVariation(vary={}),
    "MMD-critic": _NetworkVariation(explanations="mmd-critic"),
    "two layers": _NetworkVariation(hidden=(32, 32)),
    "two layers, MMD-critic": _NetworkVariation(hidden=(32, 32), explanations="mmd-critic"),
}
# What the paper says raises certainty: its source, the statement, and the cause if it does not.
_CLAIMED_INCREASES = {
    "every far row": (
        "Figure 3.4",
        "Knowing every row far from the boundary raises certainty",
        "Once the near rows are omitted, more far ones do not put the boundary back in its place.",
    ),
    "settings known": (
        "Figure 3.6",
        "Knowing the network's settings raises certainty",
        "Known settings make the networks agree, but where examples are omitted they agree on a "
        "boundary that is not the true one.",
    ),
    "two layers": (
        "Figure 3.13",
        "A network of two hidden layers gives more certainty",
        "The two networks draw different boundaries, so their certainties are over other pairs.",
    ),
}


def reproduce(run: Run, path: Path | None) -> None:
    X, y, ages = (
        _read_credit_data(path) if path else _simulate_clients(np.random.default_rng(run.seed))
    )
    X = ((X - X.mean()) / X.std()).to_numpy()
    if not path:
        run.notes.append(
            "Without --data (default.csv), simulated clients are a substitute for the credit data."
        )
    _linear_models(run, X, y)
    _neural_networks(run, X, y)
    _access_by_age(run, X, y, ages)


def _read_credit_data(path: Path) -> tuple[pd.DataFrame, Any, Any]:
    """The mutable features, the labels and each client's age band."""
    data = read_dataset(path, Roles(target="NoDefaultNextMonth"), Format())
    ages = data.features.filter(like="Age_")
    mutable = data.features.drop(columns=[*ages.columns, "Married", "Single"])
    return mutable, data.target.to_numpy(), ages.idxmax(axis=1).to_numpy()


def _simulate_clients(rng: np.random.Generator) -> tuple[pd.DataFrame, Any, Any]:
    band = rng.integers(4, size=6000)
    X = rng.normal(size=(6000, 4)) + 0.3 * band[:, None]
    return pd.DataFrame(X), (X @ [1, 1, -0.5, 0.5] + rng.logistic(size=6000) > 0).astype(int), band


def _disclose_quietly(model: Any, X: Floats, **options: Any) -> Disclosure:
    with warnings.catch_warnings(action="ignore", category=ResultWarning):
        return disclose(model, X, kappa=0.5, count=_PROTOTYPES, **options)


def _linear_curve(model: Any, X: Floats, radius: float, **options: Any) -> Floats:
    found = _disclose_quietly(model, X, radius=radius, explanations="medoids", **options)
    return np.asarray(found.curve[list(METRICS)])


def _plot_curves(run: Run, name: str, shares: Floats, curves: dict[str, Floats]) -> None:
    drawing, panels = plots.figure(3, size=(4.2, 3.8))
    for k, (axes, metric) in enumerate(zip(panels, METRICS, strict=True)):
        for label, curve in curves.items():
            axes.plot(shares, curve[:, k], ".--" if "two layers" in label else ".-", label=label)
        axes.set(xlabel="share of examples omitted", ylabel=f"{TITLES[metric]} certainty")
    drawing.legend(
        *panels[0].get_legend_handles_labels(), loc="outside lower center", ncols=5, frameon=False
    )
    run.save(drawing, name)


def _bisection_overshoots(shares: Floats, curves: dict[str, Floats]) -> Floats:
    """For ten targets a curve and metric: the share that bisection omits, less that of a scan."""
    found = []
    for values in np.concatenate([curve.T for curve in curves.values()]):
        for target in np.linspace(values.min(), values.max(), 11)[:-1]:
            by_bisection = min(
                bisect.bisect_left((values <= target).tolist(), True), len(shares) - 1
            )
            found.append(100 * (shares[by_bisection] - shares[np.argmax(values <= target)]))
    return np.array(found)


def _linear_models(run: Run, X: Floats, y: Any) -> None:
    shares = np.arange(16) / 20
    draws = 32_000 if run.full else 4000
    model = LogisticRegression().fit(X, y)
    work = functools.partial(_linear_curve, model, X, shares=shares, draws=draws, rng=run.seed)
    found = np.array(run.each("Linear curves", work, _RADII))
    curves = {f"r = {radius}": curve for radius, curve in zip(_RADII, found, strict=True)}
    _plot_curves(run, "linear", shares, curves)
    note = f"{_PROTOTYPES} medoids, {draws:,} draws a level, and radii in standard deviations. "
    falls = (found[:, -1] < found[:, 0]).all() and (np.diff(found[:, 0, 0]) >= 0).all()
    cause = ""
    if not falls:
        cause = (
            " Certainty can rise as examples go (Proposition 26), and here a curve does, or two "
            "radii cross."
        )
    run.claim(
        falls,
        source="Figure 3.3",
        statement="For a linear model certainty falls as examples are omitted, and grows with the "
        "radius",
        published="by all three metrics",
        measured="; ".join(
            f"at {name} the largest goes from {c[0, 0]:.2f} to {c[-1, 0]:.2f}"
            for name, c in curves.items()
        ),
        note=note + "Reproduced if every curve ends lower, and the largest starts no lower at a "
        f"larger radius.{cause}",
        figure="linear",
    )
    overshoots = _bisection_overshoots(shares, curves)
    cause = ""
    if not overshoots.any():
        cause = " No curve here climbs back over a target that it has met."
    run.claim(
        overshoots.max() > 0,
        source="Tables 3.2 to 3.10",
        published="by up to 55 points",
        statement="The curves are not monotone, so bisection can omit more than a scan",
        measured=f"by {overshoots.mean():.1f} points on average and {overshoots.max():.0f} at most",
        note=note + "Reproduced if it ever does." + cause,
        figure="linear",
    )


def _neural_curve(
    X: Floats, y: Any, shares: Floats, draws: int, seed: int, name: str
) -> tuple[pd.DataFrame, float]:
    """The curve, and how often two networks agree on a boundary row when nothing is omitted."""
    variation = _NETWORKS[name]
    model = MinibatchNetwork(variation.hidden, random_state=seed).fit(X, y)
    space = functools.partial(
        EnsembleVersionSpace, model, vary=variation.vary, jitter=variation.jitter
    )
    options = {"radius": variation.radius, "explanations": variation.explanations, "shares": shares}
    found = _disclose_quietly(
        model, X, space=space, draws=draws // variation.thinning, rng=seed, **options
    )
    shown = X[found.examples.index]
    near = X[np.unique(found.pairs[["refused", "favoured"]])]
    with warnings.catch_warnings(action="ignore", category=ResultWarning):
        ensemble = space(shown, model.predict(shown))
        probability = ensemble.chance(near, draws=100, rng=seed)["chance"]
    return found.curve, float((probability**2 + (1 - probability) ** 2).mean())


def _neural_networks(run: Run, X: Floats, y: Any) -> None:
    shares: Floats = np.arange(16.0) / 20 if run.full else np.arange(6, dtype=np.float64) * 0.15
    draws = 400 if run.full else 100
    work = functools.partial(_neural_curve, X, y, shares, draws, run.seed)
    found = dict(zip(_NETWORKS, run.each("Network curves", work, _NETWORKS), strict=True))
    curves = {name: table[list(METRICS)].to_numpy() for name, (table, _) in found.items()}
    _plot_curves(run, "networks", shares, curves)
    note = (
        f"These {len(y):,} clients are a substitute for GiveMeSomeCredit. Each of {len(shares)} "
        f"levels pools {draws} networks, or {draws // 4} with noise or every far row (the paper "
        "has 16 levels of 400). Layers have 32 units, and the radius is 0.6 unless named. "
    )
    _network_trends(run, shares, curves, note)
    for name, (source, statement, cause) in _CLAIMED_INCREASES.items():
        ours, base = (found[one][0][["mean", "mean_stderr"]].mean() for one in (name, "medoids"))
        error = np.hypot(ours["mean_stderr"], base["mean_stderr"])
        is_higher = ours["mean"] - base["mean"] > 2 * error
        run.claim(
            is_higher,
            source=source,
            statement=statement,
            published="higher",
            figure="networks",
            measured=f"the mean certainty is {ours['mean']:.3f} against {base['mean']:.3f}, and "
            f"the difference has a standard error of {error:.3f}",
            note=note
            + "Reproduced if, averaged over the levels, it is two standard errors higher."
            + ("" if is_higher else f" {cause}"),
        )
    noisy, far, base = (
        curves[name][:, 2] for name in ("with noise around them", "every far row", "medoids")
    )
    small, large = np.abs(noisy - base).mean(), np.abs(far - base).mean()
    run.claim(
        small < large / 2,
        source="Figure 3.4",
        published="a small change",
        figure="networks",
        statement="Training on noise around the examples changes certainty little",
        measured=f"the mean certainty moves by {small:.3f}, and with every far row by {large:.3f}",
        note=note + "Reproduced if, averaged over the levels, it moves under half as far.",
    )
    known, unknown = found["settings known"][1], found["medoids"][1]
    cause = ""
    if known <= unknown:
        cause = " Here the seed alone moves the boundary as far as the settings do."
    run.claim(
        known > unknown,
        source="Figure 3.5",
        published="more than when settings vary too",
        statement="Networks that differ only in their seeds agree more near the boundary",
        measured=f"two agree on {known:.1%} of the boundary rows, against {unknown:.1%}",
        note="100 networks of each kind, on all the medoids. Reproduced if they agree more."
        + cause,
    )


def _network_trends(run: Run, shares: Floats, curves: dict[str, Floats], note: str) -> None:
    not_falling = [
        f"the {TITLES[metric]} for '{name}' starts at {curve[0, k]:.3f}"
        for name, curve in curves.items()
        for k, metric in enumerate(METRICS)
        if curve[-1, k] >= curve[0, k]
    ]
    cause = ""
    if not_falling:
        cause = (
            f" With every example shown, {'; '.join(not_falling)}. A curve that starts near 0 "
            "has no room to fall."
        )
    run.claim(
        not not_falling,
        source="Figures 3.4, 3.12 and 3.13",
        published="in every variation",
        statement="Omitting examples lowers certainty for networks too",
        figure="networks",
        measured=f"{3 * len(curves) - len(not_falling)} of {3 * len(curves)} curves end lower",
        note=note + "Reproduced if all three metrics do in every variation." + cause,
    )
    critic, medoids = (
        np.array([curves[name][1:, 2].mean() / curves[name][0, 2] for name in names])
        for names in (("MMD-critic", "two layers, MMD-critic"), ("medoids", "two layers"))
    )
    is_slower = (critic > medoids).all()
    cause = ""
    if not is_slower:
        cause = (
            " The pace depends on how many examples lie near the boundary, which neither method "
            "controls."
        )
    run.claim(
        is_slower,
        source="Figures 3.12 and 3.13",
        published="with one layer and with two",
        statement="Certainty falls more slowly with MMD-critic than with medoids",
        measured="; ".join(
            f"with {layers} it keeps {a:.0%} of its start, against {b:.0%}"
            for layers, a, b in zip(("one layer", "two"), critic, medoids, strict=True)
        ),
        note=note + "Reproduced if the mean certainty, averaged over the later levels, keeps more "
        f"for both.{cause}",
        figure="networks",
    )
    overshoots = _bisection_overshoots(
        shares, {name: curves[name] for name in ("medoids", "r = 0.4", "r = 0.2")}
    )
    cause = ""
    if overshoots.any():
        cause = (
            " These curves are not monotone: they rise again after their lowest point, so "
            "bisection can step over the first level that meets a low target."
        )
    run.claim(
        not overshoots.any(),
        source="§3.6.2",
        published="always, at three radii",
        figure="networks",
        statement="For networks with medoids, bisection finds what a scan does",
        measured=f"for {np.sum(overshoots == 0)} of {len(overshoots)} targets",
        note=note + "Reproduced if for all." + cause,
    )


def _access_by_age(run: Run, X: Floats, y: Any, ages: Any) -> None:
    models = {"logistic": LogisticRegression(), "SVM": LinearSVC(random_state=run.seed)}
    tables = {
        name: _disclose_quietly(model.fit(X, y), X, radius=0.01, shares=[0.1], rng=run.seed).access(
            ages, level=0.1
        )
        for name, model in models.items()
    }
    drawing, (axes,) = plots.figure(size=(6.0, 3.6))
    plots.bars(
        axes, tables["SVM"].index, {name: 1 - t["access"].to_numpy() for name, t in tables.items()}
    )
    axes.set_xlabel("share of the age band whose own example is omitted")
    run.save(drawing, "access")
    p_values = [
        stats.chi2_contingency([t["rows"] * t["access"], t["rows"] * (1 - t["access"])]).pvalue
        for t in tables.values()
    ]
    cause = ""
    if max(p_values) >= 0.01:
        cause = " These age bands lie about equally near the boundary."
    run.claim(
        max(p_values) < 0.01,
        source="§3.6.3",
        published="disparately, for logistic models and SVMs",
        statement="Omitting examples takes them from some groups more than others",
        measured="; ".join(
            f"{name}: access runs from {t['access'].min():.1%} to "
            f"{t['access'].max():.1%} (p = {p:.1g})"
            for (name, t), p in zip(tables.items(), p_values, strict=True)
        ),
        note="Age bands are a substitute for race, with a tenth omitted. Reproduced if a "
        f"chi-squared test rejects equal access at 1% for both.{cause}",
        figure="access",
    )
