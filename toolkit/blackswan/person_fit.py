"""A person's distortions, from their choices between lotteries."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from multiagentic import plots, posteriors
from multiagentic.blackswan.prospects import checked_lottery
from multiagentic.models.choices.distortions import power_value, tversky_kahneman
from multiagentic.models.choices.person import Person
from multiagentic.models.decisions.columns import require_columns, require_filled
from multiagentic.solvers import InputError, arrays, magnitudes
from multiagentic.solvers.aliases import InferenceData, PyMCModel
from multiagentic.solvers.arrays import Floats, Seed
from multiagentic.solvers.results import Json

if TYPE_CHECKING:
    from matplotlib.figure import Figure

# Narrower than the limits of `magnitudes`, since outcomes are raised to sampled powers.
_LARGEST_OUTCOME = 1e30


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class PersonFit(posteriors.Posterior):
    """The posterior of a person's parameters under cumulative prospect theory.

    Attributes
    ----------
    person : Person
        Made from the posterior medians.
    table : DataFrame
        As ``summary``, with each parameter's ``median`` in place of its mean.
    model : pymc.Model
        The model that was sampled.
    notes : tuple of str
        Any parameters that the choices do not inform, and any failure to converge.
    """

    person: Person
    table: pd.DataFrame
    model: PyMCModel
    notes: tuple[str, ...]

    def overview(self) -> pd.DataFrame:
        """Give the table that is printed above the description.

        Returns
        -------
        DataFrame
            The ``table`` of medians, with the parameters in a column.
        """
        return self.table.reset_index()

    def describe(self) -> str:
        """Say how to read the parameters.

        Returns
        -------
        str
            Two sentences.
        """
        return (
            "Low and high are a 95% interval, if the person follows cumulative prospect theory. A "
            "power below 1 shrinks large amounts, and a curvature below 1 swells rare events."
        )

    def plot(self, *, ax: "plots.AxesLike | None" = None) -> "Figure":
        """Draw the fitted probability weighting functions, with 95% intervals.

        Parameters
        ----------
        ax : Axes, optional
            Where to draw.

        Returns
        -------
        Figure
            The figure that was drawn in.
        """
        figure, (axes,) = plots.figure(size=(5.0, 4.6), ax=ax)
        grid = np.linspace(0, 1, 41)
        for side, name in (("gains", "gain_curvature"), ("losses", "loss_curvature")):
            curvatures = np.quantile(_draws(self.data, name), np.linspace(0.001, 0.999, 200))
            curves = [tversky_kahneman(min(curvature, 100))(grid) for curvature in curvatures]
            median, low, high = np.quantile(curves, [0.5, 0.025, 0.975], axis=0)
            plots.band(axes, grid, median, low, high, side)
        axes.plot([0, 1], [0, 1], color="black", linewidth=0.8)
        axes.set(xlabel="probability", ylabel="weight, with 95% interval")
        axes.legend(frameon=False)
        return figure

    def _summarize(self) -> pd.DataFrame:
        summary = self.table.rename(columns={"median": "mean"})
        return summary.assign(mean=[_draws(self.data, name).mean() for name in summary.index])

    def _details(self) -> Json:
        return {"parameters": self.table.to_dict("index")}


def fit_person(
    choices: pd.DataFrame,
    *,
    draws: int = 1000,
    chains: int = 4,
    log_likelihood: bool = False,
    rng: Seed = None,
) -> PersonFit:
    """Fit someone's distortions to their choices between lotteries.

    The model is cumulative prospect theory with the 1992 curves, and logistic noise on the
    difference in value.

    Parameters
    ----------
    choices : DataFrame
        A row for each outcome, with ``trial``, ``lottery``, ``outcome``, ``probability`` and
        ``chosen``. Each trial has two lotteries, of which one is chosen.
    draws : int, default 1000
        The draws in each chain.
    chains : int, default 4
        The number of chains.
    log_likelihood : bool, default False
        Whether to add that of each trial to the ArviZ data.
    rng : int or Generator, optional
        The source of randomness.

    Returns
    -------
    PersonFit
        The ``person``, with the posterior's ``summary``, ``data`` and ``model``.

    References
    ----------
    Tversky and Kahneman, *Advances in Prospect Theory*.

    Examples
    --------
    One trial, in which a favourable bet is refused. A useful fit takes a hundred or so.

    >>> import pandas as pd
    >>> rows = [("bet", 150, 0.5, 0), ("bet", -100, 0.5, 0), ("pass", 0, 1, 1)]
    >>> choices = pd.DataFrame(rows, columns=["lottery", "outcome", "probability", "chosen"])
    >>> fit = fit_person(choices.assign(trial=1), draws=500, chains=2, rng=0)
    >>> fit.summary.columns.tolist()
    ['mean', 'low', 'high', 'r_hat', 'ess']
    >>> bool(fit.person.value(-100) < -fit.person.value(100))  # loss aversion
    True
    """
    draws = arrays.whole(draws, "draws", least=4)
    chains = arrays.whole(chains, "chains", least=2)
    amounts, before, after, is_first = trial_arrays(choices)
    posteriors.require_room(draws * chains * (7 + (len(is_first) if log_likelihood else 0)))
    generator = arrays.generator(rng)
    with posteriors.quiet_pymc(compiled=False) as pm:
        from multiagentic.models.choices import lottery_model

        trials = lottery_model.LotteryTrials(amounts, before, after, is_first)
        with trials.model() as model:
            step = lottery_model.LotterySliceStep(model.value_vars, trials=trials, rng=generator)
            data = posteriors.run_chains(pm, draws, chains, int(generator.integers(2**31)), step)
            if log_likelihood:
                pm.compute_log_likelihood(data, progressbar=False, compile_kwargs={"mode": "NUMBA"})
        rows = [posteriors.summarize(data, name, [name]) for name in lottery_model.PARAMETERS]
    table = pd.concat(rows).rename(columns={"mean": "median"}).rename_axis("parameter")
    table["median"] = [np.median(_draws(data, name)) for name in table.index]
    person = _median_person(table["median"], data, trials.unit)
    notes = (*posteriors.convergence_notes(data, table), *_coverage_notes(amounts))
    return PersonFit(person=person, table=table, data=data, model=model, notes=notes).warn()


def trial_arrays(table: pd.DataFrame) -> tuple[Floats, Floats, Floats, Floats]:
    """The arguments of ``LotteryTrials``, from a table of choices."""
    table = require_columns(table, "trial", "lottery", "outcome", "probability", "chosen")
    lotteries, is_first = [], []
    for trial, rows in table.groupby(require_filled(table, "trial").to_numpy(), sort=False):
        by_lottery = rows.groupby(require_filled(rows, "lottery").to_numpy(), sort=False)
        sides = [side for _, side in by_lottery]
        if [set(side["chosen"]) for side in sides] not in ([{0}, {1}], [{1}, {0}]):
            raise InputError(
                f"trial {trial!r} needs two lotteries, with chosen 1 for one and 0 for the other"
            )
        is_first.append(float(sides[0]["chosen"].iloc[0]))
        for side in sides:
            try:
                amounts, masses = checked_lottery(side["outcome"], side["probability"])
            except InputError as error:
                raise InputError(f"trial {trial!r}: {error}") from None
            after = np.where(amounts < 0, np.cumsum(masses), np.cumsum(masses[::-1])[::-1])
            lotteries.append(np.array([amounts, after - masses, after]))
    width = max(one.shape[1] for one in lotteries)
    padded = np.array([np.pad(one, ((0, 0), (0, width - one.shape[1]))) for one in lotteries])
    amounts, before, after = padded.swapaxes(0, 1).reshape(3, -1, 2, width)
    if not amounts.any():
        raise InputError("every outcome is 0, so the choices show nothing")
    magnitudes.require_scale(amounts, "outcomes", limit=_LARGEST_OUTCOME)
    return amounts, before, after, np.array(is_first)


def _draws(data: InferenceData, name: str) -> Floats:
    return np.asarray(data["posterior"][name].values)


def _median_person(medians: pd.Series, data: InferenceData, unit: float) -> Person:
    gain_power, loss_power = medians["gain_power"], medians["loss_power"]
    # The aversion is well known only at the size of the stakes, which may be far from 1.
    aversion = np.median(_draws(data, "aversion_at_stake")) * unit ** (gain_power - loss_power)
    return Person(
        value=power_value(gains=gain_power, losses=loss_power, aversion=aversion),
        gains=tversky_kahneman(medians["gain_curvature"]),
        losses=tversky_kahneman(medians["loss_curvature"]),
    )


def _coverage_notes(amounts: Floats) -> tuple[str, ...]:
    has_gain = (amounts > 0).any(axis=(1, 2))
    has_loss = (amounts < 0).any(axis=(1, 2))
    if not has_gain.any() or not has_loss.any():
        side = "loss" if has_gain.any() else "gain"
        return (f"No trial has a {side}, so its two figures and the aversion are the prior's.",)
    if not (has_gain & has_loss).any():
        return ("No trial has both a gain and a loss, so the aversion is mostly the prior's.",)
    return ()
