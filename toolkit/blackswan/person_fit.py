"""A person's distortions, from their choices between lotteries."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from multiagentic import plots, posteriors
from multiagentic.blackswan.choice_tables import coverage_notes, lottery_choices
from multiagentic.models.choices.distortions import power_value, tversky_kahneman
from multiagentic.models.choices.lottery_choices import LotteryChoices
from multiagentic.models.choices.person import Person
from multiagentic.solvers import InputError, arrays
from multiagentic.solvers.aliases import InferenceData, PyMCModel
from multiagentic.solvers.arrays import Floats, Seed
from multiagentic.solvers.frames import accepts_polars
from multiagentic.solvers.results import Json

if TYPE_CHECKING:
    from matplotlib.figure import Figure


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class PersonFit(posteriors.Posterior):
    """The posterior of a person's parameters under cumulative prospect theory.

    Attributes
    ----------
    person : Person
        Made from the posterior medians.
    table : DataFrame
        As ``summary``, with each parameter's ``median`` in place of its mean.
    stake : float
        The median size of an outcome. ``aversion_at_stake`` compares a loss and a gain of this
        size, and ``aversion`` those of size 1.
    model : pymc.Model
        The model that was sampled.
    notes : tuple of str
        Any parameters that the choices do not inform, and any failure to converge.
    """

    person: Person
    table: pd.DataFrame
    stake: float = 1.0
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
            The loss aversion at the stakes of the choices, and two sentences on the rest.
        """
        aversion = self.table.loc["aversion_at_stake", "median"]
        return (
            f"A loss of {self.stake:.4g}, the median stake, weighs {aversion:.2f} times as much as "
            "a gain of that size. The row 'aversion' is for a stake of 1. "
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
        return {"parameters": self.table.to_dict("index"), "stake": self.stake}


@accepts_polars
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
        ``chosen``. Each trial has two lotteries, of which one is chosen. For several people,
        counts or shares, see ``fit_people``.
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
    checked = lottery_choices(choices)
    amounts, before, after, is_first = trial_arrays(checked)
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
    notes = (*posteriors.convergence_notes(data, table), *coverage_notes(checked))
    return PersonFit(
        person=person, table=table, stake=trials.unit, data=data, model=model, notes=notes
    ).warn()


def trial_arrays(choices: LotteryChoices) -> tuple[Floats, Floats, Floats, Floats]:
    """The arguments of ``LotteryTrials``, from one person's single choices."""
    if len(choices.people) > 1:
        raise InputError(
            f"the column 'person' names {len(choices.people):,} people, and this fits one; use "
            "fit_people, or the command 'people'"
        )
    if not choices.are_single:
        raise InputError(
            "this takes one choice in each trial; for counts or shares use fit_people, or the "
            "command 'people'"
        )
    place = np.arange(len(choices.lottery)) - np.searchsorted(choices.lottery, choices.lottery)
    padded = np.zeros((3, choices.times_chosen.size, place.max() + 1))
    padded[:, choices.lottery, place] = choices.amounts, choices.before, choices.after
    amounts, before, after = padded.reshape(3, len(choices.person), 2, -1)
    return amounts, before, after, choices.times_chosen[:, 0]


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
