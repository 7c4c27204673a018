"""Active learning from a labeler who is paid by the label and may withhold any."""

from multiagentic.labeling.identification import identification_cost
from multiagentic.labeling.labelers import simulate
from multiagentic.labeling.minimax import minimax_cost
from multiagentic.labeling.progress import Progress
from multiagentic.labeling.session import Labeling

__all__ = ["Labeling", "Progress", "identification_cost", "minimax_cost", "simulate"]
