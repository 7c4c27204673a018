"""Simulation from each posterior draw: whole tables, and the mean outcome under interventions."""

from collections.abc import Hashable, Mapping, Sequence
from typing import Any

import networkx as nx
import numpy as np
from scipy import special

from multiagentic.models.causal.families import FiniteFamily
from multiagentic.models.causal.identification import on_paths
from multiagentic.models.causal.regressions import FEWEST_ROWS, NodeRegressions, batches
from multiagentic.models.causal.scm import State
from multiagentic.solvers.arrays import Bools, Floats, Ints

_LEAST_SIMULATED = 4000  # rows for each draw, where noise enters
_LEAST_COPIES = 4


def replicate(
    regressions: NodeRegressions,
    draws: Floats,
    do: Mapping[Hashable, float],
    shift: Mapping[Hashable, float],
    rng: np.random.Generator,
) -> State:
    """A table for each draw. Without interventions it repeats the fitted table's experiments."""
    shape = len(draws), regressions.row_count
    noise = _noise(regressions, {n: rng.standard_normal(shape) for n in regressions.nodes}, draws)
    state: State = {}
    for node in regressions.order:
        mechanism = regressions.mechanisms[node]
        if node in do:
            values = np.full(shape[1], do[node])
        else:
            deviations = mechanism.deviations(draws, regressions.groups)
            eta = mechanism.predictors(draws, mechanism.columns(state, shape[1]), deviations)
            codes = mechanism.family.quantile(noise[node], eta, mechanism.extra(draws))
            values = mechanism.family.values(codes)
        if not do and not shift:
            seen = regressions.state[node]
            is_held = regressions.is_intervened[regressions.position[node]] & ~np.isnan(seen)
            values = np.where(is_held, seen, values)
        state[node] = values + shift.get(node, 0.0)
    return state


