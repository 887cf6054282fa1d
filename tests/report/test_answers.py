"""The answer as a colleague reads it: on the first page, in the terminal and in summary.md.

To accept new words, run with UPDATE_SNAPSHOTS=1, and read the difference before you commit it.
"""

import contextlib
import io
import os
import re
from pathlib import Path

import pytest
from answers import ANSWERS
from conftest import ROOT
from made_up import audited
from reports import visible
from rich.text import Text

from fairstep.audit.registry import all_rules
from fairstep.report.formats import change
from fairstep.report.outputs.html import page_html
from fairstep.report.outputs.summary_md import summary_markdown
from fairstep.report.outputs.terminal import print_audit
from fairstep.report.page import build_page
from fairstep.stats.intervals import Bounds

pytestmark = pytest.mark.long

SNAPSHOTS = Path(__file__).parent / "snapshots"
PRIVATE = "arm|case|trial|round|turn|block|parent|twin|attempt|probe|parity|host|laptop|unsound|withheld"


@pytest.fixture(scope="module", params=ANSWERS, ids=lambda write: write.__name__)
def outputs(request, tmp_path_factory):
    results = audited(request.param(tmp_path_factory.mktemp("runs")))
    page = build_page(results)
    front = page_html(page).partition('<div id="front">')[2].partition("<!--/front-->")[0]
    front = re.sub("</?code>", "`", re.sub("<!--screen-->.*?<!--/screen-->", "", front))
    blocks = map(visible, re.split(r'</(?:p|h\d|tr|li|pre)>|<div class="bar">', front.replace("</td>", " |")))
    with contextlib.redirect_stdout(io.StringIO()) as terminal:
        print_audit(results)
    texts = {
        "The first page": "\n".join(filter(None, blocks)),
        "The terminal": "\n".join(line.rstrip() for line in terminal.getvalue().strip().splitlines()),
        "summary.md": summary_markdown(page).strip(),
    }
    return request.param.__name__, texts


def test_its_words_are_those_that_were_reviewed(outputs):
    name, texts = outputs
    parts = [f"======== {where}\n{text}\n" for where, text in texts.items()]
    said = "\n".join(["These figures are made up.\n", *parts])
    if os.environ.get("UPDATE_SNAPSHOTS"):
        (SNAPSHOTS / f"{name}.txt").write_text(said, encoding="utf-8")
    assert said == (SNAPSHOTS / f"{name}.txt").read_text(encoding="utf-8")


def test_it_has_no_rule_id_and_no_private_word(outputs):
    ids = "|".join(rule.name for rule in all_rules())
    for text in outputs[1].values():
        assert re.findall(rf"\b(?:{ids})\b|†", text) == []
        assert re.findall(rf"\b(?:{PRIVATE})s?\b", re.sub("`[^`]*`", "", text), re.IGNORECASE) == []


def test_every_output_has_the_same_headline(outputs):
    page, terminal, markdown = outputs[1].values()
    headline = re.search(r"\*\*(.*?)\*\*", markdown)[1]
    assert headline in page
    assert headline in "".join(terminal.splitlines()[-2:])


def test_the_example_fits_on_a_screen_and_verbose_has_the_rest(fairstep):
    _, short, _ = fairstep("audit", ROOT / "examples/cnn-run")
    _, long, _ = fairstep("audit", ROOT / "examples/cnn-run", "--verbose")
    assert len(short.splitlines()) <= 20
    assert "[cpu-clock]" not in short
    assert "[cpu-clock]" in long
    assert long.splitlines()[-2:] == short.splitlines()[-2:]


def test_the_example_fits_a_terminal_of_80_by_24(fairstep, monkeypatch):
    monkeypatch.setenv("TTY_COMPATIBLE", "1")
    monkeypatch.setenv("COLUMNS", "80")
    lines = Text.from_ansi(fairstep("audit", ROOT / "examples/cnn-run")[1].strip()).plain.splitlines()
    assert max(map(len, lines)) <= 80
    assert len(lines) <= 24


@pytest.mark.parametrize(
    ("low", "high", "said"),
    [
        (1.79, 4, "at least 1.7× as fast"),
        (1.139, 2, "at least 1.13× as fast"),
        (1.0042, 2, "at least 1.004× as fast"),
        (0.3, 0.8, "at least 25% slower"),
        (0.1, 0.29, "at least 3.4× slower"),
    ],
)
def test_a_ratio_under_load_is_given_by_its_nearer_end_and_rounded_towards_a_tie(low, high, said):
    assert change(Bounds((low + high) / 2, low, high)).value == said
