"""Apptainer without root, from an empty cache. The Python is the one that a remote host is sent."""

import os
import subprocess
import tempfile
from pathlib import Path

import pytest

from fairstep.environments.locking.locks import this_platform
from fairstep.remote.bundles import code_bundle, python_bundle

NOBODY = 65534
SCRIPT = """
from dataclasses import replace
from pathlib import Path
from fairstep.environments.apptainer import Apptainer
from fairstep.environments.launchers import Access, try_command
from fairstep.environments.software import Software

found, home = Apptainer.find(), Path.home()
unpacked = replace(found, unpacked=True)  # As where /dev/fuse is root's alone.
for name, apptainer in (("found", found), ("unpacked", unpacked)):
    launcher = apptainer.launcher(Software(name="base", digest=""))
    command = launcher.wrap(["/bin/cp", "/proc/net/dev", f"{home}/{name}"], Access(writable=[home]), "x")
    print(try_command(command, launcher.variables()).returncode)
"""


@pytest.mark.real
@pytest.mark.one_core
@pytest.mark.skipif(os.geteuid() != 0, reason="all the other tests already run as an ordinary user")
def test_an_ordinary_user_fetches_apptainer_builds_an_image_and_owns_what_it_writes(containers):
    with tempfile.TemporaryDirectory(prefix="été à Zürich ") as folder:
        home = Path(folder)
        for bundle in (python_bundle(this_platform()), code_bundle()):
            subprocess.run(["tar", "-xzf", bundle, "-C", home], check=True)
        os.chown(home, NOBODY, NOBODY)
        variables = {name: value for name, value in os.environ.items() if name.startswith("SSL_CERT")}
        variables |= {"HOME": folder, "PYTHONPATH": folder, "PATH": "/usr/bin:/bin", "LANG": "C.UTF-8"}
        as_nobody = {"user": NOBODY, "group": NOBODY, "extra_groups": [], "cwd": home, "env": variables}
        done = subprocess.run([home / "bin/python", "-c", SCRIPT], capture_output=True, text=True, **as_nobody)
        assert done.stdout == "0\n0\n", done.stderr
        for network in (home / "found", home / "unpacked"):
            assert network.stat().st_uid == NOBODY
            assert [line.split()[0] for line in network.read_text().splitlines()[2:]] == ["lo:"]
