"""Our end of one worker process."""

import contextlib
import errno
import json
import os
import shutil
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from fairstep.environments.launchers import Launcher
from fairstep.errors import FairstepError
from fairstep.files import link_tree, remove_tree
from fairstep.measure.workers.errors import EndedError, HungError, OutOfMemoryError, SkippedError, WorkerError
from fairstep.measure.workers.replies import read_reply
from fairstep.measure.workers.supervisor import Supervisor
from fairstep.measure.workers.variables import device_variables, speed_variables, trial_variables
from fairstep.protocol import Refusal, Reply, Request, Start, encode_request

_KEPT_OUTPUT_BYTES = 64 * 1024
_FULL_BYTES = 2**20
_LAST_LINES = 30
_LONGEST_SECRET = 4096
_END_PATIENCE_S = 30
_UNPROTECTED = (
    "The script was not started, because this machine gives Fairstep no way to keep it from changing your files ({}). "
    "To run it anyway, add --unprotected, or `unprotected: true` to its workload in a suite. It then runs in a copy of "
    "its folder, but what it writes elsewhere, or over a large file, is really written."
)


@dataclass(frozen=True)
class Placement:
    """Where and how a worker runs."""

    launcher: Launcher
    threads: int
    cpus: list[int] | None
    vars: dict[str, str]
    device: str = "cpu"
    shares_cores: bool = False
    """Whether it has more threads than physical cores."""
    sets_threads: bool = True
    """A script is left to choose them, unless its arm has `threads`."""
    inherited: dict[str, str] | None = None
    """For a script in its user's own Python: the variables of their shell."""
    preloaded: Path | None = None
    """The allocator that its `vars` load. A container has to be given the environment that it lies in."""

    @property
    def speed_variables(self) -> dict[str, str]:
        variables = speed_variables(self.threads, self.cpus, self.shares_cores)
        return {name: value for name, value in variables.items() if self.sets_threads or "THREADS" not in name}

    @property
    def script_variables(self) -> dict[str, str] | None:
        if self.inherited is None:
            return None
        threads = {"OMP_NUM_THREADS": str(self.threads)} if self.sets_threads else {}
        return self.inherited | threads | ({"CUDA_VISIBLE_DEVICES": ""} if self.device == "cpu" else {}) | self.vars


