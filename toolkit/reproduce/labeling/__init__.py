"""Chapter 2 of Yan, *Machine Learning for Our Multi-agentic World*."""

from multiagentic.reproduce.claims import Run
from multiagentic.reproduce.labeling import abstention, multitask, theory


def reproduce(run: Run) -> None:
    theory.reproduce(run)
    multitask.reproduce(run)
    abstention.reproduce(run)
