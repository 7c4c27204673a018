"""One node's generalized linear model: its terms, their priors, and where their draws are kept.

A predictor is the node's own baseline, plus a level, plus a weight times each centred parent or
indicator of a parent's level, plus any splines and products. With groups, the level and the weights
also have a normal deviation in each group.
"""

import itertools
from collections.abc import Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from multiagentic.models.causal.splines import BASIS_SIZE, Spline
from multiagentic.models.causal.variables import NodeVariable
from multiagentic.solvers.arrays import Bools, Floats, Ints

DIMS = {
    "node_level": ("node",),
    "link_level": ("predictor",),
    "edge_weight": ("edge",),
    "edge_bend": ("curve", "bend"),
    "interaction": ("product",),
    "noise_sd": ("node",),
    "dispersion": ("counted",),
    "cutpoint_gap": ("inner_level",),
    "group_sd": ("varying",),
    "group_deviation": ("deviation",),
    "noise_correlation": ("hidden",),
}
POSITIVE = ("noise_sd", "dispersion", "cutpoint_gap", "group_sd")
_MOST_VARYING = 600  # deviations in one mechanism, past which only its level varies


class ParameterTable:
    """All of a model's parameters as one vector, in which each has a slot."""

    def __init__(self) -> None:
        self.labels: list[str] = []
        self.scales: list[float] = []
        self._ranked: dict[str, list[tuple[int, int]]] = {name: [] for name in DIMS}

    def add(self, name: str, label: str, scale: float, rank: int = 0) -> int:
        """``scale`` is the default prior's, and ``rank`` orders the entries of one name."""
        slot = len(self.labels)
        self.labels.append(label)
        self.scales.append(scale)
        self._ranked[name].append((rank, slot))
        return slot

    @property
    def slots(self) -> dict[str, Ints]:
        """The slots of each named variable, in its shape."""
        found = {k: np.array(sorted(ranked))[:, 1] for k, ranked in self._ranked.items() if ranked}
        if "edge_bend" in found:
            found["edge_bend"] = found["edge_bend"].reshape(-1, BASIS_SIZE)
        return found

    @property
    def coords(self) -> dict[str, Any]:
        found: dict[str, Any] = {}
        for name, slots in self.slots.items():
            found[DIMS[name][0]] = [self.labels[k] for k in slots.reshape(len(slots), -1)[:, 0]]
        return found | {"bend": np.arange(BASIS_SIZE)} if "curve" in found else found


@dataclass(frozen=True, eq=False)
class LinearTerm:
    """A centred parent or, with a ``level``, the centred indicator of that level."""

    parent: Hashable
    label: str
    level: float | None
    centre: float
    spread: float

    def __call__(self, state: Mapping[Any, Any]) -> Any:
        values = state[self.parent]
        if self.level is not None:  # == would compare PyTensor's variables, not their values
            values = (values >= self.level) & (values <= self.level)
        return values - np.float64(self.centre)


def linear_terms(variable: NodeVariable, observed: Floats) -> list[LinearTerm]:
    """How a node enters its effects' mechanisms."""
    node = variable.node
    if not variable.has_indicators:
        label = f"{node}[{variable.levels[1]}]" if variable.is_text else str(node)
        return [LinearTerm(node, label, None, observed.mean(), observed.std())]
    terms = []
    for label, level in zip(variable.levels[1:], variable.family.levels[1:], strict=True):
        share = np.mean(observed == level)
        # A rare level's prior is no wider than a common one's.
        terms.append(LinearTerm(node, f"{node}[{label}]", level, share, 0.5))
    return terms


