"""Each log gives its true step time, as it is or by the first command that its refusal prints."""

import json
import random
import shlex
from itertools import accumulate

import pytest
import writers
from conftest import ROOT
from hypothesis import given
from hypothesis import strategies as st
from made_up import audited
from tensorboardX.proto.event_pb2 import Event
from tensorboardX.record_writer import RecordWriter

from fairstep import cli, limits
from fairstep.imports.flags import Flags
from fairstep.imports.importing import read_file

LOGS = ROOT / "tests/imports/logs"


def commands(refusal):
    return [shlex.split(line)[1:] for line in refusal.splitlines() if line.startswith("  fairstep import ")]


def step_ms(measurements):
    return [m.timing.step_ms.value for m in measurements]


def table(heading, form, steps=range(1, 13)):
    return "\n".join([heading, *map(form, steps)])


@pytest.fixture
def attempt(fairstep, tmp_path, monkeypatch):
    """Runs the command, but for the report, which takes seconds."""
    monkeypatch.setattr(cli, "_report", lambda arguments: 0)
    return lambda *arguments: fairstep("import", *arguments, "--out", tmp_path / "out")


@pytest.fixture
def read(attempt, fairstep, tmp_path):
    """The measurements, and whether it took the refusal's command to get them."""

    def measurements(*arguments):
        status, printed, refusal = attempt(*arguments)
        if refusal:
            assert not (tmp_path / "out").exists()
            status, printed, _ = fairstep(*commands(refusal)[0])
        assert status == 0, refusal
        found = audited(tmp_path / "out").measurements
        assert " was read " in found[0].origin.note
        assert found[0].origin.note in printed
        return found, bool(refusal)

    return measurements


@pytest.mark.parametrize(
    ("name", "ms", "is_refused", "said"),
    [
        ("wandb_time_chart.csv", [100], False, "'step_ms' was read in milliseconds, as the time of one step"),
        ("global_step.csv", [100], False, "differences of 'global_step'"),
        ("mlflow_two_metrics.csv", [100], False, "'timestamp' was read in milliseconds since 1970"),
        ("one_row_per_rank.csv", [100], False, "Its ranks take each step together"),
        ("parts_and_total.csv", [100], False, "'total_ms' was read in milliseconds, as the time of one step"),
        ("steps_within_epochs.csv", [100], False, "'elapsed_s' was read in seconds, as a running total"),
        ("two_arms_interleaved.csv", [150, 50], True, "'step_ms'"),
        ("resumed_trainer_state.json", [2000], False, "resumed at step 600"),
        ("tensorboard_paused.csv", [2000], False, "A pause of 36,000 s before line 8 is left out"),
        ("tensorboard_resumed.csv", [2000], False, "begins again at line 8"),
        ("appended_runs.csv", [50], False, "their medians are 0.05 to 0.05 s"),
        ("speedrun_in_seconds.txt", [150], False, "'train_time' was read in seconds"),
        ("epochs_running_total.csv", [30_000], False, "the time of one epoch"),
        ("rl_progress.csv", [2000], False, "is an iteration"),
        ("sparse_columns.csv", [500], False, "'timing/total_ms'"),
        ("iso_timestamps.csv", [2000], False, "'timestamp' was read as dates"),
        ("elapsed_is_per_step.csv", [50], True, "'elapsed_time' was read in seconds, as the time of one step"),
        ("dt_console.log", [200], False, "'dt' was read in milliseconds"),
    ],
)
def test_a_log_that_was_once_misread_or_refused_gives_its_time(read, name, ms, is_refused, said):
    measurements, refused = read(LOGS / name)
    assert step_ms(measurements) == pytest.approx(ms, rel=1e-5)
    assert refused == is_refused
    assert said in measurements[0].origin.note


def test_times_that_a_rate_shows_to_be_of_one_step_need_only_their_unit(read):
    measurements, refused = read(LOGS / "elapsed_is_per_step.csv", "--unit", "s")
    assert not refused
    assert step_ms(measurements) == pytest.approx([50])


