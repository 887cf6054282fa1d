"""Installs Fairstep as a user would, outside the checkout and with empty caches, and times the way to a report.

First from a git URL, for the starter's model. Then from a wheel, for the main job, with no network. Both are in a
folder with a space and accents. Run as root, it does all that as `nobody`, who must be able to run `--python`.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from benchmarks import ROOT

NOBODY = 65534


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--python", default=sys.executable)
    python, is_root = parser.parse_args().python, os.geteuid() == 0
    with tempfile.TemporaryDirectory(prefix="été à Zürich ") as folder:
        home = Path(folder)
        subprocess.run(["git", "clone", "--quiet", "--no-hardlinks", ROOT, home / "clone"], check=True)
        user, no_network = [], ["unshare", "--net"]
        if is_root:
            subprocess.run(["chown", "-R", f"{NOBODY}:{NOBODY}", home], check=True)
            user = ["setpriv", f"--reuid={NOBODY}", f"--regid={NOBODY}", "--clear-groups"]
        else:
            no_network.append("--map-current-user")
        variables = {
            name: value
            for name, value in os.environ.items()
            if name.startswith(("SSL_", "PIP_CERT", "SLURM_", "DBUS_", "DOCKER_"))
        }
        variables |= {"HOME": folder, "PATH": "/usr/bin:/bin", "LANG": "C.UTF-8"}

        def run(*words: object, offline: bool = False) -> None:
            apart = no_network if offline else []
            done = subprocess.run(
                [*apart, *user, *map(str, words)], cwd=home, env=variables, capture_output=True, text=True
            )
            if done.returncode:
                raise SystemExit(done.stdout + done.stderr)

        def show(label: str, began: float, out: str) -> None:
            summary = json.loads((home / out / "summary.json").read_text())
            ok = [m for m in summary["measurements"] if m["status"] == "ok"]
            ran = sorted({f"{m['arm']} with {m['blas']} in {m['runtime']}" for m in ok})
            if len(ran) < 2:
                raise SystemExit(f"{label}: {[m['reason'] for m in summary['measurements']]}")
            minutes, seconds = divmod(round(time.monotonic() - began), 60)
            verdicts, reports = (
                [c["verdict"] for c in summary["comparisons"]],
                sorted(p.name for p in home.glob(f"{out}/report.*")),
            )
            print(f"{label}: {minutes}:{seconds:02d}; {ran}; {verdicts}; {reports}", flush=True)

        began = time.monotonic()
        run(python, "-m", "venv", "from git")
        run("from git/bin/pip", "install", f"git+{(home / 'clone').as_uri()}")
        run("from git/bin/fairstep", "init", "mine")
        run("from git/bin/fairstep", "run", "--suite=mine/suite.yaml", "--out=own")
        show("From a git URL and nothing else to a report on the starter's model", began, "own")
        # The starter uses one environment. The main job's others must be cached before the network is taken away.
        run("from git/bin/fairstep", "run", "--out=filling")

        run("from git/bin/pip", "wheel", "--no-deps", "./clone")
        run(python, "-m", "venv", "from wheel")
        run("from wheel/bin/pip", "install", *home.glob("*.whl"))
        run("rm", "-r", "-f", "clone")
        began = time.monotonic()
        run("from wheel/bin/fairstep", "run", offline=True)
        show("From a wheel, the main job with the cache filled and no network", began, "results")
        subprocess.run([*user, "from wheel/bin/fairstep", "cache"], cwd=home, env=variables, check=True)
        subprocess.run([*user, "from wheel/bin/fairstep", "cache", "clear"], cwd=home, env=variables, check=True)


if __name__ == "__main__":
    main()
