"""Whether each mechanism is the same where experiments set other nodes (invariance).

A mechanism is fitted apart to the observations and to the rows of each regime, and a Wald test
compares the coefficients. A hidden cause of a node and its parent shows as a change in the weight
of that edge, where the parent was randomized.
"""

from collections.abc import Hashable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import stats

from multiagentic.models.causal.densities import MechanismDensity
from multiagentic.models.causal.regressions import NodeRegressions
from multiagentic.models.causal.samplers import laplace
from multiagentic.solvers.arrays import Bools, Floats

# The chances of any false alarm in a fit: about an edge's weight, and about a whole mechanism.
_EDGE_LEVEL = 0.02
_MECHANISM_LEVEL = 0.005
_SPARE_ROWS = 10  # that a regime needs beyond the coefficients
_MOST_REGIMES = 20  # past which those that set no parent are tested as one


@dataclass(frozen=True)
class RegimeTest:
    """``intervened`` is None for several regimes taken as one.

    ``weights`` has, for each term of an edge that varies in the regime, its label, its weight in
    the other rows, and its weight and 95% interval in the regime. A whole mechanism has none.
    """

    node: Hashable
    intervened: Hashable
    rows: int
    p_value: float
    weights: tuple[tuple[str, float, float, float, float], ...] = ()


@dataclass(frozen=True, eq=False)
class _Estimate:
    """Coefficients in units of their priors."""

    mean: Floats
    covariance: Floats
    freedom: int


def changed_mechanisms(regressions: NodeRegressions) -> list[RegimeTest]:
    """The clearest failure of each node that fails a test. That of an edge comes first."""
    targets = [regressions.nodes[j] for j in np.flatnonzero(regressions.is_intervened.any(axis=1))]
    is_experiment = np.asarray(regressions.is_intervened.any(axis=0))
    exempt = {second for _, second in regressions.hidden} | set(regressions.assigned)
    with np.errstate(all="ignore"):
        tests = [
            test
            for node in (regressions.nodes if targets else ())
            if node not in exempt
            for test in _tests(regressions, node, targets, is_experiment)
        ]
    edges = [test for test in tests if test.weights]
    wholes = [test for test in tests if not test.weights]
    failed: dict[Hashable, RegimeTest] = {}
    for kind, level in ((edges, _EDGE_LEVEL), (wholes, _MECHANISM_LEVEL)):
        for test in sorted(kind, key=lambda test: test.p_value):
            if test.p_value < level / len(kind):
                failed.setdefault(test.node, test)
    return list(failed.values())


def regime_note(test: RegimeTest, graph: Any) -> str:
    node, intervened = test.node, test.intervened
    if test.weights:
        estimates = "; ".join(
            f"{label} is {mean:.3g} ({low:.3g} to {high:.3g}) there, and {other:.3g} elsewhere"
            for label, other, mean, low, high in test.weights
        )
        return (
            f"The edge {intervened} → {node} differs in the {test.rows:,} rows that intervene on "
            f"{intervened} (p = {test.p_value:.1g}): {estimates}. A hidden cause of both, or a "
            f"missed curve, would do that. {node} was fitted to those rows alone, which is right "
            f"if {intervened} was randomized in them."
        )
    where = "other nodes" if intervened is None else intervened
    suspect = "a hidden cause, a missing edge or a side effect of the intervention"
    if graph.has_edge(intervened, node):
        suspect = f"a hidden cause or a curve on the edge {intervened} → {node}, or a side effect"
    return (
        f"The mechanism of {node} differs in the {test.rows:,} rows that intervene on {where} "
        f"(p = {test.p_value:.1g}), so pooling the rows misleads. Look for {suspect}."
    )


