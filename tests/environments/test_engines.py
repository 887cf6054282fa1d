"""Podman, and Docker's client against Podman's socket, with a real image."""

import json
import os
import shutil
import subprocess
from contextlib import closing
from dataclasses import replace

import pytest
from conftest import unavailable
from locked_python import locked
from services.podman_socket import docker_host
from services.processes import wait_until
from workflows import without_snakemake

from fairstep.environments import engines
from fairstep.environments.engines import Engine
from fairstep.environments.launchers import Access
from fairstep.environments.own_pythons import adapted
from fairstep.environments.runtimes import runtime_for
from fairstep.environments.software import OwnImage, Software
from fairstep.errors import FairstepError, InputError
from fairstep.measure.workers.supervisor import Supervisor

pytestmark = pytest.mark.real


@pytest.fixture(scope="module")
def socket():
    for name in ("podman", "docker"):
        if not shutil.which(name):
            unavailable(f"{name} is not installed")
    with docker_host() as address, pytest.MonkeyPatch.context() as patch:
        patch.setenv("DOCKER_HOST", address)
        yield


@pytest.fixture(scope="module", params=["podman", "docker"])
def engine(request, socket):
    return Engine.find(request.param)


@pytest.fixture(scope="module")
def launcher(engine):
    return engine.launcher(locked("cpu-openblas"))


def running(engine):
    return engine.call("ps", "--all", "--quiet", "--filter=label=fairstep").stdout.split()


def test_a_suite_runs_and_the_containers_own_load_is_not_taken_for_anothers(engine, launcher, tmp_path, probes):
    # For Docker, the same image is named by its ID, as one of the user's own would be.
    env = f"sha256:{launcher.image}" if engine.name == "docker" else "cpu-openblas"
    suite = f"""
    budget: 1s
    workloads: [{{name: microgpt, params: {{width: 16, layers: 1, context: 8}}}}]
    arms: [{{name: a, env: "{env}"}}, {{name: b, env: "{env}"}}]
    """
    summary = without_snakemake(tmp_path / "out", suite, probes, runtime=engine.name)
    rows = [(m["status"], m["runtime"], m["blas"], m["image_sha256"]) for m in summary["measurements"]]
    assert rows == [("ok", engine.name, "OpenBLAS", launcher.image)] * 2
    outcomes = [f["outcome"] for f in summary["findings"] if f["rule"] in ("loss-parity", "pinned-environment")]
    assert outcomes == ["pass"] * 3
    samples = [json.loads(line) for file in tmp_path.glob("out/**/telemetry.jsonl") for line in file.open()]
    mistaken_s = sum(s["others_s"].get(name, 0) for s in samples for name in ("python", "podman"))
    assert sum(s["own_s"] for s in samples) > 5 * mistaken_s
    assert running(engine) == []


def test_a_container_has_no_network_and_writes_only_where_it_may(engine, launcher, tmp_path):
    # Podman's socket splits a mount at its commas, however they are quoted.
    data, scratch = tmp_path / ("é a,b:c" if engine.name == "podman" else "é a:c"), tmp_path / "scratch"
    data.mkdir()
    scratch.mkdir()
    code = f"""
import os, shutil, socket
open({str(scratch / "made")!r}, "w").close()
print([name for _, name in socket.if_nameindex()], os.access({str(data)!r}, os.R_OK), os.access({str(data)!r}, os.W_OK))
print(shutil.disk_usage("/dev/shm").total > 2**26)
"""
    command = launcher.wrap([str(launcher.python), "-c", code], Access([data], [scratch]), "fairstep-test")
    done = subprocess.run(command, capture_output=True, text=True, stdin=subprocess.DEVNULL)
    launcher.stop("fairstep-test")
    assert done.stdout.split() == ["['lo']", "True", "False", "True"], done.stderr
    assert (scratch / "made").stat().st_uid == os.getuid()


def test_workers_get_our_cpus_and_a_killed_client_leaves_no_container(engine, launcher):
    allowed = os.sched_getaffinity(0)
    os.sched_setaffinity(0, {max(allowed)})
    try:
        supervisor = Supervisor(launcher)
    finally:
        os.sched_setaffinity(0, allowed)
    with closing(supervisor):
        supervisor.send(1, "end")
        supervisor.receive(1, 60)
        assert len(running(engine)) == 1
        assert os.sched_getaffinity(max(supervisor.pids)) == {max(allowed)}
        supervisor._process.kill()
        wait_until(lambda: not engine.call("ps", "--quiet", "--filter=label=fairstep").stdout, "it to stop", 30)
    assert running(engine) == []


def test_a_gpu_without_nvidias_toolkit_names_the_cause(engine):
    if shutil.which("nvidia-ctk"):
        pytest.skip("this host has the toolkit")
    with pytest.raises(FairstepError, match="NVIDIA Container Toolkit"):
        runtime_for(locked("cpu-openblas"), engine.name, gpu=True)


@pytest.mark.parametrize("folder", ["/usr/lib64", "/usr/lib/x86_64-linux-gnu", "/usr/lib/wsl/drivers/nv"])
def test_the_driver_is_found_where_nvidias_toolkit_mounts_it(engine, folder, write, monkeypatch):
    """Its hook chooses by the image's distribution, and CDI keeps the host's path."""
    mount = f"--mount=type=bind,source={write('driver', '')},destination={folder}/libcuda.so.1"
    monkeypatch.setitem(engines._GPU_FLAGS, engine.name, (mount,))
    assert engine.launcher(Software(name="base", digest=""), gpu=True).driver_folder == folder


def test_an_image_that_is_absent_or_has_no_python_is_refused(engine):
    absent = Software.of("mine", OwnImage.by_digest(f"sha256:{'0' * 64}"))
    with pytest.raises(FairstepError, match="has no image sha256:000"):
        engine.launcher(absent)
    with pytest.raises(InputError, match="no Python"):
        adapted(engine.launcher(Software(name="base", digest="")))


def test_the_dockerfile_builds_through_either_client(engine, monkeypatch):
    monkeypatch.setattr(engines, "_tag", lambda _: "localhost/fairstep:test")
    try:
        assert replace(engine, flags=())._working() == engine
        assert engine.has_image(Software(name="base", digest=""))
    finally:
        engine.call("rmi", "localhost/fairstep:test")


def test_an_engine_on_another_machine_is_refused(engine, monkeypatch):
    monkeypatch.setattr(engines, "_BOOT", engines._BOOT.with_name("uuid"))  # It differs at every reading.
    with pytest.raises(FairstepError, match="on another machine"):
        Engine.find(engine.name)
