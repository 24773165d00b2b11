"""What part of `train` goes on the viewer and the report, in CPU seconds with one worker.

python benchmarks/viewer_share.py MANIFEST NEW_STUDY
"""

import sys
import time
from collections import Counter
from collections.abc import Callable
from pathlib import Path
from typing import Any

from somlvq.parallel import Workers, limit_threads


def timed(function: Callable[..., Any], spent: Counter[str], name: str) -> Callable[..., Any]:
    def wrapper(*arguments: Any, **options: Any) -> Any:
        start = time.process_time()
        result = function(*arguments, **options)
        spent[name] += time.process_time() - start
        return result

    return wrapper


def main(manifest: Path, study: Path) -> None:
    limit_threads()
    from somlvq.study import cases, train

    spent: Counter[str] = Counter()
    for module, function, name in [
        (cases, "write_case", "the viewer"),
        (cases, "write_index", "the viewer"),
        (train, "draw_cases", "all drawing"),
        (train, "write_viewer", "all drawing"),
        (train, "write_training_report", "all drawing"),
    ]:
        setattr(module, function, timed(getattr(module, function), spent, name))
    train.train(manifest, study, workers=Workers(1))
    total = time.process_time()
    print(f"train: {total:.1f} s")
    for name, seconds in spent.items():
        print(f"{name}: {seconds:.2f} s, {seconds / total:.0%}")
    size = sum(path.stat().st_size for path in (study / "viewer").rglob("*"))
    print(f"the viewer's folder: {size / 1e6:.0f} MB")


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
