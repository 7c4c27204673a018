"""The trade between transparency and gaming, and the examples that are safe."""

import functools
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd
from scipy.spatial import KDTree

from multiagentic import plots
from multiagentic.disclosure.margin_distancing import MarginDistancing
from multiagentic.disclosure.pairs import METRICS
from multiagentic.plots import AxesLike
from multiagentic.solvers import InputError, arrays
from multiagentic.solvers.aliases import ColumnLike
from multiagentic.solvers.arrays import Ints
from multiagentic.solvers.results import Json, Result

if TYPE_CHECKING:
    from matplotlib.figure import Figure

TITLES = {"max": "largest", "top": "top-5% mean", "mean": "mean"}


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Disclosure(Result):
    """The examples that are safe to publish, as ``disclose`` returns them.

    Attributes
    ----------
    level : float or None
        The first level whose certainty by ``metric``, plus two standard errors, is at most
        ``kappa``. It is None if there is none, and then ``publish`` is empty.
    kappa : float
        The most boundary certainty that was allowed.
    metric : str
        How certainty was summarized over boundary pairs: ``max``, ``top`` or ``mean``.
    radius : float
        How far a person can misreport.
    curve : DataFrame
        A row for each level tried: the examples ``kept``, their share (``transparency``), their
        ``least_margin``, and the certainty by each metric with its standard error.
    notes : tuple of str
        What the version space warned of, and at which levels.

    Examples
    --------
    >>> import multiagentic as ma
    >>> from sklearn.linear_model import LogisticRegression
    >>> X = np.arange(10)[:, None] / 10
    >>> model = LogisticRegression().fit(X, X[:, 0] > 0.45)
    >>> found = ma.disclose(
    ...     model, X, radius=0.15, kappa=0.25, standardize=False, space=ma.ThresholdVersionSpace
    ... )
    >>> found.publish.tolist()
    [0, 1, 2, 7, 8, 9]
    """

    level: float | None
    kappa: float
    metric: str
    radius: float
    curve: pd.DataFrame
    notes: tuple[str, ...] = field()
    _distancing: MarginDistancing
    _space_description: str

    @property
    def publish(self) -> pd.Index:
        """The rows that are safe to publish with their decisions."""
        return self._distancing.people.index[self._kept]

    @functools.cached_property
    def examples(self) -> pd.DataFrame:
        """Every candidate, with its ``margin``, whether it is ``favoured``, and ``publish``."""
        people = self._distancing.people
        positions = self._distancing.examples
        columns = {"margin": people.margins[positions], "favoured": people.favoured[positions]}
        return pd.DataFrame(
            columns | {"publish": np.isin(positions, self._kept)}, people.index[positions]
        )

    @functools.cached_property
    def pairs(self) -> pd.DataFrame:
        """Each ``refused`` row, a ``favoured`` one within reach, ``distance`` and ``copies``."""
        pairs = self._distancing.pairs
        names = self._distancing.people.index[pairs.rows]
        ends = {"refused": names[pairs.refused], "favoured": names[pairs.favoured]}
        return pd.DataFrame(
            ends | {"distance": pairs.distances, "copies": pairs.counts.astype(int)}
        )

    def access(self, groups: ColumnLike, *, level: float | None = None) -> pd.DataFrame:
        """Find whether some groups lose more of their explanations than others.

        Parameters
        ----------
        groups : array-like or Series
            The group of each row of ``X``.
        level : float, optional
            The level to look at; by default the chosen one.

        Returns
        -------
        DataFrame
            For each group, its number of ``rows``, the share whose nearest example is shown
            (``access``), and the share that is in a ``boundary`` pair.
        """
        distancing = self._distancing
        index = distancing.people.index
        if level is not None:
            arrays.number(level, "level", 0, np.inf if distancing.by_threshold else 1)
        is_labelled = isinstance(groups, pd.Series) and set(groups.index) == set(index)
        names = list(
            arrays.by_label(groups, index, "groups") if is_labelled else np.asarray(groups).flat
        )
        if len(names) != len(index) or pd.isna(pd.Series(names)).any():
            raise InputError(f"groups needs a name for each of the {len(index):,} rows")
        nearest = distancing.examples
        if len(nearest) < len(index):
            nearest = nearest[
                KDTree(distancing.people.points[nearest]).query(distancing.people.points)[1]
            ]
        rows = pd.DataFrame(
            {
                "access": np.isin(nearest, self._kept if level is None else distancing.kept(level)),
                "boundary": np.isin(np.arange(len(index)), distancing.pairs.involved),
            }
        ).groupby(pd.Series(names, name="group"))
        return pd.concat([rows.size().rename("rows"), rows.mean()], axis=1)

    def plot(self, *, ax: "AxesLike | None" = None) -> "Figure":
        """Plot certainty against transparency, with two standard errors on each side.

        Parameters
        ----------
        ax : Axes, optional
            Where to draw; by default, a new figure.

        Returns
        -------
        Figure
            The figure that holds the plot.
        """
        drawing, (axes,) = plots.figure(size=(6.4, 4.2), ax=ax)
        for name in METRICS:
            values = self.curve[name]
            half_width = 2 * self.curve[f"{name}_stderr"]
            plots.band(
                axes,
                self.curve["transparency"],
                values,
                values - half_width,
                values + half_width,
                TITLES[name],
            )
        axes.axhline(
            self.kappa, color="black", linewidth=0.8, linestyle="--", label=f"κ = {self.kappa:g}"
        )
        if self.level is not None:
            chosen = self.curve.loc[self.level]
            axes.plot(
                chosen["transparency"],
                chosen[self.metric],
                "ko",
                fillstyle="none",
                markersize=11,
                label="chosen",
            )
        axes.set(
            xlabel="transparency: share of the examples published", ylabel="boundary certainty"
        )
        axes.set_title(f"Certainty over {self._pair_count:,} boundary pairs within {self.radius:g}")
        axes.legend(frameon=False)
        return drawing

    def describe(self) -> str:
        """Say how many examples to publish, and what that assumes.

        Returns
        -------
        str
            A few plain sentences.
        """
        if not self._pair_count:
            return f"No refused row has a favoured one within {self.radius:g}, so nobody can gain."
        certainty = f"the {TITLES[self.metric]} certainty over {self._pair_count:,} boundary pairs"
        assumption = f"This assumes that people reason with {self._space_description}."
        if self.level is None:
            least = self.curve[self.metric].min()
            return (
                f"No level that was tried is safe: {certainty} is {least:.3f} at best, and with "
                f"two standard errors it must be at most {self.kappa:g}. {assumption}"
            )
        if self.level == 0:
            omitted = ""
        elif self._distancing.by_threshold:
            omitted = f", leaving out those with a margin up to {self.level:.4g}"
        else:
            omitted = (
                f", leaving out the {100 * self.level:.4g}% of each class nearest the boundary"
            )
        chosen = self.curve.loc[self.level]
        candidates = len(self._distancing.examples)
        return (
            f"Publish {len(self._kept):,} of the {candidates:,} examples{omitted}. "
            f"Then {certainty} is {chosen[self.metric]:.3f} ± "
            f"{chosen[self.metric + '_stderr']:.3f}, within {self.kappa:g}. {assumption}"
        )

    def overview(self) -> pd.DataFrame:
        """Give the main columns of ``curve``.

        Returns
        -------
        DataFrame
            Each level, the examples kept, each metric, and the standard error of the chosen one.
        """
        return self.curve[["kept", *METRICS, f"{self.metric}_stderr"]].round(4).reset_index()

    def _details(self) -> Json:
        return {
            "level": self.level,
            "kappa": self.kappa,
            "metric": self.metric,
            "radius": self.radius,
            "publish": [str(name) for name in self.publish],
            "pairs": self._pair_count,
            "curve": self.curve.reset_index(),
        }

    @property
    def _kept(self) -> Ints:
        return (
            np.empty(0, dtype=np.int64) if self.level is None else self._distancing.kept(self.level)
        )

    @property
    def _pair_count(self) -> int:
        return int(self._distancing.pairs.counts.sum())
