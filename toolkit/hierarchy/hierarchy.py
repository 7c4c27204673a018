"""A decision process with regions and goals, and a check of those goals."""

from collections.abc import Callable, Hashable, Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse, special
from scipy.sparse import csgraph

from multiagentic.hierarchy.kernels import Options, Stakes
from multiagentic.hierarchy.levels import HierarchicalPolicy, Levels
from multiagentic.models import MDP
from multiagentic.models.decisions.mdp import model_of
from multiagentic.models.decisions.names import name_at, name_index, positions_of
from multiagentic.models.decisions.ragged import offsets, row_indices
from multiagentic.models.decisions.regions import Regions, cut
from multiagentic.models.decisions.stage import Stage
from multiagentic.planning import plan
from multiagentic.planning.result import text_records
from multiagentic.solvers import InputError, arrays
from multiagentic.solvers.arrays import Ints

MOST_STATES, MOST_IN_REGION, MOST_CELLS = 50_000, 1000, 5 * 10**7
Goals = Mapping[Hashable, Iterable[Hashable]] | Callable[[Any], Iterable[Hashable]] | None


class Hierarchy:
    """An episode is ``high_steps`` goals, each pursued for ``low_steps`` steps within a region.

    ``regions`` maps each state to its region, or lists those. ``goals`` maps a region to states in
    it or just outside, or is a function from a state to those; by default they are the region's
    exits. On leaving its region early, the agent waits out the rest of those steps. By default
    there are enough steps for every goal and region. Regions that are alike ``share`` their data.
    """

    def __init__(
        self,
        mdp: MDP,
        regions: Any,
        *,
        goals: Goals = None,
        low_steps: int | None = None,
        high_steps: int | None = None,
        share: bool = True,
    ) -> None:
        model, self.mdp = model_of(mdp), mdp
        if model.steps or len(model.states) > MOST_STATES:
            raise InputError(
                f"a hierarchy needs a model of up to {MOST_STATES:,} states that is the same at "
                "every step"
            )
        is_live = np.diff(model.stage_at(0).pair_offsets) > 0
        if not hasattr(regions, "__iter__"):
            raise InputError("regions must map each state to its region, or list those")
        if not (goals is None or callable(goals) or isinstance(goals, Mapping)):
            raise InputError(
                "goals must be a dict from regions to states, or a function of a state"
            )
        if hasattr(regions, "keys"):
            regions = dict.fromkeys(model.states[~is_live]) | dict(regions.items())
        given = list(arrays.by_label(regions, model.states, "regions"))
        if len(given) != len(is_live) or not model.start[is_live].any():
            raise InputError("regions needs one name a state, and the start must not be terminal")
        region = np.full(len(given), -1)
        region[is_live], names = pd.Series(given, dtype=object)[is_live].factorize(
            use_na_sentinel=False
        )
        if np.bincount(region[is_live]).max() > MOST_IN_REGION:
            raise InputError(f"a region may have up to {MOST_IN_REGION:,} states")
        self._given = given, goals
        found, pair = cut(model.stage_at(0), region, share=share)
        names = name_index(names, "region")
        options = _options(
            found, self._goals(found, names, goals), model.start, low_steps, high_steps
        )
        self._levels = Levels(model=model, names=names, regions=found, pair=pair, options=options)

    @property
    def low_steps(self) -> int:
        return self._levels.options.low

    @property
    def high_steps(self) -> int:
        return self._levels.options.high

    @property
    def kinds(self) -> pd.Series:
        """A number for each region, which those that share their data have in common."""
        return pd.Series(self._levels.regions.kind, self._levels.names, name="kind")

    @cached_property
    def best(self) -> HierarchicalPolicy:
        """The best goals, each pursued by the best policy among those that reach it."""
        levels, reward = self._levels, self._levels.regions.stage.reward
        return levels.policy(levels.outcomes(levels.best_moves(reward), reward))

    def check(self) -> "GoalCheck":
        """Whether the goals meet the paper's conditions, and what the hierarchy loses."""
        levels, reached = self._levels, self.best._outcomes.reach
        regions, options, none = levels.regions, levels.options, 0 * levels.regions.stage.reward
        most = [
            levels.plan_task(task, none, Stakes(1.0, 0.0, 0.0), moves)
            for task, moves in enumerate(levels.empty_moves())
        ]
        states = row_indices(options.first)
        used = np.flatnonzero(is_entry(options, levels.model.start)[states])
        table = pd.DataFrame(
            {
                "region": levels.names[regions.region[states[used]]],
                "state": levels.model.states[states[used]],
                "goal": levels.model.states[options.goal[used]],
                "possible": [most[options.task[o]][regions.place[states[o]]] for o in used],
                "reached": reached[used],
            }
        )
        flat = plan(self.mdp, horizon=options.low * options.high).value
        return GoalCheck(table=table, value=self.best.value, flat_value=flat)

    def __repr__(self) -> str:
        return (
            f"<Hierarchy: {len(self.kinds):,} regions of {self.kinds.nunique():,} kinds, "
            f"{self.high_steps} goals of {self.low_steps} steps>"
        )

    def _goals(self, regions: Regions, names: pd.Index, goals: Goals) -> list[Ints]:
        """Each state's goals, as places of its region."""
        states, found = self.mdp.states, [np.zeros(0, dtype=np.int64)] * len(self.mdp.states)
        if isinstance(goals, Mapping):
            positions_of(names, goals, "goals")
        for region, name in enumerate(names):
            home = regions.home[regions.homes[region] : regions.homes[region + 1]]
            is_inside = regions.region[home] == region
            for state in home[is_inside]:
                given = (
                    goals(name_at(states, state)) if callable(goals) else (goals or {}).get(name)
                )
                if given is None:
                    found[state] = np.flatnonzero(~is_inside | is_inside.all())
                    continue
                wanted = positions_of(states, arrays.names(given, "a list of goals"), "a goal")
                found[state] = pd.Index(home).get_indexer(wanted)
                if not len(wanted) or (found[state] < 0).any():
                    raise InputError(
                        f"state {name_at(states, state)!r} needs goals that lie in its region, or "
                        f"one step outside it, not {states[wanted].tolist()}"
                    )
        return found


