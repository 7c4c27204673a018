"""A Bayesian causal model of a table: the regression of each node on its parents.

A mechanism uses every row that has the node and its parents, and did not intervene on the node.
"""

from collections.abc import Hashable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import networkx as nx
import numpy as np

from multiagentic.models import answers
from multiagentic.models.causal import graphs
from multiagentic.models.causal.graphs import Edge
from multiagentic.models.causal.linear import LinearStack
from multiagentic.models.causal.mechanisms import DIMS, Mechanism, ParameterTable, linear_terms
from multiagentic.models.causal.scm import State
from multiagentic.models.causal.splines import Spline
from multiagentic.models.causal.variables import NodeVariable
from multiagentic.solvers import InputError
from multiagentic.solvers.arrays import Bools, Floats, Ints

FEWEST_ROWS = 5
_BATCH_CELLS = 2**18  # draws × rows at a time, which stay in the processor's cache


@dataclass(frozen=True, eq=False, kw_only=True)
class ModelSpecification:
    """What the user asked for.

    ``defaulted`` has the nodes that are normal only by default, and each of ``interactions`` a node
    and two of its parents.
    """

    graph: Any
    variables: Mapping[Hashable, NodeVariable]
    defaulted: Sequence[Hashable] = ()
    smooth: Sequence[Hashable] = ()
    interactions: Sequence[tuple[Hashable, Hashable, Hashable]] = ()
    hidden: Sequence[Edge] = ()
    group_column: Hashable = None
    group_names: Sequence[Any] = ()

    def group_position(self, label: Any) -> int:
        """The same for 3, 3.0 and " 3 ", and for North and north."""
        spellings = list(map(answers.spelling, self.group_names))
        if answers.spelling(label) not in spellings:
            names = graphs.abridged(self.group_names, 12)
            raise InputError(f"'{label}' is not among the fit's groups ({names})")
        return spellings.index(answers.spelling(label))


