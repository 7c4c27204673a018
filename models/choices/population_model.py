"""Hierarchical prospect theory: each parameter's log is normal across people.

The sampler interweaves the centred and the non-centred form, after Yu and Meng, *To Center or Not
to Center*. Every move is accepted or refused by the exact posterior.
"""

from typing import NamedTuple

import numpy as np
from scipy import special

from multiagentic.models.choices.lottery_choices import (
    BLIND_ZONE_PRIOR,
    LEAST_CURVATURE,
    PRIORS,
    WIDEST_BLIND_ZONE,
    LotteryChoices,
    ProspectLikelihood,
)
from multiagentic.solvers.arrays import Floats

SPREAD_PRIOR = 0.7  # the scale of a spread's half-normal prior, in deviations of its centre's prior
_WARM_UP_ROUNDS, _WARM_UP_SWEEPS = 8, 20
_DEGREES_OF_FREEDOM = 5
_PERSON_MOVES = 5  # in a sweep


class PopulationDraws(NamedTuple):
    """On the scale of logs, with the parameters along the last axis."""

    people: Floats
    centre: Floats
    spread: Floats


class PopulationModel:
    """The parameters that are fitted, their priors, and the likelihood of their logs."""

    def __init__(self, choices: LotteryChoices, *, one_power: bool, blind_zone: bool) -> None:
        priors = dict(PRIORS)
        if one_power:
            del priors["loss_power"]
        if blind_zone:
            priors["blind_zone"] = BLIND_ZONE_PRIOR
        self.names = list(priors)
        medians, self.prior_deviation = np.transpose(list(priors.values()))
        self.prior_centre = np.log(medians)
        self.choices = choices
        self.likelihood = ProspectLikelihood(choices)

    def parameters(self, logs: Floats) -> dict[str, Floats]:
        """On their own scales, from logs whose last axis follows ``names``."""
        drawn = {name: np.exp(logs[..., k]) for k, name in enumerate(self.names)}
        found = {
            "gain_power": drawn["gain_power"],
            "loss_power": drawn.get("loss_power", drawn["gain_power"]),
            "aversion_at_stake": drawn["aversion_at_stake"],
            "gain_curvature": LEAST_CURVATURE + drawn["gain_curvature_rest"],
            "loss_curvature": LEAST_CURVATURE + drawn["loss_curvature_rest"],
            "precision": drawn["precision"],
        }
        if "blind_zone" in drawn:
            found["blind_zone"] = np.minimum(drawn["blind_zone"], WIDEST_BLIND_ZONE)
        return found

    def log_likelihood(self, logs: Floats) -> Floats:
        return self.likelihood.by_person(self.parameters(logs))

    def quadratic(self, logs: Floats) -> tuple[Floats, Floats]:
        """Each person's log likelihood near ``logs``, as ``b @ x - x @ H @ x / 2``: H and b."""

        def log_odds(point: Floats) -> Floats:
            return self.likelihood.log_odds(self.parameters(point))

        person, (first, second) = self.choices.person, self.choices.times_chosen.T
        # A blind zone's slope is taken over a wide span, as its likelihood is not smooth.
        spans = np.where(np.array(self.names) == "blind_zone", 1.0, 1e-4)
        rises = [log_odds(logs + shift) - log_odds(logs - shift) for shift in np.diag(spans)]
        slopes = np.transpose(rises) / (2 * spans)
        chance = special.expit(log_odds(logs))
        variance = (first + second) * chance * (1 - chance)
        information = np.zeros((*logs.shape, len(self.names)))
        np.add.at(information, person, np.einsum("t,ti,tj->tij", variance, slopes, slopes))
        score = np.zeros(logs.shape)
        np.add.at(score, person, (first - (first + second) * chance)[:, None] * slopes)
        return information, score + _times(information, logs)

    def sample(self, draws: int, chains: int, rng: np.random.Generator) -> PopulationDraws:
        """Each array begins with the axes of chains and draws."""
        paths = [_PopulationChain(self, rng).run(draws) for _ in range(chains)]
        return PopulationDraws(*(np.array(parts) for parts in zip(*paths, strict=True)))


