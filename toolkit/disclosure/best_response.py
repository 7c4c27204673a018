"""Each person's best edit: the profile in the action set to which a model gives the best score.

For a linear score this is a separable knapsack problem, which bisection on its Lagrange multiplier
solves exactly if every movable column is continuous. For any other score it is a search.
"""

import itertools
from collections.abc import Callable
from dataclasses import dataclass
from typing import TypeAlias

import numpy as np

from multiagentic.disclosure.action_set import Profiles, ProfileSet, stack
from multiagentic.solvers.arrays import Bools, Floats, Ints

Score: TypeAlias = Callable[[Profiles], Floats]

_WITHIN = 1 - 1e-6  # of the radius, which itself is out of reach
_BISECTIONS = 40
_FILLS = 2  # rounds that give what a discrete column cannot use to the other discrete ones
_GREEDY_ROUNDS = 3
_STEPS = (-1.0, -0.5, -0.25, 0.25, 0.5, 1.0)  # shares of the distance that is left
_MOST_CELLS = 4 * 10**6  # scored at once


def best_edits(actions: ProfileSet, people: Profiles, score: Score, *, is_linear: bool) -> Profiles:
    if is_linear:
        slopes, gains = _local_slopes(actions, people.take(np.arange(1)), score)
        return _linear_edits(actions, people, slopes, gains)
    width = people.numbers.shape[1] + people.codes.shape[1]
    moves = len(_STEPS) * people.numbers.shape[1] + sum(map(len, actions.choices))
    blocks = 1 + len(people.numbers) * width * moves // _MOST_CELLS
    positions = np.arange(len(people.numbers))
    return stack(
        _searched_edits(actions, people.take(block), score)
        for block in np.array_split(positions, min(blocks, len(positions)))
    )


def random_edits(actions: ProfileSet, people: Profiles, rng: np.random.Generator) -> Profiles:
    """The best edits of people who each believe in a random linear model."""
    count = len(people.numbers)
    gains = [rng.normal(size=(count, len(codes))) / np.sqrt(2) for codes in actions.choices]
    return _linear_edits(actions, people, rng.normal(size=people.numbers.shape), gains)


def _searched_edits(actions: ProfileSet, people: Profiles, score: Score) -> Profiles:
    """The better of a step along the local slopes, which suits smooth scores, and greedy moves."""
    smooth = _linear_edits(actions, people, *_local_slopes(actions, people, score))
    greedy = people
    for rounds_left in reversed(range(_GREEDY_ROUNDS)):
        greedy = _greedy_move(actions, people, greedy, score, is_last=rounds_left == 0)
    return greedy.where(score(smooth) > score(greedy), smooth)


def _with_number(actions: ProfileSet, profiles: Profiles, column: int, step: Floats) -> Profiles:
    """One column moved by at most ``step``, in units of distance."""
    change = step * actions.units[column]
    wanted = profiles.numbers.copy()
    wanted[:, column] += np.trunc(change) if actions.is_whole[column] else change
    return Profiles(actions.allowed(profiles.numbers, wanted), profiles.codes)


def _with_category(profiles: Profiles, column: int, code: int) -> Profiles:
    codes = profiles.codes.copy()
    codes[:, column] = code
    return Profiles(profiles.numbers, codes)


def _local_slopes(
    actions: ProfileSet, people: Profiles, score: Score
) -> tuple[Floats, list[Floats]]:
    """The score's slope in each number, for a unit of distance, and its value at each category."""
    count = len(people.numbers)
    movable = np.flatnonzero(actions.is_movable).tolist()
    probes = [people]
    for column in movable:
        # A whole number must move by at least 1 to show a slope.
        step = max(
            actions.radius / 2, 1.5 / actions.units[column] if actions.is_whole[column] else 0
        )
        probes += [_with_number(actions, people, column, np.full(count, s)) for s in (step, -step)]
    for column, codes in enumerate(actions.choices):
        probes += [_with_category(people, column, code) for code in codes.tolist()]
    scores = score(stack(probes)).reshape(len(probes), count)

    slopes = np.zeros(people.numbers.shape)
    for place, column in enumerate(movable):
        up, down = 1 + 2 * place, 2 + 2 * place
        span = (probes[up].numbers - probes[down].numbers)[:, column] / actions.units[column]
        slopes[:, column] = (scores[up] - scores[down]) / np.where(span > 0, span, np.inf)
    ends = 1 + 2 * len(movable) + np.cumsum([0, *map(len, actions.choices)])
    return slopes, [scores[first:last].T for first, last in itertools.pairwise(ends)]


def _linear_edits(
    actions: ProfileSet, people: Profiles, slopes: Floats, values: list[Floats]
) -> Profiles:
    """``slopes`` and each of ``values`` have a row for each person, or one row for all."""
    count = len(people.numbers)
    slopes = np.broadcast_to(slopes * actions.is_movable, people.numbers.shape)
    targets = people.codes.copy()
    gains = np.zeros(people.codes.shape)
    for column, (codes, value) in enumerate(zip(actions.choices, values, strict=True)):
        if len(codes):
            value = np.broadcast_to(value, (count, len(codes)))
            own = value[np.arange(count), np.searchsorted(codes, people.codes[:, column])]
            targets[:, column] = codes[value.argmax(axis=1)]
            gains[:, column] = value.max(axis=1) - own
    return _Knapsack(actions, people, slopes, targets, gains).solve()


