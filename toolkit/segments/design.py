"""E-LinUCB's list of policies, and the E-optimal design over it."""

import itertools
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from multiagentic.models import MDP
from multiagentic.models.decisions.mdp import model_of
from multiagentic.models.decisions.policies import read_policy
from multiagentic.models.decisions.stage import Stage
from multiagentic.models.decisions.tabular import TabularModel
from multiagentic.solvers import InputError, SemidefiniteProgram, SolverError, arrays, solve
from multiagentic.solvers.arrays import Floats, Ints
from multiagentic.solvers.frames import accepts_polars

if TYPE_CHECKING:
    from multiagentic.models.decisions.policies import PolicyLike

MOST_POLICIES = 5000
MOST_PAIRS = 60
MOST_CELLS = 2 * 10**6


@accepts_polars
@dataclass(frozen=True, eq=False, repr=False)
class Design:
    """An E-optimal experimental design: the share of episodes that each policy gets.

    Attributes
    ----------
    policies : DataFrame
        A row for each policy, with its action in each state.
    weights : Series
        The share of episodes for each of those rows.
    z : float
        One over the least eigenvalue of the information matrix, which is the mean second moment of
        the segments' counts, on the directions of the reward that any policy shows.
    unseen : int
        The number of other directions.
    """

    policies: pd.DataFrame
    weights: pd.Series
    z: float
    unseen: int

    def rounded(self, episodes: int) -> pd.Series:
        """Share out whole episodes, by largest remainder.

        Parameters
        ----------
        episodes : int
            How many there are in all.

        Returns
        -------
        Series
            The number for each policy.
        """
        wanted = arrays.whole(episodes, "episodes", least=0) * self.weights.to_numpy()
        counts = np.floor(wanted).astype(np.int64)
        counts[np.argsort(counts - wanted, kind="stable")[: episodes - counts.sum()]] += 1
        return pd.Series(counts, name="episodes")

    def __repr__(self) -> str:
        return f"<Design: z = {self.z:.4g}, with {self.unseen} directions unseen>"


@accepts_polars
def segment_design(
    mdp: MDP,
    horizon: int,
    segments: int,
    *,
    policies: "Iterable[PolicyLike] | None" = None,
    solver: str | None = None,
) -> Design:
    """Find the mixture of policies whose segments show the worst-seen direction of the reward best.

    Parameters
    ----------
    mdp : MDP
        A model that is the same at every step. Only its transitions matter.
    horizon : int
        The steps in an episode.
    segments : int
        The number of segments into which an episode is cut.
    policies : iterable of policies, optional
        Deterministic, stationary ones, each as for ``evaluate_policy``. By default all of them.
    solver : str, optional
        The solver of the semidefinite program.

    Returns
    -------
    Design
        The policies and their ``weights``.

    References
    ----------
    Du, Winnicki, Dalal, Mannor and Srikant, *Reinforcement Learning with Segment Feedback*.
    """
    model = model_of(mdp)
    horizon = arrays.whole(horizon, "the horizon")
    candidates = candidate_policies(model, policies)
    return e_optimal_design(model, candidates, segment_of_step(horizon, segments), solver)


def segment_of_step(horizon: int, segments: int) -> Ints:
    """Each step's segment. Their lengths differ by at most 1."""
    if arrays.whole(segments, "segments") > horizon:
        raise InputError(f"{horizon} steps cannot be cut into {segments} segments")
    return np.arange(horizon) * int(segments) // horizon


