"""What is judged of a host scales with it, and what it cannot show is unknown. No figure here was measured."""

import itertools
from collections import namedtuple

import psutil
import pytest
from made_up import Side, audited, write_run
from simulated_hosts import GPU, Machine, Worker, host_of
from workflows import without_snakemake

from fairstep import observations
from fairstep.doctor import live
from fairstep.hosts.facts import host_facts
from fairstep.hosts.telemetry import Telemetry
from fairstep.records import model
from fairstep.records.model import GpuReading
from fairstep.records.trial import Trial
from fairstep.report.outputs.html import page_html
from fairstep.report.outputs.summary_md import summary_markdown
from fairstep.report.page import build_page
from fairstep.stats.busy.load import Load

MAC = host_of(12, system="Darwin", machine="arm64", can_bind=False, default_threads=8, efficiency_cores=4)


def outcome(results, rule):
    return [finding.judgement.outcome for finding in results.findings if finding.rule == rule][-1]


@pytest.fixture
def busy_host(tmp_path, monkeypatch):
    """Its outcome, given what others use of each CPU and of which programs that is."""

    def judged(host, others, programs=None, device="cpu"):
        bound = range(host.default_threads) if host.can_bind and device == "cpu" else []
        opened = model.Opened
        monkeypatch.setattr(model, "Opened", lambda **given: opened(**given | {"cpus": list(bound) or None}))
        busy = [1.0 if cpu in bound else share for cpu, share in enumerate(others)]
        named = {"others_s": {name: share / 2 for name, share in (programs or {}).items()}}
        sample = {"busy_s": [share / 2 for share in busy], "own_s": (sum(busy) - sum(others)) / 2} | named
        usual = model.Sample
        monkeypatch.setattr(model, "Sample", lambda **given: usual(**given | sample))
        ready = {"device": {"name": GPU.name, "memory_bytes": 1, "cache_bytes": 1}} if device != "cpu" else {}
        side = Side("a", threads=host.default_threads, declared={"device": device}, ready=ready)
        write_run(tmp_path, side, facts=host)
        monkeypatch.undo()
        return outcome(audited(tmp_path), "busy-host")

    return judged


@pytest.mark.parametrize("cores", [2, 10, 64, 128, 384])
def test_the_background_of_every_core_does_not_add_up_to_a_busy_host(busy_host, cores):
    assert busy_host(host_of(cores), [0.0035] * cores, {"systemd": 0.02}) == "pass"


@pytest.mark.parametrize(("cores", "programs"), [(2, {}), (64, {}), (128, {}), (384, {"hog": 1})])
def test_one_busy_core_fails_a_host_of_any_size(busy_host, cores, programs):
    assert busy_host(host_of(cores), [1] + [0.0035] * (cores - 1), programs) == "fail"


@pytest.mark.parametrize(("busy", "expected"), [(0, "pass"), (2, "warn"), (20, "fail")])
def test_arms_on_a_gpu_do_not_need_all_of_a_large_host(busy_host, busy, expected):
    assert busy_host(host_of(64, gpu=True), [1] * busy + [0.0035] * (64 - busy), device="cuda") == expected


@pytest.mark.parametrize(("others", "expected"), [([0.0625] * 4 + [0] * 8, "pass"), ([0] * 11 + [1], "fail")])
def test_a_macs_chores_on_its_efficiency_cores_are_no_disturbance(busy_host, others, expected):
    assert busy_host(MAC, others, {"mds": sum(others)}) == expected


def test_one_program_within_a_large_hosts_allowance_is_still_named(busy_host):
    assert busy_host(host_of(128), [0.45] + [0] * 127, {"indexer": 0.45}) == "warn"


def test_a_neighbour_on_the_rest_of_a_node_does_not_fail_a_gpus_arms(busy_host):
    part = host_of(8, gpu=True, logical_cpus=64, physical_cores=64)
    assert busy_host(part, [0] * 62 + [1, 1], {"theirs": 2}, device="cuda") == "warn"


def test_what_an_unbound_gpu_arm_uses_elsewhere_hides_no_load_on_the_bound_cores():
    ready = {"wall_s": 0, "import_s": 0, "build_s": 0, "parameters": 1, "unit": "", "epoch_items": 1, "optimizer": ""}
    trials = [
        Trial(
            model.Opened(arm="", round=1, t_s=0, cpus=cpus, started_alone=True), ready=model.Ready(**ready, device=on)
        )
        for cpus, on in (([0, 1], None), (None, observations.Device(name="", memory_bytes=1, cache_bytes=1)))
    ]
    counts = {"busy_s": [0.9, 0.5, 0.5, 0], "own_s": 1.5, "steal_s": None, "others_s": {}, "memory_available_bytes": 1}
    assert Load.of(host_of(4), trials).taken_s(model.Sample(round=1, t_s=0, span_s=1, **counts)) == pytest.approx(0.39)


