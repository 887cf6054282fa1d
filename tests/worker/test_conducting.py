"""Real scripts under a real worker, in a Python that has torch and no Fairstep."""

import os
import shutil
import signal
from contextlib import ExitStack, closing

import psutil
import pytest
from conftest import SUPPORT, still_running
from folders import contents
from locked_python import locked_python

from fairstep.environments.launchers import Access
from fairstep.environments.runtimes import Native
from fairstep.environments.software import Software
from fairstep.measure.workers.errors import EndedError, HungError, WorkerError
from fairstep.measure.workers.process import Placement, WorkerProcess
from fairstep.measure.workers.supervisor import Supervisor
from fairstep.protocol import Inspect, RunSteps, Script, Setup, Start
from fairstep.suite.scripts import runnable

pytestmark = [pytest.mark.real, pytest.mark.one_core]
# What the trackers' own packages would do, if they were asked to report.
TRACKERS = {
    "wandb.py": "def init(mode='online', **_):\n    assert mode == 'disabled'\ndef login(): raise SystemExit(3)\n",
    "mlflow.py": "def set_tracking_uri(uri):\n    assert 'http' not in uri\nclass MlflowClient: pass\n",
    "tracked.py": "import mlflow, os, wandb\nwandb.login(); wandb.init(mode='online')\n"
    "mlflow.set_tracking_uri('http://127.0.0.1:9')\nassert os.environ['HF_HUB_OFFLINE'] == '1'\nraise SystemExit(7)\n",
}


@pytest.fixture
def folder(tmp_path):
    return shutil.copytree(SUPPORT / "scripts", tmp_path / "my code")


@pytest.fixture
def start(folder):
    """Returns the worker, and its reply to `start`."""
    with ExitStack() as stack:
        supervisor = stack.enter_context(
            closing(Supervisor(Native().launcher(Software(name="own", digest="")), Access([])))
        )
        variables = {"PATH": f"{locked_python().parent}:{os.defpath}", "OMP_NUM_THREADS": "1"}

        def started(line, step=None, patience_s=120):
            worker = WorkerProcess(supervisor, Placement(supervisor.launcher, 1, None, {}), folder)
            stack.callback(lambda: worker.home.exists() and worker.close())
            line = runnable(line, folder, is_own=True)
            script = Script(line=line, step=step, variables=variables, patience_s=patience_s)
            given = {"folder": str(folder), "script": script, "setup": Setup(inspected=True)}
            return worker, worker.ask(Start(file=None, function="", params={}, paths=[], seed=0, **given), 120)

        yield started


def test_however_it_is_started_an_unseeded_script_makes_the_same_steps(start, folder, write):
    write("my code/run.sh", 'export PYTHONPATH=.\ncd "$(dirname "$0")"\npython plain.py "$@"\necho done\n')
    losses = []
    for line in ("PYTHONPATH=. MALLOC_ARENA_MAX=1 python -m plain", "bash run.sh | cat"):
        worker, started = start(line)
        losses.append(worker.ask(RunSteps(5), 60).loss)
        assert ("MALLOC_ARENA_MAX" in started.script.variables) == ("MALLOC" in line)
    assert losses[0] == losses[1]
    assert len(set(losses[0])) == 5
    assert started.script.packages["torch"].startswith("2.")
    assert "fairstep" not in started.script.packages


def test_a_loader_with_a_worker_gives_the_epoch_and_watched_steps_are_still_reported(start):
    worker, started = start("python kinds.py trainer")
    assert started.epoch_items == 600
    worker.ask(RunSteps(1), 60)
    seen = worker.ask(Inspect(2), 60)
    assert seen.rows == seen.rows_drawn == [6, 6]
    assert seen.batches == [2, 2]
    assert seen.parameters.learning == 5
    losses = worker.ask(RunSteps(4), 60).loss
    printed = [float(line.split()[1]) for line in worker.close().splitlines() if line.startswith("loss")]
    assert losses[:3] == pytest.approx(printed[1:4])