@pytest.mark.long
def test_the_rule_reaches_the_terminal_the_summary_and_the_report(fairstep, tmp_path):
    rule = "was read in seconds, as a running total"
    _, printed, _ = fairstep("import", LOGS / "epochs_running_total.csv", "--out", tmp_path)
    assert rule in printed
    assert "A whole epoch of epochs_running_total takes 30.0 s." in printed
    assert rule in json.loads((tmp_path / "summary.json").read_text())["measurements"][0]["imported"]["note"]
    assert rule in (tmp_path / "report.html").read_text()


@pytest.mark.parametrize(
    ("name", "flags", "cause"),
    [
        (
            "throughput.csv",
            [],
            "'tokens_sec' is a rate, which Fairstep does not convert to a time.\nIts columns are 'step', 'tokens_sec'",
        ),
        ("throughput.csv", ["--time", "tokens_sec", "--unit", "s"], "is a rate, which Fairstep does not convert"),
        ("wandb_loss_chart.csv", [], "no timings were found"),
        ("global_step.csv", ["--time", "elapsed"], "no column 'elapsed'. Did you mean 'elapsed_s'?"),
        ("dt_console.log", ["--pattern", "dt: (?P<time>"], "not a regular expression: missing )"),
        ("dt_console.log", ["--pattern", r"(\d+) .* (\d+)ms"], "has to mark the time"),
        ("dt_console.log", ["--pattern", r"took (\d+)"], "matches none of its lines"),
        ("dt_console.log", ["--pattern", r"(?P<time>loss)"], "line 1: 'loss' under 'time' is not a number"),
    ],
)
def test_what_holds_no_time_is_refused_with_no_command(attempt, name, flags, cause):
    status, _, refusal = attempt(LOGS / name, *flags)
    assert status == 2
    assert cause in refusal
    assert commands(refusal) == []


@pytest.mark.parametrize("name", writers.SAMPLES)
def test_a_known_writer_is_recognised_and_read_as_it_is(read, write, name):
    (measurement,), refused = read(write("log", writers.SAMPLES[name]))
    assert not refused
    assert measurement.origin.format == name.partition(":")[0]
    assert measurement.timing.step_ms.value == pytest.approx(250)


