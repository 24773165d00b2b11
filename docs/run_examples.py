"""Run each page's Python examples, in order, in a scratch folder that holds a tiny demo study."""

import contextlib
import re
import tempfile
from pathlib import Path

from somlvq.phantom import write_cohort
from somlvq.study.testing import run_test
from somlvq.study.train import train

EXAMPLE = re.compile(r"^```python\n(.*?)^```", re.MULTILINE | re.DOTALL)


def run_page(page: Path) -> None:
    text, names = page.read_text("utf-8"), {"__name__": "__main__"}
    for example in EXAMPLE.finditer(text):
        print(f"Running an example of {page.name}", flush=True)
        padding = "\n" * text.count("\n", 0, example.start(1))  # so that a traceback finds its line
        exec(compile(padding + example[1], page, "exec"), names)


if __name__ == "__main__":
    docs = Path(__file__).resolve().parent
    with tempfile.TemporaryDirectory() as scratch, contextlib.chdir(scratch):
        run_test(train(write_cohort("demo", tiny=True), "demo/study").path)
        for page in [docs.parent / "README.md", *sorted(docs.glob("*.md"))]:
            run_page(page)
