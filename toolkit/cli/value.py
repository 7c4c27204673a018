"""``multiagentic value``."""

import sys
from pathlib import Path
from typing import Annotated, Any

import typer

import multiagentic as ma
from multiagentic.cli import options, output
from multiagentic.cli.options import Names, flag


def value(
    file: options.TableFile,
    target: Annotated[str, flag("The column to predict.", metavar="COLUMN")],
    players: Annotated[
        str, typer.Option(metavar="features|rows", help="What to value.")
    ] = "features",
    method: Annotated[
        Names,
        flag(
            "least-core (the default), shapley, group-testing, leave-one-out, banzhaf, "
            "knn-shapley or random. Give several to compare them.",
            metavar="NAME",
        ),
    ] = None,
    budget: Annotated[int | None, flag("The most fits for each method.", metavar="N")] = None,
    group: Annotated[
        str | None, flag("Value the owners named in this column.", metavar="COLUMN")
    ] = None,
    model: Annotated[
        str | None,
        flag("logistic, ridge, naive-bayes, neighbours or module:attribute.", metavar="NAME"),
    ] = None,
    raw: Annotated[bool, flag("Give your own model the columns unencoded.", "--raw")] = False,
    task: Annotated[str | None, flag("classification or regression.", metavar="NAME")] = None,
    scoring: Annotated[
        str | None, flag("A scikit-learn scorer's name, or module:attribute.", metavar="NAME")
    ] = None,
    empty: Annotated[str | None, flag("The score of nobody.", metavar="NUMBER|baseline")] = None,
    test: Annotated[Path | None, flag("Score on this file's rows.", metavar="FILE")] = None,
    test_size: Annotated[float | None, flag("The share to score on; 0.3.", metavar="SHARE")] = None,
    holdout: Annotated[float, flag("A further share, kept for --curves.", metavar="SHARE")] = 0.0,
    id: Annotated[str | None, flag("Name rows by this column.", metavar="COLUMN")] = None,
    ignore: Annotated[Names, flag("Leave columns out.", metavar="COLUMNS")] = None,
    categorical: Annotated[Names, flag("Numbers that are categories.", metavar="COLUMNS")] = None,
    text: Annotated[Names, flag("Columns whose words are counted.", metavar="COLUMNS")] = None,
    suspects: Annotated[bool, flag("List likely mislabelled rows.", "--suspects")] = False,
    curves: Annotated[bool, flag("Trace removal and addition curves.", "--curves")] = False,
    deficits: Annotated[bool, flag("Find each method's largest deficit.", "--deficits")] = False,
    store: Annotated[
        Path | None, flag("Keep scores here, not in your cache.", metavar="FILE")
    ] = None,
    no_store: Annotated[bool, flag("Keep no scores.", "--no-store")] = False,
    jobs: options.Jobs = 1,
    cluster: options.Cluster = None,
    solver: options.Solver = None,
    seed: options.Seed = 0,
    out: options.Out = None,
    plot: options.Plot = None,
    json: options.Json = False,
    *,
    format: options.Reading,
) -> None:
    """Value the features, the rows or the providers of a data set.

    Scores are saved as they come, so an interrupted command resumes when you run it again.

    Example: multiagentic value examples/orchards.csv --target grade --players rows --group orchard
    """
    from multiagentic.own_code import load
    from multiagentic.solvers import arrays
    from multiagentic.tables.datasets import Roles
    from multiagentic.valuation import methods
    from multiagentic.valuation.jobs import prepare
    from multiagentic.valuation.report import Report

    options.require_outputs(out, plot, [file, test, store])
    wanted = list(dict.fromkeys(options.listed(method))) or ["least-core"]
    first, *others = (arrays.choice(name, "--method", methods.TITLES) for name in wanted)
    if store and no_store:
        raise ma.InputError("give --store or --no-store, not both")
    roles = Roles(
        target=target,
        group=group,
        name=id,
        ignore=options.listed(ignore),
        categorical=options.listed(categorical),
        text=options.listed(text),
    )
    job = prepare(
        file,
        roles,
        format.format(),
        players=players,
        model=model,
        task=task,
        raw=raw,
        test=test,
        test_size=test_size,
        holdout=holdout,
        seed=seed,
    )
    if suspects and (players != "rows" or group or not job.data.classifies):
        raise ma.InputError("--suspects needs classes, and --players rows without --group")
    store = None if no_store else store or _default_store()
    call = ma.value_data if players == "rows" else ma.value_features
    (X, y), (X_test, y_test) = job.parts[:2]
    try:
        with output.notes_only():
            result = call(
                job.estimator,
                X,
                y,
                X_test,
                y_test,
                groups=job.groups,
                empty=empty,
                method=first,
                scoring=load(scoring) if scoring and ":" in scoring else scoring,
                budget=budget,
                rng=seed,
                jobs=jobs,
                cluster=cluster,
                store=store,
                solver=solver,
            )
            results = [result, *map(result.revalue, others)]
            report = Report.of(job, results, suspects=suspects, curves=curves, deficits=deficits)
    except KeyboardInterrupt:
        print("Stopped." + " Run the same command to resume." * bool(store), file=sys.stderr)
        raise
    report.save(out, plot)
    if json:
        output.print_json(report.to_dict())
    else:
        _print(report)


def _default_store() -> Path:
    import platformdirs

    try:
        return platformdirs.user_cache_path("multiagentic", ensure_exists=True) / "utilities.sqlite"
    except OSError as error:
        raise ma.InputError(f"no cache folder ({error}); give --store or --no-store") from None


def _print(report: Any) -> None:
    output.show(report.table, digits=4)
    if report.suspects is not None:
        title = f"Likely mislabelled: {len(report.suspects)} low-paid rows that a model disputes"
        output.show(report.suspects.reset_index(), title=title, digits=4)
    if report.curves is not None:
        title = "The score once a share of the players is removed"
        output.show(report.removal_table(), title=title, hint="--json has them all")
    output.say(*report.sentences())
