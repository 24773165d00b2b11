"""A small synthetic cohort in a folder of its own, driven through the command line."""

import csv
import hashlib
import json
from dataclasses import dataclass
from pathlib import Path

from somlvq.cli import main

QUICK = """
baselines = ["volume", "histogram"]
registration.method = "header"
som.n_steps = 5000
evaluation = { folds = 2, repeats = 1, permutations = 19 }
"""
DEVELOPMENT = [f"synthetic-{number:02d}" for number in range(1, 9)]
SEALED = [f"synthetic-{number:02d}" for number in range(9, 13)]


def run(*arguments):
    return main([str(argument) for argument in arguments])


def read_rows(path):
    with path.open(newline="", encoding="utf-8-sig") as file:
        return list(csv.DictReader(file))


def write_rows(path, rows):
    with path.open("w", newline="", encoding="utf-8") as file:
        table = csv.DictWriter(file, list(dict.fromkeys(key for row in rows for key in row)))
        table.writeheader()
        table.writerows(rows)
    return path


def snapshot(folder):
    """Every file's hash, but for the cache's."""
    files = (path.relative_to(folder) for path in folder.rglob("*") if path.is_file())
    return {
        name.as_posix(): hashlib.sha256((folder / name).read_bytes()).hexdigest()
        for name in files
        if name.parts[0] != "cache"
    }


@dataclass
class Project:
    root: Path

    def __post_init__(self):
        self.manifest = self.root / "data_manifest.csv"
        self.settings = self.root / "quick.toml"
        self.study = self.root / "study"

    def training(self, *options, out=None, manifest=None):
        """The arguments of a quick `train`."""
        jobs = () if "--jobs" in options else ("--jobs", 1)
        arguments = "train", manifest or self.manifest, "--out", out or self.study
        return [*map(str, (*arguments, "--settings", self.settings, *jobs, *options))]

    def train(self, *options, **places):
        return run(*self.training(*options, **places))

    def test(self, study=None):
        return run("test", study or self.study, "--jobs", 1)

    def predict(self, rows):
        """The exit code, and the predictions by subject."""
        manifest, out = write_rows(self.root / "new.csv", rows), self.root / "predictions.csv"
        code = run("predict", self.study / "model.somlvq", manifest, "--out", out, "--jobs", 1)
        return code, {row["subject"]: row for row in read_rows(out)}

    def rows(self):
        return read_rows(self.manifest)

    def edit(self, subject, /, **cells):
        rows = [row | cells if row["subject"] == subject else row for row in self.rows()]
        write_rows(self.manifest, rows)

    def results(self, study=None):
        return json.loads(((study or self.study) / "results.json").read_bytes())

    def model(self, study=None):
        return ((study or self.study) / "model.somlvq").read_bytes()

    def events(self):
        lines = (self.study / "ledger.jsonl").read_bytes().splitlines()
        return [json.loads(line)["event"] for line in lines]
