"""One process of a script that trains. After each step it may stop, and wait for the worker's next request."""

import importlib.metadata
import os
import platform
import re
import site
import struct
import time
import traceback
from collections.abc import Generator
from pathlib import Path
from typing import Any

import torch

from fairstep import protocol
from fairstep.observations import ScriptFacts
from fairstep.protocol import Capabilities, Refusal, Request, Started
from fairstep.worker.containment.linux import die_with_parent
from fairstep.worker.process import opened_files
from fairstep.worker.program import UnsupportedError
from fairstep.worker.script import meeting
from fairstep.worker.script.inside.epochs import Epochs
from fairstep.worker.script.inside.finder import StepFinder
from fairstep.worker.script.inside.hooks import AfterImport, Hooks
from fairstep.worker.script.inside.inspecting import Inspector
from fairstep.worker.script.inside.queueing import Queue
from fairstep.worker.script.inside.step import Step, Stepping
from fairstep.worker.script.inside.timing import Timer, device_of
from fairstep.worker.script.inside.tweaking import Tweaking
from fairstep.worker.script.meeting import Link, Orders
from fairstep.worker.training import optimizers, tweaks

_CAPABILITIES = Capabilities(
    has_model=True, uses_torch=True, inspectable=True, fairstep_clock=True, trusted=True, own_loop=True
)
_STOP_COMPILING = ("TORCHDYNAMO_DISABLE", "TORCH_COMPILE_DISABLE")
_OF_SPEED = re.compile(
    r"(OMP|GOMP|KMP|MKL|OPENBLAS|ONEDNN|DNNL|ATEN|MALLOC|CUBLAS|CUDNN|PYTORCH)_\w+|LD_PRELOAD|CUDA_LAUNCH_BLOCKING"
    r"|NVIDIA_TF32_OVERRIDE|TORCH(DYNAMO|_COMPILE|_ALLOW|_CUDNN)_\w+"
)


def take_part(orders: dict[str, Any], after_import: AfterImport) -> None:
    """Called as torch has been imported. A process that never ends a step, such as a launcher, never shows itself."""
    Rank(Orders(**orders), after_import)


