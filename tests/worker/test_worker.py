"""Real workers, in the real images."""

import json
import os
import statistics
import subprocess
import sys
from contextlib import closing
from pathlib import Path

import psutil
import pytest
from conftest import ROOT, SUPPORT, still_running
from locked_python import locked

from fairstep.environments.launchers import Access
from fairstep.hosts.facts import host_facts
from fairstep.measure.preflight.probe import probe_environment
from fairstep.measure.workers.errors import OutOfMemoryError, SkippedError, WorkerError
from fairstep.measure.workers.process import Placement, WorkerProcess
from fairstep.measure.workers.supervisor import Supervisor
from fairstep.measure.workers.variables import bound_cpus
from fairstep.protocol import ImportTorch, ReadMemory, RunSteps, Setup, Start, TimeChore
from fairstep.suite.expansion import built_in_workloads

pytestmark = pytest.mark.real
TOYS = SUPPORT / "toys.py"
ENVIRONMENTS = ("cpu-onednn", "cpu-openblas")
HOST = host_facts()
THREADS = min(2, HOST.default_threads)


@pytest.fixture(scope="module")
def supervisors(containers):
    readable = [path for path in (TOYS.parent, ROOT.parent / "shared/data/text") if path.is_dir()]
    opened = {name: Supervisor(containers.launcher(locked(name)), Access(readable)) for name in ENVIRONMENTS}
    for supervisor in opened.values():
        supervisor.parent = parent_in(supervisor)
    yield opened
    for supervisor in opened.values():
        supervisor.close()


def place(supervisor, **variables):
    return Placement(supervisor.launcher, THREADS, bound_cpus(HOST, THREADS), variables)


def parent_in(supervisor):
    parent = WorkerProcess(supervisor, place(supervisor), TOYS.parent)
    assert ask(parent, ImportTorch()).forks
    return parent


def ask(worker, request):
    return worker.ask(request, 120)


def start(supervisor, name, portable=False, variables=None, fork=True, setup=None, **params):
    built_in = built_in_workloads().get(name)
    worker = WorkerProcess(
        supervisor, place(supervisor, **variables or {}), TOYS.parent, supervisor.parent if fork else None
    )
    request = Start(
        file=str(built_in or TOYS),
        function="build" if built_in else name,
        params=params,
        paths=[key for key in params if key == "text"],
        seed=0,
        portable=portable,
        setup=Setup(**setup or {}),
    )
    try:
        worker.started = ask(worker, request)
    except WorkerError:
        worker.close()
        raise
    return closing(worker)


def train(supervisor, name, steps, **options):
    with start(supervisor, name, **options) as worker:
        return ask(worker, RunSteps(steps))


@pytest.mark.parametrize(
    ("name", "params", "count"),
    [
        ("adder", {}, 311),
        ("microgpt", {"width": 64, "layers": 2, "context": 32}, 108_481),
        ("microgpt", {"width": 64, "layers": 2, "context": 128}, 108_481),
        ("microgpt", {"width": 256, "layers": 4, "context": 128}, 3_192_897),
        ("encoder", {"size": "5m", "batch": 1}, 4_974_720),
        ("encoder", {"size": "21m", "batch": 1}, 20_586_240),
    ],
)
def test_parameter_counts_are_exact_and_a_step_runs(supervisors, name, params, count):
    with start(supervisors["cpu-openblas"], name, **params) as worker:
        assert worker.started.parameters == count
        assert ask(worker, RunSteps(1)).loss[0] > 0


def test_microgpt_learns_shakespeare_alike_in_both_environments(supervisors, shakespeare):
    mkl, openblas = (train(supervisors[name], "microgpt", 1500, text=str(shakespeare)).loss for name in ENVIRONMENTS)
    assert mkl[:250] == pytest.approx(openblas[:250], abs=1e-3)
    # Knowing only how common each letter is gives 3.31.
    assert statistics.mean(mkl[-200:]) < 2.6
    assert statistics.mean(mkl[-200:]) == pytest.approx(statistics.mean(openblas[-200:]), abs=0.02)


def test_dropout_agrees_across_environments_in_the_parity_check(supervisors):
    mkl, openblas = (train(supervisors[name], "build", 10, portable=True, dropout=0.5).loss for name in ENVIRONMENTS)
    assert mkl == pytest.approx(openblas, rel=1e-5)
    assert mkl != pytest.approx(train(supervisors["cpu-openblas"], "build", 10).loss, rel=1e-2)


@pytest.mark.parametrize(
    ("params", "losses"),
    [
        ({"parts": 3}, [1, 0.25, 0.0625]),
        ({"clip_norm": 0.4}, [1, 0.81, 0.64]),
        ({"halve": True}, [1, 0.25, 0.140625]),
    ],
)
def test_accumulation_clipping_and_schedules(supervisors, params, losses):
    steps = train(supervisors["cpu-openblas"], "line", 3, **params)
    assert steps.loss == pytest.approx(losses, rel=1e-5)
    assert steps.items == [params.get("parts", 1)] * 3


