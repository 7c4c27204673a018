"""Rewards from ratings and weights from choices: coverage where assumptions fail, and speed.

Run with no arguments. The comparison of speed needs statsmodels.
"""

import time
import warnings

import numpy as np
import pandas as pd

import multiagentic as ma
from multiagentic.irl import fit_choices

LOGS, SEGMENTS, SURVEYS = 100, 600, 50
REWARDS, NONE, LENIENT = np.array([0.7, -0.4, 0.3]), np.zeros(3), np.log(85 / 15)
RATERS = {
    "No bias": {},
    "85% yes at random": {"rewards": NONE, "biases": [LENIENT]},
    "85% yes at random, equal lengths": {"rewards": NONE, "biases": [LENIENT], "lengths": [3]},
    "A bias of 1": {"biases": [1]},
    "A bias of 0.3": {"biases": [0.3]},
    "A bias of 1, equal lengths": {"biases": [1], "lengths": [3]},
    "Ties, which the plain method takes as no": {"cuts": [-0.7, 0.7]},
    "Two raters, with biases of -1.5 and 1.5": {"biases": [-1.5, 1.5]},
}
CHOOSERS = {
    "The same weights for all": {},
    "Normal weights on price": {"tastes": lambda z: z - 1},
    "Log-normal weights on price": {"tastes": lambda z: -np.exp(0.8 * z - 0.32)},
    "Dearer options are better in an unrecorded way": {"hidden": 0.5},
}


def ratings(rng, rewards=REWARDS, biases=(0,), lengths=(1, 2, 3, 4, 5), cuts=(0,)):
    segment = np.repeat(np.arange(SEGMENTS), rng.choice(lengths, SEGMENTS))
    state = rng.integers(3, size=len(segment))
    totals = np.bincount(segment, rewards[state]) + rng.choice(biases, SEGMENTS)
    labels = np.searchsorted(cuts, totals + rng.logistic(size=SEGMENTS)) / len(cuts)
    log = pd.DataFrame({"segment": segment, "state": state, "feedback": labels[segment]})
    return log.sort_values("state", kind="stable"), rewards


def survey(rng, tastes=lambda z: 0 * z - 1, hidden=0.0, choosers=150, situations=5):
    """The mean weight on price is -1, and that on comfort 0.5."""
    shape = (choosers, situations, 3)
    price, comfort = rng.normal(size=(2, *shape))
    utility = tastes(rng.normal(size=(choosers, 1, 1))) * price + 0.5 * comfort
    utility += hidden * price + rng.gumbel(size=shape)
    is_chosen = utility == utility.max(axis=2, keepdims=True)
    keys = np.indices(shape).reshape(3, -1).T
    table = pd.DataFrame(keys, columns=["chooser", "situation", "option"])
    return table.assign(price=price.ravel(), comfort=comfort.ravel(), choice=is_chosen.ravel())


def rater_rows(rng):
    print("| Rater | Plain | Default | `bias=True` | Default fits a bias |\n|---|--:|--:|--:|--:|")
    for name, settings in RATERS.items():
        outcomes = []
        for _ in range(LOGS):
            log, truth = ratings(rng, **settings)
            plain = log.assign(feedback=np.floor(log["feedback"]))
            fits = [
                ma.segment_rewards(one, "binary", bias=bias)
                for one, bias in ((plain, False), (log, None), (log, True))
            ]
            covered = [((fit.table["low"] < truth) & (truth < fit.table["high"])) for fit in fits]
            outcomes.append([*np.mean(covered, axis=1), fits[1].bias_fitted])
        print(f"| {name} |", *(f"{share:.0%} |" for share in np.mean(outcomes, axis=0)))


def chooser_rows(rng):
    print("\n| Choosers | Conditional logit | Mixed logit |\n|---|--:|--:|")
    for name, settings in CHOOSERS.items():
        outcomes = []
        for _ in range(SURVEYS):
            table = survey(rng, **settings)
            fits = [fit_choices(table), fit_choices(table, varying=["price"], draws=64)]
            prices = [fit.table.iloc[0] for fit in fits]
            outcomes.append([(row["estimate"], row["low"] < -1 < row["high"]) for row in prices])
        cells = (f"{mean:.2f}, {share:.0%} |" for mean, share in np.mean(outcomes, axis=0))
        print(f"| {name} |", *cells)


def seconds(work):
    start = time.process_time()
    work()
    return time.process_time() - start


def speed_rows(rng):
    table = survey(rng, choosers=2000, situations=1)
    print("\n| Fit, with standard errors | CPU seconds |\n|---|--:|")
    print(f"| Conditional logit, 2,000 choices | {seconds(lambda: fit_choices(table).table):.3f} |")
    try:
        from statsmodels.discrete.conditional_models import ConditionalLogit
    except ImportError:
        return
    data = table["choice"].astype(int), table[["price", "comfort"]]
    peer = seconds(lambda: ConditionalLogit(*data, groups=table["chooser"]).fit(disp=False).bse)
    print(f"| The same by statsmodels | {peer:.3f} |")


if __name__ == "__main__":
    warnings.simplefilter("ignore", ma.ResultWarning)
    for rows in (rater_rows, chooser_rows, speed_rows):
        rows(np.random.default_rng(0))
