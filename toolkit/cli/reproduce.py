"""``multiagentic reproduce``."""

import sys
from pathlib import Path
from typing import Annotated, Any

import typer

import multiagentic as ma
from multiagentic.cli import options, output
from multiagentic.cli.options import flag
from multiagentic.reproduce import PAPERS

Job = Annotated[
    str | None,
    typer.Argument(metavar="[JOB]", help=f"One of {', '.join(PAPERS)}.", show_default=False),
]
Folder = Annotated[Path, typer.Option(metavar="DIR", help="A folder for the report and results.")]


def reproduce(
    job: Job = None,
    full: Annotated[bool, flag("Run at the papers' size.", "--full")] = False,
    data: Annotated[Path | None, flag("A folder with the real data sets.", metavar="DIR")] = None,
    restart: Annotated[bool, flag("Rerun the jobs that have finished.", "--restart")] = False,
    out: Folder = Path("out"),
    seed: options.Seed = 0,
    jobs: options.Jobs = -1,
    cluster: options.Cluster = None,
    json: options.Json = False,
) -> None:
    """Rerun the papers' experiments, judge their claims, and write an HTML report.

    Without JOB it runs every job, within a quarter of an hour. If it is stopped, the same
    command goes on from the last job that finished.

    Example: multiagentic reproduce credit
    """
    from multiagentic import parallel
    from multiagentic.reproduce import suite
    from multiagentic.reproduce.claims import Run
    from multiagentic.reproduce.report import write_report
    from multiagentic.solvers import arrays

    names = list(PAPERS) if job is None else [arrays.choice(job, "JOB", tuple(PAPERS))]
    parallel.worker_count(jobs)
    if data is not None and not data.is_dir():
        raise ma.InputError(f"{data} is not a folder")
    try:
        out.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise ma.InputError(f"{out} cannot be a folder for results: {error.strerror}") from None
    runs = [
        Run(job=name, full=full, data=data, out=out, seed=seed, jobs=jobs, cluster=cluster)
        for name in names
    ]
    report = out / f"{job or 'report'}{runs[0].tag}.html"
    if job is None:
        results, faults = suite.perform_all(runs, report, restart=restart)
        _require_all_finished(len(results), faults, report)
        _print_all(results, report, json)
        return
    result = suite.perform(runs[0])
    write_report(report, [result], {})
    if json:
        output.print_json(result | {"report": str(report)})
    else:
        _print_one(result, report)


def _require_all_finished(finished: int, faults: dict[str, Exception], report: Path) -> None:
    if not faults:
        return
    print(f"{finished} of {finished + len(faults)} jobs finished; see {report}.", file=sys.stderr)
    message = "; ".join(f"{job}: {fault}" for job, fault in faults.items())
    if all(isinstance(fault, ma.InputError) for fault in faults.values()):
        raise ma.InputError(message)
    raise ma.MultiagenticError(message)


def _print_all(results: list[dict[str, Any]], report: Path, json: bool) -> None:
    claims = [claim | {"job": one["job"]} for one in results for claim in one["claims"]]
    if json:
        return output.print_json({"claims": claims, "runs": results, "report": str(report)})
    import pandas as pd

    rows = [(r["job"], len(r["claims"]), _agreed(r["claims"]), r["seconds"]) for r in results]
    output.show(pd.DataFrame(rows, columns=["job", "claims", "reproduced", "seconds"]))
    output.say(_tally(claims, report))


def _print_one(result: dict[str, Any], report: Path) -> None:
    for claim in result["claims"]:
        output.say(
            f"{claim['verdict'].upper()}: {claim['statement']} ({claim['source']})",
            f"Published: {claim['published']}",
            f"Measured: {claim['measured']}",
            claim["note"],
        )
        print()
    output.say(*result["notes"], _tally(result["claims"], report))


def _agreed(claims: list[dict[str, str]]) -> int:
    return sum(claim["verdict"] == "reproduced" for claim in claims)


def _tally(claims: list[dict[str, str]], report: Path) -> str:
    return (
        f"{_agreed(claims)} of {len(claims)} claims were reproduced. The report, with the figures "
        f"and the cause of each difference, is {report}."
    )