def test_a_short_batch_is_counted_as_short_and_batches_restart(supervisors):
    assert train(supervisors["cpu-openblas"], "build", 6).items == [8, 8, 8, 8, 3, 8]


def test_numpys_default_generator_is_seeded_too(supervisors):
    one, other = (train(supervisors["cpu-openblas"], "careless", 2).loss for _ in range(2))
    assert one == other


def test_a_workloads_own_step(supervisors):
    first, second = train(supervisors["cpu-openblas"], "own_step", 2).loss
    assert second < first / 100


@pytest.mark.parametrize(
    ("name", "quirk", "reason", "detail"),
    [
        ("build", "raise", "ZeroDivisionError: as planned", 'toys.py", line'),
        ("build", "die", "killed by signal 6", "Fatal Python error"),
        ("exhausted", "", "generator that has run out", "ValueError"),
    ],
)
def test_a_failure_comes_with_its_cause(supervisors, name, quirk, reason, detail):
    with pytest.raises(WorkerError, match=reason) as caught:
        train(supervisors["cpu-openblas"], name, 5, **{"quirk": quirk} if quirk else {})
    assert detail in caught.value.traceback


def test_a_trial_is_isolated_bound_and_frozen_between_turns(supervisors, monkeypatch):
    for name in ("OPENBLAS_CORETYPE", "APPTAINERENV_LEAK", "MKL_NUM_THREADS"):
        monkeypatch.setenv(name, "1")
    before = set(psutil.Process().children())
    declared = "$(touch x); 'a', \"b\""
    with closing(Supervisor(supervisors["cpu-openblas"].launcher, Access([TOYS.parent]))) as supervisor:
        worker = start(supervisor, "surroundings", variables={"MINE": declared, "PYTHONPATH": "src"}, fork=False).thing
        assert ask(worker, RunSteps(1)).helpers == 1
        (launcher,) = set(psutil.Process().children()) - before
        started = launcher.children(recursive=True)
        ours = [process for process in started if "fairstep.worker" in process.cmdline()]
        assert len(ours) == 2
        psutil.wait_procs(ours, timeout=0.2)
        assert {process.status() for process in ours} == {psutil.STATUS_STOPPED}
        seen = json.loads(worker.close().splitlines()[-1])
    assert still_running(started) == []
    assert not {"OPENBLAS_CORETYPE", "LEAK", "MKL_NUM_THREADS"} & set(seen["variables"])
    assert seen["variables"]["MINE"] == declared
    assert seen["variables"]["OMP_NUM_THREADS"] == str(THREADS)
    assert seen["step_cpus"] == bound_cpus(HOST, 1)
    assert seen["loader_cpus"] == len(os.sched_getaffinity(0))
    assert "lo" in seen["interfaces"]
    assert not [name for name in seen["interfaces"] if name.startswith(("eth", "en", "wl"))]
    assert seen["may_write"] is False
    assert seen["python"].startswith("/opt/env/")


@pytest.mark.parametrize("name", ENVIRONMENTS)
def test_a_fork_is_bound_and_frozen_like_a_fresh_process_and_has_its_own_home(supervisors, name):
    def workers():
        return {p for p in psutil.Process().children(recursive=True) if "fairstep.worker" in p.cmdline()}

    before, homes = workers(), set()
    for _ in range(2):
        worker = start(supervisors[name], "surroundings").thing
        ask(worker, RunSteps(1))
        started = workers() - before
        psutil.wait_procs(started, timeout=0.2)
        assert [process.status() for process in started] == [psutil.STATUS_STOPPED] * 2
        trial = next(process for process in started if process.parent() not in started)
        masks = [os.sched_getaffinity(thread.id) for thread in trial.threads()]
        assert all({cpu} in masks for cpu in bound_cpus(HOST, THREADS))
        seen = json.loads(worker.close().splitlines()[-1])
        assert not [process for process in started if process.is_running()]
        assert seen["step_cpus"] == bound_cpus(HOST, 1)
        assert seen["loader_cpus"] == len(os.sched_getaffinity(0))
        assert seen["temporary"] == seen["variables"]["HOME"]
        homes.add(seen["temporary"])
    assert len(homes) == 2


def test_a_fork_computes_what_a_fresh_process_does(supervisors):
    forked, fresh = (train(supervisors["cpu-onednn"], "microgpt", 20, fork=fork).loss for fork in (True, False))
    assert forked == fresh


def test_a_dead_parent_fails_its_fork_and_nothing_else(supervisors):
    supervisor = supervisors["cpu-openblas"]
    parent = parent_in(supervisor)
    workers = [p for p in psutil.Process().children(recursive=True) if "fairstep.worker" in p.cmdline()]
    max(workers, key=psutil.Process.create_time).kill()
    fork = WorkerProcess(supervisor, place(supervisor), parent=parent)
    with closing(parent), closing(fork), pytest.raises(WorkerError, match="could not be started"):
        ask(fork, ReadMemory())
    assert train(supervisor, "line", 1).loss == [1]


