"""A normal approximation to a probit posterior, by expectation propagation.

Each class has a utility: its margin plus standard normal noise. A label says that its own utility
beats each other class's, and each such comparison is replaced by a normal *site* that gives the
same mean and variance (Riihimäki, Jylänki and Vehtari, *Nested Expectation Propagation for Gaussian
Process Classification with a Multinomial Probit Likelihood*). All here is in units of the noise.
"""

from dataclasses import dataclass, replace

import numpy as np
from scipy import linalg, special

from multiagentic.models.hypotheses.labelled_design import LabelledDesign, loadings
from multiagentic.models.hypotheses.weight_prior import WeightPrior
from multiagentic.solvers.arrays import Bools, Floats

_MOST_SWEEPS = 300
_TOLERANCE = 3e-3  # of a change in the mean, in deviations
_GRID = np.linspace(0, 1, 25)


@dataclass(frozen=True)
class Sites:
    """Precisions and precision-weighted means, stacked on the first axis."""

    labels: Floats  # 2 × rows × classes, and 0 at a row's own class
    walls: Floats  # 2 × 2 × weights: the lower and upper faces of a box
    noise: float


@dataclass(frozen=True)
class NormalFit:
    """``w / noise`` is about ``mean + factor @ z``, with ``z`` standard normal."""

    mean: Floats
    factor: Floats
    sites: Sites
    converged: bool


def propagate(labelled: LabelledDesign, prior: WeightPrior, start: Sites | None) -> NormalFit:
    """Update all sites at once until they settle. ``start`` has those of the first rows."""
    design, is_own = labelled.design, labelled.is_own
    labels = np.zeros((2, *is_own.shape))
    if start is None:
        sites = Sites(labels, np.zeros((2, 2, prior.size)), prior.noise or 1.0)
    else:
        labels[:, : start.labels.shape[1]] = start.labels
        sites = replace(start, labels=labels)
    mean, factor = _combine(design, is_own, prior, sites)
    damping, last_move = 0.8, np.zeros(prior.size)
    noise_step, gain = 0.0, 1.0
    for _ in range(_MOST_SWEEPS):
        labels = _label_sites(design, is_own, sites.labels, mean, factor)
        walls = _wall_sites(prior, sites, mean, factor) if prior.kind == "box" else sites.walls
        if prior.noise is None:  # with few labels its steps are short, so a run of them grows
            step = _noise_step(prior, sites, mean, factor)
            gain = min(1.4 * gain, 30) if step * noise_step > 0 else max(gain / 3, 1)
            noise_step = float(np.clip(gain * step, -0.3, 0.3))
        sites = Sites(
            sites.labels + damping * (labels - sites.labels),
            sites.walls + damping * (walls - sites.walls),
            sites.noise * float(np.exp(damping * noise_step)),
        )
        old_mean, old_deviations = mean, np.linalg.norm(factor, axis=1)
        mean, factor = _combine(design, is_own, prior, sites)
        deviations = np.linalg.norm(factor, axis=1)
        move = (mean - old_mean) / deviations
        change = max(np.abs(move).max(), np.abs(old_deviations / deviations - 1).max())
        if max(change, abs(noise_step)) < _TOLERANCE * damping:
            return NormalFit(mean, factor, sites, True)
        oscillates = move @ last_move < -0.5 * last_move @ last_move
        damping = max(0.05, 0.6 * damping) if oscillates else min(0.9, 1.1 * damping)
        last_move = move
    return NormalFit(mean, factor, sites, False)


