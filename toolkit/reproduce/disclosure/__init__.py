"""Chapter 3 of Yan, *Machine Learning for Our Multi-agentic World*."""

from multiagentic.reproduce.claims import Run
from multiagentic.reproduce.disclosure import distancing, theory


def reproduce(run: Run) -> None:
    credit = run.find("default.csv")
    theory.reproduce(run)
    distancing.reproduce(run, credit)
