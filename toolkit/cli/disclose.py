"""``multiagentic disclose``."""

import functools
from typing import Annotated, Any

import typer

import multiagentic as ma
from multiagentic.cli import options, output
from multiagentic.cli.options import Names, flag


def disclose(
    file: options.TableFile,
    radius: Annotated[
        float, flag("How far people can misreport, in standard deviations.", metavar="NUMBER")
    ],
    kappa: Annotated[float, flag("The most certainty of gain to allow.", metavar="SHARE")],
    target: Annotated[
        str | None, flag("The labels, to fit the model on.", metavar="COLUMN")
    ] = None,
    model: Annotated[
        str,
        typer.Option(
            metavar="NAME", help="logistic, svm, network, or module:attribute, fitted or not."
        ),
    ] = "logistic",
    favourable: Annotated[str | None, flag("The class that people want.", metavar="LABEL")] = None,
    fixed: Annotated[Names, flag("What people cannot change.", metavar="COLUMNS")] = None,
    metric: Annotated[
        str, typer.Option(metavar="max|top|mean", help="Over boundary pairs.")
    ] = "max",
    explanations: Annotated[
        str, typer.Option(metavar="NAME", help="all, medoids or mmd-critic.")
    ] = "all",
    count: Annotated[int, typer.Option(metavar="N", help="Of medoids or prototypes.")] = 100,
    shares: Annotated[Names, flag("Shares of each class to try omitting.", metavar="A,B")] = None,
    thresholds: Annotated[Names, flag("Or margins up to which to omit.", metavar="A,B")] = None,
    prior: Annotated[
        str, typer.Option(metavar="NAME", help="box, ball, sphere or gaussian.")
    ] = "box",
    draws: Annotated[int | None, flag("Classifiers drawn at each level.", metavar="N")] = None,
    own_units: Annotated[bool, flag("Do not standardize the features.", "--own-units")] = False,
    group: Annotated[str | None, flag("Report each group's access.", metavar="COLUMN")] = None,
    id: Annotated[str | None, flag("Name rows by this column.", metavar="COLUMN")] = None,
    ignore: Annotated[Names, flag("Leave columns out of the model.", metavar="COLUMNS")] = None,
    categorical: Annotated[Names, flag("Numbers that are categories.", metavar="COLUMNS")] = None,
    jobs: options.Jobs = 1,
    cluster: options.Cluster = None,
    seed: options.Seed = 0,
    out: options.Out = None,
    plot: options.Plot = None,
    json: options.Json = False,
    *,
    format: options.Reading,
) -> None:
    """Find which examples of a model are safe to publish.

    The table of --out has those rows and their decisions, and nothing of the margins.

    Example: multiagentic disclose examples/loans.csv --target repaid --radius 0.3 --kappa 0.4
    """
    from multiagentic.disclosure import files
    from multiagentic.solvers.arrays import key
    from multiagentic.tables.datasets import Roles

    options.require_outputs(out, plot, [file])
    roles = Roles(
        target=target,
        group=group,
        group_is_feature=True,
        name=id,
        ignore=options.listed(ignore),
        categorical=options.listed(categorical),
    )
    fitted, X, data = files.fitted_model(file, roles, format.format(), model, seed)
    spellings = {key(column): column for column in X.columns}
    classes = {key(str(label)): label for label in getattr(fitted, "classes_", ())}
    space: Any = None
    if model == "network":
        vary = {f"mlpclassifier__{name}": values for name, values in files.NETWORK_SETTINGS.items()}
        space = functools.partial(ma.EnsembleVersionSpace, fitted, vary=vary)
    levels: dict[str, Any] = {
        "shares": options.listed(shares) or None,
        "thresholds": options.listed(thresholds) or None,
    }
    with output.notes_only():
        result = ma.disclose(
            fitted,
            X,
            radius=radius,
            kappa=kappa,
            metric=metric,
            explanations=explanations,
            fixed=[spellings.get(key(name), name) for name in options.listed(fixed)],
            count=count,
            favourable=favourable and classes.get(key(favourable), favourable),
            space=space,
            prior=prior,
            standardize=not own_units,
            draws=draws,
            rng=seed,
            jobs=jobs,
            cluster=cluster,
            **levels,
        )
    found, decisions = result.to_dict(), fitted.predict(X)
    found["notes"] = [*data.notes, *result.notes]
    found["favourable"] = str(result._scan.people.classes[1])
    if data.groups is not None:
        access = result.access(data.groups)
        found["access"] = access.to_dict("index")
    if out:
        table = (
            data.features[X.columns]
            .convert_dtypes()
            .assign(**{"model decision": decisions})
            .loc[result.publish]
        )
        output.write(table.reset_index(names=id) if id else table, out)
    if plot:
        output.draw(result.plot(), plot)
    if json:
        output.print_json(found)
        return
    shown = result.curve[["kept", "max", "top", "mean", f"{metric}_stderr"]].round(4).reset_index()
    output.show(
        shown, title=f"Boundary certainty by the {'margin' if thresholds else 'share'} omitted"
    )
    if data.groups is not None:
        title = "The share of each group whose nearest example is shown, and that is in a pair"
        output.show(access.reset_index(), title=title, digits=3, hint="--json has them all")
    output.say(
        f"People want the decision {found['favourable']}. {result._meaning()}", *found["notes"]
    )
