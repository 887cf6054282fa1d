"""The files that a report consists of, for a run whose every name is awkward."""

import contextlib
import csv
import io
import json
import re
import shutil
import subprocess
import sys
from dataclasses import replace
from pathlib import Path
from xml.etree import ElementTree

import pytest
from conftest import unavailable
from made_up import Side, audited, write_run
from pypdf import PdfReader
from reports import AWKWARD, CRIPPLED, first_page, misplaced_words, sides_named, visible, write_cases

from fairstep.environments.install import pango_variables
from fairstep.paths import asset
from fairstep.report.abridging import Limits, abridged
from fairstep.report.formats import change, duration, figure, step_time
from fairstep.report.outputs.html import render_html
from fairstep.report.outputs.pdf import render_pdf
from fairstep.report.page import build_page
from fairstep.stats.intervals import Estimate
from fairstep.workflow.printing import publish_pdf
from fairstep.workflow.publish import publish

pytestmark = pytest.mark.long

WORKLOAD = '<img src="file:///etc/passwd"> <!--screen-->'
MARKUP = AWKWARD[-3:]


@pytest.fixture(scope="module")
def out(tmp_path_factory):
    folder = tmp_path_factory.mktemp("published")
    unfair = Side("\x1b[2J\u202eunfair", 20 / 7.77, probe=CRIPPLED)
    cases = [
        (WORKLOAD, {"<i>": size}, [*sides_named(AWKWARD, size), replace(unfair, step_ms=size * unfair.step_ms)])
        for size in (1, 2)
    ]
    write_cases(folder, cases, title="</title><b>{{7*7}}", prices_per_hour={"laptop": 0.4})
    with contextlib.redirect_stdout(io.StringIO()) as printed:
        publish([folder], folder)
        publish_pdf(folder)
    (folder / "printed.txt").write_text(printed.getvalue(), encoding="utf-8")
    return folder


@pytest.fixture(scope="module")
def pages(out):
    """By Poppler, since pypdf misreads a whole font once a box stands in for a letter that the machine lacks."""
    if not shutil.which("pdftotext"):
        unavailable("Debian's poppler-utils is not installed")
    text = subprocess.run(["pdftotext", "-raw", out / "report.pdf", "-"], capture_output=True, check=True).stdout
    return [" ".join(page.split()) for page in text.decode().split("\f")[:-1]]


def read(path):
    return path.read_text(encoding="utf-8")


def svg_text(path):
    return " ".join("".join(ElementTree.parse(path).getroot().itertext()).split())


def test_the_pdf_and_the_markdown_have_the_summarys_figures(out, pages):
    summary = json.loads(read(out / "summary.json"))
    fair = [row for row in summary["comparisons"] if row["verdict"] != "unfair"]
    figures = [change(Estimate(**row["speedup"])) for row in fair]
    figures += [step_time(Estimate(**row["step_ms"])) for row in summary["measurements"]]
    figures += [duration(Estimate(**row["seconds"])) for row in summary["projections"]]
    figures += [figure(Estimate(**row["cost"])) for row in summary["projections"]]
    assert len(figures) == 14 + 18 + 16 + 16
    assert [shown for shown in figures if f"{shown.value} {shown.interval}" not in " ".join(pages)] == []
    best = change(Estimate(**fair[6]["speedup"]))
    assert "=1+1 is the fastest at both values of" in pages[0]
    assert best.value in pages[0]
    assert re.search(rf"\| {best.value} as baseline\S+ \({best.interval}\)", read(out / "summary.md"))


def test_the_first_page_is_one_page_and_the_contents_lead_to_each_section(out, pages):
    assert all(part in pages[0] for part in ("Keep in mind", "works on one thread only", "What was trained"))
    assert pages[1].startswith("Contents")
    assert all(f"{number} of {len(pages)}" in page for number, page in enumerate(pages, 1))
    headings = ["Speed comparisons", "Measured and projected times", "Where the time of a step goes"]
    headings += ["How steady the times were", "Losses and model quality", "Load, heat and power of the machine"]
    headings += ["How fully the hardware is used", "Audit", "Method", "Set-up"]
    numbers = [int(re.search(rf"{heading}[ .]+(\d+)", pages[1])[1]) for heading in headings]
    assert numbers == sorted(numbers)
    assert all(heading in pages[number - 1] for heading, number in zip(headings, numbers, strict=True))
    assert all("Baseline Time per step Candidate" in page for page in pages[1:3])
    assert not any(page.images for page in PdfReader(out / "report.pdf").pages)


@pytest.mark.usefixtures("pages")
def test_no_word_crosses_a_margin_or_another_word(out):
    assert misplaced_words(out / "report.pdf") == []


