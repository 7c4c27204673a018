"""Generated games of each kind, with tables that are worked out without the library."""

import itertools

import networkx as nx
import numpy as np

import multiagentic as ma


def draw(rng, shape, ties):
    return rng.integers(1, 4, shape).astype(float) if ties else rng.uniform(0.5, 10, shape)


def assignment(n, rng, ties):
    gains = draw(rng, (n // 2, n - n // 2), ties)
    rows = len(gains)
    table = np.zeros(2**n)
    for mask in range(1, 2**n):  # the first member stays alone, or trades
        first = (mask & -mask).bit_length() - 1
        rest = mask ^ 1 << first
        partners = [j for j in range(rows, n) if rest >> j & 1 and first < rows]
        trades = [gains[first, j - rows] + table[rest ^ 1 << j] for j in partners]
        table[mask] = max([table[rest], *trades])
    return ma.Game.assignment(gains), table


def production(n, rng, ties):
    """The least over the dual's vertices."""
    owned, needs, prices = draw(rng, (n, 3), ties), draw(rng, (3, 5), ties), draw(rng, 5, ties)
    owned *= rng.random((n, 3)) < 0.7
    A, b = np.vstack([needs.T, np.eye(3)]), np.r_[prices, 0, 0, 0]
    bases = [list(one) for one in itertools.combinations(range(8), 3)]
    corners = [np.linalg.solve(A[i], b[i]) for i in bases if abs(np.linalg.det(A[i])) > 1e-9]
    duals = np.array([y for y in corners if (A @ y >= b - 1e-9).all()])
    return ma.Game.linear_production(owned, needs, prices), (rows(n) @ owned @ duals.T).min(axis=1)


def spanning_tree(n, rng, ties):
    costs = np.triu(draw(rng, (n + 1, n + 1), ties), 1)
    costs[0, 1:] += 2
    links = costs + costs.T
    table = np.zeros(2**n)
    for mask, members in enumerate(rows(n)[1:], start=1):  # some member is a leaf of the best tree
        nodes = np.r_[0, 1 + np.flatnonzero(members)]
        inner = links[nodes[1:]][:, nodes]
        nearest = np.where(inner > 0, inner, np.inf).min(axis=1)
        table[mask] = (table[mask ^ 1 << nodes[1:] - 1] + nearest).min()
    return ma.Game.spanning_tree(links), table


def flow(n, rng, ties):
    """The least over the cuts."""
    network = nx.MultiDiGraph()
    network.add_nodes_from(range(6))
    for k, capacity in enumerate(draw(rng, 3 * n, ties)):
        tail, head = rng.choice(6, 2, replace=False).tolist()
        network.add_edge(tail, head, capacity=capacity, owner=k % n)
    game = ma.Game.flow(network, 0, 5)
    cuts = np.zeros((16, n))
    for cut, inner in zip(cuts, rows(4), strict=True):
        side = [True, *inner, False]
        for tail, head, edge in network.edges(data=True):
            if side[tail] and not side[head]:
                cut[game.players.index(edge["owner"])] += edge["capacity"]
    return game, (rows(n) @ cuts.T).min(axis=1)


def facility_location(n, rng, ties, facilities=5):
    opening, service = 2 * draw(rng, facilities, ties), draw(rng, (facilities, n), ties)
    nearest = np.array([service[one].min(axis=0) for one in rows(facilities)[1:]])
    fixed = rows(facilities)[1:] @ opening
    table = np.array([(nearest @ one + fixed).min() for one in rows(n)[1:]])
    return ma.Game.facility_location(opening, service), np.r_[0, table]


def many_facilities(n, rng, ties):
    return facility_location(n, rng, ties, facilities=13)


def knapsack(n, rng, ties, big_m=1.0, solver=None):
    """Members pool their budgets to buy whole projects, each of which needs its owner."""
    budgets, costs, gains = draw(rng, n, ties), 2 * draw(rng, 5, ties), draw(rng, 5, ties)
    owners = np.eye(n)[rng.integers(n, size=5)]
    program = ma.LinearProgram(
        np.r_[np.zeros(n), gains],
        A_ub=np.block([[-budgets, costs], [-big_m * owners, np.eye(5)]]),
        b_ub=np.zeros(6),
        bounds=(0, 1),
        integer=True,
        maximize=True,
    )
    plans = rows(5)
    allowed = ((rows(n) @ budgets)[:, None] >= plans @ costs) & (~rows(n) @ (plans @ owners).T == 0)
    return ma.Game.from_program(program, range(n), solver=solver), (allowed * (plans @ gains)).max(
        1
    )


def rows(n):
    return np.arange(2**n)[:, None] >> np.arange(n) & 1 == 1


KINDS = [assignment, production, spanning_tree, flow, facility_location, many_facilities, knapsack]
