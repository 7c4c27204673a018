"""A note for a game whose start states look like types of follower, which the leader then sees."""

import numpy as np
from scipy.sparse import csgraph

from multiagentic.models.decisions.game_graph import GameGraph, is_repeated
from multiagentic.models.decisions.names import some_names
from multiagentic.payments.profiles import StrategyProfile


def notes_on_seen_types(graph: GameGraph, profile: StrategyProfile) -> list[str]:
    """Start states look like types if they offer the leader the same actions and never meet."""
    starts = np.flatnonzero(graph.unrolled.start)
    leader = graph.leader
    if graph.has_hidden_types or len(starts) == 1 or not leader.has_same_actions(len(starts)):
        return []
    if graph.unrolled.horizon == 1:
        is_alike = graph.follower.has_same_actions(len(starts))
        if is_alike and is_repeated(len(starts), profile.policy, profile.pay):
            return []  # the contract makes no use of what the leader sees
        if is_alike and is_repeated(len(starts), graph.follower.reward):
            return []
        advice = "give their probabilities as the prior, in place of the start"
    else:
        can_act = np.flatnonzero(~graph.stage.is_terminal())
        moves = graph.stage.policy_matrix(np.ones(len(graph.node)))
        links = (moves @ graph.stage.transition_matrix())[can_act][:, can_act]
        if csgraph.connected_components(links, directed=False)[0] < len(starts):
            return []
        advice = "it may earn less than this; only a game of one step can hide them"
    names = some_names(graph.model.states[graph.unrolled.state[starts]].tolist())
    return [
        f"The leader sees which start state it is in ({names}), and may act and pay differently in "
        f"each. If these are types of follower that it cannot tell apart, {advice}."
    ]
