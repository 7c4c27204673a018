"""Orient a skeleton by deploying rewards (Algorithm 10).

Paid a node's residual on its neighbours, an agent moves that node alone if it is a leaf. Leaves are
peeled off one by one. A non-leaf can pass too, when the agent's moves cancel or the rows are too
few. So a leaf's neighbours must also screen it from the rest in the baseline, and in the finished
graph an episode must refute the reversal of each edge that the baseline cannot orient. Where the
responses are tied or weak, the baseline must also rule out any other set of v-structures.
"""

import functools
import itertools
import warnings
from collections.abc import Callable, Collection, Hashable, Mapping
from dataclasses import dataclass
from typing import Any

import networkx as nx
import numpy as np
import pandas as pd
from scipy import special, stats

from multiagentic.incentives.baseline import MOST_NEIGHBOURS, Baseline, subsets
from multiagentic.incentives.environment import Sample, observe
from multiagentic.incentives.rewards import Reward
from multiagentic.models.causal import graphs
from multiagentic.models.causal.graphs import Edge
from multiagentic.solvers import ResultWarning, arrays

_Triple = tuple[Hashable, Hashable, Hashable]  # a path whose ends are not joined
_DUST = 1e-8  # rounding, in exact means
_CAUSES = (
    "No edge is trusted: the skeleton or the form of the regressions may be wrong, a node fixed, "
    "costs tied with the noise, or rows too few."
)


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class RewardDiscovery:
    """``edges`` are the (cause, effect) pairs that were established, and ``undecided`` the rest."""

    edges: tuple[Edge, ...]
    undecided: tuple[Edge, ...]
    episodes: int
    notes: tuple[str, ...]

    def to_dict(self) -> dict[str, Any]:
        """The result, for JSON."""
        pairs = {k: [[str(a), str(b)] for a, b in getattr(self, k)] for k in ("edges", "undecided")}
        return pairs | {"episodes": self.episodes, "notes": list(self.notes)}

    def __repr__(self) -> str:
        pairs = [f"{a} → {b}" for a, b in self.edges] + [f"{a} – {b}" for a, b in self.undecided]
        last = "This assumes a correct skeleton, additive noise and no hidden cause."
        return "\n".join([f"After {self.episodes} episodes: {', '.join(pairs)}", last, *self.notes])


def orient_by_rewards(
    environment: Callable[[Reward], Any],
    baseline: pd.DataFrame | tuple[pd.Series, pd.DataFrame],
    *,
    skeleton: Any = None,
    reward: Hashable = "R",
    smooth: bool = False,
    alpha: float = 0.05,
) -> RewardDiscovery:
    """Find each edge's direction from how an agent responds to rewards.

    ``environment`` takes a ``Reward``, and returns a DataFrame of rows or exact means by node.
    ``baseline`` is rows from before any reward, or their exact (means, covariance). ``skeleton`` is
    pairs or any graph; by default pgmpy's PC finds it. ``reward`` is the outcome, and ``smooth``
    regresses on splines. On rows, ``alpha`` bounds the chance that any test sees a shift or a
    dependence that is not there.
    """
    before = Baseline(baseline, skeleton, smooth)
    graphs.require_nodes([reward], before.skeleton, "reward")
    trials = _Trials(environment, before, reward, arrays.share(alpha, "alpha"))
    graph, order = trials.peel()
    edges: list[Edge] = []
    if len(order) < len(graph):
        rest = ", ".join(str(node) for node in graph if node not in order)
        notes = [f"None of {rest} passed as a leaf. {_CAUSES}"]
    elif trials.is_outcome_refuted(graph.pred[reward]):
        notes = [f"The episodes refute the parents found for {reward}. {_CAUSES}"]
    else:
        edges, notes = _established(graph, trials)
    for note in notes:
        warnings.warn(note, ResultWarning, stacklevel=2)
    settled = set(map(frozenset, edges))
    return RewardDiscovery(
        edges=tuple(edges),
        episodes=len(trials.episodes),
        notes=tuple(notes),
        undecided=tuple(e for e in before.skeleton.edges if frozenset(e) not in settled),
    )


