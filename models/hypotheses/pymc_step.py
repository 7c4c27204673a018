"""The billiard walk as a PyMC step method. Importing this module loads PyMC."""

import warnings
from collections.abc import Sequence
from typing import Any, ClassVar

import numpy as np

from multiagentic.models.hypotheses.truncated_prior import TruncatedPrior
from multiagentic.solvers import InputError
from multiagentic.solvers.arrays import Floats
from multiagentic.solvers.threads import one_thread

with warnings.catch_warnings(action="ignore", category=FutureWarning):  # ArviZ's daily notice
    import pymc as pm
    import pytensor.tensor as pt
    from pymc.step_methods import STEP_METHODS
    from pymc.step_methods.compound import BlockedStep, Competence
    from pytensor.graph.traversal import ancestors
    from pytensor.tensor import TensorVariable

__all__ = ["BilliardStep", "pm", "random_variable"]
_BUFFER = 256
_ACCEPTANCE = 0.3  # aimed for in tuning


def random_variable(region: TruncatedPrior, name: str, dimension: str) -> Any:
    """Its log-density lacks its normalizing constant."""
    walk, prior = region._walk, region._prior

    def logp(value: Any, centre: Any) -> Any:
        inside = pt.all(pt.dot(value, walk.A.T) <= walk.b, axis=-1)
        squares = pt.sum(value**2, axis=-1)
        if prior == "box":
            inside &= pt.all(abs(value) <= 1, axis=-1)
        elif prior in ("ball", "sphere"):
            inside &= (abs(squares - 1) if prior == "sphere" else squares - 1) <= 1e-9
        return pt.switch(inside, -squares / 2 if prior == "gaussian" else 0.0, -np.inf)

    def random(centre: Floats, rng: Any = None, size: Any = None) -> Floats:
        shape = tuple(size) if size is not None else ()
        return region._draw_chains(int(np.prod(shape)), 1, rng)[0].reshape(*shape, walk.dimension)

    pm.modelcontext(None).add_coord(dimension, list(region._names))
    start = region._from_body(walk.centre if walk.centre.any() else np.full(walk.dimension, 1e-9))
    found = pm.CustomDist(
        name,
        start,
        logp=logp,
        random=random,
        support_point=lambda rv, size, centre: centre,
        signature="(n)->(n)",
        dims=dimension,
    )
    found.owner.op.region = region  # on the operation, which pm.do and pm.observe keep
    return found


class BilliardStep(BlockedStep):  # type: ignore[misc]
    """The PyMC step method for a variable made by ``variable()``; ``pm.sample`` picks it itself.

    If nothing else in the model depends on the variable, draws come from a buffer. Otherwise each
    move is a Metropolis proposal against the rest of the log-density, whose step size is tuned.

    Parameters
    ----------
    vars : TensorVariable, or a list of one
        The variable to move.
    model : pm.Model, optional
        By default, the model in context.
    compile_kwargs : dict, optional
        For compiling the rest of the log-density, such as ``{"mode": "NUMBA"}``.
    rng : int or Generator, optional
        The source of randomness.

    Attributes
    ----------
    region : LinearVersionSpace or Polytope
        What made the variable.
    tune : bool
        Whether the step size is still adapting.
    name : str
        What PyMC calls this method.
    default_blocked : bool
        False, since each variable gets a step of its own.
    stats_dtypes_shapes : dict
        The one statistic that it records, ``accepted``.
    """

    name = "billiard"
    default_blocked = False
    stats_dtypes_shapes: ClassVar[dict[str, Any]] = {"accepted": (bool, [])}

    def __init__(
        self,
        vars: TensorVariable | Sequence[TensorVariable],
        *,
        model: pm.Model | None = None,
        compile_kwargs: dict[str, Any] | None = None,
        rng: int | np.random.Generator | None = None,
        **_: object,
    ) -> None:
        model = pm.modelcontext(model)
        (given,) = vars if isinstance(vars, list | tuple) else [vars]
        own = model.values_to_rvs.get(given, given)
        if self.competence(own, False) != Competence.IDEAL:
            raise InputError(f"{own} was not made by a version space's or a polytope's variable()")
        self.vars = [model.rvs_to_values[own]]
        self.region = own.owner.op.region
        self.rng = np.random.default_rng(rng)
        self._name = self.vars[0].name
        self._other_logp = None
        others = [rv for rv in (*model.basic_RVs, *model.potentials) if rv is not own]
        logp = model.logp(others) if others else None
        if logp is not None and self.vars[0] in ancestors([logp]):
            options = {"on_unused_input": "ignore", **(compile_kwargs or {})}
            self._other_logp = model.compile_fn(logp, inputs=model.value_vars, **options)
        self.reset_tuning()

    @staticmethod
    def competence(var: TensorVariable, has_grad: bool) -> Competence:
        """Tell PyMC which variables this method suits.

        Parameters
        ----------
        var : TensorVariable
            A random variable of the model.
        has_grad : bool
            Ignored, since the walk needs no gradient.

        Returns
        -------
        Competence
            Ideal for one made by ``variable()``, and incompatible with any other.
        """
        is_ours = var.owner is not None and hasattr(var.owner.op, "region")
        return Competence.IDEAL if is_ours else Competence.INCOMPATIBLE

    def reset_tuning(self) -> None:
        """Forget the tuned step size and the buffered draws, as before a new chain."""
        self.tune = True
        self._step_size = 1.0
        self._steps = 0
        self._buffer: list[Floats] = []

    def step(self, point: dict[str, Any]) -> tuple[dict[str, Any], list[dict[str, Any]]]:
        """Make one move.

        Parameters
        ----------
        point : dict
            The value of each of the model's variables.

        Returns
        -------
        point : dict
            The values after the move.
        stats : list of dict
            Whether it was ``accepted``.
        """
        region, walk = self.region, self.region._walk
        w = point[self._name]
        if self._steps == 0 and not walk.contains(region._to_body(w, self.rng)):
            raise InputError(f"the start value of {self._name} lies outside its region")
        self._steps += 1
        if self._other_logp is None:
            if not self._buffer:
                with one_thread():
                    drawn, _ = walk.draw(_BUFFER, self.rng, region._to_body(w, self.rng))
                self._buffer = list(region._from_body(drawn)[::-1])
            return {**point, self._name: self._buffer.pop()}, [{"accepted": True}]
        moved, log_prior_ratio = self._propose(w)
        proposal = {**point, self._name: moved}
        log_ratio = log_prior_ratio + self._other_logp(proposal) - self._other_logp(point)
        accepted = bool(-self.rng.exponential() < log_ratio)
        if self.tune:
            change = 2 * (accepted - _ACCEPTANCE) / self._steps**0.6
            self._step_size = min(1.0, self._step_size * np.exp(change))
        return proposal if accepted else point, [{"accepted": accepted}]

    def _propose(self, w: Floats) -> tuple[Floats, float]:
        """A move, and the prior's part in the log of its acceptance ratio."""
        start = self.region._to_body(w, self.rng)
        end = self.region._walk.propose(start, self._step_size, self.rng)
        if self.region._prior != "gaussian":
            return self.region._from_body(end), 0.0
        # The ball is scaled to put its point at w. The ratio of radii is that scale's Jacobian.
        moved = end * np.linalg.norm(w) / np.linalg.norm(start)
        jacobian = len(w) * np.log(np.linalg.norm(end) / np.linalg.norm(start))
        return moved, float(jacobian + (w @ w - moved @ moved) / 2)


STEP_METHODS.append(BilliardStep)
