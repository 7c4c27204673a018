"""A user's log as a regression: a row for each rated segment, which totals its steps' terms."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy import sparse

from multiagentic.models.answers import spelling
from multiagentic.models.decisions.columns import require_columns, require_filled
from multiagentic.models.decisions.split_episodes import split_episode_notes
from multiagentic.solvers import InputError, arrays, magnitudes
from multiagentic.solvers.arrays import Floats, Ints, Matrix

MOST_TERMS = 3000
FEEDBACK = ("binary", "graded", "sum")
NAME_COLUMNS = ("episode", "segment", "state", "action")
TIES = ("tie", "tied", "draw", "neutral", "0.5")
EACH_STEP = "(each step)"


@dataclass(frozen=True)
class RatedLog:
    """``totals`` has numeric features standardized, and ``to_units`` undoes that on the rewards."""

    terms: pd.DataFrame
    totals: Matrix
    to_units: Matrix
    lengths: Ints
    responses: Floats
    unrated: int
    warnings: tuple[str, ...]


def rated_log(log: pd.DataFrame, feedback: str, features: Sequence[Hashable] | None) -> RatedLog:
    given = ("state",) if features is None else arrays.names(features, "features")
    ours = {name: name for name in (*NAME_COLUMNS, "feedback")}
    described_by = tuple(ours.get(arrays.key(str(name)), name) for name in given)
    if not described_by or {"episode", "segment", "feedback"} & set(described_by):
        raise InputError("features must name columns other than episode, segment and feedback")
    log = require_columns(
        log, "segment", "feedback", *described_by, optional=NAME_COLUMNS, what="the log"
    )
    if features is None and "action" in log:
        described_by = ("state", "action")
    segment, _ = _factorize(log, "episode", "segment")
    by_row = _feedback_by_row(log["feedback"], segment, feedback == "binary")
    is_rated = ~np.isnan(by_row)
    if not is_rated.any():
        raise InputError("no segment has feedback")
    _, first_rows, row = np.unique(segment[is_rated], return_index=True, return_inverse=True)
    if features is None:
        terms, steps = _pairs(log[is_rated], "state", "action")
        to_units = sparse.eye_array(len(terms), format="csr")
    else:
        terms, steps, to_units = _features(log[is_rated], described_by)

    follows_on = log["segment"].eq(log["segment"].shift()).to_numpy()
    warnings = list(split_episode_notes(log.filter(["episode", "segment"]), follows_on))
    used = {"episode", "segment", "feedback", *described_by}
    if features is not None:
        used |= {"state", "action"}  # left out by choice
    if unused := [str(name) for name in log if name not in used]:
        warnings.append(
            f"These columns were not used: {', '.join(unused)}. To give numeric ones a reward, "
            "name them as features."
        )
    return RatedLog(
        terms=terms,
        totals=sparse.csr_array(_indicators(row).T @ steps),
        to_units=to_units,
        lengths=np.bincount(row),
        responses=by_row[is_rated][first_rows],
        unrated=int(segment.max() + 1 - len(first_rows)),
        warnings=tuple(warnings),
    )


def _indicators(codes: Ints) -> Matrix:
    return sparse.csr_array((np.ones(len(codes)), (np.arange(len(codes)), codes)))


def _pairs(log: pd.DataFrame, *columns: str) -> tuple[pd.DataFrame, Matrix]:
    pair, table = _factorize(log, *columns)
    if len(table) > MOST_TERMS:
        raise InputError(
            f"the log has over {MOST_TERMS:,} pairs of a state and an action; describe the steps "
            "by numeric features instead"
        )
    return table.assign(visits=np.bincount(pair)), _indicators(pair)


def _features(
    log: pd.DataFrame, features: Sequence[Hashable]
) -> tuple[pd.DataFrame, Matrix, Matrix]:
    """The terms, their standardized values by step, and the map of rewards to the user's units.

    A step's base reward is that of its state and action if they are among the features. Otherwise
    it is one constant, unless the features hold a constant themselves, as one-hot columns do.
    """
    kinds = [name for name in ("state", "action") if name in features]
    numeric = [name for name in features if name not in kinds]
    if len(numeric) > MOST_TERMS:
        raise InputError(f"there are over {MOST_TERMS:,} features")
    values = np.empty((len(log), len(numeric)))
    for place, name in enumerate(numeric):
        values[:, place] = pd.to_numeric(log[name], errors="coerce").astype(float)
        is_wrong = ~np.isfinite(values[:, place])
        if is_wrong.any():
            raise InputError(f"row {log.index[is_wrong.argmax()]}: {name!r} must be a number")
    magnitudes.require_column_scales(values, numeric)
    is_constant = np.ptp(values, axis=0) == 0
    scales = np.where(is_constant, np.abs(values[0]), values.std(axis=0))
    scales[scales == 0] = 1
    means = values.mean(axis=0)
    if kinds:
        pairs, base = _pairs(log, *kinds)
        names = pairs[kinds].astype(str).agg(": ".join, axis=1).tolist()
    elif _spans_a_constant(values / scales):
        names, base, means = [], sparse.csr_array((len(log), 0)), np.zeros(len(numeric))
    else:
        names, base = [EACH_STEP], sparse.csr_array(np.ones((len(log), 1)))
    visits = np.r_[base.sum(axis=0), np.count_nonzero(values, axis=0)].astype(int)
    terms = pd.DataFrame({"feature": [*names, *numeric], "visits": visits})
    to_units = np.diag(np.r_[np.ones(len(names)), 1 / scales])
    to_units[: len(names), len(names) :] = -means / scales
    steps = sparse.hstack([base, sparse.csr_array((values - means) / scales)], format="csr")
    return terms, steps, sparse.csr_array(to_units)


def _spans_a_constant(values: Floats) -> bool:
    centred = values - values.mean(axis=0)
    rank = np.linalg.matrix_rank(centred, tol=1e-7 * np.sqrt(len(values)))
    return bool(np.linalg.matrix_rank(values, tol=1e-7 * np.sqrt(len(values))) > rank)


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
    if is_binary:
        numbers = numbers.mask(
            cells.isin([one for one in cells.unique() if spelling(one) in TIES]), 0.5
        )
    is_valid = numbers.isin([0, 0.5, 1]) if is_binary else np.isfinite(numbers)
    is_wrong = is_given & ~is_valid
    if is_wrong.any():
        wanted = "1 or 0, or 0.5 for a tie; a longer scale is 'graded'" if is_binary else "a number"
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
