"""One fresh worker of one arm, logging everything that it does."""

from collections import Counter
from collections.abc import Iterable
from contextlib import ExitStack
from itertools import groupby
from pathlib import Path
from typing import Any, Literal

from fairstep.files import slug
from fairstep.hosts.cgroups import room_bytes
from fairstep.hosts.telemetry import PERIOD_S
from fairstep.measure.context import Context
from fairstep.measure.touched_files import watch_request
from fairstep.measure.workers.parents import Parent
from fairstep.measure.workers.process import Placement, WorkerError, WorkerProcess
from fairstep.measure.workers.replies import check_steps, reading_reply
from fairstep.records.model import (
    Arm,
    Block,
    Census,
    Chore,
    ChoreName,
    Closed,
    Event,
    Inspection,
    Opened,
    Params,
    Phase,
    Ready,
    Replay,
    Soak,
    Stretch,
)
from fairstep.records.run import Trial
from fairstep.stats.counted import TRACED
from fairstep.suite.task import Code, Task

Repeat = Literal["twin", "replay", "sizing"]
SEED = 0
CHECK_ROUND = 0
_SERIES = ("step_ns", "loss", "items")
_WRITE_EVERY_S = 1.0
_GROWING: tuple[Phase, ...] = ("check", "twin", "first", "warmup", "train")
_MAY_COMPILE: tuple[Phase, ...] = ("check", "twin", "first", "train")
_MOST_REPEATS = 50


def start_request(task: Task, code: Code, own_params: Params, portable: bool = False) -> dict[str, Any]:
    return {
        "op": "start",
        "folder": str(code.folder),
        "file": code.file and str(code.file),
        "function": task.function,
        **task.arguments(task.params | own_params),
        "seed": SEED,
        "portable": portable,
        "watch": watch_request(task, code),
    }


def arm_label(task: Task, arm: Arm) -> str:
    """For the names of its files."""
    return f"arm-{task.arms.index(arm) + 1}-{slug(arm.name)}"


