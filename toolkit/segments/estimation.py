"""Each step's reward, with an interval, from a log of feedback on segments."""

import warnings
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse, special

from multiagentic import plots
from multiagentic.models.choices import logistic
from multiagentic.models.decisions.columns import require_columns, require_filled
from multiagentic.models.decisions.split_episodes import split_episode_notes
from multiagentic.planning.result import text_records
from multiagentic.solvers import InputError, ResultWarning, arrays, magnitudes
from multiagentic.solvers.arrays import Floats, Matrix

MOST_PAIRS = 3000


@dataclass(frozen=True, eq=False, repr=False)
class StepRewards:
    """``table`` has each state (and action)'s ``visits``, and its ``reward`` with a 95% interval.

    Those are NaN where the log shows the reward only in sums with others.
    """

    table: pd.DataFrame
    feedback: str
    segments: int
    notes: tuple[str, ...]

    def to_dict(self) -> dict[str, Any]:
        rows = text_records(self.table.astype(object).where(self.table.notna(), None))
        return {
            "rewards": rows,
            "feedback": self.feedback,
            "segments": self.segments,
            "notes": list(self.notes),
        }

    def plot(self) -> Any:
        table = self.table.dropna(subset="reward")
        if table.empty:
            raise InputError("no reward is identified alone, so there is nothing to draw")
        names = table.filter(["state", "action"]).astype(str).agg(": ".join, axis=1).tolist()
        drawing, (axes,) = plots.figure(size=(7.0, plots.height(len(table))))
        margins = (table["high"] - table["reward"]).to_numpy()
        plots.bars(axes, names, {"reward": table["reward"].to_numpy()}, errors=margins)
        unit = "reward of a step" + ", in log odds" * (self.feedback == "binary")
        axes.set(**{"xlabel" if len(table) <= plots.MOST_BARS else "ylabel": unit})
        intervals = ", with 95% intervals" * bool(np.isfinite(margins).any())
        axes.set_title(f"From {self.segments:,} segments{intervals}")
        return drawing

    def __repr__(self) -> str:
        return f"<StepRewards: {len(self.table):,} rewards from {self.segments:,} segments>"


def segment_rewards(log: pd.DataFrame, feedback: str, *, prior: float = 2.5) -> StepRewards:
    """From a row for each step, with ``segment``, ``state``, ``feedback``, and perhaps ``episode``
    and ``action``. A segment's feedback stands in one of its rows, or the same in all.

    ``feedback`` is ``sum``, or ``binary`` for 1 and 0. Binary feedback needs a normal ``prior``,
    given as a standard deviation in log odds a step.
    """
    is_binary = arrays.choice(feedback, "feedback", ("binary", "sum")) == "binary"
    log = require_columns(
        log, "segment", "state", "feedback", optional=("episode", "action"), what="the log"
    )
    segment, _ = _coded(log, "episode", "segment")
    said = pd.to_numeric(log["feedback"].mask(log["feedback"].eq("")), errors="coerce").astype(
        float
    )
    is_odd = (log["feedback"].notna() & log["feedback"].ne("")) & ~np.isfinite(said)
    if (is_odd := is_odd | (is_binary & said.notna() & ~said.isin([0, 1]))).any():
        wanted = "1 or 0" if is_binary else "a number"
        raise InputError(f"row {is_odd.idxmax()}: the feedback must be {wanted}")
    magnitudes.require_scale(said.dropna().to_numpy(), "sums")
    heard = said.groupby(segment).transform("first")
    if (is_odd := said.notna() & (said != heard)).any():
        raise InputError(
            f"row {is_odd.idxmax()}: its segment has other feedback too. If segments are numbered "
            "within episodes, add a column 'episode'"
        )
    if not (is_rated := heard.notna().to_numpy()).any():
        raise InputError("no segment has feedback")
    pair, table = _coded(log[is_rated], "state", "action")
    if len(table) > MOST_PAIRS:
        raise InputError(f"the log has over {MOST_PAIRS:,} pairs of a state and an action")
    _, firsts, row = np.unique(segment[is_rated], return_index=True, return_inverse=True)
    rows, scores = (
        sparse.csr_array((np.ones(len(pair)), (row, pair))),
        heard.to_numpy()[is_rated][firsts],
    )
    lengths = np.bincount(row).astype(np.float64)
    sizes, vectors = np.linalg.eigh(logistic.gram(rows, 1 / lengths))
    is_seen = sizes > 1e-10 * sizes.max()
    if is_binary:
        precision = arrays.number(prior, "the prior", 1e-4, 1e4) ** -2
        reward, hessian = logistic.fit(rows, scores, np.ones(len(scores)), precision, 0 * sizes)
        margins = special.ndtri(0.975) * np.sqrt(np.diag(np.linalg.inv(hessian)))
    else:
        inverse = vectors[:, is_seen] / sizes[is_seen] @ vectors[:, is_seen].T
        reward, margins = _least_squares(rows, scores, lengths, inverse, int(is_seen.sum()))
    is_free = np.abs(vectors[:, ~is_seen]).max(axis=1, initial=0) > 1e-6
    reward = np.where(is_free, np.nan, reward)
    table = table.assign(
        visits=np.bincount(pair), reward=reward, low=reward - margins, high=reward + margins
    )
    unrated = segment.max() + 1 - len(scores)
    free = (
        f"{is_free.sum():,} rewards occur only in fixed sums with others, so they are not known. "
        "Segments cut in other places would show them."
    )
    ids = log.filter(["episode", "segment"])
    for stray in (
        strays := split_episode_notes(ids, log["segment"].eq(log["segment"].shift()).to_numpy())
    ):
        warnings.warn(stray, ResultWarning, stacklevel=2)
    notes = (
        *strays,
        *[f"{unrated:,} segments have no feedback, and are left out."] * bool(unrated),
        *[free] * bool(is_free.any()),
        *["There are too few segments to tell the noise."] * bool(np.isnan(margins).any()),
    )
    return StepRewards(table, feedback, len(scores), notes)


def _coded(log: pd.DataFrame, *columns: str) -> tuple[Any, pd.DataFrame]:
    """A number for each row's values in those of the columns that exist, and the distinct ones."""
    table = pd.DataFrame(
        {name: require_filled(log, name).to_numpy() for name in columns if name in log}
    )
    codes = table.groupby(list(table.columns), sort=False).ngroup().to_numpy()
    return codes, table.iloc[np.unique(codes, return_index=True)[1]].reset_index(drop=True)


def _least_squares(
    rows: Matrix, sums: Floats, lengths: Floats, inverse: Floats, rank: int
) -> tuple[Floats, Floats]:
    """Each step adds noise of one size, so a segment's variance goes with its length."""
    reward, freedom = inverse @ (sums / lengths @ rows), len(sums) - rank
    variance = ((sums - rows @ reward) ** 2 / lengths).sum() / freedom if freedom else np.nan
    return reward, special.stdtrit(freedom, 0.975) * np.sqrt(variance * np.diag(inverse))
