"""Simulated labelers, to try a method or a price list before paying anyone."""

import copy
import dataclasses
from collections.abc import Callable, Hashable
from typing import Any

import numpy as np

from multiagentic.labeling.exact_session import exact_state
from multiagentic.labeling.inputs import align
from multiagentic.labeling.posterior_state import PosteriorState
from multiagentic.labeling.progress import Progress
from multiagentic.labeling.selection import Candidates
from multiagentic.labeling.session import Labeling
from multiagentic.labeling.state import LabelingState
from multiagentic.models import HypothesisClass
from multiagentic.models.hypotheses.effective_space import EffectiveVersionSpace
from multiagentic.solvers import InputError, arrays
from multiagentic.solvers.aliases import ColumnLike, TableLike
from multiagentic.solvers.arrays import Bools, Ints
from multiagentic.solvers.frames import accepts_polars

LABELERS = ("honest", "random", "myopic", "adversary")

_State = LabelingState | PosteriorState


@accepts_polars
def simulate(
    labeling: Labeling,
    labeler: str | Callable[[Hashable], object],
    *,
    truth: "ColumnLike | TableLike | None" = None,
    rate: float = 0.5,
    batch: int = 1,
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
        ``adversary`` plays the exact game, and picks the truth as it goes. Given ``truth``, against
        ``posterior``, it skips at ``rate`` just the rows that the learner gets wrong. A function
        gets an id and answers it.
    truth : array-like, Series or DataFrame, optional
        Each row's label, with a column for each task. The first three labelers need it.
    rate : float, default 0.5
        The probability of a skip.
    batch : int, default 1
        The number of rows to ask at a time.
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
    batch = arrays.whole(batch, "batch")
    if callable(labeler):
        while rows := job.ask(count=batch):
            job.tell(rows, [labeler(row) for row in rows])
        return job.result()
    is_adversary = arrays.choice(labeler, "labeler", LABELERS) == "adversary"
    takes_truth = not is_adversary or isinstance(job._state, PosteriorState)
    if (truth is None and not is_adversary) or (truth is not None and not takes_truth):
        raise InputError(
            "every labeler but the adversary needs truth, and the exact adversary takes none"
        )
    rate = arrays.number(rate, "rate", 0, 1)
    oracle = None
    if truth is not None:
        skip_rate = 0.0 if labeler == "honest" else rate
        oracle = _Oracle(labeler, _read_truth(truth, job), skip_rate, arrays.generator(rng))
    game = _exact_game(job) if oracle is None else None
    while rows := job.ask(count=batch, by="position"):
        asking, pending = job._state, job._record.pending
        for row in rows:
            cells = [cell for cell in pending if cell // len(job._tasks) == row]
            if oracle:
                signs = [oracle.reply(asking, job._state, cell) for cell in cells]
            elif game:
                game = _adversarial_move(game, cells)
                signs = [game.answers[cell] for cell in cells]
            job._tell_cells(cells, signs)
    return job.result()


def worst_bill(labeling: Labeling) -> float:
    """The most that any labeler can get on one task, by trying every sequence of replies.

    Unlike the adversary, these labelers need not leave anything identifiable.
    """

    def worst_from(state: LabelingState) -> float:
        questions = state.questions(1)
        return max(map(worst_from, state.successors(questions))) if questions else state.spent

    return worst_from(_exact_game(labeling))


def _read_truth(truth: Any, job: Labeling) -> Ints:
    """The code of each row's class, for each task."""
    n_rows, n_tasks = len(job._ids), len(job._tasks)
    aligned = align(truth, job._ids, job._tasks, "truth")
    labels = np.atleast_1d(job._state.classes.codes(aligned, "truth"))
    if len(labels) != n_rows or labels.size != n_rows * n_tasks:
        raise InputError(f"truth needs {n_rows:,} rows of {n_tasks} label(s)")
    return labels.reshape(n_rows, n_tasks)


@dataclasses.dataclass(frozen=True)
class _Oracle:
    """A labeler who knows the truth."""

    labeler: str
    truth: Ints
    skip_rate: float
    rng: np.random.Generator

    def reply(self, asking: _State, now: _State, cell: int) -> int:
        """``asking`` chose the batch, and ``now`` has its earlier replies."""
        row, task = divmod(cell, now.settings.n_tasks)
        wants_to_skip = self.rng.random() < self.skip_rate
        errs = self.rng.random() < now.settings.noise[row]
        if wants_to_skip and self._may_skip(asking, now, row, task):
            return 0
        code, n_classes = int(self.truth[row, task]), len(now.classes.names)
        if errs:
            code += 1 if n_classes == 2 else int(self.rng.integers(1, n_classes))
        return now.classes.reply(code % n_classes)

    def _may_skip(self, asking: _State, now: _State, row: int, task: int) -> bool:
        truth = self.truth[:, task]
        if self.labeler == "myopic":
            return True
        if isinstance(now, LabelingState):
            return _stays_identifiable(now.spaces[task], row, truth > 0)
        if self.labeler == "adversary" and isinstance(asking, PosteriorState):
            return bool(asking.fit.predictions[row] != truth[row])
        if not isinstance(now.learner, Candidates):
            return True
        candidates, is_kept = now.learner.distinct, ~now.evidence.is_skipped
        is_kept[row] = False
        best = candidates[(candidates == truth).sum(axis=1).argmax()]
        return bool(((candidates != best) & is_kept).any(axis=1).sum() == len(candidates) - 1)


def _stays_identifiable(space: EffectiveVersionSpace, skipped_row: int, truth: Bools) -> bool:
    return space.given(np.array([skipped_row]), np.array([0])).is_identifiable(truth)


def _exact_game(job: Labeling) -> LabelingState:
    """The same class, prices and answers under an exact method."""
    state, source = job._state, job._problem.sources[0]
    if isinstance(state, LabelingState):
        return state
    if not (isinstance(state.learner, Candidates) and isinstance(source, HypothesisClass)):
        raise InputError(
            "the adversary needs truth, unless the candidates are listed yeses and noes"
        )
    settings = dataclasses.replace(state.settings, epsilon=None)
    return exact_state([source], settings).with_history(list(state.answers.items()))


def _adversarial_move(state: LabelingState, cells: list[int]) -> LabelingState:
    """The state after the dearest reply and, of equally good ones, one that is paid now."""
    if state.settings.is_noisy:
        raise InputError("the adversary plays without noise")
    _ = state.game  # refused now if it is too large, so that no later search is cut short
    unit = state.settings.prices.max()

    def final_bill(successor: LabelingState) -> float:
        return float(round((successor.spent + successor.game.cost) / unit, 10))

    return max(state.successors(cells), key=final_bill)
