import json
import random
import re
import statistics
import subprocess

import pytest
from conftest import BIN, ROOT
from hypothesis import given
from hypothesis import strategies as st
from made_up import Side, audited, write_run

from fairstep.errors import InputError
from fairstep.imports import formats
from fairstep.imports.flags import Flags
from fairstep.imports.importing import import_files, read_file
from fairstep.paths import PACKAGE
from fairstep.report.outputs.html import render_html
from fairstep.report.outputs.summary_json import summary_json

PUBLIC = ROOT.parent / "shared/data/results"
CLEAN = "step,step_ms,tokens\n1,1041.5,4096\n2,1040.25,4096\n3,1042.75,4096\n"


@pytest.fixture
def imported(tmp_path):
    def results(*files, unit=None):
        return audited(import_files(files, tmp_path / "out", unit))

    return results


@pytest.fixture
def public():
    if not PUBLIC.is_dir():
        pytest.skip("the public result files are not beside this checkout")
    return PUBLIC


def outcomes(results):
    return {finding.rule: finding.judgement.outcome for finding in results.findings}


@pytest.mark.long
@pytest.mark.parametrize(
    ("name", "count", "processes", "mean_s", "median_s", "left_out"),
    [
        ("hf-trainer/trainer_state.json", 1, 1, 9.52629, 9.52629, 0),
        ("hf-trainer/train_results.json", 1, 1, 1 / 0.105, 1 / 0.105, 0),
        ("hyperfine/one.json", 214, 214, 0.0133172, 0.0132513, 0),
        ("hyperfine/two.json", 27, 27, 0.107534, 0.106525, 0),
        ("modded-nanogpt/2024-11-08_CastBf16.txt", 3231, 1, 0.144681, 0.143, 11),
        ("modded-nanogpt/2025-02-01_RuleTweak.txt", 1759, 1, 0.101603, 0.102, 11),
        ("nanogpt/shakespeare_char_m4.log", 45, 1, 2.31845, 2.15561, 6),
        ("nanogpt/shakespeare_char_rmsnorm_m4.log", 45, 1, 2.50985, 2.48162, 6),
        ("pyperf/telco.json", 120, 40, 0.0225307, 0.0225036, 44),
        ("pyperf/mult_list_py36.json", 60, 20, 2.127e-06, 2.1132e-06, 30),
        ("pyperf/mult_list_py38.json", 60, 20, 2.12839e-06, 2.12205e-06, 30),
        ("snakemake/test.benchmark_shell.txt", 2, 2, 10.00435, 10.00435, 0),
        ("snakemake/test.benchmark_run.txt", 1, 1, 1.0338, 1.0338, 0),
    ],
)
def test_public_files_give_their_known_answers(public, imported, name, count, processes, mean_s, median_s, left_out):
    results = imported(public / name)
    row = json.loads(summary_json(results))["measurements"][0]
    source = row["imported"]
    assert source["times"] == count
    assert row["trials"] == processes
    assert source["warmups"] + source["evaluations"] == left_out
    assert row["step_ms"]["value"] == pytest.approx(1e3 * mean_s, rel=1e-5)
    assert row["median_step_ms"] == pytest.approx(1e3 * median_s, rel=1e-5)
    assert (row["step_ms"]["low"] is None) == (processes < 3)
    assert row["threads"] is None
    assert row["parameters"] is None
    assert row["startup_s"] is None
    assert row["device"] is None
    assert outcomes(results)["imported-log"] == "unknown"
    assert source["file"] in render_html(results)


