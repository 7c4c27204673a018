"""The distribution before any reward: its skeleton, its regressions and their errors."""

import functools
import itertools
from collections.abc import Collection, Hashable, Iterable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
from scipy import special

from multiagentic.discovery.initial_graph import learnt_edges
from multiagentic.incentives import rewards
from multiagentic.incentives.environment import SampleMoments, exact_means, require_enough_rows
from multiagentic.incentives.fitting import columns
from multiagentic.models.causal import graphs
from multiagentic.models.causal.splines import BASIS_SIZE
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
        self.position = {node: i for i, node in enumerate(self.nodes)}
        n = len(self.nodes)
        if n > _MOST_NODES:
            raise InputError(f"{n:,} nodes are past the limit of {_MOST_NODES:,}")
        self._splines = {}
        self.expand = self._expanded if smooth else None
        if is_rows:
            values = columns(given, self.nodes, "baseline")
            require_enough_rows(values, "baseline")
            state = dict(zip(self.nodes, values, strict=True))
            self._splines = rewards.smooth_terms(state, self.nodes if smooth else [])
            self.sample = SampleMoments.of(self._expanded(values), "baseline")
        else:
            means = exact_means(given[0], self.nodes, "baseline")
            table = given[1].reindex(index=self.nodes, columns=self.nodes)
            self.sample = SampleMoments(means, arrays.floats(table, "the covariance"), np.inf)
        self._spline_columns = {
            node: n + BASIS_SIZE * k + np.arange(BASIS_SIZE) for k, node in enumerate(self._splines)
        }
        self._stds = np.sqrt(np.abs(np.diag(self.sample.covariance)))
        units = np.where(self._stds > 0, self._stds, np.inf)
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
        contrast = self._contrast(node, parents)[0] * self._stds[self.position[node]] / self._stds
        curves = {
            n: (s, contrast[self._spline_columns[n]])
            for n, s in self._splines.items()
            if n in parents
        }
        weights = dict(zip(self.nodes, contrast, strict=False))
        return rewards.additive(weights, curves, -contrast @ self.sample.mean)

    def residual_shift(
        self, node: Hashable, parents: Collection[Hashable], after: SampleMoments
    ) -> tuple[float, float]:
        """The shift of that residual and its standard error, in the residual's own deviations."""
        used, contrast, variance, inverse = self._regression(node, frozenset(parents))
        weights = contrast / np.sqrt(variance)
        shift = self._shift(after)[used]
        error = (1 + shift[:-1] @ inverse @ shift[:-1]) / self.sample.count
        if np.isfinite(after.count):
            paid = weights / self._stds[used]
            error += abs(paid @ after.covariance[np.ix_(used, used)] @ paid) / after.count
        return float(weights @ shift), float(np.sqrt(error))

    def distance(self, after: SampleMoments) -> float:
        """The Mahalanobis length of the nodes' shift."""
        shift = self._shift(after)[: len(self.nodes)]
        return float(np.sqrt(shift @ self._precision(tuple(range(len(shift)))) @ shift))

    def distances(
        self, responses: Mapping[Hashable, SampleMoments], among: Iterable[Hashable]
    ) -> Floats:
        """For each node's episode, the Mahalanobis length of the shift in the others of ``among``.

        Taking a node out of a precision matrix is a step of rank one, so one inverse serves all.
        """
        positions = sorted(self.position[node] for node in among)
        precision = self._precision(tuple(positions))
        own = np.searchsorted(positions, [self.position[node] for node in responses])
        shifts = np.reshape([*map(self._shift, responses.values())], (-1, len(self._stds)))
        shifts = shifts[:, positions]
        cells = (np.arange(len(own)), own)
        shifts[cells] = 0  # or rounding in a large shift would swamp the others'
        weighted = shifts @ precision
        squares: Floats = np.vecdot(weighted, shifts) - weighted[cells] ** 2 / precision[own, own]
        return np.sqrt(np.abs(squares))

    def weakest_partial_correlations(
        self, groups: Iterable[Sequence[graphs.Edge]], given: Iterable[Hashable]
    ) -> list[float]:
        """The weakest partial correlation in each group of pairs, given the rest of ``given``."""
        row = {node: k for k, node in enumerate(sorted(given, key=self.position.__getitem__))}
        table = self._precision(tuple(self.position[node] for node in row))
        sizes = np.sqrt(np.diag(table))
        ends = ([(row[a], row[b]) for a, b in pairs] for pairs in groups)
        return [
            min((abs(table[a, b]) / (sizes[a] * sizes[b]) for a, b in pairs), default=1.0)
            for pairs in ends
        ]

    def blanketed(self, skeleton: Any, level: float) -> set[Hashable]:
        """The nodes whose neighbours are a Markov blanket: the rest predict them no better."""
        features = self._features(skeleton)
        found = []
        precision = self._precision(tuple(features))
        row = {f: k for k, f in enumerate(features)}
        for node, near in skeleton.adjacency():
            own = [row[feature] for feature in self._features([node])]
            if len(own) == 1:
                full_variance = 1 / precision[own[0], own[0]]
            else:  # the node's own spline is no predictor of it
                full_variance = np.linalg.inv(precision[np.ix_(own, own)])[0, 0]
            used, _, variance, _ = self._regression(node, frozenset(near))
            found.append((variance / full_variance - 1, len(used) - 1, len(features) - len(own)))
        excess, few, many = np.transpose(found)
        return set(itertools.compress(skeleton, self._is_insignificant(excess, few, many, level)))

    def is_ambiguous(
        self, graph: Any, a: Hashable, via: Hashable, b: Hashable, level: float
    ) -> bool:
        """Whether the baseline would also allow the opposite of ``graph`` on ``a → via ← b``.

        It does if some neighbours make the ends independent, and ``via`` is among them just when
        ``graph`` has it collide. Paths then cancel, or are too weak for the rows. Too many sets to
        try count as a yes.
        """
        needed = [via] if graph.has_edge(a, via) and graph.has_edge(b, via) else []
        sides = [[n for n in self.skeleton[end] if n != via] for end in (a, b)]
        return max(map(len, sides)) > MOST_NEIGHBOURS or any(
            self._is_independent(a, b, frozenset([*needed, *some]), level)
            for near in sides
            for some in subsets(near)
        )

    def is_tied(self, graph: Any, episodes: Iterable[tuple[Hashable, Any, SampleMoments]]) -> bool:
        """Whether an exact episode moved two residuals in the very proportion that it paid them.

        Their costs then match their noise, and mixtures of them respond alike.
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
        bases = [spline.basis(values[self.position[n]]).T for n, spline in self._splines.items()]
        return np.vstack([values, *bases])

    def _features(self, nodes: Collection[Hashable]) -> list[int]:
        return sorted(
            i for node in nodes for i in (self.position[node], *self._spline_columns.get(node, ()))
        )

    def _shift(self, after: SampleMoments) -> Floats:
        return (after.mean - self.sample.mean) / self._stds

    def _contrast(self, node: Hashable, parents: Collection[Hashable]) -> tuple[Floats, float]:
        """The standardized weights that make a node's residual, and its variance."""
        used, weights, variance, _ = self._regression(node, frozenset(parents))
        contrast = np.zeros(len(self._stds))
        contrast[used] = weights
        return contrast, variance

    def _regress(
        self, node: Hashable, parents: frozenset[Hashable]
    ) -> tuple[list[int], Floats, float, Floats]:
        """Ordinary least squares of a node on its parents' features.

        It gives the features used, with the node last; the residual's weights on them; its
        variance; and the precision matrix of the parents' features.
        """
        used = [*self._features(parents), self.position[node]]
        table = self._correlation[used][:, used]
        inputs = table[:-1, :-1]
        weights = np.append(-np.linalg.solve(inputs, table[-1, :-1]), 1)
        return used, weights, float(weights @ table[-1]), np.linalg.inv(inputs)

    def _invert(self, features: tuple[int, ...]) -> Floats:
        return np.linalg.inv(self._correlation[np.ix_(features, features)])

    def _is_independent(
        self, a: Hashable, b: Hashable, given: frozenset[Hashable], level: float
    ) -> bool:
        few = self._regression(a, given)
        many = self._regression(a, given | {b})
        return bool(
            self._is_insignificant(few[2] / many[2] - 1, len(few[0]) - 1, len(many[0]) - 1, level)
        )

    def _is_insignificant(self, excess_variance: Any, few: Any, many: Any, level: float) -> Any:
        """The F-test of nested models with ``few`` and ``many`` features.

        The smaller leaves ``1 + gained`` times the residual variance of the larger.
        """
        if np.isinf(self.sample.count):
            return (many == few) | (excess_variance <= 1e-9)
        residual_df = self.sample.count - many - 1
        extra_df = np.maximum(many - few, 1)
        p_value = special.fdtrc(
            extra_df, residual_df, np.maximum(excess_variance, 0) * residual_df / extra_df
        )
        return (many == few) | (p_value >= level)


def subsets(nodes: Sequence[Hashable]) -> Iterator[tuple[Hashable, ...]]:
    for size in range(len(nodes) + 1):
        yield from itertools.combinations(nodes, size)


def _is_moments(given: Any) -> bool:
    return isinstance(given, tuple) and len(given) == 2 and isinstance(given[1], pd.DataFrame)
