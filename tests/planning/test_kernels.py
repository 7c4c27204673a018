import numpy as np
import pytest

import multiagentic as ma
from multiagentic.models.decisions.mdp import model_of
from multiagentic.planning.kernels import forward_occupancy
from multiagentic.planning.optimism import EmpiricalModel, ExplorationBonus, optimistic_backup


def two_blocks():
    """Six states and two actions, of which the last three states lead only to each other."""
    rng = np.random.default_rng(0)
    P = np.zeros((6, 2, 6))
    P[:3, :, :3], P[3:, :, 3:] = rng.dirichlet(np.ones(3), (2, 3, 2))
    R = rng.normal(size=(6, 2))
    return rng, P[3:, :, 3:], R[3:], model_of(ma.MDP(P, R)).stage_at(0)


@pytest.mark.parametrize("is_pure", [False, True])
def test_the_forward_pass_against_dense_products(is_pure):
    rng, P, R, stage = two_blocks()
    mass, out, occupancy = rng.dirichlet(np.ones(3)), np.zeros(3), np.zeros(12)
    if is_pure:
        policy = np.array([[0, 1], [0, 0], [1, 0]])
        given = np.array([7, -1, 10], dtype=np.int32), None
    else:
        policy = rng.dirichlet(np.ones(2), 3)
        given = None, np.r_[np.zeros(6), policy.ravel()]
    reward = forward_occupancy(stage, *given, mass, out, occupancy, 3)
    expected = mass[:, None] * policy
    assert occupancy == pytest.approx(np.r_[np.zeros(6), expected.ravel()])
    assert out == pytest.approx(np.einsum("sa,sat->t", expected, P))
    assert reward == pytest.approx((expected * R).sum())


@pytest.mark.parametrize("max_reward", [0.1, 100.0])
def test_the_optimistic_backup_against_its_formula(max_reward):
    rng, P, R, stage = two_blocks()
    variance, radius = rng.random((2, 6, 2))
    estimates = EmpiricalModel(
        pair_slot=np.arange(12, dtype=np.int32),
        entry_slot=stage.entry_offsets[:-1],
        steps_left=np.full(6, 5.0),
        tries=radius.ravel() ** -2,
        reward=stage.reward,
        variance=variance.ravel(),
        radius=radius.ravel(),
        probability=stage.probability,
    )
    bonus = ExplorationBonus(0.3, 2.0, 0.7, max_reward, 0.5)
    values, out, chosen = rng.normal(size=3), np.zeros(3), np.zeros(3, dtype=np.int32)
    optimistic_backup(stage, estimates, bonus, 1, values, out, chosen, 3)
    deviation = np.sqrt(variance[3:] + P @ values**2 - (P @ values) ** 2)
    q_values = R + P @ values + (0.3 * 4 + 2 * deviation) * radius[3:] + 0.7 * radius[3:] ** 2
    assert out == pytest.approx(np.minimum(q_values.max(axis=1), 4 * max_reward + 0.5))
    assert chosen.tolist() == (np.array([6, 8, 10]) + q_values.argmax(axis=1)).tolist()
