"""tests/runs/format-1 was really measured, and is never changed. Every version must open it whole."""

import dataclasses
import json
import re

import pytest
from conftest import ROOT
from made_up import audited

from fairstep import observations
from fairstep.imports.importing import import_files
from fairstep.records import imported, model
from fairstep.report.outputs.summary_json import summary_json

FROZEN = ROOT / "tests/runs/format-1"


def test_format_1_opens_whole():
    results = audited(FROZEN)
    logs = [log for run in results.runs for log in run.cases]
    assert [len(log.processes) for log in logs] == [6, 0]
    assert [len(log.trials) for log in logs] == [0, 9]
    assert [log.damage for log in logs] == [[], []]
    assert results.notes == []
    assert [finding.rule for finding in results.findings if finding.failed] == []
    files = sorted(FROZEN.glob("laptop/*/cases/*/*/trials/*.jsonl"))
    events = [json.loads(line) for file in files for line in file.read_text().splitlines()]
    written = [event for event in events if event["event"] == "block"]
    read = [block.model_dump() for t in sorted(logs[1].trials, key=lambda t: t.file) for block in t.blocks]
    assert [{key: block[key] for key in own} for block, own in zip(read, written, strict=True)] == written


def test_format_1_gives_its_known_figures():
    summary = json.loads(summary_json(audited(FROZEN)))
    rows = summary["measurements"]
    assert [(row["host"], row["trials"], row["threads"]) for row in rows] == [
        ("imported", 3, None),
        ("imported", 3, None),
        ("laptop", 3, 1),
        ("laptop", 3, 2),
    ]
    assert [row["step_ms"]["value"] for row in rows] == pytest.approx([4.932758, 4.432971] * 2)
    assert [row["median_step_ms"] for row in rows] == pytest.approx([4.9299975, 4.207883] * 2)
    paired = summary["comparisons"][1]
    assert paired["differs"] == ["threads"]
    assert paired["verdict"] == "inconclusive"
    assert paired["speedup"] == pytest.approx({"value": 1.115278, "low": 0.885281, "high": 1.405028})
    assert summary["projections"][-1]["seconds"]["value"] == pytest.approx(207798.6)


def test_the_times_of_a_run_give_its_figures_when_they_are_imported(tmp_path):
    again = audited(import_files([FROZEN / "times.csv"], tmp_path)).measurements
    measured = audited(FROZEN / "laptop").measurements
    rates = [[m.timing.items_per_s.value for m in arms] for arms in (again, measured)]
    assert rates[0] == pytest.approx(rates[1])


@pytest.mark.parametrize("folder", [ROOT / "examples/cnn-run", ROOT / "tests/runs/released-example"])
def test_a_published_example_still_supports_its_report(folder):
    results, published = audited(folder), json.loads((folder / "summary.json").read_text())
    assert [finding.rule for finding in results.findings if finding.failed] == []
    assert [(claim.verdict, claim.comparison.speedup.value) for claim in results.claims] == [
        (row["verdict"], pytest.approx(row["speedup"]["value"])) for row in published["comparisons"]
    ]


def test_the_docs_name_every_field_of_the_format():
    named = set(re.findall(r"`(\w+)`", (ROOT / "docs/run-format.md").read_text()))
    kinds = [
        kind for module in (model, imported, observations) for kind in vars(module).values() if isinstance(kind, type)
    ]
    kinds = [kind for kind in kinds if kind.__module__.startswith("fairstep")]
    fields = {field for kind in kinds if issubclass(kind, model.Record) for field in kind.model_fields}
    fields |= {field.name for kind in filter(dataclasses.is_dataclass, kinds) for field in dataclasses.fields(kind)}
    assert fields - named == set()
