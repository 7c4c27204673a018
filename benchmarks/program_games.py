"""Games whose values are optima: our search beside the plain loop, and how far each kind goes.

    python benchmarks/program_games.py [speed] [reach] [sampling]

Times are CPU seconds, and include building the game.
"""

import os
import sys
import time
import warnings

import highspy
import networkx as nx
import numpy as np
from scipy import sparse
from scipy.spatial.distance import cdist

import multiagentic as ma

LIMIT = float(os.environ.get("LIMIT", 15))  # seconds on the clock, for one solve


def production_data(n, seed, resources=5):
    rng = np.random.default_rng(seed)
    owned = rng.uniform(0, 10, (n, resources))
    needs = rng.uniform(1, 10, (resources, 2 * resources))
    return owned, needs, needs.mean(axis=0) * rng.uniform(0.8, 1.2, 2 * resources)


def production_program(n, seed, resources=5):
    """The members are the first variables, and every limit is 0."""
    owned, needs, prices = production_data(n, seed, resources)
    return np.r_[np.zeros(n), prices], np.hstack([-owned.T, needs])


def gains(n, seed):
    return np.random.default_rng(seed).uniform(0, 100, (n // 2, n // 2))


def assignment_program(n, seed):
    side, ones = np.eye(n // 2), np.ones((1, n // 2))
    trades = np.vstack([np.kron(side, ones), np.kron(ones, side)])
    return np.r_[np.zeros(n), gains(n, seed).ravel()], np.hstack([-np.eye(n), trades])


def as_game(n, c, A):
    program = ma.LinearProgram(c, A_ub=A, b_ub=np.zeros(len(A)), maximize=True)
    return ma.Game.from_program(program, range(n))


def spanning_tree(n, seed):
    places = np.random.default_rng(seed).random((n + 1, 2))
    return ma.Game.spanning_tree(cdist(places, places))


def flow(n, seed):
    rng = np.random.default_rng(seed)
    network = nx.gnm_random_graph(n // 2, 3 * n, seed=seed, directed=True)
    for k, (_, _, edge) in enumerate(network.edges(data=True)):
        edge.update(capacity=rng.uniform(1, 10), owner=k % n)
    return ma.Game.flow(network, 0, 1)


def facility_location(n, seed, facilities):
    rng = np.random.default_rng(seed)
    distances = cdist(rng.random((facilities, 2)), rng.random((n, 2)))
    return ma.Game.facility_location(rng.uniform(0.5, 1.5, facilities), distances)


def highs(c, A, lower, upper, row_lower, row_upper, integers=0):
    engine = highspy.Highs()
    engine.setOptionValue("output_flag", False)
    engine.addVars(len(c), lower, upper)
    engine.changeColsCost(len(c), np.arange(len(c)), c)
    A = sparse.csr_array(A)
    engine.addRows(A.shape[0], row_lower, row_upper, A.nnz, A.indptr, A.indices, A.data)
    engine.changeColsIntegrality(integers, np.arange(integers), np.ones(integers, dtype=np.uint8))
    return engine


def plain_loop(n, c, A):
    """The least subsidy, by one HiGHS MILP a round; every improving solution becomes a row.

    It is NaN if time runs out.
    """
    end = time.perf_counter() + LIMIT
    m, width = A.shape
    zeros, infinite = np.zeros(width), np.full(width, np.inf)
    plan = highs(-c, A, zeros, infinite, np.full(m, -np.inf), np.zeros(m))

    def value(members):
        plan.changeColsBounds(n, np.arange(n), members, members)
        plan.run()
        return -plan.getObjectiveValue()

    def add(members):
        columns = np.r_[np.flatnonzero(members), n]
        master.addRow(value(members), np.inf, len(columns), columns, np.ones(len(columns)))

    total, free = np.array([value(np.ones(n))]), np.full(n + 1, np.inf)
    master = highs(np.eye(n + 1)[n], [np.r_[np.ones(n), 0]], -free, free, total, total)
    for members in np.r_[np.eye(n), 1 - np.eye(n)]:
        add(members)
    is_member = np.arange(width) < n
    limits = np.r_[np.full(m, -np.inf), 1], np.r_[np.zeros(m), n - 1]
    search = highs(-c, np.vstack([A, is_member]), zeros, np.where(is_member, 1, np.inf), *limits, n)
    search.setOptionValue("mip_improving_solution_save", True)
    while True:
        master.run()
        *payoffs, subsidy = master.getSolution().col_value
        search.changeColsCost(n, np.arange(n), payoffs - c[:n])
        search.setOptionValue("time_limit", max(0.0, end - time.perf_counter()))
        search.run()
        if search.getModelStatus() != highspy.HighsModelStatus.kOptimal:
            return np.nan
        if -search.getObjectiveValue() <= subsidy + 1e-7 * total[0]:
            return subsidy
        for solution in [*search.getSavedMipSolutions(), search.getSolution()]:
            add(np.round(solution.col_value[:n]))


def timed(work, *arguments):
    start = time.process_time()
    return work(*arguments), time.process_time() - start


def speed():
    print("| Least core, 50 players; 3 games | Plain loop | `from_program` | Ratio | Least ratio |")
    print("|---|--:|--:|--:|--:|")
    programs = {
        "Production, 5 resources": production_program,
        "Production, 10 resources": lambda n, seed: production_program(n, seed, 10),
        "Assignment": assignment_program,
    }
    for name, program in programs.items():
        times, unfinished = [], 0
        for seed in range(3):
            theirs, slow = timed(plain_loop, 50, *program(50, seed))
            ours, fast = timed(lambda *data: ma.least_core(as_game(*data)), 50, *program(50, seed))
            unfinished += np.isnan(theirs)
            assert np.isnan(theirs) or abs(ours.subsidy - theirs) <= 1e-6 * ours.game.grand_value
            times.append((slow, fast))
        slow, fast = np.mean(times, axis=0)
        name += f" (the plain loop did not finish {unfinished})" if unfinished else ""
        least = min(one / other for one, other in times)
        print(f"| {name} | {slow:.2f} | {fast:.2f} | {slow / fast:.1f} | {least:.1f} |", flush=True)


KINDS = {
    "Production, 5 resources": (
        lambda n: ma.Game.linear_production(*production_data(n, 0)),
        (100, 200),
        (30, 60),
    ),
    "Production, 10 resources": (
        lambda n: ma.Game.linear_production(*production_data(n, 0, 10)),
        (100,),
        (30,),
    ),
    "Production, 20 resources": (
        lambda n: ma.Game.linear_production(*production_data(n, 0, 20)),
        (100,),
        (20, 30),
    ),
    "Assignment": (lambda n: ma.Game.assignment(gains(n, 0)), (100, 200), (30, 100)),
    "Assignment by `from_program`": (
        lambda n: as_game(n, *assignment_program(n, 0)),
        (100,),
        (30,),
    ),
    "Flow": (lambda n: flow(n, 0), (100, 200), (30, 60)),
    "Spanning tree": (lambda n: spanning_tree(n, 0), (20, 30), (20, 25)),
    "Facility location, 10 sites": (lambda n: facility_location(n, 0, 10), (100,), (30, 60)),
    "Facility location, 20 sites": (lambda n: facility_location(n, 0, 20), (50,), (30,)),
}


def reach():
    print("| Game | Least core: players (s) | Nucleolus: players (s) |\n|---|---|---|")
    for name, (build, *sizes) in KINDS.items():
        cells = []
        for concept, counts in zip((ma.least_core, ma.nucleolus), sizes, strict=True):
            entries = []
            for n in counts:
                start = time.process_time()
                is_complete = concept(build(n), time_limit=LIMIT).complete
                seconds = time.process_time() - start
                entries.append(
                    f"{n} ({seconds:.2g})" if is_complete else f"{n} (unfinished at {seconds:.2g})"
                )
                if not is_complete:
                    break
            cells.append(", ".join(entries))
        print(f"| {name} | {' | '.join(cells)} |", flush=True)


def sampling():
    print("| 30 players | Sample's subsidy | Deficit found | True deficit | Least subsidy |")
    print("|---|--:|--:|--:|--:|")
    for name in ("Assignment", "Production, 5 resources", "Flow", "Facility location, 10 sites"):
        game = KINDS[name][0](30)
        found = ma.sampled_least_core(game, rng=0)
        truth = ma.deficits(game, found, count=1)["deficit"][0]
        figures = found.subsidy, found.largest_deficit, truth, ma.least_core(game).subsidy
        print(f"| {name} | {' | '.join(f'{one:.3g}' for one in figures)} |", flush=True)


if __name__ == "__main__":
    warnings.simplefilter("ignore", ma.ResultWarning)
    ma.least_core(as_game(6, *production_program(6, 0)))  # load everything first
    for part in (speed, reach, sampling):
        if part.__name__ in sys.argv[1:] or len(sys.argv) == 1:
            part()
            print()
