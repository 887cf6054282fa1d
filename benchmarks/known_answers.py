"""Real comparisons that the audit must refuse: one with an unthreaded BLAS, and one beside a busy core.

Usage: known_answers.py OUT. A run that OUT already holds is not repeated.
"""

import json
import os
import subprocess
import sys
from pathlib import Path

SUITE = """\
budget: 30s
workloads: [{name: microgpt}]
arms: [{name: a, env: cpu-openblas}, {name: b, env: %s}]
"""
NETLIB = Path(__file__).resolve().parents[1] / "tests/netlib/environment.yaml"


def measure(out: Path, name: str, env: str) -> None:
    (out / f"{name}.yaml").write_text(SUITE % env)
    command = [sys.executable, "-m", "fairstep", "run", f"--suite={name}.yaml", f"--out={name}"]
    subprocess.run(command, cwd=out, check=True, capture_output=True)
    summary = json.loads((out / name / "summary.json").read_text())
    (comparison,) = summary["comparisons"]
    speedup = "{value:.3f} ({low:.3f} to {high:.3f})".format(**comparison["speedup"])
    withheld = "withheld" in (out / name / "report.html").read_text()
    rounds = summary["measurements"][0]["trials"]
    print(f"{name}: {speedup}, {rounds} rounds, {comparison['verdict']}, withheld: {withheld}")
    for finding in summary["findings"]:
        if finding["outcome"] != "pass":
            print(f"    {finding['outcome']} {finding['rule']}: {finding['evidence']}")
    sys.stdout.flush()


def main(folder: str) -> None:
    out = Path(folder)
    out.mkdir(parents=True, exist_ok=True)
    measure(out, "netlib", json.dumps(str(NETLIB)))
    loop = subprocess.Popen(["sh", "-c", "while :; do :; done"])
    try:
        os.sched_setaffinity(loop.pid, {min(os.sched_getaffinity(0))})
        measure(out, "busy-core", "cpu-openblas")
    finally:
        loop.kill()
        loop.wait()


if __name__ == "__main__":
    main(*sys.argv[1:])
