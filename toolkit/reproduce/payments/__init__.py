"""Chapter 9: leading a follower with payments."""

import functools
import math
from typing import Any

import numpy as np

from multiagentic import plots
from multiagentic.intervals import interval
from multiagentic.payments import learn_to_lead
from multiagentic.reproduce.claims import Run
from multiagentic.reproduce.payments import stackelberg, theory

EPISODES, RUNS = 40_000, 20
LENGTHS = (4000, 16_000, 64_000, 256_000)
_SLACK = 0.1
# What is learnt; its source; the published exponent; the game; the learner's settings.
_RATES: tuple[tuple[str, str, float, str, dict[str, Any]], ...] = (
    ("UCB-VI-FP, trajectory payment", "Theorem 52", 1 / 2, "arms", {"noise": 0.1}),
    (
        "UCB-VI-FP, upfront payment",
        "Theorem 53",
        2 / 3,
        "arms",
        {"noise": 0.1, "payment": "upfront"},
    ),
    (
        "the indicator bonus, trajectory payment",
        "Proposition 44",
        0,
        "rare",
        {"method": "indicator"},
    ),
    (
        "the indicator bonus, upfront payment",
        "Propositions 45 and 46",
        1 / 2,
        "rare",
        {"method": "indicator", "payment": "upfront"},
    ),
    (
        "trying each path of a tree, then paying with a margin",
        "§9.8.2.1, corrected",
        2 / 3,
        "tree",
        {"noise": 0.5},
    ),
)


def reproduce(run: Run) -> None:
    theory.reductions(run)
    theory.needles(run)
    theory.misreporting(run)
    exponents(run)
    estimated_need(run)
    experiment(run)


def exponents(run: Run) -> None:
    lengths = (*LENGTHS, 4 * LENGTHS[-1]) if run.full else LENGTHS
    regrets = run.repeat("Regret rates", functools.partial(_regrets, lengths), RUNS)
    drawing, (axes,) = plots.figure(size=(9.0, 4.6))
    for (name, source, rate, *_), mean, low, high in zip(_RATES, *interval(regrets), strict=True):
        slope = np.polyfit(np.log(lengths), np.log(mean), 1)[0]
        plots.band(axes, lengths, mean, low, high, f"{name}: {slope:.2f}")
        is_tight = "46" in source
        run.claim(
            slope <= rate + _SLACK and (not is_tight or slope >= rate - _SLACK),
            source=source,
            statement=f"Regret over T episodes, for {name}",
            figure="rates",
            published=f"T^{rate:.2f}" if is_tight else f"at most T^{rate:.2f}",
            measured=f"T^{slope:.2f}, from {lengths[0]:,} to {lengths[-1]:,} episodes",
            note=f"The fitted exponent of the mean over {RUNS} games must be at most {_SLACK} "
            "above the published one" + (", and no further below." if is_tight else "."),
        )
    axes.set(xscale="log", yscale="log", xlabel="episodes", ylabel="regret, with 95% interval")
    axes.legend(frameon=False, loc="upper left", bbox_to_anchor=(1, 1), title="fitted exponents")
    run.save(drawing, "rates")


def _regrets(lengths: tuple[int, ...], seed: int) -> list[list[float]]:
    """Proposition 46's game is harder to enter the more episodes there are."""
    rng = np.random.default_rng(seed)
    code = rng.integers(2, size=20).tolist()
    games = {"arms": stackelberg.two_arms(rng, 0.5), "tree": stackelberg.random_tree(rng, 4)}
    return [
        [
            learn_to_lead(
                games.get(kind) or stackelberg.needle(code, reach=length**-0.5),
                length,
                rng=rng,
                **settings,
            ).total
            for length in lengths
        ]
        for *_, kind, settings in _RATES
    ]


