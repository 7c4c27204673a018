"""Simulated labelers, to try a method or a price list before paying anyone."""

import copy
from collections.abc import Callable
from typing import Any

import numpy as np

from multiagentic.labeling.progress import Progress
from multiagentic.labeling.session import Labeling, by_row
from multiagentic.labeling.state import State
from multiagentic.models.answers import yes_or_no
from multiagentic.models.hypotheses.effective_space import ListedSpace, Space
from multiagentic.solvers import InputError, arrays
from multiagentic.solvers.arrays import Bools

LABELERS = ("honest", "random", "myopic", "adversary")


def simulate(
    labeling: Labeling,
    labeler: str | Callable[[Any], Any],
    *,
    truth: Any = None,
    rate: float = 0.5,
    rng: arrays.Seed = None,
) -> Progress:
    """Play a copy of ``labeling`` to its end. ``truth`` has each row's label, a column a task.

    ``honest`` never skips. ``myopic`` skips at ``rate``, and ``random`` does so too unless the
    truth would become unidentifiable. These three err at the labeling's ``noise``. ``adversary``
    plays the exact game, and picks the truth as it goes. A function gets an id and answers it.

    Examples
    --------
    >>> four = Labeling([[1, 0, 0, 0, 1], [0, 1, 0, 0, 1], [0, 0, 1, 0, 0], [0, 0, 0, 1, 0]])
    >>> simulate(four, "honest", truth=[0, 1, 0, 0, 1]).spent, simulate(four, "adversary").spent
    (2.0, 3.0)
    """
    job, tasks = copy.copy(labeling), len(labeling._tasks)
    job._record = copy.copy(job._record)
    if callable(labeler):
        while rows := job.ask():
            job.tell(rows, [labeler(rows[0])])
        return job.progress
    if (arrays.choice(labeler, "labeler", LABELERS) == "adversary") != (truth is None):
        raise InputError(
            "every labeler but the adversary needs truth, and the adversary takes none"
        )
    if truth is not None:
        truth = np.atleast_1d(yes_or_no(by_row(truth, job._ids, job._tasks, "truth"), "truth"))
        if (len(truth), truth.size) != (len(job._ids), len(job._ids) * tasks):
            raise InputError(f"truth needs {len(job._ids):,} rows of {tasks} label(s)")
        truth = truth.ravel()
    rate, chance = arrays.number(rate, "rate", 0, 1) * (labeler != "honest"), arrays.generator(rng)
    while job.ask():
        cells, state = job._record.pending, job._state
        if truth is None:
            job._tell(cells, _dearest_reply(state, cells))
            continue
        signs = []
        for cell in cells:
            row, task = divmod(cell, tasks)
            skips = chance.random() < rate and (
                labeler == "myopic" or _can_skip(state.spaces[task], row, truth[task::tasks])
            )
            errs = chance.random() < state.terms.noise[row]
            signs.append(0 if skips else 1 if truth[cell] != errs else -1)
        job._tell(cells, signs)
    return job.progress


def _can_skip(space: Space, row: int, truth: Bools) -> bool:
    after = space.after(np.array([row]), np.array([0]))
    if not isinstance(after, ListedSpace):
        return bool(after.identifiable(truth[None])[0])
    left = after.labels[after.voters(True).members]
    return bool((left == truth)[:, after.pool].all(axis=1).any())


def _dearest_reply(state: State, cells: list[int]) -> list[int]:
    """Of equally good replies, one that is paid now."""
    if state.terms.is_noisy:
        raise InputError("the adversary plays without noise")
    _, unit = state.game, state.terms.prices.max()
    best = max(state.replies(cells), key=lambda s: round((s.spent + s.game.cost) / unit, 10))
    return [best.answers[cell] for cell in cells]