def test_under_wsl_an_idle_linux_is_no_pass(busy_host):
    assert busy_host(host_of(4, kernel="6.6.87.2-microsoft-standard-WSL2"), [0] * 4) == "unknown"


@pytest.fixture
def sample_of(write, tmp_path, monkeypatch):
    """Real telemetry of one second, between two states of /proc/stat. Each has a CPU's (busy, idle) ticks."""

    def sampled(*states):
        def show(ticks):
            rows = [f"cpu{cpu} {busy} 0 0 {idle} 0 0 0 0 0 0\n" for cpu, (busy, idle) in ticks.items()]
            write("stat", "".join(["cpu  0 0 0 0 0 0 0 0 0 0\n", *rows]))

        monkeypatch.setattr(psutil, "PROCFS_PATH", str(tmp_path))
        monkeypatch.setattr(psutil, "process_iter", lambda _: [])
        monkeypatch.setattr(psutil, "virtual_memory", lambda: namedtuple("Memory", "available")(1))
        show(states[0])
        telemetry = Telemetry(1, itertools.count().__next__)
        show(states[1])
        return telemetry.sample()

    return sampled


def test_cpus_keep_their_numbers_beside_one_that_is_offline(sample_of):
    sample = sample_of({0: (1, 1), 2: (1, 1), 3: (1, 1)}, {0: (1, 101), 2: (1, 101), 3: (101, 1)})
    assert sample.busy_s == [0, 0, 0, 1]


def test_counters_that_never_move_are_unknown(sample_of, tmp_path, monkeypatch):
    sample = sample_of(*[{0: (0, 0), 1: (0, 0)}] * 2)
    assert sample.busy_s == []
    assert sample.steal_s is None
    assert live.load(sample, host_of(2)).outcome == "unknown"
    monkeypatch.setattr(model, "Sample", lambda **_: sample)
    write_run(tmp_path, Side("a", usage={"page_faults": None}), facts=host_of(2, virtual=True))
    results = audited(tmp_path)
    assert [outcome(results, rule) for rule in ("busy-host", "steal-and-swap", "page-faults")] == ["unknown"] * 3


def test_gvisors_zeros_in_an_earlier_log_are_unknown_too(busy_host):
    assert busy_host(host_of(16, kernel="4.4.0"), [1] * 16) == "unknown"


def test_a_heavy_program_is_seen_even_there(busy_host):
    assert busy_host(host_of(16, kernel="4.4.0"), [1] * 16, {"hog": 1}) == "fail"


@pytest.mark.parametrize(
    ("flag", "flagged", "clock_mhz", "expected"),
    [
        ("hardware slowdown", 2, 1700, "pass"),
        ("hardware slowdown", 2, 800, "fail"),
        ("power brake", 2, 1700, "fail"),
        ("thermal slowdown", 20, 1400, "warn"),
        ("thermal slowdown", 19, 1400, "warn"),
        ("thermal slowdown", 20, 700, "fail"),
    ],
)
def test_a_gpus_flag_counts_where_its_clock_bears_it_out(tmp_path, flag, flagged, clock_mhz, expected):
    states = [([flag], clock_mhz)] * flagged + [([], 1700)] * (20 - flagged)
    readings = [GpuReading(t_s=0, reasons=why, clock_mhz=mhz, other_processes=0) for why, mhz in states]
    write_run(tmp_path, Side("a", declared={"device": "cuda"}, gpu=readings), facts=host_of(2, gpu=True))
    assert outcome(audited(tmp_path), "gpu-state") == expected


@pytest.mark.parametrize(
    ("seen", "expected"),
    [
        ({"waits": {"item": 1}}, "pass"),
        ({"waits": {"item": 2}}, "warn"),
        ({"waits": {"item": 1}, "scaler_waits": 0}, "warn"),
    ],
)
def test_the_loss_scalers_wait_is_not_blamed_on_the_workload(tmp_path, seen, expected):
    write_run(tmp_path, Side("a", declared={"device": "cuda", "dtype": "fp16"}, seen=seen | {"scales_loss": True}))
    assert outcome(audited(tmp_path), "device-waits") == expected


@pytest.fixture
def suite(write):
    return write("s.yaml", "budget: 65s\ngpu_budget: auto\nfewer_threads: true\nworkloads: [adder]")


