"""How the pages after the first one, and the figures that stand alone, word what they show."""

import re

import pytest
from made_up import Side, audited, census, write_run
from reports import CRIPPLED, visible

from fairstep.report.outputs.figures import figure_files
from fairstep.report.outputs.html import render_html
from fairstep.report.page import build_page
from fairstep.report.plots.forest import Forest

pytestmark = pytest.mark.long

EXACT = {"noise": 0, "drift": 0, "rounds": 3}


def section(html, name):
    return html.partition(f'<section id="{name}">')[2].partition("</section>")[0]


def table(html, label):
    return html.partition(f'aria-label="{label}"')[2].partition("</table>")[0]


@pytest.fixture(scope="module")
def mixed(tmp_path_factory):
    """A faster, a slower, a tied and an unfair candidate. Every arm has a warning."""
    usual = {"lock": None, "census": census(), "ready": {"epoch_items": 3.2e5}}
    times = {"base": 10, "quick": 5, "slow": 16, "level": 10}
    sides = [Side(name, step_ms, **usual) for name, step_ms in times.items()]
    return audited(write_run(tmp_path_factory.mktemp("mixed"), *sides, Side("bad", probe=CRIPPLED, **usual), **EXACT))


@pytest.fixture(scope="module")
def html(mixed):
    return render_html(mixed)


def test_each_ratio_is_the_candidate_against_its_baseline(mixed, html):
    for text in (visible(table(html, "Ratios")), visible(figure_files(build_page(mixed))["ratios.svg"])):
        assert re.search(r"2\.0+× as fast", text)
        assert re.search(r"60(\.0+)?% slower", text)
        assert re.search(r"\btie\b", text)
    assert '<span class="badge same">tie</span>' in table(html, "Ratios")


def test_an_unfair_row_says_so_once_and_leads_to_the_audit(html):
    (row,) = [row for row in table(html, "Ratios").split("<tr>") if "badge unfair" in row]
    assert visible(row).count("unfair") == 1
    assert "bad failed a check" in visible(row)
    assert '<a href="#audit">The audit says why.</a>' in row


def test_rule_ids_are_in_the_audit_alone(mixed, html):
    audit = section(html, "audit")
    elsewhere = html.partition("<!--/front-->")[2].replace(audit, "")
    for rule in {finding.rule for finding in mixed.findings if "-" in finding.rule}:
        assert rule in audit
        assert rule not in elsewhere


def test_a_warning_that_every_row_shares_colours_none(html):
    for label in ("Ratios", "Your projection"):
        assert "1 warning" in table(html, label)
        assert 'class="warn"' not in table(html, label)


def test_every_section_opens_with_a_sentence(html):
    names = re.findall(r'<li><a href="#([\w-]+)">', html.partition('id="contents"')[2].partition("</nav>")[0])
    assert len(names) == 10
    assert [name for name in names if not re.match(r'\s*<h2>.*</h2>\s*<p class="lead">', section(html, name))] == []


def test_a_projection_shows_the_training_and_the_start_up_apart(html):
    text = visible(table(html, "Projections"))
    assert "Training time Start-up Total time" in text
    assert "quick one epoch, 320,000 tokens 50 s 3 s 53 s" in text


def test_a_machine_is_named_by_its_hardware_and_set_up_gives_its_own_name(html):
    assert "2-core Made-up laptop" in visible(table(html, "Machines"))
    for name in ("telemetry", "roofline"):
        assert "2-core Made-up" in visible(section(html, name))
        assert "laptop" not in visible(section(html, name))


def test_no_axis_is_drawn_where_every_comparison_is_unfair(tmp_path):
    results = audited(write_run(tmp_path, Side("a"), Side("b", probe=CRIPPLED), rounds=3))
    for text in (section(render_html(results), "ratios"), figure_files(build_page(results))["ratios.svg"]):
        assert "unfair" in visible(text)
        assert "equal" not in visible(text)


@pytest.mark.parametrize(
    ("reach", "labels"),
    [(1.1, "10% 5% equal 5% 10%"), (2, "2× 50% equal 50% 2×"), (10, "10× 3× equal 3× 10×")],
)
def test_the_ticks_are_round_on_both_sides(reach, labels):
    assert [label for _, label in Forest(reach).ticks] == labels.split()