@dataclass(frozen=True, eq=False, kw_only=True)
class GoalCheck:
    """``table`` has each goal from each start or goal: the highest ``possible`` chance of ending in
    it, and the chance that the best policy has ``reached`` it.
    """

    table: pd.DataFrame
    value: float
    flat_value: float

    @property
    def loss(self) -> float:
        return max(0.0, self.flat_value - self.value)

    @property
    def ok(self) -> bool:
        """Assumption 1: every goal can be reached for sure, and the best policy does so."""
        return bool((self.table["reached"] > 1 - 1e-9).all())

    @property
    def notes(self) -> tuple[str, ...]:
        if self.ok:
            return ()
        worst = self.table.astype(object).loc[self.table["reached"].idxmin()]
        cause = f"the best chance of {worst['goal']} is {worst['possible']:.4g}"
        if worst["possible"] > 1 - 1e-9:
            cause = f"the best policy risks missing {worst['goal']} for more reward"
        return (
            f"{(self.table['reached'] <= 1 - 1e-9).sum():,} of {len(self.table):,} goals are not "
            f"reached for sure, so the regret bound does not apply. From {worst['state']}, "
            f"{cause}; more low-level steps may help.",
        )

    def to_dict(self) -> dict[str, Any]:
        table = self.table.assign(
            **{name: self.table[name].map(str) for name in ("region", "goal")}
        )
        plain = {name: getattr(self, name) for name in ("ok", "value", "flat_value", "loss")}
        return plain | {"goals": text_records(table), "notes": list(self.notes)}

    def __repr__(self) -> str:
        return (
            f"<GoalCheck: {'passed' if self.ok else 'FAILED'}; the hierarchy loses {self.loss:.6g}>"
        )


def is_entry(options: Options, start: Any) -> Any:
    """By state: whether an option can begin there if no goal is missed."""
    return (start > 0) | (np.bincount(options.goal, minlength=len(start)) > 0)


def _spare_steps(stage: Stage, moves: int) -> int:
    """If moves are random, as many again; and more where even the surest move can go nowhere, so
    that all are made 999 times in 1,000.
    """
    if len(stage.probability) == len(stage.reward):
        return 0
    pair, state = row_indices(stage.entry_offsets), stage.pair_states()
    leaves = np.bincount(pair, stage.probability * (stage.next_state != state[pair]))
    surest = stage.max_by_state(leaves.astype(np.float64))[state[leaves > 0]].min(initial=1)
    return max(moves, int(np.ceil(special.nbdtrik(0.999, moves, np.clip(surest, 0.1, 0.99)))))


def _options(
    regions: Regions, goals: list[Ints], start: Any, low: int | None, high: int | None
) -> Options:
    first, place = offsets(list(map(len, goals))), np.concatenate(goals)
    state = row_indices(first)
    region, stage = regions.region[state], regions.stage
    goal, kind = regions.home[regions.homes[region] + place], regions.kind[region]
    tasks, task = np.unique(np.c_[kind, place], axis=0, return_inverse=True)
    cluster = np.unique(np.c_[task, regions.place[state]], axis=0, return_inverse=True)[1]
    a, b, c, d, e = (np.ascontiguousarray(one, np.int32) for one in (goal, task, cluster, *tasks.T))
    options = Options(first, goal=a, task=b, cluster=c, kind=d, place=e, low=0, high=0)
    if low is None:
        used, links = (
            is_entry(options, start)[state],
            stage.policy_matrix(np.ones(len(stage.reward))) @ stage.transition_matrix(),
        )
        ends = np.unique(
            (np.c_[regions.place[state], place] + regions.edges[kind, None])[used], axis=0
        )
        far = [
            csgraph.dijkstra(links, indices=a, unweighted=True)[ends[ends[:, 0] == a, 1]]
            for a in np.unique(ends[:, 0])
        ]
        longest = int(np.nan_to_num(np.concatenate(far), posinf=1).max(initial=1))
        low = longest + _spare_steps(stage, longest)
    if high is None:
        links = sparse.csr_array((np.ones(len(a)), a, first), shape=(len(start),) * 2)
        sources = {a[first[s] : first[s + 1]].tobytes(): s for s in np.flatnonzero(start)}
        depths = (csgraph.dijkstra(links, indices=s, unweighted=True) for s in sources.values())
        high = 1 + max(int(depth[np.isfinite(depth)].max()) for depth in depths)
    low, high = arrays.whole(low, "low_steps"), arrays.whole(high, "high_steps")
    if (
        max(low * len(tasks) * np.diff(regions.edges).max(), high * len(goal), 1000 * low * high)
        > MOST_CELLS
    ):
        raise InputError("there are too many steps and goals; take fewer, or smaller regions")
    return options._replace(low=low, high=high)
