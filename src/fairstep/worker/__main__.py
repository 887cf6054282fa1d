"""Answers the requests of docs/architecture.md. torch is imported on request, so that its cost is timed."""

import contextlib
import json
import os
import socket
import sys
import time
import traceback
from pathlib import Path
from typing import TYPE_CHECKING, Any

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
        return {"probe": self._probe, "start": self._start, "run": self._run}[op](**arguments)

    def _probe(self, **arguments: Any) -> Message:
        from fairstep.worker.probe import probe

        return probe(**arguments)

    def _start(self, **arguments: Any) -> Message:
        began = time.perf_counter()
        from fairstep.worker.training import start

        imported = time.perf_counter()
        self._opened = OpenedFiles() if arguments["portable"] else None
        self._training = start(self._affinity, **arguments)
        times = {"import_s": imported - began, "build_s": time.perf_counter() - imported}
        return self._training.describe() | times

    def _run(self, **arguments: Any) -> Message:
        if self._training is None:
            raise RuntimeError("'run' came before 'start'")
        return self._training.run(**arguments) | {"opened": self._opened.take() if self._opened else []}


def _failure(error: BaseException) -> Message:
    """The traceback from the first frame that is not ours, or all of it if all are."""
    frames = error.__traceback__
    while frames and Path(frames.tb_frame.f_code.co_filename).parent == Path(__file__).parent:
        frames = frames.tb_next
    lines = traceback.format_exception(type(error), error, frames or error.__traceback__)
    return {"error": f"{type(error).__name__}: {error}", "traceback": "".join(lines)}


def main() -> None:
    channel = socket.socket(fileno=int(os.environ.pop("FAIRSTEP_CHANNEL")))
    channel.set_inheritable(False)
    session = Session()
    for line in channel.makefile("rb"):
        try:
            reply = session.answer(**json.loads(line))
        except BaseException as error:  # A workload's sys.exit() is a failure to report too.
            reply = _failure(error)
        with contextlib.suppress(OSError, ValueError):
            sys.stdout.flush()
        channel.sendall(json.dumps(reply).encode() + b"\n")


if __name__ == "__main__":
    main()