def test_users_text_stays_text_in_every_file(out, pages):
    html, markdown = read(out / "report.html"), read(out / "summary.md")
    assert html.count("<script") == 1
    assert html.count("</title>") == 1
    assert '<img src="file' not in html
    for text in (visible(html), "".join(pages), svg_text(out / "figures/ratios.svg")):
        assert all(name.replace(" ", "") in text.replace(" ", "") for name in [*MARKUP, WORKLOAD])
    assert "'=1+1" in [row["arm"] for row in csv.DictReader(io.StringIO(read(out / "summary.csv")))]
    assert not re.search(r"(?<!\\)[<{$\[]", markdown)
    assert len({len(re.findall(r"(?<!\\)\|", line)) for line in markdown.splitlines() if line.startswith("|")}) == 1
    for path in [*out.glob("figures/*"), *(out / name for name in ("report.html", "summary.md", "printed.txt"))]:
        assert not re.search("[\x1b\u202e]", read(path))


def test_every_figure_stands_alone(out):
    figures = sorted(out.glob("figures/*.svg"))
    assert {path.name.partition("-")[0] for path in figures} >= {"ratios.svg", "phases.svg", "warm", "loss", "roofline"}
    for path in figures:
        elements = list(ElementTree.parse(path).iter())
        assert not {element.tag.rpartition("}")[2] for element in elements} & {"script", "image", "img", "i"}
        assert all(value[0] == "#" for e in elements for name, value in e.items() if name.endswith("href"))
        assert path.name.startswith("telemetry") or all(name in svg_text(path) for name in AWKWARD[1:3])


def test_an_unfair_ratio_is_in_the_data_alone(out, pages):
    ratios = [row["speedup"]["value"] for row in json.loads(read(out / "summary.json"))["comparisons"]]
    assert max(ratios) == pytest.approx(7.77, rel=0.01)
    texts = [read(out / name) for name in ("report.html", "summary.md", "printed.txt", "figures/ratios.svg")]
    for text in [*texts, " ".join(pages)]:
        assert "unfair" in text
        assert not re.search(r'7\.[78]\d*×|data-sort="7\.[78]', text)


def test_only_stale_figures_of_our_own_are_removed(tmp_path):
    out = tmp_path / "out"
    publish([write_run(tmp_path / "two", Side("a"), Side("b"), rounds=3, others=None)], out)
    (out / "figures/kept.svg").write_bytes((out / "figures/ratios.svg").read_bytes())
    (out / "figures/mine.svg").write_text("<svg/>")
    publish([write_run(tmp_path / "none", Side("a", status="failed"), others=None)], out)
    assert sorted(path.name for path in (out / "figures").iterdir()) == ["kept.svg", "mine.svg"]


def test_rendering_reads_only_its_templates(tmp_path, write):
    secret = write("secret.txt", "not for the report")
    names = [f"{{% include '{secret}' %}}", f'<link rel="attachment" href="{secret.as_uri()}">']
    results = audited(write_run(tmp_path, *map(Side, names), rounds=3, others=None))
    opened, watching = [], [True]
    sys.addaudithook(lambda event, given: watching and event == "open" and opened.append(str(given[0])))
    html = render_html(results, tmp_path)
    watching.clear()
    assert any(Path(path).is_relative_to(asset("report")) for path in opened)
    assert not any(path.startswith(str(tmp_path)) for path in opened)
    assert "not for the report" not in html


def test_the_pdf_fetches_no_file_and_says_which_letters_it_has_no_font_for(write):
    warnings, secret = [], write("secret.txt", "not for the report")
    pdf = render_pdf(
        f'<link rel="attachment" href="{secret.as_uri()}"><p>a \U0010fffd', pango_variables, warnings.append
    )
    assert not PdfReader(io.BytesIO(pdf)).attachments
    assert ["U+10FFFD" in warning and "fonts-noto-cjk" in warning for warning in warnings] == [True]


def test_a_long_list_keeps_its_order_and_its_failures():
    chosen = abridged(range(100), lambda n: n // 50, lambda n: n in (70, 99), Limits(shown=6, whole=4, printed=3))
    assert [[entry.item for entry in group] for group in chosen.groups] == [[0, 1, 2, 3], [70, 99]]
    assert [entry.item for entry in chosen.entries if entry.printed] == [0, 70, 99]


def test_a_report_of_many_hosts_says_what_it_leaves_out_and_names_every_failure(tmp_path):
    for number in range(14):
        last = Side("b", probe=CRIPPLED) if number == 13 else Side("b")
        write_run(tmp_path, Side("a"), last, host=f"host{number:02}", rounds=3, others=None)
    results = audited(tmp_path)
    html = render_html(results)
    assert f"This shows 30 of {len(results.claims)} rows. report.html has them all." in visible(html)
    assert "This shows 12 of 14 sets of plots." in visible(html)
    assert "b on 2-core Made-up (host13) uses a matrix library" in first_page(html)
    assert "(host13)" in html.partition('id="warm-up"')[2].partition("</section>")[0]


def test_a_plot_does_not_grow_with_its_steps(tmp_path):
    def drawn(results):
        return sum(
            len(plot.svg) for name in ("warm-up", "loss") for plot in build_page(results).galleries[name].items[0].plots
        )

    results = audited(write_run(tmp_path, Side("a"), rounds=3, others=None))
    short, trial = drawn(results), results.measurements[0].trials[0]
    trial.blocks = [*trial.blocks, *list(trial.blocks_of("timed")) * 2000]
    assert drawn(results) < 2 * short