class WorkerProcess:
    """The worker runs between `send` and its reply. At all other times its process group is frozen."""

    def __init__(
        self,
        supervisor: Supervisor,
        placement: Placement,
        cwd: Path | None = None,
        parent: "WorkerProcess | None" = None,
    ) -> None:
        """With a `parent` that has the same placement and has answered `import`, the worker is a fork of it."""
        self._supervisor = supervisor
        self._number: int = supervisor.new_number()
        # A home of its own, so that no trial finds a cache that an earlier one has filled.
        self.home: Path = supervisor.scratch / str(self._number)
        self.home.mkdir()
        if supervisor.prepared:
            link_tree(supervisor.prepared, self.home)
        self._output = supervisor.scratch / f"{self._number}.txt"
        self._output.touch()
        if parent:
            homes = {"old_home": str(parent.home), "home": str(self.home)}
            self._write(json.dumps({"parent": parent._number, **homes, "output": str(self._output)}))
            return
        python = supervisor.launcher.python
        variables = trial_variables(python, supervisor.library, self.home) | placement.speed_variables
        variables |= {"FAIRSTEP_SCRATCH": str(supervisor.scratch), "FAIRSTEP_OUTPUT": str(self._output)}
        ptxas = python.with_name("ptxas") if supervisor.launcher.environment.lock_digest else None
        variables |= device_variables(placement.device, supervisor.launcher.driver_folder, ptxas)
        for name, of_image in supervisor.launcher.search_paths:
            variables[name] = ":".join(filter(None, [variables.get(name), of_image]))
        search_path = ":".join(filter(None, [variables["PYTHONPATH"], placement.vars.get("PYTHONPATH")]))
        launch = {
            "command": [str(python), "-P", "-m", "fairstep.worker"],
            "variables": variables | placement.vars | {"PYTHONPATH": search_path},
            "cwd": str(cwd or self.home),
            "output": str(self._output),
        }
        self._write(json.dumps(launch))

    def ask(self, request: Request[Reply], patience_s: float) -> Reply:
        self.send(request)
        return self.receive(request, patience_s)

    def send(self, request: Request[Any]) -> None:
        self._write(encode_request(request))

    def receive(self, request: Request[Reply], patience_s: float) -> Reply:
        """The reply to the `request` that was last sent. Raises WorkerError."""
        fields = self._read(patience_s)
        if request.op == Start.op and fields.get("hands_over"):
            self.send(replace(request, room_bytes=None))
            capabilities = fields["capabilities"]  # The other program has no say in these.
            fields |= self._read(patience_s)
            fields["capabilities"] = capabilities | {"has_model": fields["kind"] == "model"}
        return read_reply(request, fields)

    def is_busy_after(self, seconds: float) -> bool:
        """Returns as soon as it is not."""
        try:
            self._supervisor.wait(self._number, seconds)
        except TimeoutError:
            return True
        except EOFError:
            pass  # `receive` reports it.
        return False

    def read_text(self, name: str) -> str:
        """A file that the worker wrote in its home."""
        return self._unplaced((self.home / name).read_text(errors="replace"))

    def last_words(self) -> str | None:
        return self._last_words(self._output)

    def close(self) -> str:
        """End the worker and all that it started. Returns the end of what they printed."""
        self._supervisor.send(self._number, "end")
        with contextlib.suppress(TimeoutError, EOFError):
            while self._supervisor.receive(self._number, _END_PATIENCE_S) != b'{"ended": true}':
                pass  # A late reply to a request that we gave up on.
        printed = self._tail(self._output)
        self._output.unlink()
        remove_tree(self.home)
        return printed

    def _write(self, line: str) -> None:
        self._supervisor.send(self._number, line)

    def _read(self, patience_s: float) -> dict[str, Any]:
        try:
            reply = json.loads(self._supervisor.receive(self._number, patience_s))
        except ValueError:
            raise WorkerError(
                "Its process sent a reply that is not one line of JSON.", self._last_words(self._output)
            ) from None
        except TimeoutError:
            reason = (
                f"Its process gave no answer in {patience_s:.0f} s. "
                "If it is only slow, set a `budget` longer than that."
            )
            raise HungError(reason, self._last_words(self._output)) from None
        except EOFError:
            self._check_disk()
            if not self._supervisor.has_answered:  # That is no result of the workload's, and must not be kept as one.
                name, said = self._supervisor.launcher.environment.name, self._last_words(self._supervisor.output) or ""
                remedy = (
                    "If its image is damaged, run `fairstep cache clear images environments` so that it is built again."
                )
                raise FairstepError(f"{name} could not be started. {remedy}\n{said}") from None
            reason = "The environment that it ran in stopped without an answer."
            raise WorkerError(reason, self._last_words(self._supervisor.output)) from None
        if not isinstance(reply, dict):
            raise WorkerError("Its process sent a reply that is not a JSON object. Write an empty reply as {}.")
        refusal = Refusal(**{name: reply[name] for name in vars(Refusal()) if name in reply})
        if refusal.skipped is not None:
            raise SkippedError(str(refusal.skipped))
        if refusal.error is not None:
            self._check_disk()
            traceback = self._unplaced(str(refusal.traceback or "")) or self._last_words(self._output)
            if isinstance(refusal.ended_after, int):
                raise EndedError(refusal.ended_after, traceback)
            if refusal.is_unprotected:  # That is no result of the script's, and must not be kept as one.
                raise FairstepError(_UNPROTECTED.format(refusal.error))
            kind = OutOfMemoryError if refusal.out_of_memory else HungError if refusal.is_hung else WorkerError
            raise kind(self._unplaced(str(refusal.error)), traceback)
        return reply

    def _check_disk(self) -> None:
        """A full disk would pass for a fault of the workload, and the same command would not measure it again."""
        if shutil.disk_usage(self._supervisor.scratch).free < _FULL_BYTES:
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC), str(self._supervisor.scratch.parent))

    def _tail(self, path: Path) -> str:
        start = max(0, path.stat().st_size - _KEPT_OUTPUT_BYTES)
        with path.open("rb") as file:
            file.seek(start)
            text = file.read(_KEPT_OUTPUT_BYTES).decode(errors="replace")
        if start:  # The rest of a secret that was cut in two would not be recognised.
            text = "[Earlier output is not kept.]\n" + (text.partition("\n")[2] or text[_LONGEST_SECRET:])
        return self._unplaced(text)

    def _last_words(self, path: Path) -> str | None:
        return "\n".join(self._tail(path).splitlines()[-_LAST_LINES:]) or None

    def _unplaced(self, text: str) -> str:
        return text.replace(f"{self._supervisor.library}/", "").replace(str(self._supervisor.scratch), "<scratch>")
