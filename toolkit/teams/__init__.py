"""Who contributes what, from the scores of the teams that happened to play."""

from multiagentic.teams.bounds import shapley_error_bound, teams_needed
from multiagentic.teams.fitting import fit_teams
from multiagentic.teams.identification import Identification
from multiagentic.teams.posterior import TeamPosterior
from multiagentic.teams.result import TeamFit
from multiagentic.teams.selection import BestTeam

__all__ = [
    "BestTeam",
    "Identification",
    "TeamFit",
    "TeamPosterior",
    "fit_teams",
    "shapley_error_bound",
    "teams_needed",
]
