"""``multiagentic label``."""

from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

import multiagentic as ma
from multiagentic.cli import options, output
from multiagentic.cli.groups import FlagGroup
from multiagentic.cli.options import Names, flag

if TYPE_CHECKING:
    from multiagentic.labeling.exchange import LabelingExchange


@dataclass(frozen=True)
class Pool(FlagGroup):
    heading = "Rows and candidates"

    candidates: Annotated[
        list[Path] | None,
        flag(
            "A column of predictions for each model; repeat it for several tasks. Without it, "
            "every linear model is a candidate.",
            metavar="FILE",
        ),
    ] = None
    model: Annotated[
        str | None, flag("Or train this scikit-learn classifier.", metavar="MODULE:NAME")
    ] = None
    labels: Annotated[
        str | None, flag("Labels that you already have; the rest are empty.", metavar="COLUMN")
    ] = None
    classes: Annotated[Names, flag("What a label may be, if not yes or no.", metavar="NAMES")] = (
        None
    )
    id: Annotated[str | None, flag("Name rows by this column, if not id.", metavar="COLUMN")] = None
    ignore: Annotated[Names, flag("Neither use nor show these.", metavar="COLUMNS")] = None
    categorical: Annotated[Names, flag("Numbers that are categories.", metavar="COLUMNS")] = None


@dataclass(frozen=True)
class Questions(FlagGroup):
    heading = "Questions and answers"

    record: Annotated[
        Path | None,
        flag("Saved here, and resumed if it exists; by default NAME.labels.json.", metavar="FILE"),
    ] = None
    ask: Annotated[Path | None, flag("Write the next questions here.", metavar="FILE")] = None
    tell: Annotated[Path | None, flag("Read answers: a label, or skip.", metavar="FILE")] = None
    batch: Annotated[int, typer.Option(min=1, metavar="N", help="Rows for --ask, at most.")] = 1
    undo: Annotated[bool, flag("Forget the last answer first.", "--undo")] = False


@dataclass(frozen=True)
class Costs(FlagGroup):
    heading = "Costs"

    price: Annotated[str | None, flag("Of a label, if not 1.", metavar="NUMBER|COLUMN")] = None
    budget: Annotated[float | None, flag("The most to spend in all.", metavar="SUM")] = None
    charge: Annotated[
        str | None, flag("Pay for a row with one task labelled, or only all.", metavar="one|all")
    ] = None


@dataclass(frozen=True)
class Learner(FlagGroup):
    heading = "Method and accuracy"

    method: Annotated[
        str | None,
        flag(
            "posterior, if no model is perfect. Or an exact one: minimax (the default for a small "
            "class), effective (for the rest), bisect (or bisection), random or epi-cal.",
            metavar="NAME",
        ),
    ] = None
    noise: Annotated[
        str | None, flag("The probability of a wrong label.", metavar="SHARE|COLUMN")
    ] = None
    epsilon: Annotated[
        float | None, flag("Stop within this share of errors of the best.", metavar="SHARE")
    ] = None
    delta: Annotated[
        float | None, flag("The risk that a bound is wrong, if not 0.05.", metavar="SHARE")
    ] = None
    checks: Annotated[
        int | None, flag("Test an exact method's model on this many random rows.", metavar="N")
    ] = None
    random_share: Annotated[
        float | None,
        flag("What posterior spends on random rows, to estimate the accuracy.", metavar="SHARE"),
    ] = None
    seed: Annotated[int | None, flag("The seed of every random choice.", metavar="N")] = None


def label(
    file: options.TableFile,
    *,
    pool: Pool,
    questions: Questions,
    costs: Costs,
    learner: Learner,
    outputs: options.Output,
    reading: options.Reading,
) -> None:
    """Buy few labels to pick or train a model, from someone who may skip rows.

    It asks at the terminal, unless --ask, --tell or --json is given. The table of --out has every
    row's answer and inferred label.

    Example: multiagentic label examples/tumours.csv --candidates examples/tumour_models.csv
    """
    from multiagentic import records
    from multiagentic.labeling.pool_file import open_exchange

    format = reading.format()
    record = questions.record or Path(f"{file.stem}.labels.json")
    candidates = pool.candidates or []
    outputs.require_writable(file, record, *candidates, questions.tell, questions.ask)
    options.require_outputs(questions.ask, None, [file, record, *candidates])
    fixed = {
        "id": pool.id,
        "price": costs.price,
        "noise": learner.noise,
        "epsilon": learner.epsilon,
        "delta": learner.delta,
        "charge": costs.charge,
        "seed": learner.seed,
        "ignore": options.listed(pool.ignore),
        "categorical": options.listed(pool.categorical),
        "labels": pool.labels,
        "classes": options.listed(pool.classes),
        "random-share": learner.random_share,
    }
    changes = {"method": learner.method, "budget": costs.budget, "checks": learner.checks}
    with records.locked(record):
        exchange = open_exchange(file, candidates, pool.model, record, format, fixed, changes)
        _exchange_files(exchange, questions, record)
    if not (questions.ask or questions.tell or outputs.json):
        _ask_at_the_terminal(exchange, record)
    _report(exchange, record, outputs)


def _exchange_files(exchange: "LabelingExchange", questions: Questions, record: Path) -> None:
    if questions.undo:
        exchange.notes.append(exchange.undo())
    if questions.tell:
        exchange.receive_and_keep(questions.tell, record)
    if questions.ask:
        exchange.send(questions.ask, questions.batch, record)
    else:
        exchange.job.save(record)


def _ask_at_the_terminal(exchange: "LabelingExchange", record: Path) -> None:
    """Ask until nothing is left to ask, or the labeler quits."""
    output.say(*exchange.notes, exchange.outlook())
    exchange.notes.clear()
    while prompt := exchange.prompt():
        print()
        output.say(exchange.tally(), *prompt)
        if not _take_reply(exchange, record):
            break
    print()


def _take_reply(exchange: "LabelingExchange", record: Path) -> bool:
    """Read words until one is accepted. False if the labeler quits."""
    while not exchange.means(word := _next_word(exchange.choices), "quit"):
        try:
            output.say(exchange.reply(word, record))
            return True
        except ma.InputError as error:
            output.say(f"Sorry, {error}.")
    return False


def _next_word(choices: str) -> str:
    try:
        return input(f"{choices}: ").strip().casefold()
    except (EOFError, KeyboardInterrupt):
        print()
        return "quit"


def _report(exchange: "LabelingExchange", record: Path, outputs: options.Output) -> None:
    result = exchange.job.result()
    if outputs.out:
        table = result.labels.reset_index(names=exchange.id_column, allow_duplicates=True)
        output.write(table, outputs.out)
    if outputs.plot:
        output.draw(result.plot(), outputs.plot)
    if outputs.json:
        added = {"questions": exchange.rows_asked, "notes": exchange.notes + result.notes}
        return output.print_json(result.to_dict() | added)
    for title, table in exchange.tables():
        output.show(table, title=title, hint="--json has them all")
    sentences = result.describe().splitlines()
    output.say(*sentences, *result.notes, *exchange.notes, f"The record is {record}.")
