"""Recognising still-sealed subjects in a manifest given to `predict` or `validate`."""

from contextlib import suppress
from pathlib import Path

from somlvq.errors import InputError, Problem
from somlvq.io.digest import file_digest
from somlvq.modelfile import Model
from somlvq.study.folder import Study
from somlvq.study.marks import row_marks
from somlvq.study.seal import Seal
from somlvq.subject import Manifest, Source, Subject

STILL_SEALED = (
    "it is sealed for a test that has not been run, and a look now would spend it. "
    "Run `somlvq test` first, or leave the row out. If it only shares a sealed subject's id, "
    "give it another."
)


def study_of(model_path: Path) -> Study:
    """The folder that holds a model. It has no ledger if the model was copied out."""
    return Study(model_path if model_path.is_dir() else model_path.parent)


def sealed_problems(
    model: Model, model_path: Path, manifest: Manifest, *, by_cohort: bool
) -> list[Problem]:
    """The rows that are held out from this model; with `by_cohort`, any row marked `test` too.

    They are known by their files while the model's study can be reached, and otherwise by id.
    """
    study = study_of(model_path)
    seal = Seal(study.ledger, manifest.path)
    try:
        sealed = [
            subject
            for subject in study.cohorts.sealed
            if not study.seal.is_spent(row_marks(subject, study.manifest_path))
        ]
        # A row that has left the test cohort since training is known by its id alone.
        ids = set(model.sealed) - {subject.id for subject in study.cohorts.sealed}
    except InputError:
        sealed, ids = [], set(model.sealed)
    ids -= {name for entry in study.ledger.entries("test") for name in entry["subjects"]}
    files = _Files([source for subject in sealed for source in subject.images.values()])

    def is_sealed(subject: Subject) -> bool:
        named = subject.id in ids or (by_cohort and subject.cohort == "test")
        if named and not seal.is_spent(row_marks(subject, manifest.path)):
            return True
        return any(map(files.hold, subject.images.values()))

    return [Problem(s.id, "cohort", STILL_SEALED) for s in manifest.included if is_sealed(s)]


class _Files:
    """Images that can be recognised by path or, in a copy, by their bytes."""

    def __init__(self, sources: list[Source]) -> None:
        self._sources = set(sources)
        self._by_size: dict[int | None, list[Source]] = {}
        self._digests: dict[Source, str] = {}
        for source in sources:
            self._by_size.setdefault(_size(source), []).append(source)

    def hold(self, source: Source) -> bool:
        if source in self._sources:
            return True
        size = _size(source)
        for other in self._by_size.get(size, []) if size else []:
            with suppress(InputError, OSError):
                if self._digest(source) == self._digest(other):
                    return True
        return False

    def _digest(self, source: Source) -> str:
        if source not in self._digests:
            self._digests[source] = file_digest(source)
        return self._digests[source]


def _size(source: Source) -> int | None:
    """Bytes in a file or under a folder. Only images of equal size need to be read."""
    with suppress(OSError):
        files = source.path.rglob("*") if source.path.is_dir() else [source.path]
        return sum(file.stat().st_size for file in files if file.is_file())
    return None