def estimated_need(run: Run) -> None:
    count = 1000 if run.full else 5 * RUNS
    exact, safe = np.mean(run.repeat("Paying on estimates", _last_losses, count), axis=0)
    slopes = [np.polyfit(np.log(LENGTHS), np.log(one), 1)[0] for one in (exact, safe)]
    run.claim(
        slopes[0] <= -1 / 3 + _SLACK,
        source="§9.8.2.1",
        statement="On a tree, a leader who explores and then pays just what the follower seems to "
        "need loses ever less in each later episode",
        published="that loss falls as T^-0.33 with the number of episodes T",
        measured=f"T^{slopes[0]:.2f}, to {exact[-1]:.3f} at {LENGTHS[-1]:,} episodes; with a "
        f"margin added to the payment, T^{slopes[1]:.2f} and {safe[-1]:.3f}",
        note=f"The exponent of the mean over {count:,} trees must be at most {_SLACK} above the "
        "published one. The proof counts only the error in the payment. But an estimate is often "
        "slightly too low, and the follower then takes another path in every later episode.",
    )


def _last_losses(seed: int) -> list[list[float]]:
    game = stackelberg.random_tree(np.random.default_rng(seed), 4)
    found = (
        [learn_to_lead(game, length, bonus=bonus, noise=0.5, rng=seed) for length in LENGTHS]
        for bonus in (0, 1)
    )
    return [[one.optimum - one.learned.value for one in row] for row in found]


def experiment(run: Run) -> None:
    rng = np.random.default_rng(run.seed)
    game = stackelberg.two_arms(rng, 0.5)
    common: dict[str, Any] = {"runs": RUNS, "rng": run.seed, "jobs": run.jobs}
    unpaid = learn_to_lead(game, EPISODES, payment="none", **common)
    paid = learn_to_lead(game, EPISODES, premium=2 * math.sqrt(3), **common)
    drawing, (left, right) = plots.figure(2, size=(5.5, 4.2))
    curves = [np.add(*one.losses.values()).cumsum(axis=1).mean(axis=0) for one in (unpaid, paid)]
    for regret, curve in zip((unpaid, paid), curves, strict=True):
        regret.plot(ax=left)
        right.loglog(np.arange(1, EPISODES + 1), curve)
    right.set(xlabel="episodes", ylabel="mean regret so far")
    run.save(drawing, "experiment")
    late = [one.table[one.table["episode"] >= EPISODES / 10] for one in (unpaid, paid)]
    slopes = [np.polyfit(np.log(one["episode"]), np.log(one["regret"]), 1)[0] for one in late]
    stuck = int((unpaid.losses["policy"][:, -1] > 0.4 * unpaid.optimum).sum())
    run.claim(
        slopes[0] > 1 - _SLACK and slopes[1] < 0.5 + _SLACK,
        source="§9.11, Figure 9.5",
        statement="If the follower has a sure way to half of the optimum, regret is linear without "
        "payment and sublinear with it",
        published="linear against sublinear",
        figure="experiment",
        measured=f"T^{slopes[0]:.2f} against T^{slopes[1]:.2f}; {stuck} of {RUNS} unpaid learners "
        "are stuck",
        note=f"Over the last nine tenths of {EPISODES:,} episodes, the exponents must be above "
        f"{1 - _SLACK} and below {0.5 + _SLACK}. The game is ours; the paper does not give one.",
    )
    ahead = curves[1] > curves[0]
    crossing = int(np.flatnonzero(ahead)[-1]) + 2 if ahead.any() else 1
    run.claim(
        ahead.any() and not ahead[-1],
        source="§9.11, Figure 9.5",
        statement="Paying costs more at first, and less in the end",
        published="the curves cross near episode 13,500",
        figure="experiment",
        measured="they do not cross" if ahead[-1] else f"they last cross at episode {crossing:,}",
        note="Any crossing counts: where it lies depends on the game and the bonus constant, and "
        "the paper gives neither. Payments are 2√S times the bonus, as printed.",
    )
