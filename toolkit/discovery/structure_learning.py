"""A skeleton and its v-structures from observations, by pgmpy's PC or GES.

pgmpy breaks ties by the columns' names, so the columns are put in an order that only their values
decide. Its arrows are not used as they stand, since its closure can add some that do not follow.
"""

import functools
import itertools
from collections.abc import Sequence
from typing import Any

import networkx as nx
import numpy as np
import pandas as pd
from scipy import linalg, stats

from multiagentic.models.causal.graphs import Edge
from multiagentic.solvers import InputError, arrays
from multiagentic.solvers.arrays import Floats

LEARNERS = ("pc", "ges")
MOST_LEARNT = 100  # columns
_MOST_CATEGORIES = 20


def require_table(observations: Any) -> None:
    if not isinstance(observations, pd.DataFrame) or not 2 <= observations.shape[1] <= MOST_LEARNT:
        raise InputError(f"learning a graph needs a table of 2 to {MOST_LEARNT} columns")
    arrays.names(observations.columns, "the columns")


def learn(observations: Any, method: str) -> tuple[list[Edge], list[tuple[Edge, Edge]]]:
    """The edges, and the two arrows of each v-structure. These may contradict each other."""
    from pgmpy.causal_discovery import GES, PC

    arrays.choice(method, "method", LEARNERS)
    require_table(observations)
    rows = _prepared(observations)
    node_of = {f"x{k:02}": node for k, node in enumerate(rows.columns)}
    rows = rows.set_axis(list(node_of), axis=1)
    if method == "pc":
        test = None
        if rows.dtypes.map(pd.api.types.is_numeric_dtype).nunique() > 1:
            columns = {name: _indicators(rows[name]) for name in rows}
            test = functools.partial(_are_independent, columns)
        found = PC(variant="stable", ci_test=test, n_jobs=1, show_progress=False).fit(rows)
        skeleton = found.skeleton_
        triples = [
            (a, middle, b)
            for middle in skeleton
            for a, b in itertools.combinations(skeleton[middle], 2)
            if b not in skeleton[a] and middle not in found.separating_sets_[frozenset((a, b))]
        ]
    else:
        both_ways = nx.DiGraph(GES().fit(rows).causal_graph_.edges())
        skeleton = both_ways.to_undirected()
        triples = [
            (a, middle, b)
            for a, middle, b in nx.dag.v_structures(both_ways)
            if a not in both_ways[middle] and b not in both_ways[middle]
        ]
    ends = (sorted((node_of[a], node_of[b]), key=str) for a, b in skeleton.edges)
    colliders = [((node_of[a], node_of[c]), (node_of[b], node_of[c])) for a, c, b in triples]
    return sorted(((a, b) for a, b in ends), key=str), colliders


def _prepared(observations: pd.DataFrame) -> pd.DataFrame:
    """Whole rows of standardized numbers and of categories, the most correlated column last."""
    rows = observations.dropna().infer_objects()
    if len(rows) < 10 + rows.shape[1]:
        raise InputError(f"{len(rows)} whole rows without interventions are too few to learn from")
    levels = rows.nunique()
    is_text = ~rows.dtypes.map(pd.api.types.is_numeric_dtype).astype(bool)
    for name in rows.columns[levels < 2]:
        raise InputError(f"the column {name!r} never varies; leave it out")
    for name in rows.columns[is_text & (levels > _MOST_CATEGORIES)]:
        raise InputError(
            f"the column {name!r} is text with over {_MOST_CATEGORIES} values; leave it out"
        )
    numbers = rows.copy()
    for name in rows.columns[is_text]:
        numbers[name] = pd.factorize(rows[name].astype(str), sort=True)[0]
    sizes = numbers.astype(float).abs().max()
    for name in rows.columns[np.isinf(sizes)]:
        raise InputError(f"the column {name!r} has an infinity")
    numbers = numbers.astype(float) / sizes
    numbers = (numbers - numbers.mean()) / numbers.std()
    correlations = numbers.corr().to_numpy()
    if is_text.any() and (levels <= _MOST_CATEGORIES).all():
        is_category = levels > 0
    else:
        is_category = is_text & (levels > 2)  # two values are as good as 0 and 1
        values, vectors = np.linalg.eigh(correlations)
        if values[0] < 1e-12:
            name = rows.columns[np.abs(vectors[:, 0]).argmax()]
            raise InputError(f"the column {name!r} is an exact sum of others; leave it out")
    for name in rows.columns[is_category]:
        numbers[name] = rows[name].astype(str).astype("category")
    return numbers.iloc[:, np.argsort((correlations**2).sum(axis=0), kind="stable")]


def _indicators(column: pd.Series) -> Floats:
    return np.asarray(pd.get_dummies(column.to_frame(), drop_first=True), dtype=float)


def _are_independent(
    columns: dict[str, Floats],
    first: str,
    second: str,
    given: Sequence[str],
    significance_level: float,
) -> bool:
    """Pillai's trace of the two columns' residuals from linear regression on those ``given``."""
    rows = len(columns[first])
    basis = linalg.orth(np.column_stack([np.ones(rows), *(columns[name] for name in given)]))
    spans = []
    for name in (first, second):
        residuals = columns[name] - basis @ (basis.T @ columns[name])
        directions, lengths, _ = np.linalg.svd(residuals, full_matrices=False)
        spans.append(directions[:, lengths > 1e-8])
    correlations = spans[0].T @ spans[1]
    statistic = (rows - basis.shape[1]) * (correlations**2).sum()
    return bool(stats.chi2.sf(statistic, max(correlations.size, 1)) >= significance_level)