@pytest.mark.parametrize(
    ("text", "ms"),
    [
        (table("step,time", lambda n: f"{n},{n / 4}"), [250]),
        (table("step,time", lambda n: f"{n},250"), [250]),
        (table("step,t,loss", lambda n: f"{n},0.25,3"), [250]),
        (table("n_updates,elapsed_s", lambda n: f"{8 * n},{2 * n}"), [250]),
        (table("step,elapsed_s", lambda n: f"{100 * n},{25 + n % 2 - 0.5}"), [249.545]),
        (table("step,time_s,timestamp", lambda n: f"{100 * n},25,{1_700_000_000 + 25 * n}"), [250]),
        (table("epoch,step,time_s", lambda n: f"{n},{400 * n},100"), [250]),
        (table("epoch,batch,ms", lambda n: f"{n // 6},{n % 6},250"), [250]),
        (table("step,data_ms,compute_ms,elapsed_s", lambda n: f"{n},150,100,{n / 4}"), [250]),
        (table("step,rank,ms", lambda n: f"{n // 2},{8 << n % 2},{100 << n % 2}", range(12)), [100, 200]),
        (table("backend,ms", lambda n: f"{'ab'[n % 2]},{100 << n % 2}", range(12)), [100, 200]),
        ("batch_size,ms\n8,100\n8,100\n32,300\n32,300", [100, 300]),
        (table("tokens,elapsed_s", lambda n: f"{4096 * n},{n / 4}"), [250]),
        (table("", lambda n: "0.25"), [250]),
        (table("epoch,elapsed_s", lambda n: f"{n / 4},{5 * n}"), [20_000]),
        (table("", lambda n: f"{writers.date(4 * n)} Epoch {n // 3}, part {n % 3}", range(12)), [3000]),
        (table("backend,ms", lambda n: f"{'ab'[n % 2]},{100 + 5 * (n % 2)}", range(12)), [100, 105]),
        (
            table("", lambda n: f"{n}/9000 loss: 3.5 time: {n / 240:.1f}m it/s: 4", [1, 2, 3, *range(483, 4803, 480)]),
            [250],
        ),
        (table("", lambda n: f"Epoch: [{n // 4}][{n % 4 * 50}/200] Time {0.25 if n % 4 else 3}s", range(12)), [250]),
        ("Epoch 14: 100%|##| 352/352 [01:01<00:00,  5.72it/s]", [61_000]),
        ("threads,ms\n1,400\n2,200\n4,100", [400, 200, 100]),
        (table("-a'b $(c) ms,$HOME ms", lambda n: "250,9"), [250]),
        (table("", lambda n: f"Epoch 1 | Iter {10 * n} | loss 3.5 | data time 0.01 | iter time 0.25"), [250]),
        (table("", lambda n: f"{writers.date(10 * n)} INFO step {10 * n}: loss=3.5, 9 samples/s"), [250]),
        (table("", lambda n: f"| epoch 1 | {200 * n:5}/ 2983 batches | lr 20.00 | ms/batch 250.00 | loss 5.6"), [250]),
        (table("", lambda n: f"Epoch: [{n // 6}][{n % 6}/6]\tTime 0.250 (0.900)\tData 0.010 (0.020)"), [250]),
        (table("", lambda n: f" 10%|#  | {40 * n}/900 [{n // 6:02}:{n % 6}0<09:00, 4.00it/s]\r"), [250]),
        (table("", lambda n: f"step {100 * n}, loss 3.5, elapsed 0:{25 * n // 60:02}:{25 * n % 60:02}"), [250]),
        (table("", lambda n: f"Epoch {n}/12\n400/400 [=====] - 100s 250ms/step - loss: 3.5"), [250]),
    ],
)
def test_what_could_be_misread_is_refused_and_then_read_by_the_printed_command(read, write, text, ms):
    measurements, refused = read(write("a b's.log", text))
    assert refused
    assert step_ms(measurements) == pytest.approx(ms, rel=1e-5)


@pytest.mark.parametrize(
    "heading",
    ["step_ms", "Time taken (ms)", "ms/step", "train/step_time_ms", "resnet_ms", "time/ms", "total_ms", "dt [ms]"],
)
def test_a_sole_time_is_read_beside_rates_and_other_words(write, heading):
    others = "tokens_sec,it/s,img_per_s,lr_min,ms_ssim,second_moment,total_loss,time/fps"
    (found,) = read_file(write("t.csv", table(f"{others},{heading}", lambda n: "1,2,3,4,5,6,7,8,250")))
    assert found.processes[0].seconds == [0.25] * 12


def test_a_table_of_whole_trainings_is_offered_in_minutes(attempt, fairstep, write, tmp_path):
    refusal = attempt(write("results.csv", "model,accuracy,total_time\na,0.9,13.5\nb,0.8,19.5"))[2]
    (in_minutes,) = [command for command in commands(refusal) if "min" in command]
    fairstep(*in_minutes)
    measurements = audited(tmp_path / "out").measurements
    assert step_ms(measurements) == pytest.approx([810_000, 1_170_000])
    assert measurements[0].origin.timed == "job"


def test_a_row_one_step_after_another_does_not_weigh_as_much_as_a_hundred(read, write):
    rows = [(100 * n, 25 * n + (5 if n > 5 else 0)) for n in range(11)]
    rows.insert(6, (501, 130.25))
    measurements, _ = read(write("t.csv", table("step,elapsed_s", "{0[0]},{0[1]}".format, rows)))
    assert step_ms(measurements) == pytest.approx([255])


