import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

import pytest

distributed = pytest.importorskip("distributed")


def test_a_cluster_that_loses_a_worker_gives_the_same_results(drawing):
    other, contact = drawing.root / "other", drawing.root / "scheduler.json"
    with ExitStack() as stack:

        def start(*arguments):
            local = "--host", "127.0.0.1", "--no-dashboard", "--scheduler-file", contact
            quiet = "--dashboard-address", "127.0.0.1:0"
            command = [sys.executable, "-m", "dask", *arguments, *local, *quiet]
            process = stack.enter_context(subprocess.Popen(command, cwd=drawing.root))
            stack.callback(process.kill)
            return process

        start("scheduler", "--port", "0")
        workers = [start("worker", "--nthreads", "1", "--no-nanny") for _ in range(2)]
        with distributed.Client(scheduler_file=contact, timeout=120) as client:
            client.wait_for_workers(2, timeout=120)
            address = client.scheduler.address

        with ThreadPoolExecutor(1) as thread:
            training = thread.submit(drawing.train, "--scheduler", address, out=other)
            while not training.done() and not any(other.glob("cache/*/crops/*.zip")):
                time.sleep(0.01)
            workers[0].kill()
            assert training.result() == 0

    assert drawing.model(other) == drawing.model()
    assert drawing.results(other) == drawing.results()
