"""Orienting a graph by ask and tell, or from a whole table.

The record's ids are the nodes. Its ``state`` has the starting ``graph``, the ``settings``, which
columns hold ``numbers``, how many rows were ``unused``, and each other row's ``values`` and
``targets``: a node's position, or -1 for a control. ``files`` may have, for each path that the
command has read, the number of rows and their digest.
"""

import dataclasses
import os
import warnings
from collections.abc import Hashable
from typing import Any, Self

import numpy as np
import pandas as pd

from multiagentic import records
from multiagentic.discovery import reading
from multiagentic.discovery.design import Design, Settings, by_node
from multiagentic.discovery.known_scale import KnownScale
from multiagentic.discovery.progress import Progress
from multiagentic.discovery.result import Orientation, conclude
from multiagentic.discovery.start import start_of
from multiagentic.discovery.two_sample import TwoSample
from multiagentic.models import PartialGraph
from multiagentic.solvers import InputError, ResultWarning, arrays
from multiagentic.solvers.arrays import Floats, Ints

JOB = "orient"
_MOST_SAVED = 3 * 10**7  # each takes about 100 bytes of memory on its way to JSON


class Experiment:
    """Ask what to run, tell what came back, save, and resume. The arguments are ``orient``'s.

    Examples
    --------
    >>> from multiagentic.models import LinearSCM
    >>> world, lab = LinearSCM({("rain", "mud"): 1}), Experiment([("mud", "rain")])
    >>> rng = np.random.default_rng(0)
    >>> while plan := lab.ask(rows=30):
    ...     for node, count in plan.items():
    ...         batch = world.simulate(count, shift=node and {node: 1}, rng=rng)
    ...         lab.tell(batch.assign(target=node))
    >>> lab.edges
    [('rain', 'mud')]
    """

    def __init__(
        self,
        skeleton: Any,
        *,
        alpha: float = 0.05,
        known: Any = (),
        effect: float | None = None,
        sigma: Any = None,
        means: Any = None,
        robust: bool = False,
        trees: int = 0,
        fixed_time: bool = False,
        costs: Any = None,
    ) -> None:
        graph = start_of(skeleton).given(known)
        settings = Settings(
            alpha=alpha,
            effect=effect,
            robust=bool(robust),
            fixed_time=bool(fixed_time),
            trees=arrays.whole(trees, "trees", least=0),
            sigma=None if sigma is None else by_node(sigma, graph, "sigma", 1).tolist(),
            means=by_node(means, graph, "means", 0).tolist(),
            costs=by_node(costs, graph, "costs", 1).tolist(),
        )
        self._begin(Design(graph, settings))

    @classmethod
    def load(cls, path: str | os.PathLike[str]) -> Self:
        """Resume from a file that `save` wrote."""
        lab = cls.__new__(cls)
        with records.opened(path, JOB) as (record, state):
            nodes, graph, settings = record.ids, state["graph"], state["settings"]
            parts = (
                [[nodes[k] for k in record.positions(edge)] for edge in graph[name]]
                for name in ("directed", "undirected")
            )
            start = start_of(PartialGraph(*parts, essential=graph["essential"], nodes=nodes))
            sigma = nodes if settings["sigma"] is None else settings["sigma"]
            if {*map(len, (sigma, settings["means"], settings["costs"]))} != {len(nodes)}:
                raise ValueError("its settings are not one for each node")
            costs = [np.inf if cost is None else cost for cost in settings["costs"]]
            lab._begin(Design(start, Settings(**settings | {"costs": costs})))
            record.positions([target for target in state["targets"] if target != -1])
            targets, values = np.array(state["targets"], np.int64), np.array(state["values"], float)
            if values.size != len(targets) * len(nodes) or np.isinf(values).any():
                raise ValueError("its rows lack a value, or have an infinity")
            lab._add(values.reshape(len(targets), len(nodes)), targets)
            lab._numbers = dict(state["numbers"])
            lab._unused = arrays.whole(state["unused"], "unused", least=0)
            record.positions(list(lab._numbers))
            flags = [graph["essential"], settings["robust"], settings["fixed_time"]]
            if {*map(type, [*flags, *lab._numbers.values()])} != {bool}:
                raise ValueError("a setting is neither true nor false")
            lab._files = {k: (int(n), str(d)) for k, (n, d) in state.get("files", {}).items()}
        return lab

    @property
    def edges(self) -> list[tuple[Hashable, Hashable]]:
        """The arrows so far."""
        return [arrow for _, arrow, _ in self._progress.verdicts() if arrow]

    def ask(self, *, rows: int = 20) -> dict[Hashable, int]:
        """How many of the next ``rows`` to take on each node, and under ``None`` as controls.

        It is empty once no edge is open, or no open edge has an end that can be acted on.
        """
        return self._progress.plan(rows)

    def tell(self, data: pd.DataFrame, *, target: Hashable = "target") -> None:
        """New rows, in the order in which they were taken. Rows told twice count twice."""
        self._add(*self._read(data, target))

    def result(self, *, rows: int = 20) -> Orientation:
        """The verdicts so far, with a plan for the next ``rows``."""
        unused = (
            f"{self._unused:,} rows act on several nodes, or outside the graph, and are unused."
        )
        notes = [*self._progress.evidence.doubts(*self._rows), *[unused] * bool(self._unused)]
        return conclude(self._progress, self._rows, self.ask(rows=rows), notes)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Everything, the rows included, in one JSON file."""
        record = records.Record(self._design.graph.nodes)
        if record.ids != self._design.graph.nodes:
            raise InputError("only nodes named by text or whole numbers can be saved")
        values, targets = self._rows
        if values.size > _MOST_SAVED:
            raise InputError(
                f"a record can hold {_MOST_SAVED:,} values, not {values.size:,}; keep the rows in "
                "a table of your own, and orient that"
            )
        state = self._terms() | {"numbers": list(self._numbers.items()), "unused": self._unused}
        state |= {
            "files": self._files,
            "targets": targets.tolist(),
            "values": pd.DataFrame(values).to_numpy(object, na_value=None).tolist(),
        }
        record.save(path, JOB, state)

    def __repr__(self) -> str:
        return f"<Experiment: {self._size:,} rows, {len(self.edges)} arrows>"

    @property
    def _rows(self) -> tuple[Floats, Ints]:
        return self._values[: self._size], self._targets[: self._size]

    def _terms(self) -> dict[str, Any]:
        """The graph and settings in plain numbers."""
        graph, place = self._design.graph, self._design.place
        parts = {"directed": graph.directed, "undirected": graph.undirected}
        numbered = {name: [[place[a], place[b]] for a, b in parts[name]] for name in parts}
        settings = dataclasses.asdict(self._design.settings)
        settings["costs"] = [None if cost == np.inf else cost for cost in settings["costs"]]
        return {"graph": numbered | {"essential": graph.essential}, "settings": settings}

    def _begin(self, design: Design) -> None:
        self._design, self._size, self._unused, self._numbers = design, 0, 0, dict[int, bool]()
        self._values, self._targets = np.empty((0, len(design.place))), np.empty(0, dtype=np.int64)
        self._files: dict[str, tuple[int, str]] = {}
        self._progress = Progress((KnownScale if design.has_scale else TwoSample)(design))

    def _read(self, data: pd.DataFrame, target: Hashable) -> tuple[Floats, Ints]:
        targets, numbers = reading.targets_of(data, target, self._design.place), dict(self._numbers)
        values, self._numbers = reading.values_of(data, self._design, numbers), numbers
        return values, targets

    def _add(self, values: Floats, targets: Ints) -> None:
        """The arrays may be large, so they are kept and changed, not copied."""
        if (is_unused := targets == reading.UNUSABLE).any():
            self._unused += int(is_unused.sum())
            values, targets = (
                reading.packed(values, np.flatnonzero(~is_unused)),
                targets[~is_unused],
            )
        first, self._size = self._size, self._size + len(targets)
        if not first:
            self._values, self._targets = values, targets
        else:
            if self._size > len(self._targets):
                room = self._size + first
                grown = np.empty((room, values.shape[1])), np.empty(room, dtype=np.int64)
                grown[0][:first], grown[1][:first] = self._values[:first], self._targets[:first]
                self._values, self._targets = grown
            self._values[first : self._size], self._targets[first : self._size] = values, targets
        self._progress.add(*self._rows, first)


def orient(
    data: pd.DataFrame,
    skeleton: Any,
    *,
    target: Hashable = "target",
    alpha: float = 0.05,
    known: Any = (),
    effect: float | None = None,
    sigma: Any = None,
    means: Any = None,
    robust: bool = False,
    trees: int = 0,
    fixed_time: bool = False,
    costs: Any = None,
) -> Orientation:
    """Orient edges from experiments. The chance that any arrow is ever wrong is at most ``alpha``.

    Parameters
    ----------
    data
        A column for each node, and ``target``, which names the node acted on and is empty for
        controls. Rows are in the order in which they were taken.
    skeleton, known
        Pairs of nodes, or a ``PartialGraph`` such as an essential graph; and arrows that are known.
    effect
        The least that acting on a cause moves its effect. With it, the lack of a change is evidence
        too. Without ``sigma`` it is the chance that a row exceeds its control, less the reverse.
    sigma, means
        Each node's sub-Gaussian scale and its mean (0 by default), known beforehand. They choose
        the paper's test, which needs no controls, over the two-sample one.
    robust
        Allow for edges that do not exist, and report them as spurious.
    trees
        Add the evidence on the arrows that each arrow implies, in up to so many cases.
    fixed_time
        Use the z-test, which holds only for one look at a size chosen beforehand.
    costs
        The price of a row on each node, for the next experiment; ``inf`` rules a node out.
    """
    lab = Experiment(
        skeleton,
        alpha=alpha,
        known=known,
        effect=effect,
        sigma=sigma,
        means=means,
        robust=robust,
        trees=trees,
        fixed_time=fixed_time,
        costs=costs,
    )
    lab.tell(data, target=target)
    for note in (result := lab.result()).notes:
        warnings.warn(note, ResultWarning, stacklevel=2)
    return result
