"""The distribution of a node given its linear predictors.

``eta`` has the axes (draw, predictor, row), and ``extra``, the family's own positive parameters,
(draw, parameter, 1). A node with levels is coded 0, 1, …. Every value is a function of standard
normal noise, so that interventions can share it.
"""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np
from scipy import special

from multiagentic.solvers.arrays import Floats

_SUMMED_COUNTS = 200  # past this, a count's quantile is found by bisection
_LARGEST_COUNT = 2.0**53


@dataclass(frozen=True, eq=False)
class Family(ABC):
    """``levels`` has the number that each code stands for, and is empty if there are no levels."""

    levels: Floats
    extra_name: ClassVar[str] = ""
    extra_scale: ClassVar[float] = 1.0

    @property
    def predictor_count(self) -> int:
        return 1

    @property
    def extra_count(self) -> int:
        return 1 if self.extra_name else 0

    def codes(self, values: Floats) -> Any:
        return values

    def values(self, codes: Any) -> Any:
        return codes

    @abstractmethod
    def baseline(self, y: Any) -> Any:
        """The predictors that fit ``y`` with no parents, on which the priors are centred."""

    @abstractmethod
    def log_density(self, y: Any, eta: Floats, extra: Floats) -> Any:
        """For each draw and row."""

    @abstractmethod
    def gradient(self, y: Any, eta: Floats, extra: Floats) -> tuple[Any, Any]:
        """Of each row's log density, in ``eta`` and in the logarithm of ``extra``."""

    @abstractmethod
    def quantile(self, noise: Floats, eta: Floats, extra: Floats) -> Any:
        """The code that standard normal ``noise`` gives."""

    @abstractmethod
    def moments(self, eta: Floats, extra: Floats) -> tuple[Any, Any]:
        """The mean and the variance of the values."""

    @abstractmethod
    def noise(self, y: Any, eta: Floats, extra: Floats, rng: np.random.Generator) -> Any:
        """A draw of the noise given ``y``: a randomized quantile residual (Dunn and Smyth)."""

    def counterfactual(
        self, y: Any, eta: Floats, new_eta: Floats, extra: Floats, rng: np.random.Generator
    ) -> Any:
        """A draw of what ``y`` would have been under ``new_eta``. It keeps its quantile."""
        return self.quantile(self.noise(y, eta, extra, rng), new_eta, extra)


class NormalFamily(Family):
    extra_name = "noise_sd"

    def baseline(self, y: Any) -> Any:
        return np.array([y.mean()])

    def log_density(self, y: Any, eta: Floats, extra: Floats) -> Any:
        z = (y - eta[:, 0]) / extra[:, 0]
        return -0.5 * z * z - np.log(np.sqrt(2 * np.pi) * extra[:, 0])

    def gradient(self, y: Any, eta: Floats, extra: Floats) -> tuple[Any, Any]:
        z = (y - eta) / extra
        return z / extra, z * z - 1

    def quantile(self, noise: Floats, eta: Floats, extra: Floats) -> Any:
        return eta[:, 0] + extra[:, 0] * noise

    def moments(self, eta: Floats, extra: Floats) -> tuple[Any, Any]:
        return eta[:, 0], extra[:, 0] ** 2

    def noise(self, y: Any, eta: Floats, extra: Floats, rng: np.random.Generator) -> Any:
        return (y - eta[:, 0]) / extra[:, 0]


