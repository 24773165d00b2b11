"""From a cohort's rows to what the models read, with every subject's problems gathered."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from somlvq.errors import InputError, Problem, problems_in, raise_problems
from somlvq.evaluate.inputs import Inputs, Truth
from somlvq.io.acquisition import family_findings
from somlvq.modelfile import Recipe
from somlvq.output import write_bytes
from somlvq.parallel import Workers
from somlvq.prepare.calibrate import divisor_values, unused_numbers
from somlvq.prepared import Alignment
from somlvq.report.quality import picture_path
from somlvq.study.cache import Cache
from somlvq.study.marks import content_marks
from somlvq.study.stages import Stages
from somlvq.subject import Subject
from somlvq.voxels import VoxelFiles


@dataclass(frozen=True, eq=False)
class Tumour:
    """A prepared subject, small enough to hold a thousand: its voxels stay in the cache."""

    subject: Subject
    alignment: Alignment
    divisor_values: dict[str, float]
    voxels: Path
    percentiles: NDArray[np.float64]
    features: NDArray[np.float64] | None
    notes: tuple[Problem, ...]

    @property
    def marks(self) -> set[str]:
        return content_marks(self.alignment.fingerprints)

    @property
    def remarks(self) -> list[str]:
        return [str(replace(note, subject=None)) for note in self.notes]


@dataclass(frozen=True, eq=False)
class Preparer:
    """Prepares subjects by a recipe. Pictures of failed fits go into `pictures`."""

    recipe: Recipe
    cache: Cache
    pictures: Path
    contours: tuple[str, ...] = ()

    def stages(self, subject: Subject) -> Stages:
        return Stages(subject, self.recipe.channels, self.recipe.settings, self.cache)

    def prepare_all(
        self, subjects: Sequence[Subject], workers: Workers, known: Iterable[Problem] = ()
    ) -> tuple[list[Tumour], list[Problem]]:
        """The tumours that could be prepared, and the `known` problems with the new ones."""
        known = list(known)
        tumours, problems = [], []
        for outcome in workers.map(partial(Preparer.prepare, self), subjects, "Preparing subjects"):
            if isinstance(outcome, Tumour):
                tumours.append(outcome)
            else:
                problems += outcome
        told = {(problem.subject, problem.column) for problem in known}
        return tumours, known + [p for p in problems if (p.subject, p.column) not in told]

    def prepare(self, subject: Subject) -> Tumour | list[Problem]:
        try:
            return self._prepare(self.stages(subject))
        except InputError as error:
            return problems_in(error, subject.id)

    def inputs(self, tumours: Sequence[Tumour]) -> Inputs:
        recipe = self.recipe
        inputs = Inputs(
            channels=recipe.channels,
            voxels=VoxelFiles(tumour.voxels for tumour in tumours),
            volumes_ml=np.array([tumour.alignment.volume_ml for tumour in tumours]),
            percentiles=np.array([tumour.percentiles for tumour in tumours]),
            clinical=clinical_inputs(recipe, [tumour.subject for tumour in tumours]),
        )
        if recipe.feature_parameters is None:
            return inputs
        from somlvq.radiomics.names import channel_feature_names

        return replace(
            inputs,
            features=np.array([tumour.features for tumour in tumours]),
            feature_names=tuple(channel_feature_names(recipe.channels, recipe.feature_parameters)),
            contours=self.contours,
        )

    def _prepare(self, stages: Stages) -> Tumour:
        subject, alignment, recipe = stages.subject, stages.alignment, self.recipe
        problems = list(alignment.problems)
        try:
            values = divisor_values(subject, alignment, recipe.divisors)
        except InputError as error:
            problems += problems_in(error, subject.id)
        if problems and (
            alignment.reference_faults or any(f.stops for f in alignment.fits.values())
        ):
            problems = self._with_picture(stages, problems)
        raise_problems(problems)
        mismatches, notes = family_findings(subject.id, stages.acquisitions, recipe.divisors)
        raise_problems(mismatches)

        voxels, percentiles = stages.voxels(values)
        features = None
        if recipe.feature_parameters is not None:
            features, texts = stages.features(recipe.feature_parameters, self.contours)
            notes = [*notes, *(Problem(subject.id, "radiomics", text) for text in texts)]
        remarks = (*alignment.notes, *notes, *unused_numbers(subject, recipe.divisors))
        return Tumour(subject, alignment, values, voxels, percentiles, features, remarks)

    def _with_picture(self, stages: Stages, problems: list[Problem]) -> list[Problem]:
        path = picture_path(self.pictures, stages.subject.id)
        write_bytes(path, stages.picture)
        return [replace(p, message=f"{p.message} Look at {path}") for p in problems]


def clinical_inputs(recipe: Recipe, subjects: Sequence[Subject]) -> NDArray[np.str_] | None:
    if "clinical" not in recipe.settings.baselines:
        return None
    from somlvq.radiomics.clinical import clinical_cells

    return clinical_cells(subjects, recipe.settings.clinical)


def truth_of(tumours: Sequence[Tumour], classes: Sequence[str], positive: str) -> Truth:
    return Truth(
        subjects=[tumour.subject.id for tumour in tumours],
        labels=[tumour.subject.label or "" for tumour in tumours],
        groups=[tumour.subject.group for tumour in tumours],
        sites=[tumour.alignment.site for tumour in tumours],
        classes=classes,
        positive=positive,
    )
