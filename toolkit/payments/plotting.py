"""A game with the play and the payments of a contract."""

from typing import TYPE_CHECKING

import numpy as np

from multiagentic import plots
from multiagentic.models.decisions.game_graph import GameGraph
from multiagentic.models.decisions.ragged import row_indices
from multiagentic.payments.profiles import StrategyProfile

if TYPE_CHECKING:
    from matplotlib.figure import Figure

MOST_NODES, MOST_STEPS, MOST_ENTRIES = 40, 8, 200
_PLAYED = plots.COLOURS[0]
_PAID = plots.COLOURS[4]
_OTHER = "0.78"


def plot(graph: GameGraph, profile: StrategyProfile, ax: "plots.AxesLike | None") -> "Figure":
    stage, steps = graph.stage, graph.unrolled.horizon
    is_small = (
        stage.n_states <= MOST_NODES
        and steps <= MOST_STEPS
        and len(stage.next_state) <= MOST_ENTRIES
    )
    return _plot_graph(graph, profile, ax) if is_small else _plot_by_step(graph, profile, ax)


def _plot_graph(
    graph: GameGraph, profile: StrategyProfile, ax: "plots.AxesLike | None"
) -> "Figure":
    stage, step = graph.stage, graph.unrolled.step
    pair = row_indices(stage.entry_offsets)
    tallest = np.bincount(step).max()
    drawing, (axes,) = plots.figure(size=(3 + 2.3 * step[-1], 2.4 + 0.75 * tallest), ax=ax)
    source = graph.node[pair]
    heights = np.zeros(stage.n_states)
    for moment in range(step[-1] + 1):  # each node lies near those that lead to it
        nodes = np.flatnonzero(step == moment)
        parent_heights = [
            heights[source[stage.next_state == node]].mean() if moment else 0 for node in nodes
        ]
        order = nodes[np.argsort(np.negative(parent_heights), kind="stable")]
        heights[order] = 1 - (np.arange(len(nodes)) + 0.5) / len(nodes)
    for tail, head in np.unique(np.c_[source, stage.next_state], axis=0):
        entries = np.flatnonzero((source == tail) & (stage.next_state == head))
        flow = profile.occupancy[pair[entries]] @ stage.probability[entries]
        is_paid = flow > 0 and (profile.pay * profile.occupancy)[pair[entries]].any()
        colour = _PAID if is_paid else _PLAYED if flow else _OTHER
        width = 0.8 + 3.2 * flow
        axes.plot(
            step[[tail, head]], heights[[tail, head]], color=colour, lw=width, zorder=1 + (flow > 0)
        )
    for node in range(stage.n_states):
        name = plots.plain(graph.model.states[graph.unrolled.state[node]], longest=20)
        is_reached = (
            profile.occupancy[pair][stage.next_state == node].any()
            or graph.unrolled.start[node] > 0
        )
        ink = "black" if is_reached else "0.45"
        box = {"boxstyle": "round,pad=0.35", "facecolor": "white", "edgecolor": ink}
        text = "\n".join([name, *_action_labels(graph, profile, node)])
        where = step[node], heights[node]
        axes.text(*where, text, ha="center", va="center", color=ink, fontsize=8, bbox=box)
    for colour, name in (
        (_PLAYED, "played"),
        (_PAID, "played and paid for"),
        (_OTHER, "not played"),
    ):
        axes.plot([], [], color=colour, linewidth=2.5, label=name)
    axes.legend(frameon=False, ncols=3, loc="upper center", bbox_to_anchor=(0.5, 0))
    title = f"The leader (L) nets {profile.value:.6g} and pays the follower (F) {profile.spent:.6g}"
    axes.set(xlim=(-0.45, step[-1] + 0.45), ylim=(0, 1), title=title)
    axes.set_axis_off()
    return drawing


def _action_labels(graph: GameGraph, profile: StrategyProfile, node: int) -> list[str]:
    lines = []
    for player, probabilities in (
        (graph.leader, profile.policy),
        (graph.follower, profile.response),
    ):
        moves = np.flatnonzero((player.node == node) & (probabilities > 0.005) & player.has_choice)
        for move in moves[:3]:
            name = plots.plain(player.names[player.action[move]], longest=18)
            share = f" {probabilities[move]:.0%}" if probabilities[move] < 0.995 else ""
            lines.append(f"{player.title[0].upper()}: {name}{share}")
    largest_payment = profile.pay[graph.node == node].max(initial=0)
    if largest_payment:
        lines.append(f"pay {largest_payment:.4g}")
    return lines


def _plot_by_step(
    graph: GameGraph, profile: StrategyProfile, ax: "plots.AxesLike | None"
) -> "Figure":
    drawing, (axes,) = plots.figure(size=(6.5, 4.2), ax=ax)
    step = graph.unrolled.step[graph.node]
    for name, amounts in (
        ("leader's reward", graph.leader.reward),
        ("follower's reward", graph.follower.reward),
        ("payment", profile.pay),
    ):
        means = np.bincount(step, profile.occupancy * amounts)
        axes.plot(graph.model.step_label(np.arange(len(means))), means, ".-", label=name)
    axes.xaxis.get_major_locator().set_params(integer=True)
    axes.set(xlabel="step", ylabel="expected amount", title=f"The leader nets {profile.value:.6g}")
    axes.legend(frameon=False)
    return drawing
