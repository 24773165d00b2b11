"""The named ways of building a Rad-Score. The selection steps of each are in `signature`."""

from dataclasses import dataclass

from somlvq.errors import InputError
from somlvq.radiomics.parameters import Parameters, load_parameters
from somlvq.settings.scorers import RadScoreSettings

GROWN, SHRUNK = "perturbed: grown by a voxel", "perturbed: shrunk by a voxel"


@dataclass(frozen=True)
class Recipe:
    """What surrounds a recipe's selection steps."""

    description: str
    features: str | None = None  # None: "mri" or "ct", whichever fits the study.
    erode_mm: float = 0.0
    least_icc: float | None = None  # None: the ICC is reported, and filters nothing.
    perturb_contours: bool = False  # With one reader, take the ICC from perturbed contours.
    oversample: bool = False


RECIPES = {
    "default": Recipe(
        "ICC ≥ 0.75 where other readers' contours exist, then a logistic LASSO whose lambda is set "
        "by rule. Five inner folds scale its weights to the evidence. The cut-off is the base "
        "rate.",
        least_icc=0.75,
    ),
    "kidney-grade": Recipe(
        "The recipe of a four-phase CT study of clear cell kidney cancer grade: ICC ≥ 0.75, "
        "Mann-Whitney with Benjamini-Hochberg, Spearman redundancy above 0.9, and a 10-fold "
        "logistic LASSO at the least deviance. The cut-off is Youden's, on the training scores.",
        features="1046",
        erode_mm=1.0,
        least_icc=0.75,
        perturb_contours=True,
    ),
    "urothelial-pdl1": Recipe(
        "The recipe of a CT study of PD-L1 in urothelial cancer: random oversampling to 50:50, "
        "univariate logistic p < 0.05, then stepwise logistic regression. The cut-off is "
        "Youden's, on the training scores.",
        features="1691",
        oversample=True,
    ),
    "testis-seminoma": Recipe(
        "The recipe of a T2-weighted MRI study of seminoma: ICC ≥ 0.8, t or Mann-Whitney with "
        "Benjamini-Hochberg, Spearman redundancy from 0.8, the ten best by mRMR, and a 5-fold "
        "logistic LASSO by the one-standard-error rule. The cut-off is Youden's, on the training "
        "scores.",
        features="851",
        least_icc=0.8,
        perturb_contours=True,
    ),
}


def recipe_named(name: str) -> Recipe:
    if name not in RECIPES:
        raise InputError(f"There is no recipe {name!r}. Choose from {', '.join(RECIPES)}.")
    return RECIPES[name]


def feature_parameters(settings: RadScoreSettings, *, calibrated: bool) -> Parameters:
    """What to extract. Images that are `calibrated` by a reference tissue are taken for MRI."""
    if settings.features != "auto":
        return load_parameters(settings.features)
    recipe = RECIPES[settings.recipe]
    parameters = load_parameters(recipe.features or ("mri" if calibrated else "ct"))
    if calibrated and not parameters["setting"]["normalize"]:
        # A CT recipe's bins are in Hounsfield units, which MRI does not have.
        parameters["setting"] |= {"normalize": True, "normalizeScale": 100}
    if recipe.erode_mm:
        parameters["setting"]["erodeMask"] = recipe.erode_mm
    return load_parameters(parameters)
