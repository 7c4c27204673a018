"""Flags that several commands share, and the checks made before any long work."""

import os
from collections.abc import Iterable, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

import multiagentic
from multiagentic.cli import output
from multiagentic.cli.groups import FlagGroup

if TYPE_CHECKING:
    from multiagentic.tables.table import Format


def flag(text: str, *names: str, metavar: str | None = None) -> Any:
    return typer.Option(*names, help=text, metavar=metavar, show_default=False)


Names = list[str] | None
TableFile = Annotated[
    Path,
    typer.Argument(metavar="FILE", help="A CSV, TSV, xlsx or Parquet file; - for standard input."),
]
Json = Annotated[bool, flag("Print the result as JSON, and nothing else.", "--json")]
Out = Annotated[Path | None, flag("Write a .csv, .tsv, .xlsx or .parquet table.", metavar="FILE")]
Plot = Annotated[Path | None, flag("Save a .png, .svg or .pdf picture.", metavar="FILE")]
Seed = Annotated[int, typer.Option(min=0, metavar="N", help="The seed of every random choice.")]
Solver = Annotated[str | None, flag("A name from 'multiagentic solvers'.", metavar="NAME")]
Jobs = Annotated[int, flag("Local processes; -1 for every core.", metavar="N")]
Cluster = Annotated[str | None, flag("Run on this Dask scheduler.", metavar="ADDRESS")]
Encoding = Annotated[str, flag("The text encoding, if not UTF-8.", metavar="NAME")]
Horizon = Annotated[int | None, flag("The most steps in an episode.", metavar="N")]
Start = Annotated[Names, flag("If not the first row's state.", metavar="STATE[=CHANCE]")]
Learn = Annotated[int | None, flag("Learn for so many episodes; show the regret.", metavar="N")]
Runs = Annotated[int, typer.Option(min=1, metavar="N", help="Independent runs of --learn.")]
Bonus = Annotated[float | None, flag("Scales how much --learn explores.", metavar="NUMBER")]
Noise = Annotated[float, flag("The noise on rewards that --learn sees.", metavar="NUMBER")]


@dataclass(frozen=True)
class Reading(FlagGroup):
    heading = "Reading tables"

    separator: Annotated[
        str | None, flag("If not a comma, semicolon, bar or tab.", metavar="CHAR")
    ] = None
    decimal: Annotated[str, flag("The decimal mark, also of tables written.", metavar="CHAR")] = "."
    thousands: Annotated[str | None, flag("The mark between thousands.", metavar="CHAR")] = None
    encoding: Encoding = "utf-8"
    no_header: Annotated[bool, flag("There is no header; columns are 1, 2, …", "--no-header")] = (
        False
    )
    columns: Annotated[
        str | None, flag("Column names for a file without a header.", metavar="A,B")
    ] = None
    sheet: Annotated[str | None, flag("The sheet of a workbook.", metavar="NAME")] = None

    def keywords(self) -> dict[str, Any]:
        """The keywords of ``Format``, which the library's readers take too."""
        return {
            "separator": self.separator,
            "decimal": self.decimal,
            "thousands": self.thousands,
            "encoding": self.encoding,
            "header": not self.no_header,
            "columns": listed([self.columns]) if self.columns else None,
            "sheet": self.sheet,
        }

    def side_keywords(self) -> dict[str, Any]:
        """Those that hold for a second file too, which has its own header and sheet."""
        return {"decimal": self.decimal, "thousands": self.thousands, "encoding": self.encoding}

    def format(self) -> "Format":
        from multiagentic.tables.table import Format

        return Format(**self.keywords())

    def in_force(self) -> AbstractContextManager[None]:
        """Tables are written with the decimal mark that they are read with."""
        return output.writing_with(self.decimal, self.separator if self.decimal == "," else None)


@dataclass(frozen=True)
class Output(FlagGroup):
    heading = "Output"

    out: Out = None
    plot: Plot = None
    json: Json = False

    def require_writable(self, *inputs: Path | None) -> None:
        """Refuse a bad name before any long work, and one that would overwrite an input."""
        require_outputs(self.out, self.plot, inputs)


def listed(values: Iterable[str] | None) -> list[str]:
    """A flag may be repeated, or hold several names between commas."""
    return [name.strip() for value in values or () for name in value.split(",") if name.strip()]


def require_outputs(out: Path | None, plot: Path | None, inputs: Sequence[Path | None]) -> None:
    require_output(out, (".csv", ".tsv", ".xlsx", ".parquet"), inputs)
    require_output(plot, (".png", ".svg", ".pdf"), inputs)


def require_output(
    path: Path | None, suffixes: Sequence[str], inputs: Sequence[Path | None]
) -> None:
    from multiagentic.saving import is_read_only

    if path is None:
        return
    if path.suffix.lower() not in suffixes:
        fault = f"the name must end in {', '.join(suffixes)}"
    elif path.is_dir() or not path.parent.is_dir() or not os.access(path.parent, os.W_OK):
        fault = "this is not a file in a folder that can be written to"
    elif is_read_only(path):
        fault = "this file is read-only, and was left as it is; choose another name"
    elif any(one and is_same_file(path, one) for one in inputs):
        fault = "this would overwrite the input; choose another name"
    else:
        return
    raise multiagentic.InputError(f"{path}: {fault}")


def is_same_file(one: Path, other: Path) -> bool:
    both = one.exists() and other.exists()
    return one.samefile(other) if both else one.resolve() == other.resolve()


def require_learning(learn: int | None, bonus: float | None, noise: float) -> None:
    if learn is None and (bonus is not None or noise):
        raise multiagentic.InputError("--bonus and --noise apply only to --learn")


def starts(given: Names) -> Any:
    """One state, whose name may have a comma, or several with their chances."""
    if not given or (len(given) == 1 and "=" not in given[0]):
        return given[0].strip() if given else None
    return amounts(given, "--start")


def amounts(given: Names, name: str) -> dict[Any, float]:
    found = {}
    for one in given or ():
        label, _, number = one.rpartition("=")
        try:
            found[label.strip()] = float(number if label else "")
        except ValueError:
            raise multiagentic.InputError(f"{name} takes NAME=NUMBER, not {one!r}") from None
    if len(found) < len(given or ()):
        raise multiagentic.InputError(f"{name} has a name twice")
    return found
