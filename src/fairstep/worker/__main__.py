"""Answers the requests of docs/protocol.md. torch is imported on request, so that its cost is timed."""

import contextlib
import functools
import json
import os
import socket
import sys
import time
import traceback
from dataclasses import replace
from pathlib import Path
from typing import Any

from fairstep import protocol
from fairstep.protocol import HandingOver, Refusal, Request, Start, Started, TorchImported
from fairstep.worker.process import forking, memory, opened_files
from fairstep.worker.process.affinity import Affinity
from fairstep.worker.program import Program, UnsupportedError, ran_out
from fairstep.worker.programs import import_programs
from fairstep.worker.programs.command import Handover
from fairstep.worker.programs.script import Conductor


class Worker:
    def __init__(self) -> None:
        self.program: Program | None = None
        self._conductor: Conductor | None = None
        self._affinity = Affinity()

    def answer(self, request: Request[Any]) -> object:
        if request.room_bytes is not None:
            memory.limit_growth(request.room_bytes)
        if isinstance(request, Start) and request.script:
            self._conductor = Conductor()
        if self._conductor:
            return self._conductor.answer(request)
        if watch := request.watch:
            opened_files.watch(watch.log, watch.skipped, watch.folders)
        match request:
            case protocol.TakeProbe():
                from fairstep.worker.probe import probe

                return probe(request, self._affinity)
            case protocol.Prepare():
                from fairstep.worker.training.loading import call_seeded, find_function

                call_seeded(find_function(request), request)
                return None
            case protocol.ImportTorch():
                with self._affinity.importing():
                    import_programs()
                return TorchImported(time.time(), forking.can_fork())
            case Start():
                return self._start(request)
        if self.program is None:
            raise RuntimeError(f"'{request.op}' came before 'start'")
        return _ask(self.program, request)

    def _start(self, request: Start) -> Started:
        if request.folder:
            _move_to(Path(request.folder))
        if request.setup.command and request.file is None:  # Its environment may have no torch.
            self.program = Handover(request.setup.command, self._affinity)
            return self.program.describe()
        began = time.perf_counter()
        import_programs()
        imported = time.perf_counter()
        from fairstep.worker.starting import start

        self.program, defaults = start(request, self._affinity)
        started = self.program.describe()
        return replace(started, import_s=imported - began, build_s=time.perf_counter() - imported, defaults=defaults)


def _ask(program: Program, request: Request[Any]) -> object:
    match request:
        case protocol.RunSteps():
            return program.run(request.steps, request.split, request.metered)
        case protocol.ReplaySteps():
            return program.replay(request.steps)
        case protocol.TraceSteps():
            return program.trace(request.steps)
        case protocol.HeatDevice():
            return program.heat(request.seconds)
        case protocol.TimeChore():
            return program.time_chore(request.chore)
        case protocol.Evaluate():
            return program.evaluate(request.weights)
        case protocol.ReadMemory():
            return program.read_memory()
        case protocol.TakeCensus():
            return program.take_census()
        case protocol.Inspect():
            return program.inspect(request.most_steps)
        case protocol.SaveWeights():
            return program.save_weights()
        case protocol.FindStray():
            return program.find_stray()
    raise RuntimeError(f"'{request.op}' is not a request")


def _move_to(folder: Path) -> None:
    """Python made a relative PYTHONPATH absolute as it started, which would give every source the same modules."""
    entries = [entry for entry in os.environ.get("PYTHONPATH", "").split(os.pathsep) if entry]
    moved = {os.path.normpath(Path.cwd() / entry): os.path.normpath(folder / entry) for entry in entries}
    sys.path[:] = [moved.get(entry, entry) for entry in sys.path]
    os.chdir(folder)


def _failure(error: BaseException) -> Refusal:
    """The traceback from the first frame that is not ours, or all of it if all are."""
    frames = error.__traceback__
    ours = (Path(__file__).parent, Path(functools.__file__))  # A `Launch` builds its parts in cached properties.
    while frames and any(map(Path(frames.tb_frame.f_code.co_filename).is_relative_to, ours)):
        frames = frames.tb_next
    lines = traceback.format_exception(type(error), error, frames or error.__traceback__)
    said = f"{type(error).__name__}: {error}"
    return Refusal(error=said, traceback="".join(lines), out_of_memory=ran_out(error))


def _serve(worker: Worker, channel: socket.socket) -> bool:
    """Until the channel closes, or this process has become a parent. True in the second case."""
    with channel.makefile("rb") as lines:
        for line in lines:
            try:
                reply = worker.answer(protocol.decode_request(line))
            except UnsupportedError as reason:
                reply = Refusal(skipped=str(reason))
            except BaseException as error:  # A workload's sys.exit() is a failure to report too.
                reply = _failure(error)
            with contextlib.suppress(OSError, ValueError):
                sys.stdout.flush()
            channel.sendall(json.dumps(reply or {}, default=vars).encode() + b"\n")
            if isinstance(reply, TorchImported) and reply.forks:
                return True
            if isinstance(reply, HandingOver) and isinstance(worker.program, Handover):
                worker.program.become_trainer(channel)
    return False


def main() -> None:
    channel = socket.socket(fileno=int(os.environ.pop("FAIRSTEP_CHANNEL")))
    channel.set_inheritable(False)
    worker = Worker()
    if _serve(worker, channel):
        _serve(worker, forking.serve_forks(channel))


if __name__ == "__main__":
    main()
