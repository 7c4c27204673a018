from pathlib import Path

import numpy as np
import openpyxl
import pandas as pd
import pytest

import multiagentic as ma
from multiagentic.credit.files import read_payoffs
from multiagentic.tables.reading import read_table
from multiagentic.tables.table import Format
from multiagentic.tables.writing import write_table

CLEAN = "coalition,value\nNA,1.5\nZoë,2\nNA+Zoë,7\n"


def read(text, encoding="utf-8", **options):
    Path("game.csv").write_bytes(text.encode(encoding))
    return ma.read_game("game.csv", **options)


def assert_clean(game):
    assert game.players == ("NA", "Zoë")
    assert [game.value(team) for team in (["NA"], ["Zoë"], ["NA", "Zoë"])] == [1.5, 2, 7]


@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        *(CLEAN.replace(",", separator) for separator in (";", "\t", "|", " , ")),
        *(CLEAN.replace("\n", ending) for ending in ("\r\n", "\r", "\n\n", ",,\n,,\n")),
        "\ufeff" + CLEAN,
        "Profits, by team\n\n" + CLEAN.replace("coalition,value", " Coalition ,VALUE"),
        CLEAN.replace("NA+Zoë", '"Zoë + NA"').rstrip(),
    ],
)
def test_files_as_people_save_them(text):
    assert_clean(read(text))


def test_workbook_and_parquet():
    frame = pd.DataFrame({"Coalition": ["NA", "Zoë", "NA+Zoë"], "Value": [1.5, 2, 7]})
    frame.to_excel("game.xlsx", startrow=2, startcol=1, index=False)
    frame.to_parquet("game.parquet")
    assert_clean(ma.read_game("game.xlsx"))
    assert_clean(ma.read_game("game.parquet"))


def test_a_decimal_comma_needs_its_flag():
    text = CLEAN.replace(",", ";").replace(".", ",")
    with pytest.raises(ma.InputError, match=r"game.csv, row 2, column 'value'.*--decimal ','"):
        read(text)
    assert_clean(read(text, decimal=","))


@pytest.mark.parametrize("encoding", ["utf-16-le", "utf-16-be", "utf-32-le"])
def test_a_byte_order_mark_names_the_encoding(encoding):
    assert_clean(read("\ufeff" + CLEAN.replace("\n", "\r\n"), encoding))


@pytest.mark.parametrize("encoding", ["cp1252", "mac-roman"])
def test_another_encoding_needs_its_flag(encoding):
    with pytest.raises(ma.InputError, match=r"game.csv, row \d.*--encoding"):
        read(CLEAN, encoding)
    assert_clean(ma.read_game("game.csv", encoding=encoding))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (CLEAN + "Zoë+NA,8\n", r"row 5.*Zoë\+NA is listed twice"),
        (CLEAN.replace("Zoë,2\n", ""), "such as Zoë"),
        (CLEAN.replace(",7", ",inf"), r"row 4.*NA\+Zoë"),
        (CLEAN.replace(",7", ","), r"row 4.*NA\+Zoë.*missing"),
        (CLEAN.replace(",7", ",seven"), "row 4, column 'value'.*seven"),
        (CLEAN.replace("1.5", "1,5"), "row 2.*decimal comma"),
        (CLEAN.replace("value", "worth"), "needs the columns"),
        ("coalition,value\n" + "+".join(f"p{i}" for i in range(40)) + ",1\n", "limit.*--sampled"),
        ("name,weight\na,1\nb,2\n", "--quota"),
        ("name,cost\na,1\nb,2\nTotal,3\n", "row 4.*total"),
        ("", "empty"),
    ],
)
def test_faults_are_named(text, message):
    with pytest.raises(ma.InputError, match=message):
        read(text)


@pytest.mark.parametrize("suffix", [".csv", ".tsv", ".xlsx", ".parquet"])
def test_names_never_become_formulas_and_read_back(suffix):
    payoffs = {"=1+1": -1, "@sum": 2, "-x": 3, "NA": 4}
    write_table(pd.DataFrame(payoffs.items(), columns=["player", "payoff"]), path := f"out{suffix}")
    assert read_payoffs(path) == payoffs
    if suffix == ".xlsx":
        assert {cell.data_type for cell in openpyxl.load_workbook(path).active["A"]} == {"s"}
    elif suffix != ".parquet":
        assert not any(line[0] in "=@-" for line in Path(path).read_text().splitlines())


def test_full_width_digits_are_digits():
    Path("wide.csv").write_text("name,claim\n１,９０．５\nＡ,10\n", encoding="utf-8")
    game = ma.read_game("wide.csv", estate=100.5)
    assert ma.shapley(game).payoffs.to_dict() == pytest.approx({"1": 90.5, "Ａ": 10})


def test_single_letters_hide_no_later_slip_of_case():
    with pytest.raises(ma.InputError, match="'Ash' and 'ash' differ only in case"):
        read("coalition,value\na+A,1\nAsh+ash,1\n", missing=0)


@pytest.mark.parametrize(("rows", "columns"), [(12_000, 2), (3, 1200)])
def test_a_long_or_wide_file_keeps_its_numbers_and_row_numbers(rows, columns):
    rng = np.random.default_rng(0)
    values = rng.normal(size=(rows, columns)) * 10.0 ** rng.integers(-300, 300, (rows, columns))
    text = pd.DataFrame(values).add_prefix("x").to_csv(index=False)
    Path("big.csv").write_text(f"Title\n\n{text}1{',oops' * (columns - 1)}\n")
    table = read_table("big.csv", [("x0",)], Format())
    assert table.numbers("x0").tolist() == [*values[:, 0], 1]
    with pytest.raises(ma.InputError, match=f"row {rows + 4}, column 'x1'"):
        table.numbers("x1")
