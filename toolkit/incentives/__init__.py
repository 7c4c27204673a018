"""What an optimizer will do to a reward, and to the outcome that it stands for."""

from multiagentic.incentives.agent import Agent
from multiagentic.incentives.environment import simulated_agent
from multiagentic.incentives.evaluation import rank_rewards, reward_hacking
from multiagentic.incentives.files import read_scm
from multiagentic.incentives.fitting import fit_scm
from multiagentic.incentives.frontier import reward_frontier
from multiagentic.incentives.hacking import Frontier, Hacking, Ranking
from multiagentic.incentives.leaf_peeling import RewardDiscovery, orient_by_rewards
from multiagentic.incentives.posterior import SCMFit
from multiagentic.incentives.reward_search import RewardSearch, search_rewards
from multiagentic.incentives.rewards import Reward

__all__ = [
    "Agent",
    "Frontier",
    "Hacking",
    "Ranking",
    "Reward",
    "RewardDiscovery",
    "RewardSearch",
    "SCMFit",
    "fit_scm",
    "orient_by_rewards",
    "rank_rewards",
    "read_scm",
    "reward_frontier",
    "reward_hacking",
    "search_rewards",
    "simulated_agent",
]
