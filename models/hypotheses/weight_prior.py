"""The prior of a linear classifier's weights and of its noise."""

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from multiagentic.solvers import InputError, arrays, magnitudes
from multiagentic.solvers.aliases import ByName
from multiagentic.solvers.arrays import Floats

PRIORS = ("box", "ball", "sphere", "gaussian")


@dataclass(frozen=True)
class WeightPrior:
    """``w = location + scale * u``, where ``u`` has the standard form of its ``kind``.

    With several classes, their weights are laid end to end. ``noise`` is the deviation of the noise
    in a margin: 0 for none, and None if it is estimated, when its logarithm is standard normal.
    """

    kind: str
    location: Floats
    scale: Floats
    noise: float | None

    @property
    def size(self) -> int:
        return len(self.scale)

    @property
    def variance(self) -> float:
        """Of one coordinate of ``u``."""
        variances = {"box": 1 / 3, "ball": 1 / (self.size + 2), "sphere": 1 / self.size}
        return variances.get(self.kind, 1.0)


def read_prior(
    kind: str,
    location: ByName,
    scale: ByName,
    noise: float | str | None,
    names: Sequence[Hashable],
    classes: Sequence[Hashable],
) -> WeightPrior:
    """Check a user's prior on the named weights, which each of over two classes has."""
    centre = _for_each_weight(location, "location", names, classes)
    widths = _for_each_weight(scale, "scale", names, classes)
    magnitudes.signed(np.abs(centre).max(initial=0), "location", limit=magnitudes.FOURTH_POWER)
    for extreme in (widths.min(initial=1), widths.max(initial=1)):
        magnitudes.positive(float(extreme), "scale", limit=magnitudes.FOURTH_POWER)
    if kind == "sphere" and len(widths) == 1:
        raise InputError("a sphere needs two or more weights")
    return WeightPrior(arrays.choice(kind, "prior", PRIORS), centre, widths, _read_noise(noise))


def _read_noise(noise: float | str | None) -> float | None:
    if isinstance(noise, str | bool):
        if noise != "estimate":
            raise InputError(f"noise must be a deviation or 'estimate', not {noise!r}")
        return None
    if noise is None or magnitudes.nonnegative(noise, "noise") == 0:
        return 0.0
    return magnitudes.positive(noise, "noise", limit=magnitudes.FOURTH_POWER)


def _for_each_weight(
    given: Any, name: str, names: Sequence[Hashable], classes: Sequence[Hashable]
) -> Floats:
    copies = len(classes) if len(classes) > 2 else 1
    if isinstance(given, pd.DataFrame) and copies > 1:
        rows = pd.Series([row for _, row in given.iterrows()], given.index, dtype=object)
        given = [_in_order(row, name, names) for row in arrays.by_label(rows, classes, name)]
    elif isinstance(given, pd.DataFrame):
        given = [_in_order(row, name, names) for _, row in given.iterrows()]
    values = arrays.floats(_in_order(given, name, names), name)
    if values.shape not in ((), (len(names),), (copies, len(names))):
        raise InputError(f"{name} must be one number, or one for each of the {len(names)} weights")
    return np.broadcast_to(values, (copies, len(names))).flatten()


def _in_order(given: Any, name: str, names: Sequence[Hashable]) -> Any:
    """The weights' names are text, even where the columns that they come from are numbered."""
    if isinstance(given, Mapping):
        given = {str(key): value for key, value in given.items()}
    elif isinstance(given, pd.Series) and list(given.index) != list(range(len(names))):
        given = given.rename(str)
    return arrays.by_label(given, names, name)
