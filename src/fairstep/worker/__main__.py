"""Answers the requests of docs/protocol.md. torch is imported on request, so that its cost is timed."""

import contextlib
import importlib
import json
import os
import socket
import sys
import time
import traceback
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any, cast

from fairstep.worker.process import forking, memory, opened_files
from fairstep.worker.process.affinity import Affinity
from fairstep.worker.programs.command import Handover
from fairstep.worker.setup import Setup, UnsupportedError

if TYPE_CHECKING:
    from fairstep.worker.inspection.replay import Replay
    from fairstep.worker.runner import Runner

Message = dict[str, Any]
_RUNNER_OPS = ("run", "soak", "memory", "chore", "census", "inspect", "replay", "trace", "save", "evaluate", "stray")


class Session:
    def __init__(self) -> None:
        self.runner: Runner | Replay | Handover | None = None
        self._affinity = Affinity()

    def answer(self, op: str, room_bytes: int | None = None, watch: Message | None = None, **arguments: Any) -> Message:
        if watch:
            opened_files.watch(**watch)
        if room_bytes is not None:
            memory.limit_growth(room_bytes)
        own: dict[str, Callable[..., Message]] = {
            "probe": self._probe,
            "prepare": self._prepare,
            "import": self._import,
            "start": self._start,
        }
        if op in own:
            return own[op](**arguments)
        if self.runner is None or op not in _RUNNER_OPS:
            raise RuntimeError(f"'{op}' is not a request, or came before 'start'")
        # An empty reply says that this kind of runner has no such thing.
        reply: Message = getattr(self.runner, op)(**arguments) if hasattr(self.runner, op) else {}
        return reply

    def _probe(self, **arguments: Any) -> Message:
        from fairstep.worker.probe import probe

        return probe(self._affinity, **arguments)

    def _prepare(self, **arguments: Any) -> Message:
        from fairstep.worker.training.loading import prepare

        prepare(**arguments)
        return {}

    def _import(self) -> Message:
        with self._affinity.importing():
            importlib.import_module("fairstep.worker.starting")
        return {"at": time.time(), "forks": forking.can_fork()}

    def _start(self, setup: Message | None = None, folder: str | None = None, **arguments: Any) -> Message:
        if folder:
            _move_to(Path(folder))
        if setup and arguments["file"] is None:
            self.runner = Handover(setup["command"], self._affinity)
            return self.runner.describe() | {"import_s": 0, "build_s": 0}
        began = time.perf_counter()
        from fairstep.worker.starting import start

        imported = time.perf_counter()
        self.runner = start(self._affinity, Setup(**setup or {}), **arguments)
        return self.runner.describe() | {"import_s": imported - began, "build_s": time.perf_counter() - imported}


def _move_to(folder: Path) -> None:
    """Python made a relative PYTHONPATH absolute as it started, which would give every source the same modules."""
    entries = [entry for entry in os.environ.get("PYTHONPATH", "").split(os.pathsep) if entry]
    moved = {os.path.normpath(Path.cwd() / entry): os.path.normpath(folder / entry) for entry in entries}
    sys.path[:] = [moved.get(entry, entry) for entry in sys.path]
    os.chdir(folder)


def _failure(error: BaseException) -> Message:
    """The traceback from the first frame that is not ours, or all of it if all are."""
    frames = error.__traceback__
    while frames and Path(frames.tb_frame.f_code.co_filename).is_relative_to(Path(__file__).parent):
        frames = frames.tb_next
    lines = traceback.format_exception(type(error), error, frames or error.__traceback__)
    said = f"{type(error).__name__}: {error}"
    return {"error": said, "traceback": "".join(lines), "out_of_memory": memory.ran_out(error)}


def _serve(session: Session, channel: socket.socket) -> bool:
    """Until the channel closes, or this process has become a parent. True in the second case."""
    with channel.makefile("rb") as lines:
        for line in lines:
            try:
                reply = session.answer(**json.loads(line))
            except UnsupportedError as reason:
                reply = {"skipped": str(reason)}
            except BaseException as error:  # A workload's sys.exit() is a failure to report too.
                reply = _failure(error)
            with contextlib.suppress(OSError, ValueError):
                sys.stdout.flush()
            channel.sendall(json.dumps(reply).encode() + b"\n")
            if reply.get("forks"):
                return True
            if reply.get("hands_over"):
                cast(Handover, session.runner).become_trainer(channel)
    return False


def main() -> None:
    channel = socket.socket(fileno=int(os.environ.pop("FAIRSTEP_CHANNEL")))
    channel.set_inheritable(False)
    session = Session()
    if _serve(session, channel):
        _serve(session, forking.serve_forks(channel))


if __name__ == "__main__":
    main()
