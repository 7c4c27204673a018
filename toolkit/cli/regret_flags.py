"""The flags of the commands that can learn a model in place of solving it."""

from dataclasses import dataclass
from typing import Any

from multiagentic.cli import options
from multiagentic.cli.groups import FlagGroup


@dataclass(frozen=True)
class RegretFlags(FlagGroup):
    heading = "Learning by trial"

    learn: options.Learn = None
    runs: options.Runs = 10
    bonus: options.Bonus = None
    noise: options.Noise = 0.0
    seed: options.Seed = 0
    jobs: options.Jobs = 1

    def require_consistent(self) -> None:
        options.require_learning(self.learn, self.bonus, self.noise)

    def keywords(self) -> dict[str, Any]:
        """Those that every learner takes. Each has its own default bonus."""
        keywords = {"noise": self.noise, "runs": self.runs, "rng": self.seed, "jobs": self.jobs}
        if self.bonus is not None:
            keywords["bonus"] = self.bonus
        return keywords
