"""A table that has been read, and its columns as names or numbers. Errors name the cell."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from fractions import Fraction
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow

from multiagentic.models.answers import MISSING_NUMBERS
from multiagentic.solvers import InputError
from multiagentic.solvers.arrays import Floats, key
from multiagentic.solvers.results import warn
from multiagentic.tables.names import require_one_spelling

__all__ = ["NUMBER_LIKE", "UNSAVED_FORMULA", "Format", "Table", "require_one_spelling"]

_MIN_PASTED_ROWS = 20  # rows that repeat others at one distance are then no accident
_NUMBER = r"[-+]?(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][-+]?[0-9]{1,3})?"
_RATIO = r"[-+]?[0-9]+/0*[1-9][0-9]*"
# What a person would call a number, though it may not be written as the format says.
NUMBER_LIKE = r"[-+−(]?[$€£¥]? ?-?[0-9][0-9.,'’ \u00a0\u202f]*(?:[eE][-+]?[0-9]+)?[%$€£¥)-]?"
UNSAVED_FORMULA = "#UNSAVED!"  # what stands in a table for a formula that has no value
_NOT_AVAILABLE = "#N/A"  # the one error of a spreadsheet that is a way to write "missing"
_SPREADSHEET_ERRORS = (
    *("#DIV/0!", "#NAME?", "#NULL!", "#NUM!", "#REF!", "#VALUE!"),
    *("#BLOCKED!", "#BUSY!", "#CALC!", "#CONNECT!", "#ERROR!", "#FIELD!", "#SPILL!", "#UNKNOWN!"),
    "#GETTING_DATA",
    UNSAVED_FORMULA,
)


@dataclass(frozen=True, kw_only=True)
class Format:
    """What a file cannot say about itself."""

    separator: str | None = None
    decimal: str = "."
    thousands: str | None = None
    encoding: str = "utf-8"
    header: bool = True
    columns: Sequence[str] | None = None
    sheet: str | None = None

    def __post_init__(self) -> None:
        if self.separator in ("tab", r"\t"):
            object.__setattr__(self, "separator", "\t")
        if self.columns is not None:
            object.__setattr__(self, "header", False)
        if self.separator is not None and (len(self.separator) != 1 or self.separator in '"\r\n'):
            raise InputError(f"the separator must be one character, not {self.separator!r}")
        if self.decimal not in (".", ",") or self.thousands == self.decimal:
            raise InputError("the decimal mark must be . or , and differ from the thousands mark")


@dataclass(frozen=True, eq=False)
class Table:
    """``frame`` is indexed by row number in the file. ``unnamed`` columns had no heading."""

    path: Path
    frame: pd.DataFrame
    format: Format
    unnamed: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        if self.frame.empty:
            raise InputError(f"{self.path} has a header but no rows")
        name, times = Counter(self.frame.columns).most_common(1)[0]
        if times > 1:
            raise InputError(
                f"{self.path} has the column {name!r} twice; if it has no header, give --no-header"
            )

    def has(self, *names: str) -> bool:
        return set(map(key, names)) <= set(map(key, self.frame.columns))

    def column(self, name: str) -> str:
        """The file's own spelling of a column's name."""
        found = [str(column) for column in self.frame.columns if key(column) == key(name)]
        if len(found) == 1 or name in found:
            return name if name in found else found[0]
        if found:
            raise InputError(f"{self.path} has the columns {found}; which is {name!r}?")
        raise InputError(
            f"{self.path} has no column {name!r}, only {', '.join(self.frame.columns)}"
        )

    def warn_of_copies(self) -> None:
        """For rows that count as independent, where a block pasted twice overstates the evidence.

        Of the rows that stand just twice, chance would not put most at the same long distance.
        """
        rows = self.frame.reset_index(drop=True)
        rows = rows[rows.iloc[:, :8].duplicated(keep=False)]  # spares hashing a whole wide table
        positions = rows.index.to_series().groupby(pd.util.hash_pandas_object(rows, index=False))
        pairs = positions.agg(["size", "min", "max"]).query("size == 2")
        pairs = pairs.assign(distance=pairs["max"] - pairs["min"]).query(
            f"distance >= {_MIN_PASTED_ROWS}"
        )
        block = pairs[pairs["distance"] == pairs["distance"].mode().min()]
        if len(block) >= max(_MIN_PASTED_ROWS, len(pairs) / 2):
            first, again = self.frame.index[block[["min", "max"]].min()]
            warn(
                f"{self.path}: {len(block):,} or more rows from row {again} on repeat those from "
                f"row {first} on. If they were pasted twice, remove them: each counts as new."
            )

    def error(self, row: Any, column: str, fault: str) -> InputError:
        return InputError(f"{self.path}, row {row}, column {self.column(column)!r}: {fault}")

    def text(self, column: str, *, required: bool = True) -> pd.Series:
        """Trimmed text. The apostrophe that keeps a name from becoming a formula is dropped."""
        cells = self.frame[self.column(column)]
        if cells.dtype.kind == "f":  # whole ids become floats in a column with gaps
            cells = cells.convert_dtypes() if cells.abs().max() < 2**53 else cells
        if cells.dtype != "str" or cells.hasnans:
            cells = cells.astype(object).where(cells.notna(), "").astype(str)
        text = cells.str.strip()
        self._refuse_errors(text, column, _SPREADSHEET_ERRORS)
        if required:
            self._refuse_errors(text, column, [_NOT_AVAILABLE])
        if text.str.contains("[^ -~]").any():
            is_full_width = text.str.fullmatch("[－＋．０-９]+")  # as East Asian keyboards type
            text = text.str.normalize("NFC").mask(
                is_full_width, text[is_full_width].str.normalize("NFKC")
            )
        if required and (text == "").any():
            raise self.error((text == "").idxmax(), column, "the cell is empty")
        return text.str.replace(r"^'([-+=@])", r"\1", regex=True)

    def names(self, column: str) -> pd.Series:
        """Text, in which a cell may be empty but no lookup may have failed."""
        text = self.text(column, required=False)
        self._refuse_errors(text, column, [_NOT_AVAILABLE])
        return text

    def distinct(self, column: str) -> pd.Series:
        """Names, none of which may stand twice."""
        names = self.text(column)
        is_duplicate = names.duplicated()
        if is_duplicate.any():
            row = is_duplicate.idxmax()
            raise self.error(row, column, f"{names[row]} is listed twice")
        return names

    def is_typed(self, column: str) -> bool:
        """Whether the file itself stores the column as numbers."""
        return bool(pd.api.types.is_numeric_dtype(self.frame[self.column(column)]))

    def numbers(self, column: str, *, missing: bool = False, advice: str = "") -> Floats:
        """Finite numbers; with ``missing``, NaN for the cells that say they have none."""
        if self.is_typed(column):
            values = self.frame[self.column(column)].to_numpy(dtype=np.float64, na_value=np.nan)
            is_missing = np.isnan(values)
        else:
            text = self._normalized_numerals(column)
            valid = text.where(text.str.fullmatch(_NUMBER), "nan")
            values = np.array(pyarrow.array(valid).cast(pyarrow.float64()))
            is_missing = np.isnan(values)
            is_missing[is_missing] = text[is_missing].str.lower().isin(MISSING_NUMBERS)
        is_invalid = ~np.isfinite(values) & ~(is_missing & missing)
        if is_invalid.any():
            raise self._not_a_number_error(self.frame.index[is_invalid.argmax()], column, advice)
        return np.asarray(values)

    def amounts(self, column: str, *, of: pd.Series) -> list[int | Fraction]:
        """Exact numbers, ratios such as 1/3 among them. ``of`` names whose each one is."""
        text = (
            self.text(column, required=False)
            if self.is_typed(column)
            else self._normalized_numerals(column)
        )
        valid = text.str.fullmatch(f"{_NUMBER}|{_RATIO}") & (text.str.len() < 999)
        if not valid.all():
            raise self._not_a_number_error(
                valid.idxmin(), column, "", f" (for {of[valid.idxmin()]})"
            )
        return [int(cell) if cell.isdigit() else Fraction(cell) for cell in text.tolist()]

    def _refuse_errors(self, text: pd.Series, column: str, codes: Sequence[str]) -> None:
        is_error = text.isin(codes)
        if not is_error.any():
            return
        row = is_error.idxmax()
        fault = f"{text[row]!r} is a spreadsheet's error, so the value is missing; mend the cell"
        if text[row] == UNSAVED_FORMULA:
            fault = "this formula has no saved value; open the file in a spreadsheet and save it"
        raise self.error(row, column, fault)

    def _normalized_numerals(self, column: str) -> pd.Series:
        """Cells rewritten with a decimal point and no grouping."""
        text = self.text(column, required=False).str.replace("−", "-")
        if mark := self.format.thousands:
            whole = rf"[-+]?[0-9]{{1,3}}(?:{re.escape(mark)}[0-9]{{3}})+"
            grouped = rf"{whole}(?:[{self.format.decimal}][0-9]*)?"
            text = text.str.replace("[\u00a0\u202f]", " ", regex=True)
            text = text.mask(text.str.fullmatch(grouped), text.str.replace(mark, "", regex=False))
        if self.format.decimal == ",":  # swapped, so that a point is now an error
            text = text.str.translate(str.maketrans(",.", ".,"))
        return text

    def _not_a_number_error(
        self, row: Any, column: str, advice: str, whose: str = ""
    ) -> InputError:
        cell = self.text(column, required=False)[row]
        if not cell:
            return self.error(row, column, f"the number{whose} is missing")
        if re.fullmatch(r"[-+−]?[0-9][0-9.,'’ \u00a0\u202f]*(?:[eE][-+]?[0-9]+)?", cell):
            mark = "," if self.format.decimal == "." else "."
            advice = f"Say which marks it uses, as in --decimal '{mark}' or --thousands '{mark}'"
        elif re.fullmatch(NUMBER_LIKE, cell):
            advice = "Save the column as plain numbers, with no unit or brackets"
        return self.error(
            row, column, f"{cell!r}{whose} is not a finite number. {advice}".rstrip(". ")
        )
