"""What a label may be: yes or no, or one of several named classes."""

from collections.abc import Hashable, Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from multiagentic import records
from multiagentic.labeling.inputs import read_signs
from multiagentic.models.answers import MISSING_LABELS, WORDS, readings, spelling, yes_or_no
from multiagentic.models.hypotheses.labels import MOST_CLASSES
from multiagentic.solvers import InputError, arrays
from multiagentic.solvers.arrays import Ints
from multiagentic.tables.questions import SKIPS

_ADVICE = "For other classes, list them all as classes= or --classes"


@dataclass(frozen=True)
class Classes:
    """A class has a *code*, its position among the ``names``.

    A history holds *replies*: 0 for a skip, and else -1 and 1 for no and yes, or the code plus 1.
    """

    names: tuple[Hashable, ...]

    @property
    def is_yes_or_no(self) -> bool:
        return self == YES_OR_NO

    @property
    def listed(self) -> str:
        return "yes, no" if self.is_yes_or_no else ", ".join(map(str, self.names))

    def code(self, reply: int) -> int:
        return int(reply > 0) if self.is_yes_or_no else reply - 1

    def reply(self, code: int) -> int:
        return 2 * code - 1 if self.is_yes_or_no else code + 1

    def word(self, reply: int) -> Hashable:
        return self.names[self.code(reply)] if reply else "skip"

    def codes(self, values: Any, what: str) -> Ints:
        """In the shape of ``values``, whatever their case or the way a number is written."""
        if self.is_yes_or_no:
            return yes_or_no(values, what, advice=_ADVICE).astype(np.int8)
        cells = np.asarray(values, dtype=object)
        places, kinds = pd.factorize(cells.ravel(), use_na_sentinel=False)
        known = {spelling(name): code for code, name in enumerate(self.names)}
        for kind in kinds:
            if spelling(kind) not in known:
                raise InputError(f"{what} must be among {self.listed}, not {kind!r}. {_ADVICE}")
        codes = np.array([known[spelling(kind)] for kind in kinds], dtype=np.int8)
        return np.asarray(codes[places].reshape(cells.shape))

    def replies(self, answers: list[Any]) -> list[int]:
        if self.is_yes_or_no:
            return read_signs(answers)
        skips = set(SKIPS) - set(map(spelling, self.names))  # the size S is no skip
        return [
            0 if one is None or spelling(one) in skips else int(self.codes(one, "answers")) + 1
            for one in answers
        ]


YES_OR_NO = Classes(("no", "yes"))


def declared_classes(names: Iterable[Hashable]) -> Classes:
    plain = records.Record(arrays.names(names, "classes")).ids
    spellings = arrays.names(map(spelling, plain), "classes")
    if not 2 <= len(plain) <= MOST_CLASSES:
        raise InputError(
            f"there must be 2 to {MOST_CLASSES} classes, not {len(plain):,}: {list(plain[:5])}. "
            "If some have not occurred yet, list them all as classes= or --classes"
        )
    if {"", "skip", "undo", "quit"} & set(spellings):
        raise InputError("a class cannot be named skip, undo or quit, or have an empty name")
    if sorted(readings(spellings)) == [-1, 1]:
        return YES_OR_NO
    return Classes(tuple(plain))


def inferred_classes(values: Any) -> Classes:
    """Words, or whole numbers, name classes. What may be yes or no with a slip is read as that."""
    if getattr(values, "dtype", None) == np.dtype(bool):
        return YES_OR_NO
    cells = values if isinstance(values, np.ndarray) else np.asarray(values, dtype=object)
    try:
        kinds = {spelling(kind): kind for kind in pd.unique(cells.ravel())}
    except TypeError:  # rows of unequal length
        return YES_OR_NO
    if readings(list(kinds)).all() or kinds.keys() & {*WORDS, *MISSING_LABELS, "<na>"}:
        return YES_OR_NO
    if any(kind is None for kind in kinds.values()):
        return YES_OR_NO
    numbers = pd.to_numeric(pd.Series(list(kinds)), errors="coerce")
    if numbers.isna().all():
        return declared_classes(sorted(str(kind).strip() for kind in kinds.values()))
    if (numbers % 1 == 0).all():
        return declared_classes(sorted(map(int, numbers)))
    return YES_OR_NO
