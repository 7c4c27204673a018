"""Learning from feedback that comes once for each segment of an episode."""

from multiagentic.segments.design import Design, segment_design
from multiagentic.segments.estimation import StepRewards, segment_rewards
from multiagentic.segments.pricing import SegmentChoice, choose_segments
from multiagentic.segments.regret import learn_segments

__all__ = [
    "Design",
    "SegmentChoice",
    "StepRewards",
    "choose_segments",
    "learn_segments",
    "segment_design",
    "segment_rewards",
]
