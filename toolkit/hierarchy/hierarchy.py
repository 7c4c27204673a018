"""A decision process with regions and goals, and a check of those goals."""

from collections.abc import Callable, Hashable, Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse, special
from scipy.sparse import csgraph

from multiagentic.hierarchy.kernels import GoalOptions, IntrinsicReward
from multiagentic.hierarchy.levels import HierarchicalPolicy, Levels, goal_records
from multiagentic.models import MDP
from multiagentic.models.decisions.mdp import model_of
from multiagentic.models.decisions.names import name_at, name_index, positions_of
from multiagentic.models.decisions.ragged import offsets, row_indices
from multiagentic.models.decisions.stage import Stage
from multiagentic.models.decisions.sub_mdps import SubMDPs, partition
from multiagentic.planning import plan
from multiagentic.solvers import InputError, arrays
from multiagentic.solvers.arrays import Ints
from multiagentic.solvers.frames import accepts_polars
from multiagentic.solvers.results import Json, Result

MOST_STATES = 50_000
MOST_IN_REGION = 1000
MOST_CELLS = 5 * 10**7
Goals = Mapping[Hashable, Iterable[Hashable]] | Callable[..., Iterable[Hashable]] | None


class Hierarchy:
    """A goal-conditioned hierarchy: an MDP cut into sub-MDPs (regions), with subgoals.

    An episode is ``high_steps`` goals, each pursued for ``low_steps`` steps within a region. On
    leaving its region early, the agent waits out the rest of those steps.

    Parameters
    ----------
    mdp : MDP
        A model that is the same at every step.
    regions : mapping or list
        Each state's region.
    goals : mapping or callable, optional
        From a region, or a function from a state, to states in the region or just outside it. By
        default the region's exits.
    low_steps, high_steps : int, optional
        By default there are enough for every goal and region.
    share : bool, default True
        Whether isomorphic regions share their data.

    Attributes
    ----------
    mdp : MDP
        The model.

    References
    ----------
    .. [1] Yan, Machine Learning for Our Multi-agentic World, chapter 11.

    Examples
    --------
    >>> mdp = MDP([[[1, 0], [0, 1]], [[0, 1], [0, 1]]], [[0, 0], [1, 1]])
    >>> hierarchy = Hierarchy(mdp, ["outside", "inside"], high_steps=3)
    >>> hierarchy.best.value, hierarchy.check().ok
    (2.0, True)
    """

    @accepts_polars
    def __init__(
        self,
        mdp: MDP,
        regions: "Mapping[Hashable, Hashable] | pd.Series | Iterable[Hashable]",
        *,
        goals: Goals = None,
        low_steps: int | None = None,
        high_steps: int | None = None,
        share: bool = True,
    ) -> None:
        model = model_of(mdp)
        self.mdp = mdp
        if model.steps or len(model.states) > MOST_STATES:
            raise InputError(
                f"a hierarchy needs a model of up to {MOST_STATES:,} states that is the same at "
                "every step"
            )
        can_act = ~model.stage_at(0).is_terminal()
        if not hasattr(regions, "__iter__"):
            raise InputError("regions must map each state to its region, or list those")
        if not (goals is None or callable(goals) or isinstance(goals, Mapping)):
            raise InputError(
                "goals must be a dict from regions to states, or a function of a state"
            )
        if hasattr(regions, "items"):
            regions = dict.fromkeys(model.states[~can_act]) | dict(regions.items())
        given = list(arrays.by_label(regions, model.states, "regions"))
        if len(given) != len(can_act) or not model.start[can_act].any():
            raise InputError("regions needs one name a state, and the start must not be terminal")
        region = np.full(len(given), -1)
        region[can_act], names = pd.Series(given, dtype=object)[can_act].factorize(
            use_na_sentinel=False
        )
        if np.bincount(region[can_act]).max() > MOST_IN_REGION:
            raise InputError(f"a region may have up to {MOST_IN_REGION:,} states")
        self._region_names, self._given_goals = given, goals
        sub_mdps, pair = partition(model.stage_at(0), region, share=share)
        names = name_index(names, "region")
        options = _build_options(
            sub_mdps, self._goals(sub_mdps, names, goals), model.start, low_steps, high_steps
        )
        self._levels = Levels(
            model=model, names=names, regions=sub_mdps, pair=pair, options=options
        )

    @property
    def low_steps(self) -> int:
        """The steps for which each goal is pursued."""
        return self._levels.options.low_steps

    @property
    def high_steps(self) -> int:
        """The goals that are set in an episode."""
        return self._levels.options.high_steps

    @property
    def regions(self) -> pd.Series:
        """Each state's region, as it was given."""
        return pd.Series(self._region_names, self.mdp.states, name="region", dtype=object)

    @property
    def kinds(self) -> pd.Series:
        """A number for each region, which those that share their data have in common."""
        return pd.Series(self._levels.regions.kind, self._levels.names, name="kind")

    @cached_property
    def best(self) -> HierarchicalPolicy:
        """The best goals, each pursued by the best policy among those that reach it."""
        levels, reward = self._levels, self._levels.regions.stage.reward
        return levels.policy(levels.option_models(levels.best_low_policy(reward), reward))

    def check(self) -> "GoalCheck":
        """Check the goals against the paper's conditions, and find what the hierarchy loses.

        Returns
        -------
        GoalCheck
            Its ``ok`` says whether the regret bound applies.
        """
        levels = self._levels
        reached = self.best._option_models.reach_probability
        regions, options = levels.regions, levels.options
        no_reward = np.zeros(len(regions.stage.reward))
        max_reach = [
            levels.plan_task(task, no_reward, IntrinsicReward(1.0, 0.0, 0.0), low_policy)
            for task, low_policy in enumerate(levels.empty_low_policy())
        ]
        states = row_indices(options.offsets)
        used = np.flatnonzero(initiation_set(options, levels.model.start)[states])
        table = pd.DataFrame(
            {
                "region": levels.names[regions.region[states[used]]],
                "state": levels.model.states[states[used]],
                "goal": levels.model.states[options.goal[used]],
                "possible": [max_reach[options.task[o]][regions.place[states[o]]] for o in used],
                "reached": reached[used],
            }
        )
        flat = plan(self.mdp, horizon=options.low_steps * options.high_steps).value
        return GoalCheck(table=table, value=self.best.value, flat_value=flat)

    def __repr__(self) -> str:
        return (
            f"<Hierarchy: {len(self.kinds):,} regions of {self.kinds.nunique():,} kinds, "
            f"{self.high_steps} goals of {self.low_steps} steps>"
        )

    def _goals(self, regions: SubMDPs, names: pd.Index, goals: Goals) -> list[Ints]:
        """Each state's goals, as places of its region."""
        states = self.mdp.states
        goal_places = [np.zeros(0, dtype=np.int64)] * len(states)
        if isinstance(goals, Mapping):
            positions_of(names, goals, "goals")
        for region, name in enumerate(names):
            members = regions.states[
                regions.region_offsets[region] : regions.region_offsets[region + 1]
            ]
            is_inside = regions.region[members] == region
            for state in members[is_inside]:
                given = (
                    goals(name_at(states, state)) if callable(goals) else (goals or {}).get(name)
                )
                if given is None:
                    goal_places[state] = np.flatnonzero(~is_inside | is_inside.all())
                    continue
                wanted = positions_of(states, arrays.names(given, "a list of goals"), "a goal")
                goal_places[state] = pd.Index(members).get_indexer(wanted)
                if not len(wanted) or (goal_places[state] < 0).any():
                    raise InputError(
                        f"state {name_at(states, state)!r} needs goals that lie in its region, or "
                        f"one step outside it, not {states[wanted].tolist()}"
                    )
        return goal_places


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class GoalCheck(Result):
    """Whether a hierarchy's goals can be reached, and what it loses against a flat policy.

    Attributes
    ----------
    table : DataFrame
        Each goal from each start or goal: the highest ``possible`` probability of ending in it,
        and the probability that the best policy has ``reached`` it.
    value : float
        What the best hierarchical policy earns in an episode.
    flat_value : float
        What the best policy of any kind earns in as many steps.
    """

    table: pd.DataFrame
    value: float
    flat_value: float

    @property
    def loss(self) -> float:
        """The flat value less the hierarchical one."""
        return max(0.0, self.flat_value - self.value)

    @property
    def ok(self) -> bool:
        """Assumption 1: every goal can be reached for sure, and the best policy does so."""
        return bool((self.table["reached"] > 1 - 1e-9).all())

    @property
    def notes(self) -> tuple[str, ...]:
        """Why the check failed, if it did."""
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

    def overview(self) -> pd.DataFrame:
        """Give the goals that may be missed.

        Returns
        -------
        DataFrame
            Those rows of ``table``; none if the check passed.
        """
        return self.table[self.table["reached"] <= 1 - 1e-9]

    def describe(self) -> str:
        """Say whether the goals passed, and what the hierarchy loses.

        Returns
        -------
        str
            Two sentences.
        """
        verdict = "Every goal is" if self.ok else "Not every goal is"
        return f"{verdict} reached for sure. The hierarchy loses {self.loss:.6g}."

    def _details(self) -> Json:
        return {
            "ok": self.ok,
            "value": self.value,
            "flat_value": self.flat_value,
            "loss": self.loss,
            "goals": goal_records(self.table),
        }


