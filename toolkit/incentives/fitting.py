"""Fit a structural causal model to a table of observations and experiments."""

import itertools
from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from typing import Any, Protocol

import networkx as nx
import numpy as np
import pandas as pd

from multiagentic import posteriors
from multiagentic.discovery import Orientation
from multiagentic.discovery.encoding import UNUSABLE, interventions
from multiagentic.discovery.initial_graph import StartLike, as_partial_graph
from multiagentic.incentives.fit_files import read_fit
from multiagentic.incentives.posterior import SCMFit
from multiagentic.models import PartialGraph, answers
from multiagentic.models.arviz_data import arviz_data
from multiagentic.models.causal import graphs, regimes, samplers
from multiagentic.models.causal.families import FAMILIES
from multiagentic.models.causal.mechanisms import DIMS
from multiagentic.models.causal.regressions import ModelSpecification, NodeRegressions
from multiagentic.models.causal.scm import disjoint_pairs
from multiagentic.models.causal.variables import as_numbers, column_of, read_variable
from multiagentic.solvers import InputError, arrays
from multiagentic.solvers.aliases import FilePath, InferenceData
from multiagentic.solvers.arrays import Bools, Floats, Ints, Seed, key
from multiagentic.solvers.frames import accepts_polars
from multiagentic.solvers.threads import one_thread

_MOST_NODES = 2000  # the predictive check pairs them all


class HasUndecidedEdges(Protocol):
    """The result of ``orient_by_rewards``."""

    @property
    def edges(self) -> Sequence[graphs.Edge]: ...

    @property
    def undecided(self) -> Sequence[graphs.Edge]: ...


