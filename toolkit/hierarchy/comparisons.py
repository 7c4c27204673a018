"""Hier-REGIME (Algorithm 27): a hierarchical policy from a rater's preferences, by ask-and-tell.

The record's ``state`` has the ``model``'s checksum, the ``seed``, the counts ``low`` and ``high``,
and the ``questions`` as they were asked.
"""

import hashlib
import os
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd
from scipy import special

from multiagentic import records
from multiagentic.hierarchy import design
from multiagentic.hierarchy.hierarchy import Hierarchy
from multiagentic.hierarchy.levels import HierarchicalPolicy
from multiagentic.hierarchy.questions import Asker, Question
from multiagentic.models.choices import logistic
from multiagentic.models.decisions.features import read_features
from multiagentic.solvers import InputError, arrays
from multiagentic.solvers.arrays import Floats, Seed

MOST_FEATURES, MOST_QUESTIONS = 100, 10**6
_JOB, _PRECISION = "hierarchy", 0.1
_ANSWERS = {"first": 1, "second": -1, "skip": 0}


class Comparisons:
    """``low`` comparisons of two ways to one goal; then, unless those cover all that matters,
    ``high`` comparisons of two lists of goals.

    The rater's reward must be linear in ``features``, a table by state or by state and action. The
    hierarchy's transitions are used, and its rewards are not.
    """

    def __init__(
        self,
        hierarchy: Hierarchy,
        features: Any,
        *,
        low: int = 100,
        high: int = 50,
        rng: Seed = None,
    ) -> None:
        self._open(hierarchy, features)
        self._counts = arrays.whole(low, "low", least=0), arrays.whole(high, "high", least=0)
        if sum(self._counts) > MOST_QUESTIONS:
            raise InputError(f"there may be up to {MOST_QUESTIONS:,} comparisons")
        self._seed = int(arrays.generator(rng).integers(2**53))
        self._questions = self._asker.low(self._counts[0], np.random.default_rng(self._seed))
        self._record = records.Record(range(1, sum(self._counts) + 1))

    def ask(self, *, count: int = 20) -> pd.DataFrame:
        """The next comparisons, by their numbers. It is empty when there are no more."""
        waiting = self._waiting()[: arrays.whole(count, "count")]
        self._record.pending = waiting
        table = pd.DataFrame(
            [self._questions[row] for row in waiting], columns=["level", "first", "second"]
        )
        return table.set_index(pd.Index(np.add(waiting, 1), name="number", dtype=np.int64))

    def tell(self, numbers: Iterable[int], answers: Iterable[str]) -> None:
        """Each answer is the better one, ``first`` or ``second``; or ``skip``."""
        if isinstance(answers, str) or not isinstance(numbers, Iterable):
            raise InputError("give a list of numbers, and a list of their answers")
        rows = [arrays.whole(number, "a comparison's number") - 1 for number in numbers]
        if max(rows, default=-1) >= len(self._questions):
            raise InputError(f"comparison {max(rows) + 1} has not been asked")
        self._record.tell(
            rows, [_ANSWERS[arrays.choice(a, "an answer", _ANSWERS)] for a in answers]
        )

    def rate(self, weights: Any, *, feedback: str = "current", rng: Seed = None) -> Self:
        """Answer the rest as a Bradley–Terry rater with these weights, who puts the goal first.

        It judges lists of goals by the ``current`` low-level policies, or by ``idealized`` ones.
        """
        true, generator = self._weights(weights), arrays.generator(rng)
        is_ideal = arrays.choice(feedback, "feedback", ("current", "idealized")) == "idealized"
        asker = self._asker
        kappa = asker.levels.stakes(asker.features @ true).kappa
        worths = asker.outcomes(true).visits @ asker.features @ true
        while waiting := self._waiting():
            odds = self._gaps(waiting) @ np.r_[true, kappa]
            if is_ideal and self._questions[waiting[0]]["level"] == "high":
                sides = (self._questions[row]["options"] for row in waiting)
                odds = np.array([worths[a].sum() - worths[b].sum() for a, b in sides])
            is_first = generator.random(len(odds)) < special.expit(odds)
            self._record.tell(waiting, np.where(is_first, 1, -1).tolist())
        return self

    def result(self) -> "Preferences":
        """From the answers so far. The low level rests on low-level answers alone."""
        asker, left = self._asker, len(self._waiting())
        outcomes = asker.outcomes(self._fit("low")[0])
        weights, errors = self._fit("low", "high")
        by_option = asker.levels.outcomes(outcomes.moves, asker.features @ weights)
        is_covered = self._is_covered(asker.high_pool(outcomes))
        rows, _ = self._record.labelled()
        unseen = design.outside(np.eye(len(weights)), self._gaps(rows)[:, :-1])
        errors = np.where(np.abs(unseen).max(axis=1) > 1e-6, np.nan, errors)
        notes = [f"{left:,} comparisons at this level are still to be answered."] * bool(left)
        if not is_covered and not any(self._questions[row]["level"] == "high" for row in rows):
            notes.append("Low-level answers cannot rank the lists of goals, so those are a guess.")
        table = pd.DataFrame({"weight": weights, "error": errors}, self._names).div(
            self._units, axis=0
        )
        return Preferences(
            table, asker.levels.policy(by_option), is_covered, len(rows), tuple(notes), self
        )

    def save(self, path: str | os.PathLike[str]) -> None:
        state = {"model": self._checksum, "seed": self._seed, "questions": self._questions}
        self._record.save(path, _JOB, state | dict(zip(("low", "high"), self._counts, strict=True)))

    @classmethod
    def load(cls, path: str | os.PathLike[str], hierarchy: Hierarchy, features: Any) -> Self:
        found = cls.__new__(cls)
        found._open(hierarchy, features)
        with records.opened(path, _JOB) as (found._record, state):
            checksum, found._seed = state["model"], int(state["seed"])
            found._counts, found._questions = (
                (int(state["low"]), int(state["high"])),
                state["questions"],
            )
            if checksum == found._checksum:
                found._gaps([*range(len(found._questions)), *found._record.answers])
        if checksum != found._checksum:
            raise InputError(f"{path} was begun with another model, other goals or other features")
        return found

    def _open(self, hierarchy: Hierarchy, features: Any) -> None:
        if not isinstance(hierarchy, Hierarchy):
            raise InputError(f"expected a Hierarchy, not a {type(hierarchy).__name__}")
        regions, goals = hierarchy._given
        steps = {"low_steps": hierarchy.low_steps, "high_steps": hierarchy.high_steps}
        levels = Hierarchy(hierarchy.mdp, regions, goals=goals, share=False, **steps)._levels
        names, by_pair, by_state = read_features(levels.model, features)
        if len(names) > MOST_FEATURES:
            raise InputError(f"there may be up to {MOST_FEATURES} features")
        stage = levels.model.stage_at(0)
        by_pair = by_pair + stage.transition_matrix() @ (
            by_state * (np.diff(stage.pair_offsets) == 0)[:, None]
        )
        sizes = np.abs(by_pair).max(axis=0)
        self._names, self._units = names.rename("feature"), np.where(sizes > 0, sizes, 1)
        self._asker = Asker(
            levels, by_pair[levels.pair] / self._units, pd.Series(self._units, names)
        )
        options = levels.options
        known = (
            by_pair,
            stage.next_state,
            stage.probability,
            options.first,
            options.goal,
            [*steps.values()],
        )
        digits = np.concatenate([np.ravel(one) for one in known]).astype("<f4")
        self._checksum = hashlib.sha256(digits.tobytes()).hexdigest()

    def _waiting(self) -> list[int]:
        """Once the low level is answered, the high level's questions are drawn up."""
        waiting = [row for row in range(len(self._questions)) if row not in self._record.answers]
        if waiting or any(one["level"] == "high" for one in self._questions[-1:]):
            return waiting
        outcomes, count = self._asker.outcomes(self._fit("low")[0]), len(self._questions)
        if not self._is_covered(pool := self._asker.high_pool(outcomes)):
            asked, rng = self._gaps(range(count))[:, :-1], np.random.default_rng([self._seed, 1])
            self._questions += self._asker.high(outcomes, pool, asked, self._counts[1], rng)
        return list(range(count, len(self._questions)))

    def _is_covered(self, pool: design.Pool) -> bool:
        known = self._asker.low_pool.gaps[: None if self._counts[0] else 0]
        return bool(np.abs(design.outside(pool.gaps, known)).max(initial=0) < 1e-5)

    def _gaps(self, rows: Iterable[int]) -> Floats:
        questions: list[Question] = self._questions
        gaps = np.array([questions[row]["gap"] for row in rows], dtype=np.float64)
        return gaps.reshape(len(gaps), len(self._names) + 1)

    def _fit(self, *levels: str) -> tuple[Floats, Floats]:
        rows, is_first = self._record.labelled()
        used = np.array([self._questions[row]["level"] in levels for row in rows], dtype=bool)
        gaps, size = self._gaps(rows[used]), len(self._names)
        precision = np.r_[np.full(size, _PRECISION), 1e-4]  # the goal's weight is large
        wins, trials = 1.0 * is_first[used], np.ones(len(gaps))
        weights, hessian = logistic.fit(gaps, wins, trials, precision, np.zeros(size + 1))
        return weights[:-1], np.sqrt(np.diag(np.linalg.inv(hessian)))[:-1]

    def _weights(self, given: Any) -> Floats:
        values = arrays.by_label(given, self._names, "weights")
        return arrays.vector(values, "weights", size=len(self._names)) * self._units


