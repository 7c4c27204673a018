"""Chapter 3 of Yan, *Machine Learning for Our Multi-agentic World*."""

from multiagentic.reproduce import distancing, sphere_theory
from multiagentic.reproduce.claims import Run


def reproduce(run: Run) -> None:
    credit = run.find("default.csv")
    sphere_theory.reproduce(run)
    distancing.reproduce(run, credit)