@dataclass(frozen=True, eq=False)
class _Knapsack:
    """A change to a ``targets`` category adds its ``gains`` to the score.

    ``held`` has a person's numbers and then their codes: NaN if free, and else the value to keep.
    """

    actions: ProfileSet
    people: Profiles
    slopes: Floats
    targets: Ints
    gains: Floats

    def solve(self) -> Profiles:
        """A discrete change may straddle the radius: try without it, and with less of the rest."""
        own = np.hstack(self.people)
        held = np.where(self._is_stuck(self.people), own, np.nan)
        within, beyond = self._bracket(held)
        straddles = self._first_change(within, beyond)
        if not straddles.any():
            return within
        without = self._filled(self._holding(held, within, beyond))
        with_it = self._filled(np.where(straddles, np.hstack(beyond), held))
        is_better = self._gain(with_it) > self._gain(without)
        return without.where(is_better & _is_within(self.actions, self.people, with_it), with_it)

    def _filled(self, held: Floats) -> Profiles:
        """Hold each discrete column once it can go no further, and spend the rest on the others."""
        for _ in range(_FILLS):
            within, beyond = self._bracket(held)
            if not self._first_change(within, beyond).any():
                return within
            held = self._holding(held, within, beyond)
        return self._bracket(np.where(self._is_discrete, np.hstack(within), np.nan))[0]

    def _holding(self, held: Floats, within: Profiles, beyond: Profiles) -> Floats:
        is_done = self._is_stuck(within) | self._first_change(within, beyond)
        return np.where(is_done, np.hstack(within), held)

    @property
    def _is_discrete(self) -> Bools:
        return np.append(self.actions.is_whole, np.ones(self.people.codes.shape[1], dtype=bool))

    def _is_stuck(self, edits: Profiles) -> Bools:
        """The discrete columns in which one more step would pass the radius."""
        actions, people = self.actions, self.people
        left = (_WITHIN * actions.radius) ** 2 - actions.squared_distances(people, edits)
        steps = (2 * np.abs(edits.numbers - people.numbers) + 1) / actions.units**2
        costs = np.hstack([steps, np.ones(people.codes.shape)])
        return np.asarray(self._is_discrete & (costs > left[:, None]))

    def _first_change(self, within: Profiles, beyond: Profiles) -> Bools:
        changes = self._is_discrete & (np.hstack(within) != np.hstack(beyond))
        return np.asarray(changes & (changes.cumsum(axis=1) == 1))

    def _bracket(self, held: Floats) -> tuple[Profiles, Profiles]:
        """The Lagrangian's maximum just within the radius, and just past it."""
        actions, people = self.actions, self.people
        scale = np.sqrt((self.slopes**2).sum(axis=1) + (self.gains**2).sum(axis=1))[:, None]
        scale[scale == 0] = 1
        direction = self.slopes * np.where(actions.is_movable, actions.units, 0.0)
        held_numbers, held_codes = np.hsplit(held, [people.numbers.shape[1]])

        def optimum(reach: Floats) -> Profiles:
            """At a price of ``scale / (2 reach)`` on squared distance."""
            ratio = reach[:, None] / scale
            numbers = actions.allowed(people.numbers, people.numbers + ratio * direction)
            codes = np.where(2 * ratio * self.gains > 1, self.targets, people.codes)
            return Profiles(
                np.where(np.isnan(held_numbers), numbers, held_numbers),
                np.where(np.isnan(held_codes), codes, held_codes).astype(np.int64),
            )

        within, beyond = _bisect(actions, people, optimum)
        return optimum(within), optimum(beyond)

    def _gain(self, edits: Profiles) -> Floats:
        steps = (edits.numbers - self.people.numbers) / self.actions.units
        by_codes = self.gains * (edits.codes != self.people.codes)
        return np.asarray((steps * self.slopes).sum(axis=1) + by_codes.sum(axis=1))


def _is_within(actions: ProfileSet, people: Profiles, edits: Profiles) -> Bools:
    return actions.squared_distances(people, edits) <= (_WITHIN * actions.radius) ** 2


def _bisect(
    actions: ProfileSet, people: Profiles, edits: Callable[[Floats], Profiles]
) -> tuple[Floats, Floats]:
    """For each person, the greatest reach whose edit is within the radius, and one just past it."""
    low = np.full(len(people.numbers), 1e-9 * actions.radius)
    high = np.full(len(people.numbers), 1e9 * actions.radius)
    for _ in range(_BISECTIONS):
        middle = np.sqrt(low) * np.sqrt(high)
        is_within = _is_within(actions, people, edits(middle))
        low, high = np.where(is_within, middle, low), np.where(is_within, high, middle)
    return low, high


def _greedy_move(
    actions: ProfileSet, people: Profiles, current: Profiles, score: Score, *, is_last: bool
) -> Profiles:
    """Change one column: the one that gains most for its distance or, at the last, most of all."""
    count = len(people.numbers)
    spent = actions.squared_distances(people, current)
    left = np.sqrt(np.maximum((_WITHIN**2 * actions.radius) ** 2 - spent, 0))
    moves = [current]
    for column in np.flatnonzero(actions.is_movable).tolist():
        moves += [_with_number(actions, current, column, share * left) for share in _STEPS]
    for column, codes in enumerate(actions.choices if actions.radius > 1 else ()):
        moves += [_with_category(current, column, code) for code in codes.tolist()]
    candidates = stack(moves)
    scores = score(candidates).reshape(len(moves), count)
    merits = scores - scores[0]
    if not is_last:
        added = np.array([actions.squared_distances(people, move) for move in moves]) - spent
        merits = merits / np.sqrt(np.maximum(added, 1e-4 * actions.radius**2))
    is_allowed = np.array([_is_within(actions, people, move) for move in moves])
    best = np.where(is_allowed, merits, -np.inf).argmax(axis=0)
    return candidates.take(best * count + np.arange(count))
