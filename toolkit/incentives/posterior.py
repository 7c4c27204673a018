"""The posterior of a structural causal model."""

import functools
from collections.abc import Hashable
from dataclasses import dataclass
from typing import Any

import networkx as nx
import numpy as np
import pandas as pd
from scipy import stats

from multiagentic import posteriors
from multiagentic.models import SCM
from multiagentic.models.causal import graphs, predictive_checks
from multiagentic.models.causal.regressions import DIMS, NodeRegressions
from multiagentic.solvers import InputError, arrays
from multiagentic.solvers.aliases import InferenceData, PyMCModel
from multiagentic.solvers.arrays import Floats, Seed
from multiagentic.solvers.threads import one_thread

_CHECKED = 200  # draws


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class SCMFit(posteriors.Posterior):
    """The posterior of a structural causal model, from `fit_scm`.

    Its ``summary`` has a row for each entry of ``node_level``, ``edge_weight``, ``edge_bend`` and
    ``noise_sd``.

    Attributes
    ----------
    data : InferenceData
        The draws, as ArviZ takes them.
    reward : hashable
        The outcome.
    """

    reward: Hashable
    _regressions: NodeRegressions
    _priors: Any
    _notes: tuple[str, ...]
    _seed: int

    @property
    def graph(self) -> nx.DiGraph:
        """The ``nx.DiGraph`` that was fitted."""
        return self._regressions.graph

    @functools.cached_property
    def model(self) -> PyMCModel:
        """A ``pm.Model`` with an observed variable for each node."""
        from multiagentic.models.causal import pymc_models

        return pymc_models.generative(self._regressions, self._priors)

    @functools.cached_property
    def check(self) -> pd.DataFrame:
        """Posterior predictive p-values by node, for ``curve``, ``link``, ``spread``, ``shape``."""
        draws = [self._draw(k) for k in self._thinned(_CHECKED)]
        with one_thread():
            return predictive_checks.predictive_check(
                self._regressions, draws, arrays.generator(self._seed)
            )

    @functools.cached_property
    def notes(self) -> tuple[str, ...]:
        """Rows left out, chains that have not converged, and faults that the check finds."""
        notes = [*self._notes, *posteriors.convergence_notes(self.data, self.summary)]
        for fault, meaning in predictive_checks.FAULTS.items():
            nodes = list(map(str, self.check.index[self.check[fault] == 0]))
            if nodes:
                listed = ", ".join(nodes[:8])
                if len(nodes) > 8:
                    listed += f" and {len(nodes) - 8} more"
                notes.append(f"The predictive check finds {meaning} at {listed}.")
        return tuple(notes)

    def scm(self, *, draw: int | None = None) -> SCM:
        """Give one model from the posterior.

        Parameters
        ----------
        draw : int, optional
            Which draw, counted through all chains. By default, the posterior mean.

        Returns
        -------
        SCM
            A `LinearSCM` or, if the fit has splines, an `AdditiveSCM`.
        """
        if draw is None:
            mean = {name: drawn.mean(axis=0) for name, drawn in self._draws.items()}
            return self._regressions.scm(mean, self.reward)
        if arrays.whole(draw, "draw", least=0) >= len(self._draws["noise_sd"]):
            raise InputError(f"there are only {len(self._draws['noise_sd'])} draws")
        return self._regressions.scm(self._draw(int(draw)), self.reward)

    def simulate(
        self,
        *,
        do: graphs.NumbersByNode | None = None,
        shift: graphs.NumbersByNode | None = None,
        draws: int = 200,
        rng: Seed = None,
    ) -> InferenceData:
        """Draw tables from the posterior predictive distribution, under interventions by ``pm.do``.

        With no intervention, the tables repeat the experiments of the fitted one.

        Parameters
        ----------
        do : mapping, optional
            Hard interventions: the number that each of these nodes is set to.
        shift : mapping, optional
            Soft interventions: the number that is added to each of these nodes' equations.
        draws : int, default 200
            About how many tables to draw.
        rng : int or Generator, optional
            The source of randomness.

        Returns
        -------
        InferenceData
            Its ``posterior_predictive`` has a variable for each node that is not set.
        """
        regressions = self._regressions
        sizes = self.data["posterior"].sizes
        do = graphs.numbers_by_node(do, self.graph, "do")
        shift = graphs.numbers_by_node(shift, self.graph, "shift")
        step = max(1, sizes["chain"] * sizes["draw"] // arrays.whole(draws, "draws"))
        thinned = self.data.isel(draw=slice(None, None, step), missing_dims="ignore")
        posteriors.require_room(sizes["chain"] * sizes["draw"] // step * regressions.values.size)
        with posteriors.quiet_pymc(compiled=False) as pm:
            from multiagentic.models.causal import pymc_models

            model = self.model
            names = pymc_models.variables(regressions)
            if do or shift:
                changes = {
                    names[node]: np.full(regressions.values.shape[1], value + shift.get(node, 0))
                    for node, value in do.items()
                }
                changes["node_shift"] = np.array(
                    [shift.get(node, 0.0) for node in regressions.nodes]
                )
                model = pm.do(
                    model, changes | {"node_held": np.zeros(regressions.is_intervened.shape)}
                )
            return pm.sample_posterior_predictive(
                thinned,
                model,
                var_names=[names[n] for n in regressions.nodes if n not in do],
                random_seed=int(arrays.generator(rng).integers(2**31)),
                progressbar=False,
            )

    def overview(self) -> pd.DataFrame:
        """Give the table that is printed above the description.

        Returns
        -------
        DataFrame
            The edge weights' rows of ``summary``.
        """
        return self.summary.loc["edge_weight"].rename_axis("edge").reset_index()

    def describe(self) -> str:
        return f"Posterior edge weights, from {self._sample_description}."

    def _summarize(self) -> pd.DataFrame:
        coords = self.data["posterior"].coords
        parts = {}
        for name in self._draws:
            entries = pd.MultiIndex.from_product([coords[dim].values for dim in DIMS[name]])
            labels = [" ".join(map(str, entry)) for entry in entries]
            parts[name] = posteriors.summarize(self.data, name, labels)
        return pd.concat(parts, names=["parameter", "of"])

    def _details(self) -> dict[str, Any]:
        return {
            "rows": self._regressions.values.shape[1],
            "parameters": {name: dict(self.summary.loc[name].items()) for name in self._draws},
            "check": dict(self.check.items()),
        }

    @property
    def _sample_description(self) -> str:
        is_intervened = self._regressions.is_intervened
        experiments = is_intervened.any(axis=0).sum()
        return f"{is_intervened.shape[1]:,} rows, of which {experiments:,} intervene on a node"

    @functools.cached_property
    def _draws(self) -> dict[str, Floats]:
        return {
            name: np.asarray(self.data["posterior"][name].values).reshape(-1, *scale.shape)
            for name, scale in self._regressions.scales.items()
        }

    def _log_likelihood(self) -> Any:
        """Of each cell given its parents, and 0 for a cell that an experiment set."""
        import xarray

        from multiagentic.models.causal import pymc_models

        regressions = self._regressions
        posterior = self.data["posterior"]
        found = {}
        state = dict(zip(regressions.nodes, regressions.values, strict=True))
        draws = list(map(self._draw, range(len(self._draws["noise_sd"]))))
        for j, (node, name) in enumerate(pymc_models.variables(regressions).items()):
            means = np.array([regressions.mean(node, draw, state) for draw in draws]).reshape(
                len(draws), -1
            )
            cells = stats.norm.logpdf(state[node], means, self._draws["noise_sd"][:, [j]])
            shape = posterior.sizes["chain"], posterior.sizes["draw"], -1
            found[name] = (
                ("chain", "draw", "row"),
                (cells * ~regressions.is_intervened[j]).reshape(shape),
            )
        coords = {"chain": posterior["chain"].values, "draw": posterior["draw"].values}
        return xarray.Dataset(found, coords | {"row": np.arange(regressions.values.shape[1])})

    def _draw(self, position: int) -> dict[str, Floats]:
        return {name: drawn[position] for name, drawn in self._draws.items()}

    def _thinned(self, count: int) -> list[int]:
        """The positions of up to ``count`` draws, spread over all chains."""
        total = len(self._draws["noise_sd"])
        return [k * total // min(count, total) for k in range(min(count, total))]
