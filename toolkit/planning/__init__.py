"""Planning and learning in Markov decision processes."""

from multiagentic.models.decisions.estimation import EstimatedMDP, estimate_mdp
from multiagentic.planning.files import read_mdp
from multiagentic.planning.learning import ucb_vi
from multiagentic.planning.offline import EstimatedPlan
from multiagentic.planning.planner import evaluate_policy, plan
from multiagentic.planning.regret import Regret
from multiagentic.planning.result import Plan

__all__ = [
    "EstimatedMDP",
    "EstimatedPlan",
    "Plan",
    "Regret",
    "estimate_mdp",
    "evaluate_policy",
    "plan",
    "read_mdp",
    "ucb_vi",
]
