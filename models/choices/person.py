"""How a person distorts amounts and probabilities."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np
import pandas as pd
from scipy import optimize

from multiagentic.solvers import InputError, arrays, magnitudes
from multiagentic.solvers.arrays import Floats

Curve: TypeAlias = Callable[[Any], Any]
ROUNDING = 1e-9  # a computed chance this close to a bound, in proportion, is at that bound
_CHANCES = np.unique(np.r_[0, np.logspace(-15, -3, 61), np.linspace(0, 1, 1001)])
_AMOUNTS = np.r_[-np.logspace(6, -6, 241), 0, np.logspace(-6, 6, 241)]


def power_value(*, gains: float = 0.88, losses: float = 0.88, aversion: float = 2.25) -> Curve:
    """A distortion of amounts: x ^ ``gains`` from 0 up, and -``aversion`` · (-x) ^ ``losses``."""
    up, down = (arrays.number(one, "a power", 1e-3, 1e3) for one in (gains, losses))
    times = magnitudes.positive(aversion, "the aversion", limit=magnitudes.SUMMED)
    return _on_arrays(lambda x: np.abs(x) ** np.where(x < 0, down, up) * np.where(x < 0, -times, 1))


def tversky_kahneman(curvature: float) -> Curve:
    """The weighting p^c / (p^c + (1 - p)^c)^(1/c). A ``curvature`` c below 1 overweights rare
    events; below 0.28 the curve falls in places, and a ``Person`` refuses it.
    """
    c = arrays.number(curvature, "the curvature", 0.01, 100)
    return _on_arrays(lambda p: p**c / (p**c + (1 - p) ** c) ** (1 / c))


def prelec(curvature: float, *, elevation: float = 1.0) -> Curve:
    """The weighting exp(-``elevation`` · (-log p) ^ ``curvature``)."""
    c, height = (arrays.number(one, "a parameter", 0.01, 100) for one in (curvature, elevation))
    return _on_arrays(
        lambda p: (p > 0) * np.exp(-height * np.abs(np.log(np.maximum(p, 1e-320))) ** c)
    )


def underweighting(steepness: float) -> Curve:
    """The weighting p^c / (p^c + (1 - p)^c), for a ``steepness`` c of 1 or more. It is an S
    through ½, which underweights rare events as Lee and others assume of losses.
    """
    c = arrays.number(steepness, "the steepness", 1, 20)
    return _on_arrays(lambda p: p**c / (p**c + (1 - p) ** c))


def blind_zone(below: float, *, beyond: Curve | None = None) -> Curve:
    """A weighting in which a chance up to ``below`` counts as none. Larger ones go by ``beyond``,
    by default the 1992 curve for losses.
    """
    edge = arrays.number(below, "a blind zone", 0, 0.99) * (1 + ROUNDING)
    rest = beyond or tversky_kahneman(0.69)
    return _on_arrays(lambda p: rest(np.clip((p - edge) / (1 - edge), 0, 1)))


class Person:
    """Someone's biases: ``value`` distorts an amount, and ``gains`` and ``losses`` a probability.

    Each is a function of an array that keeps 0 and never decreases. The defaults are those of
    Tversky and Kahneman, *Advances in Prospect Theory*.
    """

    def __init__(
        self, *, value: Curve | None = None, gains: Curve | None = None, losses: Curve | None = None
    ) -> None:
        self.value = _Checked(value or power_value(), "the value distortion")
        self.gains = _Checked(gains or tversky_kahneman(0.61), "the weighting of gains")
        self.losses = _Checked(losses or tversky_kahneman(0.69), "the weighting of losses")
        self.value.tried(_AMOUNTS)  # a utility such as log(1 + x) need not be finite everywhere
        ends = [curve(_CHANCES)[[0, -1]] - [0, 1] for curve in (self.gains, self.losses)]
        if np.abs(np.r_[self.value([0.0]), *ends]).max() > 1e-12:
            raise InputError("a distortion must keep 0, and a weighting must keep 1 too")

    def blinded(self, below: float) -> "Person":
        """The same person, to whom a chance of a loss up to ``below`` counts as none."""
        losses = blind_zone(below, beyond=self.losses.curve)
        return Person(value=self.value.curve, gains=self.gains.curve, losses=losses)

    def __repr__(self) -> str:
        loss, gain = self.value.tried(np.array([-100.0, 100.0]))
        return (
            f"<Person: ±100 seem {gain:.4g} and {loss:.4g}; a 1% chance of a loss seems "
            f"{self.losses(0.01):.2%}>"
        )

    def conditions(self) -> pd.Series:
        """Which conditions of Lee and others hold, judged on a grid. None is required."""
        slopes = np.diff(self.value.tried(_AMOUNTS)) / np.diff(_AMOUNTS)
        down, up = np.split(slopes, 2)
        found = {
            "value is concave on gains": (np.diff(up) <= 1e-9 * up[1:]).all(),
            "value is convex on losses": (np.diff(down) >= -1e-9 * down[1:]).all(),
            "its slope just above 0 is at most 1": up[0] <= 1 + 1e-9,
            "its slope just below 0 is over 1": down[-1] > 1 + 1e-9,
        }
        grid = np.linspace(0, 1, 1001)
        for name, curve, sign in (("gains", self.gains, 1), ("losses", self.losses, -1)):
            above, bends = sign * (curve(grid) - grid), sign * np.diff(curve(grid), 2)
            turns = np.sign(bends[np.abs(bends) > 1e-12])
            shape = "an inverse S" if sign > 0 else "an S"
            found[f"the weighting of {name} is {shape}"] = (
                len(turns) and turns[0] < 0 < turns[-1] and (np.diff(turns) >= 0).all()
            )
            found[f"the weighting of {name} crosses the diagonal"] = (
                above.min() < -1e-12 and above.max() > 1e-12
            )
        return pd.Series({name: bool(holds) for name, holds in found.items()}, name="holds")

    def _weights(self, amounts: Floats, chances: Floats) -> Floats:
        """Cumulative weights: losses from the worst up, and gains from the best down."""
        found = np.zeros(len(amounts))
        for sign, curve in ((-1, self.losses), (1, self.gains)):
            side = np.flatnonzero(sign * amounts > 0)
            side = side[np.lexsort((chances[side], -sign * amounts[side]))]
            found[side] = increments(curve, chances[side])
        return found

    def _equivalent(self, value: float, amounts: Floats) -> float:
        """The sure amount with this value."""
        if not value:
            return 0.0
        far = amounts.max() if value > 0 else amounts.min()
        for _ in range(200):
            if abs(self.value(far)) >= abs(value):
                share = optimize.brentq(
                    lambda x: self.value(x * far) / value - 1,  # noqa: B023
                    0,
                    1,
                    xtol=1e-300,
                    rtol=1e-14,
                    maxiter=2000,
                )
                return float(share * far)
            far *= 2
        raise InputError(f"no sure amount has the value {value:g}")


def given(person: Any, default: Callable[[], Person]) -> Person:
    if person is None:
        return default()
    if not isinstance(person, Person):
        kind = type(person).__name__
        raise InputError(f"person must be a Person, such as a fit's .person, not {kind}")
    return person


def increments(curve: Curve, chances: Floats) -> Floats:
    """What each chance adds to the weighting of their running sum.

    A tiny chance after large ones would vanish in the difference, so it goes by the slope.
    """
    after = np.minimum(np.cumsum(chances), 1)
    after[after > 1 - 1e-15] = 1
    before = np.r_[0, after[:-1]]
    found = curve(after) - curve(before)
    is_tiny = chances < 1e-7 * np.minimum(before, 1 - after)
    found[is_tiny] = chances[is_tiny] * slopes(curve, before[is_tiny])
    return np.asarray(np.maximum(found, 0))


def slopes(curve: Curve, points: Floats) -> Floats:
    step = np.maximum(1e-6 * np.minimum(points, 1 - points), 1e-15)
    low, high = np.maximum(points - step, 0), np.minimum(points + step, 1)
    return np.asarray((curve(high) - curve(low)) / (high - low))


def _on_arrays(curve: Curve) -> Curve:
    return lambda points: curve(np.asarray(points, dtype=np.float64))


@dataclass(frozen=True)
class _Checked:
    """A user's curve, checked on every array that it gets."""

    curve: Curve
    name: str

    def __call__(self, points: Any) -> Any:
        points = np.asarray(points, dtype=np.float64)
        found = self.tried(points.ravel())
        if (is_odd := np.isnan(found)).any():
            raise InputError(f"{self.name} is not finite at {points.flat[is_odd.argmax()]:.6g}")
        return found.reshape(points.shape)[()]

    def tried(self, points: Floats) -> Floats:
        """NaN where it is not finite."""
        try:
            with np.errstate(all="ignore"):
                found = np.array(self.curve(points), dtype=np.float64).reshape(points.shape)
        except (TypeError, ValueError) as error:
            raise InputError(f"{self.name} must work on a NumPy array: {error}") from None
        order = np.argsort(points, kind="stable")
        order = order[np.isfinite(found[order])]
        if (is_fall := np.diff(found[order]) < -1e-12 * np.abs(found[order][1:])).any():
            raise InputError(f"{self.name} decreases near {points[order][is_fall.argmax()]:.3g}")
        return np.where(np.isfinite(found), found, np.nan)
