"""A control character in a user's text is shown as its code, and does nothing."""

import csv
import re

import pytest
from made_up import Side, write_run

import fairstep as api
from fairstep.workflow.publish import publish

NAME = "a\x1b[2J\x07\x00\r\n\t\x9b\u202e\u2028b"
SHOWN = r"a\u001b[2J\u0007\u0000\u000d\n\t\u009b\u202e\u2028b"
RAW = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202e\u2028]")


@pytest.fixture(scope="module")
def out(tmp_path_factory):
    folder = tmp_path_factory.mktemp("controls")
    sides = Side("plain"), Side(NAME, 5, declared={"vars": {"V": NAME}}, ready={"unit": NAME, "epoch_items": 1e6})
    write_run(folder, *sides, workload=NAME, params={NAME: NAME}, title=NAME, rounds=3, others=None)
    publish([folder], folder)
    return folder


def test_no_file_of_the_report_holds_one(out):
    files = [*out.glob("summary.*"), out / "report.html", *out.glob("figures/*")]
    assert [path.name for path in files if RAW.search(path.read_bytes().decode().replace("\r\n", "\n"))] == []


def test_a_row_of_the_csv_is_one_line(out):
    lines = (out / "summary.csv").read_text(encoding="utf-8").splitlines()
    assert [row["arm"] for row in csv.DictReader(lines)] == ["plain", SHOWN]


def test_the_data_keeps_the_name_exactly(out):
    assert api.load(out).summary["comparisons"][0]["candidate"].endswith(NAME)


@pytest.mark.parametrize("command", [["audit"], ["project"], ["project", "--workload", "other"]])
def test_none_reaches_the_terminal(out, fairstep, command):
    _, *printed = fairstep(*command, out)
    assert r"\u001b" in "".join(printed)
    assert not RAW.search("".join(printed))


def test_nor_a_notebooks_output(out):
    assert SHOWN in repr(api.load(out))


@pytest.mark.parametrize("arm", [r'{name: "a\e[2J"}', r'{name: a, "\e[2J": 1}'])
def test_nor_from_a_suite(write, fairstep, tmp_path, arm):
    suite = write("s.yaml", f"workloads: adder\narms: [{arm}]")
    *_, said = fairstep("run", "--suite", suite, "--out", tmp_path / "out", "--dry-run")
    assert r"\u001b[2" in said
    assert not RAW.search(said)
