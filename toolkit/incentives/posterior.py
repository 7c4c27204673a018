"""The posterior of a structural causal model."""

import functools
from collections.abc import Collection, Hashable, Sequence
from dataclasses import dataclass
from typing import Any

import networkx as nx
import numpy as np
import pandas as pd

from multiagentic import posteriors
from multiagentic.incentives.effects import Effect, Subgroup, average_effect
from multiagentic.incentives.fit_files import write_fit
from multiagentic.models import SCM
from multiagentic.models.arviz_data import arviz_data
from multiagentic.models.causal import fitted, graphs, identification, predictive_checks
from multiagentic.models.causal.counterfactuals import counterfactual_rows, in_order_of
from multiagentic.models.causal.g_computation import replicate
from multiagentic.models.causal.regimes import RegimeTest, regime_note
from multiagentic.models.causal.regressions import NodeRegressions, variable_names
from multiagentic.models.causal.scm import Intervention
from multiagentic.models.causal.variables import column_of, suggested_family
from multiagentic.solvers import InputError, arrays
from multiagentic.solvers.aliases import FilePath, InferenceData, PyMCModel
from multiagentic.solvers.arrays import Floats, Seed
from multiagentic.solvers.frames import accepts_polars
from multiagentic.solvers.results import warn
from multiagentic.solvers.threads import one_thread

