"""A prior restricted to linear inequalities, as ArviZ draws or as a PyMC variable."""

import functools
import warnings
from collections.abc import Hashable, Sequence
from typing import Any

import numpy as np
from scipy import special

from multiagentic.solvers import InputError, ResultWarning, arrays, magnitudes
from multiagentic.solvers.arrays import Floats
from multiagentic.solvers.threads import one_thread
from multiagentic.solvers.walk.geometry import NoRoomError
from multiagentic.solvers.walk.walking import Walk

_BURN_IN = 30


class Region:
    """A sphere and a Gaussian are the ball with another radius, so one walk serves all three."""

    _walk: Walk
    _names: Sequence[Hashable]
    _prior = "uniform"

    def sample(self, *, draws: int = 1000, chains: int = 4, rng: arrays.Seed = None) -> Any:
        """ArviZ data with the variable ``w``.

        The posterior's ``attrs`` have the largest ``r_hat``, the least bulk ``ess`` and the share
        of moves ``rejected``. A run that has not converged warns.
        """
        with warnings.catch_warnings(action="ignore", category=FutureWarning):  # its daily notice
            import arviz

        shape = arrays.whole(chains, "chains"), arrays.whole(draws, "draws")
        w, rejected = self._chains(*shape, arrays.generator(rng))
        labels = {"coords": {"weight": list(self._names)}, "dims": {"w": ["weight"]}}
        with warnings.catch_warnings(action="ignore"):
            if arviz.__version__.startswith("0."):
                data = arviz.from_dict(posterior={"w": w}, **labels)
            else:
                data = arviz.from_dict({"posterior": {"w": w}}, **labels)
        r_hat, ess = diagnose(w, rejected)
        data["posterior"].attrs.update(r_hat=r_hat, ess=ess, rejected=rejected)
        return data

    def variable(self, name: str) -> Any:
        """A variable of the PyMC model in context, which ``pm.sample`` moves by the walk."""
        from multiagentic.models.hypotheses.pymc_step import variable

        return variable(self, name, f"{name}_weight")

    @functools.cached_property
    def model(self) -> Any:
        """A ``pm.Model`` with the one variable ``w``."""
        from multiagentic.models.hypotheses.pymc_step import pm, variable

        with pm.Model() as model:
            variable(self, "w", "weight")
        return model

    def _chains(self, chains: int, draws: int, rng: np.random.Generator) -> tuple[Floats, float]:
        if chains * draws * self._walk.d > 3 * 10**8:
            raise InputError("these draws would be over 3·10⁸ numbers; take fewer")
        with one_thread():
            runs = [
                self._walk.draw(_BURN_IN + draws, own, self._walk.centre)
                for own in rng.spawn(chains)
            ]
        points = np.array([run[_BURN_IN:] for run, _ in runs])
        return self._from_body(points), sum(lost for _, lost in runs) / chains / (_BURN_IN + draws)

    def _from_body(self, x: Floats) -> Floats:
        if self._prior not in ("sphere", "gaussian"):
            return x
        radius, d = np.linalg.norm(x, axis=-1, keepdims=True), self._walk.d
        if self._prior == "sphere":
            return np.asarray(x / radius)
        share = np.minimum(radius**d, 1 - 1e-16)
        return np.asarray(x / radius * np.sqrt(2 * special.gammaincinv(d / 2, share)))

    def _to_body(self, w: Floats, rng: np.random.Generator) -> Floats:
        """Where the radius is free, a fresh one is drawn."""
        if self._prior not in ("sphere", "gaussian") or not w.any():
            return w
        return np.asarray(w / np.linalg.norm(w) * rng.random() ** (1 / self._walk.d))


class Polytope(Region):
    """The uniform distribution on ``A @ x <= b``, which must be bounded and not flat.

    Examples
    --------
    >>> triangle = Polytope([[-1, 0], [0, -1], [1, 1]], [0, 0, 1])
    >>> triangle.sample(rng=0)["posterior"]["w"].values.mean(axis=(0, 1)).round(1).tolist()
    [0.3, 0.3]
    """

    def __init__(self, A: Any, b: Any, *, names: Sequence[Hashable] | None = None) -> None:
        rows = arrays.floats(A.toarray() if hasattr(A, "toarray") else A, "A")
        if rows.ndim != 2:
            raise InputError(f"A must be a matrix, but its shape is {rows.shape}")
        limits, d = arrays.vector(b, "b", size=len(rows)), rows.shape[1]
        self._names = range(d) if names is None else arrays.names(names, "names", size=d)
        magnitudes.require_column_scales(np.c_[rows, limits], [*self._names, "b"])
        binding = np.flatnonzero(rows.any(axis=1) | (limits < 0))
        try:
            self._walk = Walk(rows[binding], limits[binding])
        except NoRoomError as error:
            raise NoRoomError(binding[error.rows]) from None


def diagnose(w: Floats, rejected: float) -> tuple[float, float]:
    """The largest R-hat and the least bulk effective sample size of chains by draws by weights.

    These are the rank-normalized split forms of Vehtari et al. that ArviZ also computes, here for
    all the weights at once, which is several times quicker than the draws themselves.
    """
    half = w.shape[1] // 2
    r_hat, ess = np.nan, np.nan
    if half >= 2:
        split = np.concatenate([w[:, :half], w[:, -half:]]).transpose(2, 0, 1)
        folded = np.abs(split - np.median(split, axis=(1, 2), keepdims=True))
        with np.errstate(all="ignore"):
            (bulk, sizes), (tails, _) = (
                _mixing(_normal_scores(split)),
                _mixing(_normal_scores(folded), False),
            )
        r_hat, ess = float(np.maximum(bulk, tails).max()), float(sizes.min())
    if not (r_hat <= 1.05 and ess >= 100 and rejected < 0.9):
        warnings.warn(
            f"the walk has not converged: R-hat is up to {r_hat:.3f}, the effective sample size "
            f"down to {ess:.0f}, and {rejected:.0%} of its moves were rejected. Take more draws",
            ResultWarning,
            stacklevel=3,
        )
    return r_hat, ess


def _normal_scores(x: Floats) -> Floats:
    flat = x.reshape(len(x), -1)
    scores = np.empty(flat.shape)
    quantiles = special.ndtri((np.arange(flat.shape[1]) + 0.625) / (flat.shape[1] + 0.25))
    np.put_along_axis(scores, flat.argsort(axis=1), quantiles[None], axis=1)
    return np.where(np.ptp(flat, axis=1, keepdims=True) > 0, scores, np.nan).reshape(x.shape)


def _mixing(x: Floats, with_sizes: bool = True) -> tuple[Floats, Floats]:
    """For weights by chains by draws."""
    (_, chains, n), within = x.shape, x.var(axis=2, ddof=1).mean(axis=1)
    pooled = within * (n - 1) / n + x.mean(axis=2).var(axis=1, ddof=1)
    if not with_sizes:
        return np.sqrt(pooled / within), within
    power = np.abs(np.fft.rfft(x - x.mean(axis=2, keepdims=True), 2 * n)) ** 2
    covariances = np.fft.irfft(power.mean(axis=1))[:, : n // 2 * 2] / n
    correlations = 1 - (within[:, None] - covariances) / pooled[:, None]
    pairs = np.minimum.accumulate(correlations.reshape(len(x), -1, 2).sum(axis=2), axis=1)
    time = np.maximum(2 * np.maximum(pairs, 0).sum(axis=1) - 1, 1 / np.log10(chains * n))
    return np.sqrt(pooled / within), chains * n / time