def test_a_column_with_no_heading_is_never_proposed_but_can_be_named_by_its_place(read, attempt, write):
    file = write("t.csv", table("", lambda n: f"{8 * n},3.5,{2 * n}"))
    assert commands(attempt(file)[2]) == []
    measurements, _ = read(file, "--time", "3", "--unit", "s", "--cumulative", "--step", "1")
    assert step_ms(measurements) == pytest.approx([250])


def test_a_known_writers_first_step_is_left_out_however_few_follow(write):
    text = table("", lambda n: f"step {n}: train loss 3.5 (took {500 / n} ms)", [1, 2])
    assert read_file(write("log", text))[0].processes[0].seconds == [0.25]


def test_a_batch_is_not_taken_for_the_items_of_an_epoch(write):
    (found,) = read_file(write("t.csv", table("epoch,batch_size,time_s", lambda n: f"{n},32,60")))
    assert found.origin.unit == "epochs"
    assert found.processes[0].items is None


@pytest.mark.parametrize(
    ("text", "seconds"),
    [
        ("seed,Time (HH:MM)\n0,01:30\n1,01:30\n2,01:30\n2,01:30", 5400),
        ("seed,time (mm:ss)\n0,01:30\n1,01:30", 90),
        ("model,total_time\na,0h:57m:32s.5", 3452.5),
    ],
)
def test_a_jobs_length_is_read_as_a_clock_shows_it(write, text, seconds):
    (found,) = read_file(write("t.csv", text))
    assert found.origin.timed == "job"
    assert found.processes[0].seconds == [seconds]


def test_a_total_of_something_else_is_not_proposed_as_a_time(attempt, write):
    assert commands(attempt(write("log", "The model:\n" + "total_blocks : 12\n" * 5))[2]) == []


def test_many_runs_that_lie_far_apart_are_not_averaged(write):
    text = table("step,ms", lambda n: f"{n % 5},{100 if n < 30 else 900}", range(60))
    assert [found.processes[0].seconds[0] for found in read_file(write("t.csv", text))] == [0.1] * 6 + [0.9] * 6


def test_the_time_of_training_is_taken_before_its_sum_with_that_of_validation(write):
    (found,) = read_file(write("t.csv", table("epoch,train_time_s,val_time_s,total_time_s", "{},60,5,65".format)))
    assert found.processes[0].seconds == [60] * 12


def test_ultralytics_is_known_by_its_own_columns_in_any_order(attempt, write):
    (found,) = read_file(write("a.csv", table("TRAIN/BOX_LOSS,TIME,EPOCH,Remarks", lambda n: f"3,{30 * n},{n},")))
    assert found.origin.format == "Ultralytics"
    assert found.processes[0].seconds == [30] * 11
    assert "'time' has no unit" in attempt(write("b.csv", table("epoch,time,train/loss", "{},30,3".format)))[2]


def test_runs_of_one_file_are_arms_if_they_differ_and_processes_only_if_the_clock_shows_it(read, write):
    ((appended,),) = [read_file(LOGS / "appended_runs.csv")]
    assert len(appended.processes) == 2
    (epochs,) = read_file(write("epochs.csv", table("step,ms", lambda n: f"{n % 4},250")))
    assert len(epochs.processes) == 1
    measurements, _ = read(write("two.csv", table("step,ms", lambda n: f"{n % 6},{100 << n // 6}", range(12))))
    assert [m.arm.name for m in measurements] == ["two, part 1", "two, part 2"]
    assert step_ms(measurements) == pytest.approx([100, 200])


@pytest.mark.long
@given(st.floats(0.05, 5), st.integers(1, 50), st.integers(0, 2**16))
def test_a_clock_of_whole_seconds_gives_the_mean_to_within_a_tick(tmp_path_factory, step_s, apart, seed):
    draw = random.Random(seed)
    rows = [(n * apart, int(n * apart * step_s)) for n in range(400) for _ in range(draw.randint(1, 3))]
    (file := tmp_path_factory.mktemp("csv") / "t.csv").write_text(table("step,elapsed_s", "{0[0]},{0[1]}".format, rows))
    seconds = read_file(file)[0].processes[0].seconds
    assert sum(seconds) / len(seconds) == pytest.approx(step_s, abs=1 / (apart * len(seconds)))


