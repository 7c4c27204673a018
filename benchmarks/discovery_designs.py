"""Errors and power of ``orient`` on the designs that labs run, beside Mann–Whitney's test.

Each run draws a linear model of 8 nodes, of which 4 are targeted, and starts from its skeleton.
Power is the share of the edges out of targeted nodes that get the right arrow. ``RUNS`` in the
environment sets the number of runs, and arguments choose the designs by the start of their names.
"""

import os
import sys
import warnings
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy import stats

import multiagentic as ma

NODES, TARGETED, ALPHA = 8, 4, 0.05
RUNS = int(os.environ.get("RUNS", 200))
CONTROL = -1


@dataclass
class World:
    weights: np.ndarray
    targeted: np.ndarray
    rng: np.random.Generator

    @classmethod
    def draw(cls, seed: int) -> "World":
        rng = np.random.default_rng(seed)
        while True:
            is_edge = np.triu(rng.random((NODES, NODES)) < 0.35, 1)
            targeted = rng.choice(NODES, TARGETED, replace=False)
            if is_edge[targeted].any() and (is_edge | is_edge.T).any(axis=0).all():
                sizes = rng.uniform(0.3, 0.9, is_edge.shape) * rng.choice([-1, 1], is_edge.shape)
                return cls(is_edge * sizes, targeted, rng)

    @property
    def edges(self) -> list[tuple[int, int]]:
        return list(map(tuple, np.argwhere(self.weights).tolist()))

    def targets(self, rows: int, controls: int, *, shuffled: bool = True) -> np.ndarray:
        targets = np.r_[np.full(controls, CONTROL), np.repeat(self.targeted, rows)]
        return self.rng.permutation(targets) if shuffled else targets

    def rows(self, targets: np.ndarray, shift: float = 1, push: object = 0) -> pd.DataFrame:
        """Shifts are in standard deviations of a node's own noise."""
        noise = self.rng.normal(size=(len(targets), NODES)) + push
        noise += shift * (targets[:, None] == np.arange(NODES))
        data = pd.DataFrame(noise @ np.linalg.inv(np.eye(NODES) - self.weights))
        return data.assign(target=pd.Series(targets).where(targets != CONTROL))

    def on_plates(self, targets: np.ndarray, plates: np.ndarray, noise: float) -> pd.DataFrame:
        data = self.rows(targets)
        scales = np.linalg.norm(np.linalg.inv(np.eye(NODES) - self.weights), axis=0)
        offsets = self.rng.normal(0, noise * scales, (plates.max() + 1, NODES))
        data[list(range(NODES))] += offsets[plates]
        return data.assign(plate=plates)


def clean(world: World, times: int) -> pd.DataFrame:
    return world.rows(world.targets(200 * times, 200 * times))


