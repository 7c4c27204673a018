"""The e-processes, updated and looked at after every sample. All evidence is a natural logarithm.

``state`` has a column for each arc (u, v). MOVED is the evidence that acting on u moves v, and
STILL that it moves v by less than the least effect. JOINT is all the evidence against u → v. Each
has its highest value so far PEAK rows below.
"""

import math

import numpy as np

from multiagentic.discovery.evidence import COUNT, JOINT, MOVED, PEAK, STILL, SUM
from multiagentic.solvers.arrays import Floats, Ints
from multiagentic.solvers.compiling import kernel

_LN2 = math.log(2)


@kernel
def _note(state: Floats, row: int, arc: int, value: float) -> None:
    state[row, arc] = value
    state[row + PEAK, arc] = max(state[row + PEAK, arc], value)


@kernel
def _log_mean(a: float, b: float) -> float:
    return max(a, b) + math.log1p(math.exp(-abs(a - b))) - _LN2


@kernel
def _z_evidence(state: Floats, arc: int, effect: float, spread: float) -> float:
    """Less the logarithm of the fixed-time p-value."""
    z = (effect * state[COUNT, arc] - abs(state[SUM, arc]) + abs(state[SUM, arc ^ 1])) / spread
    if z <= 0:
        return 0.0
    return z * z / 2 if z > 35 else -math.log(math.erfc(z / math.sqrt(2)))


@kernel
def known_scale(
    values: Floats,
    targets: Ints,
    starts: Ints,
    arcs: Ints,
    seen: Ints,
    means: Floats,
    sigma: Floats,
    effect: float,
    fixed_time: bool,
    state: Floats,
    cell_starts: Ints,
    cells: Ints,
    terms: Ints,
    path_starts: Ints,
    cell_values: Floats,
    path_values: Floats,
) -> None:
    """A cell is one path's terms at one node: its first and last term, its path, and its arc."""
    for row in range(len(targets)):
        u = targets[row]
        if u < 0:
            continue
        for arc in arcs[starts[u] : starts[u + 1]]:
            v = seen[arc]
            if math.isnan(values[row, v]):
                continue
            state[COUNT, arc] += 1
            state[SUM, arc] += values[row, v] - means[v]
            gain = effect / sigma[v] * abs(state[SUM, arc]) / sigma[v]
            price = state[COUNT, arc] * (effect / sigma[v]) ** 2 / 2
            _note(state, MOVED, arc, _log_mean(gain, -gain) - price)
            _note(state, STILL, arc, price - gain)
            if fixed_time:
                spread = math.sqrt(
                    sigma[u] ** 2 * state[COUNT, arc ^ 1] + sigma[v] ** 2 * state[COUNT, arc]
                )
                _note(state, JOINT, arc, _z_evidence(state, arc, effect, spread))
                _note(state, JOINT, arc ^ 1, _z_evidence(state, arc ^ 1, effect, spread))
            elif not len(cells):
                _note(state, JOINT, arc, state[STILL, arc] + state[MOVED, arc ^ 1])
                _note(state, JOINT, arc ^ 1, state[STILL, arc ^ 1] + state[MOVED, arc])
        for cell in range(cell_starts[u], cell_starts[u + 1]):
            first, last, path, root = cells[cell, 0], cells[cell, 1], cells[cell, 2], cells[cell, 3]
            top, total = -np.inf, 0.0
            for term in range(first, last):
                top = max(top, state[terms[term, 0], terms[term, 1]])
            for term in range(first, last):
                total += math.exp(state[terms[term, 0], terms[term, 1]] - top)
            value = top + math.log(total / (last - first))
            path_values[path] += value - cell_values[cell]
            cell_values[cell] = value
            if cell + 1 == cell_starts[u + 1] or cells[cell + 1, 3] != root:
                least = np.inf
                for path in range(path_starts[root], path_starts[root + 1]):
                    least = min(least, path_values[path])
                own = state[STILL, root] + state[MOVED, root ^ 1]
                _note(state, JOINT, root, _log_mean(own, least))


@kernel
def _rank(ladder: Floats, size: int, value: float) -> float:
    """The share of the first ``size`` sorted values that are below, ties counting half."""
    low, high = 0, size
    while low < high:
        middle = (low + high) // 2
        low, high = (middle + 1, high) if ladder[middle] < value else (low, middle)
    below, high = low, size if low < size and ladder[low] == value else low
    while low < high:
        middle = (low + high) // 2
        low, high = (middle + 1, high) if ladder[middle] <= value else (low, middle)
    return (below + low) / (2 * size)


@kernel
def two_sample(
    values: Floats,
    treated: Ints,
    controls: Ints,
    first: int,
    arcs: Ints,
    seen: Ints,
    rungs: Ints,
    ladders: Floats,
    sizes: Ints,
    kinds: Ints,
    stakes: Floats,
    effect: float,
    shares: Floats,
    state: Floats,
) -> None:
    """Bet on the pairs from ``first`` on. Ladder ``r`` sorts the first ``rungs[r]`` controls."""
    scores = np.zeros(3)
    for k in range(len(treated)):
        rung = -1
        while rung + 1 < len(rungs) and rungs[rung + 1] <= first + k:
            rung += 1
        for arc in arcs:
            v = seen[arc]
            x, y = values[treated[k], v], values[controls[k], v]
            if math.isnan(x) or math.isnan(y):
                continue
            sign = 1.0 * (x > y) - 1.0 * (x < y)
            scores[0], scores[1], scores[2] = sign, sign / 2, 0.0
            if rung >= 0 and sizes[v, rung]:
                high = _rank(ladders[v, rung], sizes[v, rung], x)
                low = _rank(ladders[v, rung], sizes[v, rung], y)
                scores[1], scores[2] = high - low, 2 * (abs(high - 0.5) - abs(low - 0.5))
            total = 0.0
            for bet in range(len(stakes)):
                shares[arc, bet] *= 1 + stakes[bet] * scores[kinds[bet]]
                total += shares[arc, bet]
            for bet in range(len(stakes)):  # a ruined bet is given up before it turns subnormal
                shares[arc, bet] *= (shares[arc, bet] > 1e-200) / total
            state[COUNT, arc] += 1
            state[SUM, arc] += sign
            _note(state, MOVED, arc, state[MOVED, arc] + math.log(total))
            price = state[COUNT, arc] * effect**2 / 2
            _note(state, STILL, arc, price - effect * abs(state[SUM, arc]))
