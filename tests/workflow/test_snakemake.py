"""What Snakemake's users expect of a workflow, against the real one. The stored results are simulated."""

import re
import shutil
import subprocess
from collections import Counter
from pathlib import Path

import pytest
from conftest import BIN, SUPPORT
from simulated_hosts import Machine
from workflows import git, snakemake

from fairstep.environments.unusable import note_unusable
from fairstep.hosts import sensors
from fairstep.hosts.facts import host_facts
from fairstep.paths import PACKAGE, cache
from fairstep.planning.request import make_request
from fairstep.workflow.graph import Graph

pytestmark = pytest.mark.real

SWEEP = "budget: 1s\nworkloads: [{name: adder, params: {batch: [8, 16]}}]\narms: [mkl, openblas]"
OWN = """\
workloads: [{name: mine, file: model.py, files: [large.bin], prepare: "model.py:fetch"}]
arms: [openblas, {name: old, env: cpu-openblas, source: "git:HEAD"}]
hosts: {gcp-a100: {project: mine}}
"""
TOKEN = "correct-horse-7"


@pytest.fixture
def folder(tmp_path, monkeypatch):
    """It holds the suite, the results and a cache that does not exist yet."""
    monkeypatch.setenv("FAIRSTEP_CACHE", str(tmp_path / "cache"))
    (tmp_path / "s.yaml").write_text(SWEEP)
    return tmp_path


@pytest.fixture
def own_workload(folder):
    """Planning it takes a checkout, a remembered digest and this machine's seal, which a run keeps in the cache."""
    (folder / "s.yaml").write_text(OWN)
    (folder / "model.py").write_text('PASSWORD = "opensesame12"\n\ndef build(): pass\n\ndef fetch(): pass\n')
    for words in ("init -q", "add model.py", "commit -qm first"):
        git(folder, *words.split())
    (folder / "large.bin").write_bytes(bytes(2**24))
    return folder


def on_disk(folder):
    return {path: (path.lstat().st_mtime_ns, path.lstat().st_size) for path in folder.rglob("*")}


def look(folder, *flags):
    """What Snakemake printed, once it is known to have changed nothing."""
    before = on_disk(folder)
    done = snakemake(folder / "s.yaml", folder / "out", *flags)
    assert done.returncode == 0, done.stderr
    assert on_disk(folder) == before
    return done.stdout + done.stderr


def job_counts(said):
    return {rule: int(count) for rule, count in re.findall(r"^(\w+) +(\d+)$", said, re.MULTILINE)}


def measure(folder):
    """Leaves the markers of a finished invocation too. Returns its plan."""
    graph = Graph(make_request("laptop", {"suite": folder / "s.yaml", "out": folder / "out"}, again=False))
    Machine(host_facts()).measure(folder / "s.yaml", folder / "out")
    images = [image for key in graph.plan.probes for image in graph.before_probe(key)]
    installed = [re.sub(r"auto-\w+\.ready", "installed", image) for image in images]
    probes = [graph.probe.format(probe=key) for key in graph.plan.probes]
    for marker in map(Path, (*installed, *images, *probes, *graph.measured(None), graph.manifest)):
        marker.parent.mkdir(parents=True, exist_ok=True)
        marker.touch()
    return graph.plan


@pytest.mark.one_core
def test_the_graph_has_a_named_node_for_each_job(own_workload):
    labels = re.findall(r'label = "(.*?)"', look(own_workload, "--dag"))
    assert Counter(re.sub(r"-[0-9a-f]{12}", "", label.replace(r"\n", " ")) for label in labels) == {
        "environment software: cpu-openblas": 1,
        "image": 1,
        "prepare preparation: fetch": 1,
        "probe probe: cpu-openblas": 1,
        "case case: mine": 1,
        **dict.fromkeys(("manifest", "report", "pdf", "all"), 1),
    }


@pytest.mark.parametrize("flags", [["--again"], ["--profile", "gcp-a100"]])
@pytest.mark.one_core
def test_fairsteps_own_dry_run_makes_no_cache(own_workload, flags):
    before = on_disk(own_workload)
    command = [BIN / "fairstep", "run", "--suite", "s.yaml", "--dry-run", *flags]
    done = subprocess.run(command, cwd=own_workload, capture_output=True, text=True)
    assert "Measuring the following on " in done.stderr
    assert on_disk(own_workload) == before


@pytest.mark.one_core
def test_a_dry_run_counts_a_case_whose_logs_have_gone_and_keeps_its_marker(folder):
    plan = measure(folder)
    assert "case" not in job_counts(look(folder, "-n"))
    assert job_counts(look(folder, "-n", "--forcerun", "probe", "case"))["case"] == 2
    shutil.rmtree(plan.run / "cases" / next(iter(plan.cases)))
    assert job_counts(look(folder, "-n")) == {"case": 1, "manifest": 1, "report": 1, "pdf": 1, "all": 1, "total": 5}
    assert "in a good condition" in look(folder, "--lint")


@pytest.mark.one_core
def test_the_summary_has_the_cases_that_were_hindered_as_pending(folder):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(sensors.Sensors, "on_battery", lambda _: True)
        measure(folder)
    rows = [row for row in look(folder, "--summary").splitlines() if ".measured" in row]
    assert [row.endswith("update pending") for row in rows] == [True, True]


@pytest.mark.one_core
def test_a_dry_run_shows_that_an_environment_which_failed_is_tried_again(folder):
    plan = measure(folder)
    note_unusable(plan.software["cpu-onednn"], "The download broke.")
    assert job_counts(look(folder, "-n", "--forcerun", "probe", "case"))["environment"] == 1


@pytest.mark.slow
def test_every_job_logs_what_it_did_without_secrets_or_private_folders(tmp_path, monkeypatch):
    monkeypatch.setenv("MY_TOKEN", TOKEN)
    fetch = "\n\ndef fetch():\n    import os\n    assert os.path.exists('allowed'), os.environ['MY_TOKEN']\n"
    (tmp_path / "toys.py").write_text((SUPPORT / "toys.py").read_text() + fetch)
    (tmp_path / "s.yaml").write_text(
        "budget: 1s\nruntime: native\nsecrets: [MY_TOKEN]\narms: [openblas]\n"
        "workloads: [{name: mine, file: 'toys.py:broken', prepare: 'toys.py:fetch'}]"
    )

    def logs_after(status, *flags):
        done = snakemake(tmp_path / "s.yaml", tmp_path / "out", *flags)
        assert done.returncode == status, done.stderr
        logs = {log.stem.partition("-")[0]: log.read_text() for log in tmp_path.glob("out/.logs/laptop-s/*.log")}
        for private in (TOKEN, tmp_path, PACKAGE, cache()):
            assert str(private) not in "".join(logs.values())
        return logs

    failed = logs_after(1, "--forcerun", "environment")["prepare"]
    assert "Traceback" in failed
    assert "AssertionError: <secret 1>" in failed
    (tmp_path / "allowed").touch()
    logs = logs_after(0)
    for job, words in {
        "environment": "The packages of cpu-openblas are ready",
        "image": "with the runtime native",
        "prepare": "Running the `prepare` function of mine",
        "probe": "GFLOP/s",
        "case": "Measuring openblas into cases/mine-",
        "manifest": "the manifest of 1 case",
        "report": "Wrote report.html",
        "pdf": "Wrote report.pdf",
    }.items():
        assert words in logs[job]
        assert logs[job].endswith("Finished.\n")
