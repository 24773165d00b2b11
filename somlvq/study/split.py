"""Dealing patients into stratified, volume-matched cohorts."""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np
import SimpleITK as sitk

from somlvq.errors import InputError, Problem, listing, problems_in, raise_problems
from somlvq.io.cohort import manifest_problems
from somlvq.io.manifest import read_manifest, write_manifest
from somlvq.io.scans import Scans
from somlvq.output import refuse_to_overwrite
from somlvq.parallel import Workers, say
from somlvq.stats.proportions import expected_interval, subjects_needed
from somlvq.study.cohorts import choose_classes, label_problems
from somlvq.study.marks import row_marks
from somlvq.study.seal import Seal
from somlvq.subject import Cohort, Subject

DRAWS = 200
ASSUMED_ACCURACY = 0.8
USEFUL_WIDTH = 0.3  # any wider, and an accuracy of 80% cannot be told from one near 60%


def split(
    manifest_file: str | Path,
    out: str | Path,
    *,
    test: float = 0.3,
    validation: float = 0.175,
    seed: int = 0,
    workers: Workers = Workers(None),
) -> dict[str, Cohort]:
    """Write the manifest again with a cohort for each row, and return the cohorts by id.

    `test` and `validation` are shares of the patients or, from 1 up, numbers of them.
    """
    if seed < 0:
        raise InputError(f"--seed must not be negative; got {seed}.")
    manifest = read_manifest(manifest_file)
    refuse_to_overwrite(Path(out), manifest.path)
    subjects = sorted(manifest.included, key=lambda subject: subject.id)
    measured = list(workers.map(_volume_ml, subjects, "Measuring tumours"))
    problems = manifest_problems(manifest, manifest.channels[:1]) + label_problems(subjects)
    raise_problems(problems + [p for each in measured if isinstance(each, list) for p in each])
    choose_classes([subject.label or "" for subject in subjects], None)
    volumes = {s.id: ml for s, ml in zip(subjects, measured, strict=True) if isinstance(ml, float)}

    seal = Seal(None, manifest.path)
    spent = [s for s in subjects if seal.is_spent(row_marks(s, manifest.path))]
    cohorts = deal_cohorts(subjects, volumes, test, validation, seed, {s.group for s in spent})
    write_manifest(manifest, Path(out), cohorts)

    if spent:
        say(f"Spent in an earlier test, so kept in training: {listing(s.id for s in spent)}")
    if any(subject.cohort for subject in subjects):
        say("The manifest's own cohorts were replaced. Do not test on subjects you have studied.")
    for cohort in ("train", "validation", "test"):
        for label in sorted({subject.label or "" for subject in subjects}):
            ml = [volumes[s.id] for s in subjects if (cohorts[s.id], s.label) == (cohort, label)]
            median = f", median {np.median(ml):.3g} ml" if ml else ""
            print(f"{cohort:<11}{label}: {len(ml)}{median}")
    print(describe_test_size(len({s.group for s in subjects if cohorts[s.id] == "test"})))
    return cohorts


def deal_cohorts(
    subjects: Sequence[Subject],
    volumes: Mapping[str, float],
    test: float,
    validation: float,
    seed: int,
    kept_in_training: set[str],
) -> dict[str, Cohort]:
    """A cohort for each subject. A patient's tumours stay together."""
    patients = defaultdict(list)
    for subject in subjects:
        patients[subject.group].append(subject)
    sizes = {
        name: np.mean([np.log(volumes[s.id]) for s in rows]) for name, rows in patients.items()
    }
    frequency = Counter(subject.label or "" for subject in subjects)
    strata = defaultdict(list)
    for name in sorted(set(patients) - kept_in_training, key=lambda name: (sizes[name], name)):
        labels = sorted(subject.label or "" for subject in patients[name])
        strata[min(labels, key=frequency.__getitem__)].append(name)

    n_test, n_validation = (_count(share, len(patients)) for share in (test, validation))
    if n_test + n_validation > sum(len(names) - 1 for names in strata.values()):
        raise InputError(
            f"Cannot take {n_test} test and {n_validation} validation patients from "
            f"{len(patients)} and still train on every class. Lower --test or --validation."
        )
    rng, dealt = np.random.default_rng(seed), {}
    pools = [strata[label] for label in sorted(strata)]
    wanted: dict[Cohort, int] = {"test": n_test, "validation": n_validation}
    for cohort, count in wanted.items():
        for pool, quota in zip(pools, _quotas([len(pool) for pool in pools], count), strict=True):
            chosen = _representative(np.array([sizes[name] for name in pool]), quota, rng)
            for place in reversed(chosen):
                dealt[pool.pop(place)] = cohort
    return {subject.id: dealt.get(subject.group, "train") for subject in subjects}


def describe_test_size(n: int) -> str:
    """How much a test of `n` patients can show."""
    if n == 0:
        return "Nothing is sealed, so cross-validation will be the only estimate."
    low, high = expected_interval(n, ASSUMED_ACCURACY)
    text = (
        f"With {n} test patients, an accuracy of {ASSUMED_ACCURACY:.0%} has a 95% interval of "
        f"{low:.0%} to {high:.0%}: {100 * (high - low):.0f} points wide."
    )
    if high - low > USEFUL_WIDTH:
        text += (
            " That is too wide to be worth sealing a cohort: it takes "
            f"{subjects_needed(USEFUL_WIDTH, ASSUMED_ACCURACY)} to get within "
            f"{100 * USEFUL_WIDTH:.0f} points. Consider --test 0, relying on cross-validation "
            "until there are more subjects."
        )
    return text


def _volume_ml(subject: Subject) -> float | list[Problem]:
    if subject.mask is None or subject.fixed_channel not in subject.images:
        return []  # the manifest's own problems say so
    try:
        mask = Scans(subject, (subject.fixed_channel,)).mask()
    except InputError as error:
        return problems_in(error, subject.id)
    voxels = np.count_nonzero(sitk.GetArrayViewFromImage(mask))
    return float(voxels * np.prod(mask.GetSpacing()) / 1000)


def _count(amount: float, total: int) -> int:
    if not (0 <= amount < 1 or (amount >= 1 and float(amount).is_integer())):
        raise InputError(f"A cohort's size is a share below 1, or a whole number; got {amount}.")
    return round(amount * total) if amount < 1 else int(amount)


def _quotas(available: list[int], count: int) -> list[int]:
    """Share `count` out in proportion (Sainte-Laguë), leaving each class one to train on."""
    quotas = [0] * len(available)
    for _ in range(count):
        # A class with none yet goes first, or its accuracy could not be measured at all.
        claims = [
            (quota < n - 1, quota == 0, n / (2 * quota + 1))
            for n, quota in zip(available, quotas, strict=True)
        ]
        quotas[claims.index(max(claims))] += 1
    return quotas


def _representative(sizes: np.ndarray, count: int, rng: np.random.Generator) -> list[int]:
    """One place from each of `count` runs of sorted `sizes`, with a mean near that of all."""
    if count == 0:
        return []
    edges = np.arange(count + 1) * len(sizes) // count
    draws = rng.integers(edges[:-1], edges[1:], (DRAWS, count))
    gaps = np.abs(sizes[draws].mean(axis=1) - sizes.mean())
    # The first of the best tenth, so that other seeds still give other cohorts.
    return draws[np.argmax(gaps <= np.quantile(gaps, 0.1))].tolist()
