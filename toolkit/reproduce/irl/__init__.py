"""Chapter 10: inverse reinforcement learning from many agents."""

from multiagentic.reproduce.claims import Run
from multiagentic.reproduce.irl import apprenticeship, bandits


def reproduce(run: Run) -> None:
    bandits.sweeps(run)
    bandits.constructions(run)
    apprenticeship.grids(run)
