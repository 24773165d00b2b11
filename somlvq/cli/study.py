"""The commands of a study, from splitting a cohort to predicting new subjects."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from cyclopts import Parameter

from somlvq.cli.options import Jobs, Scheduler
from somlvq.errors import listing, raise_problems
from somlvq.parallel import Workers

if TYPE_CHECKING:
    from somlvq.study.folder import Study

MovedManifest = Annotated[
    Path | None, Parameter(help="Where the study's manifest is, if it has moved since training.")
]


def demo(
    folder: Path = Path("demo"), /, *, full_size: bool = False, seed: int = 0, jobs: Jobs = None
) -> None:
    """Write a synthetic kidney cohort, then train and test on it.

    Parameters
    ----------
    folder
        Gets the images, data_manifest.csv and study/.
    full_size
        Volumes of 320×260×72, with about 3.3 million development voxels.
    seed
        Chooses the cohort.
    """
    workers = Workers(jobs)
    with workers.starting("somlvq.study.demo"):
        from somlvq.study.demo import run_demo

    study = run_demo(folder, full_size=full_size, seed=seed, workers=workers)
    _print_training(study)
    _print_test(study.results, study.path)


def split(
    manifest: Path,
    /,
    *,
    out: Path,
    test: float = 0.3,
    validation: float = 0.175,
    seed: int = 0,
    jobs: Jobs = None,
) -> None:
    """Add stratified, volume-matched cohorts to a manifest.

    Parameters
    ----------
    manifest
        CSV or .xlsx, with a row per tumour.
    out
        The new manifest; its paths are rewritten for its place.
    test
        Patients to seal: a share, or a number.
    validation
        Patients for the validation cohort: a share, or a number.
    seed
        Starts the random choice.
    """
    from somlvq.study.split import split

    split(manifest, out, test=test, validation=validation, seed=seed, workers=Workers(jobs))


def train(
    manifest: Path,
    /,
    *,
    out: Path,
    settings: Path | None = None,
    preset: str | None = None,
    positive: str | None = None,
    channels: str | None = None,
    baselines: str | None = None,
    seed: int | None = None,
    jobs: Jobs = None,
    scheduler: Scheduler = None,
) -> None:
    """Train and cross-validate on the development subjects.

    No test subject's file is opened. Options override --settings, which overrides --preset.

    Parameters
    ----------
    manifest
        CSV or .xlsx, with a row per tumour.
    out
        The study folder.
    settings
        A TOML file, such as an earlier study's study.toml.
    preset
        "paper" follows the published recipe to the letter.
    positive
        The positive class; by default the rarer one.
    channels
        Comma list of the channels to use; by default all.
    baselines
        Comma list of volume, histogram, radscore and clinical, or none; by default the first three.
    seed
        Starts every random choice; 0 by default.
    """
    from somlvq.settings.study import load_settings

    chosen = load_settings(
        settings, preset, positive=positive, channels=channels, baselines=baselines, seed=seed
    )
    workers = Workers(jobs, scheduler)
    with workers.starting("somlvq.study.train"):
        from somlvq.study.train import train

    _print_training(train(manifest, out, chosen, workers))


def test(
    study: Path,
    /,
    *,
    manifest: MovedManifest = None,
    jobs: Jobs = None,
    scheduler: Scheduler = None,
) -> None:
    """Evaluate the model on the sealed cohort, once.

    Parameters
    ----------
    study
        The folder that train wrote.
    """
    workers = Workers(jobs, scheduler)
    with workers.starting("somlvq.study.testing"):
        from somlvq.study.testing import run_test

    tested = run_test(study, workers, manifest)
    _print_test(tested.results, tested.path)


def retire(study: Path, /, *, manifest: MovedManifest = None) -> None:
    """Move a spent test cohort into development.

    Parameters
    ----------
    study
        The folder that train wrote. The manifest is not edited.
    """
    from somlvq.study.testing import retire

    print(f"Retired {listing(retire(study, manifest))}. The next `somlvq train` learns from them.")


def validate(
    model: Path, manifest: Path, /, *, out: Path, jobs: Jobs = None, scheduler: Scheduler = None
) -> None:
    """Evaluate a frozen model on an outside cohort.

    Parameters
    ----------
    model
        A model.somlvq, or its study folder.
    manifest
        The outside cohort, with labels.
    out
        Folder for the report.
    """
    from somlvq.study.validate import validate

    _print_test(validate(model, manifest, out, Workers(jobs, scheduler)), out)


def predict(
    model: Path, manifest: Path, /, *, out: Path, jobs: Jobs = None, scheduler: Scheduler = None
) -> None:
    """Score new subjects with a frozen model.

    A row that cannot be scored gets its reason; the rest are scored, and the exit code is 2.

    Parameters
    ----------
    model
        A model.somlvq, or its study folder.
    manifest
        The subjects; labels are not needed.
    out
        The CSV of predictions. A viewer is written beside it.
    """
    from somlvq.study.predict import predict

    raise_problems(predict(model, manifest, out, Workers(jobs, scheduler)))


def _print_training(study: "Study") -> None:
    from somlvq.report.study_reports import development_verdict

    print(*development_verdict(study.results), sep="\n")
    print(f"Report: {study.path / 'report.html'}")


def _print_test(results: dict, folder: Path) -> None:
    from somlvq.report.study_reports import cohort_verdict

    print(*cohort_verdict(results), sep="\n")
    print(f"Report: {folder / 'test_report.html'}\nViewer: {folder / 'viewer' / 'index.html'}")
