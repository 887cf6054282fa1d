import csv
import json
import re
import subprocess

import pytest
from conftest import BIN
from hypothesis import given
from hypothesis import strategies as st
from made_up import Side, audited, probe, write_run
from reports import pdf_pages, visible

from fairstep.environments.install import pango_variables
from fairstep.imports.importing import import_files
from fairstep.report.formats import duration, figure, ratio_figure, step_time
from fairstep.report.outputs.html import render_html
from fairstep.report.outputs.pdf import render_pdf
from fairstep.report.outputs.summary_json import summary_json
from fairstep.stats.intervals import Estimate


def pdf_text(pdf):
    return " ".join(pdf_pages(pdf))


@pytest.mark.long
def test_all_four_outputs_agree(tmp_path, fairstep):
    run = write_run(tmp_path, Side("old", 25), Side("new", 10), projections=[{"workload": "toy", "items": 1e9}])
    status, printed, _ = fairstep("report", run, "--out", tmp_path / "out")
    assert status == 0
    (comparison,) = json.loads((tmp_path / "out/summary.json").read_text())["comparisons"]
    assert comparison["speedup"]["value"] == pytest.approx(2.5, rel=0.005)
    ratio = figure(Estimate(**comparison["speedup"]), "×").value
    html = (tmp_path / "out/report.html").read_text()
    for text in (visible(html), pdf_text((tmp_path / "out/report.pdf").read_bytes())):
        assert f"new trains {ratio} as fast as old" in text
        assert "1,000,000,000 tokens" in text
    assert ratio in printed
    rows = list(csv.DictReader((tmp_path / "out/summary.csv").read_text().splitlines()))
    assert float(rows[1]["speedup_low"]) == comparison["speedup"]["low"]
    assert set(re.findall(r'(?:src|href)="(data:|#|.)', html)) == {"data:", "#"}


def test_the_summary_has_every_key_of_the_interface(tmp_path):
    write_run(
        tmp_path,
        Side("a"),
        Side("b"),
        Side("c", status="skipped"),
        projections=[{"workload": "toy", "items": 9}],
    )
    summary = json.loads(summary_json(audited(tmp_path)))
    assert summary["format"] == 1
    promised = {
        "measurements": "run host workload params arm status reason parameters threads runtime trials startup_s "
        "warmup_steps step_ms median_step_ms items_per_s metrics",
        "comparisons": "workload params baseline candidate differs speedup verdict",
        "findings": "rule outcome host workload params arm evidence remedy",
        "projections": "host workload params arm items seconds cost",
    }
    for section, keys in promised.items():
        assert summary[section]
        assert all(set(keys.split()) <= set(row) for row in summary[section])


def test_an_unfair_speedup_stays_in_the_data_and_out_of_the_report(tmp_path, fairstep):
    write_run(tmp_path, Side("netlib", 77.7, probe=probe(gflops=99, working=1)), Side("b"), noise=0)
    results = audited(tmp_path)
    assert json.loads(summary_json(results))["comparisons"][0]["speedup"]["value"] == pytest.approx(7.77)
    for text in (visible(render_html(results)), fairstep("audit", tmp_path)[1]):
        assert "is unfair" in text
        assert "works on one thread only" in text
        assert not re.search(r"7\.[78]\d*×", text)


@pytest.mark.parametrize("status", ["failed", "skipped"])
def test_a_run_that_measured_nothing_still_has_a_report(tmp_path, status):
    write_run(tmp_path, Side("a", status=status))
    assert "Boom" in visible(render_html(audited(tmp_path)))


@pytest.mark.real
def test_the_pdf_is_made_where_the_system_has_no_pango(write, monkeypatch):
    # Debian's Pango cannot be taken away here, so it is shadowed by a library that lacks its symbols.
    import _json

    folder = write("lib/.keep", "").parent
    for name in ("libpango-1.0.so.0", "libpango-1.0.so"):
        (folder / name).symlink_to(getattr(_json, "__file__", "/dev/null"))
    monkeypatch.setenv("LD_LIBRARY_PATH", str(folder))
    fetched = []

    def fetch():
        fetched.append(True)
        return pango_variables()

    assert pdf_text(render_pdf("<p>Hello</p>", fetch)) == "Hello"
    assert fetched


@pytest.mark.parametrize(
    ("estimate", "shown"),
    [
        (Estimate(1.1234, 1.1051, 1.1417), "1.12 (1.11–1.14)"),
        (Estimate(1.00123, 0.9991, 1.0034), "1.001 (0.999–1.003)"),
        (Estimate(13255.0, 12734.0, 13797.0), "13,300 (12,700–13,800)"),
        (Estimate(20.0, 0.3, 1300.0), "20 (0.3–1,300)"),
        (Estimate(0.012345), "0.0123"),
    ],
)
def test_figures_are_rounded_to_what_their_interval_supports(estimate, shown):
    assert str(figure(estimate)) == shown


def test_a_ratios_interval_that_excludes_one_is_not_rounded_onto_it():
    assert str(ratio_figure(Estimate(1.37, 1.012, 1.85))) == "1.4× (1.01–1.9)"
    assert str(ratio_figure(Estimate(1.37, 0.99, 1.85))) == str(figure(Estimate(1.37, 0.99, 1.85), "×"))


def test_a_calls_or_a_jobs_time_takes_a_fitting_unit():
    shown = [step_time(Estimate(ms)).value for ms in (4e-5, 2e-3, 0.05, 1500, 45_000)]
    assert shown == ["40.0 ns", "2.00 µs", "0.0500 ms", "1,500 ms", "45.0 s"]


def test_durations_take_a_fitting_unit():
    assert [duration(Estimate(s)).value for s in (45, 600, 9000, 228_560)] == [
        "45.0 s",
        "10.0 min",
        "2.50 h",
        "2.65 days",
    ]


@given(st.floats(1e-6, 1e12), st.floats(1, 100))
def test_rounding_never_moves_a_value_by_more_than_five_percent(value, spread):
    shown = figure(Estimate(value, value / spread, value * spread)).value
    assert float(shown.replace(",", "")) == pytest.approx(value, rel=0.05)


def test_an_ascii_terminal_gets_the_result_too(tmp_path):
    write_run(tmp_path, Side("café"), Side("b", 5))
    ascii_only = {"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"}
    done = subprocess.run([BIN / "fairstep", "audit", tmp_path], env=ascii_only, capture_output=True, text=True)
    assert done.returncode == 0
    assert "as fast as caf" in done.stdout


def test_imported_jobs_are_not_called_steps_and_no_interval_is_promised(tmp_path, write, fairstep):
    logs = [write(f"{name}.csv", f"runtime_s\n{seconds}\n") for name, seconds in (("a", 60), ("b", 90))]
    import_files(logs, tmp_path / "out", None)
    printed = fairstep("audit", tmp_path / "out")[1]
    assert re.search(r"Variant +Job +Against a", printed)
    assert "60.0 s" in printed
    assert "Baseline Time per job Candidate Time per job" in visible(render_html(audited(tmp_path / "out")))
    projected = fairstep("project", tmp_path / "out", "--items", "10")[1]
    assert "95%" not in projected
    assert "one process" in projected


def test_a_projection_carries_its_arms_warnings(tmp_path, fairstep):
    write_run(tmp_path, Side("pinned"), Side("loose", lock=None))
    assert "Warning: loose used the Python packages" in fairstep("project", tmp_path, "--items", "1M")[1]
    rows = json.loads(fairstep("project", tmp_path, "--items", "1M", "--json")[1])["projections"]
    assert [[finding["rule"] for finding in row["findings"]] for row in rows] == [[], ["pinned-environment"]]
