"""The subcommands, and the exit status: 0 done, 2 bad input, 1 anything else."""

import inspect
import io
import os
import sys
import warnings
from typing import Annotated

import typer

import multiagentic
from multiagentic.cli import (
    audit,
    blackswan,
    disclose,
    effect,
    game,
    groups,
    hierarchy,
    irl,
    label,
    orient,
    output,
    pay,
    people,
    plan,
    reproduce,
    reward,
    segments,
    solve,
    teams,
    value,
)

_TRACEBACK = "MULTIAGENTIC_TRACEBACK"

app = typer.Typer(
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
for command in (
    solve.solve,
    solve.solvers,
    game.game,
    value.value,
    teams.teams,
    disclose.disclose,
    audit.audit,
    label.label,
    effect.effect,
    reward.reward,
    orient.orient,
    plan.plan,
    pay.pay,
    irl.irl,
    hierarchy.hierarchy,
    segments.segments,
    blackswan.blackswan,
    people.people,
    reproduce.reproduce,
):
    about, _, example = inspect.cleandoc(command.__doc__ or "").partition("Example:")
    # \b keeps the example on one line, so that it can be pasted.
    text = f"{about}\b\nExample: {' '.join(example.split())}"
    expanded, help_class = groups.expand(command)
    app.command(cls=help_class, help=text, short_help=about.partition("\n")[0])(expanded)


def _version(asked: bool) -> None:
    if asked:
        print(multiagentic.__version__)
        raise typer.Exit


@app.callback()
def _root(
    version: Annotated[
        bool, typer.Option("--version", callback=_version, help="Print the version.")
    ] = False,
) -> None:
    """Decisions among many agents, with answers that can be checked."""


def main() -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    warnings.formatwarning = lambda message, *_, **__: f"Warning: {message}\n"
    output.has_printed_a_failed_check.set(False)
    try:
        app(prog_name="multiagentic")
    except SystemExit as stop:
        if not stop.code and output.has_printed_a_failed_check.get():
            sys.exit(1)
        sys.exit(1 if stop.code == 130 else stop.code)  # Typer's status for Ctrl-C
    except Exception as error:
        if isinstance(error, multiagentic.MultiagenticError | OSError | MemoryError):
            message = str(error) or "out of memory"
        elif os.environ.get(_TRACEBACK):
            raise
        else:
            message = f"an unexpected {error!r}. Set {_TRACEBACK}=1 to see where it arose."
        print(f"Error: {message}", file=sys.stderr)
        sys.exit(2 if isinstance(error, multiagentic.InputError) else 1)
