"""A viewer of the cohort and its cases that opens from disk, with no server, network or WebGL."""

from somlvq.report.viewer.casefile import write_case
from somlvq.report.viewer.index import CaseRecord, Training, read_cases, write_index

__all__ = ["CaseRecord", "Training", "read_cases", "write_case", "write_index"]