def test_public_files_say_what_else_they_know(public, imported):
    with pytest.raises(InputError, match="holds no timings: its values are bytes"):
        imported(public / "pyperf/track_memory.json")
    drifting = imported(public / "nanogpt/shakespeare_char_rmsnorm_m4.log")
    assert outcomes(drifting)["steady-state"] == "warn"
    assert drifting.measurements[0].timing.items_per_step == 16384
    assert imported(public / "hf-trainer/trainer_state.json").measurements[0].timing.items_per_s.value == pytest.approx(
        1.68
    )
    assert (
        read_file(public / "modded-nanogpt/2024-11-08_CastBf16.txt")[0].origin.hardware == "8 × NVIDIA H100 80GB HBM3"
    )
    assert len(imported(*sorted(public.glob("hf-trainer/*.json"))).measurements) == 1
    (sleeps,) = imported(public / "hyperfine/two.json").claims
    assert sleeps.comparison.speedup.value == pytest.approx(0.107534 / 0.208514, rel=1e-5)
    both = imported(*sorted(public.glob("pyperf/mult_list*")))
    speedups = [claim.comparison.speedup.value for claim in both.claims]
    assert speedups == pytest.approx([2.127 / 2.12839, 3.70437 / 3.18287, 4.61327 / 4.17253], rel=1e-5)


def test_the_steps_of_one_process_give_no_interval(write, imported):
    draw = random.Random(0)

    def log(name, step_ms, runs):
        rows = [f"{run},{draw.gauss(step_ms, 0.1):.3f}" for run in range(runs) for _ in range(500)]
        return write(name, "\n".join(["run,step_ms", *rows]))

    alone = imported(log("a.csv", 10, 1), log("b.csv", 5, 1))
    assert alone.claims[0].verdict == "inconclusive"
    assert alone.claims[0].comparison.speedup.low is None
    assert outcomes(alone)["independent-trials"] == "warn"
    assert "too few measurements to say how much of that is chance" in render_html(alone)
    (claim,) = imported(log("a.csv", 10, 5), log("b.csv", 5, 5)).claims
    assert claim.verdict == "faster"
    assert claim.comparison.paired is False


@pytest.mark.parametrize(
    "text", ["epoch,epoch_time_s\n1,60\n2,61", "run,seconds\n1,60\n2,61", "runtime_s\n60", "epoch,time_s\n1,60\n2,61"]
)
def test_a_table_of_whole_jobs_is_not_taken_for_steps(write, imported, text):
    assert outcomes(imported(write("jobs.csv", text)))["step-times"] == "warn"


@pytest.mark.real
@pytest.mark.one_core
def test_a_real_snakemake_benchmark_is_not_taken_for_a_step(write, tmp_path, imported):
    write("Snakefile", 'rule train:\n    output: touch("done")\n    benchmark: "train.tsv"\n    shell: "sleep 0.1"\n')
    subprocess.run([BIN / "snakemake", "--cores=1"], cwd=tmp_path, check=True, capture_output=True)
    results = imported(tmp_path / "train.tsv")
    assert outcomes(results)["step-times"] == "warn"
    assert "A job of train takes" in render_html(results)