@dataclass(frozen=True, eq=False, repr=False)
class Preferences:
    """``table`` has each feature's ``weight`` and standard ``error``, NaN if no answer sets it
    apart. ``is_covered`` says that low-level feedback is enough. ``policy.value`` is by these
    weights.
    """

    table: pd.DataFrame
    policy: HierarchicalPolicy
    is_covered: bool
    answers: int
    notes: tuple[str, ...]
    _source: Comparisons

    def gap(self, weights: Any) -> float:
        """What the policy loses against the best hierarchical one, if these weights are true."""
        asker, true = self._source._asker, self._source._weights(weights)
        levels, reward = asker.levels, asker.features @ true
        own = levels.policy(
            levels.outcomes(self.policy._outcomes.moves, reward), self.policy._choices
        )
        return levels.policy(asker.outcomes(true)).value - own.value

    def to_dict(self) -> dict[str, Any]:
        table = self.table.astype(object).where(self.table.notna(), None)
        return {
            "weights": {str(name): row for name, row in table.to_dict("index").items()},
            "policy": self.policy.to_dict(),
            "is_covered": self.is_covered,
            "answers": self.answers,
            "notes": list(self.notes),
        }

    def __repr__(self) -> str:
        return f"<Preferences from {self.answers:,} answers>"
