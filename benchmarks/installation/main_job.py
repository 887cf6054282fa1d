"""Times the main job as a newcomer meets it: `make report` in a fresh clone, with every cache empty.

Then it times `quick` with the images cached, and a repeat that has nothing to measure.
"""

import json
import os
import subprocess
import tempfile
import time
from pathlib import Path

from benchmarks import ROOT


def timed(label: str, attempts_after: int, command: list[str], clone: Path, variables: dict[str, str]) -> None:
    began = time.monotonic()
    done = subprocess.run(command, cwd=clone, env=variables, capture_output=True, text=True)
    minutes, seconds = divmod(round(time.monotonic() - began), 60)
    if done.returncode:
        raise SystemExit(done.stdout + done.stderr)
    attempts = len(list(clone.glob("results/*/*/cases/*/attempt-*")))
    if attempts != attempts_after:
        raise SystemExit(f"{label}: there are {attempts} attempts, and there should be {attempts_after}")
    measurements = json.loads((clone / "results/summary.json").read_text())["measurements"]
    ran = sorted({f"{m['blas']} in {m['runtime']}" for m in measurements if m["status"] == "ok"})
    reports = sorted(path.name for path in clone.glob("results/report.*"))
    print(f"{label}: {minutes}:{seconds:02d}; {attempts} attempts so far; {ran}; {reports}", flush=True)


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        clone, cache = Path(folder, "fairstep"), Path(folder, "cache")
        subprocess.run(["git", "clone", "--quiet", ROOT, clone], check=True)
        variables = os.environ | {"FAIRSTEP_CACHE": str(cache), "PIP_NO_CACHE_DIR": "1"}
        snakemake = [".venv/bin/snakemake", "--profile", "laptop"]
        timed("make report, from nothing", 2, ["make", "report"], clone, variables)
        timed("a repeat", 2, snakemake, clone, variables)
        timed("quick, images cached", 4, [*snakemake, "--forcerun", "probe", "case"], clone, variables)
        subprocess.run(["du", "-sh", cache], check=True)


if __name__ == "__main__":
    main()