@pytest.mark.long
@pytest.mark.parametrize("cores", [2, 10, 128])
def test_the_default_suite_gets_its_verdicts_on_a_host_of_any_size(tmp_path, cores):
    results = Machine(host_of(cores, gpu=True)).measure("quick", tmp_path)
    assert {claim.verdict for claim in results.claims} <= {"same", "faster", "slower"}
    assert [finding.rule for finding in results.findings if finding.failed] == []
    assert {f.judgement.outcome for f in results.findings if f.rule == "busy-host"} == {"pass"}
    # Beside a GPU, the default still gives a useful interval.
    assert min(log.attempt.method.rounds for log in results.runs[0].cases) >= 6
    assert max(claim.comparison.speedup.error for claim in results.claims) < 0.05


@pytest.mark.long
def test_on_many_cores_the_report_says_which_count_won(tmp_path, suite):
    page = build_page(Machine(host_of(128, gpu=True)).measure(suite, tmp_path))
    assert "mkl-4-threads on 128-core Made-up is the fastest of the 7 variants" in summary_markdown(page)
    assert "mkl with 1, 4, 16, 64 and 128 threads. It did best with 4" in page_html(page, tmp_path)


@pytest.mark.long
def test_a_hog_still_spoils_a_large_simulated_host(tmp_path, suite):
    results = Machine(host_of(128, gpu=True), hog=0.9).measure(suite, tmp_path)
    assert {claim.verdict for claim in results.claims} == {"inconclusive"}
    assert outcome(results, "busy-host") == "fail"


def test_a_large_model_is_not_timed_on_threads_that_cannot_win(tmp_path, suite):
    results = Machine(host_of(32), lambda _, threads: 8 / threads).measure(suite, tmp_path)
    skipped = [m.arm.name for m in results.measurements if m.arm.added_for and not m.ok]
    assert skipped[:2] == ["mkl-1-thread", "mkl-4-threads"]
    assert not any(trial.opened.arm == "mkl-1-thread" for trial in results.runs[0].cases[0].trials)


@pytest.mark.long
def test_added_arms_never_take_the_memory_that_the_suites_own_need(tmp_path, suite, monkeypatch):
    monkeypatch.setattr(Worker, "_memory", lambda _: {"peak_bytes": 2**30}, raising=False)
    monkeypatch.setattr("fairstep.measure.designs.sizing.room_bytes", lambda: 3 * 2**30)
    results = Machine(host_of(10)).measure(suite, tmp_path)
    assert [m.arm.name for m in results.measurements if m.ok] == ["mkl", "openblas", "mkl-4-threads"]


@pytest.mark.parametrize(("cores", "counts"), [(2, []), (4, [1]), (10, [1, 4]), (128, [1, 4, 16, 64])])
def test_the_added_arms_follow_the_cores_and_auto_keeps_them_all(tmp_path, suite, cores, counts):
    (planned,) = Machine(host := host_of(cores)).plan(suite, tmp_path).cases.values()
    assert [host.threads_for(arm) for arm in planned.running] == [cores, cores, *counts]


def test_a_suite_that_gives_its_budget_and_no_more_is_measured_as_it_says(tmp_path, write):
    (planned,) = (
        Machine(host_of(64, gpu=True)).plan(write("s.yaml", "budget: 30s\nworkloads: [adder]"), tmp_path).cases.values()
    )
    assert planned.case.budget_s == 30
    assert [arm.name for arm in planned.running] == ["mkl", "openblas", "cuda"]


@pytest.mark.long
def test_gpu_check_finds_its_planted_fault_alone(tmp_path):
    results = Machine(host_of(16, gpu=True)).measure("gpu-check", tmp_path)
    assert [claim.comparison.candidate.arm.name for claim in results.claims if claim.verdict == "unfair"] == [
        "planted-fault"
    ]
    assert {(m.arm.dtype, m.arm.mode) for m in results.measurements if m.ok and m.arm.device == "cuda"} == {
        *((dtype, "eager") for dtype in ("fp32", "tf32", "bf16", "fp16")),
        *(("fp32", mode) for mode in ("compile", "graph")),
    }


@pytest.mark.real
@pytest.mark.slow
def test_real_workers_run_the_added_arms(tmp_path, probes, monkeypatch):
    """On a host that is said to have four cores, which cannot be bound."""
    host = host_facts().model_copy(update={"cores": [[0], [1], [2], [3]], "default_threads": 4, "can_bind": False})
    monkeypatch.setattr("fairstep.planning.planner.host_facts", lambda: host)
    suite = {"budget": 1, "fewer_threads": True, "runtime": "native", "workloads": [{"name": "toy", "file": "toys.py"}]}
    summary = without_snakemake(tmp_path, suite | {"arms": ["openblas"]}, probes)
    assert [(m["arm"], m["threads"], m["added_for"]) for m in summary["measurements"]] == [
        ("openblas", 4, None),
        ("openblas-1-thread", 1, "openblas"),
    ]
    (comparison,) = summary["comparisons"]
    assert comparison["asked"] is False
    assert comparison["losses"] == "same"
