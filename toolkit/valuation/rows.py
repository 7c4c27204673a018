"""The value of every row, with no test set."""

from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from multiagentic import parallel, plots
from multiagentic.plots import AxesLike
from multiagentic.solvers import arrays
from multiagentic.solvers.aliases import ColumnLike, Estimator, TableLike
from multiagentic.solvers.frames import accepts_polars
from multiagentic.solvers.results import Json, Result
from multiagentic.valuation import out_of_fold
from multiagentic.valuation.data import TrainingSet
from multiagentic.valuation.fitting import Fitter
from multiagentic.valuation.methods import TITLES, checked_time_limit
from multiagentic.valuation.ranking import ranked_table

if TYPE_CHECKING:
    from distributed import Client
    from matplotlib.figure import Figure


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class RowValuation(Result):
    """How well the other rows bear each row out, as ``value_rows`` returns it.

    Attributes
    ----------
    payoffs : Series
        In row order: the out-of-fold probability of the row's label, or minus its squared error.
        Low is harmful. They rank the rows, and are not shares of a total.
    stderr : Series or None
        The payoffs' standard errors over the choice of folds; None after one repeat. With ``r``
        repeats they have ``r - 1`` degrees of freedom.
    folds, repeats : int
        The size of the cross-validation that was run.
    notes : tuple of str
        The model's own warnings, and other reasons for care.
    """

    payoffs: pd.Series
    stderr: pd.Series | None
    folds: int
    repeats: int
    notes: tuple[str, ...] = field()
    _evidence: out_of_fold.OutOfFold

    @property
    def table(self) -> pd.DataFrame:
        """Each ``player`` from the best paid down, with ``rank``, ``payoff`` and any ``stderr``."""
        return ranked_table(self.payoffs, self.stderr)

    def suspects(self) -> pd.DataFrame:
        """Find the rows whose targets are likely wrong.

        With classes, confident learning [1]_ estimates how many labels are wrong, and the suspects
        are that many of the labels that the model disputes, ranked by their probability and by how
        often each class is mislabelled. With numbers, they are the rows whose residual is over 3.5
        robust standard deviations.

        Returns
        -------
        DataFrame
            Those rows, the likeliest first, with ``payoff``, ``label``, ``predicted`` and, for
            classes, the label's ``probability``.

        References
        ----------
        .. [1] Northcutt, Jiang and Chuang, *Confident learning: estimating uncertainty in dataset
           labels*.
        """
        return self._evidence.suspects(self.payoffs)

    def plot(self, *, ax: "AxesLike | None" = None) -> "Figure":
        """Plot the distribution of the payoffs, with the suspects marked.

        Parameters
        ----------
        ax : Axes, optional
            Where to draw; by default, a new figure.

        Returns
        -------
        Figure
            The figure that holds the plot.
        """
        figure, (axes,) = plots.figure(size=(6.4, 3.8), ax=ax)
        fitter = self._evidence.fitter
        edges = np.histogram_bin_edges(self.payoffs, bins=40)
        axes.hist(self.payoffs, edges, log=True, label="all rows")
        if fitter.data.y.ndim == 1:
            axes.hist(self.suspects()["payoff"], edges, label="suspects")
            axes.legend(frameon=False)
        measure = "probability of the row's label" if fitter.classifies else "minus squared error"
        axes.set(xlabel=f"payoff: {measure}", ylabel="rows", title=TITLES["out-of-fold"])
        return figure

    def describe(self) -> str:
        """Say what the payoffs mean.

        Returns
        -------
        str
            A few plain sentences.
        """
        return f"{TITLES['out-of-fold']}. {self._evidence.description}"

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
            "method": "out-of-fold",
            "payoffs": self.payoffs,
            "stderr": self.stderr,
            "folds": self.folds,
            "repeats": self.repeats,
        }


@accepts_polars
def value_rows(
    estimator: Estimator,
    X: TableLike,
    y: ColumnLike,
    *,
    folds: int = out_of_fold.FOLDS,
    repeats: int = out_of_fold.REPEATS,
    sample_weight: "ColumnLike | None" = None,
    time_limit: float | None = None,
    rng: arrays.Seed = None,
    jobs: int | None = None,
    cluster: "str | Client | None" = None,
    progress: bool = True,
) -> RowValuation:
    """Value every row by how well models that were fitted without it predict its target.

    This is the out-of-bag value of [1]_, from repeated cross-validation. It costs
    ``folds * repeats`` fits, however many rows there are.

    Parameters
    ----------
    estimator : scikit-learn estimator
        A classifier, a regressor, a pipeline, or any other object with ``fit`` and ``predict``.
    X, y : array-like
        All the rows, and their classes or numbers. ``X`` may be a frame, a sparse matrix or texts.
    folds : int, default 5
        Each model is fitted on all but one of so many parts of the rows.
    repeats : int, default 4
        How often the rows are dealt into folds anew.
    sample_weight : array-like, optional
        Each row's weight in the fits.
    time_limit : float, optional
        Seconds after which no further repeat begins.
    rng : int or Generator, optional
        The source of the folds, and of each unset ``random_state``.
    jobs : int, optional
        The number of local processes, or -1 for every core. By default, only this one.
    cluster : str or distributed.Client, optional
        A Dask scheduler to run on.
    progress : bool, default True
        Show a bar with the time left, if standard error is a terminal.

    Returns
    -------
    RowValuation
        ``payoffs`` in row order, where low is harmful; their ``stderr``; and ``suspects()``.

    References
    ----------
    .. [1] Kwon and Zou, *Data-OOB: out-of-bag estimate as a simple and efficient data value*.

    Examples
    --------
    >>> from sklearn.linear_model import LogisticRegression
    >>> X, y = [[x] for x in range(20)], ["low"] * 10 + ["high"] * 10
    >>> y[2] = "high"
    >>> found = value_rows(LogisticRegression(), X, y, rng=0)
    >>> int(found.payoffs.idxmin()), found.suspects()["predicted"].iloc[0]
    (2, 'low')
    """
    folds = arrays.whole(folds, "folds", least=2)
    repeats = arrays.whole(repeats, "repeats")
    time_limit = checked_time_limit(time_limit)
    jobs = parallel.worker_count(jobs)
    data = TrainingSet.checked(X, y, sample_weight)
    if data.y.dtype == object and data.y.ndim == 1:  # as in a slice of a table that has text too
        data = replace(data, y=pd.Series(data.y).infer_objects().to_numpy(copy=True))
    if rng is None or isinstance(rng, np.random.Generator):
        rng = int(arrays.generator(rng).integers(2**63))
    found = out_of_fold.cross_validate(
        Fitter(estimator, data, arrays.whole(rng, "the seed", least=0)),
        folds=folds,
        repeats=repeats,
        time_limit=time_limit,
        jobs=jobs,
        cluster=cluster,
        progress=progress,
    )
    index = pd.RangeIndex(len(data.y), name="player")
    if isinstance(X, pd.DataFrame | pd.Series) and X.index.is_unique:
        index = X.index.to_flat_index().rename("player")
    return RowValuation(
        payoffs=pd.Series(found.payoffs, index, name="payoff"),
        stderr=None if found.stderr is None else pd.Series(found.stderr, index, name="stderr"),
        folds=found.folds,
        repeats=found.repeats,
        notes=found.notes,
        _evidence=found,
    ).warn()
