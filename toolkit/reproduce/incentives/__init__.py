"""Chapter 4 of Yan, *Machine Learning for Our Multi-agentic World*."""

from multiagentic.reproduce.claims import Run
from multiagentic.reproduce.incentives import deployment, theory


def reproduce(run: Run) -> None:
    theory.reproduce(run)
    deployment.reproduce(run)
    run.notes.append("The chapter has no experiments, so the random graphs and sizes are ours.")
