"""The graph and the settings of an experiment, as its record holds them."""

import dataclasses
from typing import Any

import numpy as np

from multiagentic import records
from multiagentic.discovery.initial_graph import as_partial_graph
from multiagentic.discovery.problem import OrientationProblem, OrientationSettings
from multiagentic.models import PartialGraph
from multiagentic.solvers.arrays import Ints


def problem_to_state(problem: OrientationProblem, targets: Ints) -> dict[str, Any]:
    graph = problem.graph
    position = problem.position
    parts = {"directed": graph.directed, "undirected": graph.undirected}
    numbered = {name: [[position[a], position[b]] for a, b in parts[name]] for name in parts}
    settings = dataclasses.asdict(problem.settings)
    settings["costs"] = [None if cost == np.inf else cost for cost in settings["costs"]]
    sets = problem.target_sets
    return {
        "graph": numbered | {"essential": graph.essential},
        "settings": settings,
        "target_sets": [sets[target] for target in np.unique(targets).tolist() if target in sets],
    }


def problem_from_state(state: dict[str, Any], record: records.Record) -> OrientationProblem:
    nodes = record.ids
    graph = state["graph"]
    settings = state["settings"]
    parts = (
        [[nodes[k] for k in record.positions(edge)] for edge in graph[name]]
        for name in ("directed", "undirected")
    )
    start = as_partial_graph(PartialGraph(*parts, essential=graph["essential"], nodes=nodes))
    sigma = nodes if settings["sigma"] is None else settings["sigma"]
    if {*map(len, (sigma, settings["means"], settings["costs"]))} != {len(nodes)}:
        raise ValueError("its settings are not one for each node")
    for arrow in settings.get("guesses") or ():
        record.positions(arrow)
    costs = [np.inf if cost is None else cost for cost in settings["costs"]]
    return OrientationProblem(start, OrientationSettings(**settings | {"costs": costs}))
