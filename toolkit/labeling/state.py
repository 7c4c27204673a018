"""Where labeling stands after some answers, and what each learner asks next."""

import contextlib
import dataclasses
import functools
import itertools
import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from multiagentic.labeling.bisection import bisecting_rows
from multiagentic.labeling.classes import YES_OR_NO, Classes
from multiagentic.labeling.minimax import (
    MOST_HYPOTHESES,
    GameTooLargeError,
    LabelingGame,
    product_class,
)
from multiagentic.labeling.settings import History, LabelingSettings
from multiagentic.models.hypotheses.effective_space import (
    EffectiveVersionSpace,
    ListedEffectiveSpace,
)
from multiagentic.models.hypotheses.hypothesis_class import ConflictError
from multiagentic.solvers import InputError
from multiagentic.solvers.arrays import Bools, Ints

METHODS = ("minimax", "effective", "bisect", "random", "epi-cal")


@dataclass(frozen=True, eq=False, kw_only=True)
class LabelingState:
    """``history`` is every reply of the labeler, and ``answers`` what they settle, by cell.

    There is a version space for each task. ``is_solved`` says that the minimax game was solved at
    this state or an earlier one. ``checks`` rows are drawn as ``spot_checks`` once a model is
    identified. ``refused`` has the replies that were set aside after a contradiction.
    """

    classes: ClassVar[Classes] = YES_OR_NO

    settings: LabelingSettings
    method: str
    budget: float | None
    initial_spaces: tuple[EffectiveVersionSpace, ...]
    spaces: tuple[EffectiveVersionSpace, ...]
    history: History
    answers: dict[int, int]
    is_solved: bool = False
    checks: int = 0
    spot_checks: tuple[int, ...] = ()
    refused: tuple[tuple[int, int], ...] = ()

    def with_history(self, history: History) -> "LabelingState":
        """The state after these replies in place of its own. A conflict names cells."""
        answers = self.settings.settled_answers(history)
        n_tasks = self.settings.n_tasks
        is_extension = self.answers.items() <= answers.items()
        known = self.answers if is_extension else {}
        spaces = list(self.spaces if is_extension else self.initial_spaces)
        for task, space in enumerate(spaces):
            cells = [cell for cell in answers if cell % n_tasks == task and cell not in known]
            if not cells:
                continue
            signs = np.array([answers[cell] for cell in cells])
            try:
                spaces[task] = space.given(np.array(cells) // n_tasks, signs)
            except ConflictError as error:
                raise ConflictError(np.array(error.rows) * n_tasks + task, error.noun) from None
        is_solved = is_extension and (self.is_solved or "game" in vars(self))
        return dataclasses.replace(
            self, spaces=tuple(spaces), history=history, answers=answers, is_solved=is_solved
        )

    def with_spot_checks(self) -> "LabelingState":
        """Draw the checks that are due, from the rows whose labels are only inferred."""
        if not (self.checks or self.spot_checks):
            return self
        if not self._is_identified:
            return dataclasses.replace(self, spot_checks=())
        answered = [row for row in self.spot_checks if not self.unanswered[row].all()]
        is_decided = ~self.disagreement_region(self.uses_effective_space and self.size(True) != 0)
        is_inferred = np.asarray((self.unanswered & is_decided).all(axis=1))
        order = np.random.default_rng([self.settings.seed, 1]).permutation(len(is_inferred))
        due = order[is_inferred[order]][: max(0, self.checks - len(answered))]
        return dataclasses.replace(self, spot_checks=(*answered, *due.tolist()))

    def successors(self, cells: list[int]) -> Iterator["LabelingState"]:
        """After each reply to these unanswered cells that some hypothesis allows."""
        for signs in itertools.product((1, -1, 0), repeat=len(cells)):
            with contextlib.suppress(ConflictError):
                yield self.with_history([*self.history, *zip(cells, signs, strict=True)])

    @property
    def uses_effective_space(self) -> bool:
        """Whether the learner drops hypotheses that can no longer be identified."""
        return self.method in ("minimax", "effective")

    def size(self, effective: bool) -> int | None:
        """Of the product of the tasks' version spaces, if it is known."""
        sizes = [space.size(effective) for space in self.spaces]
        if 0 in sizes:
            return 0
        return None if None in sizes else math.prod(filter(None, sizes))

    @functools.cached_property
    def spent(self) -> float:
        return self.settings.bill(self.history)

    @functools.cached_property
    def unanswered(self) -> Bools:
        """Rows × tasks, within the pool."""
        cells = self.settings.pool.repeat(self.settings.n_tasks)
        cells[list(self.answers)] = False
        return cells.reshape(-1, self.settings.n_tasks)

    def disagreement_region(self, effective: bool) -> Bools:
        """Rows × tasks."""
        return np.array([space.decided(effective) == 0 for space in self.spaces]).T

    @functools.cached_property
    def partly_answered(self) -> Ints:
        """Rows that have an answer for some tasks only. They are finished, whatever else holds."""
        return np.flatnonzero(self.unanswered.any(axis=1) & ~self.unanswered.all(axis=1))

    @functools.cached_property
    def is_within_epsilon(self) -> bool:
        """Whether the consistent hypotheses differ on at most ``epsilon`` of all the rows."""
        epsilon = self.settings.epsilon
        return bool(epsilon and self.disagreement_region(False).any(axis=1).mean() <= epsilon)

    @functools.cached_property
    def status(self) -> str:
        if len(self.partly_answered):
            return "asking"
        if self._is_identified:
            return "asking" if self._due_checks else "identified"
        if self.size(self.uses_effective_space) == 0 or not self._is_informative.any():
            return "impossible"
        is_affordable = self.settings.prices[self._is_informative] <= self._budget_left
        return "asking" if is_affordable.any() else "budget"

    def questions(self, count: int) -> list[int]:
        """Up to ``count`` rows that the budget covers together. Rows already begun come first."""
        if self.status != "asking":
            return []
        if len(self.partly_answered):
            return list(self.partly_answered[:count].tolist())
        if self._is_identified:
            return self._due_checks[:count]
        chosen: list[int] = []
        money = self._budget_left
        repeats = [
            row for row, _ in self.history if row not in self.answers and self._is_informative[row]
        ]
        for row in itertools.chain(repeats, self._proposals(chosen, count)):
            if row not in chosen and self.settings.prices[row] <= money:
                chosen.append(row)
                money -= self.settings.prices[row]
            if len(chosen) == count:
                break
        return chosen

    @functools.cached_property
    def game(self) -> LabelingGame:
        """What is left of the game. Once it has been solved, no later search is cut short."""
        matrices = []
        for space in self.spaces:
            if not isinstance(space, ListedEffectiveSpace):
                raise InputError("the exact cost needs a class that can be listed")
            count = self.size(False) or 0
            if count > MOST_HYPOTHESES:
                raise GameTooLargeError(f"{count:,} hypotheses")
            matrices.append(space.label_matrix(False))
        return LabelingGame(
            product_class(matrices) & self.unanswered,
            self.settings.expected_costs,
            self.settings.charge,
            limit_steps=not self.is_solved,
        )

    @functools.cached_property
    def worst_case(self) -> float | None:
        """The most that can be spent in all, one question at a time."""
        if self.status != "asking":
            return self.spent
        if self.settings.is_noisy:
            return self.budget
        if self._is_identified and not len(self.partly_answered):
            return float(f"{self.spent + self.settings.prices[self._due_checks].sum():.12g}")
        is_begun = np.asarray(~self.unanswered.all(axis=1))
        owed = np.flatnonzero(self.unanswered & is_begun[:, None]).tolist()
        if self.method == "minimax" and len(self.partly_answered) == 1:
            after = (state.with_spot_checks() for state in self.successors(owed[:1]))
            return max(state.worst_case or 0 for state in after)
        if self.method == "minimax" and not owed:
            most = max(0, self.game.cost)
        else:
            most = self._bound_on_new_rows(~is_begun)
        most += self.settings.bill([*self.history, *((cell, 1) for cell in owed)])
        most += np.sort(self.settings.prices[~is_begun])[::-1][: self.checks].sum()
        if self.budget is not None:
            most = max(self.spent, min(most, self.budget))
        return float(f"{most:.12g}")

    def _bound_on_new_rows(self, is_new: Bools) -> float:
        is_random = self.method == "random"
        prices = np.sort(self.settings.prices[is_new & (self._is_informative | is_random)])[::-1]
        size = self.size(self.uses_effective_space)
        if size is not None and (size < 2 or (self.settings.n_tasks == 1 and not is_random)):
            prices = prices[: max(0, size - 1)]  # each label removes a hypothesis
        return float(prices.sum())

    @property
    def _is_identified(self) -> bool:
        return self.size(self.uses_effective_space) == 1 or self.is_within_epsilon

    @functools.cached_property
    def _due_checks(self) -> list[int]:
        """In their random order, as far as the budget goes."""
        rows = [row for row in self.spot_checks if self.unanswered[row].any()]
        return rows[: np.count_nonzero(np.cumsum(self.settings.prices[rows]) <= self._budget_left)]

    @functools.cached_property
    def _is_informative(self) -> Bools:
        disputed = self.disagreement_region(self.uses_effective_space)
        return np.asarray((self.unanswered & disputed).any(axis=1))

    @functools.cached_property
    def _budget_left(self) -> float:
        return math.inf if self.budget is None else self.budget * (1 + 1e-12) - self.spent

    def _proposals(self, chosen: list[int], count: int) -> Iterator[int]:
        """The method's rows, best first. The caller adds to ``chosen`` those that it takes."""
        is_askable = self._is_informative & (self.settings.prices <= self._budget_left)
        if self.method == "random":
            order = self.settings.random_order
            yield from order[self.unanswered[order].any(axis=1)].tolist()
            return
        if self.method == "minimax" and self.game.best_question is not None:
            yield self.game.best_question
        if self.method != "epi-cal":
            seed = [self.settings.seed, len(self.answers)]
            costs = self.settings.expected_costs
            # If no identifiable sample is found, or they all agree, every sample gets a vote.
            for effective in (True, False) if self.uses_effective_space else (False,):
                committees = [space.committee(effective, seed) for space in self.spaces]
                yield from bisecting_rows(committees, costs, is_askable, chosen, count)
                if chosen:
                    return
        yield from np.flatnonzero(is_askable).tolist()
