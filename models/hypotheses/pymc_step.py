"""A truncated prior as a PyMC variable, and its step method. Importing this module loads PyMC."""

import warnings
from collections.abc import Callable, Hashable, Sequence
from typing import Any, ClassVar, Protocol

import numpy as np

from multiagentic.models.hypotheses.truncated_prior import TruncatedPrior
from multiagentic.solvers import InputError
from multiagentic.solvers.arrays import Floats
from multiagentic.solvers.threads import one_thread
from multiagentic.solvers.walk.hamiltonian import HamiltonianWalk

with warnings.catch_warnings(action="ignore", category=FutureWarning):  # ArviZ's daily notice
    import pymc as pm
    import pytensor.tensor as pt
    from pymc.step_methods import STEP_METHODS
    from pymc.step_methods.compound import BlockedStep, Competence
    from pytensor.gradient import NullTypeGradError, grad
    from pytensor.graph.traversal import ancestors
    from pytensor.tensor import TensorVariable

__all__ = ["BilliardStep", "add_dimensions", "pm", "pt", "random_variable"]
_BUFFER = 256
_MOVES = 4  # in one step after tuning, so that PyMC's default number of draws is enough
_CURVATURE_UNTIL = 100  # moves of tuning; later ones are enough to estimate a covariance


class Region(Protocol):
    """A polytope, or a linear version space of exact labels."""

    _truncated: TruncatedPrior
    _coords: dict[str, list[Hashable]]

    @property
    def _shape(self) -> tuple[int, ...]: ...

    def _draw_chains(
        self, chains: int, draws: int, rng: np.random.Generator
    ) -> tuple[Floats, float]: ...


def add_dimensions(coords: dict[str, list[Hashable]], prefix: str) -> tuple[str, ...]:
    """Name some dimensions in the model in context."""
    for dimension, names in coords.items():
        pm.modelcontext(None).add_coord(prefix + dimension, names)
    return tuple(prefix + dimension for dimension in coords)


def random_variable(region: Region, name: str, prefix: str) -> Any:
    """Its log-density lacks its normalizing constant."""
    prior, shape = region._truncated, region._shape
    coordinates, walls = prior.coordinates, prior.walls

    def logp(value: Any, centre: Any) -> Any:
        if len(shape) == 2:
            value = value.reshape((*tuple(value.shape)[:-2], -1))
        u = pt.dot(value - coordinates.origin, coordinates.left_inverse.T)
        inside = pt.all(pt.dot(u, walls.A.T) <= walls.b, axis=-1)
        if len(coordinates.basis) > coordinates.basis.shape[1]:
            off_plane = value - coordinates.origin - pt.dot(u, coordinates.basis.T)
            sizes = np.abs(coordinates.basis) @ np.abs(prior.state_factor).sum(axis=1)
            inside &= pt.all(abs(off_plane) <= 1e-7 * (sizes + abs(value)), axis=-1)
        squares = pt.sum(u**2, axis=-1)
        if prior.kind in ("ball", "sphere"):
            inside &= (abs(squares - 1) if prior.kind == "sphere" else squares - 1) <= 1e-9
        return pt.switch(inside, -squares / 2 if prior.kind == "gaussian" else 0.0, -np.inf)

    def random(centre: Floats, rng: Any = None, size: Any = None) -> Floats:
        batch = tuple(size) if size is not None else ()
        return region._draw_chains(int(np.prod(batch)), 1, rng)[0].reshape(*batch, *shape)

    found = pm.CustomDist(
        name,
        prior.centre.reshape(shape),
        logp=logp,
        random=random,
        support_point=lambda rv, size, centre: centre,
        signature="(n)->(n)" if len(shape) == 1 else "(k,n)->(k,n)",
        dims=add_dimensions(region._coords, prefix),
    )
    found.owner.op.region = region  # on the operation, which pm.do and pm.observe keep
    return found


