"""Our end of one worker: its launch through the keeper, and the requests to it."""

import contextlib
import json
import os
import select
import shutil
import signal
import subprocess
import tempfile
import time
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from fairstep.environments.launchers import Launcher
from fairstep.measure.variables import trial_variables
from fairstep.paths import PACKAGE

_KEPT_OUTPUT_BYTES = 64 * 1024
_EXIT_PATIENCE_S = 10


class WorkerError(Exception):
    def __init__(self, reason: str, traceback: str | None = None) -> None:
        super().__init__(reason)
        self.traceback = traceback


@dataclass(frozen=True)
class Placement:
    """Where and how a worker runs."""

    launcher: Launcher
    threads: int
    cpus: list[int] | None
    vars: dict[str, str]


class WorkerProcess:
    """The worker runs between `send` and `receive`. At all other times its process group is frozen."""

    def __init__(self, placement: Placement, readable: Sequence[Path] = (), cwd: Path | None = None) -> None:
        launcher = placement.launcher
        self._scratch = Path(tempfile.mkdtemp(prefix="fairstep-trial-")).resolve()
        # Through a link, so that the worker sees this package and none of those installed beside it.
        (self._scratch / "lib").mkdir()
        (self._scratch / "lib/fairstep").symlink_to(PACKAGE)
        self._output = tempfile.TemporaryFile()  # noqa: SIM115 (closed in close)
        keeper = [str(launcher.python), "-I", "-S", str(PACKAGE / "worker/keeper.py")]
        self._process = subprocess.Popen(
            launcher.wrap(keeper, [PACKAGE, *readable], self._scratch),
            env=launcher.variables(),
            cwd="/",
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=self._output,
            start_new_session=True,
        )
        self.send(
            command=[str(launcher.python), "-P", "-m", "fairstep.worker"],
            variables=trial_variables(
                launcher, self._scratch, placement.threads, placement.cpus, placement.vars
            ),
            cwd=str(cwd or self._scratch),
        )

    def send(self, **message: Any) -> None:
        assert self._process.stdin
        with contextlib.suppress(BrokenPipeError):  # `receive` reports it, with what the launcher said.
            self._process.stdin.write(json.dumps(message).encode() + b"\n")
            self._process.stdin.flush()

    def receive(self, patience_s: float) -> dict[str, Any]:
        assert self._process.stdout
        deadline = time.monotonic() + patience_s
        line = b""
        while not line.endswith(b"\n"):
            if not select.select([self._process.stdout], [], [], max(0, deadline - time.monotonic()))[0]:
                raise WorkerError(f"The worker gave no answer in {patience_s:.0f} s.", self._last_words())
            chunk = os.read(self._process.stdout.fileno(), 1 << 20)
            if not chunk:
                raise WorkerError("The worker's environment stopped without an answer.", self._last_words())
            line += chunk
        reply: dict[str, Any] = json.loads(line)
        if "error" in reply:
            traceback = reply.get("traceback") or self._last_words()
            raise WorkerError(self._unplaced(reply["error"]), traceback and self._unplaced(traceback))
        return reply

    def close(self) -> str:
        """End the worker and all that it started. Returns the end of what they printed."""
        try:
            self._process.communicate(timeout=_EXIT_PATIENCE_S)
        except subprocess.TimeoutExpired:
            os.killpg(self._process.pid, signal.SIGKILL)
            self._process.wait()
        printed = self._printed()
        self._output.close()
        shutil.rmtree(self._scratch, ignore_errors=True)
        return printed

    def _printed(self) -> str:
        size = os.fstat(self._output.fileno()).st_size
        start = max(0, size - _KEPT_OUTPUT_BYTES)
        text = os.pread(self._output.fileno(), _KEPT_OUTPUT_BYTES, start).decode(errors="replace")
        return (f"[{start} earlier bytes are not kept]\n" if start else "") + self._unplaced(text)

    def _last_words(self) -> str | None:
        return "\n".join(self._printed().splitlines()[-30:]) or None

    def _unplaced(self, text: str) -> str:
        return text.replace(f"{self._scratch}/lib/", "").replace(str(self._scratch), "<scratch>")
