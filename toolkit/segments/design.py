"""E-LinUCB's list of policies, and the E-optimal design over it."""

import itertools
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from multiagentic.models import MDP
from multiagentic.models.decisions.mdp import model_of
from multiagentic.models.decisions.policies import read_policy
from multiagentic.models.decisions.stage import Stage
from multiagentic.models.decisions.tabular import TabularModel
from multiagentic.solvers import InputError, SemidefiniteProgram, SolverError, arrays, solve
from multiagentic.solvers.arrays import Floats, Ints

MOST_POLICIES, MOST_PAIRS, MOST_CELLS = 5000, 60, 2 * 10**6


@dataclass(frozen=True, eq=False, repr=False)
class Design:
    """``weights`` are the shares of episodes for the rows of ``policies``.

    ``z`` is the norm of the inverse of their mean second moment, on the directions of the reward
    that any policy shows. ``unseen`` counts the others.
    """

    policies: pd.DataFrame
    weights: pd.Series
    z: float
    unseen: int

    def rounded(self, episodes: int) -> pd.Series:
        """Whole numbers of episodes, by largest remainder."""
        wanted = arrays.whole(episodes, "episodes", least=0) * self.weights.to_numpy()
        counts = np.floor(wanted).astype(np.int64)
        counts[np.argsort(counts - wanted, kind="stable")[: episodes - counts.sum()]] += 1
        return pd.Series(counts, name="episodes")

    def __repr__(self) -> str:
        return f"<Design: z = {self.z:.4g}, with {self.unseen} directions unseen>"


def segment_design(
    mdp: MDP,
    horizon: int,
    segments: int,
    *,
    policies: Iterable[Any] | None = None,
    solver: str | None = None,
) -> Design:
    """The mixture of policies whose segments show the worst-seen direction of the reward best.

    By default the policies are all that are deterministic and the same at every step.
    """
    model, horizon = model_of(mdp), arrays.whole(horizon, "the horizon")
    return designed(model, listed(model, policies), cuts(horizon, segments), solver)


def cuts(horizon: int, segments: int) -> Ints:
    """Each step's segment. Their lengths differ by at most 1."""
    if arrays.whole(segments, "segments") > horizon:
        raise InputError(f"{horizon} steps cannot be cut into {segments} segments")
    return np.arange(horizon) * int(segments) // horizon


def listed(model: TabularModel, given: Iterable[Any] | None) -> Ints:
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
        choices = (range(a, b) or [-1] for a, b in itertools.pairwise(stage.pair_offsets))
        return np.array(list(itertools.product(*choices)))
    found = [read_policy(one, model, None) for one in given]
    if not 0 < len(found) <= MOST_POLICIES or any(
        (p.probabilities(stage, 0) % 1).any() for p in found
    ):
        raise InputError(f"list from 1 to {MOST_POLICIES:,} policies, none of which mixes")
    return np.array([one.most_likely_pairs(stage, 0) for one in found])


def counts(stage: Stage, start: Floats, policies: Ints, horizon: int) -> Iterator[Floats]:
    """At each step, policies × pairs: the chance of each."""
    owners, matrix = stage.pair_states(), stage.transition_matrix()
    takes = policies[:, owners] == np.arange(len(owners))
    chances = start[owners] * takes
    for _ in range(horizon):
        yield chances
        chances = (chances @ matrix)[:, owners] * takes


def moments(stage: Stage, start: Floats, policies: Ints, segment: Ints) -> Floats:
    """For each policy, the sum over segments of E[φφᵀ], where φ counts a segment's pairs."""
    owners, size = stage.pair_states(), len(stage.reward)
    takes = policies[:, owners] == np.arange(size)
    onward = stage.transition_matrix().toarray()[:, owners] * takes[:, None, :]
    found, earlier = np.zeros((2, len(policies), size, size))
    for step, chances in enumerate(counts(stage, start, policies, len(segment))):
        earlier *= step > 0 and segment[step] == segment[step - 1]
        now = chances[:, :, None] * np.eye(size)
        found += now + earlier + earlier.swapaxes(1, 2)
        earlier = (earlier + now) @ onward
    return np.asarray(found)


def designed(model: TabularModel, policies: Ints, segment: Ints, solver: str | None) -> Design:
    """The duals of: maximize the trace of X ⪰ 0, where ⟨M, X⟩ ≤ 1 for each policy's moments M."""
    stage = model.stage_at(0)
    if (size := len(stage.reward)) > MOST_PAIRS or len(policies) * size**2 > MOST_CELLS:
        raise InputError(
            f"a design takes up to {MOST_PAIRS} pairs of a state and an action, and {MOST_CELLS:,} "
            "for the policies times their square; give design=0, or fewer policies"
        )
    found = moments(stage, model.start, policies, segment)
    sizes, vectors = np.linalg.eigh(found.mean(axis=0))
    span = vectors[:, sizes > 1e-10 * sizes.max()]
    found, sizes = span.T @ found @ span, sizes[sizes > 1e-10 * sizes.max()]
    # Long segments make the sizes differ by many orders, so each direction counts in its own.
    program = SemidefiniteProgram(
        np.diag(sizes.min() / sizes),
        A_ub=list(found / np.sqrt(np.outer(sizes, sizes))),
        b_ub=np.ones(len(found)),
        maximize=True,
    )
    if (solution := solve(program, solver=solver)).status != "optimal":
        raise SolverError(f"the design's program ended as {solution.status}; give design=0")
    weights = np.maximum(solution.duals, 0) / np.maximum(solution.duals, 0).sum()
    names = np.append(model.actions.to_numpy(dtype=object), np.array([None]))
    return Design(
        pd.DataFrame(names[np.r_[stage.action, -1][policies]], columns=model.states),
        pd.Series(weights, name="weight"),
        float(1 / np.linalg.eigvalsh(np.tensordot(weights, found, 1))[0]),
        size - span.shape[1],
    )
