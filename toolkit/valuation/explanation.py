"""Share one prediction among its features."""

from collections.abc import Callable, Hashable
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from scipy import sparse

from multiagentic import plots
from multiagentic.credit import Allocation, LeastCore, least_core, sampled_least_core, shapley
from multiagentic.credit.conversion import player_index
from multiagentic.credit.distributions import require_room
from multiagentic.models import Game
from multiagentic.plots import AxesLike
from multiagentic.solvers import Certificate, InputError, arrays, registry
from multiagentic.solvers.aliases import ColumnLike, Estimator, Name, TableLike
from multiagentic.solvers.arrays import Floats
from multiagentic.solvers.frames import accepts_polars
from multiagentic.solvers.results import Json, Result
from multiagentic.valuation.api import Groups
from multiagentic.valuation.data import as_feature_matrix, assign_players, take
from multiagentic.valuation.estimators import require_budget
from multiagentic.valuation.fitting import describe_error, has_class_margins
from multiagentic.valuation.methods import TITLES
from multiagentic.valuation.prediction_game import PredictionGame
from multiagentic.valuation.ranking import ranked_table

if TYPE_CHECKING:
    from matplotlib.figure import Figure

DEFAULT_BUDGET = 4096  # every coalition of 12 features
MAX_PREDICTIONS = 10**9


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Explanation(Result):
    """Each feature's part in one prediction, as ``explain`` returns it.

    Attributes
    ----------
    method : str
        ``shapley`` or ``least-core``.
    payoffs : Series
        In column order. They add up to ``prediction - base_value``.
    stderr : Series or None
        The standard errors of a sampled Shapley value, for this background.
    output : str
        What was explained, such as the probability of a class.
    prediction, base_value : float
        That output for the row, and its mean over the background.
    exact : bool
        Whether every coalition was scored.
    predictions : int
        The number of rows that the model was given.
    allocation : Allocation or None
        The solution of the game, with a least core's ``subsidy``. None for a sampled Shapley value.
    notes : tuple of str
        Reasons for care.
    """

    method: str
    payoffs: pd.Series
    stderr: pd.Series | None
    output: str
    prediction: float
    base_value: float
    exact: bool
    predictions: int
    allocation: Allocation | None
    notes: tuple[str, ...] = field()

    @property
    def table(self) -> pd.DataFrame:
        """Each ``player`` from the best paid down, with ``rank``, ``payoff`` and any ``stderr``."""
        return ranked_table(self.payoffs, self.stderr)

    def certificate(self) -> Certificate:
        """Check a least core, or an exact Shapley value, against the coalitions that were scored.

        Returns
        -------
        Certificate
            What was checked. An estimate has nothing to check, so its certificate is false.
        """
        if self.allocation is None:
            return Certificate(False, "nothing", "a sampled value has no certificate; see stderr")
        return self.allocation.certificate()

    def verify(self) -> bool:
        """Check the arithmetic, as ``certificate`` does.

        Returns
        -------
        bool
            Whether the check passed. It says nothing of whether the model is right.
        """
        return bool(self.certificate())

    def plot(self, *, ax: "AxesLike | None" = None) -> "Figure":
        """Plot the ranked payoffs, with two standard errors on each side.

        Parameters
        ----------
        ax : Axes, optional
            Where to draw; by default, a new figure.

        Returns
        -------
        Figure
            The figure that holds the plot.
        """
        figure, (axes,) = plots.figure(size=(6.4, plots.height(len(self.payoffs))), ax=ax)
        errors = None if self.stderr is None else 2 * self.stderr.to_numpy()
        title = TITLES[self.method]
        plots.bars(axes, self.payoffs.index, {title: self.payoffs.to_numpy()}, errors=errors)
        change = f"from {self.base_value:.3g} to {self.prediction:.3g}"
        axes.set_title(f"{title}\n{plots.plain(self.output, longest=44)}, {change}")
        return figure

    def describe(self) -> str:
        """Say what was explained, and what the payoffs mean.

        Returns
        -------
        str
            A few plain sentences.
        """
        how = "Estimated from random orders of the features."
        if self.allocation is not None:
            how = self.allocation.describe()
        return (
            f"{TITLES[self.method]} of the {self.output}, which is {self.prediction:.4g} for this "
            f"row and {self.base_value:.4g} on average over the background. {how} The payoffs "
            "describe the model, also on mixed rows unlike any real one, and are not causes in the "
            "world."
        )

    def overview(self) -> pd.DataFrame:
        """Give the payoffs from the best paid down.

        Returns
        -------
        DataFrame
            ``table`` without its ranks.
        """
        return self.table.drop(columns="rank")

    def _details(self) -> Json:
        return {
            "method": self.method,
            "payoffs": self.payoffs,
            "stderr": self.stderr,
            "output": self.output,
            "prediction": self.prediction,
            "base_value": self.base_value,
            "subsidy": self.allocation.subsidy if isinstance(self.allocation, LeastCore) else None,
            "exact": self.exact,
            "predictions": self.predictions,
            "certificate": None if self.allocation is None else self.certificate(),
        }


