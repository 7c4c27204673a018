"""Chapter 2's examples and theorems for one task, against computation."""

import functools
import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from multiagentic import plots
from multiagentic.intervals import interval
from multiagentic.labeling import Labeling, identification_cost, minimax_cost, simulate
from multiagentic.labeling.labelers import worst_bill
from multiagentic.reproduce.claims import Run
from multiagentic.solvers.arrays import Bools

_EPSILON = 0.1


def reproduce(run: Run) -> None:
    figure, axes = plots.figure(3, size=(4.2, 3.6))
    _effective_version_space(run)
    _cost_of_skipping(run, axes[0])
    _approximation_guarantee(run)
    _rule_for_prices(run)
    _plain_against_effective(run, axes[1])
    _stalled_stream(run, axes[2])
    for one in axes:
        one.set_xscale("log", base=2)
        one.set(ylabel="labels bought")
        one.legend(frameon=False)
    run.save(figure, "gaps")


def _effective_version_space(run: Run) -> None:
    table = [[1, -1, 1], [-1, -1, 1], [1, 1, -1], [-1, 1, -1], [1, 1, 1]]
    job = Labeling(table)
    job.tell([0], ["skip"])
    result = job.result()
    left = ", ".join(f"h{k + 1}" for k in result.to_dict()["candidates"])
    run.claim(
        (result.consistent, left) == (5, "h5"),
        source="Table 2.1",
        statement="One skip leaves all five hypotheses consistent, but only one identifiable",
        published="5 consistent; h5",
        measured=f"{result.consistent} consistent; {left}",
        note="Exact.",
    )


def _cost_of_skipping(run: Run, axes: Any) -> None:
    sizes = [4, 8, 16, 32, 64]
    classes = [np.c_[np.eye(n, dtype=bool), ~np.tri(n, n - 1, -1, dtype=bool)] for n in sizes]
    honest = [minimax_cost(labels, skips=False) for labels in classes]
    skipping = [minimax_cost(labels) for labels in classes]
    axes.plot(sizes, skipping, ".-", label="may skip")
    axes.plot(sizes, honest, ".-", label="must answer")
    axes.set(title="Proposition 1: minimax cost", xlabel="hypotheses")
    run.claim(
        honest == np.log2(sizes).tolist() and skipping == [n - 1 for n in sizes],
        statement="Skipping raises the cost from logarithmic to linear",
        source="Proposition 1",
        published="O(log n) against Ω(n)",
        measured=f"{honest} against {skipping} for n = {sizes}",
        note="Exact minimax costs. The rule is that they equal log₂ n and n - 1.",
        figure="gaps",
    )


def _bills_of_a_random_class(seed: int) -> tuple[float, ...]:
    rng = np.random.default_rng(seed)
    labels = np.unique(rng.random((rng.integers(6, 25), 8)) < rng.uniform(0.15, 0.5), axis=0)
    paid = worst_bill(Labeling(labels, method="effective"))
    least = identification_cost(labels)
    return paid, least * math.log(len(labels)) + 1, least, minimax_cost(labels)


def _approximation_guarantee(run: Run) -> None:
    paid, bound, least, cost = np.array(
        run.repeat("Theorem 1", _bills_of_a_random_class, 300 if run.full else 30)
    ).T
    run.claim(
        (paid <= bound).all() and (least <= cost).all() and (cost <= paid).all(),
        statement="Bisection pays at most GIC ln|H| + 1, and GIC ≤ minimax cost ≤ what it pays",
        source="Theorem 1, Lemma 2, Proposition 2",
        published="always",
        measured=f"at most {max(paid / bound):.2f} of the bound and {max(paid / cost):.2f} times "
        f"the minimax cost; GIC is above that cost in {sum(least > cost)} and below it in "
        f"{sum(least < cost)} of {len(cost)} classes",
        note="Random classes on 8 points, against every sequence of replies.",
    )


def _rule_for_prices(run: Run) -> None:
    labels = np.tile(np.tri(8, 7, -1, dtype=bool), 2)
    prices = np.repeat([1.0, 100.0], 7)
    left = labels
    printed = 0.0  # the bill under the rule as the paper prints it
    while len(left) > 1:
        larger = np.maximum(left.sum(axis=0), (~left).sum(axis=0))
        row = np.where(larger < len(left), larger / prices, np.inf).argmin()
        left = left[left[:, row] == labels[0, row]]
        printed += prices[row]
    job = Labeling(labels, method="effective", prices=prices)
    ours = simulate(job, "honest", truth=labels[0]).spent
    run.claim(
        printed <= ours,
        statement="The rule for prices buys cheap labels",
        source="Algorithm 7",
        published="the least larger side ÷ price",
        measured=f"it pays {printed:g}, and the most smaller side ÷ price pays {ours:g}",
        note="Eight thresholds, with each point on offer at 1 and at 100, and an honest labeler. "
        "The printed rule prefers dear points; Lemma 10 implies the other, which we use.",
    )


