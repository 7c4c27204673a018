"""The posterior of a structural causal model."""

import functools
from collections.abc import Hashable
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from scipy import stats

from multiagentic import posteriors
from multiagentic.models import SCM
from multiagentic.models.causal import checks, graphs
from multiagentic.models.causal.equations import DIMS, Equations
from multiagentic.solvers import InputError, arrays
from multiagentic.solvers.arrays import Floats, Seed
from multiagentic.solvers.results import plain_data
from multiagentic.solvers.threads import one_thread

_CHECKED = 200  # draws


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class SCMFit:
    """The posterior of a causal model. ``data`` is ArviZ data, and ``reward`` the outcome."""

    data: Any
    reward: Hashable
    _equations: Equations
    _priors: Any
    _notes: tuple[str, ...]
    _seed: int

    @property
    def graph(self) -> Any:
        """The ``nx.DiGraph`` that was fitted."""
        return self._equations.graph

    @functools.cached_property
    def model(self) -> Any:
        """A ``pm.Model`` with an observed variable for each node."""
        from multiagentic.models.causal import bayes

        return bayes.generative(self._equations, self._priors)

    @functools.cached_property
    def summary(self) -> pd.DataFrame:
        """Each parameter's ``mean``, 95% interval (``low``, ``high``), ``r_hat`` and ``ess``."""
        parts = {}
        for name, drawn in self._draws.items():
            flat, coords = drawn.reshape(len(drawn), -1), self.data["posterior"].coords
            sides = pd.MultiIndex.from_product([coords[dim].values for dim in DIMS[name]])
            low, high = np.quantile(flat, [0.025, 0.975], axis=0)
            columns = {"mean": flat.mean(axis=0), "low": low, "high": high}
            parts[name] = pd.DataFrame(
                columns | posteriors.diagnostics(self.data, name),
                [" ".join(map(str, side)) for side in sides],
            )
        return pd.concat(parts, names=["parameter", "of"])

    @functools.cached_property
    def check(self) -> pd.DataFrame:
        """Posterior predictive p-values by node, for ``curve``, ``link``, ``spread``, ``shape``."""
        draws = [self._draw(k) for k in self._spaced(_CHECKED)]
        with one_thread():
            return checks.predictive_check(self._equations, draws, arrays.generator(self._seed))

    @functools.cached_property
    def notes(self) -> tuple[str, ...]:
        """Rows left out, chains that have not converged, and faults that the check finds."""
        notes = [*self._notes, *posteriors.convergence_notes(self.data, self.summary)]
        for fault, meaning in checks.FAULTS.items():
            if nodes := list(map(str, self.check.index[self.check[fault] == 0])):
                listed = ", ".join(nodes[:8]) + f" and {len(nodes) - 8} more" * (len(nodes) > 8)
                notes.append(f"The predictive check finds {meaning} at {listed}.")
        return tuple(notes)

    def scm(self, *, draw: int | None = None) -> SCM:
        """The model at the posterior mean, or at one draw (counted through all chains)."""
        if draw is None:
            mean = {name: drawn.mean(axis=0) for name, drawn in self._draws.items()}
            return self._equations.scm(mean, self.reward)
        if arrays.whole(draw, "draw", least=0) >= len(self._draws["noise_sd"]):
            raise InputError(f"there are only {len(self._draws['noise_sd'])} draws")
        return self._equations.scm(self._draw(int(draw)), self.reward)

    def simulate(
        self, *, do: Any = None, shift: Any = None, draws: int = 200, rng: Seed = None
    ) -> Any:
        """ArviZ data whose ``posterior_predictive`` has a new table for each of about ``draws``.

        ``do`` and ``shift`` map nodes to numbers, and are applied by ``pm.do``. With neither, the
        tables repeat the experiments of the fitted one.
        """
        data, sizes = self._equations, self.data["posterior"].sizes
        do = graphs.numbers_by_node(do, self.graph, "do")
        shift = graphs.numbers_by_node(shift, self.graph, "shift")
        step = max(1, sizes["chain"] * sizes["draw"] // arrays.whole(draws, "draws"))
        thinned = self.data.isel(draw=slice(None, None, step), missing_dims="ignore")
        posteriors.require_room(sizes["chain"] * sizes["draw"] // step * data.values.size)
        with posteriors.quiet_pymc(compiled=False) as pm:
            from multiagentic.models.causal import bayes

            model, names = self.model, bayes.variables(data)
            if do or shift:
                changes = {
                    names[node]: np.full(data.values.shape[1], value + shift.get(node, 0))
                    for node, value in do.items()
                }
                changes["node_shift"] = np.array([shift.get(node, 0.0) for node in data.nodes])
                model = pm.do(model, changes | {"node_held": np.zeros(data.held.shape)})
            return pm.sample_posterior_predictive(
                thinned,
                model,
                var_names=[names[n] for n in data.nodes if n not in do],
                random_seed=int(arrays.generator(rng).integers(2**31)),
                progressbar=False,
            )

    def to_dict(self) -> dict[str, Any]:
        """The summary and the predictive check, for JSON."""
        return {
            "rows": self._equations.values.shape[1],
            "parameters": {
                name: {key: plain_data(column) for key, column in self.summary.loc[name].items()}
                for name in self._draws
            },
            "check": {fault: plain_data(column) for fault, column in self.check.items()},
            "notes": list(self.notes),
        }

    def __repr__(self) -> str:
        weights = self.summary.loc["edge_weight"].rename_axis(None)
        table = weights.to_string(max_rows=20, float_format="{:.4g}".format)
        return "\n".join([f"Posterior edge weights, from {self._source}", table, *self.notes])

    @property
    def _source(self) -> str:
        held = self._equations.held
        return f"{held.shape[1]:,} rows, of which {held.any(axis=0).sum():,} intervene on a node"

    @functools.cached_property
    def _draws(self) -> dict[str, Floats]:
        return {
            name: np.asarray(self.data["posterior"][name].values).reshape(-1, *scale.shape)
            for name, scale in self._equations.scales.items()
        }

    def _log_likelihood(self) -> Any:
        """Of each cell given its parents, and 0 for a cell that an experiment set."""
        import xarray

        from multiagentic.models.causal import bayes

        data, posterior, found = self._equations, self.data["posterior"], {}
        state = dict(zip(data.nodes, data.values, strict=True))
        draws = list(map(self._draw, range(len(self._draws["noise_sd"]))))
        for j, (node, name) in enumerate(bayes.variables(data).items()):
            means = np.array([data.mean(node, draw, state) for draw in draws]).reshape(
                len(draws), -1
            )
            cells = stats.norm.logpdf(state[node], means, self._draws["noise_sd"][:, [j]])
            shape = posterior.sizes["chain"], posterior.sizes["draw"], -1
            found[name] = ("chain", "draw", "row"), (cells * ~data.held[j]).reshape(shape)
        coords = {"chain": posterior["chain"].values, "draw": posterior["draw"].values}
        return xarray.Dataset(found, coords | {"row": np.arange(data.values.shape[1])})

    def _draw(self, place: int) -> dict[str, Floats]:
        return {name: drawn[place] for name, drawn in self._draws.items()}

    def _spaced(self, count: int) -> list[int]:
        """The places of up to ``count`` draws, spread over all chains."""
        total = len(self._draws["noise_sd"])
        return [k * total // min(count, total) for k in range(min(count, total))]
