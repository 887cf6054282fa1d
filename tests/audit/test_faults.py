"""The faults of docs/faults.md: each is planted, and has to be named by the right rule."""

import re
import shutil
from itertools import groupby

import pytest
from conftest import ROOT
from faults.catalogue import PLANTINGS
from faults.planting import complaints, plant, verdict
from faults.recorded import RECORDINGS
from faults.tampering import TAMPERINGS

QUICK = [planting for planting in PLANTINGS if planting.quick]
ONLY_WARN = {"data-share", "flop-count"}


@pytest.fixture(scope="module")
def planted(containers, tmp_path_factory, probes):
    folder = tmp_path_factory.mktemp("planted")
    results, arms = plant(folder, QUICK, probes, share=0.4)
    return folder, results, dict(zip((planting.label for planting in QUICK), arms, strict=True))


@pytest.mark.real
@pytest.mark.parametrize("planting", QUICK, ids=lambda planting: planting.label)
def test_a_fault_in_a_real_worker_is_named(planted, planting):
    _, results, arms = planted
    said = complaints(results, arms[planting.label])[planting.rule]
    assert said.remedy
    assert said.gains
    assert planting.rule in ONLY_WARN or verdict(results, arms[planting.label]) == "unfair"


@pytest.mark.real
def test_the_plain_arm_beside_them_gets_none_of_their_findings(planted):
    assert not complaints(planted[1], "plain").keys() & {planting.rule for planting in QUICK}


@pytest.mark.real
def test_no_arm_always_has_the_same_place_in_a_turn(planted):
    trials = planted[1].runs[0].cases[0].trials
    blocks = sorted((block.t_s, trial.opened.arm) for trial in trials for block in trial.blocks_of("timed"))
    order = [arm for arm, _ in groupby(arm for _, arm in blocks)]
    assert len({order[place - 1] for place, arm in enumerate(order) if arm == "plain"}) > 3


@pytest.mark.real
@pytest.mark.parametrize(("_", "what", "rule", "spoil"), TAMPERINGS, ids=[row[1] for row in TAMPERINGS])
def test_a_spoilt_log_is_named(planted, tmp_path, fairstep, _, what, rule, spoil):
    name = spoil(shutil.copytree(planted[0] / "laptop/suite", tmp_path / "run"))
    status, printed, _ = fairstep("audit", tmp_path / "run", "--verbose")
    assert status == 1
    assert name in printed.partition(f"[{rule}]")[2].splitlines()[1]


@pytest.mark.parametrize("recording", RECORDINGS, ids=lambda recording: recording.label)
def test_a_fault_in_recorded_evidence_is_named(tmp_path, recording):
    assert complaints(recording.audit(tmp_path), "other")[recording.rule].remedy


def test_each_of_the_45_faults_has_a_test():
    rows = re.findall(
        r"^\| (\d+) \|.*\| ([^|]+) \|$",
        (ROOT / "docs/faults.md").read_text().partition("\n## ")[2].partition("\n## ")[0],
        re.M,
    )
    assert [int(number) for number, _ in rows] == list(range(1, 46))
    planted = {one.number for one in (*PLANTINGS, *RECORDINGS)} | {row[0] for row in TAMPERINGS}
    source = "".join(path.read_text() for path in (ROOT / "tests").rglob("test_*.py"))
    for number, tests in rows:
        named = re.findall(r"`(test_\w+)`", tests)
        assert named or "planted" in tests
        assert "planted" not in tests or int(number) in planted
        assert [name for name in named if f"def {name}(" not in source] == []
