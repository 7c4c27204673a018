"""What rows of data, features or other contributors are worth to a model."""

from multiagentic.valuation.api import value_data, value_features, value_players
from multiagentic.valuation.curves import Curves
from multiagentic.valuation.explanation import Explanation, explain
from multiagentic.valuation.result import Valuation
from multiagentic.valuation.rows import RowValuation, value_rows

__all__ = [
    "Curves",
    "Explanation",
    "RowValuation",
    "Valuation",
    "explain",
    "value_data",
    "value_features",
    "value_players",
    "value_rows",
]
