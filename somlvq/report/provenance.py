"""What a reader needs to trace a report: hashes, versions and the ledger's history."""

from collections.abc import Mapping, Sequence
from typing import Any

from somlvq.report.parts import Section, Table


def provenance_section(
    versions: Mapping[str, str], hashes: Mapping[str, str], entries: Sequence[Mapping[str, Any]]
) -> Section:
    history = [
        [
            entry["time"][:19].replace("T", " "),
            entry["event"],
            entry.get("model", "")[:12] or None,
            len(entry.get("subjects", ())),
        ]
        for entry in entries
    ]
    return Section(
        "Provenance",
        [
            Table(
                "history",
                "The ledger. Each model tried before this one was a further chance of a lucky "
                "cross-validation, but not of a lucky test.",
                ["Time (UTC)", "Event", "Model", "Subjects"],
                history,
            ),
            Table("hashes", "Hashes.", ["Of", "Hash"], list(hashes.items())),
            "Versions: " + ", ".join(f"{name} {number}" for name, number in versions.items()) + ".",
        ],
    )
