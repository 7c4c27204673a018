"""Essential graphs and closures against a list of all the graphs that fit."""

import itertools

import networkx as nx
import numpy as np
import pytest
from support import SHARED, needs_shared, reference

import multiagentic as ma
from multiagentic.discovery import implications, read_graph


def colliders(arrows):
    joined = set(map(frozenset, arrows))
    twos = itertools.permutations(arrows, 2)
    return {(a, c, b) for (a, c), (b, d) in twos if c == d and frozenset((a, b)) not in joined}


def case(seed, is_essential):
    """A random graph, some of its arrows, and every acyclic orientation that has those."""
    rng = np.random.default_rng(seed)
    order, density = rng.permutation(5 + seed % 2).tolist(), rng.uniform(0.5, 0.95)
    dag = [two for two in itertools.combinations(order, 2) if rng.random() < density]
    known = [arrow for arrow in dag if rng.random() < 0.25]
    every = {
        frozenset((a, b) if rank[a] < rank[b] else (b, a) for a, b in dag)
        for rank in itertools.permutations(order)
    }
    own = colliders(dag)
    every = [one for one in every if not is_essential or colliders(one) == own]
    return dag, known, every


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(150))
def test_meek_closure_with_background_knowledge(seed):
    dag, known, every = case(seed, True)
    start = ma.essential_graph(dag)
    assert set(start.directed) == frozenset.intersection(*every)
    fitting = [one for one in every if one.issuperset(known)]
    given = {*known, *((a, c) for a, c, _ in colliders(dag))}
    closed = ma.meek_closure(given, [edge[::-1] for edge in dag if edge not in given])
    assert closed == frozenset.intersection(*fitting) == set(start.given(known).directed)
    assert frozenset(start.given(known).to_dag().edges) in fitting


@pytest.mark.parametrize("seed", range(30))
def test_a_bare_skeleton_has_acyclicity_alone(seed):
    dag, known, every = case(seed, False)
    closed = ma.PartialGraph(known, dag, essential=False)
    fitting = [one for one in every if one.issuperset(known)]
    assert set(closed.directed) == frozenset.intersection(*fitting)
    assert frozenset(closed.to_dag().edges) in fitting


@pytest.mark.parametrize("is_essential", [False, True])
@pytest.mark.parametrize("seed", range(15))
def test_a_trees_paths_cover_the_graphs_with_its_arrow(seed, is_essential):
    dag, _, every = case(seed, is_essential)
    start = ma.essential_graph(dag) if is_essential else ma.PartialGraph([], dag, essential=False)
    for arrow in [*start.undirected[:2], *(edge[::-1] for edge in start.undirected[-2:])]:
        paths = implications(start, arrow, paths=1 + seed)
        assert len(paths) <= 1 + seed
        assert all(any(path <= one for path in paths) == (arrow in one) for one in every)


def test_the_fourth_rule_and_the_case_that_pgmpy_gets_wrong():
    kite = [("a", "b"), ("a", "c"), ("a", "d")]
    assert ("a", "b") in ma.meek_closure([("c", "d"), ("d", "b")], kite)
    rest = [(0, 1), (1, 2), (1, 3), (2, 3)]
    assert ma.meek_closure([(2, 0), (0, 3)], rest) == {(2, 0), (0, 3), (2, 3)}


@pytest.mark.slow
@needs_shared
@pytest.mark.parametrize(("name", "counts"), reference("cpdags.json", {"": None}).items())
def test_published_essential_graphs(name, counts):
    graph = read_graph(next((SHARED / "data/networks").glob(f"{name}.*")))
    assert {"directed": len(graph.directed), "undirected": len(graph.undirected)} == counts


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: ma.meek_closure([(0, 1), (1, 2), (2, 0)], []), "cycle 0 → 1 → 2 → 0"),
        (lambda: ma.meek_closure([(0, 1), (3, 2)], [(1, 2)]), "new v-structure"),
        (lambda: ma.meek_closure([(0, 0)], []), "itself"),
        (lambda: ma.meek_closure([0, 1], []), "pairs"),
        (lambda: ma.PartialGraph([], nx.cycle_graph(4).edges).to_dag(), "no essential graph"),
        (lambda: ma.PartialGraph([], [(0, 1), (1, 2)]).given([(0, 1), (2, 1)]), "0 → 1 ← 2"),
        (lambda: ma.PartialGraph([], [(0, 1)]).given([(0, 2)]), "not an edge"),
    ],
)
def test_bad_graphs(call, message):
    with pytest.raises(ma.InputError, match=message):
        call()
