"""What the experiments so far show of each edge."""

import re
from collections import Counter
from collections.abc import Hashable
from dataclasses import dataclass
from typing import Any

import networkx as nx
import numpy as np
import pandas as pd

from multiagentic.discovery.design import Design
from multiagentic.discovery.evidence import CONTROL
from multiagentic.discovery.progress import Progress
from multiagentic.discovery.verdicts import CONFLICT, OPEN, SPURIOUS
from multiagentic.models import PartialGraph
from multiagentic.models.causal import graphs
from multiagentic.models.causal.graphs import Edge
from multiagentic.models.causal.partial import ContradictionError
from multiagentic.solvers.arrays import Floats, Ints

_DOT = {
    OPEN: "dir=none, color=grey",
    CONFLICT: "dir=both, color=red",
    SPURIOUS: "dir=none, color=grey, style=dotted",
    "implied": "style=dashed",
}


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Orientation:
    """What the experiments show of each edge. ``edges`` are the arrows, as (cause, effect).

    ``table`` has a row for each edge, from ``first`` to ``second`` if it is an arrow. The
    ``status`` is ``tested``, ``implied``, ``given``, ``open``, ``conflict`` or ``spurious``.
    ``forward`` and ``backward`` are the most evidence so far for each direction, as the natural
    logarithm of an e-value; a test ends at ``threshold``. ``next`` is as from ``Experiment.ask``.
    """

    edges: list[Edge]
    table: pd.DataFrame
    threshold: float
    next: dict[Hashable, int]
    notes: tuple[str, ...]
    _design: Design
    _rows: tuple[Floats, Ints]

    @property
    def undecided(self) -> list[Edge]:
        """The edges that have no direction, because they are open or in conflict."""
        return self._having(OPEN, CONFLICT)

    @property
    def conflicts(self) -> list[Edge]:
        """The edges whose evidence contradicts itself, the start or other arrows."""
        return self._having(CONFLICT)

    @property
    def guarantee(self) -> str:
        """What is promised, with its assumptions."""
        design, settings = self._design, self._design.settings
        start = "an essential graph" if design.graph.essential else "a skeleton"
        start += " with arrows" * bool(design.graph.directed)
        needs = [
            "rows are independent",
            "the means and sigmas are right"
            if design.has_scale
            else "controls were taken under the same conditions",
            *[f"each cause moves its effect by at least {design.effect:g}"] * bool(design.effect),
            "no intervention has an off-target effect",
            "the true graph is acyclic",
            "any arrows given are right" if settings.robust else f"the start, {start}, is right",
        ]
        when = (
            "In one look at a size fixed beforehand"
            if settings.fixed_time
            else "However often you look"
        )
        return (
            f"{when}, the chance of any wrong verdict is at most {settings.alpha:g}, provided that "
            f"{', '.join(needs[:-1])}, and {needs[-1]}."
            + " An arrow's effect may be indirect."
            * settings.robust
        )

    def to_networkx(self) -> Any:
        """An ``nx.DiGraph`` with a ``status`` on each edge. An unsettled edge goes both ways."""
        graph = nx.DiGraph()
        graph.add_nodes_from(self._design.graph.nodes)
        for a, b, status in self._statuses():
            ways = (
                [(a, b), (b, a)] if status in (OPEN, CONFLICT) else [(a, b)] * (status != SPURIOUS)
            )
            graph.add_edges_from(ways, status=status)
        return graph

    def to_pgmpy(self) -> Any:
        """A pgmpy ``PDAG``, with the open and conflicting edges undirected."""
        from pgmpy.base import PDAG

        graph = PDAG(self.edges, self.undecided)
        graph.add_nodes_from(self._design.graph.nodes)
        return graph

    def to_dag(self, *, guess: bool = False) -> Any:
        """An ``nx.DiGraph``. An undecided edge is an error or, with ``guess``, goes either way."""
        graphs.require_directed(
            [] if guess else self.undecided,
            "Run more experiments, state a direction by known=, or let to_dag(guess=True) pick one",
        )
        try:
            return self._partial(self._design.graph.essential).to_dag()
        except ContradictionError:
            return self._partial(False).to_dag()

    def to_dot(self) -> str:
        """Text for Graphviz."""
        nodes = {node: f"n{k}" for k, node in enumerate(self._design.graph.nodes)}
        labels = (re.sub(r'(["\\])', r"\\\1", str(node)).replace("&", "&amp;") for node in nodes)
        lines = [f'{n} [label="{label}"]' for n, label in zip(nodes.values(), labels, strict=True)]
        lines += [f"{nodes[a]} -> {nodes[b]} [{_DOT.get(s, '')}]" for a, b, s in self._statuses()]
        return "digraph {\n" + "".join(f"  {line};\n" for line in lines) + "}\n"

    def plot(self) -> Any:
        """The graph, and the evidence as the rows came in."""
        from multiagentic.discovery.pictures import plot

        return plot(self._design, self._statuses(), *self._rows)

    def to_dict(self) -> dict[str, Any]:
        """The arrows, the table and the next experiment, for JSON."""
        plan = [{"target": u if u is None else str(u), "rows": n} for u, n in self.next.items()]
        ends = {name: self.table[name].map(str) for name in ("first", "second")}
        return {
            "edges": [[str(a), str(b)] for a, b in self.edges],
            "table": self.table.assign(**ends).to_dict("records"),
            "threshold": self.threshold,
            "next": plan,
            "guarantee": self.guarantee,
            "notes": list(self.notes),
        }

    def __repr__(self) -> str:
        table = self._shown().to_string(index=False, max_rows=40)
        return "\n".join([table, self._meaning(), self.guarantee, *self.notes])

    def _shown(self) -> pd.DataFrame:
        marks = {OPEN: "—", CONFLICT: "↔", SPURIOUS: "×"}
        edges = [f"{a} {marks.get(status, '→')} {b}" for a, b, status in self._statuses()]
        table = self.table.drop(columns=["first", "second", *["why"] * (not self.conflicts)])
        table.insert(0, "edge", edges)
        return table.round(1).rename(columns={"forward": "for →", "backward": "for ←"})

    def _edge_table(self) -> pd.DataFrame:
        """As ``files`` reads a partly oriented graph."""
        table = self.table[self.table["status"] != SPURIOUS].copy()
        table.insert(2, "directed", np.where(table["status"].isin([OPEN, CONFLICT]), "no", "yes"))
        return table

    def _meaning(self) -> str:
        tally = ", ".join(f"{n} {status}" for status, n in Counter(self.table["status"]).items())
        steps = [f"{n} {'as controls' if u is None else f'on {u}'}" for u, n in self.next.items()]
        advice = f"Of the next {sum(self.next.values())} rows, take {', '.join(steps)}."
        ended = "No open edge has an end that can be acted on." if self._having(OPEN) else ""
        return (
            f"After {len(self._rows[1]):,} rows, the edges are: {tally}. A test ends when the "
            f"logarithm of its evidence reaches {self.threshold:.2f}. {advice if steps else ended}"
        ).strip()

    def _statuses(self) -> list[tuple[Hashable, Hashable, str]]:
        return list(self.table[["first", "second", "status"]].itertuples(index=False, name=None))

    def _having(self, *statuses: str) -> list[Edge]:
        return [(a, b) for a, b, status in self._statuses() if status in statuses]

    def _partial(self, essential: bool) -> PartialGraph:
        nodes = self._design.graph.nodes
        return PartialGraph(self.edges, self.undecided, essential=essential, nodes=nodes)


