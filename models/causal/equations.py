"""The regression of each node on its parents, reduced to statistics that no longer grow with rows.

A node is its column's mean, plus ``node_level``, plus ``edge_weight`` times each centred parent,
plus ``edge_bend`` times the spline of each curved parent, plus normal noise of size ``noise_sd``.
A row that intervened on a node says nothing of that node's equation, and counts for all others.
"""

import functools
from collections.abc import Collection, Hashable, Mapping
from typing import Any

import numpy as np

from multiagentic.models.causal.linear import LinearDraws, LinearSCM
from multiagentic.models.causal.scm import SCM, AdditiveSCM
from multiagentic.models.causal.splines import BENDS, Spline
from multiagentic.solvers import InputError
from multiagentic.solvers.arrays import Bools, Floats

DIMS = {
    "node_level": ("node",),
    "edge_weight": ("edge",),
    "edge_bend": ("curve", "bend"),
    "noise_sd": ("node",),
}
_FEWEST_ROWS = 5
_MOST_CELLS = 10**8
_LEAST_NOISE = 1e-6  # of a column's spread; an exact identity would have no proper posterior


class Equations:
    """``values`` and ``held`` (whether it was intervened on) have a row for each node."""

    def __init__(self, graph: Any, values: Floats, held: Bools, smooth: Collection[Any]) -> None:
        self.graph, self.values, self.held = graph, values, held
        self.nodes, self.counts = list(graph), (~held).sum(axis=1)
        self.place = {node: i for i, node in enumerate(graph)}
        for node, column, count in zip(graph, values, self.counts, strict=True):
            if count < _FEWEST_ROWS:
                raise InputError(
                    f"{node!r} needs {_FEWEST_ROWS} complete rows that did not intervene on it, "
                    f"and has {count}"
                )
            if not np.ptp(column):
                raise InputError(f"{node!r} never varies; leave it out of the graph")
        self.centres, self.spreads = values.mean(axis=1), values.std(axis=1)
        self.edges = {edge: i for i, edge in enumerate(graph.edges)}
        bent = {cause for cause, effect in self.edges if effect in smooth}
        self.splines = {n: s for n in bent if (s := Spline.of(values[self.place[n]]))}
        curved = (edge for edge in self.edges if edge[0] in self.splines and edge[1] in smooth)
        self.curves = {edge: i for i, edge in enumerate(curved)}
        spread = dict(zip(graph, self.spreads, strict=True))
        scales = {
            "node_level": 2.5 * self.spreads,
            "edge_weight": np.array([2.5 * spread[b] / spread[a] for a, b in self.edges]),
            "edge_bend": np.array([[0.5 * spread[b]] * BENDS for _, b in self.curves]),
        }
        self.scales = {name: s for name, s in scales.items() if s.size} | {"noise_sd": self.spreads}
        self._reduce()

    def mean(self, node: Hashable, draw: Mapping[str, Any], parents: Mapping[Any, Any]) -> Any:
        """A node's mean given its parents, for arrays or PyTensor variables."""
        total = self.centres[self.place[node]] + draw["node_level"][self.place[node]]
        for parent in self.graph.pred[node]:
            centred = parents[parent] - self.centres[self.place[parent]]
            total = total + draw["edge_weight"][self.edges[parent, node]] * centred
            if (curve := self.curves.get((parent, node))) is not None:
                bends = draw["edge_bend"][curve]
                total = total + self.splines[parent].curve(parents[parent], bends)
        return total

    def stack(self, draws: Mapping[str, Floats]) -> LinearDraws:
        """The linear parts of ``draws``, whose first axis is the draw."""
        intercepts = (self.centres + draws["node_level"]).T.copy()
        weights = draws["edge_weight"].T.copy()
        for (cause, effect), row in zip(self.edges, weights, strict=True):
            intercepts[self.place[effect]] -= row * self.centres[self.place[cause]]
        return LinearDraws.on(self.graph, weights, intercepts, draws["noise_sd"].T.copy())

    def scm(self, draw: Mapping[str, Floats], reward: Hashable) -> SCM:
        noise = dict(zip(self.nodes, draw["noise_sd"], strict=True))
        if self.curves:
            means = {node: functools.partial(self.mean, node, draw) for node in self.nodes}
            return AdditiveSCM(self.graph, means, noise=noise, reward=reward)
        levels = self.stack({name: one[None] for name, one in draw.items()}).intercepts[:, 0]
        return LinearSCM(
            dict(zip(self.edges, draw["edge_weight"], strict=True)),
            noise=noise,
            reward=reward,
            intercepts=dict(zip(self.nodes, levels, strict=True)),
            nodes=self.nodes,
        )

    def sweep(self, noise: Floats, rng: np.random.Generator) -> dict[str, Floats]:
        """One Gibbs sweep of all nodes under the default priors.

        Along the design's singular vectors the coefficients are independent normals. The noise is
        then proposed from its likelihood, and accepted by its half-normal prior.
        """
        variance = (noise / self.spreads) ** 2
        precision = 1 + self.singular**2 / variance[:, None]
        turned = self.singular * self.fitted / variance[:, None] / precision
        turned += rng.standard_normal(turned.shape) / np.sqrt(precision)
        squares = self.rest + ((self.fitted - self.singular * turned) ** 2).sum(axis=1)
        offered = squares / rng.chisquare(self.counts - 1)
        taken = rng.standard_exponential(len(noise)) > (offered - variance) / 2
        flat = np.empty(self.slots.max() + 1)
        flat[self.slots] = (turned[:, None] @ self.turns)[:, 0]
        draw, start = {"noise_sd": np.sqrt(np.where(taken, offered, variance)) * self.spreads}, 0
        for name, scale in list(self.scales.items())[:-1]:
            draw[name] = flat[start : start + scale.size].reshape(scale.shape) * scale
            start += scale.size
        return draw

    def _reduce(self) -> None:
        """In units of the priors and of each node's spread, with z the coefficients in ``slots``,
        a node's sum of squares is ``rest + |fitted - singular * (turns @ z)|²``.
        """
        scales = np.concatenate([scale.ravel() for scale in list(self.scales.values())[:-1]])
        n, first_bend = len(self.nodes), len(self.nodes) + len(self.edges)
        width = max(
            1 + sum(1 + BENDS * ((parent, node) in self.curves) for parent in parents)
            for node, parents in self.graph.pred.items()
        )
        if n * width**2 > _MOST_CELLS:
            raise InputError(
                f"{n:,} nodes with up to {width:,} coefficients each are past the limit: nodes × "
                f"coefficients² can be {_MOST_CELLS:,}"
            )
        self.slots = np.full((n, width), len(scales))  # padding shares one spare slot
        self.singular, self.fitted = np.zeros((2, n, width))
        self.turns, self.rest = np.zeros((n, width, width)), np.zeros(n)
        for j, node in enumerate(self.nodes):
            free = ~self.held[j]
            slots, columns = [j], [np.ones(self.counts[j])]
            for parent in self.graph.pred[node]:
                values = self.values[self.place[parent], free]
                slots.append(n + self.edges[parent, node])
                columns.append(values - self.centres[self.place[parent]])
                if (curve := self.curves.get((parent, node))) is not None:
                    slots.extend(first_bend + BENDS * curve + np.arange(BENDS))
                    columns.extend(self.splines[parent].basis(values).T)
            design, k = np.array(columns).T * scales[slots] / self.spreads[j], len(slots)
            y = (self.values[j, free] - self.centres[j]) / self.spreads[j]
            left, singular, turns = np.linalg.svd(design, full_matrices=len(y) < k)
            self.slots[j, :k], self.turns[j, :k, :k] = slots, turns
            self.singular[j, : len(singular)] = singular
            self.fitted[j, : len(singular)] = left.T @ y
            self.rest[j] = max(np.sum((y - left @ (left.T @ y)) ** 2), len(y) * _LEAST_NOISE**2)
