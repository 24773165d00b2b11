"""Mapping a function over subjects or folds: here, in worker processes, or on a Dask cluster."""

import atexit
import gc
import os
import sys
import threading
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import CancelledError
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache, partial
from importlib import import_module
from typing import Any, TypeVar

from somlvq.errors import InputError

Item = TypeVar("Item")
Result = TypeVar("Result")

FEWEST_TO_SHARE = 4  # below this, starting workers costs more than it saves
CONNECT_SECONDS = 20
THREAD_LIMITS = (
    "OMP_NUM_THREADS",
    "OPENBLAS_NUM_THREADS",
    "MKL_NUM_THREADS",
    "ITK_GLOBAL_DEFAULT_NUMBER_OF_THREADS",
)


@dataclass(frozen=True)
class Workers:
    """Where work runs: in `jobs` processes (None for one a core), or on a Dask `scheduler`."""

    jobs: int | None = 1
    scheduler: str | None = None

    def __post_init__(self) -> None:
        if self.jobs is not None and self.jobs < 1:
            raise InputError(f"--jobs must be 1 or more; got {self.jobs}. Omit it for all cores.")

    @contextmanager
    def starting(self, module: str) -> Iterator[None]:
        """Have worker processes import `module` while the block does the same here."""
        imports: Iterable[None] = ()
        if self.jobs != 1 and not self.scheduler:
            import joblib

            modules = [module] * joblib.effective_n_jobs(self.jobs or -1)
            imports = _dispatch(self.jobs, _import, modules)
        yield
        list(imports)

    def map(
        self, function: Callable[[Item], Result], items: Sequence[Item], description: str
    ) -> Iterator[Result]:
        """Yield results in order, with progress on stderr. Function and items must pickle."""
        results: Iterable[Result]
        _announce_compiling()
        if self.scheduler:
            results = _on_cluster(self.scheduler, function, items)
        elif self.jobs == 1 or len(items) < FEWEST_TO_SHARE:
            results = map(function, items)
        else:
            results = _in_processes(self.jobs, function, items)
        if sys.stderr.isatty():
            from rich.console import Console
            from rich.progress import track

            yield from track(results, description, len(items), console=Console(stderr=True))
        elif items:
            say(f"{description} ({len(items)})")
            yield from results


def say(message: str) -> None:
    """Tell the user what is happening, on stderr."""
    print(message, file=sys.stderr, flush=True)


def limit_threads() -> None:
    """One thread for each library yet to be loaded: the cores are shared out by subject."""
    os.environ.update(dict.fromkeys(THREAD_LIMITS, "1"))


def collect_garbage_seldom() -> None:
    """The libraries' millions of objects make the collector slow to import under, and to exit."""
    gc.set_threshold(100_000)
    atexit.register(gc.freeze)


def _dispatch(jobs: int | None, function: Callable[..., Any], items: Sequence[Any]) -> Any:
    import joblib

    task = joblib.delayed(partial(_in_worker, function, os.getpid()))
    # One worker speaks for all.
    first = joblib.delayed(partial(_in_worker, partial(_announced, function), os.getpid()))
    with joblib.parallel_config("loky", inner_max_num_threads=1):
        pool = joblib.Parallel(jobs or -1, return_as="generator", max_nbytes=None, batch_size=1)
    return pool((task if place else first)(item) for place, item in enumerate(items))


def _import(module: str) -> None:
    import_module(module)


def _in_processes(jobs: int | None, function: Callable[..., Any], items: Sequence[Any]) -> Any:
    from joblib.externals.loky.process_executor import TerminatedWorkerError

    try:
        yield from _dispatch(jobs, function, items)
    except TerminatedWorkerError as error:
        raise InputError(
            "A worker process was killed, most likely for want of memory. Run the same command "
            "with fewer --jobs; finished work is kept."
        ) from error


def _on_cluster(address: str, function: Callable[..., Any], items: Sequence[Any]) -> Any:
    try:
        from distributed import Client, KilledWorker
    except ImportError as error:
        raise InputError('--scheduler needs Dask: pip install ".[dask]"') from error

    try:
        client = Client(address, timeout=CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError) as error:
        raise InputError(f"Cannot reach a Dask scheduler at {address}: {error}") from error
    with client:
        # Bound in a partial, so that Dask does not take our values apart in search of futures.
        tasks = [partial(_in_worker, function, None, item) for item in items]
        futures = [client.submit(task, pure=False) for task in tasks][::-1]
        try:
            while futures:
                yield futures.pop().result()
        except (KilledWorker, CancelledError) as error:
            raise InputError(
                f"The cluster at {address} lost its scheduler, or kept losing workers: {error} "
                "Check their memory and run the same command; finished work is kept."
            ) from error


def _announce_compiling() -> None:
    if "numba" in sys.modules:  # otherwise there is nothing to compile, and no need to load it
        from somlvq.compiling import announce_compiling

        announce_compiling()


def _announced(function: Callable[[Item], Result], item: Item) -> Result:
    _announce_compiling()
    return function(item)


def _in_worker(function: Callable[[Item], Result], parent: int | None, item: Item) -> Result:
    _settle_worker(parent)
    return function(item)


@cache
def _settle_worker(parent: int | None) -> None:
    from threadpoolctl import threadpool_limits

    limit_threads()
    collect_garbage_seldom()
    threadpool_limits(1)
    if itk := sys.modules.get("SimpleITK"):
        itk.ProcessObject.SetGlobalDefaultNumberOfThreads(1)
    if parent == os.getppid():
        threading.Thread(target=_exit_with, args=(parent,), daemon=True).start()


def _exit_with(parent: int) -> None:
    """After `kill -9`, idle workers would otherwise hold their memory for five minutes."""
    while os.getppid() == parent:
        threading.Event().wait(0.5)
    os._exit(1)
