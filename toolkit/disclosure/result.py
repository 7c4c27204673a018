"""The trade between transparency and gaming, and the examples that are safe."""

import functools
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd
from scipy.spatial import KDTree

from multiagentic import plots
from multiagentic.disclosure import plotting
from multiagentic.disclosure.margin_distancing import MarginDistancing
from multiagentic.disclosure.pairs import METRICS
from multiagentic.disclosure.plotting import TITLES
from multiagentic.plots import AxesLike
from multiagentic.solvers import InputError, arrays
from multiagentic.solvers.aliases import ColumnLike
from multiagentic.solvers.arrays import Ints
from multiagentic.solvers.frames import accepts_polars
from multiagentic.solvers.results import Json, Result

if TYPE_CHECKING:
    from matplotlib.figure import Figure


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
    tested : bool
        False if there were too few boundary pairs for ``level`` and ``publish`` to mean much.
    notes : tuple of str
        Why it was not tested, and what the version space warned of, and at which levels.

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
    tested: bool = True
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
        """Each ``refused`` row, a ``favoured`` one within reach, ``distance`` and ``copies``.

        With ``moves="any"``, the favoured one is the person's own row in ``edits``.
        """
        pairs = self._distancing.pairs
        names = self._distancing.people.index[pairs.rows]
        ends = {"refused": names[pairs.refused], "favoured": names[pairs.favoured]}
        return pd.DataFrame(
            ends | {"distance": pairs.distances, "copies": pairs.counts.astype(int)}
        )

    @functools.cached_property
    def edits(self) -> pd.DataFrame:
        """For each attacker who could get through by knowing the model, a profile that does it."""
        attack = self._distancing.attack
        names = attack.people.index[attack.attackers[attack.can_pass]]
        return attack.actions.frame(attack.informed_edits.take(attack.can_pass)).set_axis(names)

    @functools.cached_property
    def attack(self) -> pd.DataFrame:
        """How many refused people get through by their best edit, by what they have to go on.

        Each row has the number who ``tried`` and the number ``approved``. They edit at random if
        ``nothing`` is published; as a copy of the model advises, if it is fitted on the ``chosen``
        examples or on ``everything``; or knowing ``the model`` itself. NaN is no copy.
        """
        attack = self._distancing.attack
        approved = {
            "nothing": attack.blind_successes,
            "chosen": attack.successes(self._kept),
            "everything": attack.successes(np.arange(len(attack.people.index))),
            "the model": float(attack.can_pass.sum()),
        }
        table = pd.DataFrame({"tried": len(attack.attackers), "approved": pd.Series(approved)})
        return table.rename_axis("published")

    @functools.cached_property
    def attack_curve(self) -> pd.Series:
        """The number of attackers approved at each level of ``curve``, with one copy for each."""
        distancing = self._distancing
        approved = [distancing.attack.successes(distancing.kept(one)) for one in self.curve.index]
        return pd.Series(approved, self.curve.index, name="approved")

    @accepts_polars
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
        """Plot the certainty, with two standard errors, and the attack against transparency.

        Parameters
        ----------
        ax : Axes or a pair of Axes, optional
            Where to draw; by default, a new figure.

        Returns
        -------
        Figure
            The figure that holds the plot.
        """
        drawing, panels = plots.figure(1 if self._attack_fault else 2, size=(5.6, 4.2), ax=ax)
        plotting.draw_certainty(panels[0], self.curve, self.metric, self.kappa, self.level)
        title = f"Certainty over {self._pair_count:,} boundary pairs within {self.radius:g}"
        panels[0].set_title(title if self.tested else f"{title}: not tested")
        if not self._attack_fault:
            plotting.draw_attack(panels[1], self.curve, self.attack_curve, self.attack, self.level)
        return drawing

    def describe(self) -> str:
        """Say how many examples to publish, and what that assumes.

        Returns
        -------
        str
            A few plain sentences.
        """
        return f"{self._choice_sentences()}\n{self._attack_sentence()}"

    def _choice_sentences(self) -> str:
        if not self.tested:
            among = "the people who were tried" if self._distancing.pairs_are_edits else "the rows"
            return (
                f"Gaming was not tested, since there are only {self._pair_count:,} boundary pairs "
                f"among {among}. So nothing shows that the {len(self._kept):,} examples that were "
                "kept are safe to publish."
            )
        if not self._pair_count:
            return (
                f"The search found no edit within {self.radius:g} that gets any of "
                f"{len(self._distancing.attack.attackers):,} refused people approved, so no "
                "example is held back."
            )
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

    def _attack_sentence(self) -> str:
        if self._attack_fault:
            return f"No attack was tried: {self._attack_fault}."
        approved = self.attack["approved"]
        sources = {"chosen": "the examples that were kept", "everything": "every row"}
        outcomes = [
            f"{approved[name]:,.0f} with a copy fitted on {source}"
            for name, source in sources.items()
            if not np.isnan(approved[name])
        ]
        outcomes.append(f"{approved['nothing']:,.0f} at random if nothing is published")
        sentence = (
            f"When {self.attack['tried'].iloc[0]:,} refused people each edit their own profile, "
            f"the number who get through is {', '.join(outcomes)}, and "
            f"{approved['the model']:,.0f} if they know the model."
        )
        blind, informed = approved["nothing"], approved["everything"]
        if informed > blind and approved["chosen"] > (blind + informed) / 2:
            sentence += " So the examples that were kept still teach a copy most of what it needs."
        return sentence

    @functools.cached_property
    def _attack_fault(self) -> str:
        try:
            _ = self.attack
        except InputError as error:
            return str(error)
        return ""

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
            "tested": self.tested,
            "attack": None if self._attack_fault else self.attack.reset_index(),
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
