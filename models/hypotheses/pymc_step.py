"""The billiard walk as a PyMC step method. Importing this module loads PyMC."""

import warnings
from typing import Any, ClassVar

import numpy as np

from multiagentic.models.hypotheses.polytope import Region
from multiagentic.solvers import InputError
from multiagentic.solvers.arrays import Floats
from multiagentic.solvers.threads import one_thread

with warnings.catch_warnings(action="ignore", category=FutureWarning):  # ArviZ's daily notice
    import pymc as pm
    import pytensor.tensor as pt
    from pymc.step_methods import STEP_METHODS
    from pymc.step_methods.compound import BlockedStep, Competence
    from pytensor.graph.traversal import ancestors

__all__ = ["BilliardStep", "pm", "variable"]
_BUFFER = 256
_ACCEPTANCE = 0.3  # aimed for in tuning


def variable(region: Region, name: str, dimension: str) -> Any:
    """Its log-density lacks the constant that would make it add up to 1."""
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
        return region._chains(int(np.prod(shape)), 1, rng)[0].reshape(*shape, walk.d)

    pm.modelcontext(None).add_coord(dimension, list(region._names))
    start = region._from_body(walk.centre if walk.centre.any() else np.full(walk.d, 1e-9))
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
    """Moves one variable made by ``variable()``; ``pm.sample`` chooses it by itself.

    If nothing else in the model depends on the variable, draws come from a buffer. Otherwise each
    move is a Metropolis proposal against the rest of the log-density, whose length is tuned.
    """

    name = "billiard"
    default_blocked = False
    stats_dtypes_shapes: ClassVar[dict[str, Any]] = {"accepted": (bool, [])}

    def __init__(
        self, vars: Any, *, model: Any = None, compile_kwargs: Any = None, rng: Any = None, **_: Any
    ) -> None:
        model = pm.modelcontext(model)
        (given,) = vars if isinstance(vars, list | tuple) else [vars]
        own = model.values_to_rvs.get(given, given)
        if self.competence(own, False) != Competence.IDEAL:
            raise InputError(f"{own} was not made by a version space's or a polytope's variable()")
        self.vars, self.region = [model.rvs_to_values[own]], own.owner.op.region
        self.rng, self._name = np.random.default_rng(rng), self.vars[0].name
        others = [rv for rv in (*model.basic_RVs, *model.potentials) if rv is not own]
        rest, self._rest = model.logp(others) if others else None, None
        if rest is not None and self.vars[0] in ancestors([rest]):
            options = {"on_unused_input": "ignore", **(compile_kwargs or {})}
            self._rest = model.compile_fn(rest, inputs=model.value_vars, **options)
        self.reset_tuning()

    @staticmethod
    def competence(var: Any, has_grad: bool) -> Any:
        is_ours = var.owner is not None and hasattr(var.owner.op, "region")
        return Competence.IDEAL if is_ours else Competence.INCOMPATIBLE

    def reset_tuning(self) -> None:
        self.tune, self._reach, self._steps = True, 1.0, 0
        self._waiting: list[Floats] = []

    def step(self, point: dict[str, Any]) -> tuple[dict[str, Any], list[dict[str, Any]]]:
        region, walk, w = self.region, self.region._walk, point[self._name]
        if self._steps == 0 and not walk.contains(region._to_body(w, self.rng)):
            raise InputError(f"the start value of {self._name} lies outside its region")
        self._steps += 1
        if self._rest is None:
            if not self._waiting:
                with one_thread():
                    drawn = walk.draw(_BUFFER, self.rng, region._to_body(w, self.rng))[0]
                self._waiting = list(region._from_body(drawn)[::-1])
            return {**point, self._name: self._waiting.pop()}, [{"accepted": True}]
        moved, gain = self._propose(w)
        proposal = {**point, self._name: moved}
        accepted = bool(-self.rng.exponential() < gain + self._rest(proposal) - self._rest(point))
        if self.tune:
            change = 2 * (accepted - _ACCEPTANCE) / self._steps**0.6
            self._reach = min(1.0, self._reach * np.exp(change))
        return proposal if accepted else point, [{"accepted": accepted}]

    def _propose(self, w: Floats) -> tuple[Floats, float]:
        """A move, and the prior's part in the log of its acceptance ratio."""
        start = self.region._to_body(w, self.rng)
        end = self.region._walk.propose(start, self._reach, self.rng)
        if self.region._prior != "gaussian":
            return self.region._from_body(end), 0.0
        # The ball is scaled to put its point at w. The ratio of radii is that scale's Jacobian.
        moved = end * np.linalg.norm(w) / np.linalg.norm(start)
        jacobian = len(w) * np.log(np.linalg.norm(end) / np.linalg.norm(start))
        return moved, float(jacobian + (w @ w - moved @ moved) / 2)


STEP_METHODS.append(BilliardStep)
