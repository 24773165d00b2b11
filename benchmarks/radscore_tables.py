"""Is the Rad-Score honest on noise, and as good as scikit-learn on real tables?

python benchmarks/radscore_tables.py noise
python benchmarks/radscore_tables.py real FOLDER   # radMLBench's tables and published_auc.csv
"""

import argparse
import warnings
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from radscore_peers import nested_l1
from scipy.special import expit
from sklearn.model_selection import RepeatedStratifiedKFold
from threadpoolctl import threadpool_limits

from somlvq.evaluate.crossval import cross_validate
from somlvq.evaluate.inputs import Truth
from somlvq.parallel import Workers
from somlvq.radiomics.radscore import RadScore
from somlvq.radiomics.recipes import RECIPES
from somlvq.settings.evaluation import EvaluationSettings
from somlvq.stats.roc import auc

NOISE_TABLES = 60


def correlated_table(n: int, p: int, seed: int, effect: float = 1) -> tuple[Any, Any]:
    """Blocks of ten correlated features, of which five blocks carry the label."""
    rng = np.random.default_rng(seed)
    blocks = rng.normal(size=(n, -(-p // 10))).repeat(10, axis=1)[:, :p]
    x = 0.1**0.5 * rng.normal(size=(n, 1)) + 0.6**0.5 * blocks + 0.3**0.5 * rng.normal(size=(n, p))
    log_odds = -0.7 + effect * x[:, 0:50:10] @ [1.8, -1.5, 1.2, -0.9, 0.6]
    return x, (rng.random(n) < expit(log_odds)) * 1


def fold_aucs(make: Callable[[], Any], x: Any, y: Any, repeats: int) -> Any:
    folds = RepeatedStratifiedKFold(n_splits=5, n_repeats=repeats, random_state=0).split(x, y)
    return np.array([auc(y[b], make().fit(x[a], y[a]).decision_function(x[b])) for a, b in folds])


def evaluate(model: RadScore, x: Any, y: Any, **settings: int) -> dict[str, Any]:
    """The routine behind `somlvq train` and `somlvq score`."""
    ids = [f"{row:05}" for row in range(len(y))]
    truth = Truth(ids, list(map(str, y)), ids, [None] * len(y), ["0", "1"], "1")
    chosen = EvaluationSettings(**settings)
    results = cross_validate({"radscore": model}, {"radscore": x}, truth, chosen, 0, Workers())
    return results["cross_validation"]["radscore"]


def noise() -> None:
    """The size and balance of the urothelial study, with labels that no feature knows."""
    y = (np.arange(64) < 14) * 1
    for recipe in RECIPES:
        tables = (correlated_table(64, 1691, seed)[0] for seed in range(NOISE_TABLES))
        areas = [fold_aucs(partial(RadScore, recipe), x, y, 1).mean() for x in tables]
        print(f"{recipe}: {np.mean(areas):.3f} ± {np.std(areas) / NOISE_TABLES**0.5:.3f}")


def real(folder: Path) -> None:
    rows = {}
    for table in pd.read_csv(folder / "published_auc.csv").itertuples():
        frame = pd.read_csv(folder / f"{table.table}.csv.gz").drop(columns="ID")
        y, x = frame.pop("Target").to_numpy(), frame.to_numpy()
        models = {recipe: partial(RadScore, recipe) for recipe in RECIPES}
        models |= {f"L1 by {by}": partial(nested_l1, by) for by in ("roc_auc", "neg_log_loss")}
        with warnings.catch_warnings(action="ignore"):
            row = {name: fold_aucs(make, x, y, 4).mean() for name, make in models.items()}
        rows[table.table] = row | {"published median": table.median_auc, "best": table.best_auc}
    results = pd.DataFrame(rows).T
    results.loc["mean"] = results.mean()
    print(results.round(3).to_string())


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", choices=("noise", "real"))
    parser.add_argument("folder", nargs="?", type=Path, default=Path("../shared/data/tables"))
    arguments = parser.parse_args()
    with threadpool_limits(1):
        noise() if arguments.part == "noise" else real(arguments.folder)
