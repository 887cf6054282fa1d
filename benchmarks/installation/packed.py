"""A pack against `fairstep run`: the same verdicts, with no network, after a kill.

Usage: python -m benchmarks.installation.packed FOLDER PYTHON...
Each Python has only torch, numpy, scipy and psutil. It needs `unshare --net`, and exits 1 if a verdict differs.
"""

import json
import os
import subprocess
import sys
import time
from pathlib import Path

FAIRSTEP = [sys.executable, "-m", "fairstep"]
SUITE = """
budget: 25s
workloads:
  - {name: microgpt, params: {width: 64, layers: 2, context: 32}, arms: [plain, openblas, deeper, hidden-bf16]}
  - {name: adder, arms: [plain, native]}
  - {name: convnet, params: {workers: 1}, arms: [plain, tiny-batch]}
arms:
  - {name: plain}
  - {name: openblas}
  - {name: deeper, params: {layers: 4}}
  - {name: hidden-bf16, vars: {ONEDNN_DEFAULT_FPMATH_MODE: BF16}}
  - {name: native, mode: native}
  - {name: tiny-batch, params: {batch: 2}}
"""
VERSIONS = "import platform, torch; print(f'Python {platform.python_version()}, torch {torch.__version__}')"


def verdicts(runs: Path) -> dict[str, str]:
    summary = json.loads(subprocess.run([*FAIRSTEP, "audit", "--json", runs], capture_output=True).stdout)
    found = {row["candidate"].partition("/")[2]: row["verdict"] for row in summary["comparisons"]}
    return {arm: verdict for arm, verdict in found.items() if arm != "openblas"}  # A pack skips it.


def killed_and_resumed(python: str, pack: Path, out: Path) -> Path:
    command = ["unshare", "--net", python, pack / "measure.py", "--out", out]
    bare = {"PATH": os.defpath, "HOME": "/nonexistent"}
    if not out.exists():
        with subprocess.Popen(command, env=bare, stderr=subprocess.DEVNULL) as first:
            while first.poll() is None and len(list(out.glob("*/*/cases/*/*/trials/round-001-arm-1-*"))) < 2:
                time.sleep(1)
            first.kill()  # In the middle of its second case.
    subprocess.run(command, env=bare, capture_output=True, check=True)
    return out / "runs.zip"


def main(name: str, *pythons: str) -> int:
    (folder := Path(name).resolve()).mkdir(exist_ok=True)
    (suite := folder / "suite.yaml").write_text(SUITE)
    for verb, out in (("run", "direct"), ("pack", "pack")):
        subprocess.run([*FAIRSTEP, verb, "--suite", suite, "--out", folder / out], capture_output=True, check=True)
    rows = {"fairstep run": verdicts(folder / "direct")}
    for number, python in enumerate(pythons):
        label = subprocess.check_output([python, "-c", VERSIONS], text=True).strip()
        rows[label] = verdicts(killed_and_resumed(python, folder / "pack", folder / f"runs-{number}"))
    for label, found in rows.items():
        print(f"| {label} | {', '.join(f'{arm}: {verdict}' for arm, verdict in found.items())} |")
    return int(any(found != rows["fairstep run"] for found in rows.values()))


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
