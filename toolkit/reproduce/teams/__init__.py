"""Chapter 7 of Yan, *Machine Learning for Our Multi-agentic World*."""

from multiagentic.reproduce import landmarks, matchups, team_theory
from multiagentic.reproduce.claims import Run


def reproduce(run: Run) -> None:
    stints = run.find("stints.csv")
    landmarks.reproduce(run)
    team_theory.reproduce(run)
    matchups.reproduce(run, stints)
