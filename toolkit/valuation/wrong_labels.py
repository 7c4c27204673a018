"""Which targets are wrong, judged by out-of-fold predictions."""

import numpy as np
from scipy import stats

from multiagentic.solvers.arrays import Floats, Ints

FEW_ROWS = 5  # a model can hardly learn a class with fewer
_OUTLIER_Z = 3.5  # robust standard deviations of the residuals
_ANCHOR_SHARE = 0.25  # of a class's size: its likeliest rows, which are taken to be of that class
_PRIOR_ANCHORS = 50  # the weight with which each class's flip rate is drawn toward the common one


def likely_wrong(probabilities: Floats, codes: Ints) -> Ints:
    """The positions of as many disputed labels as seem to be wrong, the likeliest first.

    The order is by the odds that a label is right, under noise that depends only on the true class.
    So where just one class gets mislabelled, the suspects are the rows that look like it.
    """
    rows = np.flatnonzero(probabilities.argmax(axis=1) != codes)
    rates, labels = _flip_rates(probabilities, codes), codes[rows]
    if_right = probabilities[rows, labels] * (1 - rates[labels])
    if_wrong = np.where(np.arange(len(rates)) == labels[:, None], 0, probabilities[rows]) @ rates
    order = np.argsort(if_right / (if_right + if_wrong), kind="stable")
    return rows[order[: _wrong_label_count(probabilities, codes)]]


def outliers(y: Floats, predicted: Floats) -> Ints:
    """The positions of large residuals, the largest first, by the median absolute deviation."""
    residuals = y - predicted
    sizes = np.abs(residuals - np.median(residuals))
    floor = 1e-6 * y.std()  # which keeps a perfect fit's rounding errors out
    spread = max(stats.median_abs_deviation(residuals, scale="normal"), floor)
    return np.argsort(-sizes, kind="stable")[: np.count_nonzero(sizes > _OUTLIER_Z * spread)]


def _flip_rates(probabilities: Floats, codes: Ints) -> Floats:
    """For each class, the share of other labels among the rows that look most like it."""
    anchors = np.ceil(_ANCHOR_SHARE * np.bincount(codes)).astype(np.int64)
    flips = np.array(
        [
            np.count_nonzero(codes[np.argsort(-probabilities[:, k], kind="stable")[:count]] != k)
            for k, count in enumerate(anchors)
        ]
    )
    common = (flips.sum() + 1) / (anchors.sum() + 2)
    return np.asarray((flips + _PRIOR_ANCHORS * common) / (anchors + _PRIOR_ANCHORS))


def _wrong_label_count(probabilities: Floats, codes: Ints) -> int:
    """The off-diagonal mass of Northcutt, Jiang and Chuang's calibrated confident joint.

    A row is confidently of a class if its probability reaches the mean among that class's own rows.
    For a class that the model has not learnt, that mean is near 0 and every row would reach it, so
    there the probability must be a half. No class counts more wrong labels than it has labels that
    the model disputes.
    """
    sizes = np.bincount(codes)
    thresholds = np.bincount(codes, probabilities[np.arange(len(codes)), codes]) / sizes
    is_unlearnt = (sizes < FEW_ROWS) | (thresholds < 1e-6)
    thresholds[is_unlearnt] = np.maximum(thresholds[is_unlearnt], 0.5)
    is_confident = probabilities >= thresholds - 1e-9
    has_guess = is_confident.any(axis=1)
    guess = np.where(is_confident, probabilities, -1.0).argmax(axis=1)
    guessed = np.maximum(np.bincount(codes, has_guess), 1)
    wrong_share = np.bincount(codes, has_guess & (guess != codes)) / guessed
    disputed = np.bincount(codes, probabilities.argmax(axis=1) != codes)
    return round(float(np.minimum(wrong_share * sizes, disputed).sum()))
