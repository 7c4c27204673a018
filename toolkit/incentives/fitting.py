"""Fit a structural causal model to a table of observations and experiments."""

from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from typing import Any, Protocol

import numpy as np
import pandas as pd

from multiagentic import posteriors
from multiagentic.discovery import Orientation
from multiagentic.discovery.encoding import UNUSABLE, interventions
from multiagentic.discovery.initial_graph import StartLike, as_partial_graph
from multiagentic.incentives.posterior import SCMFit
from multiagentic.models import PartialGraph
from multiagentic.models.causal import graphs
from multiagentic.models.causal.regressions import DIMS, NodeRegressions
from multiagentic.solvers import InputError, arrays, magnitudes
from multiagentic.solvers.arrays import Bools, Floats, Seed, key

_MOST_NODES = 2000  # the predictive check pairs them all


class HasUndecidedEdges(Protocol):
    """The result of ``orient_by_rewards``."""

    @property
    def edges(self) -> Sequence[graphs.Edge]: ...

    @property
    def undecided(self) -> Sequence[graphs.Edge]: ...


def fit_scm(
    data: pd.DataFrame,
    graph: "StartLike | Orientation | HasUndecidedEdges",
    *,
    reward: Hashable = "R",
    target: Hashable = "target",
    smooth: bool | Iterable[Hashable] = False,
    priors: Mapping[str, Callable[..., object]] | None = None,
    draws: int = 1000,
    chains: int = 4,
    log_likelihood: bool = False,
    rng: Seed = None,
) -> SCMFit:
    """Fit the posterior of each node's mechanism, given a causal graph and rows.

    Parameters
    ----------
    data : DataFrame
        A column of numbers for each node. Rows with a missing value are left out, with a note.
    graph : pairs, DataFrame, graph, Orientation or RewardDiscovery
        The (cause, effect) pairs, a networkx or pgmpy graph, or the result of `orient` or
        `orient_by_rewards`. An edge that has no direction yet is an error.
    reward : hashable, default "R"
        The outcome: the node that you care about, if you go on to design rewards.
    target : hashable, default "target"
        The column, if there is one, that names the nodes each row intervened on, joined by ``+``.
        Such a row informs every mechanism but those.
    smooth : bool or iterable, default False
        Whether all nodes, or those listed, get a natural cubic spline in each parent.
    priors : mapping, optional
        Maps ``node_level``, ``edge_weight``, ``edge_bend`` or ``noise_sd`` to a function ``(name,
        scale, dims)`` that makes that PyMC variable; ``scale`` is the default prior's.
    draws : int, default 1000
        The draws kept in each chain.
    chains : int, default 4
        The number of chains.
    log_likelihood : bool, default False
        Whether to keep each cell's log-likelihood, for ArviZ's model comparison.
    rng : int or Generator, optional
        The source of randomness.

    Returns
    -------
    SCMFit
        The draws, their summary and a posterior predictive check.

    Examples
    --------
    >>> from multiagentic.models import LinearSCM
    >>> rows = LinearSCM({("skill", "R"): 2}).simulate(2000, rng=0)
    >>> fit = fit_scm(rows, [("skill", "R")], draws=300, chains=2, rng=0)
    >>> fit.summary.loc["edge_weight", "mean"].round(1).to_dict()
    {'skill → R': 2.0}
    """
    dag = _as_dag(graph)
    priors = dict(priors or {})
    if not dag.edges:
        raise InputError("the graph has no edges")
    if len(dag) > _MOST_NODES:
        raise InputError(f"{len(dag):,} nodes are past a fit's limit of {_MOST_NODES:,}")
    graphs.require_outcome(reward, dag)
    if isinstance(smooth, bool):
        curved = tuple(dag) if smooth else ()
    else:
        curved = arrays.names(smooth, "smooth")
    graphs.require_nodes(curved, dag, "smooth")
    for name in priors:
        arrays.choice(name, "a prior's name", DIMS)
    draws = arrays.whole(draws, "draws", least=4)
    chains = arrays.whole(chains, "chains", least=2)
    values = columns(data, dag, "data")
    generator = arrays.generator(rng)
    is_intervened, is_outside, notes = _intervention_mask(data, dag, target)
    is_complete = np.isfinite(values).all(axis=0)
    dropped = {
        "with a missing value": ~is_complete,
        "that act outside the graph": is_outside & is_complete,
    }
    for why, is_dropped in dropped.items():
        if is_dropped.any():
            notes.append(f"Rows {why} were left out: {is_dropped.sum():,}.")
    kept = is_complete & ~is_outside
    if not kept.all():
        values = values[:, kept]
        is_intervened = is_intervened[:, kept]
    regressions = NodeRegressions(dag, values, is_intervened, set(curved))
    notes += [
        f"{node!r} varies only where it was intervened on, so in the model it is a constant. An "
        "agent that counts changes in standard deviations cannot move it; use own units."
        for node, column, is_target in zip(dag, values, is_intervened, strict=True)
        if not np.ptp(column[~is_target])
    ]
    size = sum(scale.size for scale in regressions.scales.values())
    if log_likelihood:
        size += values.size
    posteriors.require_room(draws * chains * size)
    with posteriors.quiet_pymc(compiled=bool(priors)) as pm:
        from multiagentic.models.causal import pymc_models

        with pymc_models.collapsed(regressions, priors) as model:
            step = None
            if not priors:
                step = pymc_models.RegressionGibbsStep(model.value_vars, regressions=regressions)
            found = posteriors.run_chains(pm, draws, chains, int(generator.integers(2**31)), step)
    fit = SCMFit(
        data=found,
        reward=reward,
        _regressions=regressions,
        _priors=priors,
        _notes=tuple(notes),
        _seed=int(generator.integers(2**31)),
    )
    if log_likelihood:
        found["log_likelihood"] = fit._log_likelihood()
    return fit.warn()


