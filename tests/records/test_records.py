import json
import re
import shutil
import subprocess

import pytest
from conftest import ROOT
from hypothesis import given
from hypothesis import strategies as st
from made_up import SCRUBBER, Side, audited, write_run

from fairstep.files import file_digest
from fairstep.records import layout
from fairstep.records.privacy.scrub import Scrubber
from fairstep.records.readers.folder import RunFolder
from fairstep.records.reading import read_runs
from fairstep.records.writing import AttemptWriter, write_manifest
from fairstep.report.outputs.html import render_html
from fairstep.report.outputs.summary_json import summary_json


def edit(path):
    path.write_text(path.read_text().replace("2.5", "2.6").replace("60", "61"))


@pytest.mark.parametrize("name", ["trials/3-1.jsonl", "attempt.json"])
@pytest.mark.parametrize("damage", [edit, lambda path: path.write_text(path.read_text()[:150])])
def test_a_damaged_file_is_named_even_after_the_manifest_is_renewed(tmp_path, fairstep, name, damage):
    run = write_run(tmp_path, Side("a"), Side("b"))
    damage(next(run.glob(f"cases/*/*/{name}")))
    write_manifest(run, read_runs([run])[0][0].manifest, SCRUBBER)
    status, printed, _ = fairstep("audit", run)
    assert status == 1
    assert name in printed


def test_a_removed_trial_makes_the_comparison_unfair(tmp_path):
    next(write_run(tmp_path, Side("a"), Side("b")).glob("cases/*/*/trials/3-1.jsonl")).unlink()
    (claim,) = audited(tmp_path).claims
    assert "3-1.jsonl cannot be read: it is missing" in claim.objections[1].judgement.evidence
    assert [finding.rule for finding in claim.objections] == ["complete-logs", "intact-logs"]


def test_a_link_out_of_the_run_is_not_followed(tmp_path):
    log = next(write_run(tmp_path / "run", Side("a"), Side("b")).glob("cases/*/*/trials/3-1.jsonl"))
    log.symlink_to(log.rename(tmp_path / "outside.jsonl"))
    assert "leads out of the run" in audited(tmp_path / "run").runs[0].cases[0].damage[0]


def test_the_newest_complete_attempt_is_used_and_the_others_are_listed(tmp_path):
    write_run(tmp_path, Side("a", 10), digest="earlier")
    write_run(tmp_path, Side("a", 20))
    run = write_run(tmp_path, Side("a", 30))
    layout.new_attempt(run / "cases" / read_runs([run])[0][0].cases[0].case.key)
    results = audited(run)
    assert results.measurements[0].timing.step_ms.value == pytest.approx(30, rel=0.03)
    reasons = sorted(attempt.reason.split()[-1] for attempt in results.runs[0].unused)
    assert reasons == ["again.", "interrupted.", "since."]


def test_a_newer_format_is_refused_by_name_and_the_rest_is_read(tmp_path):
    write_run(tmp_path, Side("a"))
    manifest = write_run(tmp_path, Side("a"), host="future") / "manifest.json"
    manifest.write_text(json.dumps({"format": 2}))
    runs, (refusal,) = read_runs([tmp_path])
    assert [run.host for run in runs] == ["laptop"]
    assert "future/suite: is in format 2" in refusal


def test_private_paths_are_scrubbed():
    scrubber = Scrubber({"/home/me": "~", "/home/me/work": ".", "/": "root"}, [])
    assert scrubber.data({"a": ['File "/home/me/work/m.py"', "/home/me/x /home/meg /mnt/home/me"]}) == {
        "a": ['File "./m.py"', "~/x /home/meg /mnt/home/me"]
    }


def test_the_sealed_case_is_believed_over_the_manifest_and_the_suite_is_checked(tmp_path):
    run = write_run(tmp_path, Side("a"))
    (run / "manifest.json").write_text((run / "manifest.json").read_text().replace('"width": 64', '"width": 999'))
    (run / "suite.yaml").write_text("workloads: [other]")
    (log,) = audited(run).runs[0].cases
    assert log.case.params == {"width": 64}
    assert log.damage == [f"{name} has changed since it was written." for name in ("manifest.json", "suite.yaml")]


def test_a_deleted_attempt_cannot_pass_for_one_that_was_never_made(tmp_path):
    for _ in range(2):
        run = write_run(tmp_path, Side("a"), Side("b"))
    shutil.rmtree(next(run.glob("cases/*/attempt-002")))
    (claim,) = audited(tmp_path).claims
    assert "attempt-002/attempt.json is missing" in claim.objections[0].judgement.evidence
    write_run(tmp_path, Side("a"), Side("b"))
    results = audited(tmp_path)
    assert results.claims[0].verdict == "same"
    assert results.measurements[0].log.folder[-3:] == "003"
    assert results.runs[0].unused[-1].reason == "It has been deleted."


