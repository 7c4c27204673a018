"""The distribution before any reward: its skeleton, its regressions and their errors."""

import functools
import itertools
from collections.abc import Collection, Hashable, Iterable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
from scipy import special

from multiagentic.discovery.start import learnt_edges
from multiagentic.incentives import rewards
from multiagentic.incentives.environment import Sample, exact_means
from multiagentic.incentives.fitting import columns
from multiagentic.models.causal import graphs
from multiagentic.models.causal.splines import BENDS
from multiagentic.solvers import InputError, arrays
from multiagentic.solvers.arrays import Floats

MOST_NEIGHBOURS = 10  # whose subsets are all tried
_MOST_NODES = 1000
_MOST_KEPT = 10**9


class Baseline:
    """``sample`` has the moments of the nodes, followed by those of their splines if smooth."""

    def __init__(self, given: Any, skeleton: Any, smooth: bool) -> None:
        is_rows = isinstance(given, pd.DataFrame)
        if not is_rows and (smooth or skeleton is None or not _is_moments(given)):
            raise InputError(
                "baseline must be a DataFrame of rows or, with a skeleton and smooth=False, a "
                "Series of exact means and a DataFrame of covariances"
            )
        # With no skeleton every column is a node; with one, only those that it names.
        self.nodes = list(given.columns if skeleton is None else graphs.undirected(skeleton))
        self.place, n = {node: i for i, node in enumerate(self.nodes)}, len(self.nodes)
        if n > _MOST_NODES:
            raise InputError(f"{n:,} nodes are past the limit of {_MOST_NODES:,}")
        self._splines, self.expand = {}, self._expanded if smooth else None
        if is_rows:
            Sample.of(values := columns(given, self.nodes, "baseline"), "baseline")
            state = dict(zip(self.nodes, values, strict=True))
            self._splines = rewards.smooth_terms(state, self.nodes * smooth)
            self.sample = Sample.of(self._expanded(values), "baseline")
        else:
            means = exact_means(given[0], self.nodes, "baseline")
            table = given[1].reindex(index=self.nodes, columns=self.nodes)
            self.sample = Sample(means, arrays.floats(table, "the covariance"), np.inf)
        self._bends = {
            node: n + BENDS * k + np.arange(BENDS) for k, node in enumerate(self._splines)
        }
        self._spreads = np.sqrt(np.abs(np.diag(self.sample.covariance)))
        units = np.where(self._spreads > 0, self._spreads, np.inf)
        self._correlation = self.sample.covariance / np.outer(units, units)
        if np.linalg.eigvalsh(self._correlation[:n, :n])[0] < 1e-12:
            raise InputError("in the baseline, a node is constant or an exact sum of others")
        if self.sample.count < 2 * len(units):
            raise InputError(f"baseline needs {2 * len(units)} rows or more for this many nodes")
        if skeleton is None:
            skeleton = itertools.chain(*learnt_edges(given.astype(float), "pc"))
        self.skeleton = graphs.undirected(skeleton, self.nodes)
        kept = (2 * n + len(self.skeleton.edges)) * len(units) ** 2
        if is_rows and kept > _MOST_KEPT:
            raise InputError(
                f"the episodes' covariances could hold {kept:,} numbers, past the limit of "
                f"{_MOST_KEPT:,}; use fewer nodes"
            )
        self._regression = functools.lru_cache(4 * n + 2**MOST_NEIGHBOURS)(self._regress)
        self._precision = functools.lru_cache(3)(self._invert)

    def reward(self, node: Hashable, parents: Collection[Hashable]) -> rewards.Reward:
        """The node less its regression on ``parents``."""
        contrast = (
            self._contrast(node, parents)[0] * self._spreads[self.place[node]] / self._spreads
        )
        curves = {
            n: (s, contrast[self._bends[n]]) for n, s in self._splines.items() if n in parents
        }
        weights = dict(zip(self.nodes, contrast, strict=False))
        return rewards.additive(weights, curves, -contrast @ self.sample.mean)

    def residual_shift(
        self, node: Hashable, parents: Collection[Hashable], after: Sample
    ) -> tuple[float, float]:
        """The shift of that residual and its standard error, in the residual's own deviations."""
        used, contrast, variance, inverse = self._regression(node, frozenset(parents))
        weights, shift = contrast / np.sqrt(variance), self._shift(after)[used]
        error = (1 + shift[:-1] @ inverse @ shift[:-1]) / self.sample.count
        if np.isfinite(after.count):
            paid = weights / self._spreads[used]
            error += abs(paid @ after.covariance[np.ix_(used, used)] @ paid) / after.count
        return float(weights @ shift), float(np.sqrt(error))

    def distance(self, after: Sample) -> float:
        """The Mahalanobis length of the nodes' shift."""
        shift = self._shift(after)[: len(self.nodes)]
        return float(np.sqrt(shift @ self._precision(tuple(range(len(shift)))) @ shift))

    def distances(self, afters: Mapping[Hashable, Sample], among: Iterable[Hashable]) -> Floats:
        """For each node's episode, the Mahalanobis length of the shift in the others of ``among``.

        Taking a node out of a precision matrix is a step of rank one, so one inverse serves all.
        """
        places = sorted(self.place[node] for node in among)
        precision = self._precision(tuple(places))
        own = np.searchsorted(places, [self.place[node] for node in afters])
        shifts = np.reshape([*map(self._shift, afters.values())], (-1, len(self._spreads)))
        shifts, cells = shifts[:, places], (np.arange(len(own)), own)
        shifts[cells] = 0  # or rounding in a large shift would swamp the others'
        pulls = shifts @ precision
        squares: Floats = np.vecdot(pulls, shifts) - pulls[cells] ** 2 / precision[own, own]
        return np.sqrt(np.abs(squares))

    def least_dependences(
        self, groups: Iterable[Sequence[graphs.Edge]], given: Iterable[Hashable]
    ) -> list[float]:
        """The weakest partial correlation in each group of pairs, given the rest of ``given``."""
        row = {node: k for k, node in enumerate(sorted(given, key=self.place.__getitem__))}
        table = self._precision(tuple(self.place[node] for node in row))
        sizes = np.sqrt(np.diag(table))
        ends = ([(row[a], row[b]) for a, b in pairs] for pairs in groups)
        return [
            min((abs(table[a, b]) / (sizes[a] * sizes[b]) for a, b in pairs), default=1.0)
            for pairs in ends
        ]

    def screened(self, skeleton: Any, level: float) -> set[Hashable]:
        """The nodes that the rest of ``skeleton`` predicts no better than their neighbours do."""
        features, found = self._features(skeleton), []
        precision, row = self._precision(tuple(features)), {f: k for k, f in enumerate(features)}
        for node, near in skeleton.adjacency():
            own = [row[feature] for feature in self._features([node])]
            if len(own) == 1:
                left = 1 / precision[own[0], own[0]]
            else:  # the node's own spline is no predictor of it
                left = np.linalg.inv(precision[np.ix_(own, own)])[0, 0]
            used, _, variance, _ = self._regression(node, frozenset(near))
            found.append((variance / left - 1, len(used) - 1, len(features) - len(own)))
        excess, few, many = np.transpose(found)
        return set(itertools.compress(skeleton, self._is_idle(excess, few, many, level)))

    def is_ambiguous(
        self, graph: Any, a: Hashable, via: Hashable, b: Hashable, level: float
    ) -> bool:
        """Whether the baseline would also allow the opposite of ``graph`` on ``a → via ← b``.

        It does if some neighbours make the ends independent, and ``via`` is among them just when
        ``graph`` has it collide. Paths then cancel, or are too weak for the rows. Too many sets to
        try count as a yes.
        """
        needed = [via] * (graph.has_edge(a, via) and graph.has_edge(b, via))
        sides = [[n for n in self.skeleton[end] if n != via] for end in (a, b)]
        return max(map(len, sides)) > MOST_NEIGHBOURS or any(
            self._is_independent(a, b, frozenset([*needed, *some]), level)
            for near in sides
            for some in subsets(near)
        )

    def is_tied(self, graph: Any, episodes: Iterable[tuple[Hashable, Any, Sample]]) -> bool:
        """Whether an exact episode moved two residuals of ``graph`` in the very proportion that it
        paid them. Their costs then match their noise, and mixtures of them respond alike.
        """
        found = [self._contrast(node, graph.pred[node]) for node in self.nodes]
        residuals = np.array([contrast / np.sqrt(variance) for contrast, variance in found])
        for node, parents, after in episodes:
            paid = residuals @ (self._correlation @ self._contrast(node, parents)[0])
            moved = residuals @ self._shift(after)
            both = (abs(paid) > 1e-6 * abs(paid).max()) & (abs(moved) > 1e-6 * abs(moved).max())
            ratios = np.sort(moved[both] / paid[both])
            if (np.diff(ratios) < 1e-8 * ratios[1:]).any():
                return True
        return False

    def _expanded(self, values: Floats) -> Floats:
        bases = [spline.basis(values[self.place[n]]).T for n, spline in self._splines.items()]
        return np.vstack([values, *bases])

    def _features(self, nodes: Collection[Hashable]) -> list[int]:
        return sorted(i for node in nodes for i in (self.place[node], *self._bends.get(node, ())))

    def _shift(self, after: Sample) -> Floats:
        return (after.mean - self.sample.mean) / self._spreads

    def _contrast(self, node: Hashable, parents: Collection[Hashable]) -> tuple[Floats, float]:
        """The standardized weights that make a node's residual, and its variance."""
        used, weights, variance, _ = self._regression(node, frozenset(parents))
        contrast = np.zeros(len(self._spreads))
        contrast[used] = weights
        return contrast, variance

    def _regress(
        self, node: Hashable, parents: frozenset[Hashable]
    ) -> tuple[list[int], Floats, float, Floats]:
        """The features used, with the node last; the residual's weights on them; its variance; and
        the precision of the parents' features.
        """
        used = [*self._features(parents), self.place[node]]
        table = self._correlation[used][:, used]
        inputs = table[:-1, :-1]
        weights = np.append(-np.linalg.solve(inputs, table[-1, :-1]), 1)
        return used, weights, float(weights @ table[-1]), np.linalg.inv(inputs)

    def _invert(self, features: tuple[int, ...]) -> Floats:
        return np.linalg.inv(self._correlation[np.ix_(features, features)])

    def _is_independent(
        self, a: Hashable, b: Hashable, given: frozenset[Hashable], level: float
    ) -> bool:
        few, many = self._regression(a, given), self._regression(a, given | {b})
        return bool(self._is_idle(few[2] / many[2] - 1, len(few[0]) - 1, len(many[0]) - 1, level))

    def _is_idle(self, gained: Any, few: Any, many: Any, level: float) -> Any:
        """The F-test of ``many`` features against ``few``, which leave ``1 + gained`` times the
        variance.
        """
        if np.isinf(self.sample.count):
            return (many == few) | (gained <= 1e-9)
        spare, more = self.sample.count - many - 1, np.maximum(many - few, 1)
        chance = special.fdtrc(more, spare, np.maximum(gained, 0) * spare / more)
        return (many == few) | (chance >= level)


def subsets(nodes: Sequence[Hashable]) -> Iterator[tuple[Hashable, ...]]:
    for size in range(len(nodes) + 1):
        yield from itertools.combinations(nodes, size)


def _is_moments(given: Any) -> bool:
    return isinstance(given, tuple) and len(given) == 2 and isinstance(given[1], pd.DataFrame)
