"""From an export's folder to a draft of its manifest. Where it would have to guess, it says so."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from somlvq.errors import InputError, listing
from somlvq.io.manifest import column_name, source_cell
from somlvq.io.sources import MASK_SELECTORS, parse_source, select
from somlvq.io.survey import Item, survey
from somlvq.io.words import aligned
from somlvq.output import write_csv
from somlvq.study.scan_labels import Sheet
from somlvq.study.scan_patterns import Entry, NoChoiceError, Pattern
from somlvq.study.scan_subjects import Owners, Person, people_of
from somlvq.subject import Source

_CONTOUR_NAME = re.compile(
    r"(?<![a-z])(d?seg|segmentation|mask|roi|label|contour)s?(tr|ts)?(?![a-z])"
    r"|(?<![a-z])(tumou?r|lesion|gtv|cortex|reference)[^a-z/]*$",
    re.IGNORECASE,
)
_LISTED = ("subject", "exam", "series", "description", "kind", "time", "size", "used as")


@dataclass(frozen=True)
class Request:
    """The options of `somlvq scan`."""

    folder: Path
    out: Path
    channels: Sequence[str] = ()
    labels: Path | None = None
    id_column: str | None = None
    label_column: str = "label"
    contours: Path | None = None
    mask: str | None = None
    reference: str | None = None
    subject: str | None = None
    patient_ids: bool = False


def scan_folder(request: Request) -> str:
    """Write the draft and the list of series, and return what to tell the user."""
    out, inventory = request.out, request.out.with_suffix(".series.csv")
    _require_replaceable(out, inventory)
    draft = _Draft(request)
    sheet = request.labels and Sheet(request.labels, request.id_column, request.label_column)
    scans, contours, lines = draft.gather()
    people, strays = people_of(
        scans, draft.root, request.subject, request.patient_ids, sheet.rows.keys() if sheet else ()
    )
    owners = Owners(people)
    for contour in contours:
        owner = owners.of(contour, draft.relative(contour))
        (owner.contours if owner else strays).append(contour)
    paths = dict.fromkeys(stray.source.path for stray in strays)
    lines += [f"No subject matches {path}" for path in paths]
    if sheet and (unmatched := sheet.join(people)):
        lines.append(f"No scans match these ids in {request.labels}: {', '.join(unmatched)}")
    listed = [row for person in people for row in draft.fill(person)]

    filled = {column for person in people for column in person.cells}
    columns = ["subject", "label", *draft.channels, "mask", *draft.contours]
    columns += [c for c in ("drawn_on", "reference_drawn_on", "patient", "site") if c in filled]
    columns = list(dict.fromkeys([*columns, *(sheet.columns if sheet else ()), "scan_notes"]))
    rows = [p.cells | {"subject": p.id, "scan_notes": ". ".join(p.notes)} for p in people]
    write_csv(out, columns, [[row.get(column, "") for column in columns] for row in rows])
    write_csv(inventory, (*_LISTED, "path", "fault"), listed)

    lines += [f"Subject {person.id}, {note}" for person in people for note in person.notes]
    needed = ["label", "mask", *draft.channels]
    complete = sum(all(map(row.get, needed)) for row in rows) if draft.channels else 0
    lines.append(f"Wrote {out}: {len(rows)} subjects, {complete} complete. Series: {inventory}")
    lines.append(
        f"Fill in the empty cells, then run: somlvq check {out}"
        if draft.channels
        else 'Now run it again with a pattern for each channel, such as --channel "t2w=t2*tra".'
    )
    return "\n".join([*aligned([_LISTED, *(row[: len(_LISTED)] for row in listed)]), "", *lines])


def _require_replaceable(out: Path, inventory: Path) -> None:
    """The list of series is written after the draft, so a newer draft is someone's work."""
    if out.suffix.lower() != ".csv":
        raise InputError(f"--out {out} must end in .csv.")
    if out.exists() and not (
        inventory.exists() and out.stat().st_mtime <= inventory.stat().st_mtime
    ):
        raise InputError(
            f"{out} exists, and is not an unedited draft. Delete it or choose another name."
        )


