"""Programs in MPS and LP format, read and written by HiGHS."""

import itertools
import os
import re
import tempfile
import warnings
from collections.abc import Hashable, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from scipy import sparse

from multiagentic.solvers import arrays
from multiagentic.solvers.errors import InputError, ResultWarning
from multiagentic.solvers.problems import LinearProgram, QuadraticProgram


def read_problem(path: str | os.PathLike[str]) -> LinearProgram:
    """Read a ``.mps`` or ``.lp`` file. A line that HiGHS would skip is an error."""
    import highspy

    path = Path(path)
    suffix = _format(path)
    try:
        text = path.read_text(encoding="utf-8-sig")
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}") from None
    except UnicodeDecodeError as error:
        raise InputError(f"{path} is not UTF-8 text ({error}); save it as UTF-8") from None
    if suffix == ".mps":
        _check_numbers(text, path)
    highs, log = highspy.Highs(), []
    highs.setOptionValue("log_to_console", False)
    highs.setOptionValue("small_matrix_value", 1e-12)
    highs.cbLogging.subscribe(lambda event: log.append(" ".join(event.message.split())))
    with tempfile.TemporaryDirectory() as folder:
        copy = Path(folder, "model" + suffix)  # HiGHS knows no byte-order mark or upper-case suffix
        copy.write_text(text + "\n", encoding="utf-8")
        failed = highs.readModel(str(copy)) == highspy.HighsStatus.kError
    faults = [
        line.split(": ", 1)[-1].replace(str(copy), path.name)
        for line in log
        if line.startswith("ERROR") or re.match(r"WARNING.*(ignored|same name)", line)
    ]
    faults = [fault for fault in faults if "less than or equal to" not in fault]  # zero entries
    if any("|value|" in fault for fault in faults):
        raise InputError(f"{path}: a coefficient's size is not between 1e-12 and 1e15; rescale it")
    if failed or faults or highs.getNumCol() == 0:
        cause = faults[0] if faults else "no variables were found"
        raise InputError(f"{path} is not a valid {suffix[1:].upper()} file: {cause}")
    highs.ensureColwise()
    program = _program(highs.getModel(), path)
    if suffix == ".lp":
        _check_strays(program, path)
    return program


def _check_strays(program: LinearProgram, path: Path) -> None:
    """In LP format, a misspelt name under Bounds or Generals makes a new variable."""
    used = (program.c != 0) | (abs(program.A).sum(axis=0) > 0)
    used |= False if program.Q is None else abs(program.Q).sum(axis=0) > 0
    names = [str(name) for name in program.variables or ()]
    spellings = {name.casefold(): name for name in itertools.compress(names, used)}
    strays = list(itertools.compress(names, ~used))
    for name in strays:
        if name.casefold() in spellings:
            raise InputError(f"{path}: {name} is in no row; is it {spellings[name.casefold()]}?")
    if strays:
        text = f"{path}: these are in no row, nor in the objective: {', '.join(strays[:10])}"
        warnings.warn(text, ResultWarning, stacklevel=3)


def write_problem(problem: LinearProgram, path: str | os.PathLike[str]) -> None:
    from multiagentic.solvers.backends.via_highs import load

    suffix, highs = _format(Path(path)), load(problem)
    m, n = problem.A.shape
    for j, name in enumerate(_tokens(problem.variables or range(n), "x", suffix)):
        highs.passColName(j, name)
    for i, name in enumerate(_tokens(problem.rows or range(m), "r", suffix)):
        highs.passRowName(i, name)
    try:  # beside the target, so that an old file gives way only to a whole new one
        with tempfile.TemporaryDirectory(dir=(target := Path(path).resolve()).parent) as folder:
            copy = Path(folder, "model" + suffix)
            if highs.writeModel(str(copy)).name == "kError":
                raise InputError(f"{path} cannot be saved: HiGHS could not write it")
            copy.replace(target)
    except OSError as error:
        raise InputError(f"{path} cannot be saved: {error.strerror}") from None


def _format(path: Path) -> str:
    if path.suffix.lower() not in (".mps", ".lp"):
        raise InputError(f"{path}: a program's file name must end in .mps or .lp")
    return path.suffix.lower()


