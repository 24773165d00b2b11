"""Learning vector quantization of activation maps, and the leave-out search."""

from somlvq.lvq.classifier import LVQClassifier
from somlvq.lvq.schedules import Schedules, compare_schedules
from somlvq.lvq.search import Funnel, LeaveOutSearch, leave_out_search

__all__ = [
    "Funnel",
    "LVQClassifier",
    "LeaveOutSearch",
    "Schedules",
    "compare_schedules",
    "leave_out_search",
]
