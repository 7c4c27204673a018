"""Each step's reward, with an interval, from a log of feedback on segments."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd
from scipy import sparse, special

from multiagentic import plots
from multiagentic.models.choices import logistic
from multiagentic.models.decisions.columns import require_columns, require_filled
from multiagentic.models.decisions.split_episodes import split_episode_notes
from multiagentic.planning.result import text_records
from multiagentic.solvers import InputError, arrays, magnitudes
from multiagentic.solvers.arrays import Bools, Floats, Ints, Matrix
from multiagentic.solvers.results import Json, Result, warn

if TYPE_CHECKING:
    from matplotlib.figure import Figure

MOST_PAIRS = 3000


@dataclass(frozen=True, eq=False, repr=False)
class StepRewards(Result):
    """The reward of each state, or state and action, as feedback on segments shows it.

    Attributes
    ----------
    table : DataFrame
        Each one's ``visits``, and its ``reward`` with a 95% interval (``low``, ``high``). Those are
        NaN where it is not identified, as the log shows it only in sums with others.
    feedback : str
        ``binary``, for which rewards are in log odds, or ``sum``.
    segments : int
        The number of segments with feedback.
    notes : tuple of str
        What was left out, and what is not known.
    """

    table: pd.DataFrame
    feedback: str
    segments: int
    notes: tuple[str, ...]

    def overview(self) -> pd.DataFrame:
        """Give the table that is printed above the description.

        Returns
        -------
        DataFrame
            The ``table`` of rewards.
        """
        return self.table

    def describe(self) -> str:
        """Say what the intervals assume.

        Returns
        -------
        str
            One sentence.
        """
        unit = ", as log odds of a yes" if self.feedback == "binary" else ""
        return (
            "Low and high are a 95% interval, if a segment's feedback depends only on the sum of "
            f"its steps' rewards{unit}."
        )

    def plot(self, *, ax: "plots.AxesLike | None" = None) -> "Figure":
        """Draw the rewards that are identified, with their intervals.

        Parameters
        ----------
        ax : Axes, optional
            Where to draw.

        Returns
        -------
        Figure
            The figure that was drawn in.
        """
        table = self.table.dropna(subset="reward")
        if table.empty:
            raise InputError("no reward is identified alone, so there is nothing to draw")
        names = table.filter(["state", "action"]).astype(str).agg(": ".join, axis=1).tolist()
        figure, (axes,) = plots.figure(size=(7.0, plots.height(len(table))), ax=ax)
        margins = (table["high"] - table["reward"]).to_numpy()
        plots.bars(axes, names, {"reward": table["reward"].to_numpy()}, errors=margins)
        label = "reward of a step, in log odds" if self.feedback == "binary" else "reward of a step"
        if len(table) <= plots.MOST_BARS:
            axes.set_xlabel(label)
        else:
            axes.set_ylabel(label)
        intervals = ", with 95% intervals" if np.isfinite(margins).any() else ""
        axes.set_title(f"From {self.segments:,} segments{intervals}")
        return figure

    def _details(self) -> Json:
        return {
            "rewards": text_records(self.table),
            "feedback": self.feedback,
            "segments": self.segments,
        }


def segment_rewards(log: pd.DataFrame, feedback: str, *, prior: float = 2.5) -> StepRewards:
    """Estimate each step's reward from feedback that covers whole segments.

    Parameters
    ----------
    log : DataFrame
        A row for each step, with ``segment``, ``state``, ``feedback``, and perhaps ``episode`` and
        ``action``. A segment's feedback stands in one of its rows, or the same in all.
    feedback : {"binary", "sum"}
        Labels of 1 and 0, for logistic regression; or noisy totals, for weighted least squares.
    prior : float, default 2.5
        For binary feedback, the standard deviation of a normal prior, in log odds a step.

    Returns
    -------
    StepRewards
        A ``table`` of the rewards, with 95% intervals.

    Examples
    --------
    >>> import pandas as pd
    >>> states = ["road", "road", "road", "mud", "mud", "mud"]
    >>> totals = [2, None, -2, None, -6, None]
    >>> log = pd.DataFrame({"segment": [1, 1, 2, 2, 3, 3], "state": states, "feedback": totals})
    >>> segment_rewards(log, "sum").table["reward"].round(6).tolist()
    [1.0, -3.0]
    """
    is_binary = arrays.choice(feedback, "feedback", ("binary", "sum")) == "binary"
    log = require_columns(
        log, "segment", "state", "feedback", optional=("episode", "action"), what="the log"
    )
    segment, _ = _factorize(log, "episode", "segment")
    by_row = _feedback_by_row(log["feedback"], segment, is_binary)
    is_rated = ~np.isnan(by_row)
    if not is_rated.any():
        raise InputError("no segment has feedback")
    pair, table = _factorize(log[is_rated], "state", "action")
    if len(table) > MOST_PAIRS:
        raise InputError(f"the log has over {MOST_PAIRS:,} pairs of a state and an action")
    _, first_rows, row = np.unique(segment[is_rated], return_index=True, return_inverse=True)
    counts = sparse.csr_array((np.ones(len(pair)), (row, pair)))
    responses = by_row[is_rated][first_rows]
    reward, margins, is_unidentified = _regress(counts, responses, is_binary, prior)
    reward = np.where(is_unidentified, np.nan, reward)
    table = table.assign(
        visits=np.bincount(pair), reward=reward, low=reward - margins, high=reward + margins
    )

    follows_on = log["segment"].eq(log["segment"].shift()).to_numpy()
    notes = list(split_episode_notes(log.filter(["episode", "segment"]), follows_on))
    warn(*notes)
    unrated = segment.max() + 1 - len(responses)
    if unrated:
        notes.append(f"{unrated:,} segments have no feedback, and are left out.")
    if is_unidentified.any():
        notes.append(
            f"{is_unidentified.sum():,} rewards occur only in fixed sums with others, so they are "
            "not known. Segments cut in other places would show them."
        )
    if np.isnan(margins).any():
        notes.append("There are too few segments to tell the noise.")
    return StepRewards(table, feedback, len(responses), tuple(notes))


def _factorize(log: pd.DataFrame, *columns: str) -> tuple[Ints, pd.DataFrame]:
    """A number for each row's values in those of the columns that exist, and the distinct ones."""
    present = [name for name in columns if name in log]
    table = pd.DataFrame({name: require_filled(log, name).to_numpy() for name in present})
    codes = table.groupby(present, sort=False).ngroup().to_numpy()
    return codes, table.iloc[np.unique(codes, return_index=True)[1]].reset_index(drop=True)


