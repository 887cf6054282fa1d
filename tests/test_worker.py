"""Real workers, in the real images."""

import json
import os
import statistics
import subprocess
from contextlib import closing
from pathlib import Path

import psutil
import pytest
from conftest import ROOT, still_running
from locked_python import locked, locked_python

from fairstep.hosts.facts import host_facts
from fairstep.measure.probe import probe_environment
from fairstep.measure.process import Placement, WorkerError, WorkerProcess
from fairstep.measure.site import Site
from fairstep.measure.variables import bound_cpus
from fairstep.suite.expansion import built_in_workloads

pytestmark = pytest.mark.real
TOYS = Path(__file__).with_name("toys.py")
ENVIRONMENTS = ("cpu-onednn", "cpu-openblas")
HOST = host_facts()
THREADS = min(2, HOST.default_threads)


@pytest.fixture(scope="module")
def sites(containers):
    readable = [path for path in (TOYS.parent, ROOT.parent / "shared/data/text") if path.is_dir()]
    opened = {name: Site(containers.launcher(name, locked(name)), readable) for name in ENVIRONMENTS}
    yield opened
    for site in opened.values():
        site.close()


def place(site, **variables):
    return Placement(site.launcher, THREADS, bound_cpus(HOST, THREADS), variables)


def start(site, name, portable=False, variables=None, **params):
    built_in = built_in_workloads().get(name)
    worker = WorkerProcess(site, place(site, **variables or {}), TOYS.parent)
    worker.send(
        op="start",
        file=str(built_in or TOYS),
        function="build" if built_in else name,
        params=params,
        paths=[key for key in params if key == "text"],
        seed=0,
        portable=portable,
    )
    return closing(worker)


def train(site, name, steps, **options):
    with start(site, name, **options) as worker:
        worker.receive(120)
        worker.send(op="run", steps=steps)
        return worker.receive(120)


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
def test_parameter_counts_are_exact_and_a_step_runs(sites, name, params, count):
    with start(sites["cpu-openblas"], name, **params) as worker:
        assert worker.receive(120)["parameters"] == count
        worker.send(op="run", steps=1)
        assert worker.receive(120)["loss"][0] > 0


def test_microgpt_learns_shakespeare_alike_in_both_environments(sites, shakespeare):
    mkl, openblas = (train(sites[name], "microgpt", 1500, text=str(shakespeare))["loss"] for name in ENVIRONMENTS)
    assert mkl[:250] == pytest.approx(openblas[:250], abs=1e-3)
    # Knowing only how common each letter is gives 3.31.
    assert statistics.mean(mkl[-200:]) < 2.6
    assert statistics.mean(mkl[-200:]) == pytest.approx(statistics.mean(openblas[-200:]), abs=0.02)


def test_the_built_in_models_compute_what_they_claim():
    checks = subprocess.run(
        [locked_python(), Path(__file__).with_name("workload_checks.py")],
        env={"PYTHONPATH": str(ROOT / "src"), "USER": "test"},
        capture_output=True,
        text=True,
    )
    assert (checks.returncode, checks.stdout.strip()) == (0, "6 checks passed"), checks.stderr


def test_dropout_agrees_across_environments_in_the_parity_check(sites):
    mkl, openblas = (train(sites[name], "build", 10, portable=True, dropout=0.5)["loss"] for name in ENVIRONMENTS)
    assert mkl == pytest.approx(openblas, rel=1e-5)
    assert mkl != pytest.approx(train(sites["cpu-openblas"], "build", 10)["loss"], rel=1e-2)


@pytest.mark.parametrize(
    ("params", "losses"),
    [
        ({"parts": 3}, [1, 0.25, 0.0625]),
        ({"clip_norm": 0.4}, [1, 0.81, 0.64]),
        ({"halve": True}, [1, 0.25, 0.140625]),
    ],
)
def test_accumulation_clipping_and_schedules(sites, params, losses):
    steps = train(sites["cpu-openblas"], "line", 3, **params)
    assert steps["loss"] == pytest.approx(losses, rel=1e-5)
    assert steps["items"] == [params.get("parts", 1)] * 3


def test_a_short_batch_is_counted_as_short_and_batches_restart(sites):
    assert train(sites["cpu-openblas"], "build", 6)["items"] == [8, 8, 8, 8, 3, 8]


def test_numpys_default_generator_is_seeded_too(sites):
    one, other = (train(sites["cpu-openblas"], "careless", 2)["loss"] for _ in range(2))
    assert one == other


def test_a_workloads_own_step(sites):
    first, second = train(sites["cpu-openblas"], "own_step", 2)["loss"]
    assert second < first / 100


@pytest.mark.parametrize(
    ("name", "quirk", "reason", "detail"),
    [
        ("build", "raise", "ZeroDivisionError: as planned", 'toys.py", line'),
        ("build", "die", "killed by signal 6", "Fatal Python error"),
        ("exhausted", "", "generator that has run out", "ValueError"),
    ],
)
def test_a_failure_comes_with_its_cause(sites, name, quirk, reason, detail):
    with pytest.raises(WorkerError, match=reason) as caught:
        train(sites["cpu-openblas"], name, 5, variables={"TOY_QUIRK": quirk})
    assert detail in caught.value.traceback


def test_a_trial_is_isolated_bound_and_frozen_between_turns(sites, monkeypatch):
    for name in ("OPENBLAS_CORETYPE", "APPTAINERENV_LEAK", "MKL_NUM_THREADS"):
        monkeypatch.setenv(name, "1")
    before = set(psutil.Process().children())
    declared = "$(touch x); 'a', \"b\""
    with closing(Site(sites["cpu-openblas"].launcher, [TOYS.parent])) as site:
        worker = start(site, "surroundings", variables={"MINE": declared, "PYTHONPATH": "src"}).thing
        worker.receive(120)
        worker.send(op="run", steps=1)
        assert worker.receive(120)["helpers"] == 1
        (launcher,) = set(psutil.Process().children()) - before
        started = launcher.children(recursive=True)
        ours = [process for process in started if "fairstep.worker" in process.cmdline()]
        assert len(ours) == 2
        psutil.wait_procs(ours, timeout=0.2)
        assert {process.status() for process in ours} == {psutil.STATUS_STOPPED}
        seen = json.loads(worker.close().splitlines()[-1])
    assert still_running(started) == []
    assert not {"OPENBLAS_CORETYPE", "LEAK", "MKL_NUM_THREADS"} & set(seen["variables"])
    assert (seen["variables"]["MINE"], seen["variables"]["OMP_NUM_THREADS"]) == (declared, str(THREADS))
    assert seen["step_cpus"] == bound_cpus(HOST, 1)
    assert seen["loader_cpus"] == len(os.sched_getaffinity(0))
    assert "lo" in seen["interfaces"]
    assert not [name for name in seen["interfaces"] if name.startswith(("eth", "en", "wl"))]
    assert (seen["may_write"], seen["python"].startswith("/opt/env/")) == (False, True)


@pytest.mark.skipif(THREADS < 2, reason="needs two cores")
@pytest.mark.parametrize(
    ("name", "variables", "blas", "working"),
    [
        ("cpu-onednn", {}, "MKL", 2),
        ("cpu-openblas", {}, "OpenBLAS", 2),
        ("cpu-onednn", {"MKL_NUM_THREADS": "1"}, "MKL", 1),
    ],
)
def test_the_probe_names_the_blas_and_counts_its_working_threads(sites, name, variables, blas, working):
    probe = probe_environment(place(sites[name], **variables))
    assert (probe.blas.name, probe.working_threads) == (blas, working)
