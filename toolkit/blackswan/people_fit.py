"""Many people's distortions, partly pooled, from their choices between lotteries."""

import dataclasses
import functools
from collections.abc import Hashable, Iterator, Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Self

import numpy as np
import pandas as pd
from scipy import special

from multiagentic import plots, posteriors
from multiagentic.blackswan.choice_tables import coverage_notes, lottery_choices
from multiagentic.models.arviz_data import arviz_data
from multiagentic.models.choices import distortions
from multiagentic.models.choices.distortions import Distortion
from multiagentic.models.choices.lottery_choices import LotteryChoices
from multiagentic.models.choices.person import Person
from multiagentic.models.choices.population_model import PopulationDraws, PopulationModel
from multiagentic.solvers import arrays
from multiagentic.solvers.aliases import InferenceData, PyMCModel
from multiagentic.solvers.arrays import Floats, Seed
from multiagentic.solvers.frames import accepts_polars
from multiagentic.solvers.results import Json
from multiagentic.solvers.threads import one_thread

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_MOST_DRAWN = 100  # people
_LEAST_MISFIT = 4.0  # standard deviations of Pearson's statistic


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class PeopleFit(posteriors.Posterior):
    """The posterior of a population under cumulative prospect theory.

    Its ``summary`` is of the population's median person. In ``data``, ``person_`` before a
    parameter's name gives each person's draws, and ``spread`` the deviations of the logs.

    Attributes
    ----------
    stake : float
        The median size of an outcome. ``aversion_at_stake`` is how many times as much a loss of
        this size weighs as a gain of it.
    rarest_loss : float
        The least probability of a loss in the choices. They cannot show a narrower blind zone.
    notes : tuple of str
        What the choices do not inform, any misfit, and any failure to converge.
    """

    stake: float
    rarest_loss: float
    notes: tuple[str, ...]
    _people: pd.Index
    _draws: dict[str, Floats]  # draws × people, by parameter
    _population: PopulationModel
    _assumed_zone: float = 0.0

    @functools.cached_property
    def model(self) -> PyMCModel:
        """The ``pm.Model``, in each person's ``logs``, their ``centre`` and their ``spread``."""
        with posteriors.quiet_pymc(compiled=False):
            from multiagentic.models.choices.population_pymc import pymc_model

            return pymc_model(self._population)

    @property
    def table(self) -> pd.DataFrame:
        """A row for each ``person`` and ``parameter``: its ``median``, ``low`` and ``high``."""
        draws = np.stack(list(self._draws.values()), axis=2)
        ends = np.quantile(draws, [0.5, 0.025, 0.975], axis=0).reshape(3, -1).T
        index = pd.MultiIndex.from_product(
            [self._people, list(self._draws)], names=["person", "parameter"]
        )
        return pd.DataFrame(ends, index, ["median", "low", "high"]).reset_index()

    @property
    def person(self) -> Person:
        """The population's median person."""
        return self._person({name: float(np.median(self._typical(name))) for name in self._draws})

    @property
    def people(self) -> dict[Hashable, Person]:
        """Each person, made from their posterior medians."""
        medians = {name: np.median(draws, axis=0) for name, draws in self._draws.items()}
        return {
            person: self._person({name: values[k] for name, values in medians.items()})
            for k, person in enumerate(self._people)
        }

    @property
    def blind_probability(self) -> float:
        """That the median person gives the ``rarest_loss`` no weight. NaN if no zone was fitted."""
        if "blind_zone" not in self._draws:
            return np.nan
        return float((self._typical("blind_zone") >= self.rarest_loss).mean())

    def blinded(self, below: float) -> Self:
        """The same people, with a blind zone that is assumed in place of any that was fitted.

        Parameters
        ----------
        below : float
            A probability of a loss up to this counts as 0.

        Returns
        -------
        PeopleFit
            A new one, for ``black_swans``.
        """
        zone = arrays.number(below, "a blind zone", 0, 0.99)
        draws = {name: values for name, values in self._draws.items() if name != "blind_zone"}
        return dataclasses.replace(self, _draws=draws, _assumed_zone=zone)

    def describe(self) -> str:
        """Say how to read the parameters.

        Returns
        -------
        str
            The loss aversion at the stakes of the choices, and what they show of a blind zone.
        """
        size = len(self._people)
        mean, low, high = self.summary.loc["aversion_at_stake", ["mean", "low", "high"]]
        who = f"the median person of a population like these {size:,}" if size > 1 else "them"
        text = (
            f"To {who}, a loss of {self.stake:.4g} weighs {mean:.2f} times as much as a gain of "
            f"{self.stake:.4g} ({low:.2f} to {high:.2f}). Low and high are a 95% interval, if "
            "people follow cumulative prospect theory."
        )
        if "blind_zone" in self._draws:
            text += (
                f" The rarest loss on offer has a probability of {self.rarest_loss:.3g}. The "
                f"chance that it lies in the median blind zone is {self.blind_probability:.0%}."
            )
        return text

    def plot(self, *, ax: "plots.AxesLike | None" = None) -> "Figure":
        """Draw the value function and the weighting of losses, for up to 100 of the people.

        Parameters
        ----------
        ax : Axes or sequence of Axes, optional
            Where to draw the two panels.

        Returns
        -------
        Figure
            The figure that was drawn in.
        """
        figure, (left, right) = plots.figure(2, size=(5.0, 4.2), ax=ax)
        amounts, chances = np.linspace(-2, 2, 201) * self.stake, np.linspace(0, 1, 401)
        drawn = [(one, "0.75", "_") for one in list(self.people.values())[:_MOST_DRAWN]]
        for person, colour, label in (*drawn, (self.person, "C0", "the median person")):
            values = person.value(amounts) / person.value(self.stake)
            left.plot(amounts, values, color=colour, label=label)
            right.plot(chances, person.losses(chances), color=colour)
        right.plot([0, 1], [0, 1], color="black", linewidth=0.8)
        left.set(xlabel="amount", ylabel=f"value, in gains of {self.stake:.4g}")
        right.set(xlabel="probability of a loss", ylabel="weight")
        left.legend(frameon=False)
        return figure

    def _typical(self, name: str) -> Floats:
        """The draws of the median person's parameter."""
        return np.asarray(self.data["posterior"][name].values)

    def _person(self, parameters: Mapping[str, float]) -> Person:
        value, losses = self._loss_curves(parameters)
        gains = distortions.tversky_kahneman(min(parameters["gain_curvature"], 100))
        return Person(value=value, gains=gains, losses=losses)

    def _loss_curves(self, parameters: Mapping[str, float]) -> tuple[Distortion, Distortion]:
        """The value function, and the weighting of losses."""
        gains, losses = parameters["gain_power"], parameters["loss_power"]
        aversion = parameters["aversion_at_stake"] * self.stake ** (gains - losses)
        weighting = distortions.tversky_kahneman(min(parameters["loss_curvature"], 100))
        if zone := parameters.get("blind_zone", self._assumed_zone):
            weighting = distortions.blind_zone(zone, beyond=weighting)
        return distortions.power_value(gains=gains, losses=losses, aversion=aversion), weighting

    def _drawn_curves(self, count: int) -> Iterator[list[tuple[Distortion, Distortion]]]:
        """Everyone's ``_loss_curves``, in each of ``count`` evenly spaced draws."""
        for draw in np.linspace(0, len(self._draws["precision"]) - 1, count).astype(int):
            yield [
                self._loss_curves({name: values[draw, k] for name, values in self._draws.items()})
                for k in range(len(self._people))
            ]

    def _summarize(self) -> pd.DataFrame:
        rows = [posteriors.summarize(self.data, name, [name]) for name in self._draws]
        return pd.concat(rows).rename_axis("parameter")

    def _details(self) -> Json:
        return {
            "parameters": self.summary.to_dict("index"),
            "stake": self.stake,
            "rarest_loss": self.rarest_loss,
            "blind_probability": self.blind_probability,
            "people": self.table,
        }


