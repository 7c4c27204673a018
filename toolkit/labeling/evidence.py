"""What the method ``posterior`` knows of each row, and what a learner makes of that."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from multiagentic.labeling.settings import LabelingSettings
from multiagentic.solvers.arrays import Bools, Ints

UNLABELLED = -1


@dataclass(frozen=True, eq=False, kw_only=True)
class Evidence:
    """Each row's class or ``UNLABELLED``. ``is_given`` marks the labels that were never bought."""

    codes: Ints
    is_skipped: Bools
    is_given: Bools
    n_classes: int
    settings: LabelingSettings

    @property
    def is_labelled(self) -> Bools:
        return self.codes >= 0


class Fit(ABC):
    """A learner's conclusion. It depends on the evidence alone, and not on the order of it."""

    @property
    @abstractmethod
    def predictions(self) -> Ints:
        """Each row's class, by the best model so far."""

    @property
    @abstractmethod
    def model(self) -> dict[str, Any] | None:
        """That model in plain numbers, if it can be put so."""

    @property
    @abstractmethod
    def is_confident(self) -> bool:
        """Whether the rule for stopping at ``epsilon`` and ``delta`` is met."""

    @abstractmethod
    def proposals(self, is_askable: Bools, count: int) -> Iterator[int]:
        """Rows for a batch of ``count``, best first. The caller updates ``is_askable``."""

    @abstractmethod
    def held_out(self, rows: Ints) -> Ints:
        """The predictions of some labelled rows, as near as can be without their labels."""
