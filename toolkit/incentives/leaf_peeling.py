"""Orient a skeleton by deploying rewards (Algorithm 10).

Paid a node's residual on its neighbours, an agent moves that node alone if it is a leaf. Leaves are
peeled off one by one. A non-leaf can pass too, when the agent's moves cancel or the rows are too
few. So a leaf's neighbours must also screen it from the rest in the baseline, and in the finished
graph an episode must refute the reversal of each edge that the baseline cannot orient. Where the
responses are tied or weak, the baseline must also rule out any other set of v-structures.
"""

import functools
import itertools
from collections.abc import Collection, Hashable, Mapping
from dataclasses import dataclass
from typing import Any

import networkx as nx
import numpy as np
import pandas as pd
from scipy import special, stats

from multiagentic.incentives.baseline import MOST_NEIGHBOURS, Baseline, subsets
from multiagentic.incentives.environment import Environment, SampleMoments, observe
from multiagentic.models.causal import graphs
from multiagentic.models.causal.graphs import Edge
from multiagentic.solvers import arrays
from multiagentic.solvers.frames import accepts_polars
from multiagentic.solvers.results import Result

_Triple = tuple[Hashable, Hashable, Hashable]  # a path whose ends are not joined
_ROUNDING = 1e-8  # rounding, in exact means
_CAUSES = (
    "No edge is trusted: the skeleton or the form of the regressions may be wrong, a node fixed, "
    "costs tied with the noise, or rows too few."
)


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class RewardDiscovery(Result):
    """The arrows that deploying rewards has shown.

    Attributes
    ----------
    edges : tuple of pairs
        The (cause, effect) pairs that were established.
    undecided : tuple of pairs
        The skeleton's other edges.
    episodes : int
        How many rewards were deployed.
    notes : tuple of str
        Why any edges are undecided.
    """

    edges: tuple[Edge, ...]
    undecided: tuple[Edge, ...]
    episodes: int
    notes: tuple[str, ...]

    def describe(self) -> str:
        pairs = [f"{a} → {b}" for a, b in self.edges] + [f"{a} – {b}" for a, b in self.undecided]
        return (
            f"After {self.episodes} episodes: {', '.join(pairs)}\n"
            "This assumes a correct skeleton, additive noise and no hidden cause."
        )

    def _details(self) -> dict[str, Any]:
        return {
            "edges": [[str(a), str(b)] for a, b in self.edges],
            "undecided": [[str(a), str(b)] for a, b in self.undecided],
            "episodes": self.episodes,
        }


@accepts_polars
def orient_by_rewards(
    environment: Environment,
    baseline: pd.DataFrame | tuple[pd.Series, pd.DataFrame],
    *,
    skeleton: graphs.GraphLike | None = None,
    reward: Hashable = "R",
    smooth: bool = False,
    alpha: float = 0.05,
) -> RewardDiscovery:
    """Orient a skeleton from how an agent responds to rewards (Algorithm 10 of [1]_).

    Parameters
    ----------
    environment : callable
        It deploys a `Reward`, and returns a DataFrame of rows or exact means by node.
    baseline : DataFrame or (Series, DataFrame)
        Rows from before any reward, or their exact means and covariance.
    skeleton : pairs or graph, optional
        The edges to orient. By default pgmpy's PC algorithm finds them.
    reward : hashable, default "R"
        The outcome, on which the agent cannot act.
    smooth : bool, default False
        Whether to regress on splines.
    alpha : float, default 0.05
        On rows, the family-wise error rate: the probability that any test sees a shift or a
        dependence that is not there.

    Returns
    -------
    RewardDiscovery
        The arrows, and the edges that the responses do not settle.

    References
    ----------
    .. [1] Yan, "Machine Learning for Our Multi-agentic World", chapter 4.

    Examples
    --------
    >>> from multiagentic import LinearSCM, simulated_agent
    >>> scm = LinearSCM({("skill", "R"): 1, ("R", "rating"): 1})
    >>> baseline = scm.mean(), scm.covariance()
    >>> orient_by_rewards(simulated_agent(scm), baseline, skeleton=scm.graph).edges
    (('skill', 'R'), ('R', 'rating'))
    """
    before = Baseline(baseline, skeleton, smooth)
    graphs.require_nodes([reward], before.skeleton, "reward")
    tests = _EpisodeTests(environment, before, reward, arrays.share(alpha, "alpha"))
    graph, order = tests.peel()
    edges: list[Edge] = []
    if len(order) < len(graph):
        rest = ", ".join(str(node) for node in graph if node not in order)
        notes = [f"None of {rest} passed as a leaf. {_CAUSES}"]
    elif tests.is_outcome_refuted(graph.pred[reward]):
        notes = [f"The episodes refute the parents found for {reward}. {_CAUSES}"]
    else:
        edges, notes = _established(graph, tests)
    settled = set(map(frozenset, edges))
    return RewardDiscovery(
        edges=tuple(edges),
        episodes=len(tests.episodes),
        notes=tuple(notes),
        undecided=tuple(e for e in before.skeleton.edges if frozenset(e) not in settled),
    ).warn()


