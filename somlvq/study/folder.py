"""A study folder: where its files lie, and reading them back."""

import hashlib
import json
import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cached_property
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from somlvq.errors import InputError
from somlvq.io.manifest import read_manifest
from somlvq.modelfile import Model, Recipe, load_model
from somlvq.output import remove_partial_files, replacing
from somlvq.parallel import say
from somlvq.study.cache import Cache
from somlvq.study.cohorts import Cohorts
from somlvq.study.ledger import Entry, Ledger
from somlvq.study.seal import Seal
from somlvq.study.tumours import Preparer
from somlvq.subject import Manifest, Subject

MODEL = "model.somlvq"
RESULTS = "results.json"
SETTINGS = "study.toml"
LEDGER = "ledger.jsonl"
REPORT = "report.html"
TEST_REPORT = "test_report.html"


class Study:
    """The folder at `path`. Give `manifest` only if it has moved since training."""

    def __init__(self, path: str | Path, manifest: Path | None = None) -> None:
        self.path = Path(path).absolute()
        self.cache = Cache(self.path / "cache")
        self.ledger = Ledger(self.path / LEDGER)
        self._manifest_path = manifest

    @contextmanager
    def locked(self) -> Iterator[None]:
        """Keep other runs out. The system lifts the lock when its process dies."""
        lock = FileLock(self.cache.folder / "lock", blocking=False)
        try:
            self.cache.folder.mkdir(parents=True, exist_ok=True)
            lock.acquire()
        except Timeout:
            raise InputError(
                f"Another somlvq command is working on {self.path}. Wait for it to finish."
            ) from None
        except OSError as error:
            raise InputError(
                f"Cannot write in {self.path}: {error.strerror}. Choose a folder that you can "
                "write, or copy the study into one."
            ) from error
        try:
            self.cache.remove_outdated()
            remove_partial_files(self.path)
            yield
        finally:
            lock.release()

    @cached_property
    def training(self) -> Entry:
        """The ledger's entry for the latest `train`."""
        entries = self.ledger.entries("train")
        if not entries:
            raise InputError(
                f"{self.path} holds no trained study. Give the folder that `somlvq train --out` "
                "wrote; if that was interrupted, run it again."
            )
        return entries[-1]

    @cached_property
    def model(self) -> Model:
        expected = self.training["model"]
        model = load_model(self.path / MODEL)
        if model.digest != expected:
            raise self._unfinished(MODEL)
        return model

    @cached_property
    def results(self) -> dict[str, Any]:
        expected = self.training["model"]
        with suppress(FileNotFoundError, ValueError, LookupError, TypeError):
            results = json.loads((self.path / RESULTS).read_bytes())
            if results["hashes"]["model"] == expected:
                return results
        raise self._unfinished(RESULTS)

    @cached_property
    def manifest_path(self) -> Path:
        """Where the manifest is now, whether it moved with the study or stayed."""
        if self._manifest_path:
            return self._manifest_path.absolute()
        record = self.training["manifest"]
        places = [Path(os.path.normpath(self.path / record["relative"])), Path(record["path"])]
        found = [path for path in dict.fromkeys(places) if path.is_file()]
        if not found:
            raise InputError(
                f"The study's manifest is no longer at {record['path']}. Put it back, or say "
                "where it is with --manifest."
            )
        if len(found) == 1:
            return found[0]
        # Either the study was copied with its manifest, or it has moved next to another one.
        chosen = found[0] if self._lists_our_subjects(found[0]) else found[1]
        say(f"The study has moved. Its manifest is taken to be {chosen}; --manifest names another.")
        return chosen

    @cached_property
    def manifest(self) -> Manifest:
        return read_manifest(self.manifest_path)

    @cached_property
    def seal(self) -> Seal:
        return Seal(self.ledger, self.manifest_path)

    @cached_property
    def cohorts(self) -> Cohorts:
        return Cohorts.of(self.manifest, self.seal)

    def manifest_record(self) -> dict[str, str]:
        """What the ledger keeps, so as to find and to vouch for the manifest."""
        path = relative = str(self.manifest_path)
        with suppress(ValueError):  # on another drive
            relative = Path(os.path.relpath(path, self.path)).as_posix()
        return {"path": path, "relative": relative, "sha256": sha256(self.manifest_path)}

    def preparer(self, recipe: Recipe, contours: tuple[str, ...] = ()) -> Preparer:
        """Prepares subjects into this study's cache, with the pictures of failed fits."""
        return Preparer(recipe, self.cache, self.cache.folder / "failed", contours)

    def keep_test(self, model: str) -> None:
        """A test cannot be repeated, so copy its model and report before they are replaced."""
        tested = [entry["model"] for entry in self.ledger.entries("test")]
        if model not in tested:
            return
        folder = self.path / "tested" / f"{len(tested) - tested[::-1].index(model)}-{model[:12]}"
        for name in (MODEL, RESULTS, SETTINGS, TEST_REPORT):
            if (self.path / name).exists() and not (folder / name).exists():
                with replacing(folder / name) as scratch:
                    shutil.copyfile(self.path / name, scratch)
        say(f"The earlier test is kept, with its model and report, in {folder}")

    def development_subjects(self) -> list[Subject]:
        """The manifest's rows for the tumours that the model was developed on."""
        return self._rows([tumour.subject for tumour in self.model.known])

    def _lists_our_subjects(self, manifest: Path) -> bool:
        with suppress(InputError):
            return any(s.id in self.training["subjects"] for s in read_manifest(manifest).subjects)
        return False

    def _rows(self, ids: list[str]) -> list[Subject]:
        rows = {subject.id: subject for subject in self.manifest.subjects}
        if missing := [name for name in ids if name not in rows]:
            raise InputError(
                f"Subject {missing[0]} is no longer in {self.manifest_path}. Put the row back, or "
                "run `somlvq train` again."
            )
        return [rows[name] for name in ids]

    def _unfinished(self, name: str) -> InputError:
        return InputError(
            f"{self.path / name} is not the one that the last finished training wrote. It was "
            "changed, or a later `somlvq train` was interrupted: run that command again."
        )


def sha256(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
