"""Fit sklvq's GLVQ for benchmarks/classifier_speed.py, in a Python that sklvq runs on.

Reads a problem as JSON on stdin. Prints each solver's best CPU time and its prototypes.
"""

import json
import sys
import time

import numpy as np
from sklvq import GLVQ

SOLVERS = ("steepest-gradient-descent", "lbfgs")


def main() -> None:
    problem = json.load(sys.stdin)
    maps, labels = np.array(problem["maps"]), np.array(problem["labels"])
    answers = {}
    for solver in SOLVERS:
        seconds = []
        for _ in range(3):
            peer = GLVQ(
                activation_type="sigmoid",
                activation_params={"beta": problem["steepness"]},
                solver_type=solver,
                random_state=0,
            )
            start = time.process_time()
            peer.fit(maps, labels)
            seconds.append(time.process_time() - start)
        answers[solver] = {"seconds": min(seconds), "prototypes": peer.prototypes_.tolist()}
    json.dump(answers, sys.stdout)


if __name__ == "__main__":
    main()
