import json
import os
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pytest
from support import EXAMPLES

import multiagentic as ma
from multiagentic import parallel


@pytest.fixture
def cluster(tmp_path):
    """A scheduler and two worker processes on loopback, with nothing to restart them."""
    common = [
        "--host=127.0.0.1",
        f"--scheduler-file={tmp_path / 'scheduler.json'}",
        "--no-dashboard",
    ]
    common += ["--dashboard-address=127.0.0.1:0"]
    scheduler = ["distributed.cli.dask_scheduler", "--port=0"]
    worker = [
        "distributed.cli.dask_worker",
        "--nthreads=1",
        "--no-nanny",
        f"--local-directory={tmp_path}",
    ]
    processes = [
        subprocess.Popen([sys.executable, "-m", *role, *common], stderr=subprocess.DEVNULL)
        for role in (scheduler, worker, worker)
    ]
    try:
        import distributed

        with distributed.Client(scheduler_file=tmp_path / "scheduler.json", timeout=120) as client:
            client.wait_for_workers(2, timeout=120)
        yield json.loads((tmp_path / "scheduler.json").read_text())["address"], processes[1:]
    finally:
        for process in processes:
            process.kill()
            process.wait()


def test_replications_keep_their_order():
    assert parallel.replicate(lambda k: time.sleep(0.1 / k) or k * k, [1, 9, 5], jobs=2) == [
        1,
        81,
        25,
    ]


@pytest.mark.slow
def test_a_worker_dies_and_the_answer_is_the_same(cluster, tmp_path, cli):
    address, workers = cluster
    victim, home, weights = workers[0].pid, os.getpid(), np.random.default_rng(0).random(25)

    class Utility:
        def __init__(self):
            self.calls = 0

        def __getstate__(self):
            with (tmp_path / f"sent-by-{os.getpid()}").open("a") as log:
                log.write("x")
            return vars(self)

        def __call__(self, team):
            self.calls += 1
            if os.getpid() != home:
                (tmp_path / f"ran-in-{os.getpid()}").touch()
                time.sleep(0.02)
            if os.getpid() == victim and self.calls > 10:
                os.kill(victim, 9)
            return weights[team].sum() ** 0.5

    found = ma.value_players(Utility(), 25, budget=400, rng=0, cluster=address)
    assert workers[0].poll() == -9
    assert {path.name for path in Path().glob("ran-in-*")} == {f"ran-in-{w.pid}" for w in workers}
    assert Path(f"sent-by-{home}").read_text() == "x"
    assert found.payoffs.equals(ma.value_players(Utility(), 25, budget=400, rng=0).payoffs)
    arguments = (
        "value",
        EXAMPLES / "orchards.csv",
        "--target=grade",
        "--no-store",
        "--curves",
        "--json",
    )
    assert cli(*arguments, "--cluster", address).json == cli(*arguments).json


def test_an_address_that_is_none():
    with pytest.raises(ma.InputError, match="no Dask scheduler"):
        ma.value_players(len, 3, cluster="no-such-protocol://127.0.0.1")
