"""Paths, sweeps, rooflines and the microbenchmarks' tables, from made-up runs to the report."""

import csv
import json
import re

import pytest
from made_up import Side, audited, census, probe, write_run
from studies import kernel, write_cases, write_microbench

from fairstep.records.model import GpuReading
from fairstep.report.outputs.html import render_html
from fairstep.report.outputs.microbench import microbench_files
from fairstep.report.outputs.summary_json import summary_json

pytestmark = pytest.mark.long


def text_of(results):
    return " ".join(re.sub(r"<style>.*?</style>|<[^>]+>", " ", render_html(results), flags=re.DOTALL).split())


def finding(results, rule):
    return next(f.judgement for f in reversed(results.findings) if f.rule == rule)


def sweep(**more):
    return [
        ("toy", {"context": x, "width": 64}, [Side("cpu", x / 4), Side("gpu", 16, declared={"device": "cuda"}, **more)])
        for x in (16, 32, 128)
    ]


def test_a_crossover_is_in_the_answer_and_the_summary(tmp_path):
    results = write_cases(tmp_path, sweep())
    (row,) = json.loads(summary_json(results))["crossovers"]
    assert row["parameter"] == "context"
    assert row["params"] == {"width": 64}
    assert row["faster_above"] == "laptop/gpu"
    assert row["at"]["low"] < 64 < row["at"]["high"] < 66
    assert re.search(r"toy \(width=64\) by context gpu overtakes cpu where context passes 6[34]", text_of(results))


def test_unfair_comparisons_give_no_crossover(tmp_path):
    results = write_cases(tmp_path, sweep(loss=lambda step: 9.0))
    assert {claim.verdict for claim in results.claims} == {"unfair"}
    assert json.loads(summary_json(results))["crossovers"] == []


def compiled(**fields):
    return Side("compiled", 5, declared={"mode": "compile"}, **{"first_ms": 30_500} | fields)


@pytest.mark.parametrize("order", [1, -1])
def test_compilation_is_start_up_and_gives_a_break_even_step(tmp_path, order):
    results = audited(write_run(tmp_path, *[Side("eager", 10), compiled()][::order], drift=0))
    even = json.loads(summary_json(results))["comparisons"][0]["break_even_step"]
    assert even["low"] < 6001 == pytest.approx(even["value"], rel=0.01)
    assert "compiled takes 30 s longer to start than eager, and has made up for that by step 6,0" in text_of(results)


@pytest.mark.parametrize(
    ("fields", "outcome", "words"),
    [
        ({}, "pass", "400 of its 400"),
        ({"eager_share": 0.04}, "pass", "384 of its 400"),
        ({"eager_share": 0.3}, "warn", "only 280"),
        ({"eager_share": 1, "closed": {"fallback": "It could not be captured."}}, "fail", "could not be captured"),
        ({"closed": {"graph_breaks": 3}}, "warn", "3 graph breaks"),
    ],
)
def test_an_arm_must_have_run_the_way_that_it_is_called(tmp_path, fields, outcome, words):
    results = audited(write_run(tmp_path, Side("eager"), compiled(**fields)))
    assert finding(results, "path-taken").outcome == outcome
    assert words in finding(results, "path-taken").evidence
    assert (results.claims[0].break_even is None) == (outcome == "fail")


@pytest.mark.parametrize(("dtype", "outcome"), [("bf16", "pass"), ("fp16", "fail"), ("fp32", "fail")])
def test_only_a_declared_dtype_excuses_its_rounding(tmp_path, dtype, outcome):
    rough = Side("b", declared={"dtype": dtype}, loss=lambda step: 1.01 * Side("a").loss(step))
    assert finding(audited(write_run(tmp_path, Side("a"), rough)), "loss-parity").outcome == outcome


@pytest.mark.parametrize(
    ("counted", "bound"),
    [
        ({"products_s": 0.007}, "arithmetic"),
        ({"others_s": 0.007}, "memory"),
        ({"launches_s": 0.007}, "launches"),
        ({"products_s": 0.0014, "others_s": 0.0001}, "launches"),
        ({"others_s": 0.02, "operations": 20_000}, "launches"),
    ],
)
def test_utilisation_and_what_bounds_a_step(tmp_path, counted, bound):
    slow_library = probe(gflops=20)
    sides = Side("a", census=census(**counted), probe=slow_library), Side("b", 20, threads=1, census=census())
    results = audited(write_run(tmp_path, *sides, drift=0))
    first, second = json.loads(summary_json(results))["rooflines"]
    assert first["gflops"]["value"] == pytest.approx(50, rel=0.01)
    assert first["ceiling_gflops"] == 200
    assert [row["utilisation"]["value"] for row in (first, second)] == pytest.approx([0.25, 0.25], rel=0.01)
    assert first["bound"] == bound
    assert sum(first["shares"].values()) == pytest.approx(1)
    limit = {"arithmetic": "arithmetic", "memory": "memory traffic", "launches": "overhead"}[bound]
    assert f"The limit is {limit}:" in text_of(results)