class GComputation:
    """The mean outcome with the cause set, over the table's own rows (Robins's g-formula).

    What the cause cannot affect is taken from the rows, so its mechanisms need not be right. The
    nodes between cause and outcome are simulated, with the same noise for every value of the cause.
    """

    def __init__(
        self, regressions: NodeRegressions, cause: Hashable, outcome: Hashable, level: float | None
    ) -> None:
        self.regressions = regressions
        self.cause = cause
        self.outcome = outcome
        self.level = level
        graph = regressions.graph
        self.affected = on_paths(graph, cause, outcome) | {outcome}
        # A gap in a covariate is drawn from its own mechanism, which may need more gaps filled.
        self.filled: set[Hashable] = set()
        for node in reversed(regressions.order):
            is_needed = any(child in self.affected | self.filled for child in graph[node])
            is_covariate = node != cause and node not in self.affected
            if is_needed and is_covariate and np.isnan(regressions.state[node]).any():
                self.filled.add(node)
        self.simulated = [n for n in regressions.order if n in self.affected | self.filled]

    @property
    def population(self) -> Bools:
        """The rows whose covariates no experiment disturbed or, if those are too few, all rows."""
        regressions = self.regressions
        covariates = nx.ancestors(regressions.graph, self.outcome) - self.affected
        inputs = {p for node in self.affected for p in regressions.graph.pred[node]} & covariates
        inputs.discard(self.cause)
        upstream = inputs.union(*(nx.ancestors(regressions.graph, node) for node in inputs))
        positions = [regressions.position[n] for n in upstream - set(regressions.assigned)]
        is_natural: Bools = np.asarray(~regressions.is_intervened[positions].any(axis=0))
        return is_natural if is_natural.sum() >= FEWEST_ROWS else np.ones_like(is_natural)

    def copies(self, rows: int) -> int:
        """How often each row is simulated."""
        is_noisy = len(self.simulated) > 1 or self.regressions.mechanisms[self.outcome].varying
        return max(_LEAST_COPIES, _LEAST_SIMULATED // rows) if is_noisy else 1

    def means(
        self,
        draws: Floats,
        values: Sequence[float],
        rows: Ints,
        in_own_groups: bool,
        rng: np.random.Generator,
    ) -> Floats:
        """For each draw and value. A Bayesian bootstrap allows for the rows being a sample."""
        regressions = self.regressions
        copies = self.copies(len(rows))
        is_clustered = bool(regressions.specification.group_names) and not in_own_groups
        units = regressions.groups[rows] if is_clustered else np.arange(len(rows))
        found = []
        for batch in batches(draws, copies * len(rows)):
            weights = rng.standard_exponential((len(batch), units.max() + 1))[:, units]
            weights = np.tile(weights / weights.sum(axis=1, keepdims=True) / copies, copies)
            outcomes = self._outcomes(batch, values, rows, copies, in_own_groups, rng)
            found.append(np.column_stack([np.vecdot(one, weights) for one in outcomes]))
        return np.vstack(found)

    def _outcomes(
        self,
        draws: Floats,
        values: Sequence[float],
        rows: Ints,
        copies: int,
        in_own_groups: bool,
        rng: np.random.Generator,
    ) -> list[Floats]:
        """For each value, the outcome's mean in each draw and each copy of a row."""
        regressions = self.regressions
        noise = {node: _stratified_normal(copies, len(rows), rng) for node in self.simulated}
        noise[self.outcome] = np.zeros(copies * len(rows))  # only its mean is needed
        rows = np.tile(rows, copies)
        noise = _noise(regressions, noise, draws, rows)
        deviations = {}
        for node in self.simulated:
            mechanism = regressions.mechanisms[node]
            if in_own_groups or node in self.filled or not mechanism.varying:
                deviations[node] = mechanism.deviations(draws, regressions.groups[rows])
            else:  # each row is from a new group
                standard = rng.standard_normal((*mechanism.group_sd_slots.shape, len(rows)))
                deviations[node] = draws[:, mechanism.group_sd_slots, None] * standard
        inputs = {parent for node in self.simulated for parent in regressions.graph.pred[node]}
        covariates = {node: regressions.state[node][rows] for node in inputs}
        found = []
        for value in values:
            state = covariates | {self.cause: np.full(len(rows), value)}
            for node in self.simulated:
                mechanism = regressions.mechanisms[node]
                family = mechanism.family
                eta = mechanism.predictors(
                    draws, mechanism.columns(state, len(rows)), deviations[node]
                )
                extra = mechanism.extra(draws)
                if node == self.outcome and not mechanism.is_normal:
                    state[node] = self._expected(eta, extra)
                    continue
                drawn = family.values(family.quantile(noise[node], eta, extra))
                if node in self.filled:
                    drawn = np.where(np.isnan(state[node]), drawn, state[node])
                state[node] = drawn
            found.append(state[self.outcome])
        return found

    def _expected(self, eta: Floats, extra: Floats) -> Any:
        family = self.regressions.mechanisms[self.outcome].family
        if self.level is None:
            return family.moments(eta, extra)[0]
        assert isinstance(family, FiniteFamily)
        return family.probabilities(eta, extra)[:, family.codes(np.array(self.level))]


def _noise(
    regressions: NodeRegressions, independent: State, draws: Floats, rows: Ints | None = None
) -> State:
    """Correlate the noise of each hidden pair. One that is not simulated is read from ``rows``."""
    noise = dict(independent)
    for (first, second), slot in regressions.hidden.items():
        node, other = (second, first) if second in noise else (first, second)
        if node not in noise:
            continue
        if other in noise:
            shared = noise[other]
        else:
            assert rows is not None
            shared = regressions.standard_noise(other, draws, rows)
        correlation = np.where(np.isnan(shared), 0, draws[:, slot, None])
        own = np.sqrt(1 - correlation**2) * noise[node]
        noise[node] = correlation * np.nan_to_num(shared) + own
    return noise


def _stratified_normal(copies: int, rows: int, rng: np.random.Generator) -> Floats:
    """The copies of a row get one draw from each of ``copies`` equally likely ranges."""
    strata = rng.permuted(np.tile(np.arange(copies)[:, None], rows), axis=0)
    return np.asarray(special.ndtri((strata + rng.random(strata.shape)) / copies)).ravel()