class LiveTrial:
    def __init__(
        self,
        context: Context,
        arm: Arm,
        placement: Placement,
        parent: Parent | None,
        round_number: int,
        alone: bool,
        repeat: Repeat | None = None,
        control: bool = False,
    ) -> None:
        """A `repeat` runs eagerly in fp32, and a `control` goes without the arm's `params`.

        A twin repeats the parity check, with rounding errors of the arm's dtype added. A replay repeats the first
        trial. Sizing shows roughly how long a step takes.
        """
        task, supervisor = context.task, context.supervisors[placement.launcher]
        self.arm = arm
        self.traced_steps, self.traced_s = 0, 0.0
        self.compiling_s = 0.0
        self._gpu: str | None = None
        self._holding = ExitStack()
        self._closing: dict[str, Any] = {}
        self._unwritten: list[Event] = []
        self._written_s = 0.0
        self._context = context
        self._label = arm_label(task, arm)
        self._is_native = arm.mode == "native" and not repeat
        name = [f"trials/round-{round_number:03d}", self._label, "control" if control else None, repeat]
        self._name = "-".join(filter(None, name))
        opened = Opened(
            arm=arm.name,
            round=round_number,
            t_s=self._now(),
            cpus=placement.cpus,
            started_alone=alone,
            parent=parent.number if parent else None,
            parent_s=round(parent.start_s, 6) if parent else 0.0,
            rounded_as=arm.dtype if repeat == "twin" else None,
            replayed=repeat == "replay",
            own_params=not control,
        )
        self.log = Trial(opened)
        self.note(opened)
        self._worker = WorkerProcess(supervisor, placement, task.folder, parent.worker if parent else None)
        checking = round_number == CHECK_ROUND and repeat in (None, "twin")
        setup = arm.model_dump(include={"device", "dtype", "mode", "data_on_device", "command"})
        setup |= {
            "task": task.task,
            "cache": str(supervisor.scratch / f"compiled-{self._label}") if arm.compiles else None,
        }
        if repeat:
            setup |= {"dtype": "fp32", "mode": "eager", "rounded_as": opened.rounded_as, "replayed": opened.replayed}
        else:
            setup |= {"inspected": round_number <= 1}
        self._start: dict[str, Any] = start_request(task, task.code_of(arm), {} if control else arm.params, checking)
        self._start["setup"] = setup
        self._worker.send(**self._start, **self._room())

    def wait_until_ready(self) -> None:
        reply = self._worker.receive(self._context.patience_s)
        if reply.get("hands_over"):  # Another program has taken the worker's place, and is started in its turn.
            reply |= self._ask(**self._start)
        with reading_reply("start"):
            ready = Ready(wall_s=self._now() - self.log.opened.t_s, **reply)
        self.note(ready)
        if ready.device and ready.device.uuid:
            self._gpu = ready.device.uuid
            self._holding.enter_context(self._context.meters.using(self._gpu))

    def run(self, *parts: tuple[Phase, int], split: bool = False) -> None:
        """Run the given numbers of steps without a break, and log each part under its phase.

        A step that compiles is start-up, whenever it comes. The steps around it are not counted, and are run again.
        """
        phases = [phase for phase, steps in parts for _ in range(steps)]
        for _ in range(_MOST_REPEATS):
            t_s = self._now()
            expected_s = len(phases) * max(self.log.blocks[-1].step_ns) / 1e9 if self.log.blocks else 0.0
            room = self._room() if phases[0] in _GROWING else {}
            reply = self._metered(expected_s, op="run", steps=len(phases), split=split, **room)
            with reading_reply("run"):
                if self._is_native:
                    check_steps(reply, len(phases), reply["waited_s"], is_warm=bool(self.log.blocks))
                self._update_closing(reply.get("state", {}))
                compiled_in = set(reply.get("compiled_in", []))
                if not compiled_in or phases[0] in _MAY_COMPILE:
                    return self._log_blocks(reply, parts, t_s)
            uncounted: Phase = "warmup" if phases[-1] == "warmup" else "settle"
            runs = groupby(range(len(phases)), compiled_in.__contains__)
            self._log_blocks(reply, [("compile" if hit else uncounted, len(list(run))) for hit, run in runs], t_s)
        raise WorkerError(f"It never stopped compiling: {_MOST_REPEATS} blocks in a row held a compilation.")

    def soak(self, seconds: float) -> None:
        if reply := self._ask(seconds, op="soak", seconds=seconds):
            with reading_reply("soak"):
                self.note(Soak(**reply))

    def note_memory(self) -> None:
        reply = self._ask(op="memory")
        with reading_reply("memory"):
            self._update_closing(
                {"peak_memory_bytes": reply.get("peak_bytes"), "device_peak_bytes": reply.get("device_peak_bytes")}
            )

    def time_chore(self, name: ChoreName) -> None:
        if (seconds := self._ask(op="chore", chore=name).get("seconds")) is not None:
            with reading_reply("chore"):
                self.note(Chore(name=name, seconds=seconds))

    def take_census(self) -> None:
        if reply := self._ask(op="census", **self._room()):
            with reading_reply("census"):
                self.note(Census(**reply))

    def inspect(self) -> None:
        if reply := self._ask(op="inspect", **self._room()):
            with reading_reply("inspect"):
                self.note(Inspection(**reply))

    def replay(self, steps: int) -> None:
        """One more stretch."""
        reply, so_far = self._ask(op="replay", steps=steps, **self._room()), self._closing.get("replay")
        with reading_reply("replay"):
            stretches = [*(so_far.stretches if so_far else []), Stretch(**reply["stretch"])]
            self._closing["replay"] = Replay(build=reply["build"], stretches=stretches)

    def keep_trace(self, steps: int) -> None:
        if file := self._ask(op="trace", steps=steps).get("file"):
            self._context.writer.keep_text(f"traces/{self._label}.json", self._worker.read_text(file))

    def save_weights(self) -> Path:
        """The file lasts until the trial is closed."""
        if not (file := self._ask(op="save").get("file")):
            raise WorkerError("It has no weights to save.")
        return self._worker.home / str(file)

    def close(self, error: str | None = None) -> None:
        if self.log.closed:
            return
        self._holding.close()
        if printed := self._worker.close():
            self._context.writer.keep_text(f"{self._name}.output.txt", printed)
        self.note(Closed(error=error, **self._closing))

    def note(self, event: Event) -> None:
        """Blocks are written in batches, since every pause between two of them costs precision."""
        self.log.add(event)
        self._unwritten.append(event)
        if not isinstance(event, Block) or event.t_s - self._written_s >= _WRITE_EVERY_S:
            self._context.writer.append(f"{self._name}.jsonl", *self._unwritten)
            self._unwritten, self._written_s = [], self._now()

    def _update_closing(self, fields: dict[str, Any]) -> None:
        """Checked now, since closing must not fail."""
        if not fields.items() <= self._closing.items():
            Closed(error=None, undeclared_files=[], **self._closing | fields)
            self._closing |= fields

    def _log_blocks(self, reply: dict[str, Any], parts: Iterable[tuple[Phase, int]], t_s: float) -> None:
        counts = {"threads": reply["threads"], "helpers": reply.get("helpers", 0)}
        first, path, readings = 0, "native" if self._is_native else reply.get("path", "eager"), reply["readings"]
        for phase, steps in parts:
            if not steps:
                continue
            span = slice(first, first + steps)
            series = {key: reply[key] and reply[key][span] for key in _SERIES}
            if "parts_ns" in reply:
                series["parts_ns"] = {part: ns[span] for part, ns in reply["parts_ns"].items()}
            paths = {path: steps} if isinstance(path, str) else Counter(path[span])
            spent_s = sum(series["step_ns"]) / 1e9
            meters: dict[str, Any] = {
                "energy_j": {part: round(watts * spent_s, 6) for part, watts in reply["watts"].items()},
                "gpu": [reading for reading in readings if t_s <= reading.t_s < t_s + spent_s],
            }
            if self._is_native:
                meters["waited_s"] = reply["waited_s"] * sum(series["step_ns"]) / sum(reply["step_ns"]) or None
            if "usage" in reply and first + steps == len(reply["step_ns"]):
                meters["usage"] = reply["usage"] | {"steps": first + steps, "seconds": sum(reply["step_ns"]) / 1e9}
            self.note(Block(phase=phase, t_s=round(t_s, 6), paths=paths, **counts, **series, **meters))
            first, t_s = first + steps, t_s + spent_s
            self.compiling_s += spent_s * (phase == "compile")
            if phase in TRACED:
                self.traced_steps, self.traced_s = self.traced_steps + steps, self.traced_s + spent_s

    def _metered(self, expected_s: float, **request: Any) -> dict[str, Any]:
        """The reply, with the mean `watts` and the GPU's `readings`. Those are taken meanwhile: an idle GPU boosts."""
        meters, readings, patience_s = self._context.meters, [], self._context.patience_s + 2 * expected_s
        began_s, before_j = self._context.clock(), meters.totals_j(self._gpu)
        self._worker.send(**request)
        while self._gpu and self._now() < began_s + patience_s and self._worker.is_busy_after(PERIOD_S):
            readings.append(meters.read(self._gpu, self._now()))
        reply = self._worker.receive(max(1.0, began_s + patience_s - self._now()))
        after_j, span_s = meters.totals_j(self._gpu), self._context.clock() - began_s
        watts = {part: (after_j[part] - joules) / span_s for part, joules in before_j.items() if part in after_j}
        return reply | {"watts": watts, "readings": readings, "waited_s": span_s}

    def _room(self) -> dict[str, int]:
        """A GPU's driver maps far more than it uses, and its own memory runs out harmlessly."""
        return {"room_bytes": room_bytes()} if self.arm.device == "cpu" else {}

    def _ask(self, expected_s: float = 0.0, **request: Any) -> dict[str, Any]:
        self._worker.send(**request)
        return self._worker.receive(self._context.patience_s + 2 * expected_s)

    def _now(self) -> float:
        return round(self._context.clock(), 6)
