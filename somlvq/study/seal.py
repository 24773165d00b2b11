"""Which test subjects are spent or retired. It guards against slips, not fraud.

A subject is known by its marks, hashes of its content and of where its files lie, so a new name
or a new study folder changes nothing.
"""

from collections.abc import Collection, Mapping
from functools import cached_property
from pathlib import Path
from typing import Any

from filelock import FileLock

from somlvq.errors import InputError, listing
from somlvq.parallel import say
from somlvq.study.ledger import Entry, Ledger, new_entry

SPENT_RECORD = "somlvq-spent.jsonl"
Marks = Collection[str]


class Seal:
    """A study's ledger together with the record beside its manifest or table."""

    def __init__(self, ledger: Ledger | None, table: Path) -> None:
        self._beside = Ledger(table.parent / SPENT_RECORD)
        self._own = [ledger] if ledger else []

    def is_spent(self, marks: Marks) -> bool:
        return not self._spent.isdisjoint(marks) or self.is_retired(marks)

    def is_retired(self, marks: Marks) -> bool:
        return not self._retired.isdisjoint(marks)

    def previous_test(self, model: str, subjects: Mapping[str, Marks]) -> Entry | None:
        """This model's earlier test on these subjects; None if they are fresh.

        Raises `InputError` if another model has spent any of them.
        """
        spent = [subject for subject, marks in subjects.items() if self._spent & set(marks)]
        if not spent:
            return None
        marks = {mark for subject in spent for mark in subjects[subject]}
        tests = [entry for entry in self._entries("test") if marks & marks_in([entry])]
        for entry in tests:
            if entry["model"] == model:
                self.record(entry)
                return entry
        raise InputError(
            f"Test subjects {listing(spent)} were spent on a different model on "
            f"{tests[0]['time'][:10]}, so they can no longer give an unbiased figure. Run "
            "`somlvq retire` on this study to move them into development, and seal new subjects."
        )

    def spent_marks(self, subjects: Collection[str]) -> set[str]:
        """The marks under which the subjects with these ids were spent."""
        spent = [entry["subjects"] for entry in self._entries("test")]
        return {mark for each in spent for name in subjects for mark in each.get(name, ())}

    def models_judged(self, marks: Marks) -> set[str]:
        """The models that have been tested or validated on a subject with any of these marks."""
        entries = [*self._entries("test"), *self._entries("validate")]
        return {entry["model"] for entry in entries if not marks_in([entry]).isdisjoint(marks)}

    def spend(self, model: str, subjects: Mapping[str, Marks], results: Any) -> Entry:
        """Record a test with its results, which from then on are only ever redrawn."""
        return self.record(
            new_entry("test", model=model, subjects=_sorted(subjects), results=results)
        )

    def retire(self, subjects: Mapping[str, Marks]) -> Entry:
        return self.record(new_entry("retire", subjects=_sorted(subjects)))

    def record(self, entry: Entry) -> Entry:
        """Put `entry` in both records. Repeating this mends a run that died between the two."""
        for ledger in self._own:
            ledger.append(entry)
        try:
            # Two studies may share one manifest folder.
            with FileLock(self._beside.path.with_name(f".{SPENT_RECORD}.lock")):
                self._beside.append(entry)
        except OSError as error:
            say(
                f"Could not write {self._beside.path} ({error.strerror}), so only this study "
                "knows how these subjects were used."
            )
        vars(self).pop("_spent", None)
        vars(self).pop("_retired", None)
        return entry

    @cached_property
    def _spent(self) -> set[str]:
        return marks_in(self._entries("test"))

    @cached_property
    def _retired(self) -> set[str]:
        return marks_in(self._entries("retire"))

    def _entries(self, event: str) -> list[Entry]:
        return [entry for ledger in (*self._own, self._beside) for entry in ledger.entries(event)]


def marks_in(entries: list[Entry]) -> set[str]:
    return {mark for entry in entries for marks in entry["subjects"].values() for mark in marks}


def _sorted(subjects: Mapping[str, Marks]) -> dict[str, list[str]]:
    return {subject: sorted(subjects[subject]) for subject in sorted(subjects)}
