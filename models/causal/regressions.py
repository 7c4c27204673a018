"""The regression of each node on its parents, reduced to statistics that no longer grow with rows.

A node is its column's mean, plus ``node_level``, plus ``edge_weight`` times each centred parent,
plus ``edge_bend`` times the spline of each curved parent, plus normal noise of size ``noise_sd``.
A row that intervened on a node says nothing of that node's equation, and counts for all others.
"""

import functools
from collections.abc import Collection, Hashable, Mapping
from typing import Any

import numpy as np

from multiagentic.models.causal.linear import LinearSCM, LinearStack
from multiagentic.models.causal.scm import SCM, AdditiveSCM
from multiagentic.models.causal.splines import BASIS_SIZE, Spline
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


class NodeRegressions:
    """``values`` and ``is_intervened`` have a row for each node."""

    def __init__(
        self, graph: Any, values: Floats, is_intervened: Bools, smooth: Collection[Any]
    ) -> None:
        self.graph = graph
        self.values = values
        self.is_intervened = is_intervened
        self.nodes = list(graph)
        self.counts = (~is_intervened).sum(axis=1)
        self.position = {node: i for i, node in enumerate(graph)}
        for node, column, count in zip(graph, values, self.counts, strict=True):
            if count < _FEWEST_ROWS:
                raise InputError(
                    f"{node!r} needs {_FEWEST_ROWS} complete rows that did not intervene on it, "
                    f"and has {count}"
                )
            if not np.ptp(column):
                raise InputError(f"{node!r} never varies; leave it out of the graph")
        self.means = values.mean(axis=1)
        self.stds = values.std(axis=1)
        self.edges = {edge: i for i, edge in enumerate(graph.edges)}
        self.splines = {}
        for cause in {cause for cause, effect in self.edges if effect in smooth}:
            spline = Spline.fit(values[self.position[cause]])
            if spline:
                self.splines[cause] = spline
        curved = (edge for edge in self.edges if edge[0] in self.splines and edge[1] in smooth)
        self.curves = {edge: i for i, edge in enumerate(curved)}
        spread = dict(zip(graph, self.stds, strict=True))
        scales = {
            "node_level": 2.5 * self.stds,
            "edge_weight": np.array([2.5 * spread[b] / spread[a] for a, b in self.edges]),
            "edge_bend": np.array([[0.5 * spread[b]] * BASIS_SIZE for _, b in self.curves]),
        }
        self.scales = {name: s for name, s in scales.items() if s.size} | {"noise_sd": self.stds}
        self._reduce()

    def mean(self, node: Hashable, draw: Mapping[str, Any], parents: Mapping[Any, Any]) -> Any:
        """A node's mean given its parents, for arrays or PyTensor variables."""
        total = self.means[self.position[node]] + draw["node_level"][self.position[node]]
        for parent in self.graph.pred[node]:
            centred = parents[parent] - self.means[self.position[parent]]
            total = total + draw["edge_weight"][self.edges[parent, node]] * centred
            if (parent, node) in self.curves:
                coefficients = draw["edge_bend"][self.curves[parent, node]]
                total = total + self.splines[parent].curve(parents[parent], coefficients)
        return total

    def stack(self, draws: Mapping[str, Floats]) -> LinearStack:
        """The linear parts of ``draws``, whose first axis is the draw."""
        intercepts = (self.means + draws["node_level"]).T.copy()
        weights = draws["edge_weight"].T.copy()
        for (cause, effect), row in zip(self.edges, weights, strict=True):
            intercepts[self.position[effect]] -= row * self.means[self.position[cause]]
        return LinearStack.from_graph(self.graph, weights, intercepts, draws["noise_sd"].T.copy())

    def scm(self, draw: Mapping[str, Floats], reward: Hashable) -> SCM:
        noise = dict(zip(self.nodes, draw["noise_sd"], strict=True))
        if self.curves:
            mechanisms = {node: functools.partial(self.mean, node, draw) for node in self.nodes}
            return AdditiveSCM(self.graph, mechanisms, noise=noise, reward=reward)
        levels = self.stack({name: one[None] for name, one in draw.items()}).intercepts[:, 0]
        return LinearSCM(
            dict(zip(self.edges, draw["edge_weight"], strict=True)),
            noise=noise,
            reward=reward,
            intercepts=dict(zip(self.nodes, levels, strict=True)),
            nodes=self.nodes,
        )

    def gibbs_sweep(self, noise: Floats, rng: np.random.Generator) -> dict[str, Floats]:
        """One Gibbs sweep of all nodes under the default priors.

        Along the design's singular vectors the coefficients are independent normals. The noise is
        then proposed from its likelihood, and accepted by its half-normal prior.
        """
        variance = (noise / self.stds) ** 2
        precision = 1 + self.singular_values**2 / variance[:, None]
        rotated = self.singular_values * self.projections / variance[:, None] / precision
        rotated += rng.standard_normal(rotated.shape) / np.sqrt(precision)
        squares = self.least_squared_error + (
            (self.projections - self.singular_values * rotated) ** 2
        ).sum(axis=1)
        proposed = squares / rng.chisquare(self.counts - 1)
        is_accepted = rng.standard_exponential(len(noise)) > (proposed - variance) / 2
        flat = np.empty(self.slots.max() + 1)
        flat[self.slots] = (rotated[:, None] @ self.right_vectors)[:, 0]
        draw = {"noise_sd": np.sqrt(np.where(is_accepted, proposed, variance)) * self.stds}
        start = 0
        for name, scale in list(self.scales.items())[:-1]:
            draw[name] = flat[start : start + scale.size].reshape(scale.shape) * scale
            start += scale.size
        return draw

    def _reduce(self) -> None:
        """Reduce the rows to each design's singular value decomposition.

        In units of the priors and of each node's standard deviation, with z the coefficients in
        ``slots``, a node's sum of squared errors is
        ``least_squared_error + |projections - singular_values * (right_vectors @ z)|²``.
        """
        scales = np.concatenate([scale.ravel() for scale in list(self.scales.values())[:-1]])
        n = len(self.nodes)
        first_spline_slot = n + len(self.edges)
        width = max(
            1 + sum(1 + BASIS_SIZE if (parent, node) in self.curves else 1 for parent in parents)
            for node, parents in self.graph.pred.items()
        )
        if n * width**2 > _MOST_CELLS:
            raise InputError(
                f"{n:,} nodes with up to {width:,} coefficients each are past the limit: nodes × "
                f"coefficients² can be {_MOST_CELLS:,}"
            )
        self.slots = np.full((n, width), len(scales))  # padding shares one spare slot
        self.singular_values, self.projections = np.zeros((2, n, width))
        self.right_vectors = np.zeros((n, width, width))
        self.least_squared_error = np.zeros(n)
        for j, node in enumerate(self.nodes):
            is_natural = ~self.is_intervened[j]
            slots = [j]
            columns = [np.ones(self.counts[j])]
            for parent in self.graph.pred[node]:
                values = self.values[self.position[parent], is_natural]
                slots.append(n + self.edges[parent, node])
                columns.append(values - self.means[self.position[parent]])
                if (parent, node) in self.curves:
                    curve = self.curves[parent, node]
                    slots.extend(first_spline_slot + BASIS_SIZE * curve + np.arange(BASIS_SIZE))
                    columns.extend(self.splines[parent].basis(values).T)
            design = np.array(columns).T * scales[slots] / self.stds[j]
            k = len(slots)
            y = (self.values[j, is_natural] - self.means[j]) / self.stds[j]
            left, singular_values, right_vectors = np.linalg.svd(design, full_matrices=len(y) < k)
            self.slots[j, :k] = slots
            self.right_vectors[j, :k, :k] = right_vectors
            self.singular_values[j, : len(singular_values)] = singular_values
            self.projections[j, : len(singular_values)] = left.T @ y
            self.least_squared_error[j] = max(
                np.sum((y - left @ (left.T @ y)) ** 2), len(y) * _LEAST_NOISE**2
            )