@pytest.mark.parametrize("accumulate", [1, 2])
def test_a_split_step_is_the_same_step_with_each_cost_in_its_part(supervisors, accumulate):
    with start(supervisors["cpu-openblas"], "napping", accumulate=accumulate) as worker:
        split = ask(worker, RunSteps(3, split=True))
    assert split.loss == train(supervisors["cpu-openblas"], "napping", 3, accumulate=accumulate).loss
    naps_ms = {"data": 10 * accumulate, "forward": 20 * accumulate, "backward": 30 * accumulate, "optimizer": 40}
    assert all(min(split.parts_ns[part]) >= ms * 1e6 for part, ms in naps_ms.items())
    assert sum(map(sum, split.parts_ns.values())) <= sum(split.step_ns)


def test_peak_memory_holds_what_a_step_has_already_freed(supervisors):
    peaks = []
    for megabytes in (0, 200):
        with start(supervisors["cpu-openblas"], "hungry", megabytes=megabytes) as worker:
            ask(worker, RunSteps(1))
            peaks.append(ask(worker, ReadMemory()).peak_bytes)
    assert peaks[1] - peaks[0] == pytest.approx(200e6, abs=25e6)


def test_chores_are_timed_if_the_workload_has_them(supervisors):
    for name, evaluates in (("microgpt", True), ("line", False)):
        with start(supervisors["cpu-openblas"], name) as worker:
            assert ask(worker, TimeChore("checkpoint")).seconds > 0
            assert (ask(worker, TimeChore("evaluation")).seconds is not None) == evaluates


@pytest.mark.skipif(THREADS < 2, reason="needs two cores")
@pytest.mark.parametrize(
    ("name", "variables", "blas", "working"),
    [
        ("cpu-onednn", {}, "MKL", 2),
        ("cpu-openblas", {}, "OpenBLAS", 2),
        ("cpu-onednn", {"MKL_NUM_THREADS": "1"}, "MKL", 1),
    ],
)
def test_the_probe_names_the_blas_and_counts_its_working_threads(supervisors, name, variables, blas, working):
    probe = probe_environment(place(supervisors[name], **variables))
    assert probe.blas.name == blas
    assert probe.working_threads == working


def test_a_step_that_needs_more_than_its_room_is_stopped_before_it_takes_any(supervisors):
    with start(supervisors["cpu-openblas"], "hungry", megabytes=2000) as worker:
        with pytest.raises(OutOfMemoryError):
            ask(worker, RunSteps(1, room_bytes=10**9))
        assert ask(worker, ReadMemory()).peak_bytes < 10**9


@pytest.mark.parametrize(
    ("setup", "reason"), [({"device": "cuda"}, "built without CUDA"), ({"dtype": "tf32"}, "no tf32")]
)
def test_a_worker_skips_what_it_cannot_run(supervisors, setup, reason):
    with pytest.raises(SkippedError, match=reason):
        start(supervisors["cpu-openblas"], "line", setup=setup)


def test_the_traceback_of_a_failed_build_begins_in_the_users_file(supervisors):
    with pytest.raises(WorkerError) as caught:
        start(supervisors["cpu-openblas"], "microgpt", text="missing.txt")
    assert "microgpt.py" in caught.value.traceback.splitlines()[1]


@pytest.mark.skipif(not Path("/proc/self/schedstat").exists(), reason="needs the kernel's count of waits")
def test_a_block_counts_its_wait_for_a_core_that_another_program_has(supervisors):
    with start(supervisors["cpu-openblas"], "build") as worker:
        ask(worker, RunSteps(3))
        hog = subprocess.Popen([sys.executable, "-c", "print(flush=True)\nwhile True: pass"], stdout=subprocess.PIPE)
        try:
            os.sched_setaffinity(hog.pid, bound_cpus(HOST, THREADS)[:1])
            hog.stdout.readline()
            reply = ask(worker, RunSteps(305, metered=[100, 200]))
        finally:
            hog.kill()
            hog.communicate()
    assert len(reply.waits) == 2
    assert 0.1 < 1e9 * sum(wait.queued_s for wait in reply.waits) / sum(reply.step_ns) < THREADS
    assert all(wait.queued_s / 2 < wait.main_queued_s <= wait.queued_s for wait in reply.waits)


@pytest.mark.parametrize("kind", ["thread", "program"])
def test_a_wait_for_what_the_step_itself_started_is_not_put_down_to_other_programs(supervisors, kind):
    with start(supervisors["cpu-openblas"], "with_a_helper", kind=kind) as worker:
        assert [wait.queued_s for wait in ask(worker, RunSteps(5, metered=[2, 2])).waits] == [None, None]
