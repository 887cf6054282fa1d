"""Real Snakemake, real images, real steps. Nothing here depends on how fast the machine is."""

import json
import os
import shutil
import subprocess
import sys
from itertools import pairwise
from pathlib import Path

import psutil
import pytest
from conftest import ROOT, SUPPORT
from locked_python import locked
from made_up import audited
from pypdf import PdfReader
from workflows import failures, fairstep_run, snakemake, summary_of, without_snakemake

from fairstep.files import tree_digests
from fairstep.measure import trial

pytestmark = pytest.mark.real

TINY = """\
budget: 1s
workloads:
  - {name: microgpt, params: {width: 16, layers: 1, context: 8}}
  - {name: mine, file: "toys.py:broken"}
projections: [{workload: microgpt, items: 1M, evaluations: 10, checkpoints: 2}]
"""


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    path = tmp_path_factory.mktemp("é a,b:c")
    shutil.copy(SUPPORT / "toys.py", path)
    return path


@pytest.fixture(scope="module")
def tiny(folder, containers):
    (folder / "tiny.yaml").write_text(TINY)
    done = snakemake(folder / "tiny.yaml", folder / "tiny")
    assert done.returncode == 0, done.stderr
    return folder / "tiny"


def test_the_main_job_reports_real_steps_from_both_images(tiny):
    summary = summary_of(tiny)
    rows = [(m["run"], m["arm"], m["status"], m["runtime"], m["blas"], m["trials"]) for m in summary["measurements"]]
    assert rows[:3] == [
        ("laptop/tiny", "mkl", "ok", "apptainer", "MKL", 3),
        ("laptop/tiny", "openblas", "ok", "apptainer", "OpenBLAS", 3),
        ("laptop/tiny", "cuda", "skipped", None, None, 0),
    ]
    assert [f["outcome"] for f in summary["findings"] if f["rule"] == "loss-parity"] == ["pass"]
    assert [c["differs"] for c in summary["comparisons"]] == [["env"]]
    assert set(summary["measurements"][0]["step_shares"]) == {"data", "forward", "backward", "optimizer", "other"}
    assert summary["measurements"][0]["peak_memory_bytes"] > 50e6
    assert list(summary["projections"][1]["parts_s"]) == ["startup", "steps", "evaluation", "checkpoint"]
    assert "OpenBLAS" in (tiny / "report.html").read_text()
    assert len(PdfReader(tiny / "report.pdf").pages) > 1


def test_a_workload_that_raises_fails_its_own_case_and_keeps_its_traceback(tiny):
    mine = [m for m in summary_of(tiny)["measurements"] if m["workload"] == "mine"]
    assert [m["status"] for m in mine] == ["failed", "failed", "skipped"]
    assert "this workload cannot be built" in mine[0]["reason"]
    attempt = json.loads((tiny / "laptop/tiny" / mine[0]["attempt"] / "attempt.json").read_text())
    assert 'File "./toys.py", line' in attempt["arms"][0]["traceback"]
    assert failures(summary_of(tiny))["completed", "mkl"].startswith("It crashed at toys.py:")
    assert "in broken" in (tiny / "report.html").read_text()


def test_arms_take_turns_and_never_overlap(tiny):
    trials = [trial for trial in audited(tiny).runs[0].cases[0].trials if trial.round > 0]
    blocks = sorted(
        (block.t_s, sum(block.step_ns) / 1e9, block.phase, trial.opened.arm)
        for trial in trials
        for block in trial.blocks
    )
    assert all(start + length <= following[0] + 1e-5 for (start, length, *_), following in pairwise(blocks))
    turns = [arm for *_, phase, arm in blocks if phase == "timed"]
    assert all(set(pair) == {"mkl", "openblas"} for pair in zip(turns[::2], turns[1::2], strict=True))


def test_a_run_holds_its_locks_and_source_but_no_private_path(tiny, folder):
    run = tiny / "laptop/tiny"
    assert len(list(run.glob("locks/*.json"))) == 2
    assert list(run.glob("cases/*/*/source/toys.py"))
    for path in filter(Path.is_file, run.rglob("*")):
        text = path.read_text()
        assert not [private for private in (folder, f"{Path.home()}/", ROOT) if str(private) in text], path


def test_only_what_changed_is_measured_again_and_nothing_is_lost(tiny, folder):
    out = shutil.copytree(tiny, folder / "copy")
    cases = out / "laptop/tiny/cases"
    before = tree_digests(cases)
    assert snakemake(folder / "tiny.yaml", out).returncode == 0
    assert tree_digests(cases) == before

    changed = TINY.replace('"toys.py:broken"', "'toys.py:careless', arms: [openblas]")
    (folder / "width.txt").write_text("16")
    for suite, measured in ((changed, "ok"), (TINY, "failed")):
        (folder / "tiny.yaml").write_text(suite)
        assert snakemake(folder / "tiny.yaml", out).returncode == 0
        after = tree_digests(cases)
        assert before.items() <= after.items()
        assert {name.split("-")[0] for name in after.keys() - before.keys()} == {"mine"}
        assert len(list(cases.glob("*/attempt-*"))) == 3
        summary = summary_of(out)
        assert summary["measurements"][3]["status"] == measured
        assert len(summary["unused_attempts"]) == 1
    assert any('"width.txt"' in path.read_text() for path in cases.glob("mine-*/*/reads.json"))