class BilliardStep(BlockedStep):  # type: ignore[misc]
    """The PyMC step method for a variable made by ``variable()``; ``pm.sample`` picks it itself.

    If nothing else in the model depends on the variable, draws come from a buffer. Otherwise it
    takes Hamiltonian steps that reflect off the region's faces, with a dense metric and a step size
    that adapt in tuning. If the model has no gradient, each move is one flight of a tuned length.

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
        Whether the metric and the step size are still adapting.
    name : str
        What PyMC calls this method.
    default_blocked : bool
        False, since each variable gets a step of its own.
    stats_dtypes_shapes : dict
        The statistics that it records: ``accepted``, and the ``flight_time`` of a leapfrog step.
    """

    name = "billiard"
    default_blocked = False
    stats_dtypes_shapes: ClassVar[dict[str, Any]] = {
        "accepted": (bool, []),
        "flight_time": (float, []),
    }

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
        self._prior, self._shape = self.region._truncated, self.region._shape
        self._inputs = [value.name for value in model.value_vars]
        self._other_logp: Callable[..., Any] | None = None
        others = [rv for rv in (*model.basic_RVs, *model.potentials) if rv is not own]
        logp = model.logp(others) if others else None
        if logp is not None and self.vars[0] in ancestors([logp]):
            try:
                gradient = grad(logp, self.vars[0], disconnected_inputs="ignore")
                self._has_gradient = True
            except (NotImplementedError, NullTypeGradError):
                gradient, self._has_gradient = pt.zeros(self._shape), False
            options = {"on_unused_input": "ignore", **(compile_kwargs or {})}
            self._other_logp = model.compile_fn(
                [logp, gradient], inputs=model.value_vars, point_fn=False, **options
            )
        self.reset_tuning()

    @staticmethod
    def competence(var: TensorVariable, has_grad: bool) -> Competence:
        """Tell PyMC which variables this method suits.

        Parameters
        ----------
        var : TensorVariable
            A random variable of the model.
        has_grad : bool
            Ignored, since the walk can do without a gradient.

        Returns
        -------
        Competence
            Ideal for one made by ``variable()``, and incompatible with any other.
        """
        is_ours = var.owner is not None and hasattr(var.owner.op, "region")
        return Competence.IDEAL if is_ours else Competence.INCOMPATIBLE

    def reset_tuning(self) -> None:
        """Forget what was tuned and the buffered draws, as before a new chain."""
        self.tune = True
        self._walk: HamiltonianWalk | None = None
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
            Whether a move was ``accepted``, and the ``flight_time`` of a leapfrog step.
        """
        w = np.ravel(point[self._name])
        if self._other_logp is not None:
            return self._hamiltonian_step(point, w, self._other_logp)
        if not self._buffer:
            self._require_inside(w)
            with one_thread():
                drawn, _ = self._prior.draw(_BUFFER, self.rng, w)
            self._buffer = list(drawn.reshape(-1, *self._shape)[::-1])
        stats = {"accepted": True, "flight_time": np.nan}
        return {**point, self._name: self._buffer.pop()}, [stats]

    def _hamiltonian_step(
        self, point: dict[str, Any], w: Floats, other_logp: Callable[..., Any]
    ) -> tuple[dict[str, Any], list[dict[str, Any]]]:
        prior = self._prior
        values, place = [point[name] for name in self._inputs], self._inputs.index(self._name)

        def log_likelihood(x: Floats) -> tuple[float, Floats]:
            values[place] = prior.weights(x).reshape(self._shape)
            value, gradient = other_logp(*values)
            return float(value), prior.by_state(x, gradient.ravel())

        x = start = prior.state(w, self.rng)
        if self._walk is None:
            self._require_inside(w)
            self._walk = HamiltonianWalk(prior.state_factor, has_gradient=self._has_gradient)
            self._walk.fit_curvature(x, log_likelihood, prior.state_factor)
        walk = self._walk
        for _ in range(1 if self.tune else _MOVES):
            x, acceptance = walk.move(x, prior.posterior(log_likelihood), prior.walls, self.rng)
        window_ended = self.tune and walk.tune(x, acceptance)
        if window_ended and self._has_gradient and walk.moves_tuned <= _CURVATURE_UNTIL:
            walk.fit_curvature(x, log_likelihood, prior.state_factor)
        if x is not start:
            point = {**point, self._name: prior.weights(x).reshape(self._shape)}
        return point, [{"accepted": x is not start, "flight_time": walk.step_size}]

    def _require_inside(self, w: Floats) -> None:
        if not self._prior.walls.contains(self._prior.coordinates.inverse(w)):
            raise InputError(f"the start value of {self._name} lies outside its region")


STEP_METHODS.append(BilliardStep)