def conclude(
    progress: Progress, told: tuple[Floats, Ints], plan: dict[Hashable, int], notes: list[str]
) -> Orientation:
    design, against, rows = progress.design, progress.against().reshape(-1, 2), []
    for edge, pair, (status, arrow, why) in zip(
        design.edges, against, progress.verdicts(), strict=True
    ):
        backward, forward = (pair if arrow in (None, edge) else pair[::-1]) + 0.0
        rows.append((*(arrow or edge), status, forward, backward, why))
    names = ["first", "second", "status", "forward", "backward", "why"]
    table = pd.DataFrame(rows, columns=names, dtype=object).astype(dict.fromkeys(names[3:5], float))
    if count := int((table["status"] == CONFLICT).sum()):
        notes.append(
            f"The evidence conflicts on {count} edge{'s' * (count > 1)}, so an assumption is "
            "likely false, and the other arrows are in doubt too."
        )
    ends = np.unique(design.acted[np.repeat(table["status"].to_numpy() == OPEN, 2)])
    waiting = (progress.counts[ends] - progress.counts[CONTROL]).clip(0)
    if not design.has_scale and waiting.any():
        notes.append(
            f"{waiting.sum():,} rows have no control to be paired with; {waiting.max():,} more "
            "controls would put them to use."
        )
    return Orientation(
        edges=[arrow for _, arrow, _ in progress.verdicts() if arrow],
        table=table,
        next=plan,
        threshold=design.threshold,
        notes=tuple(notes),
        _design=design,
        _rows=told,
    )