@accepts_polars
def fit_people(
    choices: pd.DataFrame,
    *,
    one_power: bool = False,
    blind_zone: bool = False,
    draws: int = 500,
    chains: int = 4,
    rng: Seed = None,
) -> PeopleFit:
    """Fit many people's distortions to their choices between lotteries, with partial pooling.

    The model is that of ``fit_person``, and each parameter is log-normal across people.

    Parameters
    ----------
    choices : DataFrame
        A row for each outcome, with ``person``, ``trial``, ``lottery``, ``outcome``,
        ``probability`` and ``chosen``. That is yes or no; or how often the lottery was chosen; or
        its share of the trial's ``count``. Without ``person``, all the choices are one person's.
    one_power : bool, default False
        Whether gains and losses share a power, which makes the aversion the same at every stake.
    blind_zone : bool, default False
        Whether to fit each person's blind zone for rare losses.
    draws : int, default 500
        The draws in each chain.
    chains : int, default 4
        The number of chains.
    rng : int or Generator, optional
        The source of randomness.

    Returns
    -------
    PeopleFit
        The population's ``summary`` and each person's ``table``. ``black_swans`` takes it.

    References
    ----------
    Nilsson, Rieskamp and Wagenmakers, *Hierarchical Bayesian Parameter Estimation for Cumulative
    Prospect Theory*.

    Examples
    --------
    A favourable bet is refused 35 times out of 40.

    >>> import pandas as pd
    >>> rows = [("bet", 150, 0.5, 5), ("bet", -100, 0.5, 5), ("pass", 0, 1, 35)]
    >>> choices = pd.DataFrame(rows, columns=["lottery", "outcome", "probability", "chosen"])
    >>> fit = fit_people(choices.assign(trial=1), one_power=True, rng=0)
    >>> bool(fit.summary.loc["aversion_at_stake", "mean"] > 1)
    True
    """
    draws = arrays.whole(draws, "draws", least=4)
    chains = arrays.whole(chains, "chains", least=2)
    trials = lottery_choices(choices)
    model = PopulationModel(trials, one_power=one_power, blind_zone=blind_zone)
    size = len(trials.people)
    posteriors.require_room(3 * draws * chains * size * len(model.names))
    with one_thread():
        logs = model.sample(draws, chains, arrays.generator(rng))
    by_person = {
        name: values.reshape(-1, size) for name, values in model.parameters(logs.people).items()
    }
    fit = PeopleFit(
        data=_inference_data(model, logs),
        stake=trials.stake,
        rarest_loss=trials.rarest_loss,
        notes=(),
        _people=trials.people,
        _draws=by_person,
        _population=model,
    )
    others = ["person_" + name for name in by_person] + (["spread"] if size > 1 else [])
    diagnostics = [pd.DataFrame(posteriors.diagnostics(fit.data, name)) for name in others]
    middle = model.parameters(logs.people.mean(axis=(0, 1)))
    notes = (
        *posteriors.convergence_notes(fit.data, pd.concat([fit.summary, *diagnostics])),
        *coverage_notes(trials),
        *_blind_zone_notes(fit),
        *_misfit_notes(trials, model.likelihood.log_odds(middle)),
    )
    return dataclasses.replace(fit, notes=notes).warn()


