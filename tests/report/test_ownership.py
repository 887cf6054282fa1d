"""No file that Fairstep did not write is replaced, and its own are."""

import shutil
import subprocess

import pytest
from conftest import BIN, ROOT
from made_up import Side, write_run
from studies import write_microbench

from fairstep.environments.locking.locks import this_platform
from fairstep.errors import InputError
from fairstep.notebook.suites import write_suite
from fairstep.workflow.printing import publish_pdf
from fairstep.workflow.publish import publish

pytestmark = pytest.mark.long

REPORT = ["summary.json", "summary.csv", "summary.md", "report.html", "report.pdf", "figures/ratios.svg"]
RELEASED = ROOT / "tests/runs/released-example"
TIMES = "step,step_ms\n" + "".join(f"{step},{100 + step % 3}\n" for step in range(40))
THEIRS = {
    "summary.json": '{\n "format": 1,\n "best_loss": 0.1\n}\n',
    "summary.csv": "run,host,loss\n1,a,0.1\n",
    "summary.md": "# What Fairstep told us\n\nSee report.html and report.pdf.\n",
    "report.html": "<!doctype html><title>Notes on Fairstep 1</title>",
    "report.pdf": "%PDF-1.7 my thesis",
    "figures/ratios.svg": "<svg/>",
}


@pytest.fixture(autouse=True)
def here(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    return write_run(tmp_path_factory.mktemp("runs"), Side("a"), Side("b"), rounds=3, others=None)


@pytest.fixture
def microbench(tmp_path):
    return write_microbench(tmp_path)


def contents(folder):
    return {path: path.is_file() and path.read_bytes() for path in folder.rglob("*")}


@pytest.fixture
def refused(fairstep, tmp_path):
    """Returns the message of a command that must leave the folder as it was."""

    def call(*arguments):
        before = contents(tmp_path)
        status, _, message = fairstep(*arguments)
        assert status == 2
        assert contents(tmp_path) == before
        return message

    return call


def test_an_import_does_not_replace_its_input(write, refused):
    write("summary.csv", TIMES)
    assert "summary.csv: the report would replace this very file" in refused("import", "summary.csv", "--out", ".")


@pytest.mark.parametrize("name", REPORT)
@pytest.mark.parametrize("command", ["import", "report", "run"])
def test_a_users_file_with_the_name_of_an_output_stops_the_command(write, refused, run, command, name):
    write(name, THEIRS[name])
    given = {"import": [write("times.csv", TIMES)], "report": [run], "run": []}[command]
    assert f"{name}: Fairstep did not write it" in refused(command, *given, "--out", ".")


@pytest.mark.real
def test_snakemake_does_not_delete_one_either(write, tmp_path):
    theirs = write("summary.md", THEIRS["summary.md"])
    command = [BIN / "snakemake", "--profile", "laptop", "--forceall", "--config", f"out={tmp_path}"]
    done = subprocess.run(command, cwd=ROOT, capture_output=True, text=True)
    assert "summary.md: Fairstep did not write it" in done.stderr
    assert theirs.read_text() == THEIRS["summary.md"]


def test_an_empty_file_a_link_and_a_folder_are_the_users_too(write, refused, run, tmp_path):
    write("summary.csv", "")
    (tmp_path / "summary.md").symlink_to(RELEASED / "summary.md")
    (tmp_path / "report.pdf").mkdir()
    assert "summary.csv, summary.md, report.pdf: Fairstep did not write them" in refused("report", run, "--out", ".")


def test_a_summary_that_the_user_has_added_to_is_theirs(write, refused, run):
    write("summary.md", (RELEASED / "summary.md").read_bytes() + b"\nWe chose MKL.\n")
    assert "summary.md: Fairstep did not write it" in refused("report", run, "--out", ".")


def test_a_suite_that_lies_where_its_copy_would_go_is_kept(write, refused):
    suite = write("laptop/suite/suite.yaml", "workloads: adder  # mine")
    assert "suite.yaml: Fairstep did not write it" in refused("run", "--suite", suite, "--out", ".")


def test_so_is_an_origin_of_the_users(write, refused):
    write("laptop/quick/origin.json", '{"from": "the lab"}')
    assert "origin.json: Fairstep did not write it" in refused("run", "--out", ".")


@pytest.mark.parametrize("line_end", [b"\n", b"\r\n"])
def test_the_report_of_the_release_is_replaced_and_then_our_own(run, tmp_path, line_end):
    shutil.copytree(RELEASED / "figures", tmp_path / "figures")
    for name in REPORT:
        released = (RELEASED / name).read_bytes()
        as_git_left_it = released.replace(b"\r\n", b"\n").replace(b"\n", line_end)
        (tmp_path / name).write_bytes(released if name == "report.pdf" else as_git_left_it)
    before = contents(tmp_path)
    publish([run], tmp_path)
    publish([run], tmp_path)
    assert [name for name in REPORT if contents(tmp_path).get(tmp_path / name) == before[tmp_path / name]] == []


def test_our_own_pdf_is_replaced(run, tmp_path):
    publish([run], tmp_path)
    publish_pdf(tmp_path)
    publish([run], tmp_path)
    assert not (tmp_path / "report.pdf").exists()


def test_a_report_of_nothing_measured_is_ours_too(tmp_path):
    run = write_run(tmp_path, Side("a", status="failed"), others=None)
    publish([run], tmp_path)
    publish([write_run(tmp_path / "next", Side("mended"), rounds=3, others=None)], tmp_path)
    assert "mended" in (tmp_path / "summary.md").read_text()


def test_the_microbenchmarks_files_are_ours_and_the_data_sets_are_not(microbench, write, tmp_path):
    publish([tmp_path], tmp_path)
    publish([tmp_path], tmp_path)
    write("microbench/summary.csv", "GPU,Platform,fp16 burst TFLOP/s\nT4,Colab,40\n")
    with pytest.raises(InputError, match=r"microbench/summary.csv: Fairstep did not write it"):
        publish([tmp_path], tmp_path)


def test_init_keeps_another_schema_and_renews_its_own(write, refused, fairstep):
    write("suite.schema.json", '{"title": "Our test suite"}')
    assert "suite.schema.json: Fairstep did not write it" in refused("init")
    ours = write("suite.schema.json", fairstep("schema")[1][:500])
    fairstep("init")
    assert ours.read_text() == fairstep("schema")[1]


def test_lock_keeps_another_tools_lock_and_renews_its_own(write, refused, fairstep):
    environment = write("env.yaml", "extends: cpu-openblas")
    lock = write(f"env.{this_platform()}.lock.json", '{"made by": "another tool"}')
    assert f"{lock.name}: Fairstep did not write it" in refused("lock", environment)
    lock.write_text('{"platform": "linux-64", "spec_digest": "outdated", "packages": []}')
    fairstep("lock", environment)
    assert '"name": "pytorch"' in lock.read_text()


def test_a_notebook_keeps_a_users_suite_and_renews_its_own(write, tmp_path):
    write_suite({"workloads": "adder"}, "ours", tmp_path)
    assert "microgpt" in write_suite({"workloads": "microgpt"}, "ours", tmp_path).read_text()
    theirs = write("mine.yaml", "workloads: adder")
    with pytest.raises(InputError, match=r"mine.yaml: Fairstep did not write it"):
        write_suite({"workloads": "microgpt"}, "mine", tmp_path)
    assert theirs.read_text() == "workloads: adder"
