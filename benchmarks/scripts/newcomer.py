"""From `pip install` to the answer on examples/script, as the README has it, with an empty cache of Fairstep's.

Usage: python -m benchmarks.scripts.newcomer PYTHON, which has torch and no Fairstep
"""

import os
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from benchmarks import ROOT
from benchmarks.scripts import projects


def main(python: str) -> None:
    with tempfile.TemporaryDirectory() as place:
        home, began = Path(place), time.monotonic()
        subprocess.run([sys.executable, "-m", "venv", home / "venv"], check=True)
        subprocess.run([home / "venv/bin/pip", "install", "--quiet", "--no-cache-dir", ROOT], check=True)
        installed = time.monotonic()
        before = projects.digest(folder := shutil.copytree(ROOT / "examples/script", home / "mine"))
        variables = os.environ | {"PATH": f"{Path(python).parent}:{os.defpath}", "FAIRSTEP_CACHE": str(home / "cache")}
        command = [home / "venv/bin/fairstep", "compare", "python train.py", "python train.py --compile"]
        subprocess.run(command, cwd=folder, env=variables, check=True)
        print(f"\nInstalling took {installed - began:.0f} s, and the command {time.monotonic() - installed:.0f} s.")
        shutil.rmtree(folder / "results")
        print(f"The folder is unchanged: {projects.digest(folder) == before}")


if __name__ == "__main__":
    main(*sys.argv[1:])
