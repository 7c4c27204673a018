"""The optimal mixed strategy to commit to in a game of one step.

Each action of the follower has a linear program: the best mixture and payment under which it is a
best response (Conitzer and Sandholm, *Computing the Optimal Strategy to Commit to*). Few need to be
solved, since the duals of one bound all the others. Those few get a row for a *rival* action only
once the follower would prefer it.
"""

import numpy as np
from scipy import sparse

from multiagentic.models.decisions.game_graph import GameGraph
from multiagentic.payments.kernels import TIE
from multiagentic.payments.profiles import PaymentScheme
from multiagentic.planning.dynamic_programming import typical_size
from multiagentic.solvers import LinearProgram, solve
from multiagentic.solvers.arrays import Floats, Ints
from multiagentic.solvers.solving import Clock

_MOST_PROGRAMS, _MOST_ENTRIES = 32, 20_000  # in one call of the solver
_FEWEST_NEW_RIVALS = 12
_PENALTY_CAP = 1e4
_SOLVER_TOLERANCE = 1e-7


def optimal_commitment(
    graph: GameGraph, scheme: PaymentScheme, solver: str | None, clock: Clock
) -> tuple[Floats, float, float]:
    """The policy; a bound on any leader's value; and how loose a solver's tolerance leaves that."""
    policy = np.zeros(len(graph.leader.node))
    bound = 0.0
    tolerance = 0.0
    for node in np.unique(graph.node):
        rows = slice(*graph.leader.offsets[node : node + 2])
        pairs = slice(*graph.stage.pair_offsets[node : node + 2])
        height = rows.stop - rows.start
        leader, follower = (
            player.reward[pairs].reshape(height, -1) for player in (graph.leader, graph.follower)
        )
        losses = leader.max() - leader
        unit = typical_size(losses) or 1
        search = _Search(losses / unit, follower, scheme, unit)
        search.run(solver, clock)
        policy[rows], least = search.mixture, float(search.lower_bounds.min())
        bound += graph.unrolled.start[node] * (leader.max() - unit * least)
        tolerance += graph.unrolled.start[node] * _SOLVER_TOLERANCE * unit * (1 + least)
    return policy, float(bound), float(tolerance)


