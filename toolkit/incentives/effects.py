"""The posterior of an average causal effect."""

from collections.abc import Callable, Collection, Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, TypeAlias

import networkx as nx
import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy import stats

from multiagentic import plots
from multiagentic.models.causal import graphs, identification
from multiagentic.models.causal.g_computation import GComputation
from multiagentic.models.causal.regimes import RegimeTest
from multiagentic.models.causal.regressions import NodeRegressions
from multiagentic.models.causal.variables import NodeVariable
from multiagentic.solvers import InputError
from multiagentic.solvers.arrays import Bools, Floats, Ints
from multiagentic.solvers.results import Result

if TYPE_CHECKING:
    from matplotlib.figure import Figure

# By column a value, a list of values or a function of the column; or a function of the table.
Subgroup: TypeAlias = Mapping[Hashable, object] | Callable[[pd.DataFrame], ArrayLike]

_MOST_ROWS = 50_000
_MOST_CELLS = 10**7  # draws × simulated rows, unless that leaves too few draws
_FEWEST_DRAWS = 400
_RARE = 0.01  # a row's chance of a value of the cause


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Effect(Result):
    """The posterior of an average treatment effect, from `SCMFit.effect`.

    Attributes
    ----------
    cause, outcome : hashable
        The node that is set, and the one that responds.
    values : tuple
        The two values of the cause. The effect is that of the second, against the first.
    level : object
        If not None, the effect is on the probability of this level of the outcome.
    mean : float
        The effect's posterior mean.
    interval : (float, float)
        Its 95% credible interval.
    draws : array
        The effect in each draw that was used.
    rows : int
        How many rows it is an average over.
    notes : tuple of str
        Reasons to doubt it.
    """

    cause: Hashable
    outcome: Hashable
    values: tuple[object, object]
    level: object
    mean: float
    interval: tuple[float, float]
    draws: Floats
    rows: int
    notes: tuple[str, ...]
    _outcomes: Floats
    _population: str
    _assumption: str

    @property
    def table(self) -> pd.DataFrame:
        """The mean outcome under each value, and their difference, with 95% intervals."""
        draws = np.column_stack([self._outcomes, self.draws])
        low, high = np.quantile(draws, [0.025, 0.975], axis=0)
        names = [*(f"{self.cause} set to {value}" for value in self.values), "effect"]
        return pd.DataFrame({"of": names, "mean": draws.mean(axis=0), "low": low, "high": high})

    def plot(self, *, ax: "plots.AxesLike | None" = None) -> "Figure":
        """Draw the effect's posterior, with its mean and 95% interval.

        Parameters
        ----------
        ax : Axes, optional
            Where to draw. By default, a new figure.

        Returns
        -------
        Figure
            The figure that was drawn on.
        """
        drawing, (axes,) = plots.figure(size=(5.6, 3.6), ax=ax)
        low, high = self.interval
        margin = (high - low) / 2 or 1.0
        axes.hist(self.draws, bins=50, range=(low - margin, high + margin), density=True, alpha=0.5)
        axes.plot(self.interval, [0, 0], color="black", linewidth=3, clip_on=False, zorder=3)
        axes.plot(self.mean, 0, "o", color="black", markersize=8, clip_on=False, zorder=3)
        axes.axvline(0, color=plots.COLOURS[-1], linewidth=0.8, linestyle=":")
        first, second = map(plots.plain, self.values)
        axes.set(
            title=f"{plots.plain(self.cause)} from {first} to {second}\n{self._figures}",
            xlabel=f"change in {plots.plain(self._measure, longest=60)}",
            ylabel="posterior density",
            yticks=[],
        )
        return drawing

    def overview(self) -> pd.DataFrame:
        return self.table.map(lambda cell: cell if isinstance(cell, str) else float(f"{cell:.4g}"))

    def describe(self) -> str:
        first, second = self.values
        return (
            f"Setting {self.cause} to {second} rather than {first} changes {self._measure} by "
            f"{self._figures}, on average over {self._population}.\n{self._assumption}"
        )

    def _details(self) -> dict[str, Any]:
        return {
            "cause": self.cause,
            "outcome": self.outcome,
            "values": self.values,
            "level": self.level,
            "mean": self.mean,
            "interval": self.interval,
            "means": self.table.iloc[:2],
            "rows": self.rows,
            "draws": len(self.draws),
            "assumes": self._assumption,
        }

    @property
    def _measure(self) -> str:
        if self.level is None:
            return f"the mean of {self.outcome}"
        return f"the probability that {self.outcome} is {self.level}"

    @property
    def _figures(self) -> str:
        return f"{self.mean:.3g} (95% interval {self.interval[0]:.3g} to {self.interval[1]:.3g})"


