"""Run a peer for radiomics_speed.py, in the peer's own environment: a JSON line in, one out."""

import json
import logging
import os
import runpy
import sys
import time
import warnings
from pathlib import Path
from statistics import median

TOOLS = Path(__file__).resolve().parents[2] / "shared" / "tools"


def serve(peer):
    os.environ["PICTOLOGICS_DISABLE_WARMUP"] = "1"  # minutes, mostly of kernels not used here
    tool = runpy.run_path(str(TOOLS / "time_radiomics_peers.py"))
    sitk, yaml = tool["sitk"], tool["yaml"]
    sitk.ProcessObject.SetGlobalDefaultNumberOfThreads(1)
    warnings.simplefilter("ignore")
    logging.disable(logging.WARNING)
    for line in sys.stdin:
        parameters, *paths, repeats = json.loads(line)
        extract = tool["PEERS"][peer](yaml.safe_load(Path(parameters).read_text()))
        images = [sitk.ReadImage(path) for path in paths]
        seconds = []
        for _ in range(repeats):
            start = time.process_time()
            try:
                found = extract(*images)
            except ValueError:  # the peer refuses this region
                found = {}
            seconds.append(time.process_time() - start)
        values = {name: float(value) for name, value in found.items()}
        print(json.dumps([median(seconds), values]), flush=True)


if __name__ == "__main__":
    serve(sys.argv[1])
