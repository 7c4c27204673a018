"""The ``state`` of a labeling record.

It has the ``method``, the ``seed``, the settings as ``terms``, and the ``tasks``, each a ``name``
with its class (``models/hypotheses/serialization.py``). With noise, ``votes`` lists every reply.
With several tasks the record's ids name a row and a task, and ``rows`` has the rows' own.
``source`` says how the command read its files.

The other keys are optional. An exact method may have ``checks``, the number of spot checks that is
wanted, ``spot_checks``, their rows, and ``refused``, the replies that contradicted its class.

The method ``posterior`` lists every reply in ``votes``, and has the key ``posterior``, with the
``classes``, the ``given`` labels and the ``random_share``. Replies are as in ``classes.py``. Its
task may be of two more kinds: ``predictions``, with ``names``, a ``shape`` and a byte for each of
the ``codes`` in Base64; and ``estimator``, of which only the ``type`` is kept.
"""

import base64
import dataclasses
from collections.abc import Hashable, Sequence
from typing import Any

import numpy as np
import pandas as pd

from multiagentic import records
from multiagentic.labeling.classes import YES_OR_NO, Classes, declared_classes
from multiagentic.labeling.exact_session import after_replies
from multiagentic.labeling.learners import EstimatorLearner
from multiagentic.labeling.posterior_state import POSTERIOR, PosteriorState
from multiagentic.labeling.selection import Candidates
from multiagentic.labeling.settings import History
from multiagentic.labeling.starting import Source, Tasks
from multiagentic.labeling.state import METHODS, LabelingState
from multiagentic.models.hypotheses.serialization import deserialize, serialize
from multiagentic.solvers import InputError, arrays
from multiagentic.solvers.aliases import FilePath
from multiagentic.solvers.arrays import Floats


def saved_state(state: LabelingState | PosteriorState, tasks: Tasks) -> dict[str, Any]:
    settings = state.settings
    saved: dict[str, Any] = {
        "method": state.method,
        "seed": settings.seed,
        "terms": {
            "epsilon": settings.epsilon,
            "delta": settings.delta,
            "charge": settings.charge,
            "prices": _one_or_each(settings.prices),
            "noise": _one_or_each(settings.noise),
            "budget": state.budget,
        },
        "votes": state.history if settings.is_noisy else None,
        "tasks": [
            {"name": name} | serialize_source(source)
            for name, source in zip(tasks.names, tasks.sources, strict=True)
        ],
    }
    if isinstance(state, PosteriorState):
        posterior = {
            "classes": state.classes.names,
            "given": state.given,
            "random_share": state.random_share,
        }
        return saved | {"votes": state.history, "posterior": posterior}
    optional = {"checks": state.checks, "spot_checks": state.spot_checks, "refused": state.refused}
    return saved | {key: value for key, value in optional.items() if value}


def serialize_source(source: Source) -> dict[str, Any]:
    if isinstance(source, EstimatorLearner):
        return {"kind": "estimator", "type": type(source.estimator).__name__}
    if isinstance(source, Candidates):
        return {
            "kind": "predictions",
            "names": records.Record(source.names).ids,
            "shape": source.codes.shape,
            "codes": base64.b64encode(source.codes.tobytes()).decode(),
        }
    return serialize(source, "rows")


def saved_arguments(saved: dict[str, Any], n_rows: int) -> dict[str, Any]:
    """Those of ``Labeling``. They lack the ``hypotheses`` if that was an estimator."""
    arguments = {"method": "effective", "rng": saved["seed"], **saved["terms"]}
    classes = YES_OR_NO
    if saved["method"] == POSTERIOR:
        classes = declared_classes(saved["posterior"]["classes"])
        share = saved["posterior"]["random_share"]
        arguments |= {"method": POSTERIOR, "classes": classes.names, "random_share": share}
    if saved["tasks"][0]["kind"] != "estimator":
        tasks = {task["name"]: _hypotheses(task, n_rows, classes) for task in saved["tasks"]}
        arguments["hypotheses"] = tasks
    return arguments


def estimator_arguments(
    path: FilePath, ids: Sequence[Hashable], estimator: Any, X: Any
) -> dict[str, Any]:
    if estimator is None:
        raise InputError(
            f"{path} does not hold its estimator. Give it again: --model, or estimator= and X="
        )
    n_rows = EstimatorLearner(estimator, X, YES_OR_NO).n_rows
    if n_rows != len(ids):
        raise InputError(f"X has {n_rows:,} rows, but {path} has {len(ids):,}")
    if isinstance(X, pd.DataFrame | pd.Series) and not X.index.equals(pd.RangeIndex(n_rows)):
        names, saved = list(map(str, X.index)), list(map(str, ids))
        if names != saved and set(names) == set(saved):
            raise InputError(f"X has the rows of {path} in another order")
    return {"hypotheses": estimator, "X": X}


def restored(
    state: LabelingState | PosteriorState, saved: dict[str, Any], record: records.Record
) -> LabelingState | PosteriorState:
    """A new labeling's state, after the saved replies."""

    def replies(pairs: Any) -> History:
        return _checked_replies(pairs, len(record.ids), state.classes)

    if isinstance(state, PosteriorState):
        given = replies(saved["posterior"]["given"])
        return dataclasses.replace(state, given=given, history=replies(saved["votes"]))
    history = saved["votes"] if state.settings.is_noisy else record.answers.items()
    method = arrays.choice(saved["method"], "method", METHODS)
    return dataclasses.replace(
        after_replies(state, record, replies(history)),
        method=method,
        is_solved=method == "minimax",
        checks=arrays.whole(saved.get("checks", 0), "checks", least=0),
        spot_checks=tuple(arrays.positions(saved.get("spot_checks", ()), len(state.unanswered))),
        refused=tuple(replies(saved.get("refused", ()))),
    )


def _hypotheses(task: dict[str, Any], n_rows: int, classes: Classes) -> Any:
    if task["kind"] != "predictions":
        return deserialize(task, n_rows)
    codes = np.frombuffer(base64.b64decode(task["codes"]), dtype=np.uint8).reshape(task["shape"])
    return pd.DataFrame(np.array(classes.names, dtype=object)[codes], task["names"])


def _checked_replies(pairs: Any, n_cells: int, classes: Classes) -> History:
    allowed = {0, *map(classes.reply, range(len(classes.names)))}
    cells = arrays.positions([cell for cell, _ in pairs], n_cells)
    replies = [reply for _, reply in pairs]
    if not allowed.issuperset(replies):
        raise InputError(f"an answer is one of {sorted(allowed)}")
    return list(zip(cells, map(int, replies), strict=True))


def _one_or_each(values: Floats) -> Any:
    return values.tolist() if np.ptp(values) else float(values[0])
