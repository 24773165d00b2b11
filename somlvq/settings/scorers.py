"""Settings for the Rad-Score and the clinical model."""

from typing import Literal, Self

from pydantic import Field, model_validator

from somlvq.settings.section import Section

RecipeName = Literal["default", "kidney-grade", "urothelial-pdl1", "testis-seminoma"]


class RadScoreSettings(Section):
    """The radiomics baseline."""

    recipe: RecipeName = Field(
        default="default",
        description='"default", or a paper\'s: "kidney-grade", "urothelial-pdl1", '
        '"testis-seminoma".',
    )
    features: str = Field(
        default="auto",
        description='"auto" (the recipe\'s own), "mri", "ct", "851", "1046", "1691" or a '
        "PyRadiomics YAML file.",
    )
    per_channel: bool = Field(
        default=False, description="Also build and evaluate a score from each channel alone."
    )


class ClinicalSettings(Section):
    """The clinical model. No manifest column is a predictor unless it is named here."""

    columns: tuple[str, ...] = Field(
        default=(), description="Manifest columns known before the diagnosis, such as age."
    )
    categorical: tuple[str, ...] = Field(
        default=(), description="Those of the columns whose numbers are codes, such as a stage."
    )

    @model_validator(mode="after")
    def _categorical_are_named(self) -> Self:
        if stray := [name for name in self.categorical if name not in self.columns]:
            raise ValueError(f"categorical names {stray}, which columns does not list")
        return self