def _established(graph: Any, trials: "_Trials") -> tuple[list[Edge], list[str]]:
    """Any graph with the same observations differs in a covered edge, one whose ends share their
    other parents, or in a v-structure that cancelling paths hide.
    """
    covered = [(a, b) for a, b in graph.edges if {*graph.pred[a], a} == {*graph.pred[b]}]
    ties = [edge for edge in covered if not trials.is_reversal_refuted(graph, *edge)]
    triples = [
        (a, via, b)
        for via, near in trials.before.skeleton.adj.items()
        for a, b in itertools.combinations(near, 2)
        if not trials.before.skeleton.has_edge(a, b)
    ]
    hidden = trials.ambiguous(graph, triples)
    doubted = [*ties, *(one for one in hidden if not trials.is_shown(graph, *one))][:8]
    if not doubted:
        return list(graph.edges), []
    sure = {e for e in graph.edges if trials.outcome in e and trials.is_outcome_edge(graph, *e)}
    forces = nx.DiGraph()  # an edge into a node that is no collider forces the next one out of it
    for a, via, b in set(triples) - set(hidden):
        if graph.has_edge(a, via) and graph.has_edge(b, via):
            sure |= {(a, via), (b, via)}
        else:
            forces.add_edges_from([((a, via), (via, b)), ((b, via), (via, a))])
    sure = sure.union(*(nx.descendants(forces, edge) for edge in sure if edge in forces))
    paths = ", ".join(" – ".join(map(str, path)) for path in doubted)
    note = (
        f"The responses may fit {paths} either way round, so only the clear v-structures, the "
        "outcome's edges and what they force can be kept. Costs may be tied with the noise, a node "
        "fixed, or rows too few."
    )
    return [edge for edge in graph.edges if edge in sure], [note] * (len(sure) < len(graph.edges))