def candidate_policies(model: TabularModel, given: "Iterable[PolicyLike] | None") -> Ints:
    """Policies × states: the pair that is taken, or -1."""
    if model.steps:
        raise InputError("a list of policies needs a model that is the same at every step")
    stage = model.stage_at(0)
    if given is None:
        if np.log(np.maximum(np.diff(stage.pair_offsets), 1)).sum() > np.log(MOST_POLICIES + 0.5):
            raise InputError(
                f"the model has over {MOST_POLICIES:,} policies; list some, or use the method "
                "'thompson'"
            )
        choices = (range(low, high) or [-1] for low, high in itertools.pairwise(stage.pair_offsets))
        return np.array(list(itertools.product(*choices)))
    policies = [read_policy(policy, model, None) for policy in given]
    is_mixed = any((policy.probabilities(stage, 0) % 1).any() for policy in policies)
    if not 0 < len(policies) <= MOST_POLICIES or is_mixed:
        raise InputError(f"list from 1 to {MOST_POLICIES:,} policies, none of which mixes")
    return np.array([policy.most_likely_pairs(stage, 0) for policy in policies])


def occupancies(stage: Stage, start: Floats, policies: Ints, horizon: int) -> Iterator[Floats]:
    """At each step, policies × pairs: the probability of each. One product moves them all."""
    states = stage.pair_states()
    transitions = stage.transition_matrix()
    takes = policies[:, states] == np.arange(len(states))
    occupancy = start[states] * takes
    for _ in range(horizon):
        yield occupancy
        occupancy = (occupancy @ transitions)[:, states] * takes


def second_moments(stage: Stage, start: Floats, policies: Ints, segment: Ints) -> Floats:
    """For each policy, the sum over segments of E[φφᵀ], where φ counts a segment's pairs."""
    states = stage.pair_states()
    size = len(states)
    takes = policies[:, states] == np.arange(size)
    pair_transitions = stage.transition_matrix().toarray()[:, states] * takes[:, None, :]
    moments = np.zeros((len(policies), size, size))
    earlier = np.zeros_like(moments)  # of a pair earlier in the segment, jointly with one now
    for step, occupancy in enumerate(occupancies(stage, start, policies, len(segment))):
        if step and segment[step] != segment[step - 1]:
            earlier[:] = 0
        now = occupancy[:, :, None] * np.eye(size)
        moments += now + earlier + earlier.swapaxes(1, 2)
        earlier = (earlier + now) @ pair_transitions
    return moments


def e_optimal_design(
    model: TabularModel, policies: Ints, segment: Ints, solver: str | None
) -> Design:
    """The duals of: maximize the trace of X ⪰ 0, where ⟨M, X⟩ ≤ 1 for each policy's moments M."""
    stage = model.stage_at(0)
    size = len(stage.reward)
    if size > MOST_PAIRS or len(policies) * size**2 > MOST_CELLS:
        raise InputError(
            f"a design takes up to {MOST_PAIRS} pairs of a state and an action, and {MOST_CELLS:,} "
            "for the policies times their square; give design=0, or fewer policies"
        )
    moments = second_moments(stage, model.start, policies, segment)
    eigenvalues, eigenvectors = np.linalg.eigh(moments.mean(axis=0))
    is_seen = eigenvalues > 1e-10 * eigenvalues.max()
    span, scales = eigenvectors[:, is_seen], eigenvalues[is_seen]
    moments = span.T @ moments @ span
    # Long segments make the scales differ by many orders, so each direction counts in its own.
    program = SemidefiniteProgram(
        np.diag(scales.min() / scales),
        A_ub=list(moments / np.sqrt(np.outer(scales, scales))),
        b_ub=np.ones(len(moments)),
        maximize=True,
    )
    solution = solve(program, solver=solver)
    if solution.status != "optimal":
        raise SolverError(f"the design's program ended as {solution.status}; give design=0")
    weights = np.maximum(solution.duals, 0) / np.maximum(solution.duals, 0).sum()
    actions = np.append(model.actions.to_numpy(dtype=object), np.array([None]))
    return Design(
        policies=pd.DataFrame(actions[np.r_[stage.action, -1][policies]], columns=model.states),
        weights=pd.Series(weights, name="weight"),
        z=float(1 / np.linalg.eigvalsh(np.tensordot(weights, moments, 1))[0]),
        unseen=size - len(scales),
    )