class CountFamily(Family):
    """Negative binomial with a log link. The variance is mean + (dispersion × mean)²."""

    extra_name = "dispersion"

    @staticmethod
    def size(dispersion: Any) -> Any:
        """The usual shape parameter, kept small enough for differences of its log-gamma."""
        return 1 / (dispersion**2 + 1e-8)

    def baseline(self, y: Any) -> Any:
        return np.log([y.mean()])

    def log_density(self, y: Any, eta: Floats, extra: Floats) -> Any:
        size = self.size(extra[:, 0])
        distinct, position = np.unique(y, return_inverse=True)
        ways = special.gammaln(distinct + size) - special.gammaln(size)
        ways -= special.gammaln(distinct + 1)
        log_odds = eta[:, 0] - np.log(size)
        return ways[:, position] + y * log_odds - (y + size) * _softplus(log_odds)

    def gradient(self, y: Any, eta: Floats, extra: Floats) -> tuple[Any, Any]:
        size = self.size(extra)
        log_odds = eta - np.log(size)
        by_eta = y - (y + size) * special.expit(log_odds)
        by_size = special.digamma(y + size) - special.digamma(size)
        by_size = by_size - _softplus(log_odds) - by_eta / size
        return by_eta, -2 * (extra * size) ** 2 * by_size

    def quantile(self, noise: Floats, eta: Floats, extra: Floats) -> Any:
        """Small counts by summing their probabilities, which is far quicker than SciPy's."""
        given = np.broadcast_arrays(special.ndtr(noise), np.exp(eta[:, 0]), self.size(extra[:, 0]))
        left, mean, size = (one.ravel() for one in given)
        counts = np.zeros(len(left))
        active = np.arange(len(left))
        ratio = mean / (mean + size)
        mass = np.exp(-size * np.log1p(mean / size))
        for count in range(_SUMMED_COUNTS):
            is_above = left > mass
            active, ratio, size = active[is_above], ratio[is_above], size[is_above]
            if not len(active):
                break
            left = (left - mass)[is_above]
            mass = mass[is_above] * ratio * (count + size) / (count + 1)
            counts[active] = count + 1
        else:
            counts[active] = self._bisect(*(one.ravel()[active] for one in given))
        return counts.reshape(given[0].shape)

    def moments(self, eta: Floats, extra: Floats) -> tuple[Any, Any]:
        mean = np.exp(eta[:, 0])
        return mean, mean + mean**2 / self.size(extra[:, 0])

    def noise(self, y: Any, eta: Floats, extra: Floats, rng: np.random.Generator) -> Any:
        mean, size = np.exp(eta[:, 0]), self.size(extra[:, 0])
        if np.ptp(mean, axis=1).any():
            upper = self._cumulative(y, mean, size)
        else:  # as at a root, where equal counts share the slow function
            distinct, position = np.unique(y, return_inverse=True)
            upper = self._cumulative(distinct, mean[:, :1], size)[:, position]
        return _normal_between(upper - np.exp(self.log_density(y, eta, extra)), upper, rng)

    @staticmethod
    def _cumulative(y: Any, mean: Any, size: Any) -> Any:
        return special.betainc(size, y + 1, size / (size + mean))

    def _bisect(self, share: Floats, mean: Floats, size: Floats) -> Any:
        low = np.full(len(share), _SUMMED_COUNTS - 1.0)
        high = np.minimum(np.ceil(low + 50 * (mean + mean / size)), _LARGEST_COUNT)
        while (high - low > 1).any():
            middle = np.ceil((low + high) / 2)
            is_enough = self._cumulative(middle, mean, size) >= share
            low = np.where(is_enough, low, middle)
            high = np.where(is_enough, middle, high)
        return high


class FiniteFamily(Family):
    """A node with a few levels."""

    @abstractmethod
    def probabilities(self, eta: Floats, extra: Floats) -> Any:
        """With the axes (draw, level, row)."""

    def codes(self, values: Floats) -> Any:
        return np.searchsorted(self.levels, values)

    def values(self, codes: Any) -> Any:
        return self.levels[codes]

    def quantile(self, noise: Floats, eta: Floats, extra: Floats) -> Any:
        cumulative = self.probabilities(eta, extra)[:, :-1].cumsum(axis=1)
        return (special.ndtr(noise)[..., None, :] > cumulative).sum(axis=1)

    def moments(self, eta: Floats, extra: Floats) -> tuple[Any, Any]:
        probabilities = self.probabilities(eta, extra)
        mean = self.levels @ probabilities
        return mean, self.levels**2 @ probabilities - mean**2

    def noise(self, y: Any, eta: Floats, extra: Floats, rng: np.random.Generator) -> Any:
        probabilities = self.probabilities(eta, extra)
        rows = np.arange(len(y))
        upper = probabilities.cumsum(axis=1)[:, y, rows]
        return _normal_between(upper - probabilities[:, y, rows], upper, rng)

    def _counts(self, y: Any) -> Any:
        return np.bincount(y, minlength=len(self.levels)) + 0.5


