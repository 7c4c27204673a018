"""Compiled loops over coalitions. Importing this module loads numba."""

import numpy as np

from multiagentic.models.games.span import SPAN_TOLERANCE
from multiagentic.solvers.arrays import Bools, Floats, Ints
from multiagentic.solvers.compiling import kernel


@kernel
def _subset_sums(x: Floats) -> Floats:
    sums = np.zeros(1 << len(x))
    for i in range(len(x)):
        for j in range(1 << i):
            sums[(1 << i) + j] = sums[j] + x[i]
    return sums


@kernel
def scan_table(values: Floats, x: Floats, probes: Floats, count: int, threshold: float) -> Ints:
    """The ``count`` largest excesses over ``threshold`` outside the probes' span, in order.

    A coalition's sum is that of its low bits plus that of its high bits, so nothing of the
    table's size is allocated. Blocks are visited out of order, to raise the threshold early.
    """
    split = min(len(x), max(7, len(x) // 2 - 2))
    low, high = _subset_sums(x[:split]), _subset_sums(x[split:])
    low_a, high_a = _subset_sums(probes[0, :split]), _subset_sums(probes[0, split:])
    low_b, high_b = _subset_sums(probes[1, :split]), _subset_sums(probes[1, split:])
    excesses, indices = np.empty(count), np.empty(count, dtype=np.int64)
    kept = 0
    stride = int(0.618 * len(high)) | 1
    for visit in range(len(high)):
        block = visit * stride & (len(high) - 1)
        row = values[block << split : (block + 1) << split]
        paid, a, b = high[block], high_a[block], high_b[block]
        hits = 0
        for j in range(len(row)):  # free of branches, so that it is vectorized
            unsettled = (abs(low_a[j] + a) > SPAN_TOLERANCE) | (abs(low_b[j] + b) > SPAN_TOLERANCE)
            hits += (row[j] - low[j] - paid > threshold) & unsettled
        for j in range(len(row) if hits else 0):
            excess = row[j] - low[j] - paid
            if excess > threshold and (
                abs(low_a[j] + a) > SPAN_TOLERANCE or abs(low_b[j] + b) > SPAN_TOLERANCE
            ):
                kept = min(kept + 1, count)
                place = kept - 1
                while place > 0 and excesses[place - 1] < excess:
                    excesses[place], indices[place] = excesses[place - 1], indices[place - 1]
                    place -= 1
                excesses[place], indices[place] = excess, (block << split) + j
                if kept == count:
                    threshold = excesses[count - 1]
    return indices[:kept]


@kernel
def packed_sums(packed: np.ndarray, x: Floats) -> Floats:
    """``coalitions @ x``, eight players a lookup. ``packed`` has one row for each eight players."""
    sums, padded = np.zeros(packed.shape[1]), np.zeros(8 * len(packed))
    for i in range(len(x)):
        padded[i] = x[i]
    for group in range(len(packed)):
        lookup, column = _subset_sums(padded[8 * group : 8 * group + 8]), packed[group]
        for i in range(len(sums)):
            sums[i] += lookup[column[i]]
    return sums


@kernel
def packed_member_totals(packed: np.ndarray, weights: Floats) -> Floats:
    """``weights @ coalitions``, padded to a multiple of eight players."""
    member_totals = np.zeros(8 * len(packed))
    for group in range(len(packed)):
        totals, column = np.zeros(256), packed[group]
        for i in range(len(weights)):
            totals[column[i]] += weights[i]
        for bit in range(7, -1, -1):
            for pattern in range(1 << bit):
                member_totals[8 * group + bit] += totals[(1 << bit) + pattern]
                totals[pattern] += totals[(1 << bit) + pattern]
    return member_totals


@kernel
def cheapest_winners(weights: Ints, quota: int, prices: Floats, probe: Floats) -> Bools:
    """Two winning coalitions for each row of ``prices``, by a knapsack dynamic program.

    A coalition's signature is its sum over ``probe``, and is 0 inside the span. The two are the
    cheapest winner and the cheapest of another signature. One of them lies outside the span, so
    they hold the cheapest winner outside it. The same pair is kept for every prefix of the players
    and every weight to be reached.
    """
    n = len(weights)
    winners = np.zeros((2 * len(prices), n), dtype=np.bool_)
    source = np.zeros((n, quota + 1, 2), dtype=np.uint8)  # 2 * (player taken) + rank before
    for trial in range(len(prices)):
        cost, signature = np.full((quota + 1, 2), np.inf), np.zeros((quota + 1, 2))
        cost[0, 0] = 0.0
        for i in range(n):
            price, step = prices[trial, i], probe[i]
            for need in range(quota, -1, -1):
                rest = max(0, need - weights[i])
                costs = cost[need, 0], cost[need, 1], cost[rest, 0] + price, cost[rest, 1] + price
                signatures = (
                    signature[need, 0],
                    signature[need, 1],
                    signature[rest, 0] + step,
                    signature[rest, 1] + step,
                )
                first = 0 if costs[0] <= costs[2] else 2
                other = 2 - first + (abs(signatures[0] - signatures[2]) <= SPAN_TOLERANCE)
                second = first + 1 if costs[first + 1] <= costs[other] else other
                cost[need, 0], signature[need, 0], source[i, need, 0] = (
                    costs[first],
                    signatures[first],
                    first,
                )
                cost[need, 1], signature[need, 1] = costs[second], signatures[second]
                source[i, need, 1] = second
        for final in range(2):
            need, rank = quota, final
            for i in range(n - 1, -1, -1):
                origin = int(source[i, need, rank])
                rank = origin % 2
                if origin >= 2:
                    winners[2 * trial + final, i] = True
                    need = max(0, need - weights[i])
    return winners


@kernel
def cheapest_partners(
    price: Floats,
    second_price: Floats,
    signature: Floats,
    second_signature: Floats,
    order: Ints,
    prefix_lengths: Ints,
) -> tuple[Floats, Ints]:
    """For each subset of the first half, the least total price with a partner; and that partner.

    The partners of subset ``i`` are ``order[: prefix_lengths[i]]``. The pair's signatures must not
    cancel, so each prefix keeps a second partner with another signature.
    """
    best, other = np.empty_like(order), np.empty_like(order)
    first, second = order[0], -1
    for place in range(len(order)):
        new = order[place]
        differs = abs(second_signature[new] - second_signature[first]) > SPAN_TOLERANCE
        if second_price[new] < second_price[first]:
            first, second = new, first if differs else second
        elif differs and (second < 0 or second_price[new] < second_price[second]):
            second = new
        best[place], other[place] = first, second
    totals, partners = np.full(len(price), np.inf), np.zeros(len(price), dtype=np.int64)
    for i in range(len(price)):
        if prefix_lengths[i]:
            partner = best[prefix_lengths[i] - 1]
            if abs(signature[i] + second_signature[partner]) <= SPAN_TOLERANCE:
                partner = other[prefix_lengths[i] - 1]
            if partner >= 0:
                totals[i], partners[i] = price[i] + second_price[partner], partner
    return totals, partners
