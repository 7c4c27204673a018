"""The fluxes of E. coli's core metabolism, beside hopsy. ``FLUX`` names e_coli_core.npz.

The figure is the least bulk effective sample size over the fluxes that vary, from four chains of
1,000 draws, over the CPU seconds of set-up and draws. hopsy eliminates the equalities, rounds, and
takes coordinate hit-and-run steps at the best of three thinnings. Imports and compiling are left
out.
"""

import json
import os
import subprocess
import sys
from typing import Any

import numpy as np
from sampling import DRAWS, HOPSY, ess, timed


def least_ess(w: np.ndarray) -> float:
    return ess(w[..., w.std(axis=(0, 1)) > 1e-6])


def peer(S: np.ndarray, lb: np.ndarray, ub: np.ndarray) -> list[float]:
    import hopsy

    def prepare() -> Any:
        problem = hopsy.Problem(np.r_[np.eye(len(lb)), -np.eye(len(lb))], np.r_[ub, -lb])
        return hopsy.round(hopsy.add_equality_constraints(problem, S, np.zeros(len(S))))

    def draw(thinning: int) -> np.ndarray:
        step, start = hopsy.UniformCoordinateHitAndRunProposal, np.zeros(problem.A.shape[1])
        chains = [hopsy.MarkovChain(problem, step, starting_point=start) for _ in range(4)]
        streams = [hopsy.RandomNumberGenerator(seed) for seed in range(4)]
        return hopsy.sample(chains, streams, DRAWS, thinning=thinning)[1]

    setup, problem = timed(prepare, 1)
    runs = [timed(lambda thinning=thinning: draw(thinning), 1) for thinning in (72, 240, 720)]
    figures = [[setup, seconds, least_ess(w)] for seconds, w in runs]
    return max(figures, key=lambda row: row[2] / (row[0] + row[1]))


def ours(S: np.ndarray, lb: np.ndarray, ub: np.ndarray) -> list[float]:
    import multiagentic as ma

    setup, fluxes = timed(
        lambda: ma.Polytope(None, None, A_eq=S, b_eq=np.zeros(len(S)), bounds=np.c_[lb, ub])
    )
    seconds, data = timed(lambda: fluxes.sample(draws=DRAWS, rng=0))
    return [setup, seconds, least_ess(data["posterior"]["w"].values)]


def main() -> None:
    print("| Sampler | Set-up, s | Draws, s | ESS | Effective draws a second |")
    print("|---|--:|--:|--:|--:|")
    for name, python, side in (("`Polytope`", sys.executable, "ours"), ("hopsy", HOPSY, "peer")):
        if not os.path.exists(python):
            continue
        command = [python, "-W", "ignore", __file__, side]
        settings = os.environ | {"OMP_NUM_THREADS": "1"}
        printed = subprocess.run(command, env=settings, capture_output=True, text=True, check=True)
        setup, seconds, size = json.loads(printed.stdout.splitlines()[-1])
        rate = size / (setup + seconds)
        print(f"| {name} | {setup:.2g} | {seconds:.2g} | {size:,.0f} | {rate:,.0f} |", flush=True)


if __name__ == "__main__":
    if "FLUX" not in os.environ:
        print("Skipped: set FLUX to a file with the arrays S, lb and ub.")
    elif len(sys.argv) == 1:
        main()
    else:
        network = np.load(os.environ["FLUX"])
        run = {"peer": peer, "ours": ours}[sys.argv[1]]
        print(json.dumps(run(network["S"], network["lb"], network["ub"])))