def batches(world: World, times: int) -> pd.DataFrame:
    targets = np.concatenate([world.targets(20, 60) for _ in range(10 * times)])
    return world.on_plates(targets, np.arange(len(targets)) // 140, 0.5)


def own_plates(world: World, times: int, control_plates: int = 1) -> pd.DataFrame:
    parts = [world.targets(200, 200 * control_plates, shuffled=False) for _ in range(times)]
    targets = np.concatenate(parts)
    return world.on_plates(targets, np.arange(len(targets)) // 200, 0.2)


def replicate_plates(world: World, times: int) -> pd.DataFrame:
    return own_plates(world, times, 8)


def off_target(world: World, times: int) -> pd.DataFrame:
    """One treatment also shifts a parent of its node or, if none has one, any other node."""
    targets = world.targets(200 * times, 200 * times)
    treated = world.targeted[world.weights[:, world.targeted].any(axis=0).argmax()]
    parents = np.flatnonzero(world.weights[:, treated])
    other = parents[0] if len(parents) else (treated + 1) % NODES
    return world.rows(targets, push=np.outer(targets == treated, np.arange(NODES) == other))


def counts(world: World, times: int) -> pd.DataFrame:
    """Poisson counts of the nodes' levels, about two thirds of them 0."""
    data = world.rows(world.targets(100 * times, 2000 * times), shift=1.5)
    nodes = list(range(NODES))
    data[nodes] = world.rng.poisson(0.3 * np.exp(data[nodes] / data[nodes].std()))
    return data


def few(world: World, times: int) -> pd.DataFrame:
    return world.rows(world.targets(10 * times, 10 * times), shift=5)


DESIGNS: list[tuple[str, Callable[[World, int], pd.DataFrame], dict[str, str]]] = [
    ("Clean, 200 rows each", clean, {}),
    ("Randomized within 10 batches, `batch=`", batches, {"batch": "plate"}),
    ("The same without `batch=`", batches, {}),
    ("Each condition on its own plate, `batch=`", own_plates, {"batch": "plate"}),
    ("Own plates without `batch=`", own_plates, {}),
    ("Own plates, and 8 of controls, `batch=`", replicate_plates, {"batch": "plate"}),
    ("One off-target effect", off_target, {}),
    ("Sparse counts, 100 cells and 2,000 controls", counts, {}),
    ("10 rows, a shift of 5 sd", few, {}),
]


def mann_whitney(data: pd.DataFrame, world: World) -> list[tuple[int, int]]:
    """Against all controls, at alpha over the edges. An edge that moves both ways gets no arrow."""
    values, targets = data[list(range(NODES))].to_numpy(), data["target"].to_numpy()
    is_moved = np.zeros((NODES, NODES), dtype=bool)
    for u in world.targeted:
        p_values = stats.mannwhitneyu(values[targets == u], values[np.isnan(targets)]).pvalue
        is_moved[u] = p_values <= ALPHA / len(world.edges)
    is_edge = (world.weights + world.weights.T) != 0
    return list(map(tuple, np.argwhere(is_moved & ~is_moved.T & is_edge).tolist()))


def score(world: World, arrows: list, *, is_warned: bool) -> tuple[bool, bool, int, int, bool]:
    is_wrong = any(not world.weights[arrow] for arrow in arrows)
    testable = [edge for edge in world.edges if edge[0] in world.targeted]
    found = len(set(testable) & set(arrows))
    return is_wrong, is_wrong and not is_warned, found, len(testable), is_warned


def tested(data: pd.DataFrame, world: World, **settings: object) -> tuple:
    """Implied arrows count as errors but not as power, since Mann–Whitney is given none."""
    found = ma.orient(data, world.edges, **settings)
    table = found.table[found.table["status"] == "tested"]
    arrows = list(zip(table["first"], table["second"], strict=True))
    arrows += [arrow for arrow in found.edges if not world.weights[arrow]]
    return score(world, arrows, is_warned=bool(found.notes))


def cell(scores: list[tuple]) -> str:
    wrong, unwarned, found, testable, _ = np.mean(scores, axis=0)
    share = f" ({unwarned:.0%} unwarned)" if wrong > ALPHA else ""
    return f"{wrong:.1%}{share}; {found / testable:.0%}"


def learnt_start(seed: int) -> tuple[bool, bool]:
    """Whether PC reverses an arrow on 200 controls, and whether ``orient`` does from that start."""
    world = World.draw(seed)
    data = clean(world, 1)
    start = ma.discovery.learn_graph(data[data["target"].isna()].drop(columns="target"))
    arrows = start.directed, ma.orient(data, start).edges
    guessed, found = (any(world.weights[b, a] for a, b in part) for part in arrows)
    return guessed, found


def confounded_pair(seed: int) -> tuple[bool, bool, bool]:
    """Whether ``effect=`` draws an arrow, whether it does unwarned, and whether robust does."""
    rng = np.random.default_rng(seed)
    data = pd.DataFrame(rng.normal(size=(600, 1)) + rng.normal(size=(600, 2)), columns=["a", "b"])
    data["target"] = rng.choice(["", "a"], len(data))
    data["a"] += data["target"] == "a"
    plain, robust = (ma.orient(data, [("a", "b")], effect=0.3, robust=one) for one in (False, True))
    is_warned = any("robust" in note for note in plain.notes)
    return bool(plain.edges), bool(plain.edges) and not is_warned, bool(robust.edges)


def planned_rounds(seed: int) -> tuple[bool]:
    """Whether 20 rounds that follow ``ask``, with no batches, orient a star that has no effects."""
    rng = np.random.default_rng(seed)
    lab = ma.Experiment([(0, 1), (0, 2), (0, 3)], costs={0: np.inf}, alpha=ALPHA)
    for _ in range(20):
        plan = lab.ask(count=30)
        if lab.edges:
            break
        targets = [target for target, count in plan.items() for _ in range(count)]
        lab.tell(pd.DataFrame(rng.normal(size=(len(targets), 4))).assign(target=targets))
    return (bool(lab.edges),)


STUDIES: list[tuple[str, Callable[[int], tuple[bool, ...]], int]] = [
    ("Learnt start: PC has a reversed arrow; `orient` has one", learnt_start, RUNS // 4),
    ("Confounded pair: `effect=` orients it; unwarned; `robust` does", confounded_pair, RUNS // 4),
    ("Rounds planned by `ask`, without `batch=`: a wrong arrow", planned_rounds, RUNS),
]


def is_chosen(name: str) -> bool:
    return name.startswith(tuple(sys.argv[1:]) or "")


def print_studies() -> None:
    print("\n| Study | Runs | Shares |\n|---|--:|---|")
    for name, study, runs in STUDIES:
        if is_chosen(name):
            shares = np.mean([study(seed) for seed in range(runs)], axis=0)
            print(f"| {name} | {runs} | {'; '.join(f'{one:.1%}' for one in shares)} |", flush=True)


def print_designs() -> None:
    print(
        "| Design | Anytime | Anytime, twice the rows | One look | Paired | Mann–Whitney | Notes |"
    )
    print("|---|---|---|---|---|---|--:|")
    for name, design, settings in DESIGNS:
        if not is_chosen(name):
            continue
        runs = []
        is_broken = design in (own_plates, replicate_plates, off_target)  # errors are not subtle
        for seed in range(RUNS // 4 if is_broken else RUNS):
            world = World.draw(seed)
            data = design(world, 1)
            runs.append(
                [
                    tested(data, world, **settings),
                    tested(design(world, 2), world, **settings),
                    tested(data, world, fixed_time=True, **settings),
                    tested(data, world, paired=True),
                    score(world, mann_whitney(data, world), is_warned=False),
                ]
            )
        cells = [cell(list(column)) for column in zip(*runs, strict=True)]
        warned = np.mean([run[0][-1] for run in runs])
        print(f"| {name} | {' | '.join(cells)} | {warned:.0%} |", flush=True)


if __name__ == "__main__":
    warnings.simplefilter("ignore", ma.ResultWarning)
    print_designs()
    print_studies()
