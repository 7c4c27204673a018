"""A person's distortions, from their choices between lotteries."""

import warnings
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from multiagentic import plots, posteriors
from multiagentic.blackswan.prospects import merged
from multiagentic.models.choices.person import Person, power_value, tversky_kahneman
from multiagentic.models.decisions.columns import require_columns, require_filled
from multiagentic.solvers import InputError, ResultWarning, arrays, magnitudes
from multiagentic.solvers.arrays import Floats, Seed


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class PersonFit:
    """A person's fitted distortions.

    ``table`` has each parameter's median, 95% interval, R-hat and effective sample size, and
    ``person`` is made from medians. ``data`` is ArviZ data, and ``model`` the ``pm.Model``.
    """

    person: Person
    table: pd.DataFrame
    data: Any
    model: Any
    notes: tuple[str, ...]

    def to_dict(self) -> dict[str, Any]:
        return {"parameters": self.table.to_dict("index"), "notes": list(self.notes)}

    def plot(self) -> Any:
        """The fitted weightings, with 95% intervals."""
        drawing, (axes,) = plots.figure(size=(5.0, 4.6))
        grid = np.linspace(0, 1, 41)
        for side, name in (("gains", "gain_curvature"), ("losses", "loss_curvature")):
            drawn = np.quantile(self.data["posterior"][name].values, np.linspace(0.001, 0.999, 200))
            curves = [tversky_kahneman(min(one, 100))(grid) for one in drawn]
            middle, low, high = np.quantile(curves, [0.5, 0.025, 0.975], axis=0)
            plots.band(axes, grid, middle, low, high, side)
        axes.plot([0, 1], [0, 1], color="black", linewidth=0.8)
        axes.set(xlabel="probability", ylabel="weight, with 95% interval")
        axes.legend(frameon=False)
        return drawing

    def __repr__(self) -> str:
        return f"<PersonFit: {self.table['median'].round(2).to_dict()}>"


def fit_person(
    choices: pd.DataFrame,
    *,
    draws: int = 1000,
    chains: int = 4,
    log_likelihood: bool = False,
    rng: Seed = None,
) -> PersonFit:
    """Someone's distortions, from their choices between lotteries.

    The model is cumulative prospect theory with the 1992 curves, and logistic noise on the
    difference in value. It takes ``draws`` in each of ``chains``.

    ``choices`` has a row for each outcome, with ``trial``, ``lottery``, ``outcome``,
    ``probability`` and ``chosen``. Each trial has two lotteries, of which one is chosen.
    """
    draws, chains = arrays.whole(draws, "draws", least=4), arrays.whole(chains, "chains", least=2)
    amounts, before, after, is_first = _lotteries(choices)
    posteriors.require_room(draws * chains * (7 + log_likelihood * len(is_first)))
    generator = arrays.generator(rng)
    with posteriors.quiet_pymc(compiled=False) as pm:
        from multiagentic.models.choices import lotteries

        trials = lotteries.Trials(amounts, before, after, is_first)
        with trials.model() as model:
            step = lotteries.LotteryStep(model.value_vars, trials=trials, rng=generator)
            data = posteriors.run_chains(pm, draws, chains, int(generator.integers(2**31)), step)
            if log_likelihood:
                pm.compute_log_likelihood(data, progressbar=False, compile_kwargs={"mode": "NUMBA"})
        rows = {}
        for name in lotteries.PARAMETERS:
            ends = np.quantile(data["posterior"][name].values, [0.5, 0.025, 0.975])
            measures = {k: v[0] for k, v in posteriors.diagnostics(data, name).items()}
            rows[name] = dict(zip(("median", "low", "high"), ends, strict=True)) | measures
    table = pd.DataFrame(rows).T.rename_axis("parameter")
    notes = posteriors.convergence_notes(data, table)
    has_gain, has_loss = ((sign * amounts > 0).any(axis=(1, 2)) for sign in (1, -1))
    if not has_gain.any() or not has_loss.any():
        side = "loss" if has_gain.any() else "gain"
        notes += (f"No trial has a {side}, so its two figures and the aversion are the prior's.",)
    elif not (has_gain & has_loss).any():
        notes += ("No trial has both a gain and a loss, so the aversion is mostly the prior's.",)
    for note in notes:
        warnings.warn(note, ResultWarning, stacklevel=2)
    up, down, _, gains, losses, _ = table["median"]
    # The aversion is well known only at the size of the stakes, which may be far from 1.
    aversion = np.median(data["posterior"]["aversion_at_stake"].values) * trials.unit ** (up - down)
    person = Person(
        value=power_value(gains=up, losses=down, aversion=aversion),
        gains=tversky_kahneman(gains),
        losses=tversky_kahneman(losses),
    )
    return PersonFit(person=person, table=table, data=data, model=model, notes=notes)


def _lotteries(table: pd.DataFrame) -> tuple[Floats, Floats, Floats, Floats]:
    """Trials × 2 × outcomes: each amount, and its side's running chance before and after it."""
    table = require_columns(table, "trial", "lottery", "outcome", "probability", "chosen")
    found, is_first = [], []
    for trial, rows in table.groupby(require_filled(table, "trial").to_numpy(), sort=False):
        sides = [
            one for _, one in rows.groupby(require_filled(rows, "lottery").to_numpy(), sort=False)
        ]
        said = [set(one["chosen"]) for one in sides]
        if said not in ([{0}, {1}], [{1}, {0}]):
            raise InputError(
                f"trial {trial!r} needs two lotteries, with chosen 1 for one and 0 for the other"
            )
        is_first.append(float(sides[0]["chosen"].iloc[0]))
        for one in sides:
            try:
                amounts, chances = merged(one["outcome"], one["probability"])
            except InputError as error:
                raise InputError(f"trial {trial!r}: {error}") from None
            after = np.where(amounts < 0, np.cumsum(chances), np.cumsum(chances[::-1])[::-1])
            found.append(np.array([amounts, after - chances, after]))
    width = max(one.shape[1] for one in found)
    padded = np.array([np.pad(one, ((0, 0), (0, width - one.shape[1]))) for one in found])
    amounts, before, after = padded.swapaxes(0, 1).reshape(3, -1, 2, width)
    if not amounts.any():
        raise InputError("every outcome is 0, so the choices show nothing")
    magnitudes.require_scale(amounts, "outcomes", limit=1e30)
    return amounts, before, after, np.array(is_first)
