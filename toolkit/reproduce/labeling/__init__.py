"""Chapter 2 of Yan, *Machine Learning for Our Multi-agentic World*."""

from multiagentic.reproduce import abstention, labeling_theory, multitask
from multiagentic.reproduce.claims import Run


def reproduce(run: Run) -> None:
    labeling_theory.reproduce(run)
    multitask.reproduce(run)
    abstention.reproduce(run)