def test_a_census_of_a_short_batch_is_scaled_to_the_mean_step(tmp_path):
    (roofline,) = audited(write_run(tmp_path, Side("a", census=census(items=8)))).rooflines.values()
    assert roofline.flops == 4 * 5e8


def test_a_slow_loader_bounds_the_step(tmp_path):
    (roofline,) = audited(write_run(tmp_path, Side("a", census=census(), data_ms=5))).rooflines.values()
    assert roofline.bound == "data"


@pytest.mark.parametrize(("step_ms", "share"), [(6, 0), (8, 0.25), (10, 0.4)])
def test_on_a_gpu_only_the_data_time_that_its_work_cannot_hide_counts(tmp_path, step_ms, share):
    """Made one after the other, the data takes 4 ms and the rest 6."""
    side = Side("a", step_ms, census=census(), data_ms=4, declared={"device": "cuda"})
    (roofline,) = audited(write_run(tmp_path, side, drift=0)).rooflines.values()
    assert roofline.shares["data"] == pytest.approx(share, abs=0.01)


@pytest.mark.parametrize(
    ("reading", "outcome"),
    [
        ({"reasons": ["power cap"]}, "pass"),
        ({"reasons": ["thermal slowdown"]}, "fail"),
        ({"other_processes": 1}, "warn"),
        ({"mig": True}, "warn"),
        ({"reasons": None, "error": "GPU is lost"}, "unknown"),
    ],
)
def test_a_throttled_shared_or_lost_gpu_is_named(tmp_path, reading, outcome):
    gpu = [GpuReading(**{"t_s": 0, "reasons": [], "other_processes": 0} | reading)]
    results = audited(write_run(tmp_path, Side("a", declared={"device": "cuda"}, gpu=gpu)))
    assert finding(results, "gpu-state").outcome == outcome


@pytest.fixture
def microbench(tmp_path):
    return write_microbench(tmp_path)


def test_the_microbenchmarks_are_exported_in_the_studys_layout(microbench):
    files = microbench_files(microbench)
    own = ["matmul.csv", "bandwidth.csv", "train_step.csv", "hardware.json", "matmul.png", "bandwidth.png"]
    across = ["matmul.png", "bandwidth.png", "train_step.png", "launch.png"]
    folder = "data/made-up-gpu_laptop"
    assert set(files) == {
        "summary.csv",
        "summary.md",
        *(f"{folder}/{n}" for n in own),
        *(f"figures/{n}" for n in across),
    }
    (row,) = csv.DictReader(files["summary.csv"].decode().splitlines())
    wanted = {"fp16 burst TFLOP/s": 8, "fp16 model-shape TFLOP/s": 3, "fp32 TFLOP/s": 1, "Copy GB/s": 200}
    wanted |= {"Launch µs": 8, "Step ms": 500, "Tokens/s": 16_384}
    assert {key: float(row[key]) for key in wanted} == pytest.approx(wanted, rel=0.05)
    assert row["GPU"] == "Made-up GPU"
    assert row["Power W (step)"] == ""
    assert 1 < float(row["Noise %"]) < 5
    lines = files[f"{folder}/bandwidth.csv"].decode().splitlines()
    assert lines[0].startswith("op,size_mb,median_ms,p10_ms,p90_ms,gbs,")
    assert [row["in_cache"] for row in csv.DictReader(lines)] == ["True", "True", "False"]


def test_a_buffer_in_cache_is_marked_and_never_the_headline(microbench):
    text = text_of(microbench)
    assert re.search(r"bandwidth cuda-fp32 reaches (19|20)\d GB/s", text)
    assert text.count("fits in cache") == 1
    assert text.count("partly in cache") == 1


def test_other_suites_export_nothing(tmp_path):
    assert microbench_files(write_cases(tmp_path, [("launch", {}, [kernel(8, 1000, "operations")])])) == {}
