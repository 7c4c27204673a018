"""Chapter 7 of Yan, *Machine Learning for Our Multi-agentic World*."""

from multiagentic.reproduce.claims import Run
from multiagentic.reproduce.teams import landmarks, matchups, theory


def reproduce(run: Run) -> None:
    stints = run.find("stints.csv")
    landmarks.reproduce(run)
    theory.reproduce(run)
    matchups.reproduce(run, stints)
