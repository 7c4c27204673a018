"""A hypothesis class as plain data, for the records of format 1.

Its ``kind`` is ``finite``, ``linear``, ``stumps`` or ``any``. A finite class has its hypotheses'
``names`` and their ``labels``: a ``shape``, and ``bits`` in Base64, row after row with the first
bit highest. Linear models and stumps have their features, in one of two layouts:

- ``rows``, in a labeling's record: ``features`` has a list for each row, ``columns`` the features'
  names, and ``given`` a position and 1 or -1 for each label that narrowed the class.
- ``columns``, in an audit's record: ``columns`` has a list for each feature, and ``names`` their
  names. The class is whole, and every name is text.
"""

import base64
from collections.abc import Hashable
from typing import Any, Literal

import numpy as np
import pandas as pd

from multiagentic.models.hypotheses.finite import AnyClass, FiniteClass
from multiagentic.models.hypotheses.hypothesis_class import HypothesisClass
from multiagentic.models.hypotheses.linear import LinearClass
from multiagentic.models.hypotheses.stumps import StumpClass
from multiagentic.solvers import InputError, arrays
from multiagentic.solvers.arrays import Bools

KINDS: dict[str, Any] = {
    "linear": LinearClass,
    "stumps": StumpClass,
    "any": AnyClass,
    "finite": FiniteClass,
}


def kind_of(hypotheses: HypothesisClass) -> str:
    for kind, cls in KINDS.items():
        if isinstance(hypotheses, cls):
            return kind
    raise InputError(f"a {type(hypotheses).__name__} cannot be saved")


def serialize(hypotheses: HypothesisClass, layout: Literal["rows", "columns"]) -> dict[str, Any]:
    """Equal classes give equal data, so this also serves to compare them."""
    data: dict[str, Any] = {"kind": kind_of(hypotheses)}
    if isinstance(hypotheses, FiniteClass):
        to_json = _number_or_text if layout == "rows" else str
        data["names"] = [to_json(name) for name in hypotheses.names]
        data["labels"] = encode_labels(hypotheses.label_matrix())
    elif isinstance(hypotheses, LinearClass | StumpClass) and layout == "rows":
        signs = hypotheses.given_labels.tolist()
        data["columns"] = hypotheses.feature_names
        data["features"] = hypotheses.features.tolist()
        data["given"] = [[row, sign] for row, sign in enumerate(signs) if sign]
    elif isinstance(hypotheses, LinearClass | StumpClass):
        data["names"] = hypotheses.feature_names
        data["columns"] = hypotheses.features.T.tolist()
    return data


def deserialize(data: dict[str, Any], n_rows: int) -> HypothesisClass:
    """The class, from either layout. Only the kind ``any`` needs ``n_rows``."""
    kind = arrays.choice(data["kind"], "hypotheses", list(KINDS))
    if kind == "any":
        return AnyClass(n_rows)
    if kind == "finite":
        return FiniteClass(decode_labels(data["labels"]), names=data["names"])
    if "names" in data:
        features = pd.DataFrame(np.transpose(data["columns"]), columns=data["names"])
        given = []
    else:
        features = pd.DataFrame(data["features"], columns=data["columns"])
        given = data["given"]
    whole: HypothesisClass = KINDS[kind](features)
    return whole.given([row for row, _ in given], [sign for _, sign in given])


def encode_labels(labels: Bools) -> dict[str, Any]:
    return {"shape": labels.shape, "bits": base64.b64encode(np.packbits(labels).tobytes()).decode()}


def decode_labels(encoded: dict[str, Any]) -> Bools:
    bits = np.unpackbits(np.frombuffer(base64.b64decode(encoded["bits"]), dtype=np.uint8))
    return bits[: np.prod(encoded["shape"])].reshape(encoded["shape"]).view(bool)


def _number_or_text(name: Hashable) -> int | str:
    plain = name.item() if isinstance(name, np.generic) else name
    return plain if type(plain) is int else str(plain)
