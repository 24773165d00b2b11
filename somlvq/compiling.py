"""Telling the user when numba compiles, which takes seconds on a first run."""

from functools import cache
from typing import Any

from numba.core import event

from somlvq.parallel import say

TOPICS = {
    "somlvq_registration": "registration",
    "somlvq.radiomics": "radiomics",
    "somlvq.maps": "the SOM",
    "somlvq.lvq": "the LVQ",
    "somlvq.stats": "the statistics",
}


@cache
def announce_compiling() -> None:
    """From now on, say so when this process first compiles a part's kernels."""
    event.register("numba:compile", _Announcer())


class _Announcer(event.Listener):
    def __init__(self) -> None:
        self._unsaid = dict(TOPICS)

    def on_start(self, compilation: Any) -> None:
        module = compilation.data["dispatcher"].py_func.__module__ or ""
        for package in [name for name in self._unsaid if module.startswith(name)]:
            say(f"Compiling kernels for {self._unsaid.pop(package)}; later runs skip this.")

    def on_end(self, compilation: Any) -> None:
        pass
