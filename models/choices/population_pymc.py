"""Hierarchical prospect theory as a PyMC model. Importing this module loads PyMC."""

from typing import Any

import numpy as np
import pymc as pm
import pytensor.tensor as pt

from multiagentic.models.choices.lottery_choices import (
    LEAST_CURVATURE,
    WIDEST_BLIND_ZONE,
    LotteryChoices,
)
from multiagentic.models.choices.population_model import SPREAD_PRIOR, PopulationModel
from multiagentic.solvers.aliases import PyMCModel
from multiagentic.solvers.arrays import Floats


def pymc_model(population: PopulationModel) -> PyMCModel:
    """The density that ``PopulationModel.sample`` draws from."""
    choices = population.choices
    coords = {"person": list(choices.people), "parameter": population.names}
    with pm.Model(coords=coords) as model:
        centre, spread = population.prior_centre, population.prior_deviation
        if len(choices.people) > 1:
            centre = pm.Normal("centre", centre, spread, dims="parameter")
            spread = pm.HalfNormal("spread", SPREAD_PRIOR * spread, dims="parameter")
        logs = pm.Normal("logs", centre, spread, dims=("person", "parameter"))
        person = choices.person[choices.lottery // 2]
        drawn = {name: pt.exp(logs[person, k]) for k, name in enumerate(population.names)}
        log_odds = _log_odds(choices, drawn)
        first, second = choices.times_chosen.T
        pm.Potential("choices", -first * pt.softplus(-log_odds) - second * pt.softplus(log_odds))
    return model


def _log_odds(choices: LotteryChoices, drawn: dict[str, Any]) -> Any:
    """Of each trial's first lottery. ``drawn`` has each parameter for each outcome."""
    is_loss = choices.amounts < 0
    power = pt.switch(is_loss, drawn.get("loss_power", drawn["gain_power"]), drawn["gain_power"])
    rest = pt.switch(is_loss, drawn["loss_curvature_rest"], drawn["gain_curvature_rest"])
    scale = drawn["precision"] * pt.switch(is_loss, drawn["aversion_at_stake"], 1)
    edge = is_loss * pt.minimum(drawn.get("blind_zone", 0.0), WIDEST_BLIND_ZONE)
    before, after = (
        _weighting(ends, edge, LEAST_CURVATURE + rest) for ends in (choices.before, choices.after)
    )
    sizes = np.where(choices.amounts != 0, np.abs(choices.amounts) / choices.stake, 1)
    signs = np.sign(choices.amounts) * np.where(choices.lottery % 2, -1, 1)
    terms = signs * scale * pt.exp(power * np.log(sizes)) * (after - before)
    return pt.inc_subtensor(pt.zeros(len(choices.person))[choices.lottery // 2], terms)


def _weighting(probabilities: Floats, edge: Any, curvature: Any) -> Any:
    """Tversky and Kahneman's function, which is 0 up to the blind zone's ``edge``."""
    is_certain = probabilities >= 1 - 1e-12
    is_inside = pt.and_(pt.gt(probabilities, edge), ~is_certain)
    seen = pt.switch(is_inside, (probabilities - edge) / (1 - edge), 0.5)
    own = seen**curvature
    weight = own / (own + (1 - seen) ** curvature) ** (1 / curvature)
    return pt.switch(is_inside, weight, is_certain.astype(np.float64))