@accepts_polars
def fit_scm(
    data: pd.DataFrame,
    graph: "StartLike | Orientation | HasUndecidedEdges",
    *,
    reward: Hashable = "R",
    target: Hashable = "target",
    families: str | Mapping[Hashable, str] | None = None,
    smooth: bool | Iterable[Hashable] = False,
    interactions: bool | Iterable[Hashable] | Mapping[Hashable, Iterable[graphs.Edge]] = False,
    groups: Hashable = None,
    hidden: Iterable[graphs.Edge] = (),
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
        A column for each node. A mechanism uses every row that has its node and the parents.
    graph : pairs, DataFrame, graph, Orientation or RewardDiscovery
        The (cause, effect) pairs, a networkx or pgmpy graph, or the result of `orient` or
        `orient_by_rewards`. An edge that has no direction yet is an error. A latent node of pgmpy's
        that has just two effects is a ``hidden`` cause.
    reward : hashable, default "R"
        The outcome: the node that you care about, if you go on to design rewards.
    target : hashable, default "target"
        The column, if there is one, that names the nodes each row intervened on, joined by ``+``.
        Such a row informs every mechanism but those.
    families : "auto" or mapping, optional
        By node ``"normal"``, ``"binary"``, ``"count"``, ``"ordered"``, ``"categorical"``, or
        ``"auto"`` to choose from its values. By default numbers are normal, and text and pandas
        categoricals have levels.
    smooth : bool or iterable, default False
        Whether all nodes, or those listed, get a natural cubic spline in each parent.
    interactions : bool, iterable or mapping, default False
        Whether all nodes, or those listed, get the product of each two parents. A mapping gives
        nodes their own pairs of parents.
    groups : hashable, optional
        A column of sites, between which levels and weights vary, with partial pooling.
    hidden : iterable of pairs, default ()
        Normal nodes that share a hidden cause, so that their noise is correlated.
    priors : mapping, optional
        Maps a parameter, such as ``edge_weight``, to a function ``(name, scale, dims)`` that makes
        that PyMC variable; ``scale`` is the default prior's. The sampler is then NUTS.
    draws : int, default 1000
        The draws kept in each chain.
    chains : int, default 4
        The number of chains.
    log_likelihood : bool, default False
        Whether to keep each node's own log-likelihood. That of whole rows, which ArviZ's model
        comparison takes, is always there, and is computed on first use.
    rng : int or Generator, optional
        The source of randomness.

    Returns
    -------
    SCMFit
        The draws, their summary and checks, and the answers to causal questions.

    Examples
    --------
    >>> from multiagentic.models import LinearSCM
    >>> rows = LinearSCM({("skill", "R"): 2}).simulate(2000, rng=0)
    >>> fit = fit_scm(rows, [("skill", "R")], draws=300, chains=2, rng=0)
    >>> fit.summary.loc["edge_weight", "mean"].round(1).to_dict()
    {'skill → R': 2.0}
    """
    dag, latent_pairs = _as_dag(graph)
    priors = dict(priors or {})
    if len(dag) > _MOST_NODES:
        raise InputError(f"{len(dag):,} nodes are past a fit's limit of {_MOST_NODES:,}")
    if not dag.edges:
        raise InputError("the graph has no edges")
    graphs.require_outcome(reward, dag)
    for name in priors:
        arrays.choice(name, "a prior's name", DIMS)
    draws = arrays.whole(draws, "draws", least=4)
    chains = arrays.whole(chains, "chains", least=2)
    generator = arrays.generator(rng)
    kinds = _families(families, dag)
    variables = {n: read_variable(column_of(data, n, "data"), n, kinds.get(n)) for n in dag}
    values = np.array(
        [v.encode(data[n], f"the column {n!r} of data") for n, v in variables.items()]
    )
    _require_filled(values, dag, "data")
    if not isinstance(hidden, Iterable):
        raise InputError(f"hidden must be a list of pairs of nodes, not {hidden!r}")
    hidden = disjoint_pairs([*hidden, *latent_pairs], dag, "hidden")
    for node in itertools.chain(*hidden):
        if (kind := variables[node].kind) != "normal":
            raise InputError(
                f"a hidden cause needs two normal nodes, but {node!r} is {kind}; to fit it as a "
                "number, give it the family 'normal'"
            )
    is_intervened, is_outside, notes = _intervention_mask(data, dag, target)
    if is_outside.any():
        notes.append(f"Rows that act outside the graph were left out: {is_outside.sum():,}.")
        values, is_intervened = values[:, ~is_outside], is_intervened[:, ~is_outside]
    group_codes, group_names = _groups(data, groups, dag, ~is_outside)
    specification = ModelSpecification(
        graph=dag,
        variables=variables,
        defaulted=[n for n in dag if n not in kinds and variables[n].kind == "normal"],
        smooth=_chosen_nodes(smooth, dag, "smooth"),
        interactions=_interactions(interactions, dag),
        hidden=hidden,
        group_column=groups,
        group_names=group_names,
    )
    regressions = NodeRegressions(specification, values, is_intervened, group_codes)
    if not regressions.graph.edges:
        raise InputError("every effect in the graph needs rows that did not intervene on it")
    samplers.require_small_mechanisms(regressions)
    size = len(regressions.scales) + (values.size if log_likelihood else 0)
    posteriors.require_room(draws * chains * size)
    with one_thread():
        changes = regimes.changed_mechanisms(regressions)
        for test in changes:
            if test.weights:
                regressions.restrict(test.node, test.intervened)
        found = _sample(regressions, priors, draws, chains, log_likelihood, generator)
    return SCMFit(
        data=found,
        reward=reward,
        _regressions=regressions,
        _priors=priors,
        _changes=tuple(changes),
        _notes=(*notes, *_table_notes(regressions)),
        _seed=int(generator.integers(2**31)),
        _has_node_log_likelihoods=bool(log_likelihood),
    ).warn()


def load_fit(path: FilePath) -> SCMFit:
    """Load a causal fit that `SCMFit.save` wrote. Nothing in the file is run.

    Parameters
    ----------
    path : str or path
        The netCDF file.

    Returns
    -------
    SCMFit
        The same fit, with its table and its notes.

    Examples
    --------
    >>> import tempfile
    >>> from pathlib import Path
    >>> from multiagentic import LinearSCM, fit_scm
    >>> rows = LinearSCM({("skill", "R"): 2}).simulate(2000, rng=0)
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     fit_scm(rows, [("skill", "R")], rng=0).save(Path(folder, "fit.nc"))
    ...     fit = load_fit(Path(folder, "fit.nc"))
    >>> round(fit.effect("skill", "R", rng=0).mean, 1)
    2.0
    """
    return SCMFit(**read_fit(path))


def columns(data: Any, nodes: Iterable[Hashable], what: str) -> Floats:
    """A row for each node's column of numbers, with NaN where a value is missing."""
    nodes = list(nodes)
    values = [as_numbers(column_of(data, n, what), f"the column {n!r} of {what}") for n in nodes]
    _require_filled(values, nodes, what)
    return np.array(values)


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


def _sample(
    regressions: NodeRegressions,
    priors: Mapping[str, Any],
    draws: int,
    chains: int,
    log_likelihood: bool,
    rng: np.random.Generator,
) -> InferenceData:
    from multiagentic.incentives import inference_data

    if priors:
        with posteriors.quiet_pymc(compiled=True) as pm:
            from multiagentic.models.causal import pymc_models

            is_normal = all(map(regressions.is_conjugate, regressions.nodes))
            build = pymc_models.collapsed if is_normal else pymc_models.generative
            with build(regressions, priors):
                found = posteriors.run_chains(pm, draws, chains, int(rng.integers(2**31)), None)
    else:
        sample = samplers.sample_posterior(regressions, draws, chains, rng)
        posterior = inference_data.posterior_group(regressions, sample)
        found = arviz_data(posterior=posterior)
    found["log_likelihood"] = inference_data.log_likelihood_group(
        regressions, found["posterior"], log_likelihood
    )
    return found


def _table_notes(regressions: NodeRegressions) -> list[str]:
    notes = []
    is_missing = np.isnan(regressions.values)
    if is_missing.any():
        counts = zip(regressions.nodes, is_missing.sum(axis=1), strict=True)
        gaps = graphs.abridged([f"{node} ({count:,})" for node, count in counts if count], 8)
        notes.append(
            f"Values are missing in {gaps}. Each mechanism uses the rows that have its node and "
            "its parents. That assumes that, given the parents, a gap says nothing of the node's "
            "value."
        )
    for node in regressions.assigned:
        if regressions.specification.graph.pred[node]:
            notes.append(
                f"The rows intervene on {node!r}, so the edges into it cannot be learnt and are "
                "left out. In the model it follows the values that were assigned."
            )
    for node, mechanism in regressions.mechanisms.items():
        if not np.ptp(regressions.state[node][mechanism.rows]):
            notes.append(
                f"{node!r} varies only where it was intervened on, so in the model it is a "
                "constant. An agent that counts changes in standard deviations cannot move it; use "
                "own units."
            )
    if fixed := [node for node, one in regressions.mechanisms.items() if one.has_fixed_slopes]:
        notes.append(
            f"There are too many groups for the weights into {graphs.abridged(fixed, 8)} to vary "
            "between them, so only the level does. If the weights differ, intervals are too narrow."
        )
    return notes


def _require_filled(values: Iterable[Floats], nodes: Iterable[Hashable], what: str) -> None:
    for node, column in zip(nodes, values, strict=True):
        if len(column) and np.isnan(column).all():
            raise InputError(f"the column {node!r} of {what} is empty")


def _families(given: Any, graph: Any) -> dict[Hashable, str]:
    if isinstance(given, str):
        return dict.fromkeys(graph, arrays.choice(given, "families, if not a mapping,", ["auto"]))
    return {
        node: arrays.choice(kind, f"the family of {node!r}", [*FAMILIES, "auto"])
        for node, kind in graphs.by_node(given, graph, "families").items()
    }


def _chosen_nodes(given: Any, graph: Any, what: str) -> tuple[Hashable, ...]:
    if isinstance(given, bool):
        return tuple(graph) if given else ()
    nodes = arrays.names(given, what)
    graphs.require_nodes(nodes, graph, what)
    return nodes


def _interactions(given: Any, graph: Any) -> list[tuple[Hashable, Hashable, Hashable]]:
    """Each has a node and two of its parents."""
    if not isinstance(given, Mapping):
        nodes = _chosen_nodes(given, graph, "interactions")
        return [(n, a, b) for n in nodes for a, b in itertools.combinations(graph.pred[n], 2)]
    found = []
    for node, pairs in graphs.by_node(given, graph, "interactions").items():
        for pair in pairs if isinstance(pairs, Iterable) else [pairs]:
            is_pair = isinstance(pair, tuple | list) and len(pair) == 2 == len(set(pair))
            if not is_pair or not set(pair) <= set(graph.pred[node]):
                raise InputError(f"interactions[{node!r}] needs pairs of its parents, not {pair!r}")
            found.append((node, pair[0], pair[1]))
    return found


def _groups(
    data: pd.DataFrame, column: Hashable, graph: Any, is_kept: Bools
) -> tuple[Ints | None, list[Any]]:
    """The group of each row that is kept, and the groups' names."""
    if column is None:
        return None, []
    if not isinstance(column, Hashable) or column in graph:
        raise InputError("groups must be the name of a column that is not a node")
    cells = column_of(data, column, "data")[is_kept]
    labels = cells.astype(object).where(cells.notna(), "").map(answers.spelling)
    if gaps := labels.isin(answers.MISSING_LABELS).sum():
        raise InputError(f"every row needs a group, but {column!r} has {gaps:,} gaps")
    codes, names = pd.factorize(labels)
    if not 2 <= len(names) < len(labels):
        raise InputError(f"{column!r} must have two groups or more, and fewer groups than rows")
    first_cells = cells[~labels.duplicated().to_numpy()].tolist()
    return codes, [cell if isinstance(cell, int | float) else str(cell) for cell in first_cells]


def _as_dag(given: Any) -> tuple[Any, list[graphs.Edge]]:
    """The graph of the observed nodes, and the pairs of them that share a latent cause."""
    if isinstance(given, Orientation):
        return given.to_dag(), []
    advice = "A fit needs a cause and an effect for each edge"
    if hasattr(given, "undecided"):  # from orient_by_rewards
        graphs.require_directed(given.undecided, advice)
        return graphs.dag(given.edges), []
    if isinstance(given, PartialGraph) or hasattr(given, "undirected_edges"):
        partial = as_partial_graph(given)
        graphs.require_directed(partial.undirected, f"{advice}; to_dag() picks one way")
        return graphs.dag(partial.directed, partial.nodes), []
    if not isinstance(given, nx.DiGraph) or not getattr(given, "latents", None):
        return graphs.dag(given), []
    for latent in given.latents:
        if given.in_degree(latent) or given.out_degree(latent) != 2:
            raise InputError(f"the latent node {latent!r} must have no cause, and just two effects")
    observed = [node for node in given if node not in given.latents]
    edges = [edge for edge in given.edges() if edge[0] not in given.latents]
    pairs = [tuple(given.successors(node)) for node in given if node in given.latents]
    return graphs.dag(edges, observed), pairs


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
