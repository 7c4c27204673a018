"""A fitted model of team scores, and the questions that it answers."""

import functools
import math
from collections.abc import Hashable, Iterable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from scipy import special

from multiagentic.credit import distributions
from multiagentic.credit.allocation import by_name
from multiagentic.credit.conversion import player_index
from multiagentic.credit.sample_complexity import sample_size
from multiagentic.models import Game
from multiagentic.models.teams.lineups import Lineups
from multiagentic.solvers import InputError, arrays, magnitudes, registry
from multiagentic.solvers.arrays import Bools, Floats, Ints
from multiagentic.solvers.threads import one_thread
from multiagentic.teams import holdout, pictures, posterior, selection
from multiagentic.teams.identification import Freedom, Identification
from multiagentic.teams.observations import Observations, Trained, home_signs, train

_PERTURBATIONS = 100


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class TeamFit:
    """``shapley`` is each player's value among all the players, as if they were one team.

    ``within_team`` is its value within the lineups that it played in, averaged by weight: the
    measure to rank players by. Both are in the scores' units, or in log-odds for wins. ``ridge``
    has the strengths for players and interactions, and ``cv_error`` their cross-validated mean
    squared error or log loss, if they were chosen so.
    """

    players: tuple[Hashable, ...]
    order: int
    rank: int | None
    home_advantage: float | None
    ridge: tuple[float, ...]
    cv_error: float | None
    _seen: Observations
    _trained: Trained
    _seed: int

    @functools.cached_property
    def shapley(self) -> pd.Series:
        return self._series(self._trained.model.shapley(), "shapley")

    @functools.cached_property
    def within_team(self) -> pd.Series:
        values = self._trained.model.within_teams(self._seen.lineups.members, self._use)
        return self._series(values, "within_team")

    @functools.cached_property
    def stderr(self) -> pd.Series | None:
        """Of ``within_team``, with the ridge read as a normal prior; ``None`` at low rank."""
        if (ridge := self._trained.ridge) is None:
            return None
        data, penalties = ridge.data, ridge.penalties(self._trained.strengths)
        spare = max(1, len(data.y) - len(data.fixed))
        variance = (
            1.0 if data.wins else ridge.objective(ridge.last, penalties * (data.blocks > 0)) / spare
        )
        rng, measure = np.random.default_rng(self._seed), data.within_teams()
        with one_thread():
            if (normal := ridge.curvature(ridge.last)).gram is not None:
                spreads = (measure * normal.solve(penalties, measure.T.toarray(), None, 0).T).sum(
                    axis=1
                )
            else:  # the spread of fits to pure noise
                spreads = np.zeros(len(self.players))
                for _ in range(_PERTURBATIONS):
                    noise = data.pull(rng.normal(0, np.sqrt(normal.weights))) + rng.normal(
                        0, np.sqrt(penalties)
                    )
                    spreads += (
                        measure @ normal.solve(penalties, noise, None, 1e-3)
                    ) ** 2 / _PERTURBATIONS
        return self._series(np.sqrt(variance * spreads), "stderr")

    @property
    def interactions(self) -> pd.DataFrame:
        """The weight of each pair, with each player's own weight on the diagonal."""
        model, index = self._trained.model, player_index(self.players)
        return pd.DataFrame(
            np.diag(model.own) + (0 if model.pairs is None else model.pairs), index, index
        )

    @property
    def identification(self) -> Identification:
        """What these lineups determine, with no help from the ridge or a low rank."""
        return self._freedom.summary

    def predict(self, teams: Any, *, opponents: Any = None, home: Any = False) -> Floats:
        """Each team's score or, against ``opponents``, its margin or chance of winning."""
        asked, advantage = self._asked(teams, opponents, home)
        found = (
            asked.signs @ self._trained.model.values(asked.members) + advantage * self._trained.home
        )
        return np.asarray(
            special.expit(found) if self._seen.wins and opponents is not None else found
        )

    def is_identified(self, teams: Any, *, opponents: Any = None, home: Any = False) -> Bools:
        """Whether the lineups that played determine each of those predictions."""
        asked, advantage = self._asked(teams, opponents, home)
        return self._freedom.of_rows(asked.members, asked.signs, advantage)

    @functools.cached_property
    def game(self) -> Game:
        """The fitted game, for ``nucleolus`` and the others; ``game.among(team)`` is one team's.

        It values teams of every size, so see ``identification`` for how far the data bear it out.
        """
        return self._trained.model.game(self.players)

    def sampled_subsidy(
        self, *, delta: float = 0.01, confidence: float = 0.95, rng: arrays.Seed = None
    ) -> float:
        """A subsidy under which all but ``delta`` of coalitions accept the Shapley value.

        It is the largest deficit among enough uniform coalitions for that to hold with
        ``confidence``. At order 2 the Shapley value is in the least core, so this is at most the
        least core's subsidy, which is NP-hard to find.
        """
        risk, n = 1 - arrays.share(confidence, "confidence"), len(self.players)
        count = sample_size(math.log(risk) / math.log1p(-arrays.share(delta, "delta")))
        drawn = distributions.draw(
            distributions.sampler("uniform", n), n, count, arrays.generator(rng)
        )
        return float(
            (self._trained.model.of_coalitions(drawn) - drawn @ self.shapley.to_numpy()).max()
        )

    def best_team(
        self,
        size: int,
        *,
        required: Iterable[Hashable] = (),
        excluded: Iterable[Hashable] = (),
        salaries: Mapping[Hashable, float] | None = None,
        cap: float | None = None,
        solver: str | None = None,
        time_limit: float | None = 60,
    ) -> selection.BestTeam:
        """The team with the highest predicted score; ``required`` players make it a completion.

        Every player who is not excluded needs a salary, if any has one.
        """
        registry.require("milp", solver)
        n = len(self.players)
        needed, barred = (np.isin(range(n), self._places(names)) for names in (required, excluded))
        if (both := needed & barred).any():
            raise InputError(f"{self.players[both.argmax()]} is both required and excluded")
        pay = np.zeros(n)
        if salaries is not None:
            if not hasattr(salaries, "keys"):
                raise InputError("salaries must map each name to a salary")
            given = dict(salaries)
            self._places(given)
            if unpaid := [
                p for p, out in zip(self.players, barred, strict=True) if not out and p not in given
            ]:
                raise InputError(
                    f"{len(unpaid)} players have no salary, such as {unpaid[0]}; exclude them"
                )
            pay = arrays.vector([given.get(name, 0) for name in self.players], "salaries")
        elif cap is not None:
            raise InputError("a cap needs salaries")
        limit = np.inf if cap is None else float(arrays.vector(cap, "cap", size=1)[0])
        request = selection.Request(
            self._trained.model, arrays.whole(size, "size"), needed, ~barred, pay, limit
        )
        return selection.best_team(request, self.players, solver, time_limit)

    def posterior(
        self,
        *,
        draws: int = 1000,
        chains: int = 4,
        scale: float | None = None,
        log_likelihood: bool = False,
        rng: arrays.Seed = None,
    ) -> posterior.TeamPosterior:
        """The Bayesian fit of this order, in which the data decide how far each order shrinks.

        ``scale`` sets the priors; by default it is the scores' standard deviation, or 1 for wins.
        """
        if self.rank:
            raise InputError("the Bayesian fit has no low-rank form; fit without a rank")
        if self._trained.is_noiseless or np.ptp(self._seen.y) == 0:
            raise InputError("the model fits these scores exactly, so there is no noise to infer")
        scale = None if scale is None else magnitudes.positive(scale, "scale")
        sizes = arrays.whole(draws, "draws", least=4), arrays.whole(chains, "chains", least=2)
        seed = int(arrays.generator(rng).integers(2**31))
        return posterior.sample(
            self._seen.regression(self.order), scale, *sizes, seed, log_likelihood
        )

    def held_out(self, *, share: float = 0.2) -> pd.DataFrame:
        """The error of the mean, of each order and of scikit-learn's ridge on held-out games.

        Each is refitted on the rest, with its strength cross-validated there. ``gain`` is the
        mean's error less the model's, and ``stderr`` its standard error over games.
        """
        return holdout.compare(
            self._seen, self.order, self.rank, arrays.share(share, "share"), self._seed
        )

    @property
    def table(self) -> pd.DataFrame:
        """The players by ``within_team``, with ``played``, the total weight of their rows."""
        played = self._series(self._seen.lineups.members.T @ self._use, "played")
        table = pd.concat([self.within_team, self.stderr, self.shapley, played], axis=1)
        return table.sort_values("within_team", ascending=False, kind="stable").reset_index()

    def plot(self) -> Any:
        """The ranked values with intervals and, from order 2, the heat map of pair weights."""
        values, margin = self.within_team, 0 if self.stderr is None else 1.96 * self.stderr
        table = pd.concat([values, values - margin, values + margin], axis=1, keys=range(3))
        label = "value" if self.stderr is None else "value, with its 95% interval"
        return pictures.ranking(table, label, self.players, self._trained.model.pairs)

    def to_dict(self) -> dict[str, Any]:
        return {
            "order": self.order,
            "rank": self.rank,
            "shapley": by_name(self.shapley),
            "within_team": by_name(self.within_team),
            "stderr": None if self.stderr is None else by_name(self.stderr),
            "home_advantage": self.home_advantage,
            "ridge": [strength if np.isfinite(strength) else None for strength in self.ridge],
            "cv_error": self.cv_error,
            "identification": self.identification.to_dict(),
        }

    def __repr__(self) -> str:
        table = self.table.to_string(max_rows=20, index=False)
        return "\n".join([table, self._meaning(), repr(self.identification)])

    def _meaning(self) -> str:
        what = (
            "wins, in log-odds"
            if self._seen.wins
            else ("scores", "margins")[len(self._seen.lineups.sides) - 1]
        )
        ridge = f"The ridge is {' and '.join(f'{strength:,.6g}' for strength in self.ridge)}"
        if self.cv_error is not None:
            loss = "log loss" if self._seen.wins else "mean squared error"
            ridge += f", by cross-validation ({loss} {self.cv_error:.5g})"
        if self._trained.is_noiseless:
            ridge = "It fits them exactly, with no ridge"
        home = (
            ""
            if self.home_advantage is None
            else f" Playing at home adds {self.home_advantage:.3g}."
        )
        return (
            f"A model of order {self.order}{f' and rank {self.rank}' * bool(self.rank)} of "
            f"{len(self._seen.y):,} {what}, with {len(self.players):,} players. {ridge}.{home}"
        )

    @functools.cached_property
    def _freedom(self) -> Freedom:
        return Freedom(self._seen.regression(self.order))

    @functools.cached_property
    def _use(self) -> Floats:
        return np.asarray(abs(self._seen.lineups.signs).T @ self._seen.weights)

    def _series(self, values: Floats, name: str) -> pd.Series:
        return pd.Series(values, player_index(self.players), name=name)

    def _asked(self, teams: Any, opponents: Any, home: Any) -> tuple[Lineups, Floats]:
        asked = Lineups.of(teams, opponents, players=self.players)
        advantage = home_signs(home, len(asked.sides[0]))
        if advantage.any() and self.home_advantage is None:
            raise InputError("no home advantage was fitted")
        return asked, advantage

    def _places(self, names: Iterable[Hashable]) -> Ints:
        place = {name: i for i, name in enumerate(self.players)}
        try:
            return np.array(
                [place[name] for name in arrays.names(names, "players")], dtype=np.int64
            )
        except KeyError as error:
            raise InputError(f"{error} is an unknown player") from None


def fitted(
    seen: Observations, *, order: int, ridge: Any, rank: int | None, rng: arrays.Seed
) -> TeamFit:
    order, seed = arrays.whole(order, "order"), int(arrays.generator(rng).integers(2**63))
    if rank is not None and (order != 2 or (rank := arrays.whole(rank, "rank")) > seen.lineups.n):
        raise InputError("a rank needs order 2, and at least that many players")
    if order > max(2, largest := int(seen.lineups.sizes.max())):
        raise InputError(f"the largest team has {largest} players, too few for order {order}")
    found = train(seen, order, ridge, rank, seed)
    return TeamFit(
        players=seen.lineups.players,
        order=order,
        rank=rank,
        ridge=tuple(found.strengths.tolist()),
        home_advantage=found.home if seen.home.any() else None,
        cv_error=None if found.loss is None else float(found.loss) / (1 + seen.wins),
        _seen=seen,
        _trained=found,
        _seed=seed,
    )
