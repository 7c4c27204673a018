"""Chapter 4 of Yan, *Machine Learning for Our Multi-agentic World*."""

from multiagentic.reproduce import deployment, reward_theory
from multiagentic.reproduce.claims import Run


def reproduce(run: Run) -> None:
    reward_theory.reproduce(run)
    deployment.reproduce(run)
    run.notes.append("The chapter has no experiments, so the random graphs and sizes are ours.")
