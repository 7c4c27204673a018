"""A prior truncated to linear inequalities, sampled by the billiard walk."""

import warnings
from collections.abc import Hashable, Sequence

import numpy as np
from scipy import special

from multiagentic.models.hypotheses.convergence import check_convergence
from multiagentic.solvers import InputError, arrays
from multiagentic.solvers.aliases import InferenceData
from multiagentic.solvers.arrays import Floats
from multiagentic.solvers.threads import one_thread
from multiagentic.solvers.walk.billiard import BilliardWalk

_BURN_IN = 30


class TruncatedPrior:
    """The walk is uniform on a convex body, whose points are then mapped to the prior's.

    A sphere and a Gaussian are the ball with another radius, so one walk serves all three.
    """

    _walk: BilliardWalk
    _names: Sequence[Hashable]
    _prior = "uniform"

    def sample(
        self, *, draws: int = 1000, chains: int = 4, rng: arrays.Seed = None
    ) -> InferenceData:
        """Draw from the distribution by Markov chain Monte Carlo. It warns if it has not converged.

        Parameters
        ----------
        draws : int, default 1000
            The length of each chain, after its burn-in.
        chains : int, default 4
            The number of independent chains.
        rng : int or Generator, optional
            The source of randomness.

        Returns
        -------
        InferenceData
            ArviZ data with the variable ``w``. The posterior's ``attrs`` have the largest
            ``r_hat``, the least bulk ``ess`` and the share of moves ``rejected``.
        """
        with warnings.catch_warnings(action="ignore", category=FutureWarning):  # its daily notice
            import arviz

        w, rejected = self._draw_chains(
            arrays.whole(chains, "chains"), arrays.whole(draws, "draws"), arrays.generator(rng)
        )
        labels = {"coords": {"weight": list(self._names)}, "dims": {"w": ["weight"]}}
        with warnings.catch_warnings(action="ignore"):
            if arviz.__version__.startswith("0."):
                data = arviz.from_dict(posterior={"w": w}, **labels)
            else:
                data = arviz.from_dict({"posterior": {"w": w}}, **labels)
        r_hat, ess = check_convergence(w, rejected)
        data["posterior"].attrs.update(r_hat=r_hat, ess=ess, rejected=rejected)
        return data

    def _draw_chains(
        self, chains: int, draws: int, rng: np.random.Generator
    ) -> tuple[Floats, float]:
        """Chains × draws × weights, and the share of moves that were rejected."""
        if chains * draws * self._walk.dimension > 3 * 10**8:
            raise InputError("these draws would be over 3·10⁸ numbers; take fewer")
        length = _BURN_IN + draws
        with one_thread():
            runs = [self._walk.draw(length, own, self._walk.centre) for own in rng.spawn(chains)]
        points = np.array([chain[_BURN_IN:] for chain, _ in runs])
        rejections = sum(count for _, count in runs)
        return self._from_body(points), rejections / chains / length

    def _from_body(self, x: Floats) -> Floats:
        if self._prior not in ("sphere", "gaussian"):
            return x
        radius = np.linalg.norm(x, axis=-1, keepdims=True)
        if self._prior == "sphere":
            return np.asarray(x / radius)
        d = self._walk.dimension
        quantile = np.minimum(radius**d, 1 - 1e-16)
        return np.asarray(x / radius * np.sqrt(2 * special.gammaincinv(d / 2, quantile)))

    def _to_body(self, w: Floats, rng: np.random.Generator) -> Floats:
        """Where the radius is free, a fresh one is drawn."""
        if self._prior not in ("sphere", "gaussian") or not w.any():
            return w
        return np.asarray(w / np.linalg.norm(w) * rng.random() ** (1 / self._walk.dimension))
