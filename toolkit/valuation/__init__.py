"""What rows of data, features or other contributors are worth to a model."""

from multiagentic.valuation.api import value_data, value_features, value_players
from multiagentic.valuation.curves import Curves
from multiagentic.valuation.result import Valuation

__all__ = ["Curves", "Valuation", "value_data", "value_features", "value_players"]
