"""Small files that hold huge tables, tables written out, and machines with nowhere to write."""

import gzip
import os
import subprocess
import sys
from fractions import Fraction
from pathlib import Path

import numpy as np
import openpyxl
import pandas as pd
import pyarrow
import pytest
from pyarrow import parquet
from support import EXAMPLES

import multiagentic as ma
from multiagentic.tables import limits
from multiagentic.tables.datasets import Roles, encode, read_dataset
from multiagentic.tables.reading import read_table
from multiagentic.tables.table import Format
from multiagentic.tables.writing import write_table

MAIN = "from multiagentic.cli.app import main; main()"


def save(frame, name):
    if name.endswith(".gz"):
        frame.to_csv(name, index=False)
    else:
        write_table(frame, name)


@pytest.mark.parametrize("name", ["a.csv", "a.csv.gz", "a.xlsx", "a.parquet"])
@pytest.mark.parametrize(("limit", "unit"), [("MAX_ROWS", "rows"), ("MAX_CELLS", "cells")])
def test_every_format_has_the_same_limits(monkeypatch, name, limit, unit):
    save(pd.DataFrame({"a": range(50), "b": 1}), name)
    monkeypatch.setattr(limits, limit, 110)
    assert len(read_table(name, [()], Format()).frame) == 50
    monkeypatch.setattr(limits, limit, 40)
    with pytest.raises(ma.InputError, match=f"limit of 40 {unit}"):
        read_table(name, [()], Format())


@pytest.mark.parametrize("name", ["a.csv.gz", "a.xlsx", "a.parquet"])
def test_one_long_text_repeated_counts_each_time(monkeypatch, name):
    save(pd.DataFrame({"a": ["x" * 10_000] * 200, "b": 1}), name)
    monkeypatch.setattr(limits, "_UNPACKED_BYTES", 10**6)
    with pytest.raises(ma.InputError, match="unpacks past"):
        read_table(name, [()], Format())


def test_small_files_of_too_many_rows():
    parquet.write_table(pyarrow.table({"a": np.zeros(10**7 + 1, dtype=bool)}), "a.parquet")
    Path("a.csv.gz").write_bytes(gzip.compress(b"1\n" * 10**6) * 200)
    for name in ("a.parquet", "a.csv.gz"):
        with pytest.raises(ma.InputError, match="limit of 10,000,000 rows"):
            read_table(name, [()], Format())


def test_too_many_classes_or_categories():
    rows = pd.DataFrame({"x": range(15_000)}).assign(y=lambda rows: "c" + rows["x"].astype(str))
    rows.to_csv("a.csv", index=False)
    with pytest.raises(ma.InputError, match="'y' has 15,000 classes"):
        read_dataset("a.csv", Roles(target="y"), Format())
    with pytest.raises(ma.InputError, match="'y' has 15,000 categories"):
        encode({"y": "category"}, [rows])


@pytest.mark.parametrize(("value", "missing"), [("3", 0), ("0.1", 0), ("3", Fraction(1, 2))])
def test_a_few_coalitions_of_many_players(value, missing):
    everyone = "+".join(f"p{i}" for i in range(20))
    Path("a.csv").write_text(f"coalition,value\np0+p1,{value}\n{everyone},40\n")
    game = ma.read_game("a.csv", missing=Fraction(missing))
    assert [game.value(["p0", "p1"]), game.value(["p2"])] == [float(value), missing]


def test_a_table_too_long_for_a_sheet():
    with pytest.raises(ma.InputError, match=r"1,048,575 rows.*\.csv"):
        write_table(pd.DataFrame({"a": np.zeros(2**20)}), "a.xlsx")
    assert not list(Path().iterdir())


def test_text_in_a_workbook_is_never_a_formula_or_a_link():
    texts = ["{=1+1}", "https://example.com", "#REF!", "007"]
    write_table(pd.DataFrame({"=a": texts}), "a.xlsx")
    found = openpyxl.load_workbook("a.xlsx").active["A"]
    assert [(cell.value, cell.data_type) for cell in found] == [(t, "s") for t in ["=a", *texts]]
    assert not any(cell.hyperlink for cell in found)


@pytest.mark.slow
@pytest.mark.parametrize("out", ["o.csv", "o.tsv", "o.xlsx", "o.parquet"])
def test_output_reads_back_with_a_decimal_comma(cli, out):
    Path("a.csv").write_text("coalition;value\nA;-1,5\nB;2\nA+B;1\n")
    flags = ["game", "a.csv", "--method=shapley", "--decimal=,"]
    assert cli(*flags, "--out", out).status == 0
    assert "Your payoffs pass" in cli(*flags, "--check", out).out
    if out == "o.csv":
        assert Path(out).read_text() == "player;payoff\nA;-1,25\nB;2,25\n"
        cli("game", EXAMPLES / "towns.csv", "--out", out)
        assert Path(out).read_text().startswith("player,payoff\nAshby,71.6")


def test_questions_have_the_decimal_comma_too(cli):
    Path("a.csv").write_text("id;x\na;1,5\nb;2,5\nc;3,5\n")
    flags = ["label", "a.csv", "--decimal=,", "--record=r.json"]
    assert cli(*flags, "--ask=q.csv").status == 0
    asked = pd.read_csv("q.csv", sep=";", decimal=",")
    assert set(asked["x"]) <= {1.5, 2.5, 3.5}
    asked[:1].assign(answer="yes").to_csv("q.csv", sep=";", decimal=",", index=False)
    told = cli(*flags, "--tell=q.csv")
    assert told.status == 0
    assert "no new answers" not in told.out


@pytest.mark.slow
def test_a_full_disk_is_one_line_and_keeps_the_old_workbook():
    pytest.importorskip("resource")
    Path("a.xlsx").write_text("old")
    script = "import resource; resource.setrlimit(resource.RLIMIT_FSIZE, (900, 900)); " + MAIN
    arguments = ["game", EXAMPLES / "towns.csv", "--method=shapley", "--out=a.xlsx"]
    done = subprocess.run(
        [sys.executable, "-B", "-c", script, *arguments], capture_output=True, text=True
    )
    assert (done.returncode, done.stderr) == (2, "Error: a.xlsx cannot be saved: File too large\n")
    assert Path("a.xlsx").read_text() == "old"


def run_without_a_home(script):
    """No folder can be made under a file, even by the superuser."""
    Path("file").touch()
    unset = ("XDG_CACHE_HOME", "NUMBA_CACHE_DIR", "PYTENSOR_FLAGS", "MPLCONFIGDIR")
    environment = {name: value for name, value in os.environ.items() if name not in unset}
    environment["HOME"] = str(Path("file/home").absolute())
    return subprocess.run(
        [sys.executable, "-c", script], env=environment, capture_output=True, text=True
    )


@pytest.mark.slow
def test_a_kernel_runs_with_nowhere_to_cache_it():
    Path("__pycache__").touch()
    Path("own.py").write_text(
        "from multiagentic.solvers.compiling import kernel\n@kernel\ndef twice(x): return 2 * x\n"
    )
    done = run_without_a_home("import own; print(own.twice(21))")
    assert (done.stdout, done.stderr) == ("42\n", "")


@pytest.mark.slow
def test_a_command_finds_a_place_for_other_caches():
    script = "from multiagentic.cli import caches; caches.redirect_unwritable()\n"
    done = run_without_a_home(script + "import pymc, os; print(os.environ['XDG_CACHE_HOME'])")
    assert done.returncode == 0, done.stderr
    assert not Path(done.stdout.strip()).exists()
