"""Random models for experiments on rewards."""

import functools
import itertools
from collections.abc import Hashable
from typing import Any

import networkx as nx
import numpy as np

from multiagentic.models import SCM, AdditiveSCM, LinearSCM
from multiagentic.models.causal.scm import State


def random_scm(n: int, rng: np.random.Generator, *, density: float = 0.5) -> LinearSCM:
    """``n`` nodes and ``R`` in a hidden order, with unit noise and weights of size 0.5 to 1.5.

    ``R`` has at least one parent.
    """
    nodes = [f"X{k + 1}" for k in range(n)]
    order = rng.permutation(nodes).tolist()
    place = int(rng.integers(1, n + 1))
    order.insert(place, "R")
    graph = nx.DiGraph([(order[place - 1], "R")])
    graph.add_edges_from(p for p in itertools.combinations(order, 2) if rng.random() < density)
    weights = {edge: rng.choice([-1, 1]) * rng.uniform(0.5, 1.5) for edge in graph.edges}
    return LinearSCM(weights, nodes=[*nodes, "R"])


def curved(scm: LinearSCM) -> AdditiveSCM:
    """The same graph, with each parent passed through a rising curve."""

    def mechanism(node: Hashable, parents: State) -> Any:
        return sum(scm.graph[p][node]["weight"] * (x / 2 + np.tanh(x)) for p, x in parents.items())

    return AdditiveSCM(scm.graph, {node: functools.partial(mechanism, node) for node in scm.nodes})


def random_prices(scm: SCM, rng: np.random.Generator) -> dict[Hashable, float]:
    return {node: float(np.exp(rng.uniform(-1, 1))) for node in scm.nodes}