def _feedback_by_row(cells: pd.Series, segment: Ints, is_binary: bool) -> Floats:
    """The feedback on each row's segment, or NaN."""
    is_given = cells.notna() & cells.ne("")
    numbers = pd.to_numeric(cells.mask(cells.eq("")), errors="coerce").astype(float)
    is_valid = numbers.isin([0, 1]) if is_binary else np.isfinite(numbers)
    is_wrong = is_given & ~is_valid
    if is_wrong.any():
        wanted = "1 or 0" if is_binary else "a number"
        raise InputError(f"row {is_wrong.idxmax()}: the feedback must be {wanted}")
    magnitudes.require_scale(numbers.dropna().to_numpy(), "sums")
    of_segment = numbers.groupby(segment).transform("first")
    disagrees = numbers.notna() & (numbers != of_segment)
    if disagrees.any():
        raise InputError(
            f"row {disagrees.idxmax()}: its segment has other feedback too. If segments are "
            "numbered within episodes, add a column 'episode'"
        )
    return np.asarray(of_segment)


def _regress(
    counts: Matrix, responses: Floats, is_binary: bool, prior: float
) -> tuple[Floats, Floats, Bools]:
    """The rewards, the half-widths of their intervals, and which are not identified."""
    lengths = counts.sum(axis=1)
    eigenvalues, eigenvectors = np.linalg.eigh(logistic.gram(counts, 1 / lengths))
    is_seen = eigenvalues > 1e-10 * eigenvalues.max()
    is_unidentified = np.abs(eigenvectors[:, ~is_seen]).max(axis=1, initial=0) > 1e-6
    if is_binary:
        precision = arrays.number(prior, "the prior", 1e-4, 1e4) ** -2
        trials = np.ones(len(responses))
        reward, hessian = logistic.fit(counts, responses, trials, precision, np.zeros(len(is_seen)))
        margins = special.ndtri(0.975) * np.sqrt(np.diag(np.linalg.inv(hessian)))
        return reward, margins, is_unidentified

    # Each step adds noise of one size, so a segment's variance goes with its length.
    span = eigenvectors[:, is_seen]
    pseudoinverse = span / eigenvalues[is_seen] @ span.T
    reward = pseudoinverse @ (responses / lengths @ counts)
    degrees_of_freedom = len(responses) - int(is_seen.sum())
    squares = ((responses - counts @ reward) ** 2 / lengths).sum()
    variance = squares / degrees_of_freedom if degrees_of_freedom else np.nan
    errors = np.sqrt(variance * np.diag(pseudoinverse))
    return reward, special.stdtrit(degrees_of_freedom, 0.975) * errors, is_unidentified
