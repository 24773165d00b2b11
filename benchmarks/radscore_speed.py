"""The Rad-Score's speed beside its peers, in CPU seconds on one thread, on synthetic tables.

python benchmarks/radscore_speed.py lasso     # against cv.glmnet; needs Rscript and glmnet
python benchmarks/radscore_speed.py nested    # against the same steps from scipy and scikit-learn
python benchmarks/radscore_speed.py study     # its share of `train`, at 100 and 1,000 subjects
python benchmarks/radscore_speed.py compile   # the first run's cost
"""

import argparse
import os
import subprocess
import sys
import time
import warnings
from collections.abc import Callable
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
from radscore_peers import PEERS, Peer
from radscore_tables import correlated_table, evaluate, fold_aucs
from threadpoolctl import threadpool_limits

from somlvq.radiomics.radscore import RadScore
from somlvq.stats.lasso import Lasso, validate

GLMNET = """
suppressMessages(library(glmnet))
d <- as.matrix(read.table("table.txt")); y <- d[, 1]; fold <- d[, 2]; x <- d[, -(1:2)]
run <- function() cv.glmnet(x, y, family = "binomial", foldid = fold, nlambda = 100, thresh = {})
fit <- run()$glmnet.fit
write.table(cbind(fit$lambda, t(as.matrix(fit$beta))), "path.txt", row.names = F, col.names = F)
cat(min(replicate(5, sum(system.time(run())[c("user.self", "sys.self")]))))
"""
FIRST_FIT = """
import time, numpy as np
from somlvq.radiomics.radscore import RadScore
start = time.process_time()
RadScore().fit(np.random.default_rng(0).normal(size=(40, 50)), np.arange(40) % 2)
print(time.process_time() - start)
"""


def best_of(repeats: int, function: Callable[[], Any]) -> float:
    times = []
    for _ in range(repeats):
        start = time.process_time()
        function()
        times.append(time.process_time() - start)
    return min(times)


def cross_validated_path(x: Any, y: Any, folds: Any, tolerance: float) -> None:
    lasso = Lasso(x, tolerance)
    lambdas = lasso.lambdas(y)
    lasso.path(y, lambdas)
    validate(y, lasso.held_out_scores(y, lambdas, folds), folds)


def coefficients(x: Any, y: Any, lambdas: Any, tolerance: float) -> Any:
    path, dense = Lasso(x, tolerance).path(y, lambdas), np.zeros((len(lambdas), x.shape[1]))
    dense[:, path.features] = path.coefficients
    return dense


def lasso() -> None:
    """The error is the largest of any coefficient on the path, against a solution to 1e-13."""
    for n, p in ((100, 1000), (40, 300), (400, 2000)):
        x, y = correlated_table(n, p, seed=1)
        folds = np.random.default_rng(1).permutation(n) % 10
        for thresh, tolerance in ((1e-7, 1e-6), (1e-12, 1e-8)):
            with TemporaryDirectory() as folder:
                np.savetxt(Path(folder) / "table.txt", np.column_stack([y, folds + 1, x]))
                command = ["Rscript", "-e", GLMNET.format(thresh).strip().replace("\n", "; ")]
                theirs = float(subprocess.check_output(command, cwd=folder))
                path = np.loadtxt(Path(folder) / "path.txt")
            ours = best_of(5, partial(cross_validated_path, x, y, folds, tolerance))
            exact = coefficients(x, y, path[:, 0], 1e-13)
            error = np.abs(coefficients(x, y, path[:, 0], tolerance) - exact).max()
            print(
                f"{n} x {p}: glmnet at {thresh:g}: {theirs:.3f} s, error "
                f"{np.abs(path[:, 1:] - exact).max():.0e}; ours at {tolerance:g}: {ours:.4f} s, "
                f"error {error:.0e}; {theirs / ours:.1f}x"
            )


def nested() -> None:
    """Five outer folds. The last peer replaces its univariate fits by a formula."""
    x, y = correlated_table(100, 1691, seed=2, effect=3)
    RadScore().fit(x, y)
    for recipe, build in PEERS:
        ours = partial(fold_aucs, partial(RadScore, recipe), x, y, 1)
        seconds, start = best_of(3, ours), time.process_time()
        with warnings.catch_warnings(action="ignore"):
            area = fold_aucs(partial(Peer, build), x, y, 1).mean()
        theirs = time.process_time() - start
        print(
            f"{recipe}: peer {theirs:.2f} s, AUC {area:.3f}; ours {seconds:.3f} s, "
            f"AUC {ours().mean():.3f}; {theirs / seconds:.0f}x"
        )


def study() -> None:
    """5 × 4 folds and 999 permutations on the 861 features of three MRI channels."""
    RadScore().fit(*correlated_table(40, 50, seed=0))
    for n in (24, 100, 1000):
        x, y = correlated_table(n, 861, seed=3)
        print(f"{n} subjects: {best_of(1, partial(evaluate, RadScore(), x, y)):.1f} s")


def compile_time() -> None:
    with TemporaryDirectory() as cache:
        for state in ("cold", "warm"):
            environment = os.environ | {"NUMBA_CACHE_DIR": cache}
            seconds = subprocess.check_output([sys.executable, "-c", FIRST_FIT], env=environment)
            print(f"first fit, {state}: {float(seconds):.2f} s")


if __name__ == "__main__":
    parts = {"lasso": lasso, "nested": nested, "study": study, "compile": compile_time}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", choices=parts)
    with threadpool_limits(1):
        parts[parser.parse_args().part]()