def _tests(
    regressions: NodeRegressions, node: Hashable, targets: list[Any], is_experiment: Bools
) -> Iterator[RegimeTest]:
    mechanism = regressions.mechanisms[node]
    fewest = mechanism.coefficient_slots.size + _SPARE_ROWS
    is_observation = mechanism.rows & ~is_experiment
    apart = [one for one in targets if one in regressions.graph.pred[node]]
    if len(targets) <= _MOST_REGIMES:
        apart = targets
    regimes = {one: regressions.is_intervened[regressions.position[one]] for one in apart}
    regimes[None] = is_experiment & ~np.any([*regimes.values()], axis=0)
    regimes = {name: rows & mechanism.rows for name, rows in regimes.items()}
    regimes = {name: rows for name, rows in regimes.items() if rows.sum() >= fewest}
    if not regimes:
        return
    offset = _group_offset(regressions, node)
    observational = None
    if is_observation.sum() >= fewest:
        observational = _estimate(regressions, node, is_observation, offset)
    slots = mechanism.coefficient_slots
    for target, rows in regimes.items():
        others = mechanism.rows & ~rows
        if not observational and others.sum() < fewest:
            continue
        reference = observational or _estimate(regressions, node, others, offset)
        own = _estimate(regressions, node, rows, offset)
        count = int(rows.sum())
        yield RegimeTest(node, target, count, _wald(own, reference, np.arange(slots.size)))
        columns = [
            column
            for column, term in enumerate(mechanism.terms, 1)
            if term.parent == target and np.ptp(term(regressions.state)[rows])
        ]
        if columns:
            positions = np.arange(slots.size).reshape(slots.shape)[:, columns].ravel()
            margins = stats.t.isf(0.025, own.freedom) * np.sqrt(np.diag(own.covariance))
            figures = np.array([reference.mean, own.mean, own.mean - margins, own.mean + margins])
            figures *= regressions.scales[slots.ravel()]
            labels = [regressions.parameters.labels[slot] for slot in slots.ravel()]
            weights = tuple((labels[k], *figures[:, k].tolist()) for k in positions)
            yield RegimeTest(node, target, count, _wald(own, reference, positions), weights)


def _group_offset(regressions: NodeRegressions, node: Hashable) -> Floats | None:
    """What its group adds to each row's predictors, so that groups do not pass for regimes."""
    mechanism = regressions.mechanisms[node]
    if not mechanism.varying:
        return None
    density = MechanismDensity(regressions, node, np.flatnonzero(mechanism.rows), merges_rows=False)
    parameters = density.parameters(laplace(density)[0][None])
    parameters[:, density.coefficients] = 0
    offset = np.zeros((mechanism.family.predictor_count, regressions.row_count))
    offset[:, mechanism.rows] = density.predictors(parameters)[0] - density.offset
    return offset


def _estimate(
    regressions: NodeRegressions, node: Hashable, is_used: Bools, offset: Floats | None
) -> _Estimate:
    mechanism = regressions.mechanisms[node]
    rows = np.flatnonzero(is_used)
    size = mechanism.coefficient_slots.size
    freedom = len(rows) - size
    if not mechanism.is_normal:
        own_offset = None if offset is None else offset[:, rows]
        centre, root = laplace(MechanismDensity(regressions, node, rows, offset=own_offset))
        return _Estimate(centre[:size], (root.T @ root)[:size, :size], freedom)
    design = np.array(regressions.design(node, rows)).T
    design *= regressions.scales[mechanism.coefficient_slots[0]] / mechanism.unit
    y = regressions.state[node][rows] - mechanism.baseline
    y = (y if offset is None else y - offset[0, rows]) / mechanism.unit
    residuals = y - design @ np.linalg.lstsq(design, y)[0]
    variance = max(residuals @ residuals / freedom, 1e-8)
    covariance: Any = np.linalg.inv(design.T @ design / variance + np.eye(size))
    return _Estimate(covariance @ (design.T @ y) / variance, covariance, freedom)


def _wald(one: _Estimate, other: _Estimate, positions: Any) -> float:
    difference = (one.mean - other.mean)[positions]
    covariance = (one.covariance + other.covariance)[np.ix_(positions, positions)]
    statistic = difference @ np.linalg.solve(covariance, difference) / len(positions)
    return float(stats.f.sf(statistic, len(positions), min(one.freedom, other.freedom)))
