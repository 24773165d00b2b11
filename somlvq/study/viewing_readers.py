"""Scoring readers' blinded calls against the labels, and against the model on the same cases."""

import json
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from somlvq.errors import InputError, Problem, raise_problems
from somlvq.io.tables import Table, read_table
from somlvq.io.words import aligned, fold
from somlvq.output import write_csv, write_json
from somlvq.parallel import say
from somlvq.report.parts import show_p, show_proportion
from somlvq.stats.proportions import mcnemar, proportion
from somlvq.study.viewing_blind import KEYS

COLUMNS = ("case", "call")
CASE_COLUMNS = ("case", "subject", "cohort", "label", "call", "prediction", "seen_in_training")

Json = dict[str, Any]


def score_readers(study: Path, calls: Sequence[Path]) -> list[Json]:
    """Score each reader in each reading, and write readers.json and readers.csv by the keys."""
    keys = _read_keys(study)
    scored = [
        _score(reader, reading, made, keys[reading])
        for (reader, reading), made in _read_calls(calls, keys).items()
    ]
    folder = study / KEYS / "scores"
    write_json(folder / "readers.json", {"readers": scored})
    write_csv(
        folder / "readers.csv",
        ("reader", *CASE_COLUMNS),
        (
            (score["reader"], *(case[column] for column in CASE_COLUMNS))
            for score in scored
            for case in score["cases"]
        ),
    )
    say(f"Wrote these figures, and every call beside its subject, to {folder}.")
    return scored


def describe_readers(scored: Sequence[Json]) -> str:
    return "\n\n".join("\n".join(_describe(score)) for score in scored)


def _read_keys(study: Path) -> dict[str, Json]:
    keys = {}
    for path in sorted((study / KEYS).glob("*.json")):
        try:
            keys[path.stem] = json.loads(path.read_bytes())
        except ValueError:
            raise InputError(f"The key {path} is damaged. Restore it, or move it away.") from None
    if not keys:
        raise InputError(
            f"{study} has no blinded reading. Give the folder that `blind` was run on."
        )
    return keys


def _read_calls(
    paths: Sequence[Path], keys: Mapping[str, Json]
) -> dict[tuple[str, str], dict[str, str]]:
    """Each case's call, by reader and reading."""
    made: dict[tuple[str, str], dict[str, str]] = {}
    spellings: dict[str, str] = {}
    problems = []
    for path in paths:
        table = read_table(path, expect=COLUMNS)
        codes, calls = (table.text(column) for column in COLUMNS)
        rows = zip(table.lines, _readers(table, path), map(str.upper, codes), calls, strict=True)
        for line, name, code, call in rows:
            reader = spellings.setdefault(fold(name), name)
            reading = code.partition("-")[0]
            if code not in keys.get(reading, {}).get("cases", ()):
                fault = f"{code!r} is no case of a reading of this study. Is this the right study?"
            elif not call:
                continue
            else:
                classes = keys[reading]["classes"]
                label = next((label for label in classes if fold(label) == fold(call)), None)
                own = made.setdefault((reader, reading), {})
                if label is None:
                    fault = (
                        f"the call {call!r} is none of {classes}. Correct it, or leave it empty."
                    )
                elif own.setdefault(code, label) != label:
                    fault = f"this reader also called {code} {own[code]!r}. Keep one of the calls."
                else:
                    continue
            problems.append(Problem(None, None, f"{path}, line {line}: {fault}"))
    raise_problems(problems)
    if not made:
        raise InputError(f"There is no call in {', '.join(map(str, paths))}.")
    return made


def _readers(table: Table, path: Path) -> list[str]:
    """Each row's reader. Empty cells take the file's only name, or else the file's own."""
    names = table.text("reader") if table.find("reader") else [""] * len(table)
    given = {fold(name): name for name in names if name}
    default = given.popitem()[1] if len(given) == 1 else str(path)
    return [name or default for name in names]


def _score(reader: str, reading: str, made: Mapping[str, str], key: Json) -> Json:
    cases = [{"case": code, "call": made.get(code), **case} for code, case in key["cases"].items()]
    called = [case for case in cases if case["call"]]
    judged = [case for case in called if case["label"] is not None]
    right = [
        (case["call"] == case["label"], case["prediction"] == case["label"]) for case in judged
    ]
    only_reader, only_model = right.count((True, False)), right.count((False, True))
    return {
        "reader": reader,
        "reading": reading,
        "positive": key["positive"],
        "not_called": len(cases) - len(called),
        "unlabelled": len(called) - len(judged),
        "seen_in_training": sum(case["seen_in_training"] for case in judged),
        "reader_results": _results(judged, "call", key["classes"]),
        "model_results": _results(judged, "prediction", key["classes"]),
        "agreement": _matching(called, "call", "prediction"),
        "only_reader_right": only_reader,
        "only_model_right": only_model,
        "mcnemar_p": mcnemar(only_reader, only_model),
        "cases": cases,
    }


def _results(cases: Sequence[Json], column: str, classes: Sequence[str]) -> Json:
    return {
        "accuracy": _matching(cases, column, "label"),
        "by_class": {
            label: _matching([case for case in cases if case["label"] == label], column, "label")
            for label in classes
        },
    }


def _matching(cases: Sequence[Json], first: str, second: str) -> Json:
    return proportion(sum(case[first] == case[second] for case in cases), len(cases))


def _describe(score: Json) -> list[str]:
    reader, model = score["reader_results"], score["model_results"]
    rows: list[Sequence[str]] = [("", "reader", "model, on the same cases")]
    rows.append(("accuracy", *(show_proportion(side["accuracy"]) for side in (reader, model))))
    for label in reader["by_class"]:
        is_negative = len(reader["by_class"]) == 2 and label != score["positive"]
        name = "specificity" if is_negative else "sensitivity"
        shown = (show_proportion(side["by_class"][label]) for side in (reader, model))
        rows.append((f"{name} ({label})", *shown))
    cautions = {
        "not_called": "Not called, and left out of both columns",
        "unlabelled": "Without a label, so counted only in the agreement",
        "seen_in_training": "Seen by the model in training, which flatters it",
    }
    return [
        f"Reader {score['reader']}, reading {score['reading']} (counts and 95% intervals)",
        *(f"  {line}" for line in aligned(rows)),
        f"  They agree on {show_proportion(score['agreement'])}.",
        f"  Only the reader was right on {score['only_reader_right']}, only the model on "
        f"{score['only_model_right']} (exact McNemar p {show_p(score['mcnemar_p'])}).",
        *(f"  {text}: {score[name]}." for name, text in cautions.items() if score[name]),
    ]
