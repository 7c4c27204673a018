"""A game with the play and the payments of a contract."""

from typing import Any

import numpy as np

from multiagentic import plots
from multiagentic.models.decisions.board import Board
from multiagentic.models.decisions.ragged import row_indices
from multiagentic.payments.offers import Offer

MOST_NODES, MOST_STEPS, MOST_ENTRIES = 40, 8, 200
_PLAYED, _PAID, _OTHER = plots.COLOURS[0], plots.COLOURS[4], "0.78"


def plot(board: Board, offer: Offer) -> Any:
    stage, steps = board.stage, board.unrolled.horizon
    is_small = (
        stage.n_states <= MOST_NODES
        and steps <= MOST_STEPS
        and len(stage.next_state) <= MOST_ENTRIES
    )
    return (_graph if is_small else _by_step)(board, offer)


def _graph(board: Board, offer: Offer) -> Any:
    stage, step, pair = board.stage, board.unrolled.step, row_indices(board.stage.entry_offsets)
    tallest = np.bincount(step).max()
    drawing, (axes,) = plots.figure(size=(3 + 2.3 * step[-1], 2.4 + 0.75 * tallest))
    source, heights = board.node[pair], np.zeros(stage.n_states)
    for moment in range(step[-1] + 1):  # each node lies near those that lead to it
        nodes = np.flatnonzero(step == moment)
        pull = [heights[source[stage.next_state == node]].mean() if moment else 0 for node in nodes]
        order = nodes[np.argsort(np.negative(pull), kind="stable")]
        heights[order] = 1 - (np.arange(len(nodes)) + 0.5) / len(nodes)
    for a, b in np.unique(np.c_[source, stage.next_state], axis=0):
        entries = np.flatnonzero((source == a) & (stage.next_state == b))
        flow = offer.visits[pair[entries]] @ stage.probability[entries]
        is_paid = flow > 0 and (offer.pay * offer.visits)[pair[entries]].any()
        colour = _PAID if is_paid else _PLAYED if flow else _OTHER
        width = 0.8 + 3.2 * flow
        axes.plot(step[[a, b]], heights[[a, b]], color=colour, lw=width, zorder=1 + (flow > 0))
    for node in range(stage.n_states):
        name = plots.plain(board.model.states[board.unrolled.state[node]], longest=20)
        is_reached = (
            offer.visits[pair][stage.next_state == node].any() or board.unrolled.start[node] > 0
        )
        ink = "black" if is_reached else "0.45"
        box = {"boxstyle": "round,pad=0.35", "facecolor": "white", "edgecolor": ink}
        text = "\n".join([name, *_actions(board, offer, node)])
        where = step[node], heights[node]
        axes.text(*where, text, ha="center", va="center", color=ink, fontsize=8, bbox=box)
    for colour, name in (
        (_PLAYED, "played"),
        (_PAID, "played and paid for"),
        (_OTHER, "not played"),
    ):
        axes.plot([], [], color=colour, linewidth=2.5, label=name)
    axes.legend(frameon=False, ncols=3, loc="upper center", bbox_to_anchor=(0.5, 0))
    title = f"The leader (L) nets {offer.value:.6g} and pays the follower (F) {offer.spent:.6g}"
    axes.set(xlim=(-0.45, step[-1] + 0.45), ylim=(0, 1), title=title)
    axes.set_axis_off()
    return drawing


def _actions(board: Board, offer: Offer, node: int) -> list[str]:
    lines = []
    for side, weights in ((board.leader, offer.policy), (board.follower, offer.response)):
        options = np.flatnonzero((side.node == node) & (weights > 0.005) & side.has_choice)
        for option in options[:3]:
            name = plots.plain(side.names[side.action[option]], longest=18)
            share = f" {weights[option]:.0%}" * int(weights[option] < 0.995)
            lines.append(f"{side.title[0].upper()}: {name}{share}")
    most = offer.pay[board.node == node].max(initial=0)
    return lines + [f"pay {most:.4g}"] * bool(most)


def _by_step(board: Board, offer: Offer) -> Any:
    drawing, (axes,) = plots.figure(size=(6.5, 4.2))
    step = board.unrolled.step[board.node]
    for name, amounts in (
        ("leader's reward", board.leader.reward),
        ("follower's reward", board.follower.reward),
        ("payment", offer.pay),
    ):
        means = np.bincount(step, offer.visits * amounts)
        axes.plot(board.model.step_label(np.arange(len(means))), means, ".-", label=name)
    axes.xaxis.get_major_locator().set_params(integer=True)
    axes.set(xlabel="step", ylabel="expected amount", title=f"The leader nets {offer.value:.6g}")
    axes.legend(frameon=False)
    return drawing
