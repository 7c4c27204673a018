"""``solve`` beside highspy itself, in the form of ``ours.py``. ``highspy_*`` are the peers.

``python benchmarks/solving.py FILE.mps`` prints both sides' processor time, with that LP for the
re-solves.
"""

import sys
import time
from collections.abc import Callable
from typing import Any

import numpy as np

import multiagentic as ma

Work = Callable[[], float]


def _knapsack(items: int) -> ma.LinearProgram:
    rng = np.random.default_rng(0)
    weights = rng.integers(1, 1000, (5, items))
    worth = weights.mean(axis=0).round() + rng.integers(0, 500, items)
    limits = weights.sum(axis=1) // 4
    return ma.LinearProgram(
        worth, A_ub=weights, b_ub=limits, bounds=(0, 1), integer=True, maximize=True
    )


def _loaded(program: ma.LinearProgram) -> Any:
    """HiGHS with its own defaults."""
    from multiagentic.solvers.backends.via_highs import load

    return load(program)


def knapsack(items: int, gap: float) -> Work:
    program = _knapsack(items)
    return lambda: ma.solve(program, gap=gap).objective


def highspy_knapsack(items: int, gap: float) -> Work:
    program = _knapsack(items)

    def work() -> float:
        highs = _loaded(program)
        highs.setOptionValue("mip_rel_gap", gap)
        highs.run()
        return float(highs.getObjectiveValue())

    return work


def _changes(program: ma.LinearProgram) -> list[tuple[int, float, float]]:
    """Ten binding rows, each with its limits raised by 5%."""
    is_priced = np.asarray(ma.solve(program).duals) != 0
    limits = np.where(np.isfinite(program.row_upper), program.row_upper, program.row_lower)
    rows = np.flatnonzero(is_priced & (limits != 0))[:10]
    return [(int(i), 1.05 * program.row_lower[i], 1.05 * program.row_upper[i]) for i in rows]


def resolves(path: str, with_first: bool) -> Work:
    """Ten changes of a right-hand side, with the first solve or without it."""
    program = ma.read_problem(path)
    changes, solved = _changes(program), ma.solve(program)

    def work() -> float:
        changed = program
        solution = ma.solve(program) if with_first else solved
        for row, low, high in changes:
            changed = changed.with_rhs({program.rows[row]: (low, high)})
            solution = ma.solve(changed, start=solution)
        return solution.objective

    return work


def highspy_resolves(path: str, with_first: bool) -> Work:
    program = ma.read_problem(path)
    changes, solved = _changes(program), _loaded(program)
    solved.run()

    def work() -> float:
        highs = solved
        if with_first:
            highs = _loaded(program)
            highs.run()
        for row, low, high in changes:
            highs.changeRowBounds(row, low, high)
            highs.run()
            np.array(highs.getSolution().col_value)
        return float(highs.getObjectiveValue())

    return work


def _timed(build: Callable[..., Work], *arguments: Any) -> tuple[float, float]:
    """Each run is built anew, since a re-solve leaves the engine at another basis."""
    work = build(*arguments)
    began = time.process_time()
    value = work()
    return time.process_time() - began, value


if __name__ == "__main__":
    for title, ours, peer, arguments in (
        ("Knapsack, 5 × 100, 1% gap", knapsack, highspy_knapsack, (100, 0.01)),
        ("A solve and ten re-solves", resolves, highspy_resolves, (sys.argv[1], True)),
        ("Ten re-solves alone", resolves, highspy_resolves, (sys.argv[1], False)),
    ):
        runs = [(_timed(ours, *arguments), _timed(peer, *arguments)) for _ in range(5)]
        (own, value), (other, peer_value) = map(min, zip(*runs, strict=True))
        print(
            f"{title}: {own:.3g} s against {other:.3g} s, {own / other:.2f} times; "
            f"objectives {value:.10g} and {peer_value:.10g}"
        )
