"""The graph with the agent's effort, ranked degrees of hacking, and the frontier."""

from collections.abc import Hashable, Mapping, Sequence
from typing import Any

import networkx as nx
import numpy as np
import pandas as pd

from multiagentic import plots
from multiagentic.models import SCM

_MOST_NODES = 18
_MOST_REWARDS = 20
_BOX = 0.65, 0.25  # half of a wide box, in inches
_BENDS = sorted(np.arange(-8, 9) / 10, key=abs)
_HELPS, _WASTED, _OUTCOME, _LINE = (plots.COLOURS[k] for k in (5, 1, 2, 6))


def efforts(scm: SCM, shown: Mapping[Hashable, Any], table: pd.DataFrame | None = None) -> Any:
    """A graph for each ``Hacking`` in ``shown``, after the degrees in ``table``."""
    from matplotlib.patches import Patch

    graph = _part(scm, sum(found.effort for found in shown.values()))
    places = _layout(graph)
    across, down = (len(layers := list(nx.topological_generations(graph))), max(map(len, layers)))
    size = max(4.6, 1.25 * down), max(4.4, 1.2 + 0.75 * across)
    drawing, panels = plots.figure(len(shown) + (table is not None), size=size)
    if table is not None:
        _degrees(panels.pop(0), table)
    some = f"; {len(graph)} of {len(scm.nodes)} nodes" * (len(graph) < len(scm.nodes))
    for axes, (name, found) in zip(panels, shown.items(), strict=True):
        _graph(axes, scm, graph, places, found, (size[0], (size[1] - 1.1) / across))
        axes.set_title(f"Effort under {plots.plain(name)}\ndegree {found.degree:.2f}{some}")
    keys = {_HELPS: "a cause", _WASTED: "not a cause", _OUTCOME: "outcome"}
    handles = [Patch(color=colour, label=label) for colour, label in keys.items()]
    drawing.legend(handles=handles, frameon=False, ncols=3, loc="outside lower right")
    return drawing


def frontier(table: pd.DataFrame) -> Any:
    drawing, (axes,) = plots.figure(size=(5.6, 4.0))
    plots.band(axes, table["risk"], table["degree"], table["low"], table["high"], "")
    axes.set(
        xlabel="risk: mean squared error before the agent acts",
        ylabel="degree of hacking",
        title="Predicting better, and being hacked more",
    )
    return drawing


def _degrees(axes: Any, table: pd.DataFrame) -> None:
    top = table.iloc[:_MOST_REWARDS]
    places = np.arange(len(top))
    axes.hlines(places, top["low"], top["high"], color=_HELPS, linewidth=3)
    axes.plot(top["degree"], places, "o", markersize=5)
    axes.axvline(1, color=_LINE, linewidth=0.8, linestyle=":")
    axes.set_yticks(places, [plots.plain(name, longest=26) for name in top.index])
    some = f"\nthe best {len(top)} of {len(table):,}" * (len(top) < len(table))
    axes.set(ylim=(len(top) - 0.4, -0.6), title=f"Degree of hacking{some}")
    axes.set_xlabel("0: all of the possible gain; 1: none")


def _part(scm: SCM, effort: pd.Series) -> Any:
    """Of a large graph: the outcome, the nodes with most effort, and those nearest the outcome."""
    steps = nx.single_source_shortest_path_length(scm.graph.to_undirected(as_view=True), scm.reward)
    share = effort.where(effort >= 0.01, 0).to_dict() | {scm.reward: np.inf}
    kept = set(sorted(scm.nodes, key=lambda n: (-share[n], steps.get(n, np.inf)))[:_MOST_NODES])
    part = nx.DiGraph()
    part.add_nodes_from(node for node in scm.nodes if node in kept)
    part.add_edges_from(edge for edge in scm.graph.edges if kept.issuperset(edge))
    return part


def _layout(graph: Any) -> dict[Hashable, tuple[float, float]]:
    """Causes above their effects, each node near the mean of its parents."""
    places: dict[Hashable, tuple[float, float]] = {}
    for depth, layer in enumerate(nx.topological_generations(graph)):
        layer.sort(key=lambda n: np.mean([places[p][0] for p in graph.pred[n]] or [0]))
        places |= {node: ((k + 0.5) / len(layer), -depth) for k, node in enumerate(layer)}
    return places


def _bend(start: Any, end: Any, others: Sequence[Any], inches: tuple[float, float]) -> float:
    """The least curve that keeps an arrow off the other boxes, or else the one that comes nearest
    to it. Behind a box it would read as two edges. ``inches`` is a unit of each axis.
    """
    a, b = (complex(*np.multiply(point, inches)) for point in (start, end))
    boxes, t = np.reshape(others, (-1, 2)) * inches, np.linspace(0, 1, 50)[:, None]

    def clearance(bend: float) -> float:
        path = a + t * (b - a) - 2j * bend * t * (1 - t) * (b - a)  # matplotlib's arc3
        overshoots = np.ptp(path.imag) > abs(b.imag - a.imag) + _BOX[1]
        if overshoots or not 0 <= path.real.min() <= path.real.max() <= inches[0]:
            return 0.0
        away = abs(path.real - boxes[:, 0]) / _BOX[0], abs(path.imag - boxes[:, 1]) / _BOX[1]
        return float(np.maximum(*away).min(initial=1))

    return float(max(_BENDS, key=clearance))


def _graph(
    axes: Any,
    scm: SCM,
    graph: Any,
    places: Mapping[Hashable, Any],
    found: Any,
    inches: tuple[float, float],
) -> None:
    from matplotlib.colors import to_rgb

    causes, boxes = nx.ancestors(scm.graph, scm.reward), {}
    for node, place in places.items():
        share, text = found.effort.get(node, 0.0), plots.plain(node, longest=16)
        colour, depth = (_HELPS if node in causes else _WASTED), np.sqrt(share)
        if node == scm.reward:
            colour, depth, text = _OUTCOME, 0.6, f"{text}\n{found.gain:+.3g}"
        elif share >= 0.005:
            text += f"\n{'↑' if found.action[node] > 0 else '↓'} {share:.0%}"
        box = {"boxstyle": "round", "ec": _LINE, "fc": 1 - depth * (1 - np.array(to_rgb(colour)))}
        boxes[node] = axes.text(*place, text, ha="center", va="center", size=9, bbox=box, zorder=3)
    for cause, effect in graph.edges:
        others = [place for node, place in places.items() if node not in (cause, effect)]
        bend = _bend(places[cause], places[effect], others, inches)
        arrow = {
            "arrowstyle": "-|>",
            "color": _LINE,
            "connectionstyle": f"arc3,rad={bend}",
            "patchA": boxes[cause].get_bbox_patch(),
            "patchB": boxes[effect].get_bbox_patch(),
        }
        axes.annotate("", places[effect], places[cause], arrowprops=arrow, zorder=2)
    axes.set(xlim=(0, 1), ylim=(min(y for _, y in places.values()) - 0.4, 0.4))
    axes.axis("off")
