"""Going on from a saved audit, if it is of the same rows, groups, class and black box."""

import dataclasses
from typing import Any

from multiagentic.fairness.auditor import Auditor
from multiagentic.solvers import InputError
from multiagentic.solvers.aliases import FilePath

_PARTS = {
    "ids": "rows",
    "every_group": "groups or true labels",
    "population": "groups or weights",
    "hypotheses": "features, class or candidates",
}


def resume(saved: Auditor, fresh: Auditor, settings: dict[str, Any], record: FilePath) -> Auditor:
    """``saved`` under the new ``settings``. ``fresh`` is the audit as it was asked for now."""
    old, new = (one._state.subject() | {"ids": one.ids} for one in (saved, fresh))
    for part, what in _PARTS.items():
        if old[part] != new[part]:
            raise InputError(
                f"{record} is an audit with other {what}. Give the file and the flags that began "
                "it, or another --record"
            )
    if fresh._state.source and saved._state.source not in ("", fresh._state.source):
        raise InputError(f"{record} is an audit of {saved._state.source}; give another --record")
    if old["features"] and new["features"] and old["features"] != new["features"]:
        raise InputError(f"{record} is an audit with other features; give another --record")
    if new["features"] and not old["features"]:
        saved._start(dataclasses.replace(saved._state, features=fresh._state.features))
    saved._change_settings(**settings)
    return saved
