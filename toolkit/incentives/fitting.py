"""Fit a structural causal model to a table of observations and experiments."""

import warnings
from collections.abc import Callable, Hashable, Iterable, Mapping
from typing import Any

import numpy as np
import pandas as pd

from multiagentic import posteriors
from multiagentic.discovery import Orientation
from multiagentic.discovery.reading import UNUSABLE, interventions
from multiagentic.discovery.start import start_of
from multiagentic.incentives.fit import SCMFit
from multiagentic.models import PartialGraph
from multiagentic.models.causal import graphs
from multiagentic.models.causal.equations import DIMS, Equations
from multiagentic.solvers import InputError, ResultWarning, arrays
from multiagentic.solvers.arrays import Bools, Floats, Seed, key

_MOST_NODES = 2000  # the predictive check pairs them all


def fit_scm(
    data: pd.DataFrame,
    graph: Any,
    *,
    reward: Hashable = "R",
    target: Hashable = "target",
    smooth: bool | Iterable[Hashable] = False,
    priors: Mapping[str, Callable[..., Any]] | None = None,
    draws: int = 1000,
    chains: int = 4,
    log_likelihood: bool = False,
    rng: Seed = None,
) -> SCMFit:
    """The posterior of each node's mechanism, given a causal graph and rows.

    Parameters
    ----------
    data
        A column of numbers for each node. Rows with a missing value are left out, with a note.
    graph
        (cause, effect) pairs or a table of them, a networkx or pgmpy graph, or the result of
        `orient` or `orient_by_rewards`. An edge that has no direction yet is an error.
    reward
        The outcome: the node that you care about, if you go on to design rewards.
    target
        The column, if there is one, that names the nodes each row intervened on, joined by `+`.
        Such a row informs every mechanism but those.
    smooth
        Whether all nodes, or those listed, get a spline in each parent.
    priors
        Maps `node_level`, `edge_weight`, `edge_bend` or `noise_sd` to a function
        `(name, scale, dims)` that makes that PyMC variable; `scale` is the default prior's.
    draws, chains
        The draws kept in each chain, and the number of chains.
    log_likelihood
        Whether to keep each cell's log-likelihood, for ArviZ's model comparison.
    """
    graph, priors = _dag(graph), dict(priors or {})
    if not graph.edges:
        raise InputError("the graph has no edges")
    if len(graph) > _MOST_NODES:
        raise InputError(f"{len(graph):,} nodes are past a fit's limit of {_MOST_NODES:,}")
    graphs.require_nodes([reward] * (reward != "R"), graph, "reward")
    curved = (list(graph) * smooth) if isinstance(smooth, bool) else arrays.names(smooth, "smooth")
    graphs.require_nodes(curved, graph, "smooth")
    for name in priors:
        arrays.choice(name, "a prior's name", DIMS)
    draws, chains = arrays.whole(draws, "draws", least=4), arrays.whole(chains, "chains", least=2)
    values, generator = columns(data, graph, "data"), arrays.generator(rng)
    held, is_outside, notes = _held(data, graph, target)
    is_whole = np.isfinite(values).all(axis=0)
    dropped = {
        "with a missing value": ~is_whole,
        "that act outside the graph": is_outside & is_whole,
    }
    notes += [f"Rows {why} were left out: {n:,}." for why in dropped if (n := dropped[why].sum())]
    kept = is_whole & ~is_outside
    values, held = (values, held) if kept.all() else (values[:, kept], held[:, kept])
    equations = Equations(graph, values, held, set(curved))
    notes += [
        f"{node!r} varies only where it was intervened on, so in the model it is a constant. An "
        "agent that counts changes in standard deviations cannot move it; use own units."
        for node, column, is_held in zip(graph, values, held, strict=True)
        if not np.ptp(column[~is_held])
    ]
    size = sum(scale.size for scale in equations.scales.values())
    posteriors.require_room(draws * chains * (size + log_likelihood * values.size))
    with posteriors.quiet_pymc(compiled=bool(priors)) as pm:
        from multiagentic.models.causal import bayes

        with bayes.collapsed(equations, priors) as model:
            step = None if priors else bayes.GibbsStep(model.value_vars, equations=equations)
            found = posteriors.run_chains(pm, draws, chains, int(generator.integers(2**31)), step)
    fit = SCMFit(
        data=found,
        reward=reward,
        _equations=equations,
        _priors=priors,
        _notes=tuple(notes),
        _seed=int(generator.integers(2**31)),
    )
    if log_likelihood:
        found["log_likelihood"] = fit._log_likelihood()
    for note in fit.notes:
        warnings.warn(note, ResultWarning, stacklevel=2)
    return fit