@accepts_polars
def explain(
    model: "Estimator | Callable[..., object]",
    row: "ColumnLike | TableLike",
    background: TableLike,
    *,
    method: str = "shapley",
    output: Name | None = None,
    groups: Groups = None,
    budget: int | None = None,
    rng: arrays.Seed = None,
    solver: str | None = None,
) -> Explanation:
    """Share one row's prediction among its features, against some background rows.

    A coalition of features is worth the model's mean output when those features keep the row's
    values and the others take each background row's: the interventional game of [1]_.

    Parameters
    ----------
    model : fitted estimator or callable
        Anything with ``predict_proba``, ``decision_function`` or ``predict``, the first of which is
        used; or a function from a table of rows to their outputs.
    row : array-like, Series or one-row table
        The row to explain. A Series or a frame is matched to the background's columns by name.
    background : array-like
        The rows to compare with, such as a hundred of the training rows. The cost grows with them.
    method : str, default "shapley"
        Or ``least-core``.
    output : label or int, optional
        The class to explain, by default the predicted one; or the position among several outputs.
    groups : array-like or mapping, optional
        A name for each column, or a mapping from a name to its columns, which then play as one.
    budget : int, optional
        The most coalitions to score for each background row. If it covers them all, the answer is
        exact. The default is 4,096, which covers 12 players, or ten a player if that is more.
    rng : int or Generator, optional
        The source of randomness.
    solver : str, optional
        The solver of the least core's linear program.

    Returns
    -------
    Explanation
        Each feature's payoff. They add up to the ``prediction`` less the ``base_value``.

    References
    ----------
    .. [1] Lundberg et al., *From local explanations to global understanding with explainable AI for
       trees*.

    Examples
    --------
    >>> found = explain(lambda X: X[:, 0] * X[:, 1] + X[:, 2], [2, 3, 1], [[0, 0, 0]])
    >>> found.payoffs.round(6).tolist(), found.prediction, found.exact
    ([3.0, 3.0, 1.0], 7.0, True)
    """
    arrays.choice(method, "method", ("shapley", "least-core"))
    registry.require("lp", solver)
    generator = arrays.generator(rng)
    rows = _row_and_background(row, background)
    players, owner = assign_players(rows, groups, 1)
    n = len(players)
    budget = max(DEFAULT_BUDGET, 10 * n) if budget is None else arrays.whole(budget, "budget")
    budget = min(budget, 1 << n)
    exact = budget >= (1 << n) - 1
    _require_feasible(method, n, budget, exact, rows.shape[0] - 1)
    function, output_name = _chosen_output(model, take(rows, [0], 0), output)
    game = PredictionGame(function, rows, owner)
    index = player_index(players)
    allocation, stderr = None, None
    if method == "shapley" and not exact:
        payoffs, errors = game.sample_shapley(budget // (2 * (n - 1)), generator)
        stderr = pd.Series(errors, index, name="stderr")
    else:
        allocation = _solve(game, players, method, None if exact else budget, generator, solver)
        payoffs = allocation.payoffs.to_numpy()
    return Explanation(
        method=method,
        payoffs=pd.Series(payoffs, index, name="payoff"),
        stderr=stderr,
        output=output_name,
        prediction=game.prediction,
        base_value=game.base_value,
        exact=exact,
        predictions=game.predictions,
        allocation=allocation,
        notes=() if allocation is None else allocation.notes,
    )


def _require_feasible(method: str, n: int, budget: int, exact: bool, background_size: int) -> None:
    if not exact:
        least = min(4 * (n - 1) if method == "shapley" else 10, (1 << n) - 1)
        require_budget(budget, least, method, n)
    require_room(budget, n)
    if budget * background_size > MAX_PREDICTIONS:
        raise InputError(
            f"{budget:,} coalitions for each of {background_size:,} background rows are past the "
            f"limit of {MAX_PREDICTIONS:,} predictions; a sample of a hundred rows usually serves"
        )


def _solve(
    game: PredictionGame,
    players: tuple[Hashable, ...],
    method: str,
    budget: int | None,
    rng: np.random.Generator,
    solver: str | None,
) -> Allocation:
    if budget is None:
        table = Game.from_values(game.table(), players=players)
        return shapley(table) if method == "shapley" else least_core(table, solver=solver)
    holdout = min(budget // 10, 1000)
    return sampled_least_core(
        Game.from_function(game.values, players, vectorized=True),
        samples=budget - holdout - 1,
        holdout=holdout,
        search=0,  # which would make calls past the budget
        rng=rng,
        solver=solver,
    )


def _row_and_background(row: Any, background: Any) -> Any:
    """One table in the background's form, with the row first."""
    background = as_feature_matrix(background)
    if background.ndim != 2 or 0 in background.shape:
        raise InputError(f"the background needs rows and columns, not the shape {background.shape}")
    if isinstance(background, pd.DataFrame):
        return _frame_with_row(row, background)
    row = _one_row(row.toarray() if sparse.issparse(row) else row, background.shape[1])
    if background.dtype.kind in "iufb":
        numbers = arrays.floats(row, "the row", finite=False)
        is_whole = bool((numbers % 1 == 0).all())
        kind = background.dtype if background.dtype.kind == "f" else np.int64 if is_whole else float
        row = numbers.astype(kind)
    if sparse.issparse(background):
        return sparse.vstack([type(background)(row[None]), background], format="csr")
    return np.vstack([row, background])


def _frame_with_row(row: Any, background: pd.DataFrame) -> pd.DataFrame:
    """The background's types are kept, since a model may tell categories by their codes."""
    names = arrays.names(background.columns, "the background")
    if isinstance(row, pd.DataFrame) and len(row) == 1:
        row = row.astype(object).iloc[0]
    values = _one_row(arrays.by_label(row, names, "the row"), len(names))
    columns = {}
    for value, (name, column) in zip(values, background.items(), strict=True):
        joined = pd.Series([value, *column], dtype=object)
        kind = column.dtype
        if isinstance(kind, pd.CategoricalDtype):
            if not pd.isna(value) and value not in kind.categories:
                raise InputError(f"the row's {value!r} is not among the categories of {name!r}")
        elif kind.kind in "iufb":
            number = arrays.floats(np.nan if pd.isna(value) else value, str(name), finite=False)
            if kind.kind != "f" and not _can_hold(kind, float(number)):
                kind = np.dtype(float)
            joined.iloc[0] = float(number) if kind.kind == "f" else int(number)
        columns[name] = joined.where(joined.notna(), np.nan).astype(kind)
    return pd.DataFrame(columns)


def _can_hold(kind: Any, number: float) -> bool:
    if kind.kind == "b":
        return number in (0, 1)
    limits = np.iinfo(getattr(kind, "numpy_dtype", kind))
    return number.is_integer() and limits.min <= number <= limits.max


def _one_row(row: Any, width: int) -> Any:
    values = np.asarray(row, dtype=object)
    if values.shape not in ((width,), (1, width)):
        raise InputError(f"expected one row of {width:,} features, not the shape {values.shape}")
    return values.reshape(width)


def _chosen_output(model: Any, row: Any, output: Any) -> tuple[Callable[[Any], Floats], str]:
    """A function from rows to one number each, and what that number is."""
    has_margins = not isinstance(model, type) and has_class_margins(model)
    margins = ["decision_function"] if has_margins else []
    names = "predict_proba", *margins, "predict", "__call__"
    method = next((name for name in names if hasattr(model, name)), None)
    if method is None or isinstance(model, type):
        raise InputError(f"expected a fitted model or a function of rows, not {model!r}")

    def call(rows: Any) -> Any:
        try:
            return np.asarray(getattr(model, method)(rows)).reshape(rows.shape[0], -1)
        except MemoryError:
            raise
        except Exception as error:  # the user's code may raise anything
            raise InputError(f"the model fails on these rows: {describe_error(error)}") from error

    (own,) = call(row)
    classes = np.asarray(getattr(model, "classes_", [])).tolist()
    if output is not None and classes and output not in classes:
        raise InputError(f"output must be one of the classes {classes}, not {output!r}")
    if method in ("predict", "__call__") and (classes or own.dtype.kind not in "iufb"):
        label = own.tolist()[0] if output is None else output
        return lambda rows: (call(rows)[:, 0] == label).astype(float), f"vote for {label!r}"
    measure = {"predict_proba": "probability", "decision_function": "margin"}.get(method)
    if measure and len(own) == 1 and len(classes) == 2:  # it is that of the second class
        label = classes[int(own[0] > 0)] if output is None else output
        sign = 1.0 if label == classes[1] else -1.0
        return lambda rows: sign * call(rows)[:, 0].astype(float), f"{measure} of {label!r}"
    labels = classes or list(range(len(own)))
    if len(labels) != len(own):
        raise InputError(f"the model gives {len(own)} outputs for {len(labels)} classes")
    if output is None and (measure or len(own) == 1):
        output = labels[int(own.argmax())]
    if output not in labels:
        raise InputError(f"the model has {len(own)} outputs; choose one with output=0, 1, …")
    column = labels.index(output)
    name = f"{measure or 'output'} of {output!r}" if len(own) > 1 else "prediction"
    return lambda rows: call(rows)[:, column].astype(float), name
