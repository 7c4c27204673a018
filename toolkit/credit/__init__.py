"""Who deserves what in a cooperative game."""

from multiagentic.credit.allocation import Allocation
from multiagentic.credit.core import LeastCore, least_core
from multiagentic.credit.core_rules import bird_rule, dual_allocation, side_optimal
from multiagentic.credit.files import read_game
from multiagentic.credit.nucleoli import Nucleolus, nucleolus, prenucleolus
from multiagentic.credit.properties import (
    PropertyCheck,
    check_convexity,
    check_monotonicity,
    check_superadditivity,
)
from multiagentic.credit.sample_complexity import samples_needed
from multiagentic.credit.sampled import SampledLeastCore, sampled_least_core, sampled_nucleolus
from multiagentic.credit.sampled_values import EstimatedValue
from multiagentic.credit.semivalues import banzhaf, shapley
from multiagentic.credit.stability import CoreCheck, check_core, deficits
from multiagentic.credit.unions import owen_value
from multiagentic.credit.weighted_nucleoli import per_capita_nucleolus, proportional_nucleolus

__all__ = [
    "Allocation",
    "CoreCheck",
    "EstimatedValue",
    "LeastCore",
    "Nucleolus",
    "PropertyCheck",
    "SampledLeastCore",
    "banzhaf",
    "bird_rule",
    "check_convexity",
    "check_core",
    "check_monotonicity",
    "check_superadditivity",
    "deficits",
    "dual_allocation",
    "least_core",
    "nucleolus",
    "owen_value",
    "per_capita_nucleolus",
    "prenucleolus",
    "proportional_nucleolus",
    "read_game",
    "sampled_least_core",
    "sampled_nucleolus",
    "samples_needed",
    "shapley",
    "side_optimal",
]