class _Search:
    """Branch and bound over the follower's actions, for the leader's least loss.

    ``mixture`` is the best so far, and loses ``loss``. A leader who induces an action loses at
    least its entry of ``lower_bounds``: by weak duality, not by the solver's word.
    """

    def __init__(
        self, losses: Floats, follower: Floats, scheme: PaymentScheme, unit: float
    ) -> None:
        regrets = follower.max(axis=1, keepdims=True) - follower
        scale = typical_size(regrets) or 1
        self.losses = losses
        self.regrets = regrets / scale
        self.sizes = np.abs(follower) / scale
        self.can_pay = not scheme.is_unpaid
        self.price = scheme.kappa * scale / unit if self.can_pay else 0.0
        self.lower_bounds = losses.min(axis=0)
        self.rivals: dict[int, Ints] = {}
        pure_losses = self._net_losses(losses, self.regrets, 0.0).min(axis=1)
        self.mixture = (np.arange(len(losses)) == pure_losses.argmin()).astype(np.float64)
        self.loss = float(pure_losses.min())

    def run(self, solver: str | None, clock: Clock) -> None:
        is_open = np.ones(len(self.lower_bounds), dtype=bool)
        while clock.left() != 0:
            is_open &= self.lower_bounds < self.loss - TIE * (1 + self.loss)
            if not is_open.any():
                return
            actions = self._most_promising(np.flatnonzero(is_open))
            # If huge penalties defeat the solver, it gets them capped. Bounds use the true ones.
            for cap in (np.inf, _PENALTY_CAP):
                program = self._program(actions, cap)
                solution = solve(program, solver=solver, time_limit=clock.left())
                if solution.status == "optimal" or clock.left() == 0:
                    break
            if solution.status != "optimal":
                is_open[actions] = False  # their bounds stand, so no optimum is claimed
                continue
            masses = solution.x.reshape(len(actions), -1)[:, :-1]
            ends = np.cumsum([len(self.rivals[action]) + 1 for action in actions])
            duals = np.split(np.maximum(-solution.duals, 0), ends[:-1])
            for action, mass, dual in zip(actions, masses, duals, strict=True):
                self._raise_bounds(action, dual[:-1])
                is_open[action] = mass.sum() > 0.5 and self._try(action, mass / mass.sum())

    def _most_promising(self, actions: Ints) -> list[int]:
        chosen = actions[np.argsort(self.lower_bounds[actions], kind="stable")[:_MOST_PROGRAMS]]
        for action in chosen.tolist():
            if action not in self.rivals:
                favourite = self.losses[:, action].argmin()
                self.rivals[action] = self._preferred(self.regrets[favourite])
        entries = np.cumsum([len(self.losses) * len(self.rivals[action]) for action in chosen])
        return list(chosen[: 1 + np.searchsorted(entries, _MOST_ENTRIES)].tolist())

    def _preferred(self, regrets: Floats) -> Ints:
        """The actions of least regret: as many as can meet in a vertex."""
        return np.argsort(regrets, kind="stable")[: max(len(self.losses), _FEWEST_NEW_RIVALS)]

    def _gains(self, action: int) -> Floats:
        """What the follower gains by each rival instead, against each action of the leader."""
        return np.transpose(self.regrets[:, [action]] - self.regrets[:, self.rivals[action]])

    def _program(self, actions: list[int], cap: float) -> LinearProgram:
        """The actions' programs side by side, each in a mixture and an expected payment.

        A mixture's mass may be below 1, and is 0 if it cannot lower ``loss``. So an action that is
        never a best response does not make the whole infeasible.
        """
        is_mass = np.r_[np.ones(len(self.losses)), 0]
        blocks = [
            np.vstack([np.c_[gains.clip(-cap, cap), -np.ones(len(gains))], is_mass])
            for gains in map(self._gains, actions)
        ]
        costs = np.c_[self.losses[:, actions].T - self.loss, np.full(len(actions), self.price)]
        upper = np.tile(np.where((is_mass > 0) | self.can_pay, np.inf, 0), len(actions))
        return LinearProgram(
            costs.ravel().clip(-cap, cap),
            A_ub=sparse.block_diag(blocks, format="csr"),
            b_ub=np.concatenate([np.r_[np.zeros(len(block) - 1), 1] for block in blocks]),
            bounds=np.c_[np.zeros(len(upper)), upper],
        )

    def _raise_bounds(self, action: int, duals: Floats) -> None:
        """Any weights on rivals bound every action, if they sum to at most the price of paying."""
        if self.can_pay and duals.sum() > self.price:
            duals = duals * self.price / duals.sum()
        own = duals.sum() * self.regrets
        theirs = (self.regrets[:, self.rivals[action]] @ duals)[:, None]
        rounding = 1e-14 * (own + theirs)
        found = (self.losses + (own - theirs) - rounding).min(axis=0)
        found[action] = (self.losses[:, action] + duals @ self._gains(action)).min()
        np.maximum(self.lower_bounds, found, out=self.lower_bounds)

    def _try(self, action: int, mixture: Floats) -> bool:
        """Keep a better mixture, and add the rivals that it lacks. True if either happened."""
        mixture = _snap_to_vertex(mixture, self._gains(action))
        regrets, sizes = mixture @ self.regrets, mixture @ self.sizes
        best = regrets.argmin()
        ties = 0.5 * TIE * (sizes + sizes[best])
        loss = self._net_losses(mixture @ self.losses, regrets - regrets[best], ties).min()
        is_better = loss < self.loss - 1e-12 * (1 + self.loss)
        if is_better:
            self.mixture, self.loss = mixture, float(loss)
        known = self.rivals[action]
        preferred = self._preferred(regrets)
        missing = preferred[regrets[preferred] < regrets[np.r_[known, action]].min()]
        self.rivals[action] = np.r_[known, missing]
        return bool(is_better or len(missing))

    def _net_losses(self, losses: Floats, regrets: Floats, ties: Floats | float) -> Floats:
        """The leader's loss by each response, with the payment that it needs."""
        if self.can_pay:
            return losses + self.price * regrets
        return np.where(regrets <= ties, losses, np.inf)


def _snap_to_vertex(mixture: Floats, gains: Floats) -> Floats:
    """A solver leaves the follower nearly indifferent; a tie must be exact to go to the leader."""
    used, slack = mixture > _SOLVER_TOLERANCE, gains @ mixture
    system = np.vstack([gains[np.abs(slack) < _SOLVER_TOLERANCE][:, used], np.ones(used.sum())])
    residual = np.r_[np.zeros(len(system) - 1), 1] - system @ mixture[used]
    exact = np.zeros(len(mixture))
    exact[used] = mixture[used] + np.linalg.lstsq(system, residual)[0]
    vertex = np.maximum(exact if np.abs(exact - mixture).max() < 1e-5 else mixture, 0)
    return np.asarray(vertex / vertex.sum())
