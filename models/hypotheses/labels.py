"""Labels of two or more classes as positions in a list of those classes."""

from collections.abc import Hashable, Sequence
from typing import Any

import numpy as np
import pandas as pd

from multiagentic.models.answers import MISSING_LABELS, spelling
from multiagentic.models.hypotheses.hypothesis_class import HypothesisClass, row_positions
from multiagentic.models.hypotheses.version_space import labelled_rows, positives
from multiagentic.solvers import InputError, arrays
from multiagentic.solvers.arrays import Ints

MOST_CLASSES = 50


def class_codes(
    y: Any, count: int, classes: Sequence[Hashable] | None
) -> tuple[Ints, tuple[Hashable, ...]]:
    """Each label's position among the classes, and those. Of two, the positive comes second."""
    labels = pd.Series(np.ravel(y))
    if len(labels) != count or labels.isna().any():
        raise InputError(
            f"there must be one label for each row; there are {count:,} rows but "
            f"{labels.count():,} labels"
        )
    if classes is None:
        try:
            is_positive = positives(labels, count)
        except InputError:
            classes = _sorted_classes(labels)
        else:
            no, yes = ([*labels[is_positive == side][:1], side][0] for side in (False, True))
            return is_positive.astype(np.int64), (no, yes)
    kinds = tuple(arrays.names(classes, "classes"))
    if not 2 <= len(kinds) <= MOST_CLASSES:
        raise InputError(
            f"there must be 2 to {MOST_CLASSES} classes, not {len(kinds):,}: {list(kinds[:5])}. "
            "If y lacks some, list them all as classes="
        )
    positions = {kind: position for position, kind in enumerate(kinds)}
    if unknown := [label for label in labels if label not in positions]:
        raise InputError(f"the label {unknown[0]!r} is not among the classes {list(kinds)}")
    return np.array([positions[label] for label in labels], dtype=np.int64), kinds


def labels_of_class(hypotheses: HypothesisClass, rows: Any, y: Any) -> tuple[Ints, Any]:
    """The positions with a label, and those labels: yes or no, if the class was given some."""
    if hypotheses.given_labels.any():
        return labelled_rows(hypotheses, rows, y)
    positions = np.arange(hypotheses.n_rows) if rows is None else rows
    return row_positions(positions, hypotheses.n_rows), np.ravel(y)


def _sorted_classes(labels: pd.Series) -> list[Any]:
    """What looks like a gap, a slip of typing or a measurement is a class only if it is listed."""
    is_numeric = pd.api.types.is_numeric_dtype(labels)
    kinds = sorted(set(labels), key=None if is_numeric else str)
    advice = "If each label is a class, list them all as classes="
    spelled: dict[str, Any] = {}
    for kind in kinds:
        text = spelling(kind)
        if text in MISSING_LABELS:
            raise InputError(
                f"y has {kind!r}, which marks a missing label; drop its rows. {advice}"
            )
        if text in spelled:
            raise InputError(f"y has both {spelled[text]!r} and {kind!r}; use one. {advice}")
        if is_numeric and kind % 1:
            raise InputError(f"y has {kind!r}, which looks like a measurement. {advice}")
        spelled[text] = kind
    return kinds
