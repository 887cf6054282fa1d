"""Another host over a real sshd on loopback, and its run beside this one's."""

import io
import json
import os
import shutil
import subprocess
from pathlib import Path

import psutil
import pytest
from conftest import BIN, SUPPORT
from services.processes import free_port, wait_until
from workflows import fairstep_run, summary_of

from fairstep.errors import FairstepError
from fairstep.paths import cache
from fairstep.remote import mirror, scripts
from fairstep.remote.client import _store
from fairstep.remote.wire import Wire

SUITE = """
budget: 1s
workloads:
  - {name: nothing, file: toys.py, arms: [cuda]}
  - name: mine
    file: travelling.py
    prepare: travelling.py:fetch
    params: {rows: "OUTSIDE", batch: 4}
    files: [data/, made/]
arms: [{name: cpu, env: cpu-openblas}, cuda]
hosts:
  lab: {ssh: lab, ssh_config: "CONFIG", price_per_hour: 2}
projections: [{workload: mine, items: 1B}]
"""


@pytest.fixture(scope="module")
def two_hosts(lab, containers, tmp_path_factory):
    """The connection is cut once while the second case is being measured. Then the laptop runs the same suite."""
    folder, outside = tmp_path_factory.mktemp("it's é $HOME"), tmp_path_factory.mktemp("outside") / "rows.txt"
    for name in ("toys.py", "travelling.py"):
        shutil.copy(SUPPORT / name, folder)
    outside.write_text("rows")
    (folder / "data").mkdir()
    (folder / "data/link.txt").symlink_to(outside)
    (folder / "private.txt").write_text("not to be sent")
    suite = SUITE.replace("OUTSIDE", str(outside)).replace("CONFIG", str(lab[0] / "ssh_config"))
    (folder / "out.yaml").write_text(suite)
    before = set(cache("visits").glob("*"))
    command = [BIN / "fairstep", "run", "--suite=out.yaml", "--out=out", "--host=lab"]
    with subprocess.Popen(command, cwd=folder, stderr=subprocess.PIPE, text=True) as run:

        def is_measuring():
            assert run.poll() is None, run.stderr.read()
            remote_runs = set(cache("visits").glob("*")) - before
            return any(any(remote_run.glob("run/cases/mine-*/*/trials/*")) for remote_run in remote_runs)

        wait_until(is_measuring, "the second case")
        copied = [path.parts[-3].split("-")[0] for path in folder.glob("out/lab/out/cases/*/*/attempt.json")]
        for session in lab[1].children():
            session.kill()
        said = run.stderr.read()
    assert run.returncode == 0, said
    fairstep_run(folder, "out", suite)
    (remote_run,) = set(cache("visits").glob("*")) - before
    yield {"folder": folder, "suite": suite, "said": said, "copied": copied, "remote_run": remote_run}
    shutil.rmtree(remote_run)