class Rank:
    def __init__(self, orders: Orders, after_import: AfterImport) -> None:
        self._orders, self._home = orders, Path(orders.home)
        self._finder = finder = StepFinder(self._step_ended, self._will_compile, is_marked=bool(orders.step))
        self._hooks = Hooks(finder, after_import, orders.copy)
        self._inspector, self._epochs, self._tweaking = Inspector(finder, orders), Epochs(), Tweaking(orders)
        self._life: Generator[None, Step, None] | None = None
        self._link: Link | None = None
        self._steps, self._step_count = 0, -1
        self._output: tuple[int, int] | None = None
        self._is_a_helper = False
        finder.keeps_inputs, finder.calls.is_compiling_off = orders.inspected, orders.is_check
        self._queue = Queue(self._home.with_name(meeting.QUEUE))
        finder.before_first_call, finder.before_first_backward = self._queue.wait, self._training_has_begun
        (self._home / f"{meeting.HOOKED}{os.getpid()}").touch()
        os.register_at_fork(after_in_child=self._forked)

    def _will_compile(self) -> None:
        (self._home / meeting.TRAINING).touch()
        self._queue.leave()
        self._hooks.install(torch.compiler.disable)

    def _training_has_begun(self) -> None:
        (self._home / meeting.TRAINING).touch()
        self._epochs.stop_watching()
        self._tweaking.stop()
        self._inspector.note_weights()

    def _forked(self) -> None:
        """A loader's worker must not hold the link open, or wait behind its own parent."""
        self._queue.pass_by()
        if self._link:
            self._link.close()
            self._is_a_helper = True

    def _step_ended(self, step: Step) -> None:
        if self._is_a_helper:
            return
        if self._life is None:
            self._step_count = os.open(self._home / meeting.STEPS, os.O_WRONLY | os.O_CREAT)
            if self._orders.output and not _place()[0]:
                sizes = os.open(self._home / meeting.PRINTED, os.O_WRONLY | os.O_CREAT | os.O_APPEND)
                self._output = os.open(self._orders.output, os.O_RDONLY), sizes
            self._life = self._live()
            next(self._life)
        self._steps += 1
        os.pwrite(self._step_count, struct.pack("Q", self._steps), 0)
        if self._output:
            output, sizes = self._output
            os.write(sizes, struct.pack("Q", os.fstat(output).st_size))
        self._life.send(step)

    def _live(self) -> Stepping[None]:
        first = yield
        self._queue.leave()
        self._inspector.note_batches(first)
        die_with_parent()
        self._link = link = meeting.connect(self._home)
        try:
            timer = Timer(self._finder, first, _place()[1])
            link.reply(self._describe(first, timer))
            while line := link.receive():
                reply = yield from self._answer(protocol.decode_request(line), timer)
                link.reply(reply)
        except UnsupportedError as reason:
            link.reply(Refusal(skipped=str(reason)))
        except Exception as error:  # The script must not catch it and train on.
            link.reply(Refusal(error=f"{type(error).__name__}: {error}", traceback=traceback.format_exc()))
        os._exit(1)

    def _answer(self, request: Request[Any], timer: Timer) -> Stepping[object]:
        match request:
            case protocol.RunSteps():
                return (yield from timer.run(request.steps, request.split, request.metered))
            case protocol.Inspect():
                return (yield from self._inspector.inspect(timer, request.most_steps))
            case protocol.TakeCensus():
                return (yield from self._inspector.take_census(timer.device))
            case protocol.TraceSteps():
                return (yield from self._inspector.trace(request.steps))
            case protocol.TakeProbe():
                return self._inspector.probe(request, timer.device)
            case protocol.HeatDevice():
                return timer.heat(request.seconds)
            case protocol.ReadMemory():
                return protocol.Memory(device_peak_bytes=timer.device_peak_bytes())
        raise RuntimeError(f"'{request.op}' is not a request for a script")

    def _describe(self, first: Step, timer: Timer) -> Started:
        models, (rank, ranks) = self._finder.models, _place()
        if int(os.environ.get("LOCAL_WORLD_SIZE", ranks)) < ranks:
            raise RuntimeError("Fairstep measures one machine, and this script has ranks on others")
        if self._orders.inspected:
            opened_files.look_at_held_files()
            opened_files.note_all("listed", [*site.getsitepackages(), *filter(None, [site.USER_SITE])])
        self._tweaking.check(models.optimizers)
        compiles = first.ran_compiled or self._tweaking.has_compiled
        facts = ScriptFacts(
            pid=os.getpid(),
            rank=rank,
            marked_by=self._finder.marked_by,
            compiles=compiles and "1" not in map(os.environ.get, _STOP_COMPILING),
            device=str(device_of(models)),
            variables={name: value for name, value in sorted(os.environ.items()) if _OF_SPEED.fullmatch(name)},
            packages=_packages() if self._orders.inspected else {},
            ahead_s=time.monotonic() - self._finder.timeline.began_s,
        )
        return Started(
            capabilities=_CAPABILITIES,
            device=timer.device.describe() if timer.device else None,
            parameters=sum(parameter.numel() for parameter in models.parameters()),
            unit="rows" if first.rows else "steps",
            epoch_items=self._epochs.rows(first, ranks),
            optimizer=optimizers.describe(models.optimizers),
            ranks=ranks,
            script=facts,
            tweakable=[*tweaks.tweakable(models.parameters(), models.optimizers), *([] if compiles else ["compile"])],
        )


def _place() -> tuple[int, int]:
    """This rank's number, and how many there are."""
    if torch.distributed.is_available() and torch.distributed.is_initialized():
        return torch.distributed.get_rank(), torch.distributed.get_world_size()
    return 0, 1


def _packages() -> dict[str, str]:
    """The first of each name is the one that is imported."""
    found = {"python": platform.python_version()}
    for about in (package.metadata for package in importlib.metadata.distributions()):
        if about and "Name" in about and "Version" in about:
            found.setdefault(about["Name"].lower(), about["Version"])
    return dict(sorted(found.items()))
