"""Answers the requests of docs/architecture.md. torch is imported on request, so that its cost is timed."""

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
from typing import TYPE_CHECKING, Any

from fairstep.worker import memory, parent
from fairstep.worker.affinity import Affinity
from fairstep.worker.opened import OpenedFiles

if TYPE_CHECKING:
    from fairstep.worker.training import Training

Message = dict[str, Any]


class Session:
    def __init__(self) -> None:
        self._affinity = Affinity()
        self._training: Training | None = None
        self._opened: OpenedFiles | None = None

    def answer(self, op: str, **arguments: Any) -> Message:
        handlers: dict[str, Callable[..., Message]] = {
            "probe": self._probe,
            "import": self._import,
            "start": self._start,
            "run": self._run,
            "chore": lambda chore: {"seconds": self._started().time_chore(chore)},
            "memory": lambda: {"peak_bytes": memory.peak_bytes()},
        }
        return handlers[op](**arguments)

    def _probe(self, **arguments: Any) -> Message:
        from fairstep.worker.probe import probe

        return probe(**arguments)

    def _import(self) -> Message:
        with self._affinity.importing():
            importlib.import_module("fairstep.worker.training")
            # Every optimizer imports this, which takes as long as torch itself.
            importlib.import_module("torch._dynamo")
        return {"at": time.time(), "forks": parent.can_fork()}

    def _start(self, **arguments: Any) -> Message:
        began = time.perf_counter()
        from fairstep.worker.training import start

        imported = time.perf_counter()
        self._opened = OpenedFiles() if arguments["portable"] else None
        self._training = start(self._affinity, **arguments)
        times = {"import_s": imported - began, "build_s": time.perf_counter() - imported}
        return self._training.describe() | times

    def _run(self, **arguments: Any) -> Message:
        return self._started().run(**arguments) | {"opened": self._opened.take() if self._opened else []}

    def _started(self) -> "Training":
        if self._training is None:
            raise RuntimeError("the first request must be 'start'")
        return self._training


def _failure(error: BaseException) -> Message:
    """The traceback from the first frame that is not ours, or all of it if all are."""
    frames = error.__traceback__
    while frames and Path(frames.tb_frame.f_code.co_filename).parent == Path(__file__).parent:
        frames = frames.tb_next
    lines = traceback.format_exception(type(error), error, frames or error.__traceback__)
    return {"error": f"{type(error).__name__}: {error}", "traceback": "".join(lines)}


def _serve(session: Session, channel: socket.socket) -> bool:
    """Until the channel closes, or this process has become a parent. True in the second case."""
    with channel.makefile("rb") as lines:
        for line in lines:
            try:
                reply = session.answer(**json.loads(line))
            except BaseException as error:  # A workload's sys.exit() is a failure to report too.
                reply = _failure(error)
            with contextlib.suppress(OSError, ValueError):
                sys.stdout.flush()
            channel.sendall(json.dumps(reply).encode() + b"\n")
            if reply.get("forks"):
                return True
    return False


def main() -> None:
    channel = socket.socket(fileno=int(os.environ.pop("FAIRSTEP_CHANNEL")))
    channel.set_inheritable(False)
    session = Session()
    if _serve(session, channel):
        _serve(session, parent.serve_forks(channel))


if __name__ == "__main__":
    main()
