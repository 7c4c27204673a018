"""A table of choices between lotteries, checked and put in order."""

from collections.abc import Callable

import numpy as np
import pandas as pd

from multiagentic.models.answers import readings
from multiagentic.models.choices.lottery_choices import LotteryChoices
from multiagentic.models.decisions.columns import require_columns, require_filled
from multiagentic.solvers import InputError, magnitudes
from multiagentic.solvers.arrays import Bools, Floats, Ints

# Narrower than the limits of `magnitudes`, since outcomes are raised to sampled powers.
_LARGEST_OUTCOME = 1e30
_MOST_CHOICES = 1e9  # in one trial

_Refusal = Callable[[Bools, str], None]


def lottery_choices(table: pd.DataFrame) -> LotteryChoices:
    """From a row for each outcome. Without a column ``person``, there is one person."""
    needed = ("trial", "lottery", "outcome", "probability", "chosen")
    table = require_columns(table, *needed, optional=("person", "count"))
    names = require_filled(table, "person") if "person" in table else pd.Series("all", table.index)
    person, people = names.factorize()
    labels = require_filled(table, "trial")
    trial = _groups(person, labels)
    lottery = _groups(trial, require_filled(table, "lottery"))

    def refuse(is_bad: Bools, fault: str) -> None:
        if is_bad.any():
            row = int(is_bad.argmax())
            whose = f"person {names.iloc[row]!r}, " if "person" in table else ""
            raise InputError(f"{whose}trial {labels.iloc[row]!r}{fault}")

    first_rows = np.unique(lottery, return_index=True)[1]
    refuse(np.bincount(trial[first_rows])[trial] != 2, " needs two lotteries")
    order = np.argsort(trial[first_rows], kind="stable")
    lottery, first_rows = np.argsort(order)[lottery], first_rows[order]

    amounts, masses = (_numbers(table[name], refuse) for name in ("outcome", "probability"))
    totals = np.bincount(lottery, masses)[lottery]
    is_bad = (masses < 0) | (np.abs(totals - 1) > 1e-6)
    rule = ": probabilities must be at least 0 and sum to 1"
    refuse(is_bad, f"{rule}, but these sum to {totals[is_bad.argmax()]:.8g}")
    if not amounts.any():
        raise InputError("every outcome is 0, so the choices show nothing")
    magnitudes.require_scale(amounts, "outcomes", limit=_LARGEST_OUTCOME)

    merged = pd.Series(masses / totals).groupby([lottery, amounts]).sum()
    owner, outcomes = (merged.index.get_level_values(level).to_numpy() for level in (0, 1))
    upward, downward = merged.groupby(level=0).cumsum(), merged[::-1].groupby(level=0).cumsum()
    after = np.where(outcomes < 0, upward, downward[::-1])
    return LotteryChoices(
        people=pd.Index(list(people), name="person", tupleize_cols=False),
        person=person[first_rows[::2]],
        times_chosen=_times_chosen(table, lottery, first_rows, refuse),
        lottery=owner,
        amounts=outcomes,
        before=np.maximum(after - merged.to_numpy(), 0).round(15),
        after=np.minimum(after, 1),
    )


def coverage_notes(choices: LotteryChoices) -> tuple[str, ...]:
    """On the parameters that these trials cannot inform."""
    has_gain, has_loss = choices.has_outcome(1) > 0, choices.has_outcome(-1) > 0
    if not has_gain.any() or not has_loss.any():
        side = "loss" if has_gain.any() else "gain"
        return (f"No trial has a {side}, so its two figures and the aversion are the prior's.",)
    if not (has_gain & has_loss).any():
        return ("No trial has both a gain and a loss, so the aversion is mostly the prior's.",)
    return ()


def _groups(outer: Ints, names: pd.Series) -> Ints:
    """A number for each name within each outer group, in order of appearance."""
    inner, distinct = names.factorize()
    return np.asarray(pd.factorize(outer * len(distinct) + inner)[0])


def _numbers(cells: pd.Series, refuse: _Refusal) -> Floats:
    numbers = pd.to_numeric(cells, errors="coerce").to_numpy(np.float64, na_value=np.nan)
    refuse(~np.isfinite(numbers), f": a cell of {cells.name!r} is not a finite number")
    return np.asarray(numbers)


def _times_chosen(table: pd.DataFrame, lottery: Ints, first_rows: Ints, refuse: _Refusal) -> Floats:
    """Trials × 2, from single choices, counts, or shares of a ``count``."""
    answers = readings(table["chosen"].to_numpy(dtype=object))
    chosen = 1.0 * (answers > 0) if answers.all() else _numbers(table["chosen"], refuse)
    refuse(chosen < 0, ": chosen is below 0")
    refuse(
        chosen != chosen[first_rows][lottery],
        " needs two lotteries, each with the same chosen in all its rows",
    )
    times = chosen[first_rows].reshape(-1, 2)
    trial = lottery // 2
    sums = times.sum(axis=1)[trial]
    if "count" in table:
        count = _numbers(table["count"], refuse)
        counts = count[first_rows[::2]]
        refuse((count != counts[trial]) | (count < 1), " needs one count, of at least 1")
        is_whole = (np.abs(sums - 1) <= 0.011) | (np.abs(sums - 100) <= 1.1) | (sums == count)
        refuse(~is_whole, ": chosen must sum to 1, to 100 or to the count over the two lotteries")
        times = times * (counts / times.sum(axis=1))[:, None]
    else:
        refuse(chosen % 1 != 0, ": a share needs a column 'count', of the choices behind it")
        if chosen.max() <= 1:
            refuse(sums != 1, " needs two lotteries, with chosen 1 for one and 0 for the other")
    refuse(times.sum(axis=1)[trial] > _MOST_CHOICES, " is past the limit of a billion choices")
    return np.asarray(times)
