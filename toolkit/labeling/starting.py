"""What the user asks to choose among, read into the learner of the method ``posterior``."""

import dataclasses
from collections.abc import Hashable, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from multiagentic.ask_tell import RowIndex
from multiagentic.labeling.classes import YES_OR_NO, Classes, declared_classes, inferred_classes
from multiagentic.labeling.learners import EstimatorLearner, LinearLearner
from multiagentic.labeling.posterior_state import Learner, PosteriorState
from multiagentic.labeling.selection import Candidates
from multiagentic.labeling.settings import History, LabelingSettings
from multiagentic.models import FiniteClass, HypothesisClass, LinearClass
from multiagentic.models.answers import MISSING_LABELS, spelling
from multiagentic.solvers import InputError, arrays

Source = HypothesisClass | Candidates | EstimatorLearner

_RANDOM_SHARE = 0.1


@dataclasses.dataclass(frozen=True)
class Tasks:
    """What each task chooses among, and the rows and classes that they share."""

    names: list[str]
    sources: list[Source]
    ids: Sequence[Hashable]
    classes: Classes


def read_tasks(hypotheses: Any, X: Any, ids: Any, classes: Any, labels: Any) -> Tasks:
    tasks = dict(hypotheses) if isinstance(hypotheses, Mapping) else {"": hypotheses}
    if isinstance(hypotheses, Mapping) and any(map(_is_one_model, tasks.values())):
        raise InputError("a dict holds a class for each task; for models, give DataFrame(it).T")
    if X is not None and not any(map(_is_estimator, tasks.values())):
        raise InputError("X is for an estimator; a class of models already has its rows")
    found = _classes_of(list(tasks.values()), classes, labels)
    sources = [_read_source(one, X, found) for one in tasks.values()]
    headings = {tuple(h.columns) for h in tasks.values() if hasattr(h, "columns")}
    if isinstance(X, pd.DataFrame | pd.Series) and X.index.is_unique:
        headings = {tuple(X.index)}
    if len({one.n_rows for one in sources}) != 1 or len(headings) > 1:
        raise InputError("there must be a task or more, all on the same rows in the same order")
    positions = range(sources[0].n_rows)
    if ids is None:
        ids = next(iter(headings), positions)
    names = arrays.names(ids, "ids", size=len(positions))
    for columns in headings - {tuple(names), tuple(positions)}:
        if set(columns) == set(names):
            raise InputError("ids has the table's columns in another order; leave ids out")
    arrays.names(list(map(str, names)), "ids")  # 1 and "1" would be one row
    return Tasks(list(map(str, tasks)), sources, names, found)


def given_labels(labels: Any, tasks: Tasks) -> History:
    """From a mapping by id, or an entry for each row. A missing value or a skip is no label."""
    if labels is None:
        return []
    entries = _entries(labels)
    is_numbered = isinstance(labels, pd.Series) and labels.index.equals(
        pd.RangeIndex(len(tasks.ids))
    )
    if is_numbered and set(tasks.ids) != set(entries):
        rows = list(entries)
    elif hasattr(labels, "keys"):
        rows = RowIndex(tasks.ids).positions(entries, "id")
    elif len(entries) == len(tasks.ids):
        rows = list(entries)
    else:
        raise InputError(
            f"labels has {len(entries):,} entries for {len(tasks.ids):,} rows. Give None for a row "
            "without a label, or give a dict by id"
        )
    spellings = set(map(spelling, tasks.classes.names))
    kept = {
        row: label
        for row, label in zip(rows, entries.values(), strict=True)
        if not _is_missing(label) or (isinstance(label, str) and spelling(label) in spellings)
    }
    replies = tasks.classes.replies(list(kept.values()))
    return [(row, reply) for row, reply in zip(kept, replies, strict=True) if reply]


def posterior_state(
    tasks: Tasks, settings: LabelingSettings, given: History, random_share: float | None
) -> PosteriorState:
    if len(tasks.sources) > 1:
        raise InputError("the method posterior is for one task at a time")
    source = tasks.sources[0]
    learner: Learner
    if isinstance(source, LinearClass):
        learner = LinearLearner(source, tasks.classes)
        narrowed = {row: sign for row, sign in enumerate(source.given_labels.tolist()) if sign}
        if narrowed and not tasks.classes.is_yes_or_no:
            raise InputError(
                "this class was narrowed by yeses and noes, so it has no other classes"
            )
        given = list((narrowed | dict(given)).items())
    else:
        learner = Candidates.of_class(source) if isinstance(source, HypothesisClass) else source
    if random_share is None:
        random_share = 0.0 if isinstance(learner, Candidates) else _RANDOM_SHARE
    return PosteriorState(
        settings=settings,
        classes=tasks.classes,
        learner=learner,
        budget=None,
        random_share=arrays.number(random_share, "random_share", 0, 1),
        given=given,
        history=[],
    )


def _classes_of(tasks: list[Any], classes: Any, labels: Any) -> Classes:
    if classes is not None:
        return declared_classes(classes)
    if len(tasks) != 1:
        return YES_OR_NO
    if not (isinstance(tasks[0], HypothesisClass) or _is_estimator(tasks[0])):
        table = tasks[0]
        return inferred_classes(table.to_numpy() if isinstance(table, pd.DataFrame) else table)
    entries = {} if labels is None else _entries(labels)
    present = [one for one in entries.values() if not _is_missing(one) and spelling(one) != "skip"]
    return inferred_classes(present) if present else YES_OR_NO


def _read_source(one: Any, X: Any, classes: Classes) -> Source:
    if isinstance(one, LinearClass):
        return one
    if isinstance(one, HypothesisClass):
        if not classes.is_yes_or_no:
            raise InputError(f"a {type(one).__name__} says yes or no, and not {classes.listed}")
        return one
    if _is_estimator(one):
        return EstimatorLearner(one, X, classes)
    if classes.is_yes_or_no:
        try:
            return FiniteClass(one)
        except InputError:
            classes.codes(one, "the hypotheses' labels")  # its message tells of classes=
            raise
    codes = classes.codes(one, "the hypotheses' labels")
    names = one.index if hasattr(one, "columns") else range(len(np.atleast_1d(codes)))
    return Candidates(codes, arrays.names(names, "the hypotheses"))


def _entries(labels: Any) -> dict[Any, Any]:
    if isinstance(labels, Mapping | pd.Series):
        return dict(zip(arrays.names(labels.keys(), "labels"), dict(labels).values(), strict=True))
    if np.ndim(labels) != 1:
        raise InputError("labels must be a dict by id, or have an entry for each row")
    return dict(enumerate(labels))


def _is_missing(label: Any) -> bool:
    return pd.isna(label) is True or spelling(label) in MISSING_LABELS


def _is_estimator(one: Any) -> bool:
    return callable(getattr(one, "fit", None))


def _is_one_model(labels: Any) -> bool:
    if _is_estimator(labels) or hasattr(labels, "columns"):
        return False
    return np.iterable(labels) and all(map(np.isscalar, labels))
