"""Measures the packed suite on this machine: python3 measure.py --out RUNS. README.txt says more."""

import importlib.metadata
import importlib.util
import os
import platform
import re
import sys
import tempfile
import time
import zipfile
from pathlib import Path

PACK = Path(__file__).resolve().parent
NEEDS = ("torch", "numpy", "scipy", "psutil")
OLDEST_TORCH = [2, 10]
PLATFORMS = {"Linux x86_64": "linux-64", "Linux aarch64": "linux-aarch64", "Darwin arm64": "osx-arm64"}


def refuse(problem: str) -> None:
    print(f"fairstep: {problem}", file=sys.stderr)
    sys.exit(2)


def compiled_libraries() -> Path:
    """The archive of those that fit this Python, once it is known to have all else that is needed."""
    version, host = f"{sys.version_info[0]}.{sys.version_info[1]}", f"{platform.system()} {platform.machine()}"
    if host not in PLATFORMS:
        refuse(f"A pack runs on Linux and on Apple silicon, and this is {host}.")
    if version not in ("3.11", "3.12", "3.13"):
        refuse(f"A pack needs Python 3.11 to 3.13, and {sys.executable} is {version}.")
    missing = [name for name in NEEDS if importlib.util.find_spec(name) is None]
    if missing:
        refuse(f"{sys.executable} lacks {', '.join(missing)}. Run this with the Python that you train with.")
    for torch in importlib.metadata.distributions(name="torch"):
        if [int(number) for number in re.findall(r"\d+", torch.version)[:2]] < OLDEST_TORCH:
            refuse(f"A pack needs torch 2.10 or later, and {sys.executable} has {torch.version}.")
        break
    archive = PACK / "compiled" / f"{version}-{PLATFORMS[host]}.zip"
    if not zipfile.is_zipfile(archive) or not (PACK / "lib" / "fairstep").is_dir():
        refuse(f"{PACK} is not whole. Copy all of it again.")
    return archive


def main() -> int:
    began_s, archive = time.monotonic(), compiled_libraries()
    with tempfile.TemporaryDirectory(prefix="fairstep-pack-") as compiled:
        with zipfile.ZipFile(archive) as libraries:
            libraries.extractall(compiled)
        carried, own = [str(PACK / "lib"), compiled], os.environ.get("PYTHONPATH", "")
        sys.path[:0] = carried
        os.environ["FAIRSTEP_OWN_PYTHONPATH"] = own
        os.environ["PYTHONPATH"] = os.pathsep.join(filter(None, [*carried, own]))
        from fairstep.packs import measuring

        return measuring.main(PACK, began_s)


if __name__ == "__main__":
    sys.exit(main())
