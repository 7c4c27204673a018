"""The classical optimization games, from users' matrices, tables and networkx graphs."""

from collections.abc import Hashable, Mapping
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from multiagentic.models.games.assignment import AssignmentGame
from multiagentic.models.games.facility_location import FacilityLocationGame
from multiagentic.models.games.program import ProgramGame
from multiagentic.models.games.spanning_tree import SpanningTreeGame
from multiagentic.models.games.validation import player_names, require_structured_size
from multiagentic.solvers import InputError, LinearProgram, arrays
from multiagentic.solvers.arrays import Floats
from multiagentic.solvers.indicators import IndicatorProgram
from multiagentic.solvers.problems import Names

MAX_OPTIMIZED = 1000  # players
_LARGEST = 1e14  # engines refuse larger coefficients


def assignment_game(gains: Any, weight: str, players: Names) -> AssignmentGame:
    if hasattr(gains, "nodes"):
        sides = dict(gains.nodes(data="bipartite"))
        if set(sides.values()) != {0, 1}:
            raise InputError("give each node its side, 0 or 1, as the attribute 'bipartite'")
        sellers = [node for node, side in sides.items() if side == 0]
        gains = _between(gains, sellers, weight, 0.0)
    table = _table(gains, "gains", low=-_LARGEST)
    if players is None and not (_is_numbered(table.index) and _is_numbered(table.columns)):
        players = [*table.index, *table.columns]
    return AssignmentGame(table.to_numpy(), limited_names(players, sum(table.shape)))


def production_game(resources: Any, technology: Any, prices: Any, players: Names) -> ProgramGame:
    owned, needs = _table(resources, "resources"), _table(technology, "technology", low=-_LARGEST)
    if not _is_numbered(owned.columns) and not _is_numbered(needs.index):
        rows = dict(zip(needs.index, needs.to_numpy(), strict=True))
        ordered = arrays.by_label(rows, owned.columns, "the technology")
        needs = pd.DataFrame(ordered, columns=needs.columns)
    if len(needs) != owned.shape[1]:
        raise InputError(
            f"the technology needs a row for each of the {owned.shape[1]} resources and a column "
            f"a product, but its shape is {needs.shape}"
        )
    gains = _amounts(prices, needs.columns, "prices")
    names = limited_names(owned.index if players is None else players, len(owned))
    program = LinearProgram(
        np.r_[np.zeros(len(names)), gains],
        A_ub=np.hstack([-owned.to_numpy().T, needs.to_numpy()]),
        b_ub=np.zeros(len(needs)),
        maximize=True,
    )
    game = ProgramGame(IndicatorProgram(program, np.arange(len(names)), None), names)
    game.form = "linear production"
    return game.require_game(1)


def spanning_tree_game(costs: Any, root: Hashable, weight: str, players: Names) -> SpanningTreeGame:
    if hasattr(costs, "nodes"):
        if costs.is_directed():
            raise InputError("a spanning tree needs an undirected graph")
        costs = _adjacency(costs, weight, np.inf)
    table = _square(costs, "costs", missing=True)
    matrix = table.to_numpy()
    if not np.allclose(matrix, matrix.T, rtol=1e-12, atol=0):
        raise InputError("the costs must be symmetric; inf marks a link that cannot be built")
    is_player = np.arange(len(table)) != _position(table.index, root, "root")
    names = limited_names(table.index[is_player] if players is None else players, len(table) - 1)
    links = matrix[is_player][:, is_player]
    return SpanningTreeGame(links, matrix[~is_player][0, is_player], names)


