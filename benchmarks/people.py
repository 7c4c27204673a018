"""Recovery and coverage of ``fit_people``, by simulation, beside one fit for each person.

Run with no arguments. Each survey has 20 people with 90 choices each.
"""

import warnings

import numpy as np
import pandas as pd
from scipy import optimize, special

import multiagentic as ma
from multiagentic import blackswan as bs
from multiagentic.blackswan.choice_tables import lottery_choices
from multiagentic.models.choices.population_model import PopulationModel

PEOPLE, TRIALS = 20, 90
# The population's median and the deviation of the log. A curvature is 0.3 more than is drawn.
POPULATION = {
    "gain_power": (0.8, 0.2),
    "loss_power": (0.95, 0.2),
    "aversion_at_stake": (2.0, 0.35),
    "gain_curvature": (0.35, 0.4),
    "loss_curvature": (0.45, 0.4),
    "precision": (7.0, 0.5),
}
CASES = {
    "The model is right": ("", 20),
    "Two kinds of people, with aversions of 1 and 4": ("kinds", 5),
    "Prelec's weighting": ("prelec", 5),
    "A fifth of the choices are coin tosses": ("lapses", 5),
}


def survey(rng: np.random.Generator, fault: str) -> tuple[pd.DataFrame, pd.DataFrame]:
    """The choices, and each person's true parameters."""
    truth = pd.DataFrame(
        {name: rng.lognormal(np.log(mid), sd, PEOPLE) for name, (mid, sd) in POPULATION.items()}
    )
    truth[["gain_curvature", "loss_curvature"]] += 0.3
    if fault == "kinds":
        truth["aversion_at_stake"] = np.resize([1.0, 4.0], PEOPLE)
    signs = np.resize([[[1, 1]], [[-1, -1]], [[-1, 1]]], (TRIALS, 1, 2))
    sizes = -np.sort(-rng.uniform(1, 100, (TRIALS, 2, 2)))  # the extreme outcome comes first
    chance = rng.uniform(0.01, 0.99, (TRIALS, 2))
    curve = bs.prelec if fault == "prelec" else bs.tversky_kahneman
    trial, lottery, _ = np.indices(sizes.shape).reshape(3, -1)
    design = pd.DataFrame(
        {
            "trial": trial,
            "lottery": lottery,
            "outcome": (signs * sizes).ravel(),
            "probability": np.stack([chance, 1 - chance], axis=2).ravel(),
        }
    )
    tables = []
    for one in truth.itertuples():
        gains, losses = curve(one.gain_curvature), curve(one.loss_curvature)
        first = np.where(signs[..., 0] > 0, gains(chance), losses(chance))
        second = np.where(signs[..., 0] == signs[..., 1], 1 - first, gains(1 - chance))
        value = bs.power_value(
            gains=one.gain_power, losses=one.loss_power, aversion=one.aversion_at_stake
        )
        worth = (np.stack([first, second], 2) * value(signs * sizes / np.median(sizes))).sum(2)
        second_chance = special.expit(one.precision * (worth @ [-1, 1]))
        if fault == "lapses":
            second_chance = 0.1 + 0.8 * second_chance
        picks = rng.random(TRIALS) < second_chance
        tables.append(design.assign(person=one.Index, chosen=picks[trial] == lottery))
    return pd.concat(tables, ignore_index=True), truth


def aversion_alone(choices: pd.DataFrame) -> float:
    """At the posterior mode of ``fit_person``'s model."""
    model = PopulationModel(lottery_choices(choices), one_power=False, blind_zone=False)

    def depth(logs: np.ndarray) -> float:
        prior = (((logs - model.prior_centre) / model.prior_deviation) ** 2).sum() / 2
        return prior - model.log_likelihood(logs[None])[0]

    mode = optimize.minimize(depth, model.prior_centre, method="L-BFGS-B", tol=1e-6).x
    return model.parameters(mode)["aversion_at_stake"]


def one_run(seed: int, fault: str) -> dict[str, float]:
    choices, truth = survey(np.random.default_rng(seed), fault)
    fit = bs.fit_people(choices, draws=250, chains=2, rng=seed)
    own = fit.table.set_index(["person", "parameter"]).assign(true=truth.stack())
    medians = pd.Series(
        {name: mid + 0.3 * ("curv" in name) for name, (mid, _) in POPULATION.items()}
    )
    alone = [aversion_alone(rows) for _, rows in choices.groupby("person")]
    pooled = own.xs("aversion_at_stake", level="parameter")["median"]
    true = truth["aversion_at_stake"]
    return {
        "population": medians.between(fit.summary["low"], fit.summary["high"]).mean(),
        "people": own["true"].between(own["low"], own["high"]).mean(),
        "pooled": np.abs(np.log(pooled / true)).mean(),
        "alone": np.abs(np.log(alone / true)).mean(),
    }


def main() -> None:
    warnings.simplefilter("ignore", ma.ResultWarning)
    print("| Case | Surveys | Covered: population | People | Error in aversion: pooled | Alone |")
    print("|---|---|---|---|---|---|")
    for case, (fault, runs) in CASES.items():
        found = pd.DataFrame([one_run(seed, fault) for seed in range(runs)]).mean()
        print(f"| {case} | {runs} | {' | '.join(f'{x:.0%}' for x in found)} |", flush=True)


if __name__ == "__main__":
    main()
