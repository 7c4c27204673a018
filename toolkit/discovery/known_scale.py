"""The paper's tests, for nodes with known means and sub-Gaussian scales."""

import math
from collections import defaultdict

import numpy as np
from scipy import stats

from multiagentic.discovery.design import Design
from multiagentic.discovery.evidence import CONTROL, MOVED, STILL, Evidence
from multiagentic.solvers import arrays, magnitudes
from multiagentic.solvers.arrays import Floats, Ints

_LEVEL = 1e-3  # of the checks of the stated means and scales


class KnownScale(Evidence):
    """A path's e-process is the product over nodes of the mean of its terms there."""

    def __init__(self, design: Design) -> None:
        super().__init__(design)
        found, path_starts = defaultdict(list), [0]
        for root in range(len(design.arrows) if design.settings.trees else 0):
            for path, arcs in enumerate(paths := design.paths(root), path_starts[-1]):
                for arc in arcs:
                    found[design.acted[arc], path, root].append((STILL, arc))
                    found[design.seen[arc], path, root].append((MOVED, arc ^ 1))
            path_starts.append(path_starts[-1] + len(paths))
        keys = np.array(order := sorted(found), dtype=np.int64).reshape(-1, 3)
        ends = np.cumsum([0, *(len(found[key]) for key in order)])
        self._trees = (
            np.searchsorted(keys[:, 0], np.arange(len(design.place) + 1)),
            np.column_stack([ends[:-1], ends[1:], keys[:, 1:]]),
            np.array([term for key in order for term in found[key]], np.int64).reshape(-1, 2),
            np.array(path_starts),
            np.zeros(len(keys)),
            np.zeros(path_starts[-1]),
        )
        self._means, self._sigma = np.array([design.settings.means, design.settings.sigma], float)

    def add(self, values: Floats, targets: Ints, first: int) -> None:
        from multiagentic.discovery import kernels

        design = self.design
        kernels.known_scale(
            values[first:],
            targets[first:],
            design.starts,
            design.arcs,
            design.seen,
            self._means,
            self._sigma,
            float(design.effect),
            bool(design.settings.fixed_time),
            self.state,
            *self._trees,
        )

    def doubts(self, values: Floats, targets: Ints) -> list[str]:
        design, nodes, found = self.design, self.design.graph.nodes, dict[str, set[int]]()
        order = np.argsort(targets, kind="stable")
        groups = np.split(order, np.searchsorted(targets[order], np.arange(len(nodes))))
        level = _LEVEL / (len(design.arrows) + 2 * len(nodes))
        # The controls may be most of the rows, so their columns are taken a few at a time.
        parts = np.array_split(np.arange(len(nodes)), 1 + len(groups[0]) * len(nodes) // 10**7)
        near = np.split(design.seen[design.arcs], design.starts[1:-1])
        for u, watched in [*((CONTROL, part) for part in parts), *enumerate(near)]:
            rows = groups[u + 1]
            z = (values[np.ix_(rows, watched)] - self._means[watched]) / self._sigma[watched]
            counts, sums = np.maximum(np.isfinite(z).sum(axis=0), 1), np.nansum(z, axis=0)
            squares = np.nansum((z - sums / counts) ** 2, axis=0)
            faults = {
                "vary more than sigma allows": squares > stats.chi2.isf(level, counts - 1),
                "are not at their stated means in the control rows": (u == CONTROL)
                & (sums**2 > 2 * counts * np.log(2 / level)),
            }
            for fault, is_found in faults.items():
                found.setdefault(fault, set()).update(watched[is_found].tolist())
        return [
            f"These nodes {fault}, which voids the guarantee: "
            f"{', '.join(str(nodes[v]) for v in sorted(found[fault]))}."
            for fault in found
            if found[fault]
        ]


def samples_to_orient(
    effect: float, *, sigma: float = 1.0, alpha: float = 0.05, power: float = 0.95, edges: int = 1
) -> int:
    """Interventions on one end of an edge that are enough to orient it, with chance ``power``.

    It is Proposition 17, corrected, for the test with a stated ``sigma`` and least ``effect`` on a
    graph of so many ``edges``, when the other end has no rows. In robust mode, that many on each
    end either orient the edge or, if neither end moves the other, show it to be spurious.

    Examples
    --------
    >>> samples_to_orient(0.3)
    568
    """
    sigma = magnitudes.positive(sigma, "sigma")
    size = arrays.number(effect, "effect", 1e-50 * sigma, 1e50 * sigma) / sigma
    # Two signs double both chances; two ends, and robust mode's threshold, double them again.
    miss = math.log(4 / (1 - arrays.share(power, "power")))
    threshold = math.log(4 * arrays.whole(edges, "edges") / arrays.share(alpha, "alpha"))
    return math.ceil(2 * (math.sqrt(miss) + math.sqrt(miss + threshold)) ** 2 / size**2)