def _check_numbers(text: str, path: Path) -> None:
    """HiGHS reads ``1,5`` as 1, ``ten`` as 0 and a misspelt name as a new one, without a word."""
    section, columns = "", set()
    for number, line in enumerate(text.splitlines(), 1):
        fields = line.split()
        if not fields or line.startswith("*"):
            continue
        sense = fields[-1].upper() if "OBJSENSE" in (section, fields[0].upper()) else "OBJSENSE"
        if (
            sense != "OBJSENSE"
            and not re.fullmatch("(MAX|MIN)(IMI[SZ]E)?|ROWS|NAME", sense)
            and fields[0] != "NAME"
        ):
            raise InputError(f"{path}, line {number}: the sense must be MAX or MIN")
        if len(fields) == 1 or not (line[0].isspace() or len(fields) > 2):
            section = fields[0].upper()
            continue
        if section == "COLUMNS":
            columns.add(fields[0])
        elif section == "BOUNDS" and columns.isdisjoint(fields[1:3]):
            raise InputError(f"{path}, line {number}: this bound is on no known column")
        valued = section in ("COLUMNS", "RHS", "RANGES") and "'MARKER'" not in fields
        if valued or (section == "BOUNDS" and fields[0] in ("UP", "LO", "FX", "LI", "UI")):
            for field in fields[2::2] if valued and len(fields) == 5 else fields[-1:]:
                if not re.fullmatch(
                    r"[-+]?((\d+\.?\d*|\.\d+)([ed][-+]?\d+)?|inf(inity)?)", field.lower()
                ):
                    raise InputError(f"{path}, line {number}: {field!r} is not a number")


def _program(model: Any, path: Path) -> LinearProgram:
    lp, hessian = model.lp_, model.hessian_
    m, n = lp.num_row_, lp.num_col_
    kinds = [kind.name for kind in lp.integrality_] or ["kContinuous"] * n
    if set(kinds) - {"kContinuous", "kInteger"}:
        raise InputError(f"{path}: semi-continuous variables are not supported")
    if not np.isfinite(lp.col_cost_).all():
        raise InputError(f"{path}: a cost is 1e20 or more, which counts as infinite; rescale it")
    linear: dict[str, Any] = {
        "bounds": np.column_stack([lp.col_lower_, lp.col_upper_]),
        "integer": [kind == "kInteger" for kind in kinds],
        "maximize": lp.sense_.name == "kMaximize",
        "offset": lp.offset_,
        "variables": lp.col_names_ or None,
    }
    if hessian.dim_:
        half = sparse.csc_array((hessian.value_, hessian.index_, hessian.start_), shape=(n, n))
        program: LinearProgram = QuadraticProgram(
            half + sparse.tril(half, -1).T, lp.col_cost_, **linear
        )
    else:
        program = LinearProgram(lp.col_cost_, **linear)
    entries = lp.a_matrix_
    return program._with(
        A=sparse.csc_array((entries.value_, entries.index_, entries.start_), shape=(m, n)).tocsr(),
        row_lower=np.array(lp.row_lower_),
        row_upper=np.array(lp.row_upper_),
        rows=arrays.names(lp.row_names_, f"{path}: the list of rows") or None,
    )


def _tokens(names: Sequence[Hashable], prefix: str, suffix: str) -> list[str]:
    """Distinct names that the format can hold: no spaces, and in LP no operators or keywords."""
    tokens: dict[str, None] = {}
    for name in names:
        token = re.sub(r"\s" if suffix == ".mps" else r"[^A-Za-z0-9_.]", "_", str(name))[:200]
        if not token[:1].isalpha() or re.match(_RESERVED, token, re.IGNORECASE):
            token = prefix + token
        while token in tokens:
            token += "_"
        tokens[token] = None
    return list(tokens)


_RESERVED = (
    r"inf|nan|(min|max)(imize|imum)?$|(st|s\.t\.|bounds?|bin|binary|binaries|gen|generals?"
    r"|integers?|semis?|sos|free|end|obj|name|objsense|rows|columns|rhs|ranges|endata)$"
)
