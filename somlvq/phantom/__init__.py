"""A seeded synthetic kidney cohort. Its accuracy says nothing about real tumours."""

from somlvq.phantom.cohort import write_cohort

__all__ = ["write_cohort"]
