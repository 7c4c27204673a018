"""The mixed logit: normal noise on a chooser's weights, and Gumbel noise on each option's utility.

With no noise on the weights it is McFadden's conditional logit. Otherwise a chooser's probability
is averaged over fixed Sobol points, so the likelihood is smooth and has an exact gradient.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from scipy import special
from scipy.stats import qmc

from multiagentic.solvers.arrays import Floats, Ints

_BLOCK = 2**17  # rows times draws that are worked on at once


@dataclass(frozen=True)
class MixedLogit:
    """A row is an option in a situation. Rows are sorted by chooser, then by situation.

    ``chooser`` and ``situation`` count up from 0. The noise on the weights multiplies the columns
    of ``varying``, and ``noise`` has its standard draws, by such column, chooser and draw.
    """

    features: Floats
    varying: Floats
    chooser: Ints
    situation: Ints
    noise: Floats

    def probabilities(self, weights: Floats, sigmas: Floats) -> Floats:
        """Of each row's being chosen in its situation, by a chooser of whom nothing is known."""
        blocks = (self._logit(rows, weights, sigmas)[0].mean(axis=1) for rows in self._blocks())
        return np.concatenate(list(blocks))

    def log_likelihood(self, weights: Floats, sigmas: Floats) -> tuple[float, Floats]:
        """The total, and each chooser's gradient in the weights and then the sigmas.

        The features must be differences from those of the chosen option, whose utility is thus 0.
        """
        total, scores = 0.0, []
        for rows in self._blocks():
            probabilities, log_sums = self._logit(rows, weights, sigmas)
            chooser = self.chooser[rows]
            by_draw = -np.add.reduceat(log_sums, _starts(chooser[_starts(self.situation[rows])]))
            largest = by_draw.max(axis=1, keepdims=True)
            likelihoods = np.exp(by_draw - largest)
            sums = likelihoods.sum(axis=1, keepdims=True)
            total += float((largest + np.log(sums / by_draw.shape[1])).sum())
            shares = probabilities * (likelihoods / sums)[chooser - chooser[0]]
            moments = np.einsum("rd,krd->rk", shares, self.noise[:, chooser])
            by_row = np.hstack(
                [self.features[rows] * shares.sum(axis=1)[:, None], self.varying[rows] * moments]
            )
            scores.append(-np.add.reduceat(by_row, _starts(chooser)))
        return total, np.vstack(scores)

    def _logit(self, rows: slice, weights: Floats, sigmas: Floats) -> tuple[Floats, Floats]:
        """By draw: each row's probability, and the log of each situation's denominator."""
        noise = self.noise[:, self.chooser[rows]]
        utilities = np.einsum("rk,krd->rd", self.varying[rows] * sigmas, noise)
        utilities += (self.features[rows] @ weights)[:, None]
        situation = self.situation[rows] - self.situation[rows.start]
        starts = _starts(situation)
        largest = np.maximum.reduceat(utilities, starts)
        odds = np.exp(utilities - largest[situation])
        sums = np.add.reduceat(odds, starts)
        return odds / sums[situation], largest + np.log(sums)

    def _blocks(self) -> Iterator[slice]:
        """Runs of whole choosers."""
        starts = _starts(self.chooser)
        edges = starts[_starts(starts * self.noise.shape[2] // _BLOCK)].tolist()
        return map(slice, edges, [*edges[1:], len(self.chooser)])


def normal_draws(columns: int, choosers: int, draws: int, *, seed: int = 0) -> Floats:
    """Sobol points, of which each chooser has a stretch. With no columns, one draw is exact."""
    if not columns:
        return np.zeros((0, choosers, 1))
    count = choosers * draws
    points = qmc.Sobol(columns, seed=seed).random_base2((count - 1).bit_length())[:count]
    normal = special.ndtri(np.clip(points, 1e-10, 1 - 1e-10))
    return np.ascontiguousarray(normal.T).reshape(columns, choosers, draws)


def _starts(labels: Ints) -> Ints:
    """Where each run of equal labels begins."""
    return np.flatnonzero(np.diff(labels, prepend=-1))