@pytest.mark.one_core
def test_a_bad_suite_exits_2_through_snakemake_too(folder):
    (folder / "bad.yaml").write_text("workloads: [microgtp]")
    done = snakemake(folder / "bad.yaml", folder / "bad")
    assert done.returncode == 2
    assert "bad.yaml:1: workloads[0].name: unknown workload 'microgtp'. Did you mean 'microgpt'?" in done.stderr
    assert "Traceback" not in done.stderr


@pytest.mark.slow
def test_real_faults_are_named_and_their_speedups_withheld(folder, probes):
    suite = f"""\
runtime: native
budget: 1s
workloads: [{{name: toy, file: toys.py, params: {{dropout: 0.2}}}}]
arms:
  - {{name: sound, env: cpu-openblas}}
  - {{name: netlib, env: "{ROOT}/examples/two-traps/netlib/environment.yaml"}}
  - {{name: slowing, env: cpu-openblas, vars: {{TOY_QUIRK: slow-down}}}}
  - {{name: crowded, env: cpu-openblas, vars: {{OMP_NUM_THREADS: {os.cpu_count() + 1}}}}}
  - {{name: dies, env: cpu-openblas, vars: {{TOY_QUIRK: die}}}}
"""
    summary = without_snakemake(folder / "faults", suite, probes)
    found = failures(summary)
    assert "netlib" in found["blas-scaling", "netlib"]
    assert "slower" in found["steady-state", "slowing"]
    assert {("too-many-threads", "crowded"), ("completed", "dies")} <= found.keys()
    assert [arm for rule, arm in found if rule == "loss-parity"] == []
    assert [c["verdict"] for c in summary["comparisons"]] == ["unfair"] * 3
    assert "without a container" in (folder / "faults/report.html").read_text()


IDENTICAL = """\
budget: 1s
workloads: [{name: toy, file: toys.py}]
arms: [{name: a, env: cpu-openblas}, {name: b, env: cpu-openblas}]
"""


@pytest.mark.skipif(not hasattr(os, "sched_setaffinity"), reason="needs Linux")
@pytest.mark.slow
def test_a_busy_loop_is_named_and_the_same_command_measures_further(folder):
    hog = subprocess.Popen([sys.executable, "-c", "while True: pass"])
    try:
        os.sched_setaffinity(hog.pid, {min(os.sched_getaffinity(0))})
        name = psutil.Process(hog.pid).name()
        printed = fairstep_run(folder, "identical", IDENTICAL, "--host", "007").stdout
    finally:
        hog.kill()
        hog.wait()
    summary = summary_of(folder / "identical")
    assert f"'{name}' (process {hog.pid})" in failures(summary)["busy-host", None]
    assert (summary["comparisons"][0]["verdict"], summary["gate"]["outcome"]) == ("inconclusive", "undecided")
    assert "too busy to tell" in printed

    assert "This adds to" in fairstep_run(folder, "identical", IDENTICAL, "--host", "007", "--dry-run").stderr
    assert len(list(folder.glob("identical/007/identical/cases/*/attempt-*"))) == 1
    fairstep_run(folder, "identical", IDENTICAL, "--host", "007")
    summary = summary_of(folder / "identical")
    assert [len(m["attempts"]) for m in summary["measurements"]] == [2, 2]
    assert [(c["baseline"], c["differs"]) for c in summary["comparisons"]] == [("007/a", [])]


@pytest.mark.one_core
def test_arms_that_fit_only_one_at_a_time_run_as_whole_trials(folder, probes, monkeypatch):
    def room_bytes():
        """Of a machine with 1 GB to spare."""
        sizes = (child.memory_info().rss for child in psutil.Process().children(recursive=True))
        return 10**9 - 600 * 10**6 * sum(size > 600 * 10**6 for size in sizes)

    monkeypatch.setattr(trial, "room_bytes", room_bytes)
    suite = """
    budget: 1s
    workloads: [{name: large, file: toys.py:large, params: {megabytes: 600}}]
    arms: [{name: a, env: cpu-openblas}, {name: b, env: cpu-openblas}]
    """
    summary = without_snakemake(folder / "large", suite, probes, runtime="native")
    assert [(c["design"], c["losses"]) for c in summary["comparisons"]] == [("whole-trials", "same")]
    trials = sorted((t for m in audited(folder / "large").measurements for t in m.logged), key=lambda t: t.opened.t_s)
    assert "".join(one.opened.arm for one in trials) in ("abbabaab", "baababba")
    assert all(one.blocks_of().t_s[-1] < after.opened.t_s for one, after in pairwise(trials))


