"""Figure 8.1: the least core can be learnt from sampled coalitions, and the nucleolus cannot."""

import functools
import warnings

import numpy as np

from multiagentic import plots
from multiagentic.credit import least_core, prenucleolus, sampled_nucleolus
from multiagentic.intervals import interval
from multiagentic.models import Game
from multiagentic.models.games.coalitions import from_bitmasks
from multiagentic.reproduce.claims import Run
from multiagentic.reproduce.credit.feature_games import feature_games
from multiagentic.solvers import InputError, ResultWarning
from multiagentic.solvers.arrays import Floats

SHARES = (0.05, 0.1, 0.2, 0.3, 0.4, 0.5)
_SMALL, _SIZABLE = SHARES.index(0.1), SHARES.index(0.3)
_EPSILON = 0.01
_EASIER_GAME = (
    " Theorem 47 is about the worst game, and this one is easier: the game depends on the test "
    "split, which the paper does not give."
)


def reproduce(run: Run) -> None:
    drawing, panels = plots.figure(2)
    for name, game in feature_games(run).items():
        truth = least_core(game).subsidy, prenucleolus(game).payoffs.to_numpy()
        found = run.repeat(f"Sampling {name}", functools.partial(_accuracies, game, *truth), 10)
        mean, low, high = interval(found)
        for k, axes in enumerate(panels):
            plots.band(axes, SHARES, mean[k], low[k].clip(0), high[k].clip(max=1), name)
        core, nucleolus = (
            f"{mean[at]:.1%} (95% interval {low[at]:.1%} to {min(high[at], 1):.1%})"
            for at in ((0, _SMALL), (1, _SIZABLE))
        )
        learnt = mean[0, _SMALL] >= 0.95
        missed = mean[1, _SIZABLE] < 0.5
        too_few = (
            f" The error falls with the number sampled, and a tenth is only {2**game.n // 10:,}."
        )
        about = f"The players are the {game.n} features of the {name} data; ten repeats. "
        run.claim(
            learnt,
            source="Figure 8.1, top",
            figure="learning",
            statement=f"{name}: the least core of a small sample satisfies nearly all coalitions",
            published="very small δ from a small fraction of coalitions",
            measured=f"a tenth of the coalitions gives payoffs that satisfy {core}",
            note=about
            + "Reproduced if a tenth satisfies 95%, at the true subsidy."
            + ("" if learnt else too_few),
        )
        run.claim(
            missed,
            source="Figure 8.1, bottom",
            figure="learning",
            statement=f"{name}: the nucleolus of a sizable sample is wrong for most coalitions",
            published=f"most coalitions fail, with ε = {_EPSILON}",
            measured=f"from a sample of 30%, the coalitions paid within ε are {nucleolus}",
            note=about
            + "Reproduced if under half are. The paper's nucleolus is the prenucleolus."
            + ("" if missed else _EASIER_GAME),
        )
    titles = "Least core: within the true subsidy", f"Nucleolus: paid within {_EPSILON}"
    for axes, title in zip(panels, titles, strict=True):
        axes.set(
            title=title, xlabel="share of coalitions sampled", ylabel="share of all coalitions"
        )
    panels[0].legend(frameon=False)
    run.save(drawing, "learning")


def _accuracies(game: Game, subsidy: float, nucleolus: Floats, seed: int) -> Floats:
    """For each concept and sample size, the share of all coalitions that are satisfied."""
    coalitions = from_bitmasks(np.arange(1, (1 << game.n) - 1), game.n)
    values = game.values(coalitions)
    order = np.random.default_rng(seed).permutation(len(coalitions))
    found = np.zeros((2, len(SHARES)))
    for k, share in enumerate(SHARES):
        sampled = order[: round(share * len(order))]
        sample = Game.from_samples(coalitions[sampled], values[sampled], game.grand_value)
        with warnings.catch_warnings(action="ignore", category=ResultWarning):
            x = least_core(sample).payoffs.to_numpy()
        found[0, k] = np.mean(values - coalitions @ x <= subsidy + 1e-9)
        try:
            x = sampled_nucleolus(sample, rng=seed).payoffs.to_numpy()
        except InputError:  # the sample has no nucleolus, so it satisfies nobody
            continue
        found[1, k] = np.mean(np.abs(coalitions @ (x - nucleolus)) <= _EPSILON)
    return found