def _established(graph: Any, tests: "_EpisodeTests") -> tuple[list[Edge], list[str]]:
    """The edges that no other graph with the same observations turns round, and any note.

    Such a graph differs in a covered edge, one whose ends share their other parents, or in a
    v-structure that cancelling paths hide (a failure of faithfulness).
    """
    covered = [(a, b) for a, b in graph.edges if {*graph.pred[a], a} == {*graph.pred[b]}]
    ties = [edge for edge in covered if not tests.is_reversal_refuted(graph, *edge)]
    unshielded_triples = [
        (a, via, b)
        for via, neighbours in tests.before.skeleton.adj.items()
        for a, b in itertools.combinations(neighbours, 2)
        if not tests.before.skeleton.has_edge(a, b)
    ]
    hidden = tests.ambiguous(graph, unshielded_triples)
    doubted = [*ties, *(one for one in hidden if not tests.is_detectable(graph, *one))][:8]
    if not doubted:
        return list(graph.edges), []
    established = {
        e for e in graph.edges if tests.outcome in e and tests.is_outcome_edge(graph, *e)
    }
    forces = nx.DiGraph()  # an edge into a node that is no collider forces the next one out of it
    for a, via, b in set(unshielded_triples) - set(hidden):
        if graph.has_edge(a, via) and graph.has_edge(b, via):
            established |= {(a, via), (b, via)}
        else:
            forces.add_edges_from([((a, via), (via, b)), ((b, via), (via, a))])
    established = established.union(
        *(nx.descendants(forces, edge) for edge in established if edge in forces)
    )
    paths = ", ".join(" – ".join(map(str, path)) for path in doubted)
    note = (
        f"The responses may fit {paths} either way round, so only the clear v-structures, the "
        "outcome's edges and what they force can be kept. Costs may be tied with the noise, a node "
        "fixed, or rows too few."
    )
    return [edge for edge in graph.edges if edge in established], [note] if len(established) < len(
        graph.edges
    ) else []