_CHECKED = 200  # draws


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class SCMFit(posteriors.Posterior):
    """The posterior of a structural causal model, from `fit_scm`.

    Its ``summary`` has a row for each entry of each parameter, such as ``edge_weight``.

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
    _changes: tuple[RegimeTest, ...]
    _notes: tuple[str, ...]
    _seed: int
    _has_node_log_likelihoods: bool

    @property
    def graph(self) -> nx.DiGraph:
        """The ``nx.DiGraph`` that was fitted."""
        return self._regressions.graph

    @property
    def families(self) -> dict[Hashable, str]:
        """Each node's family, such as ``"normal"`` or ``"binary"``."""
        return {node: one.variable.kind for node, one in self._regressions.mechanisms.items()}

    @functools.cached_property
    def model(self) -> PyMCModel:
        """A ``pm.Model`` with an observed variable for each node."""
        from multiagentic.models.causal import pymc_models

        if None in self._priors.values():
            raise InputError("a file cannot hold your own priors, so this fit has no PyMC model")
        return pymc_models.generative(self._regressions, self._priors)

    @functools.cached_property
    def check(self) -> pd.DataFrame:
        """Posterior predictive p-values, with a row for each node and a column for each fault."""
        draws = self._some_draws(_CHECKED)
        with one_thread():
            return predictive_checks.predictive_check(
                self._regressions, draws, arrays.generator(self._seed)
            )

    @functools.cached_property
    def notes(self) -> tuple[str, ...]:
        """Rows left out, chains that have not converged, and faults that the checks find."""
        return tuple(self._notes_on(self.graph))

    def effect(
        self,
        cause: Hashable,
        outcome: Hashable,
        *,
        values: Sequence[object] | None = None,
        where: Subgroup | None = None,
        level: object = None,
        draws: int | None = None,
        rng: Seed = None,
    ) -> Effect:
        """Give the posterior of an average treatment effect, by the g-formula [1]_.

        In each draw, every row of the table is put under both values of the cause, with the same
        noise. An effect that the graph does not identify is an error.

        Parameters
        ----------
        cause, outcome : hashable
            The node that is set, and the one that responds.
        values : pair, optional
            The cause's value before and after. By default its two values, if it has just two, and
            otherwise (0, 1).
        where : mapping or callable, optional
            A subgroup, by columns that the cause does not affect: for each a value, a list of
            values or a test of the column; or else one test of the table. A test is a function that
            gives true or false for each row.
        level : object, optional
            A level of the outcome, for the effect on its probability and not on the mean.
        draws : int, optional
            How many draws to use. By default all, or for a large table 400 or more.
        rng : int or Generator, optional
            The source of randomness. By default the fit's seed, so that the answer is repeatable.

        Returns
        -------
        Effect
            Its ``mean``, ``interval`` and ``draws``.

        References
        ----------
        .. [1] Hernán and Robins, "Causal Inference: What If".

        Examples
        --------
        >>> from multiagentic import LinearSCM, fit_scm
        >>> scm = LinearSCM({("age", "dose"): 1, ("age", "pain"): 2, ("dose", "pain"): -1})
        >>> fit = fit_scm(scm.simulate(2000, rng=0), scm.graph, rng=0)
        >>> round(fit.effect("dose", "pain", values=(0, 1)).mean, 1)
        -1.0
        """
        count = None if draws is None else arrays.whole(draws, "draws", least=2)
        generator = arrays.generator(self._seed if rng is None else rng)
        with one_thread():
            found = average_effect(
                self._regressions,
                self._changes,
                self._some_draws,
                self._notes_on,
                cause=cause,
                outcome=outcome,
                values=values,
                where=where,
                level=level,
                draws=count,
                rng=generator,
            )
        return found.warn()

    @accepts_polars
    def counterfactual(
        self, rows: pd.DataFrame, *, do: Intervention, draw: int | None = None, rng: Seed = None
    ) -> pd.DataFrame:
        """Say what these same rows would have been, had some nodes been set.

        Each row keeps its own noise. A discrete node does not reveal its noise, so its value is one
        draw, and a warning says what that assumes.

        Parameters
        ----------
        rows : DataFrame
            Observations, with a column for each node that ``do`` affects, for its parents, and for
            the groups if the fit has them.
        do : mapping
            The value that each of these nodes is set to, or one for each row.
        draw : int, optional
            Which draw, counted through all chains. By default, the posterior mean.
        rng : int or Generator, optional
            The source of randomness, for discrete nodes.

        Returns
        -------
        DataFrame
            A copy of ``rows`` with the new values. One that depends on a gap is missing.
        """
        specification = self._regressions.specification
        do = in_order_of(rows, graphs.by_node(do, self.graph, "do"))
        for cause in do:
            unset = specification.graph.subgraph({cause} | set(self.graph).difference(do))
            for outcome in nx.descendants(unset, cause):
                identification.require_identified(self._regressions, cause, outcome, unset)
        generator = arrays.generator(rng)
        if not specification.group_names:
            found, notes = counterfactual_rows(self.scm(draw=draw), rows, do, generator)
            warn(*notes)
            return found
        codes, groups = pd.factorize(
            column_of(rows, specification.group_column, "rows"), use_na_sentinel=False
        )
        for node, given in do.items():
            if np.ndim(given) and np.shape(given) != (len(rows),):
                raise InputError(f"do[{node!r}] must give one value, or one for each row")
        parts, assumed = [], []
        for code, group in enumerate(groups):
            own = {n: np.asarray(v)[codes == code] if np.ndim(v) else v for n, v in do.items()}
            model = self.scm(draw=draw, group=group)
            part, notes = counterfactual_rows(model, rows[codes == code], own, generator)
            parts.append(part)
            assumed += notes
        warn(*dict.fromkeys(assumed))
        return pd.concat(parts or [rows]).iloc[np.argsort(np.argsort(codes, kind="stable"))]

    def save(self, path: FilePath) -> None:
        """Save the draws, the model and the table's columns, for `load_fit`.

        Parameters
        ----------
        path : str or path
            A netCDF file, which ``az.from_netcdf`` can read too.
        """
        write_fit(vars(self), path)

    def scm(self, *, draw: int | None = None, group: object = None) -> SCM:
        """Give one model from the posterior.

        Parameters
        ----------
        draw : int, optional
            Which draw, counted through all chains. By default, the posterior mean.
        group : object, optional
            Which group, if the fit has them. By default a typical one, with no deviations.

        Returns
        -------
        SCM
            A `LinearSCM` if it is one, else an `AdditiveSCM` if every node is normal.
        """
        if draw is not None and arrays.whole(draw, "draw", least=0) >= len(self._draws):
            raise InputError(f"there are only {len(self._draws)} draws")
        parameters = self._draws.mean(axis=0) if draw is None else self._draws[int(draw)]
        position = None if group is None else self._regressions.specification.group_position(group)
        return fitted.as_scm(self._regressions, parameters, self.reward, position)

    @accepts_polars
    def simulate(
        self,
        *,
        do: Intervention | None = None,
        shift: graphs.NumbersByNode | None = None,
        draws: int = 200,
        rng: Seed = None,
    ) -> InferenceData:
        """Draw tables from the posterior predictive distribution, under any interventions.

        With no intervention, the tables repeat the experiments of the fitted one.

        Parameters
        ----------
        do : mapping, optional
            Hard interventions: the value that each of these nodes is set to.
        shift : mapping, optional
            Soft interventions: the number that is added to each of these normal nodes.
        draws : int, default 200
            About how many tables to draw.
        rng : int or Generator, optional
            The source of randomness.

        Returns
        -------
        InferenceData
            Its ``posterior_predictive`` has a variable for each node that is not set. Text is
            numbered from 0, in the order of its levels.
        """
        import xarray

        from multiagentic.incentives.inference_data import sample_coords

        regressions = self._regressions
        set_values = {}
        for node, given in graphs.by_node(do, self.graph, "do").items():
            number = regressions.specification.variables[node].encode(given, f"do[{node!r}]")
            if len(number) != 1 or np.isnan(number[0]):
                raise InputError(f"do[{node!r}] must be one value")
            set_values[node] = number[0]
        shift = graphs.numbers_by_node(shift, self.graph, "shift")
        fitted.require_shiftable(regressions, shift)
        step = max(1, len(self._draws) // arrays.whole(draws, "draws"))
        chains = self.data["posterior"].sizes["chain"]
        thinned = self._draws.reshape(chains, -1, self._draws.shape[1])[:, ::step]
        posteriors.require_room(thinned[..., 0].size * regressions.values.size)
        state = replicate(
            regressions,
            thinned.reshape(-1, thinned.shape[2]),
            set_values,
            shift,
            arrays.generator(rng),
        )
        names = {n: name for n, name in variable_names(regressions).items() if n not in set_values}
        drawn = {
            name: (("chain", "draw", "row"), state[node].reshape(*thinned.shape[:2], -1))
            for node, name in names.items()
        }
        observed = {name: ("row", regressions.state[node]) for node, name in names.items()}
        coords = {"row": np.arange(regressions.row_count)}
        return arviz_data(
            posterior_predictive=xarray.Dataset(drawn, sample_coords(thinned.shape) | coords),
            observed_data=xarray.Dataset(observed, coords),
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
        text = f"Posterior edge weights, from {self._sample_description}."
        if self._regressions.is_additive:
            return text
        return f"{text} Those into a discrete node are log odds or, for a count, log rates."

    def __getstate__(self) -> dict[str, Any]:
        """A ``pm.Model`` cannot be pickled, and is made again on demand."""
        return {name: value for name, value in vars(self).items() if name != "model"}

    def _summarize(self) -> pd.DataFrame:
        table = self._regressions.parameters
        parts = {}
        for name, slots in table.slots.items():
            labels = [table.labels[slot] for slot in slots.ravel()]
            if slots.ndim == 2:
                labels = [f"{label} {k % slots.shape[1]}" for k, label in enumerate(labels)]
            parts[name] = posteriors.summarize(self.data, name, labels)
        return pd.concat(parts, names=["parameter", "of"])

    def _details(self) -> dict[str, Any]:
        names = self._regressions.parameters.slots
        return {
            "rows": self._regressions.row_count,
            "families": self.families,
            "parameters": {name: dict(self.summary.loc[name].items()) for name in names},
            "check": dict(self.check.items()),
        }

    def _notes_on(self, nodes: Collection[Hashable]) -> list[str]:
        """The notes on the whole fit, and on the mechanisms of ``nodes``."""
        regressions = self._regressions
        notes = [*self._notes, *self._family_notes(nodes)]
        notes += posteriors.convergence_notes(self.data, self.summary)
        notes += [regime_note(test, self.graph) for test in self._changes if test.node in nodes]
        confounded = identification.identification_notes(regressions, self._draws)
        notes += [note for (_, effect), note in confounded.items() if effect in nodes]
        for fault, meaning in predictive_checks.FAULTS.items():
            found = [
                str(node) for node in self.check.index[self.check[fault] == 0] if node in nodes
            ]
            if found:
                listed = ", ".join(found[:8])
                if len(found) > 8:
                    listed += f" and {len(found) - 8} more"
                notes.append(f"The predictive check finds {meaning} at {listed}.")
        return notes

    def _family_notes(self, nodes: Collection[Hashable]) -> list[str]:
        regressions = self._regressions
        suited = []
        for node in regressions.specification.defaulted:
            if node in nodes:
                kind = suggested_family(regressions.state[node][regressions.mechanisms[node].rows])
                if kind != "normal":
                    suited.append(f"{node} ({kind})")
        if not suited:
            return []
        return [
            f"Fitted as normal, though another family suits better: {graphs.abridged(suited, 12)}. "
            "Simulated values can be impossible; give families='auto' (--family auto)."
        ]

    @property
    def _sample_description(self) -> str:
        is_intervened = self._regressions.is_intervened
        experiments = is_intervened.any(axis=0).sum()
        return f"{is_intervened.shape[1]:,} rows, of which {experiments:,} intervene on a node"

    @functools.cached_property
    def _draws(self) -> Floats:
        from multiagentic.incentives.inference_data import slot_draws

        return slot_draws(self._regressions, self.data["posterior"])

    def _some_draws(self, count: int) -> Floats:
        return self._draws[self._thinned(count)]

    def _thinned(self, count: int) -> list[int]:
        """The positions of up to ``count`` draws, spread over all chains."""
        total = len(self._draws)
        return [k * total // min(count, total) for k in range(min(count, total))]