@given(st.integers(0, 18), st.integers(0, 9), st.integers(0, 2**16))
def test_a_trainer_is_charged_only_with_the_steps_since_it_resumed(tmp_path_factory, tens, unlogged, seed):
    draw, last = random.Random(seed), 1000 + unlogged
    losses = [1 + 3 / (1 + step / 50) + draw.gauss(0, 0.05) for step in range(last)]
    history = [{"step": end, "loss": round(sum(losses[end - 10 : end]) / 10, 4)} for end in range(10, last + 1, 10)]
    totals = {"step": last, "train_runtime": 2 * (last - 50 * tens), "train_loss": sum(losses[50 * tens :]) / last}
    (file := tmp_path_factory.mktemp("json") / "s.json").write_text(json.dumps({"log_history": [*history, totals]}))
    assert read_file(file)[0].processes[0].seconds == [2]


def test_an_event_file_gives_its_clock_or_a_named_scalar(read, attempt, tmp_path):
    writer = RecordWriter(str(file := tmp_path / "events.out.tfevents.1.host"))
    writer.write(Event(wall_time=writers.START, file_version="brain.Event:2").SerializeToString())
    for step in writers.STEPS:
        event = Event(wall_time=writers.START + step / 4, step=step)
        event.summary.value.add(tag="loss", simple_value=3.5)
        event.summary.value.add(tag="kernel").tensor.double_val.append(125)
        writer.write(event.SerializeToString())
    event = Event(wall_time=writers.START + 21, step=1)
    event.summary.value.add(tag="accuracy", simple_value=0.5)
    writer.write(event.SerializeToString())
    writer.close()
    assert step_ms(read(file)[0]) == pytest.approx([250])
    assert read_file(file, Flags(time="kernel", unit="ms"))[0].processes[0].seconds == [0.125] * 8
    whole = file.read_bytes()
    file.write_bytes(whole[:-9])
    assert read_file(file)[0].processes[0].seconds == pytest.approx([0.25] * 7)
    file.write_bytes(whole.replace(b"loss", b"lost", 1))
    assert "record 2 is damaged" in attempt(file)[2]


def test_a_pattern_takes_the_unit_after_its_group_and_no_rate(read, attempt, write):
    file = write("log", table("", lambda n: f"{n}: 250 ms, 4 it/s"))
    assert "is a rate, which Fairstep does not convert" in attempt(file, "--pattern", r", (\d+)", "--unit", "s")[2]
    assert step_ms(read(file, "--pattern", r": (\d+)")[0]) == pytest.approx([250])


def test_a_pattern_that_never_ends_is_given_up(attempt, write, monkeypatch):
    monkeypatch.setattr(limits, "IMPORT_PATTERN_SECONDS", 0.05)
    assert "line 1: --pattern is over the limit" in attempt(write("log", "a" * 60), "--pattern", "((?:a|aa)+)[bc]")[2]


def test_a_manifest_of_the_users_is_not_replaced(attempt, tmp_path):
    attempt(LOGS / "global_step.csv")
    (manifest,) = tmp_path.glob("out/imported/*/manifest.json")
    manifest.write_text("mine")
    assert "will not replace it" in attempt(LOGS / "global_step.csv")[2]
    assert manifest.read_text() == "mine"


@given(st.lists(st.tuples(st.integers(40, 100), st.floats(10, 25)), min_size=3, max_size=10))
def test_unevenly_spaced_rows_give_all_their_time_over_all_their_steps(tmp_path_factory, spans):
    spans = [(100, 25.0), *spans]
    steps, clock = ([0, *accumulate(column)] for column in zip(*spans, strict=True))
    rows = table("step,elapsed_s", "{0[0]},{0[1]}".format, zip(steps, clock, strict=True))
    (file := tmp_path_factory.mktemp("csv") / "t.csv").write_text(rows)
    seconds = read_file(file)[0].processes[0].seconds
    assert sum(seconds) / len(seconds) == pytest.approx(clock[-1] / steps[-1], rel=0.011)