def flow_game(
    network: Any, source: Hashable, sink: Hashable, capacity: str, owner: Any
) -> ProgramGame:
    if hasattr(network, "nodes"):
        nodes, is_directed = _index(network.nodes), network.is_directed()
        arcs = [(tail, head) for tail, head, _ in network.edges(data=True)]
        capacities = _edge_numbers(network, capacity)
    else:
        table = _square(network, "capacities")
        nodes, is_directed, matrix = table.index, True, table.to_numpy()
        arcs = [(nodes[i], nodes[j]) for i, j in np.argwhere(matrix).tolist()]
        capacities = matrix[matrix > 0]
    ends = [_position(nodes, source, "source"), _position(nodes, sink, "sink")]
    if ends[0] == ends[1] or not arcs:
        raise InputError("a flow needs some edges, and a source that is not the sink")
    capacities = _table([capacities], "capacities").to_numpy()[0]
    owners = _owners(network, arcs, owner, is_directed)
    names = limited_names(dict.fromkeys(name for name in owners if name is not None), None)
    n = len(names)
    index_of = {name: i for i, name in enumerate(names)}
    holders = [index_of.get(name, n) for name in owners]
    held = sparse.diags_array(capacities) @ sparse.eye_array(n + 1, n, format="csr")[holders]
    public = np.where(np.equal(holders, n), capacities, 0.0)
    node = sparse.eye_array(len(nodes), format="csr")
    place = {name: i for i, name in enumerate(nodes)}
    tails, heads = ([place[arc[end]] for arc in arcs] for end in (0, 1))
    inflow = sparse.csr_array((node[heads] - node[tails]).T)
    load = sparse.eye_array(len(arcs))
    if not is_directed:  # a flow each way, which share the capacity
        inflow, load = sparse.hstack([inflow, -inflow], format="csr"), sparse.hstack([load, load])
    inner = np.setdiff1d(np.arange(len(nodes)), ends)
    program = LinearProgram(
        np.r_[np.zeros(n), inflow[ends[1:]].toarray()[0]],
        A_ub=sparse.hstack([-held, load]),
        b_ub=public,
        A_eq=sparse.hstack([sparse.csr_array((len(inner), n)), inflow[inner]]),
        b_eq=np.zeros(len(inner)),
        maximize=True,
    )
    game = ProgramGame(IndicatorProgram(program, np.arange(n), None), names)
    game.form = "flow"
    return game.require_game(1)


def facility_location_game(
    opening_costs: Any, service_costs: Any, weight: str, players: Names
) -> FacilityLocationGame:
    if hasattr(service_costs, "nodes"):
        if not hasattr(opening_costs, "keys"):
            raise InputError("with a graph, give the opening costs by the facilities' names")
        service_costs = _between(service_costs, list(opening_costs.keys()), weight, np.inf)
    table = _table(service_costs, "service costs", missing=True)
    opening = _amounts(opening_costs, table.index, "opening costs")
    if (opening < 0).any():
        raise InputError(f"the opening cost of {table.index[opening.argmin()]} is negative")
    names = limited_names(table.columns if players is None else players, table.shape[1])
    return FacilityLocationGame(opening, table.to_numpy(), names)


def limited_names(players: Names, n: int | None) -> tuple[Hashable, ...]:
    names = player_names(players, n)
    if len(names) > MAX_OPTIMIZED:
        raise InputError(f"{len(names):,} players are past the limit of {MAX_OPTIMIZED:,}")
    return names


def _owners(
    network: Any, arcs: list[tuple[Hashable, Hashable]], owner: Any, is_directed: bool
) -> list[Hashable]:
    """Each edge's owner, or None if it is public. If none has one, each edge is a player."""
    if isinstance(owner, Mapping):
        given = dict(owner) if is_directed else {arc[::-1]: name for arc, name in owner.items()}
        given.update(owner)
        known = set(arcs) if is_directed else {*arcs, *(arc[::-1] for arc in arcs)}
        if strangers := given.keys() - known:
            raise InputError(f"{min(strangers, key=str)!r} has an owner, but is no edge")
        return [given.get(arc) for arc in arcs]
    edges = network.edges(data=owner) if hasattr(network, "nodes") else []
    owners = [name for _, _, name in edges]
    if any(name is not None for name in owners):
        return owners
    if owner != "owner":
        raise InputError(f"no edge has the attribute {owner!r}")
    if len(set(arcs)) < len(arcs):
        raise InputError("parallel edges need owners")
    return [f"{tail}→{head}" if is_directed else f"{tail}–{head}" for tail, head in arcs]


