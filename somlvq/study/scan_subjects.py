"""Whose scans and contours these are: subjects' ids from folders, file names and headers."""

import os
import re
from collections import Counter, defaultdict
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path, PurePath

from somlvq.errors import InputError, listing
from somlvq.io.survey import Item
from somlvq.io.words import fold

# What anonymisers write for everyone, and which therefore tells nobody apart.
_PLACEHOLDER = re.compile(r"anon(ym[a-z]*)?|unknown|none|n/?a|patient|[0x_\W]*", re.IGNORECASE)


@dataclass(eq=False)
class Person:
    """One row of the draft."""

    id: str
    patient_id: str = ""  # from the header, so for joining only
    scans: list[Item] = field(default_factory=list)
    contours: list[Item] = field(default_factory=list)
    cells: dict[str, str] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)

    @property
    def aliases(self) -> set[str]:
        return {self.id, self.id.removeprefix("sub-")}


def people_of(
    scans: Sequence[Item],
    root: Path,
    expression: str | None,
    by_header: bool,
    known: Collection[str],
) -> tuple[list[Person], list[Item]]:
    """The subjects, and the scans in whose path `expression` finds no id.

    `known` holds the folded ids of the user's own spreadsheet, which are no secret of a header.
    """
    groups: dict[tuple[str, str], list[Item]] = defaultdict(list)
    strays = []
    for item, name in _named(scans, root, expression):
        patient = "" if _PLACEHOLDER.fullmatch(item.patient) else item.patient
        if by_header and patient:
            groups[patient, patient].append(item)
        elif name:
            groups[name, patient].append(item)
        else:
            strays.append(item)
    patients = Counter(name for name, patient in groups if patient)
    for name, patient in list(groups):
        if patient and patients[name] == 1 and all(i.name for i in groups.get((name, ""), ())):
            groups[name, patient] += groups.pop((name, ""), [])  # NIfTI copies beside the DICOM
    sharing = Counter(name for name, _ in groups)
    people, taken, numbers = [], {name for name, _ in groups}, Counter[str]()
    for (name, patient), items in groups.items():
        person = Person(name, patient, items)
        if patient and sharing[name] > 1:
            if fold(patient) in known and patient not in taken:
                person.id = patient
            while person.id in taken:
                numbers[name] += 1
                person.id = f"{name}-{numbers[name]:03}"
            if person.id != patient:
                person.notes.append("subject: several patients share its folder, so it is numbered")
            taken.add(person.id)
        people.append(person)
    people.sort(key=lambda person: person.id)
    _tie_patients(people)
    return people, strays


def _named(scans: Sequence[Item], root: Path, expression: str | None) -> Iterator[tuple[Item, str]]:
    if expression is not None:
        try:
            finder = re.compile(expression)
        except re.error as error:
            raise InputError(f"--subject {expression} is no regular expression: {error}.") from None
        for item in scans:
            found = finder.search(item.source.path.relative_to(root).as_posix())
            yield item, (found[min(finder.groups, 1)] or "") if found else ""
        return
    # An examination's series may lie in folders of their own, and still are one person's.
    studies = defaultdict(list)
    for item in scans:
        studies[item.patient, item.study or str(item.folder)].append(item)
    homes = [Path(os.path.commonpath([i.folder for i in items])) for items in studies.values()]
    shared = Path(os.path.commonpath(homes))
    for home, items in zip(homes, studies.values(), strict=True):
        above = [*shared.relative_to(root).parts] or [root.name or "subject"]
        for item in items:
            parts = [root.name, *home.relative_to(root).parts]
            is_named = item.patient in parts and not _PLACEHOLDER.fullmatch(item.patient)
            own = home.relative_to(shared).parts
            yield item, item.patient if is_named else _id_from(above, own, item.name)


def _id_from(shared: Sequence[str], own: Sequence[str], name: str) -> str:
    """The id in a path, of which `shared` are the folders that all the scans have in common."""
    if bids := re.search(r"(?<![^/])sub-[A-Za-z0-9]+(?![^/_])", "/".join([*shared, *own, name])):
        return bids[0]
    prefix = re.match(r"(?![Tt][12])\D*\d+" if not own else r"\D*\d\d+", name)
    numbered = [[part for part in parts if re.search(r"\d\d", part)] for parts in (own, shared)]
    return [*numbered[0], *([prefix[0]] if prefix else []), *own, *numbered[1], *shared][0]


def _tie_patients(people: Sequence[Person]) -> None:
    rows = defaultdict(list)
    for person in people:
        if person.patient_id:
            rows[person.patient_id].append(person)
    for same in rows.values():
        names = listing(person.id for person in same)
        for person in same if len(same) > 1 else ():
            person.cells["patient"] = same[0].id
            person.notes.append(
                f"patient: {names} have one PatientID; clear the cell if they are different people"
            )


class Owners:
    """Finds the subject whom a contour belongs to."""

    def __init__(self, people: Sequence[Person]) -> None:
        self._by_words: dict[tuple[str, ...], set[Person]] = defaultdict(set)
        self._by_header: dict[str, set[Person]] = defaultdict(set)
        for person in people:
            for alias in person.aliases:
                self._by_words[_words(alias)].add(person)
            for key in (person.patient_id, *(scan.series for scan in person.scans)):
                self._by_header[key].add(person)
        self._by_header.pop("", None)

    def of(self, contour: Item, path: PurePath) -> Person | None:
        """By the series that it refers to, then its PatientID, then the first id in its path."""
        for keys in (contour.drawn_on, [contour.patient]):
            if len(found := {p for key in keys for p in self._by_header.get(key, ())}) == 1:
                return found.pop()
        for words in map(_words, path.parts):
            for length in range(len(words), 0, -1):
                runs = (words[at : at + length] for at in range(len(words) - length + 1))
                if found := {person for run in runs for person in self._by_words.get(run, ())}:
                    return found.pop() if len(found) == 1 else None
        return None


def _words(text: str) -> tuple[str, ...]:
    return tuple(re.findall(r"[^\W_]+", text.casefold()))