@pytest.mark.real
@pytest.mark.one_core
@pytest.mark.xdist_group("remote-runs")
class TestOverSsh:
    def test_a_dropped_connection_loses_no_finished_case_and_keeps_the_broken_one(self, two_hosts):
        assert two_hosts["copied"] == ["nothing"]
        assert "The connection to lab was lost" in two_hosts["said"]
        cases = two_hosts["folder"] / "out/lab/out/cases"
        attempts = [(path.parent.name[:4], (path / "attempt.json").exists()) for path in sorted(cases.glob("*/*"))]
        assert attempts == [("mine", False), ("mine", True), ("noth", True)]
        assert not list(two_hosts["remote_run"].glob("run/cases/*/*"))

    def test_two_hosts_give_one_report_with_an_unpaired_interval_parity_and_cost(self, two_hosts):
        summary = summary_of(two_hosts["folder"] / "out")
        (comparison,) = summary["comparisons"]
        assert comparison["baseline"] == "lab/cpu"
        assert comparison["candidate"] == "laptop/cpu"
        assert comparison["differs"] == ["host"]
        assert comparison["speedup"]["high"] / comparison["speedup"]["low"] > 1.5  # Drift is allowed for.
        rules = [(f["rule"], f["outcome"]) for f in summary["findings"] if f["rule"] in ("loss-parity", "intact-logs")]
        assert sorted(rules) == [("intact-logs", "pass")] * 4 + [("loss-parity", "pass")]
        lab, laptop = summary["projections"]
        assert lab["cost"]["value"] == pytest.approx(lab["seconds"]["value"] / 1800)
        assert laptop["cost"] is None
        assert "measured separately" in (two_hosts["folder"] / "out/report.html").read_text()

    def test_only_what_the_suite_lists_is_sent_and_no_path_of_either_host_comes_back(self, two_hosts):
        sent = {path.name for path in (two_hosts["remote_run"] / "files").rglob("*") if path.is_file()}
        assert sent == {"toys.py", "travelling.py", "link.txt", "rows.txt", "batch.txt"}
        for path in filter(Path.is_file, (two_hosts["folder"] / "out/lab").rglob("*")):
            assert not [
                p for p in (two_hosts["folder"], cache(), two_hosts["remote_run"].name) if str(p) in path.read_text()
            ]

    def test_prepare_runs_once_on_each_host_and_has_the_network(self, two_hosts):
        started = (two_hosts["folder"] / "private.txt").stat().st_mtime
        calls = [p.read_text() for p in cache("prepared").glob("*/.cache/hub/calls.txt") if p.stat().st_mtime > started]
        assert calls == [f"{len(psutil.net_if_stats())}\n"] * 2

    def test_a_repeat_does_not_even_connect(self, two_hosts, lab):
        logins = (lab[0] / "sshd.log").read_text().count("Accepted")
        done = fairstep_run(two_hosts["folder"], "out", two_hosts["suite"], "--host=lab")
        assert "Everything in the suite file is already measured" in done.stderr
        assert (lab[0] / "sshd.log").read_text().count("Accepted") == logins

    def test_a_host_that_cannot_be_reached_is_named_at_once(self, write, tmp_path):
        write(
            "s.yaml", f"workloads: [adder]\nhosts: {{lab: {{ssh: '127.0.0.1:{free_port()}', ssh_config: /dev/null}}}}"
        )
        command = [BIN / "fairstep", "run", "--suite=s.yaml", "--host=lab"]
        done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
        assert done.returncode == 1
        assert "Traceback" not in done.stderr
        assert "cannot be reached" in done.stderr
        assert "Connection refused" in done.stderr


def test_files_cross_the_wire_whole_and_a_cut_line_is_noticed(write, tmp_path):
    files = {"a b/é\n.bin": write("one", os.urandom(3 << 20)), "empty": write("two", b"")}
    files["empty"].chmod(0o755)
    Wire(io.BytesIO(), line := io.BytesIO()).send({"op": "x"}, files)
    assert Wire(io.BytesIO(line.getvalue()), io.BytesIO()).receive(tmp_path / "in") == {"op": "x"}
    assert all((tmp_path / "in" / name).read_bytes() == path.read_bytes() for name, path in files.items())
    assert os.access(tmp_path / "in/empty", os.X_OK)
    for length in (0, 5, 100, len(line.getvalue()) - 1):
        with pytest.raises(ConnectionError):
            Wire(io.BytesIO(line.getvalue()[:length]), io.BytesIO()).receive(tmp_path / "cut")


@pytest.mark.parametrize("name", ["../out", "a/../../out", "OUT", ""])
def test_no_name_from_the_other_host_leads_out_of_its_folder(tmp_path, name):
    header = {"name": name.replace("OUT", str(tmp_path / "out")), "size": 0, "executable": False}
    with pytest.raises(FairstepError, match="refused"):
        Wire(io.BytesIO(f'{{"files": 1}}\n{json.dumps(header)}\n'.encode()), io.BytesIO()).receive(tmp_path / "in")
    assert not (tmp_path / "out").exists()