@pytest.mark.parametrize(
    ("old", "new"),
    [('"margin": 0.05', '"margin": 0.5'), ('"waivers": []', '"waivers": [{"rule": "busy-host", "reason": "x"}]')],
)
def test_a_changed_margin_or_waiver_is_damage_but_a_reformatted_manifest_is_not(tmp_path, old, new):
    manifest = write_run(tmp_path, Side("a"), Side("b"), rounds=3) / "manifest.json"
    manifest.write_text(json.dumps(json.loads(manifest.read_text()), sort_keys=True))
    assert audited(tmp_path).claims[0].verdict == "same"
    manifest.write_text(manifest.read_text().replace(old, new))
    (objection,) = audited(tmp_path).claims[0].objections
    assert (
        objection.judgement.evidence
        == "The stored results are damaged. manifest.json has changed since it was written."
    )


def replacing(old, new):
    return lambda manifest: manifest.write_text(manifest.read_text().replace(old, new))


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda manifest: manifest.unlink(), "has no manifest.json"),
        (lambda manifest: shutil.rmtree(manifest.parent / "cases"), "its cases/ cannot be read"),
        (lambda manifest: manifest.write_bytes(manifest.read_bytes()[:300]), "cannot be read: EOF"),
        (lambda manifest: manifest.write_bytes(b"\xff" * 9), "cannot be read"),
        (lambda manifest: manifest.write_text("[" * 10**5), "cannot be read"),
        (replacing('"format": 1', '"format": "1"'), "it names no format"),
        (replacing('"key": "', '"key": "../'), "cannot be a case's folder"),
    ],
)
def test_a_broken_run_is_refused_by_name_and_the_rest_is_reported(tmp_path, fairstep, write, damage, message):
    write_run(tmp_path, Side("a"), rounds=1)
    write("site/manifest.json", '{"name": "Another program has this one"}')
    damage(write_run(tmp_path, Side("a"), host="broken", rounds=1) / "manifest.json")
    status, printed, _ = fairstep("audit", tmp_path, "--json")
    summary = json.loads(printed)
    (note,) = summary["notes"]
    assert status == 1
    assert [row["host"] for row in summary["measurements"]] == ["laptop"]
    assert "broken/suite: " in note
    assert message in note


def test_a_manifest_without_its_own_checksum_opens_and_never_passes_for_intact(tmp_path, fairstep):
    manifest = write_run(tmp_path, Side("a"), Side("b"), rounds=3) / "manifest.json"
    data = json.loads(manifest.read_text()) | {"margin": 0.5}
    del data["own_checksum"]
    manifest.write_text(json.dumps(data), encoding="utf-8-sig")  # As Notepad may save it.
    results = audited(tmp_path)
    (judgement,) = (finding.judgement for finding in results.findings if finding.rule == "intact-logs")
    assert judgement.outcome == "warn"
    for shown in (fairstep("audit", tmp_path)[1], summary_json(results), render_html(results)):
        assert "own_checksum" in shown
        assert "files match" not in shown


def add_clutter(folder):
    for path in list(folder.rglob("*")):
        path.with_name(f"._{path.name}").write_bytes(b"\0\5\26\7Mac OS X")
        path.with_name(f"{path.name}:Zone.Identifier").write_text("[ZoneTransfer]")
        for name in (".DS_Store", "Thumbs.db", "desktop.ini"):
            path.with_name(name).write_bytes(b"\xff\0")


def check_out_with_crlf(folder):
    git = ["git", "-C", folder, "-c", "core.autocrlf=true"]
    subprocess.run([*git, "init", "-q"], check=True)
    subprocess.run([*git, "add", "."], check=True, capture_output=True)
    for host in folder.glob("[!.]*/"):
        shutil.rmtree(host)
    subprocess.run([*git, "checkout-index", "--all"], check=True)
    assert all(b"\r\n" in path.read_bytes() for path in folder.glob("*/*/manifest.json"))


@pytest.mark.parametrize("travel", [add_clutter, check_out_with_crlf])
def test_a_run_that_has_travelled_gives_the_same_result_and_an_edit_still_shows(tmp_path, travel):
    folder = shutil.copytree(ROOT / "tests/runs/format-1", tmp_path / "runs")
    run, clean = folder / "laptop/tiny", summary_json(audited(folder))
    travel(folder)
    assert summary_json(audited(folder)) == clean
    write_manifest(run, read_runs([run])[0][0].manifest, SCRUBBER)
    for path in list(folder.rglob("._*")):
        path.unlink()
    assert summary_json(audited(folder)) == clean
    (source,) = run.glob("cases/*/*/source/microgpt.py")
    source.write_bytes(source.read_bytes().replace(b"64", b"65"))
    assert audited(run).runs[0].cases[0].damage == [f"{source.relative_to(run)} has changed since it was written."]


@given(st.text("a\r\n", max_size=12))
def test_any_output_that_is_kept_survives_a_change_of_line_ends(tmp_path_factory, text):
    writer = AttemptWriter(tmp_path_factory.mktemp("run") / "cases/case", SCRUBBER)
    writer.keep_text("output.txt", text)
    path, damage = writer.folder / "output.txt", []
    checksum = file_digest(path)
    path.write_bytes(re.sub(rb"\r?\n", b"\r\n", path.read_bytes()))
    RunFolder(writer.folder).read("output.txt", checksum, damage)
    assert damage == []
