"""Confirming a conjectured linear model's arrows, as a bandit with a constraint for each path."""

from typing import Any

import numpy as np
import pandas as pd

from multiagentic.discovery.bandit import SamplePlan, sample_plan
from multiagentic.discovery.design import Design
from multiagentic.discovery.experiment import Experiment
from multiagentic.models import LinearSCM
from multiagentic.models.causal import graphs, partial
from multiagentic.solvers import InputError, magnitudes
from multiagentic.solvers.arrays import Floats, Ints


def best_terms(scm: LinearSCM, design: Design, shift: float) -> tuple[pd.DataFrame, Ints, Floats]:
    """For each node and each path of a false arrow: the best term's expected gain, the node that it
    watches, and its gain for each standard deviation of noise there.
    """
    nodes, truth = list(design.graph.nodes), set(scm.graph.edges)
    moves = (shift * scm.total_effects().loc[nodes, nodes].to_numpy())[design.acted, design.seen]
    size = design.effect / np.array(design.settings.sigma)[design.seen]
    moved = size**2 * (np.abs(moves) / design.effect - 0.5)
    slopes = size * np.where(moves < 0, -1, 1)
    paths = {
        partial.shown(arrow) + f", case {k}" * bool(k - 1): path
        for arc, arrow in enumerate(design.arrows)
        if arrow not in truth and arc >= 2 * len(design.graph.directed)
        for k, path in enumerate(design.paths(arc), 1)
    }
    if not paths:
        raise InputError("the start already has every arrow")
    gains, noise = np.zeros((2, len(nodes), len(paths)))
    watched = np.zeros(gains.shape, dtype=np.int64)
    for k, path in enumerate(paths.values()):
        for arc, sign in ((one, sign) for a in path for one, sign in ((a, -1), (a ^ 1, 1))):
            if sign * moved[arc] > gains[u := design.acted[arc], k]:
                gains[u, k], watched[u, k] = sign * moved[arc], design.seen[arc]
                noise[u, k] = sign * slopes[arc]
    return pd.DataFrame(gains, graphs.node_index(nodes), list(paths)), watched, noise


def design_for(scm: LinearSCM, start: Any, **settings: Any) -> Design:
    if not isinstance(scm, LinearSCM):
        raise InputError("a verification plan needs a LinearSCM")
    sigma = pd.Series(np.sqrt(np.diag(scm.covariance())), graphs.node_index(scm.nodes))
    design = Experiment(scm.graph if start is None else start, sigma=sigma, **settings)._design
    if set(map(frozenset, design.edges)) != set(map(frozenset, scm.graph.edges)):
        raise InputError("the start must have the model's edges")
    return design


def verification_plan(
    scm: LinearSCM,
    effect: float,
    *,
    start: Any = None,
    shift: float = 1.0,
    alpha: float = 0.05,
    trees: int = 0,
    costs: Any = None,
    solver: str | None = None,
) -> SamplePlan:
    """The rows on each node that would reject every arrow which ``scm`` does not have.

    An intervention adds ``shift``. ``start`` is the model's skeleton by default, and the rest is as
    for ``orient``. The plan knows each effect's sign and best test, so it is a lower bound for
    testing every edge. ``orient`` can need less where arrows are implied. The ``gains`` suit a
    ``Bandit``.

    Examples
    --------
    >>> verification_plan(LinearSCM({("a", "b"): 1, ("b", "c"): 1}), 1).pulls.round(1).to_dict()
    {'a': 0.0, 'b': 7.4, 'c': 9.8}
    """
    design = design_for(scm, start, effect=effect, alpha=alpha, trees=trees, costs=costs)
    gains = best_terms(scm, design, magnitudes.signed(shift, "shift"))[0]
    return sample_plan(gains, design.threshold, costs=design.settings.costs, solver=solver)
