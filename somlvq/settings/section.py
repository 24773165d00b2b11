"""The base of every settings table."""

from pydantic import BaseModel, ConfigDict


class Section(BaseModel):
    """A table of study.toml. Each field's description becomes its comment there."""

    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False, defer_build=True)