@pytest.mark.one_core
def test_the_native_adder_passes_parity_and_every_arms_weights_are_evaluated_alike(folder, containers, probes):
    suite = """
    budget: 1s
    workloads: [{name: adder, params: {batch: 40}, train_steps: 60}]
    arms: [{name: eager, env: mine.sif}, {name: native, env: mine.sif, mode: native}]
    """
    (folder / "native").mkdir()
    (folder / "native/mine.sif").symlink_to(
        containers._built(locked("cpu-openblas").lock)
    )  # As an image of the user's.
    summary = without_snakemake(folder / "native", suite, probes, trace=True)
    eager, native = summary["measurements"]
    assert [f["outcome"] for f in summary["findings"] if f["rule"] in ("loss-parity", "path-taken")] == ["pass"] * 2
    assert list(native["paths"]) == ["native"]
    assert "-fopenmp" in native["build"]["flags"]
    assert native["metrics"]["training_loss"]["value"] == pytest.approx(
        eager["metrics"]["training_loss"]["value"], 1e-4
    )
    assert native["metrics"]["exact_match"] == {"value": 0, "low": None, "high": None}
    assert [row["arm"] for row in summary["rooflines"]] == ["eager", "native"]
    assert "skips the 66 of 396 attention scores" in (folder / "native/report.html").read_text()
    attempt = next((folder / "native").glob("laptop/suite/cases/*/attempt-001"))
    assert (attempt / "source/native/adder_passes.hpp").is_file()
    (trace,) = attempt.glob("traces/*.json")
    assert "aten::embedding" in {event.get("name") for event in json.loads(trace.read_text())["traceEvents"]}


@pytest.mark.one_core
def test_a_compiled_arm_runs_compiled_from_snakemake_to_the_summary(folder, containers):
    (folder / "compiled.yaml").write_text("""
    budget: 1s
    workloads: [{name: mine, file: "toys.py:plain"}]
    arms: [{name: compiled, env: cpu-openblas, mode: compile, threads: 1}]
    """)
    done = snakemake(folder / "compiled.yaml", folder / "compiled")
    assert done.returncode == 0, done.stderr
    summary = summary_of(folder / "compiled")
    (compiled,) = summary["measurements"]
    assert compiled["status"] == "ok", compiled["reason"]
    assert list(compiled["paths"]) == ["compile"]
    assert [f["outcome"] for f in summary["findings"] if f["rule"] == "path-taken"] == ["pass"]


@pytest.mark.slow
def test_a_compiled_arm_starts_cold_and_one_that_only_claims_to_compile_is_unfair(folder, containers, probes):
    suite = """
    budget: 1s
    workloads: [{name: mine, file: "toys.py:plain"}]
    arms:
      - {name: eager}
      - {name: compiled, mode: compile}
      - {name: pretends, mode: compile, vars: {TORCHDYNAMO_DISABLE: "1"}}
    compare: [{baseline: eager, candidate: compiled}, {baseline: eager, candidate: pretends}]
    """
    summary = without_snakemake(folder / "modes", suite, probes)
    assert [list(m["paths"]) for m in summary["measurements"]] == [["eager"], ["compile"], ["eager"]]
    assert ("path-taken", "pretends") in failures(summary)
    assert [f["outcome"] for f in summary["findings"] if f["rule"] == "loss-parity"] == ["pass", "pass"]
    compiled = audited(folder / "modes").measurements[1]
    assert compiled.logged[0].opened.t_s < compiled.check.opened.t_s  # Nothing had filled the cache.


@pytest.mark.one_core
def test_kernels_run_without_a_container_and_a_size_that_does_not_fit_is_skipped(folder, probes):
    suite = """
    budget: 1s
    workloads: [{name: bandwidth, params: {mib: [1, 100000000]}}]
    arms: [{name: cpu, env: cpu-openblas, train_steps: 5}]
    """
    small, huge = without_snakemake(folder / "microbench", suite, probes, "microbench", runtime="native")[
        "measurements"
    ]
    assert small["status"] == "ok"
    assert small["runtime"] == "native"
    assert small["unit"] == "bytes"
    assert huge["status"] == "skipped"
    assert huge["reason"] == "It does not fit in the machine's free memory."
    warnings = [f["evidence"] for f in summary_of(folder / "microbench")["findings"] if f["outcome"] == "warn"]
    assert any("It was skipped" in evidence and "allocate" in evidence for evidence in warnings)
    assert any("not the memory's bandwidth" in evidence for evidence in warnings)
    assert len(list((folder / "microbench/microbench").glob("data/*_laptop/bandwidth.csv"))) == 1
