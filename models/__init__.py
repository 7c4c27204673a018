"""What users describe: games, hypothesis classes, version spaces, causal and decision models."""

from typing import TYPE_CHECKING, Any

from multiagentic.models.causal.linear import LinearSCM
from multiagentic.models.causal.partial import PartialGraph, essential_graph, meek_closure
from multiagentic.models.causal.scm import SCM, AdditiveSCM
from multiagentic.models.choices.person import Person
from multiagentic.models.decisions.markov_game import MarkovGame
from multiagentic.models.decisions.mdp import MDP
from multiagentic.models.games.game import Game
from multiagentic.models.hypotheses.ensemble_space import EnsembleVersionSpace
from multiagentic.models.hypotheses.finite import FiniteClass
from multiagentic.models.hypotheses.finite_space import FiniteVersionSpace
from multiagentic.models.hypotheses.hypothesis_class import Hypothesis, HypothesisClass
from multiagentic.models.hypotheses.linear import LinearClass
from multiagentic.models.hypotheses.linear_space import LinearVersionSpace
from multiagentic.models.hypotheses.noisy_posterior import NormalApproximation
from multiagentic.models.hypotheses.polytope import Polytope
from multiagentic.models.hypotheses.stumps import StumpClass
from multiagentic.models.hypotheses.threshold_space import ThresholdVersionSpace
from multiagentic.models.hypotheses.version_space import VersionSpace

if TYPE_CHECKING:
    from multiagentic.models.hypotheses.pymc_step import BilliardStep

__all__ = [
    "MDP",
    "SCM",
    "AdditiveSCM",
    "BilliardStep",
    "EnsembleVersionSpace",
    "FiniteClass",
    "FiniteVersionSpace",
    "Game",
    "Hypothesis",
    "HypothesisClass",
    "LinearClass",
    "LinearSCM",
    "LinearVersionSpace",
    "MarkovGame",
    "NormalApproximation",
    "PartialGraph",
    "Person",
    "Polytope",
    "StumpClass",
    "ThresholdVersionSpace",
    "VersionSpace",
    "essential_graph",
    "meek_closure",
]

if not TYPE_CHECKING:

    def __getattr__(name: str) -> Any:
        """The step method loads PyMC, so it is imported on first use."""
        if name != "BilliardStep":
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        from multiagentic.models.hypotheses.pymc_step import BilliardStep

        return BilliardStep