def margin_moments(
    design: Floats, mean: Floats, factor: Floats, n_classes: int
) -> tuple[Floats, Floats]:
    """Each row's margins: their means (rows × classes) and covariances (rows × classes²)."""
    B, d = loadings(n_classes), design.shape[1]
    by_vector = factor.reshape(-1, d, len(mean))
    covariances = []
    for block in np.array_split(design, 1 + len(design) * factor.size // (d * 10**6)):
        spread = (block @ by_vector).transpose(1, 0, 2)
        covariances.append(spread @ spread.transpose(0, 2, 1))
    covariance = np.concatenate(covariances)
    if n_classes == 2:
        covariance = covariance * (B @ B.T)
    return design @ mean.reshape(-1, d).T @ B.T, covariance


def lead_variances(labelled: LabelledDesign, fit: NormalFit) -> Floats:
    """The variance of each label's lead over its rivals, weighted by how much each rival binds."""
    _, covariance = margin_moments(labelled.design, fit.mean, fit.factor, labelled.n_classes)
    variances, is_own = np.einsum("nkk->nk", covariance), labelled.is_own
    leads = variances[is_own][:, None] + variances - 2 * covariance[is_own]
    weights = (fit.sites.labels[0] + 1e-100) * ~is_own
    return np.asarray((leads * weights).sum(axis=1) / weights.sum(axis=1))


def class_probabilities(design: Floats, fit: NormalFit, n_classes: int) -> Floats:
    """Rows × classes: the probability that each utility is the largest."""
    means, covariance = margin_moments(design, fit.mean, fit.factor, n_classes)
    variances = np.einsum("nkk->nk", covariance)
    if n_classes == 2:
        return np.asarray(special.ndtr(means / np.sqrt(0.5 + variances)))
    # Independent utilities stand in, with the variances that best fit those of all differences.
    gaps = (variances[:, :, None] + variances[:, None] - 2 * covariance).sum(axis=2)
    shared = gaps.sum(axis=1, keepdims=True) / (2 * n_classes - 2)
    deviations = np.sqrt(np.maximum(1 + (gaps - shared) / (n_classes - 2), 0.25))
    low, high = ((means + reach * deviations).max(axis=1) for reach in (-3.5, 4.5))
    levels = low[:, None] + (high - low)[:, None] * _GRID
    log_cdfs = special.log_ndtr((levels[:, None] - means[..., None]) / deviations[..., None])
    # Where the largest utility falls between two levels, the classes share it by their hazards.
    hazards = np.diff(log_cdfs, axis=2) + 1e-300
    masses = np.diff(np.exp(log_cdfs.sum(axis=1)), axis=1)
    shares = np.einsum("nkg,ng->nk", hazards, masses / hazards.sum(axis=1))
    return np.asarray(shares / shares.sum(axis=1, keepdims=True))


def _combine(
    design: Floats, is_own: Bools, prior: WeightPrior, sites: Sites
) -> tuple[Floats, Floats]:
    """The product of the prior and all sites, with each row's own noise integrated out."""
    B, d = loadings(is_own.shape[1]), design.shape[1]
    precisions, shifts = sites.labels[0] + is_own, sites.labels[1]
    shares = precisions / precisions.sum(axis=1, keepdims=True)
    on_margins = precisions[:, :, None] * (np.eye(len(B)) - shares[:, None])
    on_vectors = on_margins[:, :1, :1] * 2 if len(B) == 2 else on_margins
    precision = np.zeros((prior.size, prior.size))
    for i, j in zip(*np.triu_indices(B.shape[1]), strict=True):
        block = (design.T * on_vectors[:, i, j]) @ design
        precision[i * d : (i + 1) * d, j * d : (j + 1) * d] = block
    prior_precision, prior_shift = _prior_site(prior, sites)
    # The slight excess keeps it positive definite, however collinear and large the columns are.
    np.fill_diagonal(precision, precision.diagonal() * (1 + 1e-13) + prior_precision)
    pulls = (shifts.sum(axis=1, keepdims=True) * shares - shifts) @ B
    factor = linalg.lapack.dtrtri(linalg.cholesky(precision, check_finite=False))[0]
    return factor @ (((pulls.T @ design).ravel() + prior_shift) @ factor), factor


def _prior_site(prior: WeightPrior, sites: Sites) -> tuple[Floats, Floats]:
    """A box is a wide normal between walls. A ball or a sphere is a normal of its own variance."""
    variance = 2.0 if prior.kind == "box" else prior.variance
    unit = sites.noise / prior.scale
    precision = (1 / variance + sites.walls[0].sum(axis=0)) * unit**2
    from_lower, from_upper = sites.walls[1] - sites.walls[0]
    pull = from_lower - from_upper
    return precision, precision * prior.location / sites.noise + pull * unit


def _label_sites(
    design: Floats, is_own: Bools, sites: Floats, mean: Floats, factor: Floats
) -> Floats:
    means, covariance = margin_moments(design, mean, factor, is_own.shape[1])
    precisions = sites[0] + is_own
    total = precisions.sum(axis=1, keepdims=True)
    shares = precisions / total
    own_utility = (shares * means + sites[1] / total).sum(axis=1, keepdims=True)
    cross = np.einsum("njk,nk->nj", covariance, shares)
    own_variance = (shares * cross).sum(axis=1, keepdims=True) + 1 / total
    variances = np.maximum(own_variance - 2 * cross + np.einsum("nkk->nk", covariance), 1 / total)
    return np.asarray(_match_moments(own_utility - means, variances, sites, 1.0) * ~is_own)


def _wall_sites(prior: WeightPrior, sites: Sites, mean: Floats, factor: Floats) -> Floats:
    u = (mean * sites.noise - prior.location) / prior.scale
    variances = (factor**2).sum(axis=1) * (sites.noise / prior.scale) ** 2
    return _match_moments(np.array([1 + u, 1 - u]), variances, sites.walls, 0.0)


def _match_moments(means: Floats, variances: Floats, sites: Floats, noise: float) -> Floats:
    """New sites for the facts that ``x + noise * e > 0``, where ``x`` now has these moments."""
    cavity_variance = variances / np.maximum(1 - variances * sites[0], 1e-9)
    cavity_mean = means + cavity_variance * (means * sites[0] - sites[1])
    total = cavity_variance + noise**2
    z = cavity_mean / np.sqrt(total)
    hazard = np.sqrt(2 / np.pi) / special.erfcx(-np.minimum(z, 30) / np.sqrt(2))
    shrinkage = np.where(z < -1e3, 1 - 1e-6, hazard * (hazard + z))
    precision = shrinkage / (total - shrinkage * cavity_variance)
    slope = hazard / np.sqrt(total)
    return np.array([precision, slope + precision * (cavity_mean + cavity_variance * slope)])


def _noise_step(prior: WeightPrior, sites: Sites, mean: Floats, factor: Floats) -> float:
    """A step in the log of the noise toward its posterior mode, after MacKay's evidence rule."""
    precision, shift = _prior_site(prior, sites)
    determined = prior.size - precision @ (factor**2).sum(axis=1)
    size = mean @ (precision * mean - shift)
    return float((determined - size - np.log(sites.noise)) / (abs(determined) + abs(size) + 1))