class _PopulationChain:
    def __init__(self, model: PopulationModel, rng: np.random.Generator) -> None:
        self.model, self.rng = model, rng
        self.size = len(model.choices.people)
        self.centre = rng.normal(model.prior_centre, model.prior_deviation / 2)
        self.spread = SPREAD_PRIOR * model.prior_deviation
        self.people = self._climbed(np.tile(self.centre, (self.size, 1)))
        if self.size == 1:  # one person shows no population, and takes the prior itself
            self.centre, self.spread = model.prior_centre, model.prior_deviation
        self.heights = model.log_likelihood(self.people)
        self.information, self.shift = model.quadratic(self.people)
        self.person_steps = np.full(self.size, 0.7)
        self.group_steps = np.full(len(self.centre), 1 / np.sqrt(self.size))

    def run(self, draws: int) -> PopulationDraws:
        path: list[PopulationDraws] = []
        for _ in range(_WARM_UP_ROUNDS):
            path += [self._sweep(tuning=0.15) for _ in range(_WARM_UP_SWEEPS)]
            middle = np.mean([one.people for one in path[len(path) // 3 :]], axis=0)
            self.information, self.shift = self.model.quadratic(middle)
        path = [self._sweep(tuning=0) for _ in range(draws)]
        return PopulationDraws(*(np.array(parts) for parts in zip(*path, strict=True)))

    def _climbed(self, people: Floats) -> Floats:
        """Nearer to each person's mode, by damped Fisher scoring."""

        def height(point: Floats) -> Floats:
            prior = (((point - self.centre) / self.spread) ** 2).sum(axis=1) / 2
            return np.asarray(self.model.log_likelihood(point) - prior)

        for _ in range(12):
            self.information, self.shift = self.model.quadratic(people)
            direction = self._normal_approximation()[0] - people
            tries = np.array([people + size * direction for size in (0, 0.03, 0.1, 0.3, 1)])
            people = tries[np.argmax([height(one) for one in tries], axis=0), np.arange(self.size)]
        return people

    def _normal_approximation(self) -> tuple[Floats, Floats]:
        """The mean and the precision of each person's logs, given the population."""
        precision = self.information + np.diag(self.spread**-2)
        pull = self.shift + self.centre / self.spread**2
        return np.linalg.solve(precision, pull[..., None])[..., 0], precision

    def _sweep(self, tuning: float) -> PopulationDraws:
        self._move_people(tuning)
        if "blind_zone" in self.model.names:
            self._redraw([self.model.names.index("blind_zone")], _PERSON_MOVES)
        if self.size == 1:
            self._redraw(list(range(len(self.centre))), 4 * _PERSON_MOVES)
        else:
            self._move_population()
            for parameter in range(len(self.centre)):
                self._move_together(parameter, tuning)
        return PopulationDraws(self.people, self.centre, self.spread)

    def _move_people(self, tuning: float) -> None:
        """Crank-Nicolson proposals around the normal approximation, with Student's tails."""
        mean, precision = self._normal_approximation()
        root = np.linalg.inv(np.linalg.cholesky(precision)).swapaxes(1, 2)
        power = (_DEGREES_OF_FREEDOM + len(self.centre)) / 2

        def distance(people: Floats) -> Floats:
            squares = (people - mean) * _times(precision, people - mean)
            return np.asarray(_DEGREES_OF_FREEDOM + squares.sum(axis=1))

        def excess(people: Floats, heights: Floats) -> Floats:
            """The log posterior over the Student density, which the proposals leave unchanged."""
            prior = (((people - self.centre) / self.spread) ** 2).sum(axis=1) / 2
            return np.asarray(heights - prior + power * np.log(distance(people)))

        for _ in range(_PERSON_MOVES):
            step = np.minimum(self.person_steps * self.rng.uniform(0.3, 1.7, self.size), 1)[:, None]
            scale = np.sqrt(distance(self.people) / 2 / self.rng.gamma(power, size=self.size))
            noise = scale[:, None] * _times(root, self.rng.standard_normal(mean.shape))
            proposal = mean + np.sqrt(1 - step**2) * (self.people - mean) + step * noise
            heights = self.model.log_likelihood(proposal)
            gain = excess(proposal, heights) - excess(self.people, self.heights)
            is_taken = gain > -self.rng.exponential(size=self.size)
            self.people = np.where(is_taken[:, None], proposal, self.people)
            self.heights = np.where(is_taken, heights, self.heights)
            self.person_steps = np.minimum(self.person_steps * np.exp(tuning * (is_taken - 0.4)), 2)

    def _redraw(self, parameters: list[int], times: int) -> None:
        """Fresh draws from the population, for steps, plateaus and bends in the likelihood."""
        centre, spread = self.centre[parameters], self.spread[parameters]
        for _ in range(times):
            proposal = self.people.copy()
            proposal[:, parameters] = self.rng.normal(centre, spread, (self.size, len(parameters)))
            heights = self.model.log_likelihood(proposal)
            is_taken = heights - self.heights > -self.rng.exponential(size=self.size)
            self.people = np.where(is_taken[:, None], proposal, self.people)
            self.heights = np.where(is_taken, heights, self.heights)

    def _move_population(self) -> None:
        """The centre and the spread, given the people."""
        prior_precision = self.model.prior_deviation**-2
        precision = prior_precision + self.size / self.spread**2
        pull = prior_precision * self.model.prior_centre + self.people.sum(axis=0) / self.spread**2
        self.centre = self.rng.normal(pull / precision, precision**-0.5)
        squares = ((self.people - self.centre) ** 2).sum(axis=0)

        def height(spread: Floats) -> Floats:
            fit = -self.size * np.log(spread) - squares / spread**2 / 2
            return np.asarray(fit + self._log_prior(self.centre, spread))

        for _ in range(3):
            proposal = self.spread * self.rng.lognormal(0, 1.7 / np.sqrt(self.size), len(squares))
            gain = height(proposal) - height(self.spread)
            is_taken = gain > -self.rng.exponential(size=len(squares))
            self.spread = np.where(is_taken, proposal, self.spread)

    def _move_together(self, parameter: int, tuning: float) -> None:
        """Shift and stretch one parameter, while everyone keeps their standard score."""
        centre, spread, people = self.centre.copy(), self.spread.copy(), self.people.copy()
        scale = self.model.prior_deviation[parameter]
        shift, widening = self.group_steps[parameter] * scale * self.rng.standard_normal(2)
        centre[parameter] += shift
        spread[parameter] = abs(spread[parameter] + widening)
        stretch = spread[parameter] / self.spread[parameter]
        deviations = self.people[:, parameter] - self.centre[parameter]
        people[:, parameter] = centre[parameter] + stretch * deviations
        heights = self.model.log_likelihood(people)
        prior_gain = self._log_prior(centre, spread) - self._log_prior(self.centre, self.spread)
        # This walk is on the spread itself, not on its log.
        gain = (heights - self.heights).sum() + prior_gain.sum() - np.log(stretch)
        is_taken = bool(gain > -self.rng.exponential())
        if is_taken:
            self.centre, self.spread, self.people, self.heights = centre, spread, people, heights
        self.group_steps[parameter] *= np.exp(2 * tuning * (is_taken - 0.35))

    def _log_prior(self, centre: Floats, spread: Floats) -> Floats:
        """By parameter, the density of the centre and of the spread's log."""
        squares = (centre - self.model.prior_centre) ** 2 + (spread / SPREAD_PRIOR) ** 2
        return np.asarray(np.log(spread) - squares / self.model.prior_deviation**2 / 2)


def _times(matrices: Floats, vectors: Floats) -> Floats:
    """Each person's matrix times their vector."""
    return np.asarray(np.einsum("pij,pj->pi", matrices, vectors))