def test_an_attempt_that_arrives_twice_is_stored_once(write, tmp_path):
    for number, text in enumerate(["first", "first", "second"]):
        _store(write(f"{number}/attempt.json", text).parent, tmp_path / "case")
    assert [path.read_text() for path in sorted(tmp_path.glob("case/*/*"))] == ["first", "second"]


def test_the_mirror_asks_for_what_differs_and_forgets_what_was_deleted(write, tmp_path):
    same = mirror.data_digest(write("data/same", "1"))
    write("data/changed", "2")
    deleted, prepared = write("data/deep/deleted", ""), write("prepared", "")
    digests = dict.fromkeys(["data/same", "data/changed", "data/new"], same)
    assert mirror.outdated(tmp_path, digests, ["data"]) == ["data/changed", "data/new"]
    assert not deleted.exists()
    assert prepared.exists()


def test_the_mirror_drops_a_file_that_is_no_longer_sent(write, tmp_path):
    module = write("files/helper.py", "")
    mirror.outdated(tmp_path / "files", {"helper.py": mirror.data_digest(module)}, [])
    assert module.exists()
    mirror.outdated(tmp_path / "files", {}, [])
    assert not module.exists()


def test_half_a_bundle_is_never_used_and_a_folders_name_stays_text(write, tmp_path):
    def run(script, given=b""):
        return subprocess.run(script, shell=True, input=given, capture_output=True, env=os.environ | {"HOME": tmp_path})

    write("source/file", os.urandom(1 << 16))
    archive = subprocess.run(["tar", "-czf", "-", "-C", tmp_path / "source", "."], capture_output=True).stdout
    folder = "~/it's $(touch planted) é"
    assert run(scripts.unpack(folder, "one"), archive[:9000]).returncode == scripts.FAILED
    assert run(scripts.unpack(folder, "two"), archive).returncode == 0
    assert run(scripts.describe_host(folder, ["one", "two"])).stdout.split()[3:] == [b"two"]
    assert [path.name for path in (tmp_path / folder[2:] / "bundles").iterdir()] == ["two"]


@pytest.mark.real
@pytest.mark.slow
def test_the_rate_that_tuning_chose_is_the_one_that_is_measured_there(lab, tmp_path):
    shutil.copy(SUPPORT / "scripts/learner.py", tmp_path)
    suite = f"""
budget: 1s
workloads:
  - name: line
    script: python learner.py 300 {{lr}}
    target: {{below: 1, max_steps: 200, seeds: 1, tuning_seeds: 1}}
arms: [{{name: sgd, env: cpu-openblas, grid: {{params: {{lr: [0, 0.02]}}}}}}]
hosts: {{lab: {{ssh: lab, ssh_config: "{lab[0] / "ssh_config"}"}}}}
"""
    fairstep_run(tmp_path, "out", suite, "--host=lab")
    summary = summary_of(tmp_path / "out")
    assert [m["status"] for m in summary["measurements"]] == ["skipped", "ok"]
    assert [(row["host"], row["arm"], row["reached"]) for row in summary["targets"]] == [("lab", "sgd lr=0.02", 1)]


@pytest.mark.real
@pytest.mark.slow
def test_the_settings_that_a_search_chose_there_are_the_ones_that_are_timed(lab, tmp_path):
    shutil.copy(SUPPORT / "scripts/tunable.py", tmp_path)
    suite = f"""
budget: 40s
workloads: [{{name: cnn, script: "python tunable.py {{sleep}}"}}]
arms: [{{name: best, env: cpu-openblas, allocator: tcmalloc, tune: {{params: {{sleep: [0.02, 0.002]}}}}}}]
hosts: {{lab: {{ssh: lab, ssh_config: "{lab[0] / "ssh_config"}"}}}}
"""
    fairstep_run(tmp_path, "out", suite, "--host=lab")
    scripts = [m["script"] for m in summary_of(tmp_path / "out")["measurements"] if m["status"] == "ok"]
    assert scripts == ["python tunable.py 0.02", "python tunable.py 0.002"]
