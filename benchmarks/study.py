"""Whole commands, by the wall clock, on synthetic cohorts that are written into FOLDER.

python benchmarks/study.py full FOLDER     # full-size train, beside reading its files
python benchmarks/study.py cold FOLDER     # what compiling adds to a first run
python benchmarks/study.py scale FOLDER    # 100 against 1,000 subjects
python benchmarks/study.py kill FOLDER     # kill -9 at 20 random moments
"""

import json
import os
import random
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import SimpleITK as sitk
from running import SOMLVQ, Run, run

from somlvq.io.manifest import read_manifest
from somlvq.parallel import Workers
from somlvq.phantom import write_cohort

BARE = "baselines = []\nevaluation.enabled = false\n"


def cohort(folder: Path, **options: object) -> Path:
    manifest = folder / "data_manifest.csv"
    return manifest if manifest.exists() else write_cohort(folder, workers=Workers(None), **options)


def train(manifest: Path, settings: str, *options: object, again: bool = False, env=None) -> Run:
    study, file = manifest.with_name("study"), manifest.with_name("benchmark.toml")
    if not again:
        shutil.rmtree(study, ignore_errors=True)
    file.write_text(settings)
    return run("train", manifest, "--out", study, "--settings", file, *options, env=env)


def show(name: str, result: Run) -> Run:
    stages = ", ".join(f"{stage} {seconds:.1f}" for stage, seconds in result.stages.items())
    drawing = sum(s for stage, s in result.stages.items() if stage.startswith("Drawing"))
    print(f"{name}: {result}; drawing {drawing / result.seconds:.0%} ({stages})", flush=True)
    return result


def reading_seconds(manifest: Path) -> float:
    sitk.ProcessObject.SetGlobalDefaultNumberOfThreads(1)
    start = time.perf_counter()
    for subject in read_manifest(manifest).included:
        for source in subject.sources.values() if subject.cohort != "test" else ():
            sitk.ReadImage(source.path)
    return time.perf_counter() - start


def full(folder: Path) -> None:
    manifest = cohort(folder / "full", full_size=True)
    train(cohort(folder / "tiny", tiny=True), "")  # compiles
    reading = min(reading_seconds(manifest) for _ in range(2))
    print(f"SimpleITK reads the development files in {reading:.2f} s")
    one = show("no evaluation, one worker", train(manifest, BARE, "--jobs", 1))
    bare = show("no evaluation", train(manifest, BARE))
    show("again, another LVQ", train(manifest, BARE + 'lvq.method = "lvq1"', again=True))
    cheap = show("cheap baselines", train(manifest, 'baselines = ["volume", "histogram"]'))
    show("every default", train(manifest, ""))
    print(f"{bare.seconds / reading:.2f} times reading")
    print(f"evaluation takes it to {cheap.seconds / bare.seconds:.2f} times")
    gain = one.stages["Preparing subjects"] / bare.stages["Preparing subjects"]
    print(f"two workers prepare {gain:.2f} times as fast, their start included")


def cold(folder: Path) -> None:
    manifest = cohort(folder / "tiny", tiny=True)
    with tempfile.TemporaryDirectory() as kernels:
        env = os.environ | {"NUMBA_CACHE_DIR": kernels}
        first, second = (show(name, train(manifest, "", env=env)) for name in ("cold", "warm"))
    print(f"compiling adds {first.seconds - second.seconds:.1f} s")


def scale(folder: Path) -> None:
    manifests = [cohort(folder / str(n), tiny=True, cohorts=(n, 0, 0)) for n in (100, 1000)]
    for name, settings in {"no baselines": "baselines = []", "every default": ""}.items():
        few, many = (show(f"{name}, {m.parent.name}", train(m, settings)) for m in manifests)
        print(f"time × {many.seconds / few.seconds:.1f}, memory × {many.peak_gb / few.peak_gb:.2f}")


def kill(folder: Path) -> None:
    """Half of the kills fall in `train`, and half in `test`."""
    manifest = cohort(folder / "killed", tiny=True, cohorts=(8, 2, 4))
    study, rng = manifest.with_name("study"), random.Random(0)
    commands = [("train", manifest, "--out", study), ("test", study)]

    def outcome() -> tuple[bytes, bytes, int]:
        entries = map(json.loads, (study / "ledger.jsonl").read_bytes().splitlines())
        tests = sum(entry["event"] == "test" for entry in entries)
        return (study / "model.somlvq").read_bytes(), (study / "results.json").read_bytes(), tests

    def clear() -> None:
        shutil.rmtree(study, ignore_errors=True)
        manifest.with_name("somlvq-spent.jsonl").unlink(missing_ok=True)

    clear()
    lengths, expected = [run(*command).seconds for command in commands], outcome()
    for _ in range(10):
        clear()
        for command, seconds in zip(commands, lengths, strict=True):
            quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
            with subprocess.Popen([*SOMLVQ, *map(str, command)], **quiet) as process:
                time.sleep(moment := rng.uniform(0.1, 0.95) * seconds)
                fate = "killed" if process.poll() is None else "HAD FINISHED"
                process.kill()
            rest = run(*command).seconds
            print(f"{command[0]}: {fate} at {moment:.1f} of {seconds:.1f} s; then {rest:.1f} s")
        if outcome() != expected:
            raise SystemExit("The results differ from an undisturbed run's.")
    print("Every run ended with the same model, the same results and one test entry.")


if __name__ == "__main__":
    {f.__name__: f for f in (full, cold, scale, kill)}[sys.argv[1]](Path(sys.argv[2]).absolute())
