"""Rewards and policies from the behaviour of many imperfect demonstrators."""

from multiagentic.irl.arms import choice_probabilities
from multiagentic.irl.bandit import BanditFit, inverse_bandit
from multiagentic.irl.discrete_choice import ChoiceFit, fit_choices
from multiagentic.irl.fitting import feature_expectations, inverse_rl
from multiagentic.irl.imitation import Imitation
from multiagentic.irl.mixture import Mixture, demonstrations_needed, uniform_mixture
from multiagentic.irl.posterior import BanditPosterior
from multiagentic.irl.reward_fit import RewardFit
from multiagentic.irl.reward_posterior import RewardPosterior

__all__ = [
    "BanditFit",
    "BanditPosterior",
    "ChoiceFit",
    "Imitation",
    "Mixture",
    "RewardFit",
    "RewardPosterior",
    "choice_probabilities",
    "demonstrations_needed",
    "feature_expectations",
    "fit_choices",
    "inverse_bandit",
    "inverse_rl",
    "uniform_mixture",
]