def _table(given: Any, what: str, *, low: float = 0.0, missing: bool = False) -> pd.DataFrame:
    """Checked numbers, with any labels. If they may be ``missing``, inf marks that."""
    numbers = arrays.floats(
        arrays.dense(given) if sparse.issparse(given) else given, what, finite=False
    )
    if numbers.ndim != 2 or not numbers.size:
        raise InputError(f"the {what} must be a matrix, but their shape is {numbers.shape}")
    labels = (given.index, given.columns) if hasattr(given, "columns") else (None, None)
    table = pd.DataFrame(numbers, *labels)
    is_valid = ((numbers >= low) & (numbers <= _LARGEST)) | (missing & (numbers == np.inf))
    if not is_valid.all():
        row, column = np.argwhere(~is_valid)[0]
        raise InputError(
            f"the {what} must be from {low:g} to {_LARGEST:g}{', or inf' if missing else ''}, but "
            f"that of {table.index[row]} and {table.columns[column]} is {numbers[row, column]:g}"
        )
    return table


def _square(given: Any, what: str, *, missing: bool = False) -> pd.DataFrame:
    table = _table(given, what, missing=missing)
    if len(table) != table.shape[1] or set(table.index) != set(table.columns):
        raise InputError(f"the {what} need a row and a column for each node, by the same names")
    return table[table.index]


def _amounts(given: Any, labels: pd.Index, what: str) -> Floats:
    if hasattr(given, "keys") and _is_numbered(labels) and set(given.keys()) != set(labels):
        given = [amount for _, amount in given.items()]
    return arrays.vector(arrays.by_label(given, labels, f"the {what}"), what, size=len(labels))


def _is_numbered(labels: pd.Index) -> bool:
    return list(labels) == list(range(len(labels)))


def _index(nodes: Any) -> pd.Index:
    return pd.Index(list(nodes), tupleize_cols=False, dtype=object)


def _position(nodes: pd.Index, node: Hashable, role: str) -> int:
    try:
        return list(nodes).index(node)
    except ValueError:
        raise InputError(f"the {role} {node!r} is not a node") from None


def _edge_numbers(graph: Any, attribute: str) -> Floats:
    for one, other, amount in graph.edges(data=attribute):
        if amount is None:
            raise InputError(f"the edge {one}–{other} has no {attribute!r}")
    return arrays.floats([amount for _, _, amount in graph.edges(data=attribute)], attribute)


def _adjacency(graph: Any, weight: str, absent: float) -> pd.DataFrame:
    """Symmetric, whatever the edges' directions."""
    place = {node: i for i, node in enumerate(require_structured_size(tuple(graph.nodes)))}
    matrix = np.full((len(place), len(place)), np.nan)
    for (one, other), amount in zip(graph.edges(), _edge_numbers(graph, weight), strict=True):
        i, j = place[one], place[other]
        if not np.isnan(matrix[i, j]):
            raise InputError(f"the edge {one}–{other} is there twice")
        matrix[i, j] = matrix[j, i] = amount
    return pd.DataFrame(np.where(np.isnan(matrix), absent, matrix), _index(place), _index(place))


def _between(graph: Any, first_side: list[Hashable], weight: str, absent: float) -> pd.DataFrame:
    """The matrix of a bipartite graph, with a row for each node of the first side."""
    for node in first_side:
        _position(_index(graph.nodes), node, "facility")
    first = set(first_side)
    for one, other in graph.edges():
        if (one in first) == (other in first):
            raise InputError(f"the edge {one}–{other} joins two nodes of the same side")
    is_first = np.array([node in first for node in graph.nodes])
    return _adjacency(graph, weight, absent).iloc[is_first, ~is_first]