class _EpisodeTests:
    """The episodes and their Bonferroni-corrected tests. Each reward is deployed only once."""

    def __init__(
        self,
        environment: Environment,
        before: Baseline,
        outcome: Hashable,
        alpha: float,
    ) -> None:
        self.environment = environment
        self.before = before
        self.outcome = outcome
        self.episodes: dict[Any, SampleMoments] = {}
        self._residual_shift = functools.lru_cache(2**16)(before.residual_shift)
        self._longest_shift = 0.0  # the longest shift seen, in the baseline's Mahalanobis distance
        # Each episode is tested for its own shift, the others' and the outcome's; each node for
        # its dependence on the rest.
        n = len(before.nodes)
        self._level = alpha / (3 * (2 * n + len(before.skeleton.edges)) + n)
        self._z = stats.norm.isf(self._level / 2)

    def peel(self) -> tuple[Any, list[Hashable]]:
        """The graph, and its nodes in the order of their removal; fewer if the peeling sticks."""
        remaining = self.before.skeleton.copy()
        graph = nx.DiGraph()
        order = []
        graph.add_nodes_from(remaining)
        while remaining:
            blanketed = self.before.blanketed(remaining, self._level)
            leaves = [n for n in nx.isolates(remaining) if n in blanketed] or self._leaves(
                remaining, blanketed
            )
            if not leaves and self.outcome in blanketed:
                leaves = [self.outcome]
            if not leaves:
                break
            order.append(leaves[0])
            graph.add_edges_from((parent, leaves[0]) for parent in remaining[leaves[0]])
            remaining.remove_node(leaves[0])
        return graph, order

    def is_outcome_refuted(self, parents: Collection[Hashable]) -> bool:
        """The agent cannot touch the outcome, so its residual on its true parents never shifts."""
        parents = frozenset(parents)
        return any(
            self._significant_shift(self.outcome, parents, after)
            for after in self.episodes.values()
        )

    def is_reversal_refuted(self, graph: Any, cause: Hashable, effect: Hashable) -> bool:
        if self.outcome in (cause, effect):
            other = {cause, effect} - {self.outcome}
            return self.is_outcome_refuted(other ^ set(graph.pred[self.outcome]))
        family = [*graph.pred[cause], effect]
        return bool(1 < self._spillovers({cause: family}, [cause, *family])[cause] < np.inf)

    def is_outcome_edge(self, graph: Any, cause: Hashable, effect: Hashable) -> bool:
        """On rows the other parents may be wrong too, so each set that turns it must be refuted."""
        if self._is_exact:
            return self.is_reversal_refuted(graph, cause, effect)
        neighbours = [n for n in self.before.skeleton[self.outcome] if n not in (cause, effect)]
        turned = [effect] if cause == self.outcome else []
        return len(neighbours) <= MOST_NEIGHBOURS and all(
            self.is_outcome_refuted([*turned, *some]) for some in subsets(neighbours)
        )

    def ambiguous(self, graph: Any, unshielded_triples: list[_Triple]) -> list[_Triple]:
        """Those that the baseline leaves open. Exact responses settle all, but for a tie."""
        episodes = [
            (node, neighbours, after) for (node, neighbours), after in self.episodes.items()
        ]
        if self._is_exact and not self.before.is_tied(graph, episodes):
            return []
        return [
            one for one in unshielded_triples if self.before.is_ambiguous(graph, *one, self._level)
        ]

    def is_detectable(self, graph: Any, *path: Hashable) -> bool:
        """Whether each edge is strong enough for the rows.

        It is if the episode that moved its effect left its cause clearly behind. Tied exact
        responses look so in either direction.
        """
        edges = [e if graph.has_edge(*e) else e[::-1] for e in itertools.pairwise(path)]
        return not self._is_exact and all(
            self.is_reversal_refuted(graph, a, b)
            if self.outcome in (a, b)
            else self._significant_shift(
                a, {*graph.pred[a], *graph.pred[b], b} - {a}, self._episode(b, graph.pred[b])
            )
            for a, b in edges
        )

    @property
    def _is_exact(self) -> bool:
        return all(np.isinf(one.count) for one in (self.before.sample, *self.episodes.values()))

    def _leaves(self, remaining: Any, blanketed: set[Hashable]) -> list[Hashable]:
        """The nodes that pass the test, the most credible first."""
        tested = {
            node: neighbours
            for node, neighbours in remaining.adjacency()
            if neighbours and node != self.outcome
        }
        for node, neighbours in tested.items():
            self._episode(node, neighbours)
        spillovers = self._spillovers(
            {node: tested[node] for node in tested if node in blanketed}, remaining
        )
        passed = {node: spillover for node, spillover in spillovers.items() if spillover <= 1}
        # On rows a weak parent of the outcome can pass, so the outcome is tried beside it.
        is_noisy = np.isfinite(self.before.sample.count) and self.outcome in blanketed
        if is_noisy and not self.is_outcome_refuted(remaining[self.outcome]):
            passed[self.outcome] = 0.0
        # Two leaves are never adjacent, and a leaf's parents depend on each other given it.
        apart = (
            [
                pair
                for pair in itertools.combinations(remaining[node], 2)
                if not remaining.has_edge(*pair)
            ]
            for node in passed
        )
        weakest = dict(
            zip(passed, self.before.weakest_partial_correlations(apart, remaining), strict=True)
        )
        return sorted(
            passed,
            key=lambda n: (not passed.keys().isdisjoint(remaining[n]), -weakest[n], passed[n]),
        )

    def _episode(self, node: Hashable, parents: Collection[Hashable]) -> SampleMoments:
        before = self.before
        key = (node, frozenset(parents))
        if key not in self.episodes:
            paid = before.reward(node, parents)
            self.episodes[key] = observe(self.environment, paid, before.nodes, before.expand)
            self._longest_shift = max(self._longest_shift, before.distance(self.episodes[key]))
        return self.episodes[key]

    def _significant_shift(
        self, node: Hashable, parents: Collection[Hashable], after: SampleMoments
    ) -> float:
        """The shift of a node's residual in its standard deviations, or 0 if not significant."""
        shift, error = self._residual_shift(node, frozenset(parents), after)
        return abs(shift) if abs(shift) > self._z * error + _ROUNDING * self._longest_shift else 0.0

    def _spillovers(
        self, parents: Mapping[Hashable, Collection[Hashable]], among: Collection[Hashable]
    ) -> dict[Hashable, float]:
        """The spillover onto the others of ``among`` when each node's residual is paid.

        That is their shift over its critical value; infinite if the node itself does not move.

        An error of 1/√rows in the regression also moves the agent, and that is allowed for: under
        quadratic cost it shifts them by at most (longest shift)² / own shift times as much.
        """
        responses = {node: self._episode(node, neighbours) for node, neighbours in parents.items()}
        critical_value = special.chdtri(len(among) - 1, self._level)
        found = dict.fromkeys(responses, np.inf)
        for node, distance in zip(responses, self.before.distances(responses, among), strict=True):
            own = self._significant_shift(node, parents[node], responses[node])
            if own:
                amplification = self._longest_shift**2 / own
                variance = (1 + amplification**2) / self.before.sample.count + 1 / responses[
                    node
                ].count
                found[node] = distance / (
                    (variance * critical_value) ** 0.5 + _ROUNDING * amplification
                )
        return found
