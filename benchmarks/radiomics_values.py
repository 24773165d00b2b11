"""Agreement with PyRadiomics on small random scans under random mixes of settings.

python benchmarks/radiomics_values.py PYTHON [CASES]

PYTHON belongs to an environment that holds PyRadiomics and PyYAML. The first cases' values are
also saved for the tests.
"""

import json
import runpy
import sys
import tempfile
import warnings
from pathlib import Path

import numpy as np
import SimpleITK as sitk
import yaml
from radiomics_speed import ask, start

from somlvq import extract_features

TESTS = Path(__file__).resolve().parents[1] / "tests" / "radiomics" / "engine"
N_SAVED = 20


def main(python, n_cases=200):
    random_case = runpy.run_path(str(TESTS / "generated.py"))["random_case"]
    peer, saved, n_compared, n_values, n_unequal = start("pyradiomics", python), [], 0, 0, 0
    warnings.simplefilter("ignore")
    with tempfile.TemporaryDirectory() as folder:
        paths = [f"{folder}/{name}" for name in ("params.yaml", "image.mha", "mask.mha")]
        for seed in range(int(n_cases)):
            image, mask, parameters = random_case(seed)
            Path(paths[0]).write_text(yaml.safe_dump(parameters))
            sitk.WriteImage(image, paths[1])
            sitk.WriteImage(mask, paths[2])
            _, expected = ask(peer, *paths, 1)
            if not expected:
                continue
            found = extract_features(image, mask, parameters)
            assert found.keys() == expected.keys(), seed
            unequal = [
                n for n, v in expected.items() if not np.isclose(found[n], v, 1e-6, 1e-12, True)
            ]
            for name in unequal[:3]:
                print(f"case {seed}, {len(unequal)} unequal: {name} {found[name]} {expected[name]}")
            n_compared, n_values = n_compared + 1, n_values + len(expected)
            n_unequal += len(unequal)
            if seed < N_SAVED:
                values = [float(f"{expected[name]:.8g}") for name in sorted(expected)]
                saved.append(f'"{seed}": {json.dumps(values, separators=(",", ":"))}')
    peer.communicate()
    (TESTS / "pyradiomics_values.json").write_text("{\n" + ",\n".join(saved) + "\n}\n")
    print(f"PyRadiomics measured {n_compared} cases; {n_unequal} of {n_values} values differ")


if __name__ == "__main__":
    main(*sys.argv[1:])
