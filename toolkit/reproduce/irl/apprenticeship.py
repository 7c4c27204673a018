"""§10.11: apprenticeship learning beside the uniform mixture, on two grids."""

import functools
import warnings

import numpy as np

from multiagentic import plots
from multiagentic.intervals import interval
from multiagentic.irl import inverse_rl, uniform_mixture
from multiagentic.irl.feature_mdp import FeatureMDP, stationary_model
from multiagentic.reproduce.claims import Run
from multiagentic.reproduce.irl import gridworlds
from multiagentic.solvers import ResultWarning

RUNS = 6
SIGMAS = (0.1, 0.5, 1, 3, 10)
_AGENTS = 50
_LENGTH = 30
_DISCOUNT = 0.95
_CURVES = ("optimal", "uniform mixture", "apprenticeship", "random")
# The maker, the figure, and the mixture's published values at σ = 0.5 and 1.
_DOMAINS = {
    "Sailing": (gridworlds.sailing, "Figure 10.4", (14.27, 9.84)),
    "Grab a Milk": (gridworlds.grab_a_milk, "Figure 10.5", (3.93, 0.39)),
}


def grids(run: Run) -> None:
    runs = 50 if run.full else RUNS
    drawing, panels = plots.figure(2, size=(5.5, 4.2))
    ahead = {}
    for axes, (name, (_, source, published)) in zip(panels, _DOMAINS.items(), strict=True):
        found = np.array(run.repeat(name, functools.partial(_values_by_noise, name), runs))
        mean, low, high = interval(found)
        for k, curve in enumerate(_CURVES):
            plots.band(axes, SIGMAS, mean[:, k], low[:, k], high[:, k], curve)
        axes.set(xscale="log", xlabel="σ", ylabel="true value, with 95% interval", title=name)
        best, mixed, learnt, random, bound, _ = mean.T
        apart = np.abs(learnt - mixed).max() / (best - random)[0]
        run.claim(
            apart < 0.05,
            source=source,
            figure="grids",
            statement=f"On the grid {name}, matching the crowd's features earns what following a "
            "random agent (the uniform mixture) does",
            published="nearly identical",
            measured=f"apart by at most {apart:.1%} of the distance from random to optimal play",
            note=f"At each level of noise σ, the means of {runs} runs must be within 5%.",
        )
        gaps = best - mixed
        run.claim(
            (np.diff(gaps) > 0).all() and (gaps <= bound).all(),
            source=f"Theorem 61, {source}",
            statement=f"On {name}, the mixture's gap to the optimum grows with the noise, and "
            "stays within the theorem's bound",
            published="it grows, then flattens",
            figure="grids",
            measured=f"{gaps.round(1).tolist()} at σ = {list(SIGMAS)}; the bound is at least "
            f"{(bound / gaps).min():.0f} times that",
            note="Each gap must pass the one before, and none its bound.",
        )
        ahead[name] = (mixed - random)[-1] / (best - random)[-1]
        totals = found[:, 1:3, -1]
        spread = totals.std(axis=0, ddof=1)
        run.claim(
            (np.abs(totals.mean(axis=0) - published) <= 2 * spread).all(),
            source="§10.11.2",
            statement=f"The mixture's value on {name}, at σ = 0.5 and 1",
            published="{} and {}".format(*published),
            measured=" and ".join(map("{:.2f} ± {:.2f}".format, totals.mean(axis=0), spread)),
            note="The value depends on the map, which the paper does not give. So each run draws "
            "one, and the published value must be within two standard deviations (±) of the maps' "
            f"mean. We take it to be a total over the {_LENGTH} logged steps.",
        )
    run.claim(
        abs(ahead["Sailing"]) < 0.15 < ahead["Grab a Milk"],
        source="§10.11.2",
        figure="grids",
        statement="Under great noise the mixture still beats random play on Grab a Milk, but not "
        "on Sailing",
        published="significantly better, and similar",
        measured=f"{ahead['Grab a Milk']:.0%} and {ahead['Sailing']:.0%} of the way from random to "
        f"optimal play, at σ = {SIGMAS[-1]}",
        note="The first must be above 15%, and the second within 15% of 0.",
    )
    panels[0].legend(frameon=False)
    run.save(drawing, "grids")


def _values_by_noise(name: str, seed: int) -> list[list[float]]:
    """For each σ: the four curves, the bound, and the log's own mean total."""
    rng = np.random.default_rng(seed)
    mdp, features, weights = _DOMAINS[name][0](rng)
    feature_mdp = FeatureMDP.of(stationary_model(mdp), features, _DISCOUNT)
    random = feature_mdp.occupancy(feature_mdp.uniform_policy()) @ feature_mdp.features @ weights
    rows = []
    for sigma in SIGMAS:
        crowd = uniform_mixture(mdp, features, weights, sigma=sigma, agents=_AGENTS, rng=rng)
        log = crowd.simulate(_LENGTH, rng=rng)
        with warnings.catch_warnings(action="ignore", category=ResultWarning):
            imitation = inverse_rl(log, features=features, mdp=mdp, method="max-margin")
        learnt = imitation.match["matched"] @ weights
        rewards = (features @ weights)[log["state"]].to_numpy() * _DISCOUNT ** log["step"]
        logged = rewards.sum() / _AGENTS
        rows.append([crowd.optimum, crowd.value, learnt, random, crowd.bound, logged])
    return rows
