"""Running a somlvq command as a user does, and watching its time and memory."""

import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from dataclasses import dataclass

import psutil

SOMLVQ = (sys.executable, "-m", "somlvq")


@dataclass(frozen=True)
class Run:
    seconds: float
    cpu_seconds: float
    peak_gb: float  # resident, summed over the command and its workers
    stages: dict[str, float]  # seconds, by the progress line that opens each

    def __str__(self) -> str:
        return f"{self.seconds:.2f} s ({self.cpu_seconds:.1f} CPU), {self.peak_gb:.2f} GB"


def run(*arguments: object, env: dict[str, str] | None = None) -> Run:
    stages: dict[str, float] = {}
    stage, peak, said = "Starting", 0, ""
    with tempfile.NamedTemporaryFile("w+") as log, open(log.name) as heard:  # noqa: PTH123
        start = last = time.perf_counter()
        process = psutil.Popen(
            [*SOMLVQ, *map(str, arguments)], stdout=subprocess.DEVNULL, stderr=log, env=env
        )
        ticks, cpu = 0, {}
        while process.poll() is None:
            time.sleep(0.02)
            if (ticks := ticks + 1) % 10 == 0:
                with suppress(psutil.Error):
                    family = [process, *process.children(recursive=True)]
                    peak = max(peak, sum(each.memory_info().rss for each in family))
                    cpu |= {each.pid: sum(each.cpu_times()[:2]) for each in family}
            now = time.perf_counter()
            stages[stage], last = stages.get(stage, 0) + now - last, now
            for line in heard.readlines():
                said += line
                if line.partition(" ")[0].endswith("ing") and not line.startswith("Compiling"):
                    stage = line.partition(" (")[0].strip()
    if process.returncode:
        raise SystemExit(f"somlvq {arguments} failed:\n{said}")
    return Run(last - start, sum(cpu.values()), peak / 1e9, stages)
