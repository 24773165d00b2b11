"""Execute every notebook in a scratch folder, and fail if any cell does.

python notebooks/run.py [FOLDER]    With a folder, the executed copies are kept in it.
"""

import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from tempfile import TemporaryDirectory

import nbformat
from nbclient import NotebookClient

AT_ONCE = 2
CELL_SECONDS = 900


def execute(path: Path, keep: Path | None) -> str:
    notebook, start = nbformat.read(path, as_version=4), time.perf_counter()
    with TemporaryDirectory() as scratch:
        NotebookClient(notebook, timeout=CELL_SECONDS).execute(cwd=scratch)
    if keep:
        keep.mkdir(parents=True, exist_ok=True)
        nbformat.write(notebook, keep / path.name)
    return f"{path.name}: {time.perf_counter() - start:.0f} s"


def main() -> None:
    keep = Path(sys.argv[1]) if sys.argv[1:] else None
    notebooks = sorted(Path(__file__).parent.glob("*.ipynb"))
    with ThreadPoolExecutor(AT_ONCE) as pool:
        for line in pool.map(execute, notebooks, [keep] * len(notebooks)):
            print(line, flush=True)


if __name__ == "__main__":
    main()
