"""Setting up a blinded reading: the reader's folder, and the key that stays in the study."""

import secrets
from collections.abc import Sequence
from pathlib import Path

from somlvq.errors import InputError
from somlvq.output import write_json
from somlvq.parallel import say
from somlvq.report.viewer.blinded import write_blinded
from somlvq.report.viewer.index import read_cohort
from somlvq.study.viewing import viewed_cases, viewer_in

KEYS = "readings"
CODE_LETTERS = "BCDFGHJKLMNPQRSTVWXZ"  # No spreadsheet takes these for a number or a date.


def blind_study(study: str | Path, out: str | Path, *, cohorts: Sequence[str] = ()) -> Path:
    """Write a blinded viewer of the study's cases into the new folder `out`; return its page."""
    study, out = Path(study), Path(out)
    viewer = viewer_in(study)
    records = viewed_cases(viewer, cohorts, "cohort", lambda case: case.cohort)
    if out.exists() and any(out.iterdir()):
        raise InputError(
            f"{out} is not empty, and a reader would get all that it holds. Choose a new folder."
        )
    # Not seeded: whoever knew the seed and the subjects could work out the order.
    secrets.SystemRandom().shuffle(records)
    reading = "".join(secrets.choice(CODE_LETTERS) for _ in range(5))
    cases = {f"{reading}-{at:03d}": record for at, record in enumerate(records, 1)}

    # The model's calls are kept as they are now, since the study may be trained again meanwhile.
    cohort = read_cohort(viewer)
    trained_on = {tumour["subject"] for tumour in cohort["training"] if tumour["shown"]}
    key = {
        "classes": cohort["classes"],
        "positive": cohort["positive"],
        "cases": {
            code: {
                "subject": record.subject,
                "cohort": record.cohort,
                "label": record.label,
                "prediction": record.prediction,
                "seen_in_training": record.subject in trained_on and not record.out_of_fold,
            }
            for code, record in cases.items()
        },
    }
    key_path = study / KEYS / f"{reading}.json"
    write_json(key_path, key)
    page = write_blinded(viewer, out, reading, cases)
    say(f"Give the reader {out}, with its {len(cases)} cases. Keep the key, {key_path}, from them.")
    say("Score the calls that they save with `somlvq readers STUDY CALLS`.")
    return page