def _inference_data(model: PopulationModel, logs: PopulationDraws) -> InferenceData:
    import xarray

    people = model.choices.people
    typical = logs.centre if len(people) > 1 else logs.people[:, :, 0]
    axes = ("chain", "draw")
    variables: dict[str, tuple[tuple[str, ...], Floats]] = {
        name: (axes, values) for name, values in model.parameters(typical).items()
    }
    for name, values in model.parameters(logs.people).items():
        variables[f"person_{name}"] = ((*axes, "person"), values)
    if len(people) > 1:
        variables["spread"] = ((*axes, "parameter"), logs.spread)
    chains, draws = typical.shape[:2]
    labels = {"chain": range(chains), "draw": range(draws), "person": people}
    posterior = xarray.Dataset(variables, {**labels, "parameter": model.names})
    return arviz_data(posterior=posterior)


def _blind_zone_notes(fit: PeopleFit) -> tuple[str, ...]:
    if not fit.blind_probability < 0.95:
        return ()
    return (
        "The choices do not show a blind zone. They bound it from above, but no loss in them is "
        f"rarer than {fit.rarest_loss:.3g}, so its size below that is mostly the prior's.",
    )


def _misfit_notes(trials: LotteryChoices, log_odds: Floats) -> tuple[str, ...]:
    """Pearson's test, on the trials whose counts are large enough for it."""
    first, times = trials.times_chosen[:, 0], trials.times_chosen.sum(axis=1)
    chance = special.expit(log_odds)
    variance = times * chance * (1 - chance)
    is_tested = variance >= 2
    tested = int(is_tested.sum())
    statistic = ((first - times * chance)[is_tested] ** 2 / variance[is_tested]).sum()
    if statistic <= tested + _LEAST_MISFIT * np.sqrt(2.5 * tested):
        return ()
    return (
        f"The counts vary {statistic / tested:.1f} times as much as the model allows, so the "
        "intervals are too narrow. If they pool several people, give each person's own.",
    )
