"""A causal fit as a netCDF file, which holds only arrays and JSON.

Version 1 has the attributes ``format``, ``version`` and ``model``, which is JSON and names nodes
by position. The group ``posterior``, with ``sample_stats`` after NUTS, is as ArviZ writes it.
``constant_data`` has the table: ``values`` and ``is_intervened`` by node and row, and ``groups``.
The terms and priors are worked out from these again, so a change to those needs a new version.
"""

import dataclasses
import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from multiagentic.models.arviz_data import arviz_data
from multiagentic.models.causal import graphs
from multiagentic.models.causal.regimes import RegimeTest
from multiagentic.models.causal.regressions import ModelSpecification, NodeRegressions
from multiagentic.models.causal.variables import NodeVariable
from multiagentic.saving import JsonFormat, replacing
from multiagentic.solvers import InputError
from multiagentic.solvers.aliases import FilePath

_FORMAT = JsonFormat("causal fit", 1)


def write_fit(fit: Mapping[str, Any], path: FilePath) -> None:
    """``fit`` has the fields of an ``SCMFit``."""
    import xarray

    regressions = fit["_regressions"]
    table = {
        "values": (("column", "row"), regressions.values),
        "is_intervened": (("column", "row"), regressions.is_intervened.astype(np.int8)),
        "groups": ("row", regressions.groups),
    }
    attributes = {
        "format": f"multiagentic {_FORMAT.kind}",
        "version": _FORMAT.version,
        "model": json.dumps(_description(fit), default=_plain_name),
    }
    groups: dict[str, Any] = {
        "/": xarray.Dataset(attrs=attributes),
        "constant_data": xarray.Dataset(table),
    }
    groups |= {
        name: fit["data"][name] for name in ("posterior", "sample_stats") if name in fit["data"]
    }
    with replacing(path) as draft:
        xarray.DataTree.from_dict(groups).to_netcdf(draft, engine="h5netcdf")


def read_fit(path: FilePath) -> dict[str, Any]:
    """The fields of the ``SCMFit`` that was saved."""
    import xarray

    if not Path(path).is_file():
        raise InputError(f"{path}: there is no such file")
    try:
        with xarray.open_datatree(Path(path), engine="h5netcdf") as tree:
            _FORMAT.require(dict(tree.attrs), path)
            groups = {name: child.to_dataset().load() for name, child in tree.children.items()}
            return _rebuild(json.loads(tree.attrs["model"]), groups)
    except InputError:
        raise
    except (OSError, LookupError, TypeError, ValueError) as error:
        raise InputError(f"{path} is not a saved causal fit, or is damaged: {error}") from None


def _description(fit: Mapping[str, Any]) -> dict[str, Any]:
    regressions = fit["_regressions"]
    specification = regressions.specification
    position = regressions.position
    variables = [specification.variables[node] for node in regressions.nodes]
    return {
        "nodes": [{"name": v.node, "family": v.kind, "levels": v.levels} for v in variables],
        "edges": [[position[node] for node in edge] for edge in specification.graph.edges],
        "defaulted": [position[node] for node in specification.defaulted],
        "smooth": [position[node] for node in specification.smooth],
        "interactions": [[position[node] for node in one] for one in specification.interactions],
        "hidden": [[position[node] for node in pair] for pair in specification.hidden],
        "group_column": specification.group_column,
        "group_names": specification.group_names,
        "changes": [
            dataclasses.asdict(test)
            | {"node": position[test.node], "intervened": position.get(test.intervened)}
            for test in fit["_changes"]
        ],
        "reward": fit["reward"],
        "replaced_priors": list(fit["_priors"]),
        "notes": fit["_notes"],
        "seed": fit["_seed"],
        "has_node_log_likelihoods": fit["_has_node_log_likelihoods"],
    }


def _rebuild(saved: dict[str, Any], groups: dict[str, Any]) -> dict[str, Any]:
    from multiagentic.incentives import inference_data

    nodes = [_hashable(entry["name"]) for entry in saved["nodes"]]

    def named(key: str) -> list[Any]:
        return [tuple(nodes[k] for k in positions) for positions in saved[key]]

    specification = ModelSpecification(
        graph=graphs.dag(named("edges"), nodes),
        variables={
            node: NodeVariable(node, entry["family"], tuple(entry["levels"]))
            for node, entry in zip(nodes, saved["nodes"], strict=True)
        },
        defaulted=[nodes[k] for k in saved["defaulted"]],
        smooth=[nodes[k] for k in saved["smooth"]],
        interactions=named("interactions"),
        hidden=named("hidden"),
        group_column=_hashable(saved["group_column"]),
        group_names=saved["group_names"],
    )
    table = groups.pop("constant_data")
    regressions = NodeRegressions(
        specification,
        table["values"].values,
        table["is_intervened"].values.astype(bool),
        table["groups"].values,
    )
    changes = tuple(
        RegimeTest(
            nodes[entry["node"]],
            None if entry["intervened"] is None else nodes[entry["intervened"]],
            entry["rows"],
            entry["p_value"],
            _hashable(entry["weights"]),
        )
        for entry in saved["changes"]
    )
    for test in changes:
        if test.weights:
            regressions.restrict(test.node, test.intervened)
    by_node = saved["has_node_log_likelihoods"]
    groups["log_likelihood"] = inference_data.log_likelihood_group(
        regressions, groups["posterior"], by_node
    )
    return {
        "data": arviz_data(**groups),
        "reward": _hashable(saved["reward"]),
        "_regressions": regressions,
        "_priors": dict.fromkeys(saved["replaced_priors"]),
        "_changes": changes,
        "_notes": tuple(saved["notes"]),
        "_seed": saved["seed"],
        "_has_node_log_likelihoods": by_node,
    }


def _plain_name(name: Any) -> Any:
    if isinstance(name, np.number | np.bool_):
        return name.item()
    raise InputError(f"to be saved, a name must be text, a number or a tuple, unlike {name!r}")


def _hashable(value: Any) -> Any:
    """JSON gives a tuple back as a list."""
    return tuple(map(_hashable, value)) if isinstance(value, list) else value