@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        b"\xef\xbb\xbf" + CLEAN.replace("\n", "\r\n").encode(),
        CLEAN.encode("utf-16"),
        CLEAN.upper(),
        f"```csv\n{CLEAN}```\n",
        CLEAN.replace(",", ";").replace(".", ","),
        CLEAN.replace(",", "\t"),
        "Step times, run 3,,\n,,\n" + CLEAN.replace("\n2", "\n,,\n\n2"),
        "Step;Step time (ms);Tokens\n1;1.041,5;4096\n2;1.040,25;4096\n3;1.042,75;4096\n",
        'step,time,tokens\n1,"1,041.5 ms",4096\n2,1.04025 s,4096\n3,1042.75ms,4096\n',
        "step,elapsed_s,tokens\n0,7,4096\n1,8.0415,4096\n3,10.122,4096\n4,11.16475,4096\n",
        "phase,ms,tokens\nwarm-up,9000,4096\ntrain,1041.5,4096\neval,50,4096\ntrain,1040.25,4096\ntrain,1042.75,4096",
        CLEAN + ",3124.5,12288\n",
        CLEAN + "Total,3124.5,12288\nAverage,1041.5,4096\n",
        "Wall time,Step,tokens\n1700000007,0,4096\n1700000008.0415,1,4096\n1700000010.122,3,4096\n"
        "1700000011.16475,4,4096\n",
        "epoch,step,ms,tokens\n1,1,1041.5,4096\n1,2,1040.25,4096\n2,1,1042.75,4096\n",
        "data_ms,stepTimeMs,tokens/s,tokens\n1,9000,1,4096\n1,1041.5,1,4096\n1,1040.25,1,4096\n1,1042.75,1,4096\n",
    ],
)
def test_a_table_as_people_save_it_gives_the_clean_ones_result(write, text):
    ((process,),) = [found.processes for found in read_file(write("steps.csv", text))]
    assert process.seconds == pytest.approx([1.0415, 1.04025, 1.04275])
    assert process.items == [4096] * 3


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("step,time\n1,5\n", "has no unit.*--unit"),
        ('step,ms\n1,"1,041"\n', "could have a decimal comma"),
        ("ms;tokens\n5;4.096\n", "'4.096' under 'tokens' could have a decimal point"),
        ("ms,tokens\n5,8\n5,\n", "line 3: its count of items is missing"),
        ('ms\n1.5\n"1,2,3"\n', "line 3: '1,2,3' under 'ms' is not a number"),
        ("step,ms\n1,5\n#DIV/0!,5\n", "line 3: '#DIV/0!' under 'step' is not a number"),
        ("1,2 min\n2,3 min\n3,3 min\n", "needs a heading"),
        ("ms,loss,loss\n5,1,2\n", "two columns are headed 'loss'"),
        ("step,ms\n1,1041,5\n", "line 2 has more cells"),
        ("step,ms\n1,5\n2,fast\n", "line 3: 'fast' under 'ms' is not a number"),
        ("step,ms\n1,5\n2,-1\n", "line 3: a step cannot take"),
        ("cpu_ms,gpu_ms\n1,2\n", "'cpu_ms' and 'gpu_ms' could each be"),
        ("time_s\n1\n2\n3\n4\n5\n6\n7\n", "only ever rises"),
        ("batch,ms\n1,5\n2,5\n3,5\n4,5\n", "'batch' is taken for the items.*name it `step`"),
        ("gpu,step,ms\nA,1,5\nA,2,5\nB,1,9\nB,2,9\n", "line 4: the steps begin again.*`arm`"),
        ("time_s\n" + "".join(f"{500 + n}\n" for n in range(12)), "only ever rises"),
        ("s\th:m:s\n0.00\t0:00:00\n", "too short for Snakemake to time"),
        ("step,loss\n1,5\n", "no timings were found"),
        ("\n", "it is empty"),
        ("step,timestamp\n1,01/02/2025 10:00:02\n", "line 2: .* nor a date written as 2025-01-31"),
        ('{"train_runtime": "5"}', "bad value for `train_runtime`"),
        ('{\n"train_runtime": 5,\n}', "not JSON: trailing comma at line 3"),
        ('{"log_history": [{"loss": 1}]}', "holds no timings"),
        ('{"results": [{"command": "x", "times": [1], "exit_codes": [1]}]}', "failed in 1 of its runs"),
        ('{"results": [{"command": "x"}]}', "looks like hyperfine"),
        ('{"results": [{"command": "x", "times": [1', "cut short"),
    ],
)
def test_what_is_unclear_is_refused_with_its_cause_and_nothing_is_written(write, tmp_path, text, message):
    with pytest.raises(InputError, match=rf"bad.txt: .*{message}"):
        import_files([write("good.csv", CLEAN), write("bad.txt", text)], tmp_path / "out")
    assert not (tmp_path / "out").exists()


@given(st.lists(st.floats(0.5, 0.59), min_size=1, max_size=30), st.sampled_from([(",", "."), (";", ","), ("\t", ",")]))
def test_any_steady_times_come_back_whole(tmp_path_factory, times, marks):
    rows = [marks[0].join([str(step), repr(time).replace(".", marks[1])]) for step, time in enumerate(times)]
    (file := tmp_path_factory.mktemp("csv") / "t.csv").write_text("\n".join([f"step{marks[0]}seconds", *rows]))
    assert statistics.fmean(read_file(file)[0].processes[0].seconds) == pytest.approx(statistics.fmean(times))


