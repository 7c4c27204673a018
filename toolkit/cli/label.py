"""``multiagentic label``."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

import multiagentic as ma
from multiagentic.cli import options, output
from multiagentic.cli.options import Names, flag

if TYPE_CHECKING:
    from multiagentic.labeling.desk import Desk


def label(
    file: options.TableFile,
    candidates: Annotated[
        list[Path] | None,
        flag(
            "A column of predictions for each model; repeat it for several tasks. Without it, "
            "every linear model is a candidate.",
            metavar="FILE",
        ),
    ] = None,
    id: Annotated[
        str | None, flag("Name rows by this column, if not id.", metavar="COLUMN")
    ] = None,
    ignore: Annotated[Names, flag("Neither use nor show these.", metavar="COLUMNS")] = None,
    categorical: Annotated[Names, flag("Numbers that are categories.", metavar="COLUMNS")] = None,
    record: Annotated[
        Path | None,
        flag("Saved here, and resumed if it exists; by default NAME.labels.json.", metavar="FILE"),
    ] = None,
    ask: Annotated[Path | None, flag("Write the next questions here.", metavar="FILE")] = None,
    tell: Annotated[Path | None, flag("Read answers: yes, no or skip.", metavar="FILE")] = None,
    batch: Annotated[int, typer.Option(min=1, metavar="N", help="Rows for --ask, at most.")] = 1,
    undo: Annotated[bool, flag("Forget the last answer first.", "--undo")] = False,
    budget: Annotated[float | None, flag("The most to spend in all.", metavar="SUM")] = None,
    method: Annotated[
        str | None,
        flag(
            "minimax (the default for a small class), effective (for the rest), bisect, random or "
            "epi-cal.",
            metavar="NAME",
        ),
    ] = None,
    price: Annotated[str | None, flag("Of a label, if not 1.", metavar="NUMBER|COLUMN")] = None,
    noise: Annotated[
        str | None, flag("The chance of a wrong label.", metavar="SHARE|COLUMN")
    ] = None,
    epsilon: Annotated[float | None, flag("Allow this share of errors.", metavar="SHARE")] = None,
    delta: Annotated[
        float | None, flag("The risk with --noise or --epsilon, if not 0.05.", metavar="SHARE")
    ] = None,
    charge: Annotated[
        str | None, flag("Pay for a row with one task labelled, or only all.", metavar="one|all")
    ] = None,
    seed: Annotated[int | None, flag("The seed of every random choice.", metavar="N")] = None,
    out: options.Out = None,
    plot: options.Plot = None,
    json: options.Json = False,
    *,
    format: options.Reading,
) -> None:
    """Buy few labels to single out a model, from someone who may skip rows.

    It asks at the terminal, unless --ask, --tell or --json is given. The table of --out has every
    row's answer and inferred label.

    Example: multiagentic label examples/tumours.csv --candidates examples/tumour_models.csv
    """
    given = locals()
    from multiagentic.labeling.files import open_desk

    reading, record = format.format(), record or Path(f"{file.stem}.labels.json")
    inputs = [file, record, *(candidates or [])]
    options.require_outputs(out, plot, [*inputs, tell, ask])
    options.require_outputs(ask, None, inputs)
    flags = {
        name: given[name] for name in ("id", "price", "noise", "epsilon", "delta", "charge", "seed")
    }
    flags |= {"ignore": options.listed(ignore), "categorical": options.listed(categorical)}
    desk = open_desk(file, candidates or [], record, reading, flags, method, budget)
    job = desk.job
    if ask and not (tell and options.is_same_file(ask, tell)):
        desk.require_told(ask, reading)
    if undo:
        desk.notes.append(f"The last answer, for {job.undo()}, was undone.")
    if tell:
        desk.tell(tell, reading)
    asked = job.ask(count=batch) if ask else []
    job.save(record)
    if asked and ask:
        desk.write_questions(ask, reading)
        desk.notes.append(
            f"{ask} has {len(asked):,} row(s) to label. Fill in the answers, then --tell it."
        )
    if not (ask or tell or json):
        output.say(*desk.notes, job.progress._bill())
        desk.notes.clear()
        _converse(desk, record)
    now = job.progress
    if out:
        output.write(now.labels.reset_index(names=desk.id, allow_duplicates=True), out)
    if plot:
        output.draw(now.plot(), plot)
    if json:
        output.print_json(now.to_dict() | {"questions": asked, "notes": desk.notes + now.notes})
        return
    if now.status != "asking":
        _show_what_is_left(desk)
    output.say(now._tally(), now._meaning(), *now.notes, *desk.notes, f"The record is {record}.")


def _converse(desk: "Desk", record: Path) -> None:
    """Ask until nothing is left to ask, or the labeler quits."""
    from multiagentic.models.answers import readings
    from multiagentic.tables.questions import SKIPS, UNCLEAR, unclear

    job = desk.job
    while job.ask():
        cell = job._record.pending[0]
        row = desk.shown([cell]).iloc[0]
        print()
        output.say(job.progress._tally(), *(f"  {name}: {value}" for name, value in row.items()))
        output.say(f"{desk.id} {job._record.ids[cell]}?")
        while (word := _next_word()) not in ("q", "quit"):
            try:
                if word in ("u", "undo"):
                    output.say(f"The last answer, for {job.undo()}, was undone.")
                elif word in UNCLEAR:
                    raise ma.InputError(unclear(word))
                elif (sign := int(readings(word))) or word in SKIPS:
                    job._tell([cell], [sign])
                else:
                    raise ma.InputError(f"{word!r} is none of these")
                break
            except ma.InputError as error:
                output.say(f"Sorry, {error}.")
        else:
            break
        job.save(record)
    print()


def _next_word() -> str:
    try:
        return input("[y]es, [n]o, [s]kip, [u]ndo or [q]uit: ").strip().casefold()
    except (EOFError, KeyboardInterrupt):
        print()
        return "quit"


def _show_what_is_left(desk: "Desk") -> None:
    import pandas as pd

    job, now = desk.job, desk.job.progress
    for task, space in zip(job._tasks, job._state.spaces, strict=True):
        title = f"Task {task}" * (len(job._tasks) > 1)
        if (names := space.candidates(now._trusts)) is not None:
            table = pd.DataFrame({"candidate": list(map(str, names))})
        elif "weights" in (model := space.model(now._trusts) or {}):
            weights = [*model["weights"], model["intercept"]]
            table = pd.DataFrame({"feature": [*model["features"], "intercept"], "weight": weights})
            title = "A linear model that agrees with every answer"
        else:
            table = pd.DataFrame([model])
        output.show(table, title=title, hint="--json has them all")
