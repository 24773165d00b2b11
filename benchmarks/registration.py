"""Accuracy, verdicts and CPU time of registration. Needs ../shared.

python benchmarks/registration.py peers SEED   # needs itk-elastix and antspyx too
python benchmarks/registration.py cases SEED   # harder cases, abdomens and gliomas
python benchmarks/registration.py prostate SEED
python benchmarks/registration.py cost         # full-size volumes, memory, compilation
"""

import os

os.environ.update(
    ITK_GLOBAL_DEFAULT_NUMBER_OF_THREADS="1", OMP_NUM_THREADS="1", OPENBLAS_NUM_THREADS="1"
)

import subprocess
import sys
import tempfile
import time
import tracemalloc
from collections import Counter
from dataclasses import replace
from functools import partial

import numpy as np
import registration_cases as cases

from somlvq_registration import register

FAILURE_MM = 2.0
PAIRS = {"ordinary": 24, "hard": 48, "synthetic": 12}
FIRST_FIT = """
import time, numpy as np, SimpleITK as sitk
start = time.process_time()
from somlvq_registration import register
image = sitk.GetImageFromArray(np.random.default_rng(0).random((30, 40, 40)))
register(image, image, image > 0.5)
print(f"{time.process_time() - start:.1f}")
"""


def timed(work):
    start = time.process_time()
    return work(), time.process_time() - start


def row(*cells):
    print("| " + " | ".join(map(str, cells)) + " |", flush=True)


def tally(errors, fits, *, sound):
    pairs = zip(errors, fits, strict=True)
    counts = Counter(fit.verdict for error, fit in pairs if (error <= FAILURE_MM) == sound)
    return " / ".join(str(counts[verdict]) for verdict in ("good", "doubtful", "failed"))


def peers(seed):
    import register_peers

    def by_peer(name, case):
        try:
            return register_peers.register(*case.images, *register_peers.PEERS[name])
        except RuntimeError:
            return np.full((4, 4), 1e9)

    tools = {"somlvq": lambda case: register(*case.images)}
    tools |= {name: partial(by_peer, name) for name in register_peers.PEERS}
    warm_up = next(cases.yardstick("ordinary", seed, 1))
    for tool in tools.values():
        tool(warm_up)
    row("pairs", "tool", "median mm", "failures", "median s", "mean s", "sound", "failures")
    for kind, count in PAIRS.items():
        runs = {name: [] for name in tools}
        for case in cases.yardstick(kind, seed, count):
            for name, tool in tools.items():
                result, seconds = timed(partial(tool, case))
                runs[name].append((result, case.error(getattr(result, "matrix", result)), seconds))
        for name, run in runs.items():
            fits, errors, seconds = zip(*run, strict=True)
            row(
                f"{kind} ({count})",
                name,
                f"{np.median(errors):.2f}",
                sum(error > FAILURE_MM for error in errors),
                f"{np.median(seconds):.3f}",
                f"{np.mean(seconds):.3f}",
                *(tally(errors, fits, sound=s) for s in (True, False) if name == "somlvq"),
            )


def report(name, pairs):
    errors, fits, seconds = [], [], []
    for case in pairs:
        fit, took = timed(partial(register, *case.images))
        errors.append(case.error(fit.matrix))
        fits.append(fit)
        seconds.append(took)
    verdicts = (tally(errors, fits, sound=sound) for sound in (True, False))
    row(name, len(fits), f"{np.median(errors):.2f}", *verdicts, f"{np.median(seconds):.3f}")


def harder(seed):
    rng = np.random.default_rng(seed)
    hard = list(cases.yardstick("hard", seed, 24))
    gliomas = list(cases.gliomas())
    row("case", "pairs", "median mm", "sound", "failures", "median s")
    for variant in cases.VARIANTS:
        report(variant.__name__.replace("_", " "), (variant(case, rng) for case in hard))
    report("synthetic kidneys", cases.kidneys(seed, 12))
    report("real abdomens", cases.abdomens(seed, 6))
    report("gliomas, from their headers", gliomas)
    report("another subject's series", cases.strangers(gliomas[::5]))


def prostate(seed):
    rng = np.random.default_rng(seed)
    row("series", "box mm", "verdict", "from headers mm", "median mm", "worst mm")
    for name, case in cases.prostates():
        fit = register(*case.images)
        moves = [(15, 10)] * 4 + (rng.random((4, 2)) * (15, 10)).tolist()
        moved = [cases.displaced(replace(case, truth=fit.matrix), rng, *move) for move in moves]
        errors = [each.error(register(*each.images).matrix) for each in moved]
        shift = f"{fit.figures['shift_mm']:.1f}"
        row(*name, fit.verdict, shift, f"{np.median(errors):.2f}", f"{max(errors):.2f}")


def cost():
    full = list(cases.kidneys(0, 4, "full"))
    register(*full[0].images)
    report("320×260×72 kidneys", full)
    tracemalloc.start()
    for case in full:
        register(*case.images)
    print(f"peak memory beyond the images: {tracemalloc.get_traced_memory()[1] / 1e6:.0f} MB")
    with tempfile.TemporaryDirectory() as cache:
        for state in ("compiling", "compiled"):
            print(f"CPU seconds to import and fit once, {state}: ", end="", flush=True)
            environment = os.environ | {"NUMBA_CACHE_DIR": cache}
            subprocess.run([sys.executable, "-c", FIRST_FIT], env=environment, check=True)


if __name__ == "__main__":
    command, *numbers = sys.argv[1:]
    commands = {"peers": peers, "cases": harder, "prostate": prostate, "cost": cost}
    commands[command](*map(int, numbers))
