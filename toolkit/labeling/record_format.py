"""The ``state`` of a labeling record.

It has the ``method``, the ``seed``, the settings as ``terms``, and the ``tasks``, each a ``name``
with its class (``models/hypotheses/serialization.py``). With noise, ``votes`` lists every reply.
With several tasks the record's ids name a row and a task, and ``rows`` has the rows' own.
``source`` says how the command read its files.
"""

from typing import Any

import numpy as np

from multiagentic.labeling.state import LabelingState
from multiagentic.models.hypotheses.serialization import serialize
from multiagentic.solvers.arrays import Floats


def saved_state(state: LabelingState, tasks: list[str]) -> dict[str, Any]:
    settings = state.settings
    return {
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
            {"name": name} | serialize(space.hypotheses, "rows")
            for name, space in zip(tasks, state.initial_spaces, strict=True)
        ],
    }


def _one_or_each(values: Floats) -> Any:
    return values.tolist() if np.ptp(values) else float(values[0])
