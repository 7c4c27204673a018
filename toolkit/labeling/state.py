"""Where labeling stands after some answers, and what each learner asks next."""

import contextlib
import dataclasses
import functools
import itertools
import math
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from multiagentic.labeling.bisection import bisecting
from multiagentic.labeling.game import MOST_HYPOTHESES, Game, TooLargeError
from multiagentic.labeling.terms import Said, Terms
from multiagentic.models.hypotheses.effective_space import ListedSpace, Space
from multiagentic.models.hypotheses.hypothesis_class import ConflictError
from multiagentic.solvers import InputError
from multiagentic.solvers.arrays import Bools, Ints

METHODS = ("minimax", "effective", "bisect", "random", "epi-cal")


@dataclass(frozen=True, eq=False, kw_only=True)
class State:
    """``said`` is everything that the labeler said, and ``answers`` what that settles."""

    terms: Terms
    method: str
    budget: float | None
    roots: tuple[Space, ...]
    spaces: tuple[Space, ...]
    said: Said
    answers: dict[int, int]
    is_solved: bool = False

    def after(self, said: Said, answers: dict[int, int]) -> "State":
        """A conflict names cells."""
        tasks, is_longer = self.terms.tasks, self.answers.items() <= answers.items()
        known, spaces = (self.answers, list(self.spaces)) if is_longer else ({}, list(self.roots))
        for task, space in enumerate(spaces):
            if cells := [cell for cell in answers if cell % tasks == task and cell not in known]:
                signs = np.array([answers[cell] for cell in cells])
                try:
                    spaces[task] = space.after(np.array(cells) // tasks, signs)
                except ConflictError as error:
                    raise ConflictError(
                        np.array(error.rows) * tasks + task, error.args[1]
                    ) from None
        is_solved = is_longer and (self.is_solved or "game" in vars(self))
        return dataclasses.replace(
            self, spaces=tuple(spaces), said=said, answers=answers, is_solved=is_solved
        )

    def replies(self, cells: list[int]) -> Iterator["State"]:
        """After each reply to these cells that some hypothesis allows, without noise."""
        for signs in itertools.product((1, -1, 0), repeat=len(cells)):
            answers = self.answers | dict(zip(cells, signs, strict=True))
            with contextlib.suppress(ConflictError):
                yield self.after(list(answers.items()), answers)

    def until(self, count: int, *, of: "State | None" = None) -> "State":
        """After the first ``count`` things said, here or in the state ``of``."""
        said = (of or self).said[:count]
        return self.after(said, self.terms.settled(said) if self.terms.is_noisy else dict(said))

    @property
    def is_effective(self) -> bool:
        """Whether the learner drops hypotheses that can no longer be identified."""
        return self.method in METHODS[:2]

    def size(self, effective: bool) -> int | None:
        sizes = [space.size(effective) for space in self.spaces]
        return 0 if 0 in sizes else None if None in sizes else math.prod(filter(None, sizes))

    @functools.cached_property
    def spent(self) -> float:
        return self.terms.bill(self.said)

    @functools.cached_property
    def untold(self) -> Bools:
        """Rows × tasks."""
        found = self.terms.pool.repeat(self.terms.tasks)
        found[list(self.answers)] = False
        return found.reshape(-1, self.terms.tasks)

    def undecided(self, effective: bool) -> Bools:
        return np.array([space.decided(effective) == 0 for space in self.spaces]).T

    @functools.cached_property
    def _useful(self) -> Bools:
        return np.asarray((self.untold & self.undecided(self.is_effective)).any(axis=1))

    @functools.cached_property
    def half_told(self) -> Ints:
        """Rows that have an answer for some tasks only. They are finished, whatever else holds."""
        return np.flatnonzero(self.untold.any(axis=1) & ~self.untold.all(axis=1))

    @functools.cached_property
    def _left(self) -> float:
        return math.inf if self.budget is None else self.budget * (1 + 1e-12) - self.spent

    @functools.cached_property
    def is_close(self) -> bool:
        """Whether the consistent hypotheses differ on at most ``epsilon`` of all the rows."""
        epsilon = self.terms.epsilon
        return bool(epsilon and self.undecided(False).any(axis=1).mean() <= epsilon)

    @functools.cached_property
    def status(self) -> str:
        if len(self.half_told):
            return "asking"
        if (size := self.size(self.is_effective)) == 1 or self.is_close:
            return "identified"
        if size == 0 or not self._useful.any():
            return "impossible"
        return "asking" if (self.terms.prices[self._useful] <= self._left).any() else "budget"

    def questions(self, count: int) -> list[int]:
        """Up to ``count`` rows that the budget covers together. Rows already begun come first."""
        if self.status != "asking":
            return []
        if len(self.half_told):
            return list(self.half_told[:count].tolist())
        found, left, prices = list[int](), self._left, self.terms.prices
        unsettled = [row for row, _ in self.said if row not in self.answers and self._useful[row]]
        for row in itertools.chain(unsettled, self._choices(found, count)):
            if row not in found and prices[row] <= left:
                found.append(row)
                left -= prices[row]
            if len(found) == count:
                break
        return found

    def _choices(self, taken: list[int], count: int) -> Iterator[int]:
        is_open = self._useful & (self.terms.prices <= self._left)
        if self.method == "random":
            order = self.terms.shuffled
            yield from order[self.untold[order].any(axis=1)].tolist()
            return
        if self.method == "minimax" and (best := self.game.question) is not None:
            yield best
        if self.method != "epi-cal":
            seed = [self.terms.seed, len(self.answers)]
            # If no identifiable sample is found, or they all agree, every sample gets a vote.
            for effective in (True, False)[not self.is_effective :]:
                voters = [space.voters(effective, seed) for space in self.spaces]
                yield from bisecting(voters, self.terms.expected, is_open, taken, count)
                if taken:
                    return
        yield from is_open.nonzero()[0].tolist()

    @functools.cached_property
    def game(self) -> Game:
        """What is left of the game. Once it has been solved, no later search is cut short."""
        matrices = []
        for space in self.spaces:
            if not isinstance(space, ListedSpace):
                raise InputError("the exact cost needs a class that can be listed")
            if (count := self.size(False) or 0) > MOST_HYPOTHESES:
                raise TooLargeError(f"{count:,} hypotheses")
            matrices.append(space.labels[space.voters(False).members])
        labels = product(matrices) & self.untold
        return Game(labels, self.terms.expected, self.terms.charge, patient=self.is_solved)

    @functools.cached_property
    def worst_case(self) -> float | None:
        """The most that can be spent in all, one question at a time."""
        if self.status != "asking":
            return self.spent
        if self.terms.is_noisy:
            return self.budget
        is_begun, is_exact = np.asarray(~self.untold.all(axis=1)), self.method == "minimax"
        owed = np.flatnonzero(self.untold & is_begun[:, None]).tolist()
        if is_exact and len(self.half_told) == 1:
            return max(after.worst_case or 0 for after in self.replies(owed[:1]))
        rows = ~is_begun & (self._useful | (self.method == "random"))
        prices, size = np.sort(self.terms.prices[rows])[::-1], self.size(self.is_effective)
        if size is not None and (size < 2 or (self.terms.tasks == 1 and self.method != "random")):
            prices = prices[: max(0, size - 1)]  # each label removes a hypothesis
        most = max(0, self.game.cost) if is_exact and not owed else prices.sum()
        most += self.terms.bill([*self.said, *((cell, 1) for cell in owed)])
        return float(
            f"{most if self.budget is None else max(self.spent, min(most, self.budget)):.12g}"
        )


def product(matrices: list[Bools]) -> Bools:
    """Every choice of one hypothesis for each task: hypotheses × rows × tasks."""
    picks: Ints = np.indices([len(one) for one in matrices]).reshape(len(matrices), -1)
    return np.stack([one[pick] for one, pick in zip(matrices, picks, strict=True)], axis=2)
