"""Whatever goes wrong, there is a clear message, nothing measured is lost or left running, and the command resumes."""

import json
import os
import shutil
import signal
import socket
import subprocess
import sys
import threading
import time
from contextlib import closing, suppress

import psutil
import pytest
from conftest import BIN, ROOT, still_running
from locked_python import locked
from made_up import audited
from services.processes import wait_until

from fairstep.environments.apptainer import ApptainerLauncher
from fairstep.environments.install import building, ensure_installed, prefix_of
from fairstep.environments.launchers import Launcher
from fairstep.environments.locking.locks import obtain_lock
from fairstep.environments.locking.specs import read_spec
from fairstep.errors import FairstepError
from fairstep.files import tree_digests
from fairstep.hosts.telemetry import Telemetry
from fairstep.measure.workers.errors import WorkerError
from fairstep.measure.workers.process import Placement, WorkerProcess
from fairstep.measure.workers.supervisor import Supervisor
from fairstep.protocol import RunSteps, Setup, Start
from fairstep.records.model import Environment
from fairstep.scratch import new_scratch
from fairstep.stats.busy.disturbance import slept_rounds

TRAINER = ROOT / "tests/support/toy_trainer.py"
SUITE = """\
budget: 3s
target_error: 0%
workloads: [{name: naps, params: {case: [1, 2]}}]
arms: [{name: a, env: cpu-openblas, command: [python, toy_trainer.py, sound]}]
waivers: [{rule: busy-host, reason: Other tests run beside it.}]
"""
RUN = [BIN / "fairstep", "run", "--suite=suite.yaml"]


@pytest.fixture
def supervisor():
    """A real supervisor, in this Python."""
    environment = Environment(name="host", lock_digest=None, runtime="native")
    with closing(Supervisor(Launcher(environment=environment, python=BIN / "python"))) as supervisor:
        yield supervisor


def trainer(supervisor, *quirk):
    worker = WorkerProcess(supervisor, Placement(supervisor.launcher, 1, None, {}))
    setup = Setup(command=[sys.executable, str(TRAINER), *quirk])
    worker.ask(Start(file=None, function="build", params={}, paths=[], seed=0, setup=setup), 60)
    return worker


def test_a_worker_that_hangs_is_given_up_with_its_last_words(supervisor):
    (worker := trainer(supervisor, "hangs")).send(RunSteps(1))
    started = psutil.Process().children(recursive=True)
    with pytest.raises(WorkerError, match="gave no answer in 2 s") as raised:
        worker.receive(RunSteps(1), 2)
    assert raised.value.traceback == "waiting for ever"
    supervisor.close()
    assert still_running([process for process in started if process.pid != os.getpid()]) == []


def test_a_worker_that_floods_its_output_fills_no_disk(supervisor):
    worker = trainer(supervisor, "floods")
    for _ in range(3):
        assert len(worker.ask(RunSteps(30), 60).step_ns) == 30
    assert sum(path.stat().st_size for path in supervisor.scratch.glob("*.txt")) < 20e6
    printed = worker.close()
    assert len(printed) < 1e5
    assert printed[-7:] == "the end"


@pytest.mark.skipif(not psutil.LINUX, reason="needs Linux")
def test_a_workers_daemon_is_frozen_and_ended_with_it_and_no_others(supervisor):
    def daemons(name):
        return [p for p in psutil.Process().children(recursive=True) if p.cmdline()[:1] == [name]]

    workers = {name: trainer(supervisor, "daemon", name) for name in ("one", "other")}
    for name, worker in workers.items():
        while not daemons(name):  # It gets to run only while its worker does.
            worker.ask(RunSteps(5), 60)
        wait_until(lambda name=name: daemons(name)[0].status() == psutil.STATUS_STOPPED, "the freeze", 10)
    workers["one"].close()
    assert not daemons("one")
    assert len(daemons("other")) == 1
    left = daemons("other")
    supervisor.close()
    assert still_running(left) == []


def test_the_scratch_folder_of_a_dead_process_is_removed_and_a_living_ones_is_not(tmp_path):
    code = "import sys, pathlib, fairstep.scratch as s; s.new_scratch(pathlib.Path(sys.argv[1]))"
    subprocess.run([sys.executable, "-c", code, tmp_path], check=True)
    assert len(list(tmp_path.iterdir())) == 1
    assert {new_scratch(tmp_path), new_scratch(tmp_path)} == set(tmp_path.iterdir())


