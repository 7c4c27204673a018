"""A graph from a table of edges, or from pgmpy's JSON for a linear Gaussian network."""

import json
import math
import os
import unicodedata
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import pandas as pd

from multiagentic.solvers import InputError
from multiagentic.solvers.arrays import key
from multiagentic.tables.delimited import read_text
from multiagentic.tables.reading import read_table
from multiagentic.tables.table import Format, Table

# The headers that the two ends of an edge may have.
ENDS = [("cause", "effect"), ("source", "target"), ("from", "to"), ("parent", "child")]


def is_network(path: str | os.PathLike[str]) -> bool:
    return Path(path).suffix.lower() == ".json"


def read_edges(
    path: str | os.PathLike[str], format: Format, headers: Sequence[tuple[str, str]] = ENDS
) -> tuple[pd.DataFrame, Table]:
    """The columns ``cause`` and ``effect``. A node keeps the first of its spellings."""
    try:
        table = read_table(path, headers, format)
    except InputError as error:  # the flags for a missing header belong to the table of data
        fault, found, _ = str(error).partition("If the file has no header")
        if found:
            fault += "Put cause,effect on its first line"
        raise InputError(fault) from None
    ends = next(ends for ends in headers if table.has(*ends))
    edges = pd.DataFrame({"cause": table.text(ends[0]), "effect": table.text(ends[1])})
    first: dict[str, str] = {}
    for name in edges.to_numpy().ravel():
        first.setdefault(_node_key(name), " ".join(name.split()))
    return edges.map(lambda name: first[_node_key(name)]), table


def read_network(path: str | os.PathLike[str], encoding: str) -> dict[str, Any]:
    """The arguments of a ``LinearSCM``."""
    path = Path(path)
    try:
        found = json.loads(unicodedata.normalize("NFC", read_text(path, encoding)))
    except OSError as error:
        raise InputError(f"{path}: {error.strerror or error}") from None
    except json.JSONDecodeError as error:
        raise InputError(f"{path} is not JSON in {encoding}: {error}") from None
    try:
        cpds = {node: found["cpds"][node] for node in found["nodes"]}
        coefficients = {node: cpd["coefficients"] for node, cpd in cpds.items()}
        edges = {
            (parent, node): coefficients[node][parent][0]
            for node, cpd in cpds.items()
            for parent in cpd["parents"]
        }
        arguments = {
            "edges": edges,
            "nodes": list(cpds),
            "intercepts": {node: terms["(Intercept)"][0] for node, terms in coefficients.items()},
            "noise": {node: math.sqrt(cpd["variance"][0]) for node, cpd in cpds.items()},
        }
        inconsistent = set(map(tuple, found["arcs"])) ^ set(edges)
        inconsistent |= {(parent, child) for parent, child in edges if parent not in cpds}
    except (LookupError, TypeError, ValueError) as error:
        fault = f"{error} is missing" if isinstance(error, KeyError) else str(error)
        raise InputError(f"{path} is not pgmpy's JSON for a linear network: {fault}") from None
    if inconsistent:
        raise InputError(
            f"{path}: the nodes, arcs and parents disagree on {min(inconsistent, key=str)}"
        )
    return arguments


def _node_key(name: str) -> str:
    """One letter may name two nodes, as x and X."""
    return key(unicodedata.normalize("NFKC", name)) if len(name) > 1 else name
