"""Causal effects in a table, and what an optimizer will do to a reward and to its outcome."""

from multiagentic.incentives.agent import Agent
from multiagentic.incentives.effects import Effect
from multiagentic.incentives.environment import simulated_agent
from multiagentic.incentives.evaluation import rank_rewards, reward_hacking
from multiagentic.incentives.files import read_scm
from multiagentic.incentives.fitting import fit_scm, load_fit
from multiagentic.incentives.frontier import reward_frontier
from multiagentic.incentives.hacking import Frontier, Hacking, Ranking
from multiagentic.incentives.leaf_peeling import RewardDiscovery, orient_by_rewards
from multiagentic.incentives.posterior import SCMFit
from multiagentic.incentives.reward_search import RewardSearch, search_rewards
from multiagentic.incentives.rewards import Reward

__all__ = [
    "Agent",
    "Effect",
    "Frontier",
    "Hacking",
    "Ranking",
    "Reward",
    "RewardDiscovery",
    "RewardSearch",
    "SCMFit",
    "fit_scm",
    "load_fit",
    "orient_by_rewards",
    "rank_rewards",
    "read_scm",
    "reward_frontier",
    "reward_hacking",
    "search_rewards",
    "simulated_agent",
]
