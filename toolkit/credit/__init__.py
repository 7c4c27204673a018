"""Who deserves what in a cooperative game."""

from multiagentic.credit.allocation import Allocation
from multiagentic.credit.core import LeastCore, least_core
from multiagentic.credit.files import read_game
from multiagentic.credit.nucleoli import Nucleolus, nucleolus, prenucleolus
from multiagentic.credit.sample_complexity import samples_needed
from multiagentic.credit.sampled import SampledLeastCore, sampled_least_core, sampled_nucleolus
from multiagentic.credit.semivalues import banzhaf, shapley
from multiagentic.credit.stability import CoreCheck, check_core, deficits

__all__ = [
    "Allocation",
    "CoreCheck",
    "LeastCore",
    "Nucleolus",
    "SampledLeastCore",
    "banzhaf",
    "check_core",
    "deficits",
    "least_core",
    "nucleolus",
    "prenucleolus",
    "read_game",
    "sampled_least_core",
    "sampled_nucleolus",
    "samples_needed",
    "shapley",
]
