import itertools

import numpy as np
import pytest
from mdp_support import dense, river
from support import EXAMPLES

import multiagentic as ma
from multiagentic.hierarchy import Maze
from multiagentic.reproduce.hierarchy import corridor


def simulated(hierarchy, policy, P, R, region, episodes):
    """Plays the policy's two tables in the flat model."""
    rng, totals = np.random.default_rng(0), []
    goals = policy.table.set_index(["step", "state"])["goal"].to_dict()
    moves = policy.moves.set_index(["goal", "step", "state"])["action"].to_dict()
    for _ in range(episodes):
        state, total = 0, 0
        for turn in range(hierarchy.high_steps):
            goal, home = goals[turn, state], region[state]
            for step in range(hierarchy.low_steps):
                if region[state] != home:
                    total += min(0, R.min())
                    continue
                action = moves[goal, step, state]
                total, state = total + R[state, action], rng.choice(len(P), p=P[state, action])
        totals.append(total)
    return np.mean(totals), np.std(totals) / np.sqrt(episodes)


def test_a_corridor_by_hand():
    """Each room takes four steps, the last three, and the exit then pays for four."""
    maze = Maze(corridor(5))
    assert (maze.low_steps, maze.high_steps, maze.best.value) == (4, 6, 4)
    assert maze.kinds.tolist() == [0, 1, 1, 1, 2, 3]
    check = maze.check()
    assert (check.ok, check.flat_value, check.loss) == (True, 24 - 18, 2)
    assert maze.best.table["goal"].tolist()[:2] == ["r3c6", "r3c10"]


@pytest.mark.parametrize("seed", range(4))
def test_deterministic_models_against_brute_force(seed):
    rng = np.random.default_rng(seed)
    following, R, region = rng.integers(6, size=(6, 2)), rng.random((6, 2)), [0, 0, 0, 1, 1, 1]
    mdp = ma.MDP(np.eye(6)[following], R)

    def goals(state):
        inside = [s for s in range(6) if region[s] == region[state]]
        return sorted({*inside, *following[inside].ravel().tolist()})

    def best(state, turns):
        found = 0
        for actions in itertools.product(range(2), repeat=3) if turns else ():
            here, total = state, 0
            for action in actions:
                if region[here] == region[state]:
                    here, total = following[here, action], total + R[here, action]
            found = max(found, total + best(here, turns - 1))
        return found

    hierarchy = ma.Hierarchy(mdp, region, goals=goals, low_steps=3, high_steps=3)
    assert hierarchy.best.value == pytest.approx(best(0, 3))
    assert hierarchy.best.value <= hierarchy.check().flat_value + 1e-12


@pytest.mark.slow
def test_values_are_those_of_the_flat_model():
    (P, R), region = dense(0, 6), [0, 0, 0, 1, 1, 1]
    hierarchy = ma.Hierarchy(ma.MDP(P, R), region, low_steps=3, high_steps=2)
    learnt = ma.hier_ucb_vi(hierarchy, 5, rng=0).learned
    for policy in (hierarchy.best, learnt):
        mean, error = simulated(hierarchy, policy, P, R, region, 2000)
        assert abs(mean - policy.value) < 4 * error
    after = ma.hier_ucb_vi(hierarchy, 6, rng=0).losses["policy"][0, -1]
    assert hierarchy.best.value - after == pytest.approx(learnt.value)


def test_equivalence_is_found_under_any_numbering_and_only_then():
    P, R = np.zeros((9, 2, 9)), np.zeros((9, 2))
    block, rewards = dense(1, 3, 2)
    for order in ([0, 1, 2], [5, 3, 4], [6, 7, 8]):
        P[np.ix_(order, range(2), order)], R[order] = block, rewards
    R[8, 1] += 1e-6
    start, regions = np.full(9, 1 / 9), np.repeat([*"abc"], 3)
    steps = {"low_steps": 2, "high_steps": 2}
    shared, apart = (
        ma.Hierarchy(ma.MDP(P, R, start=start), regions, share=share, **steps)
        for share in (True, False)
    )
    assert (shared.kinds.tolist(), apart.kinds.tolist()) == ([0, 0, 1], [0, 1, 2])
    assert shared.best.value == pytest.approx(apart.best.value)


def test_the_check_finds_goals_that_can_be_missed():
    check = Maze("#S.+.E#", slip=0.5, low_steps=3).check()
    assert not check.ok
    assert check.table["possible"][0] == pytest.approx(0.5**3)
    assert "not reached for sure" in check.notes[0]


