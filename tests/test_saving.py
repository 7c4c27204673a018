import os
import signal
import subprocess
import sys
from pathlib import Path

import pytest
from support import EXAMPLES

import multiagentic as ma
from multiagentic.saving import save_text

KILLED = """
import os, signal, pandas
from multiagentic import plots, records, saving
from multiagentic.tables.writing import write_table

table = pandas.DataFrame({"a": [1, 2]})
saves = {f"old.{end}": lambda path: write_table(table, path) for end in ("csv", "xlsx", "parquet")}
saves["old.png"] = lambda path: plots.save(plots.figure()[0], path)
saves["old.json"] = lambda path: records.Record("ab").save(path, "audit", {})
saves["old.html"] = lambda path: saving.save_text(path, "new")
os.fsync = lambda _: os.kill(os.getpid(), signal.SIGKILL)
for path, save in saves.items():
    open(path, "w").write("old")
    if not (child := os.fork()):
        save(path)
        os._exit(0)
    print(os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]), open(path, "rb").read(), flush=True)
"""


@pytest.mark.slow
@pytest.mark.skipif(not hasattr(os, "fork"), reason="each save is killed in a forked process")
def test_a_kill_during_each_kind_of_save_leaves_the_old_file():
    printed = subprocess.check_output([sys.executable, "-c", KILLED], text=True)
    assert printed.splitlines() == [f"{-signal.SIGKILL} b'old'"] * 6


def test_a_private_file_behind_a_link_stays_so():
    Path("real.txt").touch(0o600)
    Path("link.txt").symlink_to("real.txt")
    save_text("link.txt", "new")
    assert (Path("real.txt").read_text(), Path("real.txt").stat().st_mode & 0o777) == ("new", 0o600)
    assert sorted(os.listdir()) == ["link.txt", "real.txt"]


def test_a_folder_that_does_not_exist():
    with pytest.raises(ma.InputError, match="cannot be saved: No such file"):
        save_text("nowhere/a.txt", "new")


def test_a_read_only_file_is_not_replaced(cli):
    Path("kept.csv").write_text("old")
    Path("kept.csv").chmod(0o444)
    with pytest.raises(ma.InputError, match="read-only"):
        save_text("kept.csv", "new")
    done = cli("game", EXAMPLES / "towns.csv", "--out", "kept.csv")
    assert (done.status, "read-only" in done.err) == (2, True)
    assert Path("kept.csv").read_text() == "old"
