"""A cheap first pass that finds the few sampled coalitions which decide the least core.

The largest deficit is replaced by a soft maximum, which L-BFGS lowers while the temperature
falls and distant coalitions are dropped. Only the speed of the exact solve depends on it.
"""

import numpy as np
from scipy.optimize import minimize

from multiagentic.models.games.characteristic import largest
from multiagentic.models.games.observed import ObservedGame
from multiagentic.solvers.arrays import Floats, Ints

_ROWS_PER_PLAYER = 1.6
_COLD_ROUNDS = 4  # once the soft maximum rests on few rows


def likely_binding(samples: ObservedGame) -> tuple[Floats, Ints]:
    """Payoffs near the least core, and the places of the coalitions with most deficit there."""
    x, wanted = samples.guess(), int(_ROWS_PER_PLAYER * samples.n) + 20
    deficits = samples.excesses(x)
    if len(deficits) <= 1.5 * wanted:
        return x, np.arange(len(deficits))
    temperature = float(deficits.std())
    if temperature <= 1e-12 * np.abs(samples.observed).max():
        return x, largest(deficits, wanted)
    cold = 0
    for _ in range(30):
        close = int((deficits > deficits.max() - 10 * temperature).sum())
        kept = largest(deficits, max(int(2.5 * wanted), close))
        near = samples if 2 * len(kept) > len(deficits) else samples.subset(kept)
        x = _descend(near, x, temperature, max(20, samples.n // 14) if cold else 6)
        deficits = samples.excesses(x)
        weights = np.exp((deficits - deficits.max()) / temperature)
        cold += bool(cold or weights.sum() ** 2 / (weights @ weights) < 1.5 * samples.n)
        if cold > _COLD_ROUNDS:
            break
        temperature /= 2.5
    return x, largest(deficits, min(wanted, samples.first_batch + 20))


def _descend(samples: ObservedGame, start: Floats, temperature: float, steps: int) -> Floats:
    def soft_maximum(step: Floats) -> tuple[float, Floats]:
        scaled = samples.excesses(start + temperature * (step - step.mean())) / temperature
        weights = np.exp(scaled - scaled.max())
        shares = samples.shares(weights / weights.sum())
        return float(scaled.max() + np.log(weights.sum())), shares.mean() - shares

    options = {"maxiter": steps, "maxfun": 2 * steps, "ftol": 0.0}
    step = minimize(
        soft_maximum, np.zeros(samples.n), jac=True, method="L-BFGS-B", options=options
    ).x
    return np.asarray(start + temperature * (step - step.mean()))
