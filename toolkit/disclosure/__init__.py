"""Which examples of a model's decisions can be published without inviting gaming."""

from multiagentic.disclosure.api import disclose
from multiagentic.disclosure.result import Disclosure
from multiagentic.disclosure.sphere import sphere_certainty, sphere_threshold

__all__ = ["Disclosure", "disclose", "sphere_certainty", "sphere_threshold"]