def columns(data: Any, nodes: Iterable[Hashable], what: str) -> Floats:
    """A row for each node's column, with NaN where a value is missing."""
    if not isinstance(data, pd.DataFrame):
        raise InputError(f"{what} must be a DataFrame with a column for each node")
    rows = []
    for node in nodes:
        if (count := list(data.columns).count(node)) != 1:
            raise InputError(f"{what} must have one column {node!r}, and has {count}")
        try:
            if data[node].dtype.kind in "mMc":
                raise TypeError(f"its type is {data[node].dtype}")
            rows.append(data[node].to_numpy(dtype=np.float64, na_value=np.nan))
        except (TypeError, ValueError) as error:
            raise InputError(f"the column {node!r} of {what} must hold numbers: {error}") from None
        low, high = (float(end.reduce(rows[-1], initial=np.nan)) for end in (np.fmin, np.fmax))
        if len(data) and np.isnan(low):
            raise InputError(f"the column {node!r} of {what} is empty")
        if max(-low, high) > 1e100 or 0 < high - low < 1e-100:
            raise InputError(
                f"the column {node!r} of {what} runs from {low:.3g} to {high:.3g}, but it may not "
                "be infinite, exceed 1e100 in size, or vary by less than 1e-100"
            )
    return np.array(rows)


def unread_targets(data: pd.DataFrame, graph: Any, mend: str) -> list[str]:
    """Experiments that are taken for observations bias a fit, so a column that names nodes is
    pointed out. ``mend`` has a place for its name.
    """
    nodes = {key(node) for node in graph if isinstance(node, str) and not node.isdigit()}
    return [
        f"The column {name!r} names nodes, but every row was taken for an observation. If it says "
        f"what each row intervened on, give {mend.format(repr(name))}."
        for name, cells in data.items()
        if name not in graph and cells.dtype.kind == "O"
        if not nodes.isdisjoint(map(key, map(str, cells.astype(str).unique())))
    ]


def _dag(given: Any) -> Any:
    if isinstance(given, Orientation):
        return given.to_dag()
    advice = "A fit needs a cause and an effect for each edge"
    if hasattr(given, "undecided"):  # from orient_by_rewards
        graphs.require_directed(given.undecided, advice)
        return graphs.dag(given.edges)
    if isinstance(given, PartialGraph) or hasattr(given, "undirected_edges"):
        partial = start_of(given)
        graphs.require_directed(partial.undirected, f"{advice}; to_dag() picks one way")
        return graphs.dag(partial.directed, partial.nodes)
    return graphs.dag(given)


def _held(data: pd.DataFrame, graph: Any, target: Hashable) -> tuple[Bools, Bools, list[str]]:
    """The cells that were intervened on, the rows that act outside the graph, and notes.

    Nothing says which mechanisms a row of the second kind leaves alone.
    """
    if target in data.columns and target not in graph:
        codes, acted = interventions(data, target, {node: i for i, node in enumerate(graph)})
        notes = []
    elif target == "target":
        codes, acted = np.zeros(len(data), dtype=np.int64), [[]]
        notes = unread_targets(data, graph, "target={}")
    else:
        raise InputError(f"target must be a column that is not a node, unlike {target!r}")
    held = np.array([np.isin(np.arange(len(graph)), places) for places in acted]).T
    return held[:, codes], np.array([UNUSABLE in places for places in acted])[codes], notes
