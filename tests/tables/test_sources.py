"""Compressed files, standard input, workbooks and quotes: no cell is misread."""

import gzip
import io
import sys
from pathlib import Path

import openpyxl
import pandas as pd
import pytest
import xlsxwriter
from support import EXAMPLES

import multiagentic as ma
from multiagentic.tables.reading import read_table
from multiagentic.tables.table import Format

VOTES = [["name", "weight"], ["Red", 4], ["Blue", 3], ["Green", 2]]
AUDIT = ["--group=sex", "--of=female", "--decisions=approved"]


def cells(path, **format):
    return read_table(path, [()], Format(**format)).frame.to_numpy().tolist()


def workbook(rows=VOTES, **changes):
    book = openpyxl.Workbook()
    for row in rows:
        book.active.append(row)
    for place, value in changes.items():
        book.active[place] = value
    book.save("a.xlsx")
    return book


@pytest.mark.parametrize("ending", ["gz", "GZ", "bz2", "xz", "zip"])
def test_a_compressed_file_reads_as_the_plain_one(ending):
    pd.read_csv(EXAMPLES / "towns.csv").to_csv(path := Path(f"towns.csv.{ending}"), index=False)
    assert cells(path) == cells(EXAMPLES / "towns.csv")
    for damaged in (path.read_bytes()[:40], b"name,weight\n" * 9):
        path.write_bytes(damaged)
        with pytest.raises(ma.InputError, match=r"towns\.csv"):
            cells(path)


def test_standard_input_serves_a_command_that_reads_twice(cli, monkeypatch):
    pool = b"id,x\na,1\nb,2\nc,3\n"
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(pool)))
    assert cli("label", "-", "--record=r.json", "--ask=q.csv").status == 0
    assert set(pd.read_csv("q.csv")["id"]) <= set("abc")
    assert cells("-") == [["a", "1"], ["b", "2"], ["c", "3"]]


def test_a_long_cell():
    Path("a.csv").write_text(f'label,text\nham,"{"a, b" * 400_000}"\nspam,ok\n')
    assert cells("a.csv") == [["ham", "a, b" * 400_000], ["spam", "ok"]]


def test_stray_quotes_swallow_no_rows_of_a_tsv_and_are_noted_in_a_csv():
    rows = [["ham", '"so he said'], ["spam", "win now"], ["ham", 'it is 12"'], ["ham", "ok"]]
    text = "".join("\t".join(row) + "\n" for row in [["label", "text"], *rows])
    Path("a.tsv").write_text(text)
    Path("a.csv").write_text(text.replace("\t", ","))
    with pytest.warns(ma.ResultWarning, match="row 2: quotes.*read as rows"):
        assert cells("a.tsv") == rows
    with pytest.warns(ma.ResultWarning, match="row 2: quotes.*one cell"):
        assert len(cells("a.csv")) == 2


def test_a_tsv_may_still_quote_its_cells():
    rows = [["two\nlines", 'a "word"'], ["a\ttab", "three\nmore\nlines"]]
    pd.DataFrame(rows, columns=["a", "b"]).to_csv("a.tsv", sep="\t", index=False)
    assert cells("a.tsv") == rows


def test_a_title_above_rows_with_no_header():
    Path("a.test").write_text("|1x3 Cross validator\n25, low.\n38, high.\n")
    with pytest.warns(ma.ResultWarning, match="row 1.*title"):
        assert cells("a.test", header=False) == [["25", "low."], ["38", "high."]]


@pytest.mark.parametrize("code", ["#REF!", "#DIV/0!", "#N/A", "#SPILL!"])
@pytest.mark.parametrize(("place", "column"), [("A3", "name"), ("B3", "weight")])
def test_an_error_cell_is_refused_in_a_workbook_as_in_its_csv(code, place, column):
    rows = workbook(**{place: code}).active.values
    Path("a.csv").write_text("".join(f"{name},{weight}\n" for name, weight in rows))
    for path in ("a.xlsx", "a.csv"):
        with pytest.raises(ma.InputError, match=f"row 3, column '{column}': '{code}'"):
            ma.read_game(path, quota=5)


def test_a_formula_needs_a_saved_value_only_where_it_is_used():
    workbook(B3="=B2-1")
    with pytest.raises(ma.InputError, match=r"row 3, column 'weight'.*no saved value"):
        ma.read_game("a.xlsx", quota=5)
    workbook(C1="share", C2="=B2/9", C3="#REF!")
    assert ma.read_game("a.xlsx", quota=5).players == ("Red", "Blue", "Green")


def test_saved_values_and_formatted_blanks():
    with xlsxwriter.Workbook("a.xlsx") as book:
        sheet = book.add_worksheet()
        sheet.write_row(0, 0, ["a", "b", "c"])
        sheet.write_formula("A2", "=1+1.5", None, 2.5)
        sheet.write_blank("B2", None, book.add_format({"bold": True}))
        sheet.write("A4", 3.0)
    assert cells("a.xlsx") == [["2.5", "", ""], ["3", "", ""]]


@pytest.mark.slow
def test_a_far_cell_is_passed_over_if_blank_and_else_named():
    workbook(XFD1048576=" ")
    assert len(cells("a.xlsx")) == 3
    workbook(XFD1048576="x")
    with pytest.raises(ma.InputError, match="XFD1048576 lies outside"):
        cells("a.xlsx")


def test_an_audit_finds_the_one_sheet_that_fits(cli):
    rows = pd.read_csv(EXAMPLES / "applications.csv")[:60]
    rows.to_csv("a.csv", index=False)
    with pd.ExcelWriter("a.xlsx") as writer:
        pd.DataFrame({"Prepared by": ["finance"], "on": 1}).to_excel(writer, sheet_name="Notes")
        rows.to_excel(writer, sheet_name="Data", index=False)
    flags = [*AUDIT, "--features=income", "--budget=3", "--json"]
    plain, found = cli("audit", "a.csv", *flags), cli("audit", "a.xlsx", *flags)
    assert found.status == 0
    assert found.json["interval"] == plain.json["interval"]


def test_a_damaged_workbook():
    Path("a.xlsx").write_bytes(gzip.compress(b"no"))
    with pytest.raises(ma.InputError, match="not an xlsx workbook"):
        cells("a.xlsx")
