"""How a series was acquired, and whether channels that share a divisor belong together."""

import itertools
import re
from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass

from somlvq.errors import Problem

# As Siemens, GE and Philips write them in ImageType, and as descriptions usually end.
KINDS = {
    "subtraction": {"SUB", "SUBTRACT", "SUBTRACTED", "SUBTRACTION"},
    "water": {"W", "WATER"},
    "fat": {"F", "FAT"},
    "in-phase": {"IP", "IN", "INPHASE"},
    "opposed-phase": {"OP", "OPP", "OPPPHASE", "OUTPHASE", "OUTOFPHASE", "OPPOSEDPHASE"},
}
_MAKERS = ("Siemens", "Philips", "GE", "Canon", "Toshiba", "Hitachi", "Fujifilm", "UIH", "Bruker")
# The order in which phases with these names are acquired.
_PHASES = (
    r"t1w?|pre\w*|unenhanced|native|plain",
    r"art\w*|cmp|corticomedullary|(post_?)?early",
    r"ven\w*|portal\w*|pvp|nephro\w*",
    r"delay\w*|(post_?)?late|excretory",
)


@dataclass(frozen=True)
class Acquisition:
    """What a header says about a volume. It holds nothing about the patient, not even a date."""

    site: str | None = None  # maker and field strength
    kind: str | None = None  # a Dixon type, or "subtraction"
    time: float | None = None  # seconds after midnight
    repetition_time: float | None = None  # ms
    echo_time: float | None = None  # ms
    flip_angle: float | None = None  # degrees

    @property
    def clock(self) -> str:
        if self.time is None:
            return ""
        seconds = int(self.time)
        return f"{seconds // 3600:02}:{seconds // 60 % 60:02}:{seconds % 60:02}"


def seconds_of(time: str) -> float | None:
    """DICOM's HHMMSS.FFFFFF as seconds after midnight."""
    clock = re.match(r"(\d\d)(\d\d)(\d\d(\.\d+)?)?", time)
    return int(clock[1]) * 3600 + int(clock[2]) * 60 + float(clock[3] or 0) if clock else None


def site_name(manufacturer: str, tesla: float | None) -> str | None:
    """One name for a maker however its software spells it: `Siemens 3T`."""
    words = manufacturer.upper().replace("_", " ").split()
    maker = next((name for name in _MAKERS if name.upper() in words), manufacturer.strip())
    if tesla and tesla > 100:  # Old scanners state gauss.
        tesla /= 10_000
    # A nominal 3 T magnet may state its true 2.89 T.
    field = f"{round(tesla * 2) / 2 if tesla > 1.25 else round(tesla, 2):g}T" if tesla else ""
    return f"{maker} {field}".strip() or None


def image_kind(image_type: str, description: str) -> str | None:
    """Tell Dixon images and subtractions apart. DERIVED alone says nothing: water images are."""
    flags = {re.sub("[ _-]", "", flag) for flag in image_type.upper().split("\\")[2:]}
    text = re.sub(r"(IN|OUT|OPP|OPPOSED)[ _-]?(OF)?[ _-]?PHASE", r"\1\2PHASE", description.upper())
    text = re.sub(r"(FAT|WATER)[ _-]?(SAT|SUP|EXC)\w*", "", text)
    words = re.findall("[A-Z0-9]+", text)
    # GE names a subtraction after its two series: (123/7/1)-(123/6/1).
    if (flags | set(words)) & KINDS["subtraction"] or re.search(r"\d\)-\(\d", text):
        return "subtraction"
    # Short words such as W count only after a Dixon sequence's name, and IN only at its end.
    after = re.search("(?:DIXON|FLEX|IDEAL)(.*)", text)
    ending = {*re.findall("[A-Z0-9]+", after[1])} - {"IN"} | {words[-1]} if after else set()
    for evidence in (
        flags,
        {word for word in words if len(word) > 4 or word == "FAT"},
        ending,
    ):
        if len(found := [kind for kind, marks in KINDS.items() if marks & evidence]) == 1:
            return found[0]
    return None


def family_findings(
    subject: str, acquisitions: Mapping[str, Acquisition | None], divisors: Mapping[str, str]
) -> tuple[list[Problem], list[Problem]]:
    """Problems and notes on channels that share a divisor, and so must be one sequence."""
    families: dict[str, dict[str, Acquisition]] = defaultdict(dict)
    for channel, acquisition in acquisitions.items():
        if acquisition and divisors.get(channel, "none") != "none":
            families[divisors[channel]][channel] = acquisition
    problems, notes = [], []
    for divisor, family in families.items():
        faults = [*_mixed_kinds(family), *_out_of_order(family, divisor)]
        problems += [Problem(subject, f"image_{channel}", text) for channel, text in faults]
        notes += [Problem(subject, None, text) for text in _differing_settings(family)]
    return problems, notes


def _mixed_kinds(family: Mapping[str, Acquisition]) -> Iterator[tuple[str, str]]:
    kinds = {channel: found.kind for channel, found in family.items() if found.kind}
    if "subtraction" in kinds.values():
        kinds = {channel: found.kind or "unsubtracted" for channel, found in family.items()}
    if len(set(kinds.values())) > 1:
        listed = list(kinds.values())
        yield (
            min(reversed(kinds), key=lambda channel: listed.count(kinds[channel])),
            "Channels that share a divisor differ in Dixon type or subtraction: "
            f"{', '.join(f'{channel} is {kind}' for channel, kind in kinds.items())}. "
            "Choose the same type, usually water, for every phase.",
        )


def _out_of_order(family: Mapping[str, Acquisition], divisor: str) -> Iterator[tuple[str, str]]:
    def rank(channel: str) -> float | None:
        named = (n for n, pattern in enumerate(_PHASES) if re.fullmatch(pattern, channel))
        return next(named, -1 if channel == divisor else None)

    for (first, early), (second, late) in itertools.permutations(family.items(), 2):
        ranks = rank(first), rank(second)
        if ranks[0] is not None and ranks[1] is not None:
            is_earlier = ranks[0] < ranks[1]
        else:  # Names that say nothing: the divisor is unenhanced, and numbers count up.
            stems = [re.fullmatch(r"(\D*)(\d+)", channel) for channel in (first, second)]
            is_earlier = first == divisor or (
                bool(stems[0] and stems[1] and stems[0][1] == stems[1][1] and second != divisor)
                and int(re.sub(r"\D", "", first)) < int(re.sub(r"\D", "", second))
            )
        if not is_earlier or early.time is None or late.time is None:
            continue
        # Modulo a day, so that an examination may run past midnight.
        if (late.time - early.time) % 86_400 > 43_200:
            yield (
                second,
                f"The phases are out of time order: {second} was acquired at {late.clock}, "
                f"before {first} at {early.clock}. Check whether the two are swapped.",
            )


def _differing_settings(family: Mapping[str, Acquisition]) -> Iterator[str]:
    for name, field in (
        ("TR", "repetition_time"),
        ("TE", "echo_time"),
        ("flip angle", "flip_angle"),
    ):
        values = {c: value for c, found in family.items() if (value := getattr(found, field))}
        if values and max(values.values()) > 1.02 * min(values.values()):
            yield (
                f"Channels that share a divisor differ in {name} "
                f"({', '.join(f'{channel} {value:g}' for channel, value in values.items())}), "
                "so their ratio reflects more than enhancement."
            )
