"""Chapter 5 on chains and a triangle: what is gained by combining the evidence on several edges."""

import functools
import itertools

import numpy as np

from multiagentic import plots
from multiagentic.discovery import implications
from multiagentic.intervals import interval
from multiagentic.models import PartialGraph
from multiagentic.models.causal.partial import format_path
from multiagentic.reproduce.claims import Run
from multiagentic.reproduce.discovery.orienting import LEAST, simulate_rows, simulate_tests
from multiagentic.solvers.arrays import Floats

_ALPHA, _RUNS = 0.2, 40
_SIZES = (100, 500, 1000, 5000, 10_000)  # the paper's


def reproduce(run: Run) -> None:
    _chains(run)
    _worked_examples(run)


def _chain(strengths: Floats, sizes: tuple[int, ...], seed: int) -> Floats:
    """The last node causes the others, and the start is the chain's CPDAG."""
    n = len(strengths) + 1
    test = {"alpha": _ALPHA, "effect": strengths.min()}
    start = PartialGraph([], list(itertools.pairwise(range(n))))
    return simulate_tests(
        np.diag(strengths, -1), sizes, seed, test, test | {"trees": 1}, start=start
    )


def as_printed(strengths: Floats, rows: int, seed: int) -> tuple[Floats, Floats]:
    """The evidence against each k → k + 1 after each row, by Propositions 15 and 19.

    That arrow implies all the later ones. A node with under two rows pays as for two.
    """
    values, targets, sigma = simulate_rows(np.diag(strengths, -1), rows, seed)
    is_target = targets[:, None] == np.arange(len(sigma))
    least = strengths.min()
    counts = is_target.cumsum(axis=0)
    bets = values * least / sigma**2
    compensators = (least / sigma) ** 2 / 2
    no_effect = counts[:, :-1] * compensators[1:] - np.abs(
        (is_target[:, :-1] * bets[:, 1:]).cumsum(axis=0)
    )
    gains = (is_target[:, 1:] * bets[:, :-1]).cumsum(axis=0)
    effect = np.logaddexp(gains, -gains) - np.log(2) - counts[:, 1:] * compensators[:-1]
    penalty = np.log(2 * np.maximum(counts[:, 1:-1], 2) - 2) / 2
    later = np.column_stack([np.maximum(effect[:, :-1], no_effect[:, 1:]) - penalty, effect[:, -1]])
    return no_effect + effect, no_effect + later[:, ::-1].cumsum(axis=1)[:, ::-1]


def _oriented(n: int, sizes: tuple[int, ...], seed: int) -> Floats:
    """The edges oriented at each size: by base evidence, by ours combined, and as printed."""
    strengths = np.resize([LEAST, 10], n - 1)
    peaks = np.maximum.accumulate(as_printed(strengths, sizes[-1], seed)[1])[np.subtract(sizes, 1)]
    printed = (peaks >= np.log((n - 1) / _ALPHA)).sum(axis=1)
    return np.vstack([np.rint(_chain(strengths, sizes, seed)[..., 1] * (n - 1)), printed])


