"""Podman's Docker-compatible service, on a socket of its own."""

import contextlib
import subprocess
import tempfile
from pathlib import Path

from services.processes import wait_until


@contextlib.contextmanager
def docker_host():
    """Yields the value for DOCKER_HOST."""
    with tempfile.TemporaryDirectory(prefix="podman-") as folder:
        socket = Path(folder, "socket")
        server = subprocess.Popen(["podman", "system", "service", "--time=0", f"unix://{socket}"])
        try:
            wait_until(socket.exists, "Podman's socket", 30)
            yield f"unix://{socket}"
        finally:
            server.terminate()
            server.wait()
