"""A few untimed steps of a workload on this machine, before another is paid for."""

import os
import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import replace
from pathlib import Path

from fairstep.environments.launchers import Access
from fairstep.errors import FairstepError
from fairstep.files import digest_of
from fairstep.hosts.cgroups import room_bytes
from fairstep.measure.preflight.preparation import prepared_home
from fairstep.measure.spec import SEED, TrialSpec, start_request
from fairstep.measure.touched_files import touched
from fairstep.measure.workers.errors import OutOfMemoryError, WorkerError
from fairstep.measure.workers.process import Placement, WorkerProcess
from fairstep.measure.workers.supervisor import Supervisor
from fairstep.protocol import FindStray, RunSteps, Setup
from fairstep.records.model import Arm, Params
from fairstep.suite.task import Code, Task

_PATIENCE_S = 1800
_SLOWED_UNDER_S, _ONE_STEP_FROM_S = 1, 10
_GPU_GAIN = 10
"""Over this CPU. A guess, and a low one for any step that is long enough to matter."""
_WITHOUT = "If it cannot run on this machine at all, set `local_check: false` under `hosts`."


def rehearse(
    task: Task, arms: Sequence[Arm], placement: Placement, must_pass: bool, say: Callable[[str], None]
) -> dict[str, float]:
    """On the CPU, in fp32 and eagerly. Returns a guess at each arm's step, in seconds. Raises FairstepError."""
    with closing(Supervisor(placement.launcher, Access(task.readable), prepared_home(task))) as supervisor:
        if task.is_a_script:
            return _of_scripts(task, arms, supervisor, placement)
        by_work: dict[str, float | None] = {}
        # The check draws its random numbers as the parity check does, which slows a short step.
        if must_pass and (checked_s := _checked_step_s(task, supervisor, placement)) >= _SLOWED_UNDER_S:
            by_work[digest_of([{}, None])] = checked_s
        if must_pass and any(arm.device != "cpu" for arm in arms):
            _check_devices(task, supervisor, placement, say)
        found = {}
        for arm in (arm for arm in arms if not arm.command):
            if (work := digest_of([arm.params, arm.code])) not in by_work:
                by_work[work] = _step_s_if_possible(task, arm, supervisor, placement)
            if step_s := by_work[work]:
                found[arm.name] = step_s * _slowdown(arm, placement.threads)
    return found


def _of_scripts(task: Task, arms: Sequence[Arm], supervisor: Supervisor, placement: Placement) -> dict[str, float]:
    """Each is tried with its own command, but compiles nothing."""
    found, placement = {}, replace(placement, sets_threads=False)
    for arm in arms:
        start = TrialSpec(arm, placement, "check").request(task, supervisor.scratch)
        try:
            with closing(WorkerProcess(supervisor, placement, task.folder)) as worker:
                worker.ask(replace(start, room_bytes=room_bytes()), _PATIENCE_S)
                found[arm.name] = _steps(worker)[0] * _slowdown(arm, placement.threads)
        except WorkerError as error:
            problem = f"Nothing was rented: {arm.name} failed here. {error} {_WITHOUT}"
            raise FairstepError(f"{problem}\n{error.traceback or ''}".strip()) from None
        _check_sent(task, task.code_of(arm), supervisor)
    return found


def _check_sent(task: Task, code: Code, supervisor: Supervisor) -> None:
    stamps = touched(task, code, supervisor).stamps
    opened = {path.resolve() for how, path in stamps if how == "read" and path.is_file()}
    # What `prepare` has made here, it will make there.
    if unsent := [] if task.preparation else sorted(filter(task.is_unsent, opened)):
        names = ", ".join(os.path.relpath(path, task.folder) for path in unsent[:5])
        raise FairstepError(f"Nothing was rented: {task.name} reads {names}, which is sent only if `files` lists it.")


def _slowdown(arm: Arm, threads: int) -> float:
    if arm.device != "cpu":
        return 1 / _GPU_GAIN
    return max(1.0, threads / arm.threads) if isinstance(arm.threads, int) else 2.0 if arm.threads == "half" else 1.0


def _checked_step_s(task: Task, supervisor: Supervisor, placement: Placement) -> float:
    try:
        with _started(task, task, {}, supervisor, placement, portable=True) as worker:
            step_s, first_loss = _steps(worker)
    except OutOfMemoryError:
        raise FairstepError(f"Nothing was rented: {task.name} does not fit in memory here. {_WITHOUT}") from None
    except WorkerError as error:
        problem = f"Nothing was rented: a step of {task.name} failed here. {_WITHOUT}"
        raise FairstepError(f"{problem}\n{error.traceback or error}") from None
    if None in first_loss:
        raise FairstepError(f"Nothing was rented: the first loss of {task.name} is not finite.")
    _check_sent(task, task, supervisor)
    return step_s


def _step_s_if_possible(task: Task, arm: Arm, supervisor: Supervisor, placement: Placement) -> float | None:
    try:
        with _started(task, task.code_of(arm), arm.params, supervisor, placement) as worker:
            return _steps(worker)[0]
    except WorkerError:
        return None


def _check_devices(task: Task, supervisor: Supervisor, placement: Placement, say: Callable[[str], None]) -> None:
    """In a fresh worker, since a model may keep tensors that it made for its first batch's device."""
    try:
        with _started(task, task, {}, supervisor, placement) as worker:
            place = worker.ask(FindStray(), _PATIENCE_S).place
    except WorkerError:
        return
    if not place:
        return
    problem = (
        f"{task.name} uses a tensor that would stay on the CPU, at {os.path.relpath(place, task.folder)}. Only the "
        "model's weights, its buffers and the batches are moved to a GPU. Make that tensor a buffer, or give it "
        "the batch's device."
    )
    if not any(map(_chooses_a_device, task.code_files)):
        raise FairstepError(f"Nothing was rented: {problem} To rent anyway, set `local_check: false` under `hosts`.")
    say(f"Warning: unless its own code moves it there, {problem}")


def _chooses_a_device(file: Path) -> bool:
    return bool(re.search(rb"\b(cuda|accelerator)\b", file.read_bytes()))


@contextmanager
def _started(
    task: Task, code: Code, params: Params, supervisor: Supervisor, placement: Placement, portable: bool = False
) -> Iterator[WorkerProcess]:
    with closing(WorkerProcess(supervisor, placement, task.folder)) as worker:
        start = start_request(task, code, params, SEED)
        worker.ask(replace(start, portable=portable, setup=Setup(task=task.task), room_bytes=room_bytes()), _PATIENCE_S)
        yield worker


def _steps(worker: WorkerProcess) -> tuple[float, list[float | None]]:
    """The quicker of two, since the first has start-up in it, and that one's loss."""
    first = worker.ask(RunSteps(1), _PATIENCE_S)
    step_ns = first.step_ns[0]
    if step_ns < _ONE_STEP_FROM_S * 1e9:
        step_ns = min(step_ns, *worker.ask(RunSteps(1), _PATIENCE_S).step_ns)
    return step_ns / 1e9, first.loss or []