def _chains(run: Run) -> None:
    sizes = (*_SIZES, 50_000) if run.full else _SIZES
    lengths = (5, 10, 20, 30, 50) if run.full else (5, 10, 20)
    drawing, panels = plots.figure(len(lengths), size=(3.6, 3.4))
    counted = []
    names = ("base", "combined", "combined as printed")
    for n, axes in zip(lengths, panels, strict=True):
        work = functools.partial(_oriented, n, sizes)
        found = np.array(run.repeat(f"Chains of {n}", work, _RUNS))
        counted.append(found.mean(axis=0))
        for name, counts in zip(names, found.swapaxes(0, 1), strict=True):
            plots.band(axes, sizes, *interval(counts), name)
        axes.set(xscale="log", xlabel="rows", ylabel="edges oriented by tests", title=f"{n} nodes")
    panels[0].legend(frameon=False)
    run.save(drawing, "chains")
    base, combined, printed = np.swapaxes(counted, 0, 1)[..., : len(_SIZES)]  # by length and size
    longest = "{1:.1f} against {0:.1f}".format(*counted[-1][:, -1])
    note = f"Reproduced if it does on every chain, over {_RUNS} runs, not counting implied arrows."
    if run.full:
        note += (
            " The variance grows along a chain, so at 50 nodes the paper's rows are too few for "
            f"either test; {sizes[-1]:,} rows give {longest}."
        )
    run.claim(
        (combined > base)[:, -1].all(),
        source="§5.10.3, Figure 5.13",
        published="more edges",
        figure="chains",
        statement="Combined evidence orients more of a chain from many rows",
        measured=f"at {_SIZES[-1]:,} rows, "
        + ", ".join(
            f"{more:.1f} edges against {fewer:.1f} on {n} nodes"
            for n, more, fewer in zip(lengths, combined[:, -1], base[:, -1], strict=True)
        ),
        note=note,
    )
    few = (base > combined)[:, :-1]
    run.claim(
        few.any(axis=1).all(),
        source="§5.10.3, Figure 5.13",
        published="more edges",
        figure="chains",
        statement="Base evidence orients more of a chain from few rows",
        measured=f"it is ahead in {few.sum()} of {few.size} settings of up to {_SIZES[-2]:,} rows; "
        f"in {((base + combined)[:, :-1] == 0).sum()} neither orients any edge",
        note="Reproduced if it is ahead at some size on every chain. Proposition 19 pays a penalty "
        f"at each node, and as printed it does trail the base at some size on "
        f"{(base > printed).any(axis=1).sum()} of {len(lengths)} chains. Ours averages instead, "
        "and is never more than ln 2 below the base.",
    )


def _worked_examples(run: Run) -> None:
    lengths = np.array([5, 10, 20, 40])
    ratios = []
    for n in lengths:  # weights under 1 keep the variances nearly equal along the chain
        base, combined = _chain(np.full(n - 1, 0.3), (2000 * n,), run.seed)[:, 0, 2]
        ratios.append(combined / base)
    slope = np.polyfit(np.log(lengths - 1), np.log(ratios), 1)[0]
    run.claim(
        slope > 0.8,
        statement="On a chain, combining multiplies the growth by the edges",
        source="Proposition 21 and §5.12",
        published="Ω(edges)",
        measured=f"{np.round(ratios, 1).tolist()} times for {(lengths - 1).tolist()} edges",
        note="Reproduced if the ratio grows faster than the edges to the power 0.8.",
    )
    triangle = [(0, 2), (0, 1), (1, 2)]
    paths = sorted(map(sorted, implications([(1, 3), (1, 2), (2, 3)], (1, 3))))
    run.claim(
        paths == [[(1, 2), (1, 3)], [(1, 3), (2, 3)]],
        source="§5.12",
        published="those two cases",
        statement="In a triangle, 1 → 3 implies 1 → 2 or 2 → 3",
        measured="; or ".join(" and ".join(map(format_path, path)) for path in paths),
        note="Reproduced if Algorithm 13 gives just those.",
    )
    gains = {}
    test = {"effect": 0.3}
    start = PartialGraph([], triangle, essential=False, nodes=range(3))
    for order in ((2, 1, 0), (1, 2, 0), (2, 0, 1)):
        weights = np.zeros((3, 3))
        weights[tuple(np.transpose(list(itertools.combinations(order, 2))))] = 0.3
        base, combined = simulate_tests(
            weights, (30_000,), run.seed, test, test | {"trees": 2}, start=start
        )[:, 0, 2]
        gains[" → ".join(str(node + 1) for node in order)] = combined / base
    run.claim(
        min(gains.values()) > 1,
        statement="In a triangle, combining always adds power against 1 → 3",
        source="§5.12",
        published="strictly more",
        measured=", ".join(f"{gain:.2f} times if {order}" for order, gain in gains.items()),
        note="Reproduced if the combined evidence is larger under each true graph. If an implied "
        "arrow is true, the evidence against it falls, and so does the weakest case. We average "
        "the combined evidence with the base, so that at most ln 2 is lost.",
    )
