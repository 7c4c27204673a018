"""What is paid for, and what counts as done."""

import functools
import math
from dataclasses import dataclass
from typing import TypeAlias

import numpy as np

from multiagentic.solvers.arrays import Bools, Floats, Ints

# Every reply in order: a cell, which is row * n_tasks + task, and 1 (yes), -1 (no) or 0 (skip).
History: TypeAlias = list[tuple[int, int]]


@dataclass(frozen=True, eq=False, kw_only=True)
class LabelingSettings:
    """``log_size`` is at least the logarithm of the number of hypotheses, over all the tasks."""

    prices: Floats
    noise: Floats
    epsilon: float | None
    delta: float
    charge: str
    n_tasks: int
    log_size: float
    seed: int

    @functools.cached_property
    def is_noisy(self) -> bool:
        return bool(self.noise.any())

    @property
    def _failure_probability(self) -> float:
        """Noise and approximation share ``delta``, by the union bound."""
        return self.delta / 2 if self.is_noisy and self.epsilon else self.delta

    @functools.cached_property
    def random_order(self) -> Ints:
        return np.random.default_rng(self.seed).permutation(len(self.prices))

    @functools.cached_property
    def pool(self) -> Bools:
        """The rows that may be asked: with ``epsilon``, a sample as large as PAC learning needs.

        A hypothesis that is wrong on over ``epsilon`` of the rows is right on m random ones with a
        probability under exp(-epsilon m), and there are at most exp(log_size) of them.
        """
        pool = np.ones(len(self.prices), dtype=bool)
        if self.epsilon:
            sample_size = (self.log_size - math.log(self._failure_probability)) / self.epsilon
            pool[self.random_order[math.ceil(min(sample_size, len(pool))) :]] = False
        return pool

    @functools.cached_property
    def required_leads(self) -> Ints:
        """How far one answer must lead the other before a row's label is believed.

        This is a sequential probability ratio test. The wrong answer ever leads by k with a
        probability of (noise / (1 - noise))^k.
        """
        with np.errstate(divide="ignore"):
            log_odds = np.log(1 / self.noise - 1)
            leads = math.log(self.pool.sum() / self._failure_probability) / log_odds
        return np.asarray(np.maximum(np.ceil(leads), 1), dtype=np.int64)

    @functools.cached_property
    def expected_costs(self) -> Floats:
        """About what it costs to settle each row, with its repeats."""
        if not self.is_noisy:
            return self.prices
        return self.prices * self.required_leads / (1 - 2 * self.noise)

    def settled_answers(self, history: History) -> dict[int, int]:
        """The labels and skips that the replies amount to, in order."""
        if not self.is_noisy:
            return dict(history)
        leads: dict[int, int] = {}
        answers: dict[int, int] = {}
        for row, sign in history:
            leads[row] = leads.get(row, 0) + sign
            if not answers.get(row) and (not sign or abs(leads[row]) >= self.required_leads[row]):
                answers.pop(row, None)
                answers[row] = sign
        return answers

    def bill(self, history: History) -> float:
        labelled = [cell for cell, sign in history if sign]
        counts = np.bincount(labelled, minlength=len(self.prices) * self.n_tasks)
        by_task = counts.reshape(-1, self.n_tasks)
        payments = by_task.max(axis=1) if self.charge == "one" else by_task.min(axis=1)
        return float(f"{payments @ self.prices:.13g}")
