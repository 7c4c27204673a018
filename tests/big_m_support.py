"""Small programs with a big M, and their optima by enumeration, which needs no M and no solver."""

import itertools

import numpy as np

import multiagentic as ma


def mixed(costs, binaries, **rows):
    """Non-negative variables, and then so many binaries."""
    others = len(costs) - binaries
    bounds = [(0, None)] * others + [(0, 1)] * binaries
    integer = [False] * others + [True] * binaries
    return ma.LinearProgram(costs, bounds=bounds, integer=integer, **rows)


def fixed_charge(rng, M, depots=4, customers=3):
    """Each customer is served from the cheapest open depot."""
    opening = rng.integers(20, 150, depots)
    unit = rng.integers(1, 25, (depots, customers))
    demand = rng.integers(1, 12, customers)
    links = np.c_[np.kron(np.eye(depots), np.ones(customers)), -M * np.eye(depots)]
    served = np.c_[np.tile(np.eye(customers), depots), np.zeros((customers, depots))]
    program = mixed(
        np.r_[unit.ravel(), opening],
        depots,
        A_ub=np.r_[links, -served],
        b_ub=np.r_[np.zeros(depots), -demand],
    )
    choices = [np.array(one) for one in itertools.product([False, True], repeat=depots) if any(one)]
    return program, min(opening[one].sum() + unit[one].min(axis=0) @ demand for one in choices)


def lot_sizing_program(demand, setup, M):
    """Production, stock at 1 a period, and set-ups."""
    periods = len(demand)
    eye, zeros = np.eye(periods), np.zeros((periods, periods))
    return mixed(
        np.r_[np.zeros(periods), np.ones(periods), setup],
        periods,
        A_ub=np.c_[eye, zeros, -M * eye],
        b_ub=np.zeros(periods),
        A_eq=np.c_[eye, np.eye(periods, k=-1) - eye, zeros],
        b_eq=demand,
    )


def lot_sizing(rng, M, periods=6):
    """Each period's demand is made at the last set-up."""
    demand, setup = rng.integers(1, 50, periods), rng.integers(40, 150, periods)
    costs = []
    for later in itertools.product([0, 1], repeat=periods - 1):
        runs = np.array([1, *later])
        held = np.arange(periods) - np.maximum.accumulate(runs * np.arange(periods))
        costs.append(setup @ runs + held @ demand)
    return lot_sizing_program(demand, setup, M), min(costs)


def either_or(rng, M, jobs=4):
    """One machine, a binary for the order of each pair, and the least weighted sum of starts."""
    lengths, weights = rng.integers(1, 9, jobs), rng.integers(1, 5, jobs)
    pairs = list(itertools.combinations(range(jobs), 2))
    eye = np.eye(jobs + len(pairs))
    rows, limits = [], []
    for k, (i, j) in enumerate(pairs, start=jobs):
        row = eye[i] - eye[j] + M * eye[k]
        rows += [row, -row]
        limits += [M - lengths[i], -lengths[j]]
    program = mixed(np.r_[weights, np.zeros(len(pairs))], len(pairs), A_ub=rows, b_ub=limits)
    orders = map(list, itertools.permutations(range(jobs)))
    return program, min(weights[one] @ (lengths[one].cumsum() - lengths[one]) for one in orders)


FAMILIES = [fixed_charge, lot_sizing, either_or]