def test_telemetry_sees_a_sleep_as_one_clock_gaining_on_the_other(monkeypatch):
    telemetry, real = Telemetry(1, time.monotonic), time.clock_gettime
    assert slept_rounds([telemetry.sample()]) == set()
    monkeypatch.setattr(time, "clock_gettime", lambda clock: real(clock) + 600)
    assert slept_rounds([telemetry.sample()]) == {1}


def test_a_half_built_image_or_environment_is_never_taken_for_a_whole_one(tmp_path):
    code = """if True:
        import os, pathlib, sys
        from fairstep.environments.install import building
        with building(pathlib.Path(sys.argv[1])) as work:
            (work / "image.sif").write_text("half")
            os.kill(os.getpid(), 9)
    """
    assert subprocess.run([sys.executable, "-c", code, tmp_path / "image.sif"]).returncode == -9
    with building(tmp_path / "image.sif") as work:
        assert list(work.iterdir()) == []


@pytest.mark.real
@pytest.mark.one_core
def test_a_damaged_image_is_no_result_of_the_workloads_and_has_a_remedy(containers, tmp_path):
    whole = containers.launcher(locked("cpu-openblas"))
    with containers._built(locked("cpu-openblas").lock).open("rb") as file:
        (tmp_path / "cut.sif").write_bytes(file.read(10**6))
    launcher = ApptainerLauncher(whole.apptainer, tmp_path / "cut.sif", environment=whole.environment)
    with closing(Supervisor(launcher)) as supervisor, pytest.raises(FairstepError, match="fairstep cache clear images"):
        trainer(supervisor, "sound")


@pytest.mark.real
@pytest.mark.one_core
def test_a_broken_download_installs_nothing_and_is_made_good_the_next_time(write, tmp_path, monkeypatch):
    monkeypatch.setenv("FAIRSTEP_CACHE", str(tmp_path / "cache"))
    lock = obtain_lock(read_spec(write("env.yaml", "dependencies: [tzdata]")))

    def hang_up(server):
        with suppress(OSError):
            while True:
                server.accept()[0].close()

    with socket.create_server(("127.0.0.1", 0)) as server, monkeypatch.context() as broken:
        threading.Thread(target=hang_up, args=[server], daemon=True).start()
        broken.setenv("HTTPS_PROXY", f"http://127.0.0.1:{server.getsockname()[1]}")
        for name in ("NO_PROXY", "no_proxy", "https_proxy"):
            broken.delenv(name, raising=False)
        with pytest.raises(FairstepError, match="could not be installed"):
            ensure_installed(lock)
    assert not prefix_of(lock).exists()
    assert (ensure_installed(lock) / "share/zoneinfo/UTC").is_file()


@pytest.fixture(scope="module")
def twice(containers, tmp_path_factory):
    """Two invocations at once. Returns their folder, and what each said."""
    shutil.copy(TRAINER, folder := tmp_path_factory.mktemp("twice"))
    (folder / "suite.yaml").write_text(SUITE)
    both = [
        subprocess.Popen(RUN, cwd=folder, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True) for _ in "ab"
    ]
    said = [run.communicate()[1] for run in both]
    assert [run.returncode for run in both] == [0, 0], said
    return folder, said


def attempts(folder):
    return [
        [(path / "attempt.json").exists() for path in sorted(case.iterdir())]
        for case in sorted(folder.glob("results/*/*/cases/*"))
    ]


@pytest.mark.real
@pytest.mark.one_core
@pytest.mark.xdist_group("twice")
def test_two_invocations_at_once_measure_each_case_once(twice):
    folder, said = twice
    assert sorted("Another Fairstep command is measuring this suite" in one for one in said) == [False, True]
    assert attempts(folder) == [[True], [True]]
    assert (folder / "results/report.pdf").is_file()


