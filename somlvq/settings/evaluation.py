"""Settings for cross-validation and the tests against chance."""

from pydantic import Field

from somlvq.settings.section import Section


class EvaluationSettings(Section):
    """How every model is judged on the development cohort."""

    enabled: bool = Field(
        default=True, description="false skips cross-validation and permutations."
    )
    folds: int = Field(
        default=5, ge=2, le=20, description="Folds a repeat; fewer if a class is too small."
    )
    repeats: int = Field(
        default=4, ge=1, le=100, description="How often the patients are dealt into folds afresh."
    )
    permutations: int = Field(
        default=999,
        ge=0,
        le=99_999,
        description="Label shuffles behind each p value, whose least value is 1 / (this + 1).",
    )
