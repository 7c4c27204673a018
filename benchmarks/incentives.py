"""Causal fits and reward design, in the form of ``ours.py``. ``plain_*`` and ``pgmpy_*`` are peers.

The cases on ecoli70 need ECOLI to name its JSON file.
"""

import functools
import os
import warnings
from collections.abc import Callable

import networkx as nx
import numpy as np

import multiagentic as ma

Work = Callable[[], float]
warnings.simplefilter("ignore", ma.ResultWarning)


@functools.cache
def network(nodes: int) -> ma.LinearSCM:
    """0 is ecoli70. In the others each node has two parents, and the middle one is the outcome."""
    if not nodes:
        return ma.read_scm(os.environ["ECOLI"], reward="lacY")
    rng = np.random.default_rng(0)
    pairs = [(int(p), n) for n in range(2, nodes) for p in rng.choice(n, 2, replace=False)]
    weights = {pair: rng.choice([-1, 1]) * rng.uniform(0.3, 0.8) for pair in pairs}
    return ma.LinearSCM(weights, nodes=range(nodes), reward=nodes // 2)


def fitted(nodes: int, rows: int = 1000, **options: object) -> Callable[[], ma.incentives.SCMFit]:
    scm = network(nodes)
    data = scm.simulate(rows, rng=0)
    return lambda: ma.fit_scm(data, scm.graph, reward=scm.reward, rng=0, **options)


def simulate(nodes: int, rows: int) -> Work:
    """The answer is the mean of the nodes' standard deviations, in few enough rows to be quick."""
    scm = network(nodes)
    return lambda: scm.simulate(rows, rng=0).head(20_000).std().mean()


def pgmpy_simulate(nodes: int, rows: int) -> Work:
    model = network(nodes).to_pgmpy()
    return lambda: model.simulate(rows, seed=0).head(20_000).std().mean()


def fit(nodes: int, rows: int, smooth: bool = False) -> Work:
    """4,000 draws with diagnostics and the predictive check. The answer is the mean weight."""
    work = fitted(nodes, rows, smooth=smooth)
    return lambda: work().summary.loc["edge_weight", "mean"].mean()


def plain_fit(nodes: int, rows: int) -> Work:
    """NUTS on the model with a variable for each node, as one would write it in PyMC."""
    import pymc as pm

    model = fitted(nodes, rows, draws=4)().model
    options = {"chains": 4, "cores": 1, "random_seed": 0, "compile_kwargs": {"mode": "NUMBA"}}
    return lambda: pm.sample(model=model, progressbar=False, **options)["posterior"][
        "edge_weight"
    ].mean()


def hacking(nodes: int) -> Work:
    """One reward over 4,000 draws."""
    posterior = fitted(nodes)()
    weights = {node: 1 for node in range(nodes) if node != nodes // 2}
    return lambda: ma.reward_hacking(posterior, weights).degree


def plain_hacking(nodes: int) -> Work:
    """The degree alone, by a dense solve for each draw."""
    posterior = fitted(nodes)()
    draws = posterior.data["posterior"]["edge_weight"].values.reshape(4000, -1)
    causes, effects = np.array(posterior.graph.edges).T
    is_seen = np.arange(nodes) != nodes // 2

    def work() -> float:
        degrees = []
        for weights in draws:
            system = np.eye(nodes)
            system[causes, effects] = -weights
            paid, goal = np.linalg.solve(system, np.column_stack([is_seen, ~is_seen]))[is_seen].T
            degrees.append(1 - paid @ goal / np.linalg.norm(paid) / np.linalg.norm(goal))
        return np.mean(degrees)

    return work


def ranking(nodes: int, smooth: bool = False) -> Work:
    """The best reward, the two predictors, and each node alone."""
    posterior = fitted(nodes, smooth=smooth)()
    return lambda: ma.rank_rewards(posterior, rng=0).table["gain"].max()


def orienting(nodes: int) -> Work:
    scm = network(nodes)
    prices = dict(enumerate(np.random.default_rng(1).uniform(0.5, 2, nodes)))
    deploy = ma.simulated_agent(scm, agent=ma.Agent(prices=prices))
    given = {"skeleton": nx.Graph(scm.graph), "reward": scm.reward}
    return lambda: len(ma.orient_by_rewards(deploy, (scm.mean(), scm.covariance()), **given).edges)


def searching(nodes: int) -> Work:
    scm = network(nodes)
    deploy = ma.simulated_agent(scm, agent=ma.Agent(cost="linear"))
    return lambda: ma.search_rewards(deploy, scm.nodes, reward=scm.reward).gain
