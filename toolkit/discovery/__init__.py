"""Arrows from experiments, with a guarantee that holds however often you look."""

from multiagentic.discovery.bandit import Bandit, BanditResult
from multiagentic.discovery.covering import SamplePlan, sample_plan
from multiagentic.discovery.experiment import Experiment, orient
from multiagentic.discovery.files import read_graph
from multiagentic.discovery.implication_trees import implications
from multiagentic.discovery.initial_graph import learn_graph
from multiagentic.discovery.orientation import Orientation
from multiagentic.discovery.sub_gaussian import samples_to_orient
from multiagentic.discovery.verification import verification_plan

__all__ = [
    "Bandit",
    "BanditResult",
    "Experiment",
    "Orientation",
    "SamplePlan",
    "implications",
    "learn_graph",
    "orient",
    "read_graph",
    "sample_plan",
    "samples_to_orient",
    "verification_plan",
]
