"""A whole study on the synthetic kidney cohort."""

from pathlib import Path

from somlvq.parallel import Workers
from somlvq.phantom import write_cohort
from somlvq.study.folder import Study
from somlvq.study.testing import run_test
from somlvq.study.train import train


def run_demo(folder: Path, *, full_size: bool, seed: int, workers: Workers) -> Study:
    manifest = write_cohort(folder, full_size=full_size, seed=seed, workers=workers)
    return run_test(train(manifest, folder / "study", workers=workers).path, workers)