def test_a_function_of_the_main_script_can_mark_the_steps(start, folder):
    worker, started = start("python kinds.py accumulating_by_hand", step=[str(folder / "kinds.py"), "update"])
    assert started.script.marked_by == "function"
    assert worker.ask(RunSteps(3), 60).items == [6, 6, 6]


def test_a_short_script_says_how_far_it_came_and_its_checkpoints_are_gone(start, folder, tmp_path):
    (tmp_path / "best.pt").write_text("mine")
    before = contents(tmp_path)
    worker, _ = start(f"python plain.py --steps 12 --save-every 4 --out {tmp_path}/best.pt")
    assert [(one.step, one.chore) for one in worker.ask(RunSteps(10), 60).breaks] == [
        (4, "checkpoint"),
        (8, "checkpoint"),
    ]
    with pytest.raises(EndedError, match="after only 12 steps"):
        worker.ask(RunSteps(10), 60)
    assert contents(tmp_path) == before


def ranks_of(worker_started):
    launcher = psutil.Process(worker_started.script.pid).parent()
    return [launcher, *launcher.children()]


def test_ranks_step_together_at_the_slowest_ones_pace_and_are_frozen_together(start):
    worker, started = start("torchrun --nproc-per-node 2 ranks.py evaluate")
    steps = worker.ask(RunSteps(7, split=True), 60)
    assert started.ranks == 2
    assert steps.items == [16] * 7
    assert min(steps.step_ns[1:5]) > 19e6  # The second rank sleeps for that long.
    assert [(one.step, one.chore) for one in steps.breaks] == [(5, "evaluation")]
    assert min(steps.parts_ns["waiting"][1:5]) > 0
    processes = ranks_of(started)
    assert [process.status() for process in processes] == [psutil.STATUS_STOPPED] * 3
    worker.close()
    assert still_running(processes) == []


def test_a_sharded_model_can_be_watched_and_the_death_of_a_rank_ends_all(start):
    worker, started = start("torchrun --nproc-per-node 2 ranks.py fsdp")
    worker.ask(RunSteps(1), 60)
    assert started.parameters == 1153
    assert worker.ask(Inspect(1), 60).product_flops == [2 * 8 * (2 * 16 * 64 + 3 * 64)]
    processes = ranks_of(started)
    os.kill(started.script.pid, signal.SIGKILL)
    with pytest.raises(WorkerError):
        worker.ask(RunSteps(5), 60)
    worker.close()
    assert still_running(processes) == []


@pytest.mark.parametrize(
    ("line", "said", "printed"),
    [
        ("python -c \"print('so far'); 1 / 0\"", "ZeroDivisionError: division by zero", "so far"),
        ("python -c \"input('Overwrite? ')\"", "It asked for input", "Overwrite?"),
        ("pyhton plain.py", "status 127, as when a program is not found", "pyhton"),
        ("python absent.py", "exited with status 2", "absent.py"),
        ("python -c \"print('hello')\"", "never saw it import torch", "hello"),
        ("python plain.py --steps 0; echo over", "ended without a training step. If no optimizer", "over"),
        ("echo last; python -c 'import os; os.abort()'", "signal 6", "last"),
        ("echo last; python -I plain.py", "shuts Fairstep out", "last"),
        ("echo last; python tracked.py", "exited with status 7", "last"),
    ],
)
def test_a_script_that_gives_no_step_is_explained_with_its_last_lines(start, write, line, said, printed):
    for name, text in TRACKERS.items():
        write(f"my code/{name}", text)
    with pytest.raises(WorkerError, match=said) as raised:
        start(line)
    assert printed in raised.value.traceback


def test_a_script_that_never_begins_is_given_up(start):
    with pytest.raises(HungError, match="had not begun to train"):
        start("sleep 600", patience_s=0.5)
