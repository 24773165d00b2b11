"""The radiomics engine's values and speed beside PyRadiomics and pictologics, on one thread.

python benchmarks/radiomics_speed.py --pyradiomics PYTHON --pictologics PYTHON [--seed N | --real]

Each PYTHON belongs to an environment that holds that peer, SimpleITK, PyWavelets and PyYAML.
The lesions are synthetic, from ../shared/tools/make_lesions.py, or with --real, public scans.
"""

import argparse
import json
import runpy
import subprocess
import sys
import tempfile
import time
import warnings
from pathlib import Path
from statistics import geometric_mean, median

import numpy as np
import SimpleITK as sitk
from threadpoolctl import threadpool_limits

from somlvq import extract_features
from somlvq.radiomics.limits import RadiomicsWarning

SHARED = Path(__file__).resolve().parents[2] / "shared"
CONFIGURATIONS = "851", "1046", "1691"
PEERS = "pyradiomics", "pictologics"


def synthetic_cases(folder, seed):
    tool = runpy.run_path(str(SHARED / "tools" / "make_lesions.py"))
    for name in tool["CASES"]:
        paths = [str(folder / f"{name}_{part}.nii") for part in ("image", "mask")]
        for image, path in zip(tool["make_case"](name, seed), paths, strict=True):
            sitk.WriteImage(image, path)
        yield name, paths


def real_cases():
    data = SHARED / "data"
    for name in "breast1", "lung1", "brain1":
        yield name, [str(data / f"pyradiomics/{name}_{part}.nrrd") for part in ("image", "label")]
    yield "IBSI CT", [str(data / f"ibsi/ct_phantom/{part}.nii.gz") for part in ("image", "mask")]


def start(peer, python):
    command = [python, str(Path(__file__).with_name("radiomics_peer.py")), peer]
    return subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True)


def ask(process, *job):
    print(json.dumps(job), file=process.stdin, flush=True)
    return json.loads(process.stdout.readline())


def ours(parameters, images, repeats):
    seconds = []
    for _ in range(repeats):
        started = time.process_time()
        found = extract_features(*images, parameters)
        seconds.append(time.process_time() - started)
    return seconds, found


def compare(cases, peers):
    print(
        "| lesion | settings | ours, ms |", *(f"{peer}, ms | ratio |" for peer in peers), "equal |"
    )
    ratios = {peer: [] for peer in peers}
    for case, paths in cases:
        images = [sitk.ReadImage(path) for path in paths]
        is_small = sitk.GetArrayViewFromImage(images[1]).sum() < 5000
        for name in CONFIGURATIONS:
            parameters = str(SHARED / "reference" / "radiomics" / f"{name}.yaml")
            repeats = 9 if is_small else 3
            own, theirs, equal = [], {}, ""
            for peer, process in peers.items():
                seconds, found = ours(parameters, images, repeats)
                own += seconds
                # PyRadiomics compiles nothing, and a large lesion takes it seconds.
                turns = repeats if peer == "pictologics" else 3 if is_small else 1
                theirs[peer], expected = ask(process, parameters, *paths, turns)
                if peer == "pyradiomics":
                    values = [found[feature] for feature in expected]
                    close = np.isclose(values, list(expected.values()), 1e-6, 1e-12, True)
                    equal = f"{close.sum()} of {len(close)}"
            cells = [case, name, f"{1000 * median(own):.1f}"]
            for peer, seconds in theirs.items():
                ratios[peer].append(seconds / median(own))
                cells += [f"{1000 * seconds:.1f}", f"{ratios[peer][-1]:.1f}"]
            print("|", " | ".join([*cells, equal]), "|", flush=True)
    for peer, found in ratios.items():
        print(f"{peer}: geometric mean {geometric_mean(found):.2f}, least {min(found):.2f}")


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    for peer in PEERS:
        parser.add_argument(f"--{peer}", metavar="PYTHON")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--real", action="store_true")
    options = parser.parse_args()
    peers = {peer: start(peer, python) for peer in PEERS if (python := getattr(options, peer))}
    if not peers:
        sys.exit("Name at least one peer's Python.")
    warnings.simplefilter("ignore", RadiomicsWarning)
    sitk.ProcessObject.SetGlobalDefaultNumberOfThreads(1)
    with threadpool_limits(1), tempfile.TemporaryDirectory() as folder:
        compare(
            real_cases() if options.real else synthetic_cases(Path(folder), options.seed), peers
        )
    for process in peers.values():
        process.communicate()


if __name__ == "__main__":
    main()
