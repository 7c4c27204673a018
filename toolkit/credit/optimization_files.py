"""The classical optimization games from tables."""

from typing import Any

import numpy as np
import pandas as pd

from multiagentic.models.games.game import Game
from multiagentic.solvers import InputError
from multiagentic.solvers.results import warn
from multiagentic.tables.names import fold_names
from multiagentic.tables.table import Table

TOTALS = ("total", "sum", "grand total")


def fold_players(table: Table, names: pd.Series) -> pd.Series:
    folded, notes = fold_names(names, f"the players of {table.path}", keep_case=True)
    warn(*notes)
    return folded


def edge_ends(table: Table) -> tuple[pd.Series, pd.Series]:
    ends = fold_players(table, pd.concat({end: table.text(end) for end in ("source", "target")}))
    return ends.loc["source"], ends.loc["target"]


def assignment_from(table: Table) -> Game:
    sellers, buyers = (fold_players(table, table.text(side)) for side in ("seller", "buyer"))
    if (is_both := buyers.isin(sellers)).any():
        row = is_both.idxmax()
        raise table.error(row, "buyer", f"{buyers[row]} is a seller too; use different names")
    gains = _pivot(table, "buyer", sellers, buyers, table.numbers("gain"))
    return Game.assignment(gains.fillna(0.0))


def production_from(table: Table) -> Game:
    """Rows with a price are products, and the rest players; each other column is a resource."""
    names = table.distinct("name")
    prices = table.numbers("price", missing=True)
    own = (table.column("name"), table.column("price"))
    resources = [column for column in table.frame.columns if column not in own]
    is_product = ~np.isnan(prices)
    if not resources or is_product.all() or not is_product.any():
        raise InputError(
            "a production game needs a column for each resource, a row with a price for what each "
            "product uses, and a row without one for what each player owns"
        )
    is_unknown = ~is_product & (table.text("price", required=False) != "")
    if is_unknown.any():
        raise table.error(
            is_unknown.idxmax(), "price", "give a price, or for a player leave it empty"
        )
    if np.count_nonzero(np.diff(is_product)) > 1:
        raise InputError(
            "rows with and without a price are mixed, so a product may have lost its price; put "
            "all the products before the players"
        )
    if (is_total := names.str.casefold().str.rstrip(":").isin(TOTALS)).any():
        raise table.error(is_total.idxmax(), "name", "a total is no player; remove this row")
    amounts = pd.DataFrame({one: table.numbers(one) for one in resources}, index=names.tolist())
    return Game.linear_production(amounts[~is_product], amounts[is_product].T, prices[is_product])


def spanning_tree_from(table: Table, root: str) -> Game:
    import networkx as nx

    sources, targets = edge_ends(table)
    column = "weight" if table.has("weight") and not table.has("cost") else "cost"
    graph = nx.Graph()
    links = zip(sources.index, sources, targets, table.numbers(column), strict=True)
    for row, source, target, cost in links:
        if graph.has_edge(source, target):
            raise table.error(row, "source", f"the edge {source}–{target} is listed twice")
        graph.add_edge(source, target, weight=cost)
    return Game.spanning_tree(graph, root=root)


def flow_from(table: Table, source: str | None, sink: str | None) -> Game:
    import networkx as nx

    if source is None or sink is None:
        raise InputError("a flow game needs both --source and --sink")
    tails, heads = edge_ends(table)
    owners = pd.Series("", index=tails.index)
    if table.has("owner"):
        owners = fold_players(table, table.names("owner"))
    network = nx.MultiDiGraph()
    edges = zip(tails, heads, table.numbers("capacity"), owners, strict=True)
    for tail, head, capacity, owner in edges:
        network.add_edge(tail, head, capacity=capacity, owner=owner or None)
    return Game.flow(network, source, sink)


def facility_location_from(table: Table) -> Game:
    """A row without a customer holds the cost of opening its facility."""
    facilities = fold_players(table, table.text("facility"))
    customers = fold_players(table, table.names("customer"))
    costs = _pivot(table, "customer", facilities, customers, table.numbers("cost"))
    opening = costs.pop("") if "" in costs else pd.Series(np.nan, index=costs.index)
    if opening.hasnans:
        raise InputError(
            f"the facility {opening.isna().idxmax()} has no opening cost; give it in a row with "
            "no customer"
        )
    return Game.facility_location(opening, costs.fillna(np.inf))


def _pivot(
    table: Table, column: str, rows: pd.Series, columns: pd.Series, numbers: Any
) -> pd.DataFrame:
    """A matrix in order of appearance, with NaN for the pairs that are not listed."""
    pairs = pd.DataFrame({"row": rows, "column": columns, "number": numbers})
    if (is_repeated := pairs.duplicated(["row", "column"])).any():
        row = is_repeated.idxmax()
        fault = f"{rows[row]} with {columns[row] or 'nobody'} is listed twice"
        raise table.error(row, column, fault)
    if rows.nunique() * columns.nunique() > 10**6:
        raise InputError("the names make over a million pairs, which is past the limit")
    matrix = pairs.pivot(index="row", columns="column", values="number")
    return matrix.loc[rows.unique(), columns.unique()]