def initiation_set(options: GoalOptions, start: Any) -> Any:
    """By state: whether an option can begin there if no goal is missed."""
    return (start > 0) | (np.bincount(options.goal, minlength=len(start)) > 0)


def _spare_steps(stage: Stage, moves: int) -> int:
    """The steps to add to a path of so many moves, if moves are random.

    As many again; and more where even the surest move can go nowhere, so that all are made 999
    times in 1,000.
    """
    if len(stage.probability) == len(stage.reward):
        return 0
    pair = row_indices(stage.entry_offsets)
    state = stage.pair_states()
    leaves = np.bincount(pair, stage.probability * (stage.next_state != state[pair]))
    surest = stage.max_by_state(leaves.astype(np.float64))[state[leaves > 0]].min(initial=1)
    return max(moves, int(np.ceil(special.nbdtrik(0.999, moves, np.clip(surest, 0.1, 0.99)))))


def _build_options(
    regions: SubMDPs, goals: list[Ints], start: Any, low: int | None, high: int | None
) -> GoalOptions:
    option_offsets = offsets(list(map(len, goals)))
    place = np.concatenate(goals)
    state = row_indices(option_offsets)
    region, stage = regions.region[state], regions.stage
    goal, kind = regions.states[regions.region_offsets[region] + place], regions.kind[region]
    tasks, task = np.unique(np.c_[kind, place], axis=0, return_inverse=True)
    cluster = np.unique(np.c_[task, regions.place[state]], axis=0, return_inverse=True)[1]
    options = GoalOptions(
        offsets=option_offsets,
        goal=goal.astype(np.int32),
        task=task.astype(np.int32),
        cluster=cluster.astype(np.int32),
        kind=tasks[:, 0].astype(np.int32),
        place=tasks[:, 1].astype(np.int32),
        low_steps=0,
        high_steps=0,
    )
    if low is None:
        used = initiation_set(options, start)[state]
        links = stage.policy_matrix(np.ones(len(stage.reward))) @ stage.transition_matrix()
        ends = np.unique(
            (np.c_[regions.place[state], place] + regions.kind_offsets[kind, None])[used], axis=0
        )
        distances = [
            csgraph.dijkstra(links, indices=origin, unweighted=True)[ends[ends[:, 0] == origin, 1]]
            for origin in np.unique(ends[:, 0])
        ]
        longest = int(np.nan_to_num(np.concatenate(distances), posinf=1).max(initial=1))
        low = longest + _spare_steps(stage, longest)
    if high is None:
        links = sparse.csr_array(
            (np.ones(len(goal)), goal, option_offsets), shape=(len(start),) * 2
        )
        sources = {
            goal[option_offsets[s] : option_offsets[s + 1]].tobytes(): s
            for s in np.flatnonzero(start)
        }
        depths = (csgraph.dijkstra(links, indices=s, unweighted=True) for s in sources.values())
        high = 1 + max(int(depth[np.isfinite(depth)].max()) for depth in depths)
    low, high = arrays.whole(low, "low_steps"), arrays.whole(high, "high_steps")
    if (
        max(
            low * len(tasks) * np.diff(regions.kind_offsets).max(),
            high * len(goal),
            1000 * low * high,
        )
        > MOST_CELLS
    ):
        raise InputError("there are too many steps and goals; take fewer, or smaller regions")
    return options._replace(low_steps=low, high_steps=high)
