"""Which variables of a program say who is in."""

import re
from collections.abc import Hashable, Iterable, Sequence
from typing import Any

import numpy as np

from multiagentic.solvers import InputError, LinearProgram, arrays
from multiagentic.solvers.arrays import Ints
from multiagentic.solvers.linear_form import entry_names


def member_columns(program: LinearProgram, members: Any) -> tuple[tuple[Hashable, ...], Ints]:
    """The members' names and their columns, from names, patterns or cvxpy variables."""
    variables: Sequence[Hashable] = program.variables or range(len(program.c))
    column_of = {name: i for i, name in enumerate(variables)}
    is_one = isinstance(members, str) or entry_names(members) or not isinstance(members, Iterable)
    given = [members] if is_one else members
    names = arrays.names(
        [name for one in given for name in _matches(one, column_of)], "the list of members"
    )
    columns = np.array([column_of[name] for name in names], dtype=np.int64)
    for name, column in zip(names, columns, strict=True):
        lower, upper = program.lower[column], program.upper[column]
        if lower > 0 or upper < 1:
            raise InputError(
                f"the member {name} must be free to be 0 or 1, but its bounds are {lower:g} and "
                f"{upper:g}"
            )
    return names, columns


def _matches(member: Any, column_of: dict[Hashable, int]) -> list[Hashable]:
    """A variable by its name, or else all that fit a pattern or are entries of one vector."""
    entries = entry_names(member)
    if entries is not None:
        found = [name for name in entries if name in column_of]
    elif isinstance(member, Hashable) and member in column_of:
        found = [member]
    elif isinstance(member, str):
        wildcards = re.escape(member).replace(r"\*", ".*").replace(r"\?", ".")
        pattern = re.compile(rf"{wildcards}(\[[\d, ]+\])?")
        found = [name for name in column_of if pattern.fullmatch(str(name))]
    else:
        found = []
    if not found:
        examples = ", ".join(map(str, list(column_of)[:5]))
        raise InputError(f"no variable is called {member!s}; the program has {examples} and so on")
    return found
