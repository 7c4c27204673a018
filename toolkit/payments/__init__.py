"""Stackelberg Markov games: leading a follower by commitment and by payment."""

from multiagentic.payments.contract import Contract
from multiagentic.payments.files import read_markov_game
from multiagentic.payments.learning import learn_to_lead
from multiagentic.payments.responses import best_response, least_payment
from multiagentic.payments.stackelberg import lead

__all__ = [
    "Contract",
    "best_response",
    "lead",
    "learn_to_lead",
    "least_payment",
    "read_markov_game",
]