def test_an_evaluation_at_the_end_of_a_short_span_is_shared_by_all_steps(read, write):
    steps = [1000 * n + more for n in range(8) for more in (0, 300, 600, 900)][:29]
    measurements, _ = read(write("t.csv", table("step,elapsed_s", lambda n: f"{n},{n / 5 + 50 * (n // 1000)}", steps)))
    assert step_ms(measurements) == pytest.approx([250])
    assert "unevenly spaced" in measurements[0].origin.note


@pytest.mark.parametrize(
    "text",
    [
        "Name,Run ID,Start Time,Duration,Status\nowl,1f,2025-03-02 10:00:00,1.5h,FINISHED\n"
        "bat,2f,2025-03-01 11:00:00,15ms,FAILED\nelk,3f,2025-03-01 10:00:00,2.5min,FINISHED",
        "NAME,STATE,CREATED,RUNTIME\nowl,Finished.,2025-03-02T10:00:00.000Z,5400\n"
        "bat,crashed,2025-03-01T11:00:00.000Z,3\nelk,finished,2025-03-01T10:00:00.000Z,150",
    ],
)
def test_a_trackers_list_of_runs_gives_a_job_for_each_that_finished(read, write, text):
    measurements, refused = read(write("runs.csv", text))
    assert not refused
    assert {m.arm.name: m.timing.step_ms.value for m in measurements} == pytest.approx({"owl": 5.4e6, "elk": 1.5e5})
    assert measurements[0].origin.timed == "job"
    assert "are left out: 1." in measurements[0].origin.note


@pytest.mark.parametrize(("train_loss", "ms"), [(2, 250), (1, 500)])
def test_a_trainers_history_in_a_table_is_charged_as_its_state_is(write, train_loss, ms):
    heading = (
        "loss,step,eval_runtime,train_runtime,train_samples_per_second,train_steps_per_second,total_flos,train_loss"
    )
    text = table(heading, lambda n: f"2,{10 * n}") + f"\n,120,,30,32,4,1e15,{train_loss}\n,120,7"
    (process,) = read_file(write("history.csv", text))[0].processes
    assert process.seconds == [ms / 1e3]
    assert process.items == [8]


def test_a_table_of_several_trainers_totals_is_not_read_as_the_last(attempt, write):
    file = write("history.csv", "step,train_runtime,total_flos,train_loss\n100,25,1e15,2\n100,50,1e15,2")
    assert "several trainings" in attempt(file)[2]


def bars(total, seconds):
    return table("", lambda n: f"|#| {n}/{total} [00:{n * seconds:02}<00:09, 1it/s]", range(total + 1))


def epochs(batch_s):
    """A date on every line, but the epoch and the batch on lines of their own."""
    lines, now = [], 0
    for seconds in batch_s:
        for epoch in range(1, 21):
            lines.append(f"{writers.date(4 * now)} - Epoch {epoch}/20")
            lines += [f"{writers.date(4 * (now + batch * seconds))} - Batch {batch}/4" for batch in range(1, 5)]
            now += 4 * seconds
    return "\n".join(lines)


DATED = table("", lambda n: f"{writers.date(10 * n)} - step {10 * n}")


@pytest.mark.parametrize(
    ("text", "ms"),
    [
        (f"{bars(2, 1)}{bars(12, 4)}{bars(3, 1)}", [4000]),
        (f"Settings: {{\n}}{DATED}", [250]),
        (f'{{\n"lr": 0.1\n}}{DATED}', [250]),
        (f'{{"lr": 0.1}}{DATED}', [250]),
        (f"Starting up, please wait{DATED}", [250]),
        (table("", lambda n: f'{writers.date(20 * n)} {{"update": {n / 99:.2f}, "num_updates": "{20 * n}"}}'), [250]),
        (epochs([1, 5]), [4000, 20_000]),
    ],
    ids=[
        "other bars",
        "a brace above",
        "JSON above",
        "a JSON line above",
        "a comma above",
        "a fractional counter",
        "batches within epochs",
    ],
)
def test_the_first_pattern_is_not_misled_by_the_rest_of_a_console(read, write, text, ms):
    measurements, refused = read(write("train.log", text))
    assert refused
    assert step_ms(measurements) == pytest.approx(ms, rel=1e-5)


