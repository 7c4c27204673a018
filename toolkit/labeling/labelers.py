"""Simulated labelers, to try a method or a price list before paying anyone."""

import copy
from collections.abc import Callable, Hashable
from typing import Any

import numpy as np

from multiagentic.labeling.inputs import align
from multiagentic.labeling.progress import Progress
from multiagentic.labeling.session import Labeling
from multiagentic.labeling.state import LabelingState
from multiagentic.models.answers import yes_or_no
from multiagentic.models.hypotheses.effective_space import EffectiveVersionSpace
from multiagentic.solvers import InputError, arrays
from multiagentic.solvers.aliases import ColumnLike, TableLike
from multiagentic.solvers.arrays import Bools

LABELERS = ("honest", "random", "myopic", "adversary")


def simulate(
    labeling: Labeling,
    labeler: str | Callable[[Hashable], object],
    *,
    truth: "ColumnLike | TableLike | None" = None,
    rate: float = 0.5,
    rng: arrays.Seed = None,
) -> Progress:
    """Play a copy of a labeling to its end, against a simulated labeling oracle.

    Parameters
    ----------
    labeling : Labeling
        It is left as it is.
    labeler : {"honest", "random", "myopic", "adversary"} or callable
        ``honest`` never skips. ``myopic`` skips at ``rate``, and ``random`` does so too unless the
        truth would become unidentifiable. These three err at the labeling's ``noise``.
        ``adversary`` plays the exact game, and picks the truth as it goes. A function gets an id
        and answers it.
    truth : array-like, Series or DataFrame, optional
        Each row's label, with a column for each task. The first three labelers need it.
    rate : float, default 0.5
        The probability of a skip.
    rng : int or Generator, optional
        The source of the labeler's skips and mistakes.

    Returns
    -------
    Progress
        Where the copy ends.

    References
    ----------
    .. [1] Yan, Machine Learning for Our Multi-agentic World, chapter 2.

    Examples
    --------
    >>> four = Labeling([[1, 0, 0, 0, 1], [0, 1, 0, 0, 1], [0, 0, 1, 0, 0], [0, 0, 0, 1, 0]])
    >>> simulate(four, "honest", truth=[0, 1, 0, 0, 1]).spent, simulate(four, "adversary").spent
    (2.0, 3.0)
    """
    job = copy.copy(labeling)
    job._record = copy.copy(job._record)
    if callable(labeler):
        while rows := job.ask():
            job.tell(rows, [labeler(rows[0])])
        return job.result()
    is_adversary = arrays.choice(labeler, "labeler", LABELERS) == "adversary"
    if is_adversary != (truth is None):
        raise InputError(
            "every labeler but the adversary needs truth, and the adversary takes none"
        )
    true_labels = None if truth is None else _read_truth(truth, job)
    rate = arrays.number(rate, "rate", 0, 1)
    skip_rate = 0.0 if labeler == "honest" else rate
    stream = arrays.generator(rng)
    while job.ask():
        cells, state = job._record.pending, job._state
        if true_labels is None:
            signs = _adversarial_reply(state, cells)
        else:
            signs = [_reply(labeler, state, cell, true_labels, skip_rate, stream) for cell in cells]
        job._tell_cells(cells, signs)
    return job.result()


def worst_bill(labeling: Labeling) -> float:
    """The most that any labeler can get on one task, by trying every sequence of replies.

    Unlike the adversary, these labelers need not leave anything identifiable.
    """

    def worst_from(state: LabelingState) -> float:
        questions = state.questions(1)
        return max(map(worst_from, state.successors(questions))) if questions else state.spent

    return worst_from(labeling._state)


def _read_truth(truth: Any, job: Labeling) -> Bools:
    """Rows × tasks."""
    n_rows, n_tasks = len(job._ids), len(job._tasks)
    labels = np.atleast_1d(yes_or_no(align(truth, job._ids, job._tasks, "truth"), "truth"))
    if len(labels) != n_rows or labels.size != n_rows * n_tasks:
        raise InputError(f"truth needs {n_rows:,} rows of {n_tasks} label(s)")
    return labels.reshape(n_rows, n_tasks)


def _reply(
    labeler: str,
    state: LabelingState,
    cell: int,
    truth: Bools,
    skip_rate: float,
    rng: np.random.Generator,
) -> int:
    row, task = divmod(cell, state.settings.n_tasks)
    wants_to_skip = rng.random() < skip_rate
    errs = rng.random() < state.settings.noise[row]
    if wants_to_skip and (
        labeler == "myopic" or _stays_identifiable(state.spaces[task], row, truth[:, task])
    ):
        return 0
    return 1 if truth[row, task] != errs else -1


def _stays_identifiable(space: EffectiveVersionSpace, skipped_row: int, truth: Bools) -> bool:
    return space.given(np.array([skipped_row]), np.array([0])).is_identifiable(truth)


def _adversarial_reply(state: LabelingState, cells: list[int]) -> list[int]:
    """Of equally good replies, one that is paid now."""
    if state.settings.is_noisy:
        raise InputError("the adversary plays without noise")
    _ = state.game  # refused now if it is too large, so that no later search is cut short
    unit = state.settings.prices.max()

    def final_bill(successor: LabelingState) -> float:
        return float(round((successor.spent + successor.game.cost) / unit, 10))

    best = max(state.successors(cells), key=final_bill)
    return [best.answers[cell] for cell in cells]
