"""The rare losses that a person with ordinary biases overlooks, and what that costs."""

from multiagentic.blackswan.adaptation import Adaptation, antifragile_policy, robust_policy
from multiagentic.blackswan.people_fit import PeopleFit, fit_people
from multiagentic.blackswan.perception import Perceptions, perceive
from multiagentic.blackswan.person_fit import PersonFit, fit_person
from multiagentic.blackswan.prospects import Prospect, prospect_value
from multiagentic.blackswan.swans import BlackSwans, black_swans
from multiagentic.models.choices.distortions import (
    blind_zone,
    power_value,
    prelec,
    tversky_kahneman,
    underweighting,
)

__all__ = [
    "Adaptation",
    "BlackSwans",
    "PeopleFit",
    "Perceptions",
    "PersonFit",
    "Prospect",
    "antifragile_policy",
    "black_swans",
    "blind_zone",
    "fit_people",
    "fit_person",
    "perceive",
    "power_value",
    "prelec",
    "prospect_value",
    "robust_policy",
    "tversky_kahneman",
    "underweighting",
]