def columns(data: Any, nodes: Iterable[Hashable], what: str) -> Floats:
    """A row for each node's column, with NaN where a value is missing."""
    if not isinstance(data, pd.DataFrame):
        raise InputError(f"{what} must be a DataFrame with a column for each node")
    rows = []
    for node in nodes:
        count = list(data.columns).count(node)
        if count != 1:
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
        limit = magnitudes.USUAL
        if max(-low, high) > limit or 0 < high - low < 1 / limit:
            raise InputError(
                f"the column {node!r} of {what} runs from {low:.3g} to {high:.3g}, but it may not "
                f"be infinite, exceed {limit:g} in size, or vary by less than {1 / limit:g}"
            )
    return np.array(rows)


def unread_targets(data: pd.DataFrame, graph: Any, remedy: str) -> list[str]:
    """Notes on columns that name nodes, since experiments taken for observations bias a fit.

    ``remedy`` has a place for the column's name.
    """
    nodes = {key(node) for node in graph if isinstance(node, str) and not node.isdigit()}
    return [
        f"The column {name!r} names nodes, but every row was taken for an observation. If it says "
        f"what each row intervened on, give {remedy.format(repr(name))}."
        for name, cells in data.items()
        if name not in graph and cells.dtype.kind == "O"
        if not nodes.isdisjoint(map(key, map(str, cells.astype(str).unique())))
    ]


def _as_dag(given: Any) -> Any:
    if isinstance(given, Orientation):
        return given.to_dag()
    advice = "A fit needs a cause and an effect for each edge"
    if hasattr(given, "undecided"):  # from orient_by_rewards
        graphs.require_directed(given.undecided, advice)
        return graphs.dag(given.edges)
    if isinstance(given, PartialGraph) or hasattr(given, "undirected_edges"):
        partial = as_partial_graph(given)
        graphs.require_directed(partial.undirected, f"{advice}; to_dag() picks one way")
        return graphs.dag(partial.directed, partial.nodes)
    return graphs.dag(given)


def _intervention_mask(
    data: pd.DataFrame, graph: Any, target: Hashable
) -> tuple[Bools, Bools, list[str]]:
    """The cells that were intervened on, the rows that act outside the graph, and notes.

    Nothing says which mechanisms a row of the second kind leaves alone.
    """
    if target in data.columns and target not in graph:
        codes, target_sets = interventions(data, target, {node: i for i, node in enumerate(graph)})
        notes = []
    elif target == "target":
        codes = np.zeros(len(data), dtype=np.int64)
        target_sets = [[]]
        notes = unread_targets(data, graph, "target={}")
    else:
        raise InputError(f"target must be a column that is not a node, unlike {target!r}")
    is_intervened = np.array(
        [np.isin(np.arange(len(graph)), positions) for positions in target_sets]
    ).T
    return (
        is_intervened[:, codes],
        np.array([UNUSABLE in positions for positions in target_sets])[codes],
        notes,
    )