class _Trials:
    """The episodes, each run once however often its reward is wanted."""

    def __init__(
        self,
        environment: Callable[[Reward], Any],
        before: Baseline,
        outcome: Hashable,
        alpha: float,
    ) -> None:
        self.environment, self.before, self.outcome = environment, before, outcome
        self.episodes: dict[Any, Sample] = {}
        self._residual_shift = functools.lru_cache(2**16)(before.residual_shift)
        self._reach = 0.0  # the longest shift seen, in the baseline's Mahalanobis distance
        # Each episode is tested for its own shift, the others' and the outcome's; each node for
        # its dependence on the rest.
        n = len(before.nodes)
        self._level = alpha / (3 * (2 * n + len(before.skeleton.edges)) + n)
        self._z = stats.norm.isf(self._level / 2)

    def peel(self) -> tuple[Any, list[Hashable]]:
        """The graph, and its nodes in the order of their removal; fewer if the peeling sticks."""
        left, graph, order = self.before.skeleton.copy(), nx.DiGraph(), []
        graph.add_nodes_from(left)
        while left:
            screened = self.before.screened(left, self._level)
            leaves = [n for n in nx.isolates(left) if n in screened] or self._leaves(left, screened)
            if not leaves and self.outcome in screened:
                leaves = [self.outcome]
            if not leaves:
                break
            order.append(leaves[0])
            graph.add_edges_from((parent, leaves[0]) for parent in left[leaves[0]])
            left.remove_node(leaves[0])
        return graph, order

    def is_outcome_refuted(self, parents: Collection[Hashable]) -> bool:
        """The agent cannot touch the outcome, so its residual on its true parents never shifts."""
        parents = frozenset(parents)
        return any(self._moved(self.outcome, parents, after) for after in self.episodes.values())

    def is_reversal_refuted(self, graph: Any, cause: Hashable, effect: Hashable) -> bool:
        if self.outcome in (cause, effect):
            other = {cause, effect} - {self.outcome}
            return self.is_outcome_refuted(other ^ set(graph.pred[self.outcome]))
        family = [*graph.pred[cause], effect]
        return bool(1 < self._strays({cause: family}, [cause, *family])[cause] < np.inf)

    def is_outcome_edge(self, graph: Any, cause: Hashable, effect: Hashable) -> bool:
        """On rows the other parents may be wrong too, so each set that turns it must be refuted."""
        if self._is_exact:
            return self.is_reversal_refuted(graph, cause, effect)
        near = [n for n in self.before.skeleton[self.outcome] if n not in (cause, effect)]
        turned = [effect] * (cause == self.outcome)
        return len(near) <= MOST_NEIGHBOURS and all(
            self.is_outcome_refuted([*turned, *some]) for some in subsets(near)
        )

    def ambiguous(self, graph: Any, triples: list[_Triple]) -> list[_Triple]:
        """Those that the baseline leaves open. Exact responses settle all, but for a tie."""
        episodes = [(node, near, after) for (node, near), after in self.episodes.items()]
        if self._is_exact and not self.before.is_tied(graph, episodes):
            return []
        return [one for one in triples if self.before.is_ambiguous(graph, *one, self._level)]

    def is_shown(self, graph: Any, *path: Hashable) -> bool:
        """Whether each edge is strong enough for the rows: the episode that moved its effect left
        its cause clearly behind. Tied exact responses look so in either direction.
        """
        edges = [e if graph.has_edge(*e) else e[::-1] for e in itertools.pairwise(path)]
        return not self._is_exact and all(
            self.is_reversal_refuted(graph, a, b)
            if self.outcome in (a, b)
            else self._moved(
                a, {*graph.pred[a], *graph.pred[b], b} - {a}, self._run(b, graph.pred[b])
            )
            for a, b in edges
        )

    @property
    def _is_exact(self) -> bool:
        return all(np.isinf(one.count) for one in (self.before.sample, *self.episodes.values()))

    def _leaves(self, left: Any, screened: set[Hashable]) -> list[Hashable]:
        """The nodes that pass the test, the most credible first."""
        tested = {node: near for node, near in left.adjacency() if near and node != self.outcome}
        for node, near in tested.items():
            self._run(node, near)
        strays = self._strays({node: tested[node] for node in tested if node in screened}, left)
        passed = {node: stray for node, stray in strays.items() if stray <= 1}
        # On rows a weak parent of the outcome can pass, so the outcome is tried beside it.
        is_noisy = np.isfinite(self.before.sample.count) and self.outcome in screened
        if is_noisy and not self.is_outcome_refuted(left[self.outcome]):
            passed[self.outcome] = 0.0
        # Two leaves are never adjacent, and a leaf's parents depend on each other given it.
        apart = (
            [pair for pair in itertools.combinations(left[node], 2) if not left.has_edge(*pair)]
            for node in passed
        )
        weakest = dict(zip(passed, self.before.least_dependences(apart, left), strict=True))
        return sorted(
            passed, key=lambda n: (not passed.keys().isdisjoint(left[n]), -weakest[n], passed[n])
        )

    def _run(self, node: Hashable, parents: Collection[Hashable]) -> Sample:
        before, key = self.before, (node, frozenset(parents))
        if key not in self.episodes:
            paid = before.reward(node, parents)
            self.episodes[key] = observe(self.environment, paid, before.nodes, before.expand)
            self._reach = max(self._reach, before.distance(self.episodes[key]))
        return self.episodes[key]

    def _moved(self, node: Hashable, parents: Collection[Hashable], after: Sample) -> float:
        """The shift of a node's residual in its standard deviations, or 0 if not significant."""
        shift, error = self._residual_shift(node, frozenset(parents), after)
        return abs(shift) if abs(shift) > self._z * error + _DUST * self._reach else 0.0

    def _strays(
        self, parents: Mapping[Hashable, Collection[Hashable]], among: Collection[Hashable]
    ) -> dict[Hashable, float]:
        """For each node, paid its residual on its ``parents``: the shift in the others of ``among``
        over what chance allows; infinite if the node is still.

        An error of 1/√rows in the regression also moves the agent, and that is allowed for: under
        quadratic cost it shifts them by at most reach² / own shift times as much.
        """
        afters = {node: self._run(node, near) for node, near in parents.items()}
        chance, found = special.chdtri(len(among) - 1, self._level), dict.fromkeys(afters, np.inf)
        for node, distance in zip(afters, self.before.distances(afters, among), strict=True):
            if own := self._moved(node, parents[node], afters[node]):
                gain = self._reach**2 / own
                variance = (1 + gain**2) / self.before.sample.count + 1 / afters[node].count
                found[node] = distance / ((variance * chance) ** 0.5 + _DUST * gain)
        return found
