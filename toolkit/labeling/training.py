"""Active learning of a classifier: uncertainty sampling, spread out over the doubtful rows."""

import functools
from collections.abc import Iterator
from typing import Any

import numpy as np
from scipy.spatial.distance import cdist

from multiagentic.labeling.evidence import Evidence, Fit
from multiagentic.labeling.learners import Classifier, EstimatorLearner, LinearLearner
from multiagentic.solvers.arrays import Bools, Floats, Ints
from multiagentic.solvers.threads import one_thread

_FOLDS = 10
_SHORTLIST = 20  # rows, and four more for each of the batch
_COVERED = 200  # of the most doubtful rows
# A row's doubt is the ratio of its two best classes' probabilities, to the first of these powers.
# It is divided by the price to the second, so half the price makes up for a ratio of 0.8.
_SHARPNESS, _THRIFT = 10, 3


class Training(Fit):
    def __init__(self, learner: LinearLearner | EstimatorLearner, evidence: Evidence) -> None:
        self._learner, self._evidence = learner, evidence
        self._labelled = np.flatnonzero(evidence.is_labelled)

    @functools.cached_property
    def classifier(self) -> Classifier:
        return self._learner.train(self._evidence, self._labelled)

    @functools.cached_property
    def predictions(self) -> Ints:
        return np.asarray(self.classifier.probabilities.argmax(axis=1))

    @property
    def model(self) -> dict[str, Any] | None:
        return self.classifier.model

    @functools.cached_property
    def is_confident(self) -> bool:
        """Whether all but ``delta`` of the plausible models are within ``epsilon`` of this one."""
        settings = self._evidence.settings
        if not settings.epsilon or self._is_cold:
            return False
        near = far = 0
        for drawn in self.classifier.draws(np.random.default_rng([settings.seed, 3])):
            if np.mean(drawn != self.predictions) <= settings.epsilon:
                near += 1
            else:
                far += 1
            if far > settings.delta * self.classifier.n_draws:
                return False
        return near > 0

    def held_out(self, rows: Ints) -> Ints:
        """By cross-validation over these rows. All the other labels are in every fit."""
        predictions = np.empty(len(rows), dtype=np.int64)
        for fold in np.array_split(np.arange(len(rows)), min(_FOLDS, len(rows))):
            rest = self._learner.train(self._evidence, np.setdiff1d(self._labelled, rows[fold]))
            predictions[fold] = rest.probabilities[rows[fold]].argmax(axis=1)
        return predictions

    def proposals(self, is_askable: Bools, count: int) -> Iterator[int]:
        settings = self._evidence.settings
        order = settings.random_order  # it breaks ties
        if self._is_cold:
            doubt = np.empty(len(order))
            doubt[order] = np.arange(1.0, len(order) + 1) ** -_THRIFT
        else:
            second, first = np.sort(self.classifier.probabilities, axis=1)[:, -2:].T.clip(1e-6)
            doubt = (second / first) ** _SHARPNESS
        worth = doubt * (settings.prices.min() / settings.prices) ** _THRIFT
        ranked = order[np.argsort(-worth[order], kind="stable")]
        ranked = ranked[is_askable[ranked]]
        if not self._is_cold and (features := self._learner.features) is not None:
            shortlist = ranked[: _SHORTLIST + 4 * count]
            if self.classifier.is_linear:
                information = first * second / (first + second) ** 2
                yield from self._by_design(features, shortlist, information, doubt, worth)
            else:
                doubtful = ranked[:_COVERED]
                yield from self._by_coverage(features, shortlist[:_COVERED], doubtful, doubt, worth)
        yield from ranked.tolist()

    @property
    def _is_cold(self) -> bool:
        """With one class seen there is no boundary yet, so rows are taken at random."""
        return len(np.unique(self._evidence.codes[self._labelled])) < 2

    def _by_coverage(
        self, features: Floats, shortlist: Ints, doubtful: Ints, doubt: Floats, worth: Floats
    ) -> Iterator[int]:
        """Greedy facility location, which assumes nothing of the boundary's shape.

        Each row most shortens the doubtful rows' distances to their nearest label, given those
        before it. So it passes over outliers, and copies of a row that has or will get a label.
        """
        labelled = features[self._labelled]
        nearest = np.array([cdist(features[[row]], labelled).min() for row in doubtful])
        distances = cdist(features[shortlist], features[doubtful])
        while (gains := (nearest - distances).clip(0) @ doubt[doubtful] * worth[shortlist]).any():
            best = gains.argmax()
            yield int(shortlist[best])
            nearest = np.minimum(nearest, distances[best])

    def _by_design(
        self, features: Floats, shortlist: Ints, information: Floats, doubt: Floats, worth: Floats
    ) -> Iterator[int]:
        """Greedy I-optimal design, for a logistic model with the classifier's probabilities.

        Each row most lowers the variance of the doubtful rows' margins, given those before it.
        So an outlier that resembles no other row is passed over. Copies of a row are put off.
        """
        design = np.column_stack([features, np.ones(len(features))])
        labelled, rows = design[self._labelled], design[shortlist]
        with one_thread():
            precision = (
                np.eye(design.shape[1]) + (labelled.T * information[self._labelled]) @ labelled
            )
            spread = np.linalg.solve(precision, rows.T).T  # each row times the covariance
            interest = (design.T * doubt) @ design
        information, worth = information[shortlist], worth[shortlist]
        is_left = np.ones(len(shortlist), dtype=bool)
        while is_left.any():
            shrinkage = information / (1 + information * (spread * rows).sum(axis=1))
            gains = shrinkage * ((spread @ interest) * spread).sum(axis=1) * worth
            best = int(np.where(is_left, gains, -1).argmax())
            yield int(shortlist[best])
            is_left &= (rows != rows[best]).any(axis=1)
            spread = spread - shrinkage[best] * np.outer(rows @ spread[best], spread[best])