def test_the_check_tells_a_risk_taken_from_a_goal_out_of_reach():
    P = [[[0, 1], [0.01, 0.99]], [[0, 1], [0, 1]]]
    check = ma.Hierarchy(ma.MDP(P, [[0, 1], [0, 0]]), [0, 1], low_steps=1).check()
    assert check.table.loc[0, ["possible", "reached"]].tolist() == pytest.approx([1, 0.99])
    assert "risks missing 1 for more reward" in check.notes[0]


@pytest.mark.parametrize("slip", [0.1, 0.5, 0.9])
def test_the_default_steps_allow_for_slipping(slip):
    assert Maze(corridor(2), slip=slip).check().table["possible"].min() > 0.999


def test_the_default_steps_serve_the_farthest_start():
    maze = Maze("#S.+S.+S.+S.+S.E#")
    assert maze.high_steps == Maze("#S.+..+..+..+..E#").high_steps == 6
    last = maze.best.table.query("step == 5")
    assert last["state"].tolist() == ["r1c16"]


@pytest.mark.slow
@pytest.mark.parametrize(
    "make",
    [
        lambda: Maze(corridor(4)),
        lambda: Maze(corridor(3), slip=0.1),
        lambda: ma.read_maze(EXAMPLES / "office.txt", slip=0.5),
        lambda: ma.Hierarchy(river(), [0, 0, 0, 1, 1, 1], goals={1: [5]}, low_steps=30),
    ],
)
def test_the_defaults_learn(make):
    losses = ma.hier_ucb_vi(make(), 3000, runs=3, rng=0).losses["policy"]
    assert losses[:, -300:].mean() < 0.05 * losses[:, :3].mean()


def test_sharing_helps_and_the_printed_bonus_has_a_scale():
    shared, apart = (Maze(corridor(8), share=share) for share in (True, False))
    assert ma.hier_ucb_vi(shared, 2000, rng=0).total < ma.hier_ucb_vi(apart, 2000, rng=0).total
    small, printed = (ma.hier_ucb_vi(Maze(corridor(3)), 3000, theory=t, rng=0) for t in (0.01, 1))
    assert small.losses["policy"][0, -300:].max() == 0
    assert printed.total > 2 * small.total
    assert small.method == "Hier-UCB-VI"


def test_the_better_goal_function_is_chosen():
    good = Maze(corridor(2))
    steps = {"low_steps": good.low_steps, "high_steps": good.high_steps}
    poor = ma.Hierarchy(good.mdp, good.regions, goals=lambda state: [state], **steps)
    assert ma.hier_ucb_vi([poor, good], 2000, rng=0).learned.value == good.best.value > 0


def test_a_map_of_one_row_has_whole_ticks():
    assert not (Maze("SE").plot().axes[0].get_yticks() % 1).any()


def test_maps_as_people_draw_them():
    clean = corridor(3)
    gaps = clean.replace("+", " ").replace(".", " ").replace("E", "g").replace("S", "s")
    typed = "My maze\r\n\r\n" + "".join(f"  {line} \r\n" for line in gaps.split("\n"))
    assert Maze(typed).check().to_dict() == Maze(clean).check().to_dict()


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: Maze("####\n#S?E#"), "line 2 has '\\?'"),
        (lambda: Maze("..x..\nS....\n....E"), "line 1 has 'X'"),
        (lambda: ma.Hierarchy(river(), lambda state: 0), "must map each state"),
        (lambda: ma.Hierarchy(river(), [0] * 6, goals=[5]), "goals must be a dict"),
        (lambda: ma.hier_ucb_vi(river(), 5), "expected a Hierarchy"),
        (lambda: ma.Comparisons(river(), np.eye(6)), "expected a Hierarchy"),
        (lambda: Maze("#S.#"), "a start and an exit"),
        (lambda: Maze("#S#E#"), "shut a start off"),
        (lambda: Maze("#SE#", rewards={"~": 1}), "a reward's mark"),
        (lambda: Maze("#SE#", low_steps=10**8), "too many steps"),
        (lambda: ma.Hierarchy(river(), [0, 1]), "one name a state"),
        (lambda: ma.Hierarchy(river(), [0, 0, 1, 1, 2, 2], goals={0: [5]}), "one step outside"),
        (lambda: ma.hier_ucb_vi([Maze("#SE#"), Maze("#SE#")], 5), "the same model"),
    ],
)
def test_bad_input(call, message):
    with pytest.raises(ma.InputError, match=message):
        call()