@pytest.mark.real
@pytest.mark.one_core
@pytest.mark.xdist_group("twice")
def test_however_the_workflow_is_stopped_nothing_is_lost_or_left_and_again_resumes(twice, tmp_path):
    folder = shutil.copytree(twice[0], tmp_path / "copy")
    cases = folder / "results/laptop/suite/cases"
    for number, send in [
        (signal.SIGINT, os.killpg),
        (signal.SIGTERM, os.kill),
        (signal.SIGKILL, os.kill),
    ]:
        known = set(cases.glob("*/*/trials/*"))
        run = psutil.Popen([*RUN, "--again"], cwd=folder, start_new_session=True, stderr=subprocess.PIPE, text=True)

        def is_in_second_case(run=run, known=known, least_round=2 if number == signal.SIGKILL else 1):
            assert run.poll() is None, run.stderr.read()
            is_one_done = any(sum(case) == 2 for case in attempts(folder))
            new = set(cases.glob(f"*/*/trials/round-00[{least_round}-9]*")) - known
            return is_one_done and any(not (path.parents[1] / "attempt.json").exists() for path in new)

        try:
            wait_until(is_in_second_case, "the second case")
            started, before = run.children(recursive=True), tree_digests(cases)
        finally:
            send(run.pid, number)
        said = run.communicate()[1]
        assert still_running(started) == []
        assert "Traceback" not in said
        assert number == signal.SIGKILL or "the same command resumes" in said
        complete = {path.parent for path in cases.glob("*/*/attempt.json")}
        finished = {
            name: digest
            for name, digest in before.items()
            if "round-000" in name or complete.intersection((cases / name).parents)
        }
        assert finished.items() <= tree_digests(cases).items()
    said = subprocess.run([*RUN, "--again"], cwd=folder, check=True, capture_output=True, text=True).stderr
    assert "was interrupted, and goes on after the" in said
    assert list(map(sum, attempts(folder))) == [2, 2]
    assert sorted(bool(log.attempt.method.resumed_after) for log in audited(folder).runs[0].cases) == [False, True]
    assert [f.rule for f in audited(folder).findings if f.failed and f.rule.endswith("logs")] == []


@pytest.mark.real
@pytest.mark.slow
def test_a_disk_that_fills_is_named_and_the_command_resumes_once_there_is_room(twice, tmp_path):
    script = """
        set -e
        mount -t tmpfs -o size=8m small "$1" && cd "$1" && cp -a "$2"/. .
        shift 2
        "$@" --again & run=$!
        until ls results/*/*/cases/*/attempt-002/trials/round-001* >/dev/null 2>&1; do sleep 0.05; done
        cat /dev/zero >ballast 2>/dev/null || true
        if wait $run; then exit 9; fi
        echo "=== with room" >&2
        rm ballast && "$@" --again >/dev/null && cat results/summary.json
    """
    namespace = ["unshare", "--mount"]
    if os.geteuid() != 0:
        namespace.append("--map-root-user")
    if subprocess.run([*namespace, "mount", "-t", "tmpfs", "small", tmp_path], capture_output=True).returncode:
        pytest.skip("no small disk can be mounted here")
    command = [*namespace, "bash", "-c", script, "-", tmp_path, twice[0], *RUN]
    done = subprocess.run(command, capture_output=True, text=True, timeout=600)
    assert done.returncode == 0, done.stderr
    said = done.stderr.partition("=== with room")[0]
    assert f"fairstep: {tmp_path}/results" in said
    assert "the disk is full" in said
    assert "Traceback" not in said
    summary = json.loads(done.stdout)
    assert [m["status"] for m in summary["measurements"]] == ["ok", "ok"]
    assert [len(m["attempts"]) for m in summary["measurements"]] == [2, 2]


def test_a_cache_in_which_no_python_would_start_is_refused_with_the_remedy(fairstep, tmp_path, monkeypatch):
    monkeypatch.setenv("FAIRSTEP_CACHE", str(tmp_path / "o'brien"))
    status, _, said = fairstep("run", "--dry-run", "--out", tmp_path)
    assert status == 2
    assert "Set FAIRSTEP_CACHE" in said


def test_a_folder_that_held_the_users_files_first_is_never_cleared(fairstep, write, tmp_path, monkeypatch):
    photo = write("images/cat.jpg", "x")
    monkeypatch.setenv("FAIRSTEP_CACHE", str(tmp_path))
    assert fairstep("cache", "clear")[0] == 2
    assert photo.exists()


def test_the_cache_is_shown_and_cleared_and_nothing_else_is(fairstep, write, tmp_path, monkeypatch):
    monkeypatch.setenv("FAIRSTEP_CACHE", str(tmp_path))
    assert fairstep("cache")[0] == 0
    kept = [write(name, "x") for name in ("thesis.tex", "visits/a/run/log", "mine/data.txt")]
    image, package = write("images/a.sif", os.urandom(20_000_000)), write("packages/a/file", "x")
    (tmp_path / "sources").mkdir()
    (tmp_path / "sources/link").symlink_to(tmp_path / "mine")
    assert "images         0.02 GB" in fairstep("cache")[1]
    assert "Did you mean 'images'" in fairstep("cache", "clear", "image")[2]
    assert "Freed 0.02 GB" in fairstep("cache", "clear", "images")[1]
    assert not image.exists()
    assert package.exists()
    assert fairstep("cache", "clear")[0] == 0
    assert not package.exists()
    assert all(path.exists() for path in kept)
