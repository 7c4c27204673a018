"""Exact linear programs and program files, in the form of ``ours.py``. ``highs_*`` are peers.

NETLIB names a folder that holds Netlib's programs as ``NAME.mps``.
"""

import os
import tempfile
from collections.abc import Callable
from pathlib import Path

import numpy as np
from scipy import sparse

import multiagentic as ma
from multiagentic.solvers.exact import check_certificate, solve_exactly

Work = Callable[[], float]


def _netlib(name: str) -> ma.LinearProgram:
    return ma.read_problem(Path(os.environ["NETLIB"], f"{name}.mps"))


def _transport(size: int) -> ma.LinearProgram:
    identity, ones = sparse.eye(size), np.ones((1, size))
    return ma.LinearProgram(
        np.random.default_rng(0).integers(1, 1000, size * size) / 10,
        A_ub=sparse.vstack([sparse.kron(identity, ones), -sparse.kron(ones, identity)]),
        b_ub=np.repeat([10, -9], size),
    )


def netlib(name: str) -> Work:
    problem = _netlib(name)
    return lambda: float(solve_exactly(problem).objective)


def highs_netlib(name: str) -> Work:
    """In floating point, so with no proof."""
    problem = _netlib(name)
    return lambda: ma.solve(problem, solver="highs").objective


def verify(name: str) -> Work:
    problem = _netlib(name)
    data = solve_exactly(problem).certificate_data()
    return lambda: float(bool(check_certificate(problem, data)))


def transport(size: int) -> Work:
    problem = _transport(size)
    return lambda: float(solve_exactly(problem).objective)


def dense(rows: int) -> Work:
    rng = np.random.default_rng(0)
    A = rng.normal(size=(rows, 2 * rows))
    problem = ma.LinearProgram(rng.random(2 * rows), A_eq=A, b_eq=A @ rng.random(2 * rows))
    return lambda: float(solve_exactly(problem).objective)


def _reading(size: int, suffix: str, count_entries: Callable[[Path], int]) -> Work:
    folder = tempfile.TemporaryDirectory()  # it lasts as long as the work that refers to it
    _transport(size).write(Path(folder.name, f"transport.{suffix}"))
    return lambda: count_entries(Path(folder.name, f"transport.{suffix}"))


def read(size: int, suffix: str) -> Work:
    return _reading(size, suffix, lambda path: ma.read_problem(path).A.nnz)


def highs_read(size: int, suffix: str) -> Work:
    import highspy

    def count_entries(path: Path) -> int:
        highs = highspy.Highs()
        highs.silent()
        highs.readModel(str(path))
        return highs.getNumNz()

    return _reading(size, suffix, count_entries)