class OrderedFamily(FiniteFamily):
    """Ordered logistic (proportional odds). The first cutpoint is 0, and ``extra`` has the gaps."""

    extra_name = "cutpoint_gap"
    extra_scale = 2.5

    @property
    def extra_count(self) -> int:
        return len(self.levels) - 2

    def baseline(self, y: Any) -> Any:
        counts = self._counts(y)
        return np.log([counts[1:].sum() / counts[0]])

    def probabilities(self, eta: Floats, extra: Floats) -> Any:
        return np.diff(special.expit(self._cutpoints(extra)[..., None] - eta), axis=1)

    def log_density(self, y: Any, eta: Floats, extra: Floats) -> Any:
        cutpoints = self._cutpoints(extra)
        width = np.log(-np.expm1(-np.diff(cutpoints)))
        lower, upper = cutpoints[:, y] - eta[:, 0], cutpoints[:, y + 1] - eta[:, 0]
        return width[:, y] - _softplus(-upper) - _softplus(lower)

    def gradient(self, y: Any, eta: Floats, extra: Floats) -> tuple[Any, Any]:
        cutpoints = self._cutpoints(extra)[..., None]
        by_width = (1 / np.expm1(np.diff(cutpoints, axis=1)))[:, y, 0][:, None]
        by_lower = -special.expit(cutpoints[:, None, y, 0] - eta) - by_width
        by_upper = special.expit(eta - cutpoints[:, None, y + 1, 0]) + by_width
        gaps = np.arange(1, self.extra_count + 1)[:, None]
        by_gap = np.where(y >= gaps, by_upper, 0) + np.where(y > gaps, by_lower, 0)
        return -by_lower - by_upper, by_gap * extra

    @staticmethod
    def _cutpoints(extra: Floats) -> Any:
        zero = np.zeros((len(extra), 1))
        return np.hstack([zero - np.inf, zero, extra[:, :, 0].cumsum(axis=1), zero + np.inf])


class BinaryFamily(OrderedFamily):
    """Logistic: an ordered node with two levels, by quicker formulas."""

    def log_density(self, y: Any, eta: Floats, extra: Floats) -> Any:
        return -_softplus((1.0 - 2 * y) * eta[:, 0])

    def gradient(self, y: Any, eta: Floats, extra: Floats) -> tuple[Any, Any]:
        return y - special.expit(eta), eta[:, :0]

    def probabilities(self, eta: Floats, extra: Floats) -> Any:
        second = special.expit(eta)
        return np.concatenate([1 - second, second], axis=1)


class CategoricalFamily(FiniteFamily):
    """Multinomial logistic, against the first level."""

    @property
    def predictor_count(self) -> int:
        return len(self.levels) - 1

    def baseline(self, y: Any) -> Any:
        counts = self._counts(y)
        return np.log(counts[1:] / counts[0])

    def probabilities(self, eta: Floats, extra: Floats) -> Any:
        return np.exp(self._log_probabilities(eta))

    def log_density(self, y: Any, eta: Floats, extra: Floats) -> Any:
        return self._log_probabilities(eta)[:, y, np.arange(len(y))]

    def gradient(self, y: Any, eta: Floats, extra: Floats) -> tuple[Any, Any]:
        is_level = y == np.arange(1, len(self.levels))[:, None]
        return is_level - self.probabilities(eta, extra)[:, 1:], eta[:, :0]

    def counterfactual(
        self, y: Any, eta: Floats, new_eta: Floats, extra: Floats, rng: np.random.Generator
    ) -> Any:
        """The Gumbel-max model (Oberst and Sontag), which the levels' order does not affect.

        Each level has an exponential clock at the rate of its probability, and the first one wins.
        """
        before, after = self._log_probabilities(eta), self._log_probabilities(new_eta)
        winning_time = rng.standard_exponential((len(eta), 1, len(y)))
        has_lost = y != np.arange(len(self.levels))[:, None]
        delays = np.where(has_lost, rng.standard_exponential(before.shape), 0)
        with np.errstate(divide="ignore"):
            return (np.log(winning_time * np.exp(before) + delays) - after).argmin(axis=1)

    @staticmethod
    def _log_probabilities(eta: Floats) -> Any:
        return special.log_softmax(np.concatenate([np.zeros_like(eta[:, :1]), eta], axis=1), axis=1)


FAMILIES: dict[str, type[Family]] = {
    "normal": NormalFamily,
    "binary": BinaryFamily,
    "count": CountFamily,
    "ordered": OrderedFamily,
    "categorical": CategoricalFamily,
}


def _softplus(x: Any) -> Any:
    return np.maximum(x, 0) + np.log1p(np.exp(-np.abs(x)))


def _normal_between(lower: Any, upper: Any, rng: np.random.Generator) -> Any:
    share = lower + (upper - lower) * rng.random(upper.shape)
    return special.ndtri(np.clip(share, 1e-15, 1 - 1e-15))
