from pathlib import Path

import numpy as np
import pytest
from support import EXAMPLES

import multiagentic as ma
from multiagentic.ask_tell import AskTell
from multiagentic.hierarchy import design
from multiagentic.reproduce.hierarchy import routes

WEIGHTS = np.array([0.5, -0.3, 0.2, 0.4])


@pytest.mark.slow
@pytest.mark.parametrize("has_tolls", [False, True])
@pytest.mark.parametrize("feedback", ["current", "idealized"])
def test_the_best_route_and_way_are_learnt(has_tolls, feedback):
    hierarchy, features = routes(np.random.default_rng(0), has_tolls)
    weights = WEIGHTS[: 3 + has_tolls]
    job = ma.Comparisons(hierarchy, features, low=3000, high=3000, rng=0)
    found = job.rate(weights, feedback=feedback, rng=0).result()
    assert (found.is_covered, found.answers) == (not has_tolls, 3000 * (1 + has_tolls))
    assert (abs(found.table["weight"] - weights) < 4 * found.table["error"]).all()
    worths = features.iloc[:, 2:].to_numpy() @ weights
    totals = worths[:8, None] + worths[8:].reshape(8, 8)
    route = int(found.policy.table["goal"][0][-1])
    way = found.policy.moves.set_index("state")["action"][f"route {route}"]
    assert found.gap(weights) == pytest.approx(totals.max() - totals[route, way])
    assert found.gap(weights) < 0.1


@pytest.mark.slow
def test_idealized_answers_ignore_a_poor_low_level():
    hierarchy, features = routes(np.random.default_rng(1), True)
    current, ideal = (
        ma.Comparisons(hierarchy, features, low=0, high=4000, rng=0)
        .rate(WEIGHTS, feedback=kind, rng=0)
        .result()
        .table
        for kind in ("current", "idealized")
    )
    assert (abs(current["weight"] - WEIGHTS) < 4 * current["error"]).all()
    assert (abs(ideal["weight"] - WEIGHTS) > 4 * ideal["error"]).any()


def test_the_schedule_is_the_greedy_one():
    differences = np.random.default_rng(0).normal(size=(30, 4))
    total = np.eye(4)
    for chosen in design.greedy_design(differences, 25, differences[:0]):
        assert chosen == np.argmax([gap @ np.linalg.solve(total, gap) for gap in differences])
        total += np.outer(differences[chosen], differences[chosen])


def test_the_pool_spans_even_a_thin_direction():
    points = np.r_[
        100 * np.random.default_rng(0).normal(size=(40, 12)) * ([1] * 11 + [0]),
        [np.eye(12)[-1] / 100],
    ]
    pool = design.candidate_pairs(
        [lambda v: (points[(points @ v).argmax()], None)], 12, np.random.default_rng(0)
    )
    assert np.linalg.matrix_rank(pool.differences) == 12


@pytest.mark.slow
def test_ask_and_tell_across_saves():
    maze = ma.read_maze(EXAMPLES / "office.txt")
    whole = ma.Comparisons(maze, maze.features, low=7, high=4, rng=0)
    ma.Comparisons(maze, maze.features, low=7, high=4, rng=0).save("r.json")
    levels = []
    while len(asked := (job := ma.Comparisons.load("r.json", maze, maze.features)).ask(count=3)):
        assert asked.equals(whole.ask(count=3))
        for one in (job, whole, job):  # telling again changes nothing
            one.tell(asked.index, ["first", "skip", "second"][: len(asked)])
        job.save("r.json")
        levels += asked["level"].tolist()
    assert levels == ["low"] * 7 + ["high"] * 4
    assert job.result().to_dict() == whole.result().to_dict()
    with pytest.raises(ma.InputError, match="both yes and no"):
        job.tell([1], ["second"])
    with pytest.raises(ma.InputError, match="a list of numbers"):
        job.tell(1, "first")
    with pytest.raises(ma.InputError, match="another model"):
        ma.Comparisons.load("r.json", maze, 2 * maze.features)
    Path("r.json").write_text(Path("r.json").read_text().replace('"gap"', '"gone"'))
    with pytest.raises(ma.InputError, match="damaged"):
        ma.Comparisons.load("r.json", maze, maze.features)


def test_undo_leaves_the_job_as_if_the_answer_had_never_been_told():
    maze = ma.read_maze(EXAMPLES / "office.txt")
    job, fresh = (ma.Comparisons(maze, maze.features, low=3, high=4, rng=0) for _ in range(2))
    assert isinstance(job, AskTell)
    with pytest.raises(ma.InputError, match="no answer to undo"):
        job.undo()
    job.tell(job.ask().index, ["first", "second", "first"])
    job.tell(job.ask(count=1).index, ["skip"])
    assert (job.undo(), job.undo()) == (4, 3)
    with pytest.raises(ma.InputError, match="has not been asked"):
        job.tell([4], ["first"])  # it was drawn up from the answer that is gone
    job.save("r.json")
    job = ma.Comparisons.load("r.json", maze, maze.features)
    assert job.ask().index.tolist() == [3]
    job.tell([3], ["second"])
    fresh.tell([1, 2, 3], ["first", "second", "second"])
    assert job.ask().equals(fresh.ask())
    assert job.result().to_dict() == fresh.result().to_dict()


def test_undoing_a_late_low_level_answer_keeps_the_lists_that_were_judged():
    maze = ma.read_maze(EXAMPLES / "office.txt")
    job = ma.Comparisons(maze, maze.features, low=2, high=3, rng=0)
    job.tell([1, 2], ["skip", "first"])
    lists = job.ask()
    job.tell([3, 1], ["first", "second"])
    assert job.undo() == 1
    assert job.ask().index.tolist() == [1]
    job.tell([1], ["first"])
    assert job.ask().equals(lists.iloc[1:])
