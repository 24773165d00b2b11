"""Settings for the self-organizing map and the LVQ classifier."""

from collections.abc import Mapping
from math import prod
from typing import Annotated, Any, ClassVar, Literal, Self

from pydantic import Field, ValidationError, model_validator

from somlvq.errors import InputError
from somlvq.settings.section import Section

Side = Annotated[int, Field(ge=1, le=100)]
STUDY_STEPS = 200_000  # Every fold trains a SOM, and more steps fit the voxels no better.
_MAX_CANDIDATES = 32

PAPER: dict[str, dict[str, Any]] = {
    "som": {
        "n_steps": 1_000_000,
        "recipe": "minisom",
        "neighbourhood": "bubble",
        "decorrelate": False,
        "scaling": "max",
    },
    "lvq": {"method": "lvq1", "balanced": False, "use_validation": True},
}


class _Tunable(Section):
    """A table whose `tune` lists other values to try for some of its settings."""

    tunable: ClassVar[tuple[str, ...]]

    @model_validator(mode="after")
    def _check_grid(self) -> Self:
        grid = self.model_dump()["tune"]
        for name, values in grid.items():
            if name not in self.tunable or not values:
                raise ValueError(
                    f"tune takes non-empty lists for {', '.join(self.tunable)}; "
                    f"got {name} = {values}"
                )
            for value in values:
                check_parameters(type(self), {name: value})
        if (count := prod(map(len, grid.values()))) > _MAX_CANDIDATES:
            raise ValueError(f"tune has {count} combinations; the limit is {_MAX_CANDIDATES}")
        return self


class SomSettings(_Tunable):
    """The self-organizing map, and how its counts become activation maps."""

    tunable = ("shape", "scaling", "smoothing")

    shape: tuple[Side, Side] = Field(default=(9, 9), description="Rows and columns of neurons.")
    n_steps: int = Field(
        default=STUDY_STEPS, ge=1, le=20_000_000, description="Voxels presented in training."
    )
    recipe: Literal["ordered", "minisom"] = Field(
        default="ordered",
        description='"ordered" draws from every tumour equally and shrinks a wide neighbourhood; '
        '"minisom" is the paper\'s.',
    )
    neighbourhood: Literal["gaussian", "bubble"] = Field(
        default="gaussian", description='"gaussian" or "bubble".'
    )
    sigma: float | None = Field(
        default=None,
        ge=0.01,
        description='Starting radius in neurons; if unset, 4/9 of the side, or 1 for "minisom".',
    )
    learning_rate: float = Field(default=0.2, gt=0, le=1, description="Starting rate.")
    decorrelate: bool = Field(
        default=True,
        description="Discount what channels share, so that their differences get neurons too.",
    )
    scaling: Literal["sqrt", "log", "fraction", "max"] = Field(
        default="sqrt",
        description='"sqrt", "log" or plain "fraction" of a tumour\'s voxels on each neuron, '
        'or counts over their "max".',
    )
    smoothing: float = Field(
        default=0.0, ge=0, description="Spread each count over this many neurons (Gaussian width)."
    )
    tune: dict[str, list[Any]] = Field(
        default={},
        description="Values of shape, scaling or smoothing to choose among by inner "
        "cross-validation, such as shape = [[6, 6], [9, 9]].",
    )


class LvqSettings(_Tunable):
    """The classifier of activation maps."""

    tunable = (
        "method",
        "prototypes_per_class",
        "learning_rate",
        "epochs",
        "steepness",
        "relevance_penalty",
    )

    method: Literal["lvq1", "lvq2.1", "glvq", "gmlvq"] = Field(
        default="glvq", description='"lvq1" (the paper\'s), "lvq2.1", "glvq" or "gmlvq".'
    )
    prototypes_per_class: int = Field(
        default=1, ge=1, le=32, description="More than one suits a class with distinct kinds."
    )
    learning_rate: float = Field(
        default=0.001, gt=0, lt=1, description='Step of "lvq1" and "lvq2.1".'
    )
    epochs: int = Field(
        default=1000,
        ge=0,
        le=1_000_000,
        description='Passes over the tumours; "glvq" and "gmlvq" stop sooner once converged.',
    )
    balanced: bool = Field(
        default=True,
        description="Give every class the same weight, in training and in the cut-off.",
    )
    steepness: float = Field(
        default=6.0,
        gt=0,
        le=50,
        description='Slope of the sigmoid in "glvq" and "gmlvq"; higher attends to the border.',
    )
    relevance_penalty: float = Field(
        default=0.01, gt=0, description='How firmly "gmlvq" is held to equal relevances.'
    )
    use_validation: bool = Field(
        default=False,
        description="Keep the validation cohort out of the SOM and LVQ, and let it choose the rate "
        "and epochs, as in the paper. Otherwise the model learns from it too.",
    )
    tune: dict[str, list[Any]] = Field(
        default={},
        description="Values of the settings above to choose among by inner cross-validation, "
        "such as prototypes_per_class = [1, 2].",
    )


def check_parameters(table: type[Section], parameters: Mapping[str, Any]) -> None:
    """Hold an estimator's parameters to the limits of the settings with the same names."""
    try:
        table.model_validate({k: v for k, v in parameters.items() if k in table.model_fields})
    except ValidationError as error:
        faults = (
            f"{fault['loc'][0]}: {fault['msg']}; got {fault['input']!r}."
            if fault["loc"]
            else fault["msg"]
            for fault in error.errors()
        )
        raise InputError(" ".join(faults)) from None