def test_a_trainer_whose_loss_overflowed_is_still_timed(write):
    text = "step,loss,train_runtime,total_flos,train_loss\n50,inf\n100,2\n100,,25,1e15,2"
    assert read_file(write("history.csv", text))[0].processes[0].seconds == [0.25]


def test_a_known_writers_first_step_after_resuming_is_left_out(write):
    form = " iteration {0[0]}/ 9000 | consumed samples: 8 | elapsed time per iteration (s): {0[1]} |".format
    text = table("", form, [(701, 26), (702, 20), (703, 20), (701, 14), (702, 10)])
    parts = [found.processes[0] for found in read_file(write("log", text))]
    assert [(part.warmup_s, part.seconds) for part in parts] == [([26], [20, 20]), ([14], [10])]


@pytest.mark.parametrize("offset", [0, 1])
def test_a_log_of_only_some_steps_is_not_charged_with_every_evaluation(read, write, offset):
    text = table("step,step_ms", lambda n: f"{n + offset},{250 if n % 100 else 9000}", range(10, 500, 10))
    (measurement,), _ = read(write("t.csv", text))
    assert measurement.timing.step_ms.value == pytest.approx(250)
    assert "4 slow rows, of about 9 s each" in measurement.origin.note


@pytest.mark.parametrize(("apart", "slow"), [(1, [10, 20, 30, 40]), (10, [13, 19, 36, 40]), (10, [10, 20, 30])])
def test_slow_steps_stay_in_if_every_step_is_logged_or_they_keep_no_period(write, apart, slow):
    text = table("step,step_ms", lambda n: f"{n * apart},{9000 if n in slow else 250}", range(1, 50))
    assert read_file(write("t.csv", text))[0].processes[0].seconds.count(9) == len(slow)


def test_a_pattern_leaves_out_an_evaluation_that_is_printed_as_training_is(read, write):
    def line(n):
        phase, step, now = ("train", 10 * n, 10 * n) if n < 9 else ("val", 10 * (n - 8), 72 + n)
        return f"{writers.date(now)} INFO : {phase} - batch {step}, loss 3.5"

    assert step_ms(read(write("log", table("", line)))[0]) == pytest.approx([250])


@pytest.mark.parametrize("line", ["dataset: S3DIS", "reading faces_s0"])
def test_a_name_with_a_digit_is_not_proposed_as_a_time(attempt, write, line):
    assert "no timings were found" in attempt(write("log", "The settings:\n" + f"{line}\n" * 5))[2]


def test_a_sweep_of_averages_is_not_taken_for_a_running_total(read, write):
    rows = [{"total_vram": 8_000_000, "T": size, "time_total_ms_mean": 3 * size} for size in (2**n for n in range(11))]
    rows.append({"total_vram": 8_000_000, "attention_ms": 5, "head_ms": 1})
    measurements, refused = read(write("sweep.jsonl", "\n".join(map(json.dumps, rows))))
    assert refused
    assert sorted(step_ms(measurements)) == pytest.approx([3 * 2**n for n in range(11)])


def test_a_sweep_of_totals_is_offered_with_an_arm_for_each_size(attempt, fairstep, write, tmp_path):
    refusal = attempt(write("sweep.csv", table("length,total_ms", lambda n: f"{n},{3 * n}", [8, 16, 32, 64])))[2]
    (command,) = [command for command in commands(refusal) if "--arm" in command and "length" in command]
    fairstep(*command)
    assert sorted(step_ms(audited(tmp_path / "out").measurements)) == pytest.approx([24, 48, 96, 192])
