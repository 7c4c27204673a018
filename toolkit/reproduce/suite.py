"""Run a job and keep its result, so that a run of them all can resume.

Format 1 of a result is ``Run.to_dict()`` with ``format`` ("multiagentic reproduction"),
``version``, ``seconds``, ``date`` and ``versions``. Its figures are PNG files beside it.
"""

import datetime
import functools
import hashlib
import importlib
import json
import platform
import re
import sys
import time
from collections.abc import Sequence
from importlib import metadata
from pathlib import Path
from typing import Any

import multiagentic
from multiagentic.reproduce.claims import Claim, Run, digest
from multiagentic.reproduce.report import write_report
from multiagentic.saving import JsonFormat

FORMAT = JsonFormat("reproduction", 1)


def perform_all(
    runs: Sequence[Run], report: Path, *, restart: bool
) -> tuple[list[dict[str, Any]], dict[str, Exception]]:
    """The results, and each job that failed, which stops no other. The report grows job by job."""
    saved = {run.job: earlier(run) for run in runs}
    results = dict.fromkeys(saved) if restart else saved
    faults: dict[str, Exception] = {}
    for place, run in enumerate(runs, 1):
        if sys.stderr.isatty():
            kept = ": kept from an earlier run" if results[run.job] else ""
            print(f"[{place}/{len(runs)}] {run.job}{kept}", file=sys.stderr)
        try:
            results[run.job] = results[run.job] or perform(run)
        except Exception as error:
            faults[run.job] = error
        missing = {j: str(faults.get(j, "not yet run")) for j, one in results.items() if not one}
        write_report(report, finished := list(filter(None, results.values())), missing)
    return finished, faults


def perform(run: Run) -> dict[str, Any]:
    _read(run)  # a later release's result is not overwritten
    start, installed = time.perf_counter(), versions()
    importlib.import_module(f"multiagentic.reproduce.{run.job}").reproduce(run)
    result = run.to_dict() | {
        "seconds": round(time.perf_counter() - start, 1),
        "date": datetime.date.today().isoformat(),
        "versions": installed,
    }
    FORMAT.save(_path(run), result)
    return result


def earlier(run: Run) -> dict[str, Any] | None:
    """The saved result, if it is whole and has the same settings, data, code and libraries."""
    saved = _read(run)
    try:
        result = {name: saved[name] for name in (*run.to_dict(), "seconds", "date", "versions")}
        claims = [Claim(**claim) for claim in result["claims"]]
        figures = [run.out / Path(name).name for name in result["figures"]]
        data = {name: (path := run.locate(name)) and digest(path) for name in result["data"]}
    except (KeyError, TypeError):
        return None
    now = {"job": run.job, "full": run.full, "seed": run.seed, "data": data, "versions": versions()}
    if not claims or not all(map(Path.is_file, figures)) or result != result | now:
        return None
    return result | {"figures": list(map(str, figures))}


@functools.cache
def versions() -> dict[str, str]:
    """Two commits can share a version number, so ours ends in a digest of the source."""
    homes = (multiagentic, multiagentic.models, multiagentic.solvers)
    files = {path for home in homes for path in Path(home.__path__[0]).rglob("*.py")}
    source = hashlib.sha256("".join(sorted(map(digest, files))).encode()).hexdigest()
    needed = [line for line in metadata.requires("multiagentic") or () if "extra ==" not in line]
    names = [re.split(r"[^\w-]", line)[0] for line in needed]
    return {
        "multiagentic": f"{multiagentic.__version__}+{source[:10]}",
        "Python": platform.python_version(),
    } | {name: metadata.version(name) for name in names}


def _path(run: Run) -> Path:
    return run.out / f"{run.job}{run.tag}.json"


def _read(run: Run) -> Any:
    """A result that is absent or damaged reads as empty, since a new run replaces it."""
    try:
        saved = json.loads(_path(run).read_bytes())
    except (FileNotFoundError, ValueError):
        return {}
    FORMAT.require(saved, _path(run))
    return saved
