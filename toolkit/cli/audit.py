"""``multiagentic audit``."""

from pathlib import Path
from typing import Annotated, Any

import typer

import multiagentic as ma
from multiagentic.cli import options, output
from multiagentic.cli.options import Names, flag

Text = str | None


def audit(
    file: options.TableFile,
    group: Annotated[Text, flag("The column of groups.", metavar="COLUMN")] = None,
    of: Annotated[Text, flag("The group whose rate comes first.", metavar="VALUE")] = None,
    against: Annotated[Text, flag("The other group, if not the rest.", metavar="VALUE")] = None,
    decisions: Annotated[Text, flag("Recorded decisions to query.", metavar="COLUMN")] = None,
    model: Annotated[Text, flag("Or a fitted model or function.", metavar="MODULE:NAME")] = None,
    ask: Annotated[Path | None, flag("Or write the next queries here.", metavar="FILE")] = None,
    tell: Annotated[Path | None, flag("Read that file's answers.", metavar="FILE")] = None,
    undo: Annotated[Names, flag("First forget these rows' answers.", metavar="IDS")] = None,
    batch: Annotated[int, typer.Option(min=1, metavar="N", help="Queries in one file.")] = 20,
    record: Annotated[Path | None, flag("Save the audit; resume it.", metavar="FILE")] = None,
    verify: Annotated[bool, flag("FILE is a record: check its claim.", "--verify")] = False,
    positive: Annotated[Text, flag("The decision that counts as yes.", metavar="LABEL")] = None,
    at_least: Annotated[float | None, flag("Or yes from this score.", metavar="NUMBER")] = None,
    truth: Annotated[Text, flag("True labels, for equal opportunity.", metavar="COLUMN")] = None,
    weight: Annotated[Text, flag("Each row's weight.", metavar="COLUMN")] = None,
    hypotheses: Annotated[Text, flag("linear (default), stumps or any.", metavar="CLASS")] = None,
    candidates: Annotated[Path | None, flag("Or a column for each model.", metavar="FILE")] = None,
    features: Annotated[Names, flag("What the model uses.", metavar="COLUMNS")] = None,
    ignore: Annotated[Names, flag("Or what it does not use.", metavar="COLUMNS")] = None,
    categorical: Annotated[Names, flag("Numbers that are categories.", metavar="COLUMNS")] = None,
    id: Annotated[Text, flag("Name rows by this column.", metavar="COLUMN")] = None,
    epsilon: Annotated[
        float | None, flag("Half the width to reach; 0.01 by default.", metavar="NUMBER")
    ] = None,
    budget: Annotated[int | None, flag("The most queries in all.", metavar="N")] = None,
    checks: Annotated[
        float | None, flag("The budget's share for spot checks; 0.2 by default.", metavar="SHARE")
    ] = None,
    method: Annotated[
        Text,
        flag(
            "auto (default), bisection, minimax, cal, oracle:halving, oracle:sampled-halving, "
            "oracle:perceptron, sampling or gaussian.",
            metavar="NAME",
        ),
    ] = None,
    time_limit: Annotated[float | None, flag("Stop after so long.", metavar="SECONDS")] = None,
    solver: options.Solver = None,
    seed: Annotated[
        int | None, flag("0 by default, but a secret one with --ask.", metavar="N")
    ] = None,
    out: options.Out = None,
    plot: options.Plot = None,
    json: options.Json = False,
    *,
    format: options.Reading,
) -> None:
    """Bound a black box's parity gap with few queries.

    The interval holds for every model of the class that gives the same answers.

    Example: multiagentic audit examples/applications.csv --group sex --of female --decisions
    approved --features income,debt,years
    """
    if verify:
        return _verify(file, json)
    from multiagentic.fairness import black_box, files
    from multiagentic.solvers.solving import Clock
    from multiagentic.tables import questions

    if group is None:
        raise ma.InputError("name the column of groups with --group")
    _one_of({"--decisions": decisions, "--model": model, "--ask or --tell": ask or tell})
    _one_of({"--positive": positive, "--at-least": at_least, "--ask or --tell": ask or tell})
    _one_of({"--hypotheses": hypotheses, "--candidates": candidates})
    _one_of({"--features": features, "--ignore": ignore})
    is_resumed = record is not None and record.exists()
    if undo and not is_resumed:
        raise ma.InputError("--undo needs a --record that exists")
    if not (decisions or model or (record and (ask or is_resumed))):
        raise ma.InputError(
            "name the black box with --decisions or --model, or query it through files with "
            "--record and --ask; --tell needs a record that exists"
        )
    options.require_outputs(out, plot, [file, candidates, tell, ask, record])
    options.require_outputs(ask, None, [file, candidates, record])
    if record and (record.suffix.lower() != ".json" or not record.parent.is_dir()):
        raise ma.InputError(f"{record}: a record is a .json file in a folder that exists")
    reading, box = format.format(), model and files.OwnModel(model, at_least)
    roles = files.Columns(
        group=group,
        decisions=decisions,
        truth=truth,
        weight=weight,
        id=id,
        features=options.listed(features),
        ignore=options.listed(ignore),
        categorical=options.listed(categorical),
    )
    people = files.PopulationFile(file, roles, reading, box)
    groups = people.groups(of, against)
    if method == "gaussian":
        if not box or weight or truth or record or out or plot or budget is not None:
            raise ma.InputError("the method gaussian takes --model, the groups and --epsilon only")
        with output.notes_only():
            gap = people.gaussian_gap(box, groups, 0.01 if epsilon is None else epsilon, positive)
        return output.print_json(gap.to_dict()) if json else output.say(repr(gap))
    named = {"epsilon": epsilon, "budget": budget, "checks": checks, "solver": solver}
    settings = {k: v for k, v in (named | {"method": method}).items() if v is not None}
    box_flags = {"--decisions": decisions and people.table.column(decisions), "--model": model}
    box_flags |= {"--positive": positive, "--at-least": None if at_least is None else str(at_least)}
    source_name = " ".join(f"{name} {value}" for name, value in box_flags.items() if value)
    auditor = people.auditor(
        groups,
        hypotheses,
        candidates,
        settings,
        seed if seed is not None or ask else 0,
        record if is_resumed else None,
        source_name,
    )
    ids = auditor._case.record.ids
    undone = files.undo(auditor, options.listed(undo)) if undo else []
    if decisions or box:
        source = box or files.recorded(people.table, str(decisions), positive, at_least)
        try:
            with output.notes_only():
                X = people.rows if box else None
                result = black_box.run(auditor, source, X, positive, Clock(time_limit))
        except (ma.InputError, KeyboardInterrupt):
            if record and auditor._case.record.answers:  # they may have been paid for
                auditor.save(record)
            raise
    else:
        if tell:
            rows, signs = questions.read_answers(tell, people.id, ids, reading)
            if not rows:
                raise ma.InputError(f"{tell} has nothing in its column {questions.ANSWER!r}")
            auditor.tell(rows, signs)
        if ask:
            known = {*auditor._case.record.answers, *undone}
            questions.require_no_new_answers(ask, people.id, known, ids, reading)
        is_sample = auditor._case.settings.method == "sampling"
        asked = auditor.ask(count=None if is_sample else batch) if ask else []
        result = auditor._result(Clock(time_limit))
    if record:
        result.save(record)
    notes = [*people.notes, *result.notes]
    if undone:
        notes.append(f"The earlier answers on {auditor._case.record.named(undone)} were undone.")
    if ask and asked:
        shown = people.table.frame[people.features].iloc[asked]
        questions.write_questions(ask, people.id, [ids[row] for row in asked], shown, reading)
        notes.append(
            f"{ask} has the next {len(asked):,} queries. Have its column {questions.ANSWER!r} "
            f"filled with yes or no, then repeat this command with --tell {ask}."
        )
    elif ask:
        notes.append("The audit has ended; there is nothing more to ask.")
    if out:
        output.write(result._table(people.id), out)
    if plot:
        output.draw(result.plot(), plot)
    if json:
        return output.print_json(result.to_dict() | {"notes": notes})
    if result.interval:
        output.show(result._summary(), digits=4)
    used = f"Its features are taken to be {', '.join(people.features)}."
    output.say(result._meaning(), used * hasattr(auditor._case.whole, "feature_names"), *notes)


def _one_of(flags: dict[str, Any]) -> None:
    if len(given := [name for name, value in flags.items() if value is not None]) > 1:
        raise ma.InputError(f"give either {given[0]} or {given[1]}, not both")


def _verify(record: Path, json: bool) -> None:
    verdict = ma.verify_audit(record)
    if json:
        output.print_json(verdict.to_dict())
    else:
        output.say(str(verdict))
    raise typer.Exit(0 if verdict else 1)