def average_effect(
    regressions: NodeRegressions,
    changes: Sequence[RegimeTest],
    thinned: Callable[[int], Floats],
    notes_on: Callable[[Collection[Hashable]], list[str]],
    *,
    cause: Hashable,
    outcome: Hashable,
    values: Sequence[Any] | None,
    where: Subgroup | None,
    level: Any,
    draws: int | None,
    rng: np.random.Generator,
) -> Effect:
    """``thinned`` gives up to so many draws, and ``notes_on`` the fit's notes on some nodes."""
    graphs.require_nodes([cause, outcome], regressions.graph, "the effect")
    if cause == outcome:
        raise InputError("the cause and the outcome must be two nodes")
    identification.require_identified(regressions, cause, outcome, regressions.specification.graph)
    variables = regressions.specification.variables
    labels, numbers = _contrast(variables[cause], regressions.state[cause], values)
    level, level_number = _level(variables[outcome], level)
    computation = GComputation(regressions, cause, outcome, level_number)
    rows = np.flatnonzero(computation.population & _subgroup(regressions, cause, where))
    if not len(rows):
        raise InputError("no row is in that subgroup")
    if len(rows) > _MOST_ROWS:
        rows = rng.choice(rows, _MOST_ROWS, replace=False)
    population = f"{len(rows):,} rows" if where is None else f"a subgroup of {len(rows):,} rows"
    is_grouped = bool(regressions.specification.group_names)
    in_own_groups = isinstance(where, Mapping) and regressions.specification.group_column in where
    if is_grouped:
        population += ", in their own groups" if in_own_groups else " and over new groups"
    count = draws or max(_FEWEST_DRAWS, _MOST_CELLS // (len(rows) * computation.copies(len(rows))))
    used = thinned(count)
    outcomes = computation.means(used, numbers, rows, in_own_groups, rng)
    effects = outcomes[:, 1] - outcomes[:, 0]
    notes = notes_on(computation.affected)
    notes += _randomized_notes(changes, computation, numbers)
    notes += _support_notes(regressions, cause, labels, numbers, rows, used.mean(axis=0))
    if not nx.has_path(regressions.graph, cause, outcome):
        notes = [f"The graph has no path from {cause} to {outcome}, so it assumes no effect."]
    assumption = _assumption(regressions, computation)
    has_products = any(regressions.mechanisms[node].products for node in computation.affected)
    if where is not None and not has_products and not in_own_groups:
        assumption += (
            " With no interactions, each weight is taken to be the same in this subgroup as "
            "elsewhere; to let it differ, give interactions=True (--interactions)."
        )
    low, high = np.quantile(effects, [0.025, 0.975])
    return Effect(
        cause=cause,
        outcome=outcome,
        values=labels,
        level=level,
        mean=float(effects.mean()),
        interval=(float(low), float(high)),
        draws=effects,
        rows=len(rows),
        notes=tuple(notes),
        _outcomes=outcomes,
        _population=population,
        _assumption=assumption,
    )


def _contrast(variable: NodeVariable, column: Floats, values: Any) -> tuple[Any, list[float]]:
    """The cause's two values, as labels and as numbers."""
    if values is None:
        if len(variable.levels) > 2:
            levels = graphs.abridged(variable.levels, 12)
            raise InputError(f"give the two values of {variable.node!r} to compare, from {levels}")
        distinct = np.unique(column[~np.isnan(column)]).tolist()
        values = variable.levels or (distinct if len(distinct) == 2 else (0, 1))
    if np.ndim(np.array(values, dtype=object)) != 1 or len(values) != 2:
        raise InputError(f"values must be two values of {variable.node!r}, not {values!r}")
    numbers = variable.encode(np.array(values, dtype=object), "values")
    if np.isnan(numbers).any():
        raise InputError(f"values must be two values of {variable.node!r}, not {values!r}")
    labels = [_label(variable, number) for number in numbers.tolist()]
    return tuple(labels), numbers.tolist()


def _label(variable: NodeVariable, number: float) -> Any:
    if variable.is_text:
        return variable.levels[int(number)]
    return int(number) if number.is_integer() and abs(number) < 1e15 else number


def _level(variable: NodeVariable, level: Any) -> tuple[Any, float | None]:
    """The outcome's level whose probability is wanted, as a label and as a number."""
    if level is None and variable.kind == "binary":
        level = variable.levels[1]
    if level is None:
        if variable.is_text or variable.kind == "categorical":
            levels = graphs.abridged(variable.levels, 12)
            raise InputError(f"{variable.node!r} has no mean; give a level, from {levels}")
        return None, None
    if not variable.levels:
        raise InputError(f"the {variable.kind} node {variable.node!r} has no levels")
    number = float(variable.encode(level, "level")[0])
    if np.isnan(number):
        raise InputError(f"level must be a level of {variable.node!r}, not {level!r}")
    return _label(variable, number), number


def _subgroup(regressions: NodeRegressions, cause: Hashable, where: Subgroup | None) -> Bools:
    is_chosen = np.ones(regressions.row_count, dtype=bool)
    if where is None:
        return is_chosen
    specification = regressions.specification
    affected = nx.descendants(specification.graph, cause)
    variables = {n: one for n, one in specification.variables.items() if n not in affected}
    table = pd.DataFrame({n: one.decode(regressions.state[n]) for n, one in variables.items()})
    if specification.group_names:
        names = pd.Series(specification.group_names)
        table[specification.group_column] = names.to_numpy()[regressions.groups]
    if not callable(where) and not isinstance(where, Mapping):
        raise InputError("where must map columns to values, or be a function of a DataFrame")
    try:
        if callable(where):
            return _as_mask(where(table), len(table))
        for name, wanted in where.items():
            column = table[name]
            listed = [wanted]
            if isinstance(wanted, Iterable) and not isinstance(wanted, str):
                listed = list(wanted)
            if isinstance(wanted, pd.Series | np.ndarray) and len(wanted) == len(table):
                raise InputError(f"where[{name!r}] needs values or a function, not a whole column")
            if callable(wanted):
                is_chosen &= _as_mask(wanted(column), len(table))
            elif name in variables:
                numbers = variables[name].encode(np.array(listed, dtype=object), "where")
                is_chosen &= np.isin(regressions.state[name], numbers)
            else:
                is_chosen &= np.isin(
                    regressions.groups, list(map(specification.group_position, listed))
                )
    except (KeyError, AttributeError) as error:
        if isinstance(error, AttributeError) and error.obj is not table:
            raise
        used = repr(error.name) if isinstance(error, AttributeError) else str(error)
        raise InputError(
            f"a subgroup cannot use {used}, only columns that {cause!r} does not affect: "
            f"{graphs.abridged(table.columns, 20)}"
        ) from None
    return is_chosen


def _as_mask(found: Any, rows: int) -> Bools:
    mask = np.asarray(found)
    if mask.dtype != bool or mask.shape != (rows,):
        raise InputError("a function in where must give true or false for each row")
    return mask


def _assumption(regressions: NodeRegressions, computation: GComputation) -> str:
    hidden = "no other hidden cause" if regressions.hidden else "no hidden cause"
    text = (
        f"This assumes that the graph is right, with {hidden}, and that the mechanisms have the "
        "fitted form. Observations alone cannot confirm the graph."
    )
    for (first, second), found in identification.instruments(regressions).items():
        if first == computation.cause and second in computation.affected:
            text += (
                f" The instruments ({graphs.abridged(found, 5)}) must reach {second} only through "
                f"{first}, whose effect must not vary with the hidden cause."
            )
    return text


def _randomized_notes(
    changes: Sequence[RegimeTest], computation: GComputation, numbers: list[float]
) -> list[str]:
    """If the model fails where the cause was set, what those rows say without it."""
    regressions = computation.regressions
    cause, outcome = computation.cause, computation.outcome
    if not any(
        test.intervened == cause and test.node in computation.affected and not test.weights
        for test in changes
    ):
        return []
    x, y = regressions.state[cause], regressions.state[outcome]
    is_set = regressions.is_intervened[regressions.position[cause]]
    is_used = is_set & (regressions.is_intervened.sum(axis=0) == 1) & ~np.isnan(x + y)
    if regressions.specification.variables[cause].has_indicators:
        is_used &= np.isin(x, numbers)
    if is_used.sum() < 3 or not np.ptp(x[is_used]):
        return []
    response = y if computation.level is None else 1.0 * (y == computation.level)
    line = stats.linregress(x[is_used], response[is_used])
    estimate = line.slope * (numbers[1] - numbers[0])
    margin = stats.t.isf(0.025, is_used.sum() - 2) * line.stderr * abs(numbers[1] - numbers[0])
    return [
        f"By least squares on all {is_used.sum():,} rows that intervene on {cause} alone, the "
        f"effect is {estimate:.3g} ({estimate - margin:.3g} to {estimate + margin:.3g}). Prefer "
        "that if they were randomized."
    ]


def _support_notes(
    regressions: NodeRegressions,
    cause: Hashable,
    labels: Sequence[Any],
    numbers: list[float],
    rows: Ints,
    draw: Floats,
) -> list[str]:
    """Where the answer is an extrapolation."""
    low, high = np.nanmin(regressions.state[cause]), np.nanmax(regressions.state[cause])
    if not low <= min(numbers) <= max(numbers) <= high:
        return [
            f"{cause} runs from {low:.4g} to {high:.4g} in the rows, so comparing {labels[1]} with "
            f"{labels[0]} extrapolates; give values within that range."
        ]
    mechanism = regressions.mechanisms[cause]
    rows = rows[mechanism.rows[rows]]
    is_ever_set = regressions.is_intervened[regressions.position[cause]].any()
    if not mechanism.variable.levels or not mechanism.terms or is_ever_set or not len(rows):
        return []
    arguments = regressions.conditional(cause, draw[None], rows)
    codes = (mechanism.family.codes(np.full(len(rows), number)) for number in numbers)
    chances = np.exp([mechanism.family.log_density(y, *arguments)[0] for y in codes])
    share = np.mean(chances.min(axis=0) < _RARE)
    if share < 0.1:
        return []
    return [
        f"Overlap is poor: {share:.0%} of the rows had under a {_RARE:.0%} chance of one of these "
        f"values of {cause}, so their effect rests on the mechanisms' form."
    ]
