"""The command line: arguments in, one library call, exit code out."""

import atexit
import os
import shutil
import sys
import tempfile
from collections.abc import Sequence
from io import TextIOWrapper
from pathlib import Path

from cyclopts import App, CycloptsError, Parameter

from somlvq import __version__
from somlvq.errors import InputError
from somlvq.parallel import collect_garbage_seldom, limit_threads, say

# In the order of a study. Their modules import the library only when a command runs.
COMMANDS = (
    "study:demo",
    "inputs:scan",
    "inputs:check",
    "study:split",
    "study:train",
    "study:test",
    "study:retire",
    "study:validate",
    "study:predict",
    "alignment:register",
    "alignment:robustness",
    "features:features",
    "score:score",
    "score:formula",
    "viewing:export",
    "viewing:blind",
    "viewing:readers",
)


def main(arguments: Sequence[str] | None = None) -> int:
    """Run one command. Exit 0 on success and 2 on a problem that the user can fix."""
    limit_threads()
    collect_garbage_seldom()
    _house_kernels()
    if isinstance(sys.stdout, TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # as stderr does, in any console
    app = App(
        name="somlvq",
        help="Tell tumour types apart on multiparametric MRI. For research only.",
        version=__version__,
        help_format="plaintext",
        suppress_keyboard_interrupt=False,
        default_parameter=Parameter(negative=()),
        result_action="return_value",
    )
    for order, command in enumerate(COMMANDS):
        app.command(f"somlvq.cli.{command}", name=command.partition(":")[2], sort_key=order)
    try:
        return int(app(arguments, exit_on_error=False) or 0)
    except CycloptsError:
        return 2
    except (InputError, OSError) as error:
        say(f"somlvq: {error}")
        return 2
    except KeyboardInterrupt:
        say("somlvq: interrupted. The same command carries on from the work that was finished.")
        return 130


def _house_kernels() -> None:
    """Numba refuses to start when neither the install nor the home folder can hold its cache."""
    homes = Path(__file__).parent, os.path.expanduser("~")  # noqa: PTH111  # Path.home() can raise
    if "NUMBA_CACHE_DIR" not in os.environ and not any(os.access(home, os.W_OK) for home in homes):
        os.environ["NUMBA_CACHE_DIR"] = scratch = tempfile.mkdtemp(prefix="somlvq-")
        atexit.register(shutil.rmtree, scratch, ignore_errors=True)
        say("Kernels cannot be kept here. Set NUMBA_CACHE_DIR to a writable folder to save time.")
