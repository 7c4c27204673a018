"""A check that fails is in the exit status too."""

import pytest
from support import EXAMPLES

from multiagentic.credit import Allocation
from multiagentic.payments import Contract
from multiagentic.planning import Plan
from multiagentic.solvers import Certificate, Solution

COMMANDS = {
    Allocation: ["game", EXAMPLES / "towns.csv"],
    Plan: ["plan", EXAMPLES / "pump.csv", "--horizon", 2],
    Contract: ["pay", EXAMPLES / "supplier.csv"],
    Solution: ["solve", EXAMPLES / "bakery.lp"],
}


@pytest.mark.slow
@pytest.mark.parametrize("flags", [[], ["--json"]])
@pytest.mark.parametrize("result", COMMANDS, ids=lambda result: result.__name__)
def test_a_failed_check_exits_with_1(cli, monkeypatch, result, flags):
    with monkeypatch.context() as patch:
        patch.setattr(result, "certificate", lambda *_, **__: Certificate(False, "bounds", "no"))
        failed = cli(*COMMANDS[result], *flags)
    assert (failed.status, failed.err) == (1, "")
    assert cli(*COMMANDS[result], *flags).status == 0


def test_an_infeasible_program_is_an_answer(cli):
    assert cli("solve", EXAMPLES / "bakery_order.lp", "--json").status == 0
