"""Comparing what people typed."""

import difflib
import unicodedata
from collections import Counter
from collections.abc import Iterable, Sequence


def fold(text: str) -> str:
    """What is left of `text` without case and spacing."""
    return "".join(unicodedata.normalize("NFKC", text).casefold().split())


def unify_spelling(texts: Sequence[str]) -> list[str]:
    """Give texts that differ only in case or spacing their commonest spelling."""
    counts = Counter(texts)
    spellings = {fold(text): text for text in sorted(counts, key=lambda t: (counts[t], t))}
    return [spellings[fold(text)] for text in texts]


def closest(word: str, options: Iterable[str], cutoff: float = 0.7) -> str | None:
    folded = {fold(option): option for option in options}
    matches = difflib.get_close_matches(fold(word), folded, n=1, cutoff=cutoff)
    return folded[matches[0]] if matches else None


def suggestion(word: str, options: Iterable[str]) -> str:
    """A sentence to append to a message, or nothing."""
    match = closest(word, options)
    return f" Did you mean {match!r}?" if match else ""


def aligned(rows: Sequence[Sequence[str]]) -> list[str]:
    """Rows of cells as lines whose columns line up."""
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return ["  ".join(map(str.ljust, row, widths)).rstrip() for row in rows]
