"""A user's script, conducted from outside: its command is started, and each request goes to all its ranks at once.

It needs no torch, so the script may have another Python than this worker.
"""

import contextlib
import json
import os
import select
import shlex
import shutil
import subprocess
import time
from dataclasses import replace
from pathlib import Path
from typing import Any

from fairstep import protocol
from fairstep.protocol import Refusal, Request, Start, encode_request
from fairstep.worker.containment.linux import die_with_parent
from fairstep.worker.containment.starting import Contained, UnprotectedError
from fairstep.worker.process import memory, opened_files
from fairstep.worker.script import endings, meeting, setting
from fairstep.worker.script.hearing import Hearing
from fairstep.worker.script.meeting import Link, Orders
from fairstep.worker.script.printed import Output
from fairstep.worker.script.ranks import Fields, joined_steps

_LOOK_S, _LOOK_FOR_HOOK_S, _EXIT_PATIENCE_S = 0.1, 2.0, 10.0
_OUTPUT = "FAIRSTEP_OUTPUT"


class RefusedError(Exception):
    def __init__(self, refusal: Refusal) -> None:
        self.refusal = refusal


class Conductor:
    def __init__(self) -> None:
        self._home = Path.home()
        self._links: list[Link] = []
        self._pids: list[int] = []
        self._counts_rows = True
        self._refusal: Refusal | None = None
        self._output: Output | None = None

    def answer(self, request: Request[Any]) -> object:
        """Once the script has failed or ended, every request is told so."""
        if isinstance(request, protocol.ReadPrinted):
            output = self._output = self._output or Output(Path(os.environ[_OUTPUT]), self._home / meeting.PRINTED)
            return output.matches(request, has_ended=self._refusal is not None)
        try:
            return self._refusal or self._answer(request)
        except RefusedError as refused:
            self._refusal = refused.refusal
            return self._refusal

    def _answer(self, request: Request[Any]) -> object:
        match request:
            case Start():
                return self._start(request)
            case protocol.RunSteps():
                return joined_steps(self._ask(request, self._links), self._counts_rows)
            case protocol.ReadMemory():
                on_devices = [rank["device_peak_bytes"] or 0 for rank in self._ask(request, self._links)]
                return protocol.Memory(memory.peak_bytes_of(self._pids), max(on_devices) or None)
            case protocol.TakeProbe():
                return self._ask(request, self._links[:1])[0]
            case protocol.TimeChore():
                return protocol.Seconds()  # It has its own, which are timed as they come.
        return self._ask(request, self._links)[0]

    def _start(self, request: Start) -> Fields:
        assert request.script
        assert request.folder
        script, folder, setup = request.script, Path(request.folder), request.setup

        def variables(copy: Path | None) -> dict[str, str]:
            root = str(copy) if copy else None
            orders = Orders(
                home=str(self._home),
                seed=request.seed,
                step=script.step,
                is_check=request.portable,
                inspected=setup.inspected,
                copy=root,
                output=os.environ[_OUTPUT] if script.is_read else None,
                fused=setup.fused,
                channels_last=setup.channels_last,
                compiles=script.is_compiled_for_it,
                preloaded=setup.preloaded,
            )
            watching = opened_files.orders(request.watch.log, request.watch.skipped, root) if request.watch else {}
            return setting.script_variables(script, orders, setup.cache) | watching

        die_with_parent()
        setting.furnish(self._home, script)
        shell = shutil.which("bash", path=os.defpath) or "/bin/sh"
        scratch = Path(os.environ["FAIRSTEP_SCRATCH"])
        hearing = Hearing(request.watch if setup.inspected else None, self._home)
        with meeting.listen(self._home) as listener:
            contained = Contained([shell, "-c", script.line], folder, self._home, scratch, variables, hearing.begin)
            try:
                wanted = _named_folders(script, folder)
                self._command, protection = contained.start(wanted, script.in_container, script.unprotected)
            except UnprotectedError as error:
                raise RefusedError(Refusal(error=str(error), is_unprotected=True)) from None
            ranks = self._gather(listener, script.patience_s)
        hearing.finish()
        first = ranks[0]
        self._counts_rows = first["unit"] == "rows"
        return first | {"script": first["script"] | {"protection": protection}}

    def _gather(self, listener: Any, patience_s: float) -> list[Fields]:
        """Each rank reports when it has made its first step."""
        ranks: list[tuple[Fields, Link]] = []
        began = looked = time.monotonic()
        while not ranks or len(ranks) < ranks[0][0]["ranks"]:
            if select.select([listener], [], [], _LOOK_S)[0]:
                link = Link(listener.accept()[0])
                ranks.append((reply := self._receive(link), link))
                self._pids.append(reply["script"]["pid"])
            elif self._command.poll() is not None:
                raise self._ended()
            elif (now := time.monotonic()) > began + patience_s and not (self._home / meeting.TRAINING).exists():
                raise RefusedError(endings.never_stepped(patience_s))
            elif now > looked + _LOOK_FOR_HOOK_S:
                looked = now
                if refusal := endings.out_of_reach(self._home):
                    raise RefusedError(refusal)
        ranks.sort(key=lambda rank: rank[0]["script"]["rank"])
        self._links, self._listener = [link for _, link in ranks], listener.dup()
        return [reply for reply, _ in ranks]

    def _ask(self, request: Request[Any], links: list[Link]) -> list[Fields]:
        line = encode_request(replace(request, room_bytes=None))
        for link in links:
            with contextlib.suppress(ConnectionError):  # Its reply will be missing.
                link.send(line)
        waiting, replies = {link.connection: link for link in links}, dict[object, Fields]()
        while waiting:
            ready = select.select([*waiting, self._listener], [], [], 1.0)[0]
            if self._listener in ready:
                error = (
                    "It trains in several processes that torch.distributed does not join, which Fairstep cannot time."
                )
                raise RefusedError(Refusal(error=error))
            if not ready and self._command.poll() is not None:
                raise self._ended()
            replies |= {connection: self._receive(waiting.pop(connection)) for connection in ready}
        return [replies[link.connection] for link in links]

    def _receive(self, link: Link) -> Fields:
        if not (line := link.receive()):
            raise self._ended()
        if {"error", "skipped"} & (fields := json.loads(line)).keys():
            raise RefusedError(Refusal(**fields))
        return dict(fields)

    def _ended(self) -> RefusedError:
        with contextlib.suppress(subprocess.TimeoutExpired):
            self._command.wait(_EXIT_PATIENCE_S)
        return RefusedError(endings.ending(self._home, self._command.returncode, self._pids))


def _named_folders(script: protocol.Script, folder: Path) -> list[Path]:
    """The user's home, and the nearest existing folder of each path in the command."""
    home = (script.variables or {}).get("HOME")
    with contextlib.suppress(ValueError):
        words = [word.rpartition("=")[2] for word in shlex.split(script.line)[1:]]
        paths = [Path(os.path.realpath(folder / word)) for word in (home, *words) if word and "/" in word]
        nearest = [next(filter(os.path.isdir, (path, *path.parents))) for path in paths]
        return [path for path in nearest if os.access(path, os.W_OK) and not path.is_relative_to("/dev")]
    return []