class Mechanism:
    """``rows`` are those that it is fitted to. The slots' first axis is the predictor."""

    def __init__(
        self,
        variable: NodeVariable,
        observed: Floats,
        rows: Bools,
        terms: Sequence[LinearTerm],
        splines: Mapping[Hashable, Spline],
        pairs: Iterable[tuple[Hashable, Hashable]],
    ) -> None:
        self.variable = variable
        self.node = variable.node
        self.family = variable.family
        self.rows = rows
        self.terms = terms
        self.splines = splines
        interacting = set(map(frozenset, pairs))
        self.products = [
            (a, b)
            for a, b in itertools.combinations(terms if interacting else (), 2)
            if frozenset((a.parent, b.parent)) in interacting
        ]
        self.baseline = self.family.baseline(self.family.codes(observed))
        self.unit = float(observed.std()) if self.is_normal else 1.0
        self.width = 1 + len(terms) + BASIS_SIZE * len(splines) + len(self.products)
        self.varying: list[int] = []  # the columns whose coefficients differ between groups
        self.has_fixed_slopes = False
        self.group_sd_slots: Ints = np.zeros((self.family.predictor_count, 0), dtype=np.int64)
        self.deviation_slots: Ints = np.zeros((*self.group_sd_slots.shape, 0), dtype=np.int64)

    @property
    def is_normal(self) -> bool:
        return self.variable.kind == "normal"

    def register(self, table: ParameterTable, edge_ranks: Mapping[Any, int]) -> None:
        """Give each coefficient, and each of the family's own parameters, its slot and prior."""
        variable = self.variable
        targets = [str(self.node)]
        if variable.kind == "categorical":
            targets = [f"{self.node}[{level}]" for level in variable.levels[1:]]
        product_scale = self.unit * min(1, 2 / np.sqrt(len(self.products) or 1))
        slots = []
        for target in targets:
            level = "node_level" if self.is_normal else "link_level"
            entries = [(level, target, 2.5 * self.unit, 0)]
            for term in self.terms:
                scale = 2.5 * self.unit / term.spread
                rank = edge_ranks[term.parent, self.node]
                entries.append(("edge_weight", f"{term.label} → {target}", scale, rank))
            for parent in self.splines:
                rank = edge_ranks[parent, self.node]
                entries += [("edge_bend", f"{parent} → {target}", self.unit / 2, rank)] * BASIS_SIZE
            for a, b in self.products:
                scale = product_scale / a.spread / b.spread
                entries.append(("interaction", f"{a.label} × {b.label} → {target}", scale, 0))
            slots.append([table.add(*entry) for entry in entries])
        self.coefficient_slots = np.array(slots)
        labels = [str(self.node)]
        if variable.kind in ("ordered", "binary", "categorical"):
            inner = variable.levels[1 : 1 + self.family.extra_count]
            labels = [f"{self.node}[{level}]" for level in inner]
        scale = self.family.extra_scale * self.unit
        self.extra_slots = np.array(
            [table.add(self.family.extra_name, label, scale) for label in labels], dtype=np.int64
        )

    def pool(
        self, table: ParameterTable, state: Mapping[Any, Floats], groups: Ints, names: Sequence[Any]
    ) -> None:
        """Let the level vary between groups, and each weight whose term varies within one."""
        codes = groups[self.rows]
        self.varying = [0]
        for column, term in enumerate(self.terms, 1):
            values = term(state)[self.rows]
            some_value = np.zeros(len(names))
            some_value[codes] = values
            if (values != some_value[codes]).any():
                self.varying.append(column)
        count = len(self.varying) * len(names) * self.family.predictor_count
        if count > _MOST_VARYING and len(self.varying) > 1:
            self.varying = [0]
            self.has_fixed_slopes = True
        pooled = self.coefficient_slots[:, self.varying]
        sds, deviations = [], []
        for slot in pooled.ravel():
            label, scale = table.labels[slot], 0.4 * table.scales[slot]
            sds.append(table.add("group_sd", label, scale))
            deviations += [table.add("group_deviation", f"{label} in {n}", scale) for n in names]
        self.group_sd_slots = np.reshape(sds, pooled.shape)
        self.deviation_slots = np.reshape(deviations, (*pooled.shape, len(names)))

    def columns(self, state: Mapping[Any, Floats], rows: int) -> list[Floats]:
        """The design. A parent that has a row for each draw gives columns that do too."""
        found = [np.ones(rows), *(term(state) for term in self.terms)]
        for parent, spline in self.splines.items():
            values = state[parent]
            found += list(spline.basis(values.ravel()).T.reshape(BASIS_SIZE, *values.shape))
        return found + [a(state) * b(state) for a, b in self.products]

    def predictors(
        self, draws: Floats, columns: Sequence[Floats], deviations: Floats | None = None
    ) -> Floats:
        """With the axes (draw, predictor, row). ``deviations`` has (draw, predictor, term, row)."""
        coefficients = draws[:, self.coefficient_slots]
        shared = [k for k, column in enumerate(columns) if column.ndim == 1]
        flat = coefficients[:, :, shared].reshape(-1, len(shared))
        eta: Floats = flat @ np.array([columns[k] for k in shared])
        eta = eta.reshape(*coefficients.shape[:2], -1)
        eta += self.baseline[:, None]
        for k, column in enumerate(columns):
            if column.ndim > 1:
                eta += coefficients[:, :, k, None] * column[:, None]
        for position, k in enumerate(self.varying if deviations is not None else ()):
            assert deviations is not None
            eta += deviations[:, :, position] * columns[k][..., None, :]
        return eta

    def deviations(self, draws: Floats, groups: Ints) -> Floats | None:
        """Those of each row's own group."""
        return draws[:, self.deviation_slots][..., groups] if self.varying else None

    def extra(self, draws: Floats) -> Floats:
        return draws[:, self.extra_slots, None]

    def predictor(self, position: int, coefficients: Any, parents: Mapping[Any, Any]) -> Any:
        """One predictor at one vector of coefficients, for arrays or PyTensor variables."""
        total = self.baseline[position] + coefficients[0]
        for k, term in enumerate(self.terms, 1):
            total = total + coefficients[k] * term(parents)
        start = 1 + len(self.terms)
        for parent, spline in self.splines.items():
            total = total + spline.curve(parents[parent], coefficients[start : start + BASIS_SIZE])
            start += BASIS_SIZE
        for k, (a, b) in enumerate(self.products, start):
            total = total + coefficients[k] * a(parents) * b(parents)
        return total