class _Draft:
    """The user's patterns, and the cells that they give."""

    def __init__(self, request: Request) -> None:
        self.out = request.out
        self.root = request.folder.resolve()
        self.contour_root = request.contours.resolve() if request.contours else None
        for folder in filter(None, (request.folder, request.contours)):
            if not folder.is_dir():
                raise InputError(f"{folder} is not a folder. Name the unpacked export.")
        self.channels: dict[str, Pattern] = {}
        for option in request.channels:
            name, equals, text = option.partition("=")
            column = column_name(f"image_{name.strip()}")
            if not (equals and name.strip()) or column in self.channels:
                raise InputError(f"--channel {option}: write NAME=PATTERN, once for each name.")
            self.channels[column] = Pattern(text)
        self.contours: dict[str, tuple[Pattern, Source]] = {}
        for column, given in (("mask", request.mask), ("reference", request.reference)):
            if given is not None:
                select(selectors := parse_source(given), MASK_SELECTORS, exclusive=False)
                self.contours[column] = Pattern(given.partition("::")[0]), selectors

    def relative(self, item: Item) -> Path:
        path = item.source.path
        is_apart = self.contour_root and path.is_relative_to(self.contour_root) and item.is_contour
        return path.relative_to(self.contour_root if is_apart and self.contour_root else self.root)

    def gather(self) -> tuple[list[Item], list[Item], list[str]]:
        """The scans, the contours, and a line on each file that cannot be read."""
        items, faults = survey(self.root)
        if self.contour_root and not self.contour_root.is_relative_to(self.root):
            more, more_faults = survey(self.contour_root)
            items += [item for item in more if not item.folder.is_relative_to(self.root)]
            faults |= more_faults
        items = [replace(item, is_contour=self._is_contour(item)) for item in items]
        scans = [i for i in items if not i.is_contour and i.folder.is_relative_to(self.root)]
        lines = [str(fault) for fault in faults.values()]
        if not scans:
            raise InputError(
                "\n".join([*lines, f"{self.root} holds no DICOM, NIfTI, NRRD or MetaImage scans."])
            )
        return scans, [item for item in items if item.is_contour], lines

    def _is_contour(self, item: Item) -> bool:
        if item.is_contour or not item.name:
            return item.is_contour
        apart = self.contour_root
        if apart and item.folder.is_relative_to(apart) and not self.root.is_relative_to(apart):
            return True
        base = self.root if item.folder.is_relative_to(self.root) else self.root.anchor
        path = (item.folder.relative_to(base) / item.name).as_posix()
        named = [pattern for pattern, _ in self.contours.values() if not pattern.matches("")]
        return bool(_CONTOUR_NAME.search(path)) or any(p.matches(item.name) for p in named)

    def fill(self, person: Person) -> list[list[str]]:
        """Fill in the person's cells, and return a row on each of their series and contours."""
        scans, contours = (
            self._entries(person, person.scans),
            self._entries(person, person.contours),
        )
        usable = [entry for entry in scans if not entry.item.is_scout]
        chosen = self._choose_channels(person, usable)
        sources = {column: entry.item.source for column, entry in chosen.items()}
        sites = [entry.item.acquisition.site for entry in chosen.values() or usable]
        if len(named := set(filter(None, sites))) == 1:
            person.cells.setdefault("site", named.pop())
        for column, entry in self._choose_contours(person, contours, chosen).items():
            extra = self.contours[column][1].selectors if column in self.contours else ()
            sources[column] = Source(entry.item.source.path, entry.item.source.selectors + extra)
            chosen[column] = entry
        person.cells |= {
            column: source_cell(source, self.out) for column, source in sources.items()
        }
        return [self._listed(person, entry, chosen) for entry in (*scans, *contours)]

    def _entries(self, person: Person, items: Sequence[Item]) -> list[Entry]:
        # Studies of one day are one examination: some archives make a study of every series.
        days = dict(sorted(((i.study, i.day) for i in items if i.study and i.day), reverse=True))
        exams = {item: days.get(item.study) or item.day or item.study for item in items}
        numbers = {exam: n for n, exam in enumerate(sorted({*exams.values()} - {""}), start=1)}
        entries = []
        for item in items:
            parts = [*self.relative(item).parts[:-1], item.name] if item.name else []
            text = re.sub(rf"(?<![^\W_]){re.escape(person.id)}(?![^\W_])", "", "/".join(parts))
            text = f"{text.strip('/_- ')} {item.description}".strip()
            entries.append(Entry(item, text, numbers.get(exams[item], 1)))
        return entries

    def _choose_channels(self, person: Person, scans: Sequence[Entry]) -> dict[str, Entry]:
        chosen = {}
        for column, pattern in self.channels.items():
            try:
                chosen[column] = pattern.choose(scans)
            except NoChoiceError as why:
                person.notes.append(f"{column}: {why}")
        if len({entry.exam for entry in chosen.values()}) > 1:
            found = listing(f"{column} in exam {entry.exam}" for column, entry in chosen.items())
            person.notes.append(f"images: they match in different examinations ({found})")
            return {}
        uses = Counter(chosen.values())
        for column in [column for column, entry in chosen.items() if uses[entry] > 1]:
            person.notes.append(f"{column}: {chosen.pop(column)} matches another channel too")
        return chosen

    def _choose_contours(
        self, person: Person, contours: Sequence[Entry], channels: dict[str, Entry]
    ) -> dict[str, Entry]:
        chosen: dict[str, Entry] = {}
        if sessions := {entry.item.day for entry in channels.values() if entry.item.name} - {""}:
            contours = [entry for entry in contours if entry.item.day in ("", *sessions)]
        for column in ["reference", "mask"] if "reference" in self.contours else ["mask"]:
            try:
                entry = self._contour(column, contours)
                if home := self._drawn_on(entry, channels):
                    person.cells["drawn_on" if column == "mask" else "reference_drawn_on"] = home
                chosen[column] = entry
            except NoChoiceError as why:
                person.notes.append(f"{column}: {why}")
        return chosen

    def _contour(self, column: str, contours: Sequence[Entry]) -> Entry:
        if column in self.contours:
            return self.contours[column][0].choose(contours)
        if "reference" in self.contours:
            contours = [e for e in contours if not self.contours["reference"][0].matches(e.text)]
        if len(contours) == 1:
            return contours[0]
        found = f"it has {len(contours)} contours ({listing(contours)})"
        raise NoChoiceError(f"{found if contours else 'no contour was found'}; see --mask")

    def _drawn_on(self, contour: Entry, channels: dict[str, Entry]) -> str | None:
        """The channel that a DICOM contour refers to, unless it is the first."""
        uids = contour.item.drawn_on
        if not uids or not channels or any(entry.item.name for entry in channels.values()):
            return None
        homes = [column for column, entry in channels.items() if entry.item.series in uids]
        if next(iter(self.channels)) in homes:
            return None
        if len(homes) != 1:
            where = "holds several of the channels" if homes else "is none of the channels"
            raise NoChoiceError(f"{contour} was drawn on a series that {where}")
        return homes[0].removeprefix("image_")

    def _listed(self, person: Person, entry: Entry, chosen: dict[str, Entry]) -> list[str]:
        item = entry.item
        kind = "contour" if item.is_contour else "localizer" if item.is_scout else None
        return [
            *(person.id, "" if item.is_contour else str(entry.exam), item.number, entry.text),
            *(kind or item.acquisition.kind or "", item.acquisition.clock, item.detail),
            ", ".join(column for column, used in chosen.items() if used is entry),
            *(source_cell(item.source, self.out), item.fault),
        ]
