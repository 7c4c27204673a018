"""Active model selection: the most accurate of some listed candidates, and a bound on its regret.

The rows have one random order, fixed by the seed. For any two candidates, the rows on which they
differ are then a random sample in that order, and the answered ones at its head give a confidence
sequence for the difference in accuracy. That holds however the questions were chosen. A Gaussian
model of the labels picks the leader and whom to compare it with; the bound does not rest on it.
"""

import functools
import math
from collections.abc import Hashable, Iterator, Sequence
from typing import Any

import numpy as np
from scipy import special

from multiagentic.intervals import betting_lower_bound
from multiagentic.labeling.evidence import Evidence, Fit
from multiagentic.models import FiniteClass, HypothesisClass
from multiagentic.solvers import InputError
from multiagentic.solvers.arrays import Bools, Floats, Ints
from multiagentic.solvers.threads import one_thread

MOST_CELLS = 10**8
_SHORTLIST = 200  # candidates, in the Gaussian model
_TRUST_IN_VOTES = 0.6  # a class's prior probability rises by this times its share of the votes
_WEIGHT_VARIANCE = 0.3  # of all the candidates' weights together
_LABEL_VARIANCE = 0.4
_HORIZON = 150  # draws, for which the first bets are tuned


class Candidates:
    """``codes`` has each candidate's class for each row. Equal candidates count as one."""

    def __init__(
        self, codes: Ints, names: Sequence[Hashable], hypotheses: HypothesisClass | None = None
    ) -> None:
        if codes.ndim != 2 or not codes.size:
            raise InputError("the candidates are a matrix of labels, with one model a row")
        if codes.size > MOST_CELLS:
            raise InputError(f"the method posterior takes {MOST_CELLS:,} predictions in all")
        self.codes, self.names, self.hypotheses = codes.astype(np.int8), list(names), hypotheses
        self.n_rows: int = codes.shape[1]
        equals: dict[bytes, list[int]] = {}
        for position, row in enumerate(self.codes):
            equals.setdefault(row.tobytes(), []).append(position)
        self.groups = list(equals.values())
        self.distinct = self.codes[[group[0] for group in self.groups]]
        self.disputed = np.flatnonzero((self.distinct != self.distinct[0]).any(axis=0))

    @classmethod
    def of_class(cls, hypotheses: HypothesisClass) -> "Candidates":
        matrix = hypotheses.label_matrix()
        names = hypotheses.names if isinstance(hypotheses, FiniteClass) else range(len(matrix))
        return cls(matrix.view(np.int8), names, hypotheses)

    @functools.cached_property
    def vote_weights(self) -> Floats:
        """Near copies share one vote, so that many variants of a model do not outvote another."""
        votes = self.distinct[:, self.disputed[:: 1 + len(self.disputed) // 2000]]
        others = votes[:: 1 + len(votes) // _SHORTLIST]
        distances = np.array([(votes != other).sum(axis=1) for other in others])
        closeness = np.exp(-((3 * distances / max(1, distances.max())) ** 2))
        weights = 1 / closeness.sum(axis=0).clip(1)
        return np.asarray(weights / weights.sum())


class Selection(Fit):
    """Candidates go by their places in ``distinct``. Arrays cover the disputed rows, in order."""

    def __init__(self, candidates: Candidates, evidence: Evidence) -> None:
        self.candidates, self._evidence = candidates, evidence
        settings, rows = evidence.settings, candidates.disputed
        # Drawing in proportion to 1 / √price gives the least variance for the money.
        rates = np.sqrt(settings.prices.min() / settings.prices[rows]).clip(1e-6)
        waits = np.random.default_rng([settings.seed, 2]).exponential(size=len(rows)) / rates
        order = np.argsort(waits)
        self._rows, self._rates = rows[order], rates[order]
        self._votes = candidates.distinct[:, self._rows]
        self._is_labelled = evidence.is_labelled[self._rows]
        self._is_right = self._votes == evidence.codes[self._rows]
        self._bounds: dict[int, float] = {}
        with one_thread():
            self.expected_right, self._weights = self._posterior()
        self.leader = int(self.expected_right.argmax())

    @property
    def predictions(self) -> Ints:
        return np.asarray(self.candidates.distinct[self.leader])

    @property
    def model(self) -> dict[str, Any] | None:
        hypotheses = self.candidates.hypotheses
        if hypotheses is None or isinstance(hypotheses, FiniteClass):
            return None
        return hypotheses.erm(self.predictions).model

    @functools.cached_property
    def is_confident(self) -> bool:
        return all(map(self._is_settled, np.argsort(-self.expected_right).tolist()))

    @functools.cached_property
    def lead_bounds(self) -> Floats:
        """How much more accurate than the leader each candidate can be."""
        return np.array([self.lead_bound(rival) for rival in range(len(self._votes))])

    def lead_bound(self, rival: int) -> float:
        if rival not in self._bounds:
            self._bounds[rival] = self._most_rows_ahead(rival) / self.candidates.n_rows
        return self._bounds[rival]

    def names_of(self, candidate: int) -> list[Hashable]:
        return [self.candidates.names[position] for position in self.candidates.groups[candidate]]

    def held_out(self, rows: Ints) -> Ints:
        return np.asarray(self.predictions[rows])

    def proposals(self, is_askable: Bools, count: int) -> Iterator[int]:
        """Each is some rival's next row against the leader, in the random order.

        By turns it is the row that best splits the posterior, which improves the pick, and that of
        the rival who is least ruled out, which tightens the bound.
        """
        differs = self._votes != self._votes[self.leader]
        while (is_open := differs & is_askable[self._rows]).any():
            rivals = np.flatnonzero(is_open.any(axis=1))
            heads = is_open[rivals].argmax(axis=1)
            if np.count_nonzero(~is_askable[self._rows]) % 2:
                scores = self._rough_leads(rivals, heads, differs[rivals])
            else:
                scores = self._splits(heads)
            for k in np.lexsort((-self._weights[rivals], -scores)):
                if not self._is_settled(int(rivals[k])):
                    yield int(self._rows[heads[k]])
                    break
                differs[rivals[k]] = False

    def _splits(self, places: Ints) -> Floats:
        """How evenly the posterior's votes on these rows are divided, for their price."""
        distinct, which = np.unique(places, return_inverse=True)
        votes, prices = self._votes[:, distinct], self._evidence.settings.prices
        shares = np.array([self._weights @ (votes == code) for code in np.unique(votes)])
        impurities = (shares * (1 - shares)).sum(axis=0)
        return np.asarray((impurities / np.sqrt(prices[self._rows[distinct]]))[which])

    def _rough_leads(self, rivals: Ints, heads: Ints, differs: Bools) -> Floats:
        """About what the rivals' bounds will be once the rows before ``heads`` are answered."""
        sizes = differs.sum(axis=1)
        drawn = (differs & (np.arange(len(self._rows)) < heads[:, None])).sum(axis=1)
        margins = np.sqrt(2 * math.log(1 / self._risk) * (1 - drawn / sizes) / (drawn + 1))
        return np.asarray(self.expected_right[rivals] + sizes * margins)

    @property
    def _risk(self) -> float:
        """Only the bounds of the best candidate against each other one must hold."""
        return self._evidence.settings.delta / (len(self._votes) - 1)

    def _is_settled(self, rival: int) -> bool:
        return self.lead_bound(rival) <= (self._evidence.settings.epsilon or 0)

    def _posterior(self) -> tuple[Floats, Floats]:
        """The disputed rows that each is expected to get right, and its weight as the best.

        A label's indicator is regressed on the candidates' own, about a prior that leans to their
        vote. So unlabelled rows count too, and choosing rows by the predictions biases nothing.
        """
        is_open, n_classes = ~self._is_labelled, self._evidence.n_classes
        expected = self._is_right.sum(axis=1).astype(np.float64)
        voters = self.candidates.vote_weights
        shares = {k: np.einsum("m,mn->n", voters, self._votes == k) for k in range(n_classes)}
        for code, share in shares.items():
            expected += _TRUST_IN_VOTES * np.einsum("mn,n->m", self._votes == code, share * is_open)
        best = np.argsort(-expected, kind="stable")[:_SHORTLIST]
        size, votes = len(best), self._votes[best]
        labels = self._evidence.codes[self._rows][self._is_labelled]
        precision = np.diag(voters[best].sum() / voters[best] / _WEIGHT_VARIANCE)
        open_gram, pull = np.zeros((size, size)), np.zeros(size)
        for code, share in shares.items():
            centred = (votes == code) - share
            seen, unseen = centred[:, self._is_labelled], centred[:, is_open]
            prior = _TRUST_IN_VOTES * share + (1 - _TRUST_IN_VOTES) / n_classes
            precision += seen @ seen.T / _LABEL_VARIANCE
            pull += seen @ ((labels == code) - prior[self._is_labelled]) / _LABEL_VARIANCE
            open_gram += unseen @ unseen.T
        effects = np.linalg.solve(precision, open_gram)
        expected[best] += pull @ effects
        covariance = open_gram @ effects + _LABEL_VARIANCE * open_gram
        leader = expected[best].argmax()
        variances = covariance.diagonal() + covariance[leader, leader] - 2 * covariance[leader]
        z = (expected[best] - expected[best[leader]]) / np.sqrt(np.maximum(variances, 1e-6))
        odds = np.full(len(expected), 1e-12)  # of beating the leader
        odds[best] += special.ndtr(z) / special.ndtr(-z)
        return expected, odds / odds.sum()

    def _most_rows_ahead(self, rival: int) -> int:
        """A bound on the rival's right rows less the leader's. A skipped row goes to the rival.

        Each draw gives Des Raj's estimate of the total: the sum so far, and the new value over its
        probability.
        """
        evidence, leader = self._evidence, self.leader
        differs = self._votes[rival] != self._votes[leader]
        gains = self._is_right[rival].astype(np.int64) - self._is_right[leader]
        gains[~self._is_labelled] = 1
        certain = int(gains[differs].sum())
        is_drawn = differs & ~evidence.is_given[self._rows]
        is_answered = (self._is_labelled | evidence.is_skipped[self._rows])[is_drawn]
        if is_answered.all() or not is_answered[0]:
            return certain
        size, head = len(is_answered), slice(is_answered.argmin())
        values, rates = gains[is_drawn][head], self._rates[is_drawn]
        total_rates, total_inverses = (np.cumsum(x[::-1])[::-1][head] for x in (rates, 1 / rates))
        least_rates = np.minimum.accumulate(rates[::-1])[::-1][head]
        earlier = np.cumsum(values) - values
        estimates = (earlier + values * total_rates / rates[head]) / size
        ceilings = (earlier + total_rates / least_rates) / size
        variances = total_rates * total_inverses / size**2
        risk, horizons = self._risk, np.arange(len(values)).clip(_HORIZON).clip(max=size)
        bets = np.sqrt(2 * math.log(1 / risk) / (variances * horizons))
        mean = -betting_lower_bound(-estimates, bets, floors=-ceilings, within=(-1, 1), risk=risk)
        return min(certain, int(gains[differs & ~is_drawn].sum()) + math.floor(mean * size))
