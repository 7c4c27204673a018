"""``pm.sample()`` at its defaults, where a polytope's variable has a sharp likelihood.

``FLUX`` names a file with the arrays ``S``, ``lb`` and ``ub`` of E. coli's core metabolism. Its
four measured fluxes are the first that average over 5 in size. Times leave out compiling.
"""

import os
import time
from collections.abc import Iterator

import arviz
import numpy as np
import pymc as pm

import multiagentic as ma


def models() -> Iterator[tuple[str, pm.Model]]:
    cube = ma.Polytope(None, None, bounds=[(0, 1)] * 3)
    with pm.Model() as model:
        pm.Normal("total", cube.variable("w").sum(), 0.01, observed=1.2)
    yield "A cube, its sum read to 0.01", model
    readings = np.random.default_rng(0).normal(1.2, 0.01, 20)
    with pm.Model() as model:
        pm.Normal("total", cube.variable("w").sum(), pm.HalfNormal("error"), observed=readings)
    yield "The same, 20 readings, their error by NUTS", model
    if "FLUX" not in os.environ:
        return
    S, lb, ub = (np.load(os.environ["FLUX"])[name] for name in ("S", "lb", "ub"))
    fluxes = ma.Polytope(None, None, A_eq=S, b_eq=np.zeros(len(S)), bounds=np.c_[lb, ub])
    draws = fluxes.sample(rng=0)["posterior"]["w"].values[0]
    measured = np.flatnonzero(np.abs(draws.mean(axis=0)) > 5)[:4]
    truth = draws[-1, measured]
    with pm.Model() as model:
        pm.Normal("flux", fluxes.variable("w")[measured], 0.02 * np.abs(truth), observed=truth)
    yield "95 fluxes, four read to 2%", model


def main() -> None:
    print("| Model | Draws | Least ESS | Largest R-hat | CPU s |\n|---|--:|--:|--:|--:|")
    for name, model in models():
        clock: list[float] = []
        data = pm.sample(
            model=model,
            cores=1,
            random_seed=0,
            progressbar=False,
            compute_convergence_checks=False,
            callback=lambda clock=clock, **_: clock.append(time.process_time()),
        )
        values = np.dstack([variable.values for variable in data["posterior"].data_vars.values()])
        chains = [x for x in np.moveaxis(values, 2, 0) if np.ptp(x) > 0]
        ess, r_hat = min(map(arviz.ess, chains)), max(map(arviz.rhat, chains))
        seconds = clock[-1] - clock[0]
        print(f"| {name} | {chains[0].size:,} | {ess:,.0f} | {r_hat:.3f} | {seconds:.1f} |")


if __name__ == "__main__":
    main()
