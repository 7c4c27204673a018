"""The ``state`` of a labeling record.

It has the ``method``, the ``seed``, the ``terms`` and the ``tasks``, each with a ``name`` and a
``kind``. A ``finite`` one has ``names`` and ``labels``; ``linear`` and ``stumps`` have ``columns``,
``features`` and the labels ``given`` beforehand. With noise, ``votes`` lists every answer. With
several tasks the record's ids name a row and a task, and ``rows`` has the rows' own.
"""

from typing import Any

import numpy as np

from multiagentic.labeling.state import State
from multiagentic.models.hypotheses.serialization import serialize


def written(state: State, tasks: list[str]) -> dict[str, Any]:
    terms = state.terms
    own = {name: getattr(terms, name) for name in ("epsilon", "delta", "charge")}
    for name in ("prices", "noise"):
        values = getattr(terms, name)
        own[name] = values.tolist() if np.ptp(values) else float(values[0])
    return {
        "method": state.method,
        "seed": terms.seed,
        "terms": own | {"budget": state.budget},
        "votes": state.said if terms.is_noisy else None,
        "tasks": [
            {"name": name} | serialize(root.hypotheses, "rows")
            for name, root in zip(tasks, state.roots, strict=True)
        ],
    }