class NodeRegressions:
    """``values``, with NaN for a gap, and ``is_intervened`` have a row for each node.

    Attributes
    ----------
    assigned : list
        Nodes that experiments nearly always set. Their own mechanisms are unknown, so ``graph``
        lacks their parents, and they follow the distribution that was assigned.
    hidden : dict
        The slot of each pair's correlation. The first of a pair is never downstream of the second.
    """

    def __init__(
        self,
        specification: ModelSpecification,
        values: Floats,
        is_intervened: Bools,
        groups: Ints | None = None,
    ) -> None:
        self.specification = specification
        self.values = values
        self.is_intervened = is_intervened
        self.row_count = values.shape[1]
        self.groups = np.zeros(self.row_count, dtype=np.int64) if groups is None else groups
        self.nodes = list(specification.graph)
        self.position = {node: i for i, node in enumerate(self.nodes)}
        self.state: State = dict(zip(self.nodes, values, strict=True))
        is_present = ~np.isnan(values)
        is_set = is_present & is_intervened
        is_assigned = (is_present & ~is_intervened).sum(axis=1) < FEWEST_ROWS
        is_assigned &= is_set.sum(axis=1) >= FEWEST_ROWS
        self.assigned = [self.nodes[j] for j in np.flatnonzero(is_assigned)]
        kept = [edge for edge in specification.graph.edges if edge[1] not in self.assigned]
        self.graph = graphs.dag(kept, self.nodes)
        self.order = list(nx.topological_sort(self.graph))
        self.is_usable = np.where(is_assigned[:, None], is_set, is_present & ~is_intervened)
        for cause, effect in self.graph.edges:
            self.is_usable[self.position[effect]] &= is_present[self.position[cause]]
        pairs = [
            (a, b) if self.order.index(a) < self.order.index(b) else (b, a)
            for a, b in specification.hidden
            if a not in self.assigned and b not in self.assigned
        ]
        for first, second in pairs:
            if nx.has_path(self.graph, first, second):  # its noise is then in the second's parents
                i = self.position[first]
                self.is_usable[self.position[second]] &= self.is_usable[i] | is_intervened[i]
        self.parameters = ParameterTable()
        self.mechanisms = self._mechanisms(is_present)
        self.hidden = {
            (a, b): self.parameters.add("noise_correlation", f"{a} ↔ {b}", 1.0) for a, b in pairs
        }
        self.scales = np.array(self.parameters.scales)

    @property
    def is_additive(self) -> bool:
        return all(mechanism.is_normal for mechanism in self.mechanisms.values())

    @property
    def is_linear(self) -> bool:
        """Whether it is linear with normal and independent noise."""
        is_curved = any(one.splines or one.products for one in self.mechanisms.values())
        return self.is_additive and not is_curved and not self.hidden

    def is_conjugate(self, node: Hashable) -> bool:
        mechanism = self.mechanisms[node]
        is_paired = any(node in pair for pair in self.hidden)
        return mechanism.is_normal and not mechanism.varying and not is_paired

    def restrict(self, node: Hashable, intervened: Hashable) -> None:
        """Fit ``node`` only to the rows that intervene on ``intervened``."""
        mechanism = self.mechanisms[node]
        mechanism.rows = mechanism.rows & self.is_intervened[self.position[intervened]]

    def design(self, node: Hashable, rows: Ints) -> list[Floats]:
        """A mechanism's columns at these rows of the table."""
        parents = {parent: self.state[parent][rows] for parent in self.graph.pred[node]}
        return self.mechanisms[node].columns(parents, len(rows))

    def standard_noise(self, node: Hashable, draws: Floats, rows: Ints) -> Floats:
        """Of a normal node, in standard deviations, and NaN in rows that do not show it."""
        mechanism = self.mechanisms[node]
        deviations = mechanism.deviations(draws, self.groups[rows])
        mean = mechanism.predictors(draws, self.design(node, rows), deviations)[:, 0]
        noise = (self.state[node][rows] - mean) / mechanism.extra(draws)[:, 0]
        return np.where(self.is_usable[self.position[node], rows], noise, np.nan)

    def conditional(self, node: Hashable, draws: Floats, rows: Ints) -> tuple[Floats, Floats]:
        """A family's arguments at these rows, given the parents and any earlier shared noise."""
        mechanism = self.mechanisms[node]
        deviations = mechanism.deviations(draws, self.groups[rows])
        eta = mechanism.predictors(draws, self.design(node, rows), deviations)
        extra = mechanism.extra(draws)
        for (first, second), slot in self.hidden.items():
            if second == node:
                shared = self.standard_noise(first, draws, rows)[:, None]
                correlation = np.where(np.isnan(shared), 0, draws[:, slot, None, None])
                eta = eta + extra * correlation * np.nan_to_num(shared)
                extra = extra * np.sqrt(1 - correlation**2)
        return eta, extra

    def log_likelihood(self, node: Hashable, draws: Floats, rows: Ints) -> Floats:
        """For each draw and each of ``rows``, which the node must be able to use."""
        family = self.mechanisms[node].family
        y = family.codes(self.state[node][rows])
        parts = batches(draws, len(rows))
        return np.vstack([family.log_density(y, *self.conditional(node, d, rows)) for d in parts])

    def stack(self, draws: Floats) -> LinearStack:
        """A linear model's draws."""
        intercepts, noise, weights = [], [], {}
        for node, mechanism in self.mechanisms.items():
            level, *slopes = draws[:, mechanism.coefficient_slots[0]].T
            level = level + mechanism.baseline[0]
            for term, slope in zip(mechanism.terms, slopes, strict=True):
                weights[term.parent, node] = slope
                level -= slope * term.centre
            intercepts.append(level)
            noise.append(draws[:, mechanism.extra_slots[0]])
        by_edge = np.array([weights[edge] for edge in self.graph.edges])
        return LinearStack.from_graph(self.graph, by_edge, np.array(intercepts), np.array(noise))

    def _mechanisms(self, is_present: Bools) -> dict[Hashable, Mechanism]:
        specification = self.specification
        observed, terms, splines = {}, {}, {}
        for j, node in enumerate(self.nodes):
            if (count := self.is_usable[j].sum()) < FEWEST_ROWS:
                raise InputError(
                    f"{node!r} needs {FEWEST_ROWS} rows that have it and its parents and did not "
                    f"intervene on it, and has {count}"
                )
            observed[node] = self.values[j, is_present[j]]
            if not np.ptp(observed[node]):
                raise InputError(f"{node!r} never varies; leave it out of the graph")
            variable = specification.variables[node]
            terms[node] = linear_terms(variable, observed[node])
            is_curved = any(effect in specification.smooth for effect in self.graph[node])
            if is_curved and not variable.levels and (spline := Spline.fit(observed[node])):
                splines[node] = spline
        pairs: dict[Hashable, list[Edge]] = {node: [] for node in self.nodes}
        for node, a, b in specification.interactions:
            pairs[node].append((a, b))
        edge_ranks = {edge: i for i, edge in enumerate(self.graph.edges)}
        mechanisms = {}
        for j, node in enumerate(self.nodes):
            parents = self.graph.pred[node]
            curved = parents if node in specification.smooth else ()
            mechanisms[node] = mechanism = Mechanism(
                specification.variables[node],
                observed[node],
                self.is_usable[j],
                [term for parent in parents for term in terms[parent]],
                {parent: splines[parent] for parent in curved if parent in splines},
                pairs[node],
            )
            mechanism.register(self.parameters, edge_ranks)
            if specification.group_names and self._varies_within_groups(node):
                mechanism.pool(self.parameters, self.state, self.groups, specification.group_names)
        return mechanisms

    def _varies_within_groups(self, node: Hashable) -> bool:
        """A property of the group itself has no noise from which to tell a group's deviation."""
        rows = self.is_usable[self.position[node]]
        some_value = np.zeros(len(self.specification.group_names))
        some_value[self.groups[rows]] = self.state[node][rows]
        return bool((self.state[node][rows] != some_value[self.groups[rows]]).any())


def variable_names(regressions: NodeRegressions) -> dict[Hashable, str]:
    """Each node's name in PyMC and ArviZ: its own, unless they forbid that or it is taken."""
    taken = {"node", "edge", "curve", "bend", "row", "chain", "draw", "node_shift", "node_held"}
    taken |= {"node_level", "edge_weight", "edge_bend", "noise_sd", "any_node", "all_nodes"}
    taken |= {word for name in regressions.parameters.slots for word in (name, *DIMS[name])}
    names: dict[Hashable, str] = {}
    for node in regressions.nodes:
        name = str(node).replace("/", "_").replace(":", "_")
        while name in taken:
            name += "_"
        taken.add(name)
        names[node] = name
    return names


def batches(draws: Floats, rows: int) -> Iterator[Floats]:
    """A few draws at a time."""
    size = max(1, _BATCH_CELLS // max(rows, 1))
    for start in range(0, len(draws), size):
        yield draws[start : start + size]
