"""The patterns by which a user picks a channel's series, or a contour, for every subject."""

import fnmatch
import re
from collections.abc import Sequence
from dataclasses import dataclass

from somlvq.errors import InputError, listing
from somlvq.io.acquisition import KINDS
from somlvq.io.survey import Item
from somlvq.io.words import suggestion

_KEYS = {
    "kind": ("|".join(KINDS), f"one of {listing(KINDS)}"),
    "phase": (r"[1-9]\d{0,3}/[1-9]\d{0,3}", "like 2/4, the second of four in order of time"),
    "exam": (r"[1-9]\d{0,3}", "a number, 1 for the earliest"),
}


@dataclass(frozen=True, eq=False)
class Entry:
    """A subject's item, with the text that patterns see and the number of its examination."""

    item: Item
    text: str
    exam: int

    def __str__(self) -> str:
        item = self.item
        number = f"series {item.number}" if item.number else ""
        volume = f"volume {item.volume}" if "volume" in dict(item.source.selectors) else ""
        facts = [number, volume, self.text, item.acquisition.kind, item.acquisition.clock]
        return " ".join(filter(None, facts))


class NoChoiceError(Exception):
    """Why a cell stays empty."""


class Pattern:
    """Terms parted by commas, all of which must hold. `a|b` is either, and `!a` is not."""

    def __init__(self, text: str) -> None:
        self.text = text
        self.keys: dict[str, list[str]] = {}
        self._words: list[tuple[bool, list[re.Pattern[str]]]] = []
        for term in filter(None, map(str.strip, text.lower().split(","))):
            key, equals, value = map(str.strip, term.partition("="))
            if equals:
                self.keys[key] = self._checked(key, value)
            elif options := [word for word in map(str.strip, term.lstrip("!").split("|")) if word]:
                globs = [
                    re.compile(fnmatch.translate(f"{w.replace('[', '[[]')}*")) for w in options
                ]
                self._words.append((not term.startswith("!"), globs))
        if not self.keys and not self._words:
            raise InputError(f"The pattern {text!r} is empty. Give some text, or * for any.")

    def _checked(self, key: str, value: str) -> list[str]:
        if key not in _KEYS:
            raise InputError(
                f"In the pattern {self.text!r}, {key}= is unknown.{suggestion(key, _KEYS)} "
                "Use kind=, phase= or exam=, and write ? for an = in a series' name."
            )
        options, (form, meaning) = [part.strip() for part in value.split("|")], _KEYS[key]
        for option in options:
            place, _, count = option.partition("/")
            if not re.fullmatch(form, option, re.ASCII) or (count and int(place) > int(count)):
                raise InputError(f"In the pattern {self.text!r}, {key} must be {meaning}.")
        return options

    def matches(self, text: str) -> bool:
        """Text must begin a word, so that `art` does not find `smart`."""
        text = text.lower()
        starts = [at for at in range(len(text) + 1) if not text[at - 1 : at].isalpha()]
        return all(
            any(glob.match(text, at) for glob in globs for at in starts) == is_wanted
            for is_wanted, globs in self._words
        )

    def choose(self, entries: Sequence[Entry]) -> Entry:
        """The one entry that fits, or `NoChoiceError`."""
        found = [entry for entry in entries if self.matches(entry.text)]
        # A file called after one of its segments must not make all of them match.
        named = [e for e in found if e.item.is_contour and self.matches(e.item.description)]
        files = {entry.item.source.path for entry in named}
        found = [e for e in found if e in named or e.item.source.path not in files]
        if "exam" in self.keys:
            found = [entry for entry in found if str(entry.exam) in self.keys["exam"]]
        if not found:
            raise NoChoiceError(f"nothing matches {self.text!r}")
        found = self._of_kind(found)
        if "phase" in self.keys:
            found = [self._phase(found)]
        if len(found) > 1:
            raise NoChoiceError(f"{len(found)} match {self.text!r}: {listing(found)}")
        if found[0].item.fault:
            raise NoChoiceError(found[0].item.fault.removesuffix("."))
        return found[0]

    def _of_kind(self, found: list[Entry]) -> list[Entry]:
        kinds = [entry.item.acquisition.kind for entry in found]
        usual = [None, "water"] if "water" in kinds else [None, "in-phase", "opposed-phase"]
        wanted = self.keys.get("kind", usual)
        kept = [e for e in found if e.item.is_contour or e.item.acquisition.kind in wanted]
        if not kept:
            raise NoChoiceError(
                f"only other kinds of image match {self.text!r}: {listing(found)}; "
                "name the kind with kind= if it is meant"
            )
        return kept

    def _phase(self, found: list[Entry]) -> Entry:
        if len({entry.exam for entry in found}) > 1:
            raise NoChoiceError(f"{self.text!r} matches in several examinations; add exam=1")
        places = {int(n): int(k) for k, n in (text.split("/") for text in self.keys["phase"])}
        if len(found) not in places:
            raise NoChoiceError(f"{self.text!r} finds {len(found)} phases: {listing(found)}")
        times = {e.item.series: e.item.acquisition.time for e in reversed(found)}
        if len(times) > 1 and len(set(times.values()) - {None}) < len(times):
            raise NoChoiceError(f"their times do not put these in order: {listing(found)}")
        first = times[found[0].item.series] or 0

        def when(entry: Entry) -> tuple[float, int]:
            # Within half a day either way, so that an examination may run past midnight.
            return ((times[entry.item.series] or 0) - first + 43_200) % 86_400, entry.item.volume

        return sorted(found, key=when)[places[len(found)] - 1]
