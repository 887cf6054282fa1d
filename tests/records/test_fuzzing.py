"""A short, seeded round of what benchmarks/robustness/fuzz.py does at length, and the faults that were found."""

import json
import shutil

import fuzzing
import pytest
from conftest import ROOT
from hypothesis import given, settings
from hypothesis import strategies as st
from made_up import Side, census, write_run

pytestmark = pytest.mark.long

RANDOMS = st.randoms(use_true_random=True)


@pytest.fixture(scope="module")
def bases(tmp_path_factory):
    fuzzing.write_varied_runs(folder := tmp_path_factory.mktemp("varied"))
    return [folder, ROOT / "tests/runs/format-1"]


@settings(max_examples=30)
@given(RANDOMS)
def test_odd_values_with_valid_checksums_give_results_or_a_refusal(tmp_path_factory, bases, random):
    folder = shutil.copytree(random.choice(bases), tmp_path_factory.mktemp("spoilt") / "runs")
    fuzzing.spoil(folder, random)
    results = fuzzing.sound(folder)
    assert results is None or len(results.runs) + sum("left out." in note for note in results.notes) == 2


@settings(max_examples=200)
@given(st.sampled_from(fuzzing.LOGS + fuzzing.UNCLEAR_LOGS), RANDOMS)
def test_a_spoilt_log_is_imported_whole_or_not_at_all(tmp_path_factory, text, random):
    folder = tmp_path_factory.mktemp("log")
    assert fuzzing.try_import(fuzzing.spoilt_text(text, random), folder) == (folder / "out").exists()


def test_the_samples_are_sound_before_they_are_spoilt(tmp_path):
    assert all(fuzzing.try_import(text.encode(), tmp_path) for text in fuzzing.LOGS)
    assert fuzzing.try_yaml(fuzzing.SUITE.encode(), tmp_path)


def rewritten(folder, pattern, old, new):
    run = write_run(folder, Side("a", census=census()), Side("b"), rounds=3)
    for file in run.glob(pattern):
        assert old in file.read_text()
        file.write_text(file.read_text().replace(old, new))
    fuzzing.resealed(run)
    return fuzzing.sound(run)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ('"items":[32.0', '"items":[0', "`items`, `t_s` or `system_s` is out of range"),
        ('"items":[32.0', '"items":[1e308', "`items` is out of range"),
        ('"wall_s":2.5', '"wall_s":NaN', "`wall_s` is out of range"),
        ('"step_ns":[500000000', f'"step_ns":[{2**62}', "its steps take decades"),
        ('"step_ns":[500000000', f'"step_ns":[{10**30}', "cannot be read"),
        ('"round":2', '"round":1', "claims the same round as"),
    ],
)
def test_a_number_that_no_measurement_gives_is_damage(tmp_path, old, new, message):
    results = rewritten(tmp_path, "cases/*/*/trials/2-1.jsonl", old, new)
    assert message in results.runs[0].cases[0].damage[0]
    assert results.claims[0].verdict == "unfair"


def test_no_threads_do_not_bring_the_ceiling_to_zero(tmp_path):
    (roofline,) = rewritten(tmp_path, "cases/*/*/trials/*.jsonl", '"threads":2', '"threads":0').rooflines.values()
    assert roofline.roofs.gflops == 100


def test_a_round_that_dwarfs_the_others_gives_no_interval(tmp_path):
    results = rewritten(tmp_path, "cases/*/*/trials/2-1.jsonl", "32.0", "1e29")
    assert results.claims[0].comparison.speedup.low is None


def test_an_infinite_parameter_is_spelt_out(tmp_path):
    write_run(tmp_path, Side("a"), params={"clip": [float("inf")]}, rounds=1)
    assert json.dumps(fuzzing.sound(tmp_path).runs[0].cases[0].case.params) == '{"clip": ["inf"]}'