@pytest.mark.long
def test_an_import_joins_measured_runs_and_its_file_is_sealed(write, tmp_path, fairstep):
    write_run(tmp_path / "out", Side("a"), Side("b"))
    for _ in range(2):
        status, printed, _ = fairstep(
            "import", write("<b>.csv", "time\n5\n6\n"), "--unit=ms", "--out", tmp_path / "out"
        )
    assert status == 0
    assert "<b> on an unknown machine" in printed
    assert "b on 2-core Made-up" in printed
    assert "&lt;b&gt; on an unknown machine" in (tmp_path / "out/report.html").read_text()
    (steps,) = tmp_path.glob("out/imported/*/cases/*/*/steps.jsonl")
    steps.write_text(steps.read_text().replace("0.005", "0.004"))
    status, printed, _ = fairstep("audit", tmp_path / "out")
    assert status == 1
    assert "steps.jsonl has changed" in printed


def test_files_of_one_training_are_not_compared_with_each_other(write, imported):
    totals = {"train_runtime": 50.0, "train_steps_per_second": 2.001, "train_loss": 1.5}
    state = json.dumps({"global_step": 100, "log_history": [totals]})
    other = write("other/trainer_state.json", state.replace("50.0", "40.0"))
    own = [write("train_results.json", json.dumps(totals)), *(write(f"{d}/trainer_state.json", state) for d in "ab")]
    (claim,) = imported(*own, other).claims
    assert claim.comparison.baseline.arm.name == "a trainer_state"
    assert claim.comparison.speedup.value == 1.25
    assert "same training: train_results, b trainer_state" in claim.comparison.baseline.origin.note


@pytest.mark.parametrize(
    ("text", "remedy"),
    [
        ("s\th:m:s\n1.5\t0:00:01\n", "benchmark: repeat("),
        ('{"results": [{"command": "x", "times": [1]}]}', "--runs"),
        ('{"benchmarks": [{"runs": [{"values": [1]}]}]}', "--processes"),
        (CLEAN, "`run` column"),
    ],
)
def test_the_remedy_for_one_process_fits_the_format(write, imported, text, remedy):
    (finding,) = [f for f in imported(write("log", text)).findings if f.rule == "independent-trials"]
    assert remedy in finding.judgement.remedy


@pytest.mark.parametrize(
    ("text", "seconds", "items"),
    [
        ("time,tokens\n2 min,3e9", 120, 3e9),
        ('time,tokens\n1.5h,"3,029,577,143"', 5400, 3029577143),
        ("time;tokens\n2,5 s;3.029.577.143", 2.5, 3029577143),
        ("time,tokens\n2 Min,3B", 120, 3e9),
        ("ms,tokens\n5,4.096k", 0.005, 4096),
        ('ms,tokens\n5,"4,096"', 0.005, 4096),
        ("ms;tokens\n5,5;4.096", 0.0055, 4096),
        ("ms;tokens;loss\n1.250;8;4,5", 1.25, 8),
        ("step,time,tokens\n,(ms),(count)\n1,5,8", 0.005, 8),
        ("step;time;tokens\n-;;\n1;2 min;8\n2;2 min;8", 120, 8),
        ("arm,ms,tokens\nmkl,5,8\nMKL,5,8", 0.005, 8),
    ],
)
def test_numbers_and_labels_are_read_as_they_were_meant(write, text, seconds, items):
    ((process,),) = [found.processes for found in read_file(write("steps.csv", text))]
    assert process.seconds[0] == pytest.approx(seconds)
    assert process.items[0] == pytest.approx(items)


def test_nanoseconds_are_not_taken_for_unix_times(write):
    (found,) = read_file(write("steps.csv", "time\n2000000000\n2100000000\n"), Flags(unit="ns"))
    assert found.processes[0].seconds == pytest.approx([2, 2.1])


def test_a_new_format_is_one_file_and_comes_before_the_tables_of_no_known_writer(write, tmp_path, monkeypatch):
    known = (PACKAGE / "imports/formats/table.py").read_text()
    write("imports/formats/zebra.py", re.sub(r"ORDER.*", "", known).replace('"CSV"', '"Zebra"'))
    monkeypatch.setattr(formats, "__path__", [*formats.__path__, str(tmp_path / "imports/formats")])
    (found,) = read_file(write("steps.csv", CLEAN))
    assert found.origin.format == "Zebra"