def _scripted_labeler(replies: Sequence[bool | None]) -> Callable[[Any], bool | None]:
    """It gives each row its entry of ``replies``, where None is a skip."""
    return lambda row: replies[row]


def _intervals_with_thresholds(n: int) -> Bools:
    """Each interval with two thresholds. The thresholds' points come first, and so win ties."""
    intervals = np.eye(n - 1, dtype=bool).repeat(2, axis=0)
    return np.hstack([np.arange(n - 1) >= (np.arange(1, 2 * n - 1) // 2)[:, None], intervals])


def _plain_against_effective(run: Run, axes: Any) -> None:
    sizes, small = [8, 16, 32, 64, 128], [8, 16, 32]
    worst = [worst_bill(Labeling(_intervals_with_thresholds(n), method="effective")) for n in small]
    axes.set(title="Theorem 2: two bisections", xlabel="n")
    for source, is_identifiable in (("Theorem 2", False), ("Proposition 16", True)):
        paid: dict[str, list[int]] = {"bisect": [], "effective": []}
        for n in sizes:
            labels = _intervals_with_thresholds(n)
            replies = [None] * (n - 1) + [False] * (n - 1) + [True]
            if is_identifiable:
                labels = np.pad(labels, (0, 1))
                labels[-1, : n - 1] = labels[-1, -1] = True
            for method, bills in paid.items():
                job = Labeling(labels, method=method)
                bills.append(round(simulate(job, _scripted_labeler(replies)).spent))
        holds = all(
            plain >= n - 2 and ours <= math.log2(n)
            for n, plain, ours in zip(sizes, *paid.values(), strict=True)
        )
        measured = f"{paid['effective']} against {paid['bisect']} for n = {sizes}"
        note = "With the proof's labeler, the rule is at most log₂ n against at least n - 2."
        statement = "Effective bisection pays exponentially less than plain bisection"
        if is_identifiable:
            statement += ", even if the labeler lets the truth be identified"
        else:
            holds &= all(bill <= math.log2(n) + 11 for n, bill in zip(small, worst, strict=True))
            measured += f"; at most {list(map(round, worst))} from any labeler for n = {small}"
            note += " With any labeler it is Lemma 12's log₂ n + 11."
            axes.plot(sizes, paid["bisect"], ".-", label="plain")
            axes.plot(sizes, paid["effective"], ".-", label="effective")
            axes.plot(small, worst, ".--", label="effective, worst labeler")
        run.claim(
            holds,
            source=source,
            published="O(log n) against Ω(n)",
            measured=measured,
            note=note,
            statement=statement,
            figure="gaps",
        )


def _bills_of_a_random_stream(sizes: list[int], seed: int) -> list[list[float]]:
    rng = np.random.default_rng(seed)
    found = []
    for m in sizes:
        x = rng.random(m)
        stages = math.isqrt(m)
        bands = ((1 - x) / (1 - _EPSILON) * stages).astype(int).reshape(stages, stages)
        hits = bands == np.arange(stages)[:, None]
        is_labelled = (hits & (hits.cumsum(axis=1) == 1)).ravel() | (x < math.log(4 / 3) / (2 * m))
        stalling = _scripted_labeler([True if one else None for one in is_labelled])
        labels = x >= np.r_[np.sort(x), 1][:, None]
        stream, pool = (Labeling(labels, method=method) for method in ("epi-cal", "effective"))
        ends = simulate(stream, stalling), simulate(stream, lambda _: 1), simulate(pool, stalling)
        found.append([end.spent for end in ends])
    return found


def _stalled_stream(run: Run, axes: Any) -> None:
    sizes = [16, 64, 256, 1024, 4096] if run.full else [16, 64, 256, 1024]
    paid = np.array(
        run.repeat(
            "EPI-CAL", functools.partial(_bills_of_a_random_stream, sizes), 20 if run.full else 12
        )
    )
    for k, title in enumerate(["EPI-CAL, stalled", "EPI-CAL, honest", "effective, stalled"]):
        plots.band(axes, sizes, *interval(paid[:, :, k]), title)
    axes.set(title="Proposition 17: a stream", xlabel="points")
    often = (paid[:, :, 0] >= np.sqrt(sizes) * (1 - math.exp(_EPSILON - 1)) / 2).mean(axis=0)
    stalled, honest, ours = paid.mean(axis=0).T.round(1).tolist()
    run.claim(
        often.min() >= 0.5 and stalled[-1] > max(honest[-1], ours[-1]),
        statement="A labeler can stall EPI-CAL on a threshold",
        source="Proposition 17, Remark 6",
        published="Ω(√m) labels with a chance of 1/2, against O(log m) without skips",
        measured=f"{stalled} labels for m = {sizes}, against {honest} without skips and {ours} for "
        f"effective bisection; the proof's count is reached in at least {often.min():.0%} of runs",
        note=f"{len(paid)} uniform streams. The rule is the proof's count in half the runs at each "
        "size, and the highest mean at the largest. Effective bisection may halt unfinished.",
        figure="gaps",
    )
