"""`fairstep pack`, and the zip file that comes back.

benchmarks/installation/packed.py tries other Pythons and versions of torch.
"""

import json
import os
import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest
from conftest import BIN, ROOT
from locked_python import locked_python
from made_up import Side, write_run
from services.processes import wait_until

from fairstep import limits
from fairstep.environments.install import uv_program
from fairstep.environments.own_pythons import host_launcher
from fairstep.errors import InputError
from fairstep.files import files_under
from fairstep.hosts.exclusive import LOCK_VARIABLE
from fairstep.planning.planner import make_plan
from fairstep.planning.request import make_request
from fairstep.records.archives import take_up_archive, write_archive

MODEL = """
import os
import time
from pathlib import Path

import toys


def fetch():
    (Path.home() / "width").write_text("16")


def build(batch: int = 8):
    assert (Path.home() / "width").read_text() == Path("../data/width").read_text()
    print(token := os.environ["MY_TOKEN"])
    time.sleep(600 * (token == "never-ending"))
    return toys.build(batch)
"""
SUITE = """
budget: 1s
runtime: native
secrets: [MY_TOKEN]
workloads: [{name: mine, file: model.py, prepare: model.py:fetch, files: ../data, params: {batch: [4, 8]}}]
arms: [openblas, mkl, {name: lower, env: cpu-openblas, vars: {ONEDNN_DEFAULT_FPMATH_MODE: BF16}}]
"""
TOKEN = "an-unguessable-value"


@pytest.fixture(scope="module")
def pack(tmp_path_factory):
    """Its project is deleted, and it is moved."""
    folder = tmp_path_factory.mktemp("packing")
    for name, text in {"code/model.py": MODEL, "code/suite.yaml": SUITE, "data/width": "16"}.items():
        (path := folder / "project" / name).parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text)
    shutil.copy(ROOT / "tests/support/toys.py", folder / "project/code")
    command = [BIN / "fairstep", "pack", "--suite", "project/code/suite.yaml", "--out", "pack"]
    done = subprocess.run(command, cwd=folder, env=os.environ | {"MY_TOKEN": TOKEN}, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    shutil.rmtree(folder / "project")
    return (folder / "pack").rename(folder / "à emporter")


@pytest.fixture(scope="module")
def scipy_folder(tmp_path_factory):
    python, more = locked_python(), tmp_path_factory.mktemp("scipy")
    install = [uv_program(), "pip", "install", "-q", "--no-deps", f"--python={python}", f"--target={more}", "scipy"]
    mirror = {"UV_DEFAULT_INDEX": os.environ["PIP_INDEX_URL"]} if "PIP_INDEX_URL" in os.environ else {}
    subprocess.run(install, env=mirror | dict(os.environ), check=True)
    return more


@pytest.fixture(scope="module")
def measuring(pack, scipy_folder):
    """Starts the pack in a Python that has none of Fairstep's libraries, without a network where that can be had."""
    python, more = locked_python(), scipy_folder
    offline = ["unshare", "--net"] if subprocess.run(["unshare", "--net", "true"]).returncode == 0 else []

    def start(out, *flags, token=TOKEN):
        variables = {"PATH": os.defpath, "HOME": "/nonexistent", "PYTHONPATH": str(more), "MY_TOKEN": token}
        variables[LOCK_VARIABLE] = os.environ.get(LOCK_VARIABLE, "")
        command = [*offline, python, "-B", pack / "measure.py", "--out", out, *flags]
        return subprocess.Popen(command, env=variables, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True)

    return start


def ended(process):
    said = process.communicate()[0]
    return process.returncode, said


@pytest.mark.real
@pytest.mark.one_core
@pytest.mark.xdist_group("pack")
def test_a_pack_is_small_and_holds_no_secret_and_no_path_of_this_machine(pack):
    assert sum(path.stat().st_size for path in files_under(pack)) < 50e6
    plan = (pack / "pack.json").read_text()
    assert [text for text in (TOKEN, str(pack.parent), str(ROOT), str(Path.home())) if text in plan] == []


@pytest.mark.real
@pytest.mark.one_core
@pytest.mark.xdist_group("pack")
def test_killed_and_started_again_from_its_archive_alone_it_finishes(measuring, tmp_path, fairstep):
    with measuring(tmp_path / "first", "--host", "node") as first:
        wait_until(lambda: first.poll() is not None or (tmp_path / "first/runs.zip").exists(), "the first case")
        first.kill()
        assert "1/2" in ended(first)[1]
    (tmp_path / "second").mkdir()
    shutil.copy(tmp_path / "first/runs.zip", tmp_path / "second")
    status, said = ended(measuring(tmp_path / "second", "--host", "node"))
    assert status == 0, said
    assert "Measuring mine (batch=8) on this machine" in said, said
    assert "Earlier results are reused for mine (batch=4)." in said, said
    summary = json.loads(fairstep("audit", "--json", archive := tmp_path / "second/runs.zip")[1])
    assert [(m["host"], m["arm"], m["status"]) for m in summary["measurements"]] == [
        ("node", "openblas", "ok"),
        ("node", "mkl", "skipped"),
        ("node", "lower", "ok"),
    ] * 2
    assert "only in `env`" in summary["measurements"][1]["reason"]
    assert [f["arm"] for f in summary["findings"] if (f["rule"], f["outcome"]) == ("same-precision", "fail")] == [
        "lower"
    ] * 2
    with zipfile.ZipFile(archive) as runs:
        texts = {name: runs.read(name).decode() for name in runs.namelist()}
    assert {arm["env"] for arm in json.loads(texts["node/suite/manifest.json"])["cases"][0]["arms"]} == {"host"}
    assert [name for name, text in texts.items() if TOKEN in text or str(tmp_path.parent) in text] == []


@pytest.mark.real
@pytest.mark.one_core
@pytest.mark.xdist_group("pack")
@pytest.mark.parametrize(
    ("flags", "token", "expected", "words"),
    [
        (["--deadline", "5s"], TOKEN, 3, "for mine (batch=4) and mine (batch=8). Give a longer --deadline"),
        (["--deadline", "soon"], TOKEN, 2, "--deadline: "),
        ([], "", 2, "export MY_TOKEN="),
    ],
)
def test_it_starts_nothing_that_cannot_end_well(measuring, tmp_path, flags, token, expected, words):
    status, said = ended(measuring(tmp_path, *flags, token=token))
    assert status == expected, said
    assert words in said, said
    assert list(tmp_path.glob("*/*/cases/*")) == [], said


@pytest.mark.real
@pytest.mark.one_core
@pytest.mark.xdist_group("pack")
def test_a_case_that_overruns_is_stopped_for_the_deadline(measuring, tmp_path):
    status, said = ended(measuring(tmp_path, "--deadline", "24s", token="never-ending"))
    assert status == 3, said
    assert "was stopped at the deadline" in said, said


@pytest.mark.real
@pytest.mark.one_core
@pytest.mark.xdist_group("pack")
def test_a_file_that_was_edited_in_the_pack_is_refused(pack, measuring, tmp_path):
    (file := pack / "files/project/data/width").write_text("32")
    status, said = ended(measuring(tmp_path))
    file.write_text("16")
    assert status == 2, said
    assert "width is missing, or has changed" in said, said


@pytest.mark.real
@pytest.mark.one_core
@pytest.mark.xdist_group("pack")
def test_a_python_without_torch_is_told_so(pack):
    done = subprocess.run([sys.executable, "-S", pack / "measure.py"], capture_output=True, text=True)
    assert done.returncode == 2
    assert "lacks torch, numpy, scipy, psutil" in done.stderr


def test_a_folder_with_other_files_is_not_packed_into(fairstep, write, tmp_path):
    write("measure.py", "mine")
    status, _, message = fairstep("pack", "--out", tmp_path)
    assert status == 2
    assert "holds other files" in message
    assert (tmp_path / "measure.py").read_text() == "mine"


def test_only_arms_that_differ_in_nothing_but_env_are_skipped(write, tmp_path):
    arms = "[mkl, {name: twin}, openblas, {name: openblas-1, threads: 1}, cuda]"
    request = make_request(
        "laptop", {"suite": write("s.yaml", f"workloads: [adder]\narms: {arms}"), "out": tmp_path}, False
    )
    (planned,) = make_plan(request.model_copy(update={"purpose": "pack"})).cases.values()
    assert list(planned.skipped) == ["openblas"]


def test_a_torch_that_a_clusters_module_provides_is_found_by_the_trials(write, tmp_path, monkeypatch):
    write("modules/torch/__init__.py", "")
    monkeypatch.syspath_prepend(tmp_path / "modules")
    monkeypatch.delitem(sys.modules, "torch", raising=False)
    monkeypatch.setenv("PYTHONPATH", str(tmp_path / "modules"))
    monkeypatch.setenv("LD_LIBRARY_PATH", "/apps/lib")
    launcher = host_launcher(None)
    assert dict(launcher.search_paths)["PYTHONPATH"].split(":")[0] == str(tmp_path / "modules")
    assert launcher.variables() == {"LD_LIBRARY_PATH": "/apps/lib"}


@pytest.fixture
def archive(tmp_path):
    write_run(tmp_path / "runs", Side("a"), Side("b", 5))
    write_archive(tmp_path / "runs")
    return tmp_path / "runs/runs.zip"


def test_an_archive_reads_as_its_folder_does(archive, fairstep):
    assert fairstep("audit", "--json", archive) == fairstep("audit", "--json", archive.parent)


def test_one_that_was_cut_short_is_refused(archive, fairstep):
    archive.write_bytes(archive.read_bytes()[:-100])
    status, _, message = fairstep("audit", archive)
    assert status == 2
    assert "copy it again" in message


@pytest.mark.parametrize("limit", ["ARCHIVE_BYTES", "ARCHIVE_FILES"])
def test_one_past_a_limit_is_refused(archive, fairstep, monkeypatch, limit):
    monkeypatch.setattr(limits, limit, 5)
    status, _, message = fairstep("audit", archive)
    assert status == 2
    assert "over the limit" in message


def test_no_name_in_one_leads_out_of_its_folder(archive, fairstep, tmp_path):
    with zipfile.ZipFile(archive, "a") as runs:
        runs.writestr(f"../../../../../..{tmp_path}/escaped", "")
    assert fairstep("audit", archive)[0] == 0
    assert not (tmp_path / "escaped").exists()


def test_one_beside_its_folder_or_its_copy_is_not_compared_with_itself(archive, fairstep, tmp_path):
    copy = shutil.copy(archive, tmp_path / "runs (1).zip")
    assert fairstep("audit", "--json", archive, copy, archive.parent) == fairstep("audit", "--json", archive.parent)


def test_one_with_backslashes_for_slashes_is_read(archive, fairstep, tmp_path):
    with zipfile.ZipFile(archive) as runs, zipfile.ZipFile(tmp_path / "windows.zip", "w") as other:
        for name in runs.namelist():
            other.writestr(name.replace("/", "\\"), runs.read(name))
    assert fairstep("audit", "--json", tmp_path / "windows.zip") == fairstep("audit", "--json", archive)


def test_one_with_results_that_its_folder_lacks_is_not_written_over(archive, tmp_path):
    take_up_archive(archive.parent)
    write_run(tmp_path / "other", Side("a"), host="node")
    shutil.copy(archive, tmp_path / "other")
    with pytest.raises(InputError, match=r"holds results that .* lacks"):
        take_up_archive(tmp_path / "other")


@pytest.mark.real
@pytest.mark.slow
def test_a_packed_script_runs_in_the_python_that_measures(tmp_path, fairstep, scipy_folder):
    (project := tmp_path / "project").mkdir()
    shutil.copy(ROOT / "tests/support/scripts/plain.py", project)
    (project / "s.yaml").write_text("budget: 1s\nworkloads: [{name: mine, script: python plain.py --save-every 100}]")
    assert fairstep("pack", "--suite", project / "s.yaml", "--out", tmp_path / "pack")[0] == 0
    shutil.rmtree(project)
    variables = {"PATH": os.defpath, "HOME": "/nonexistent", "PYTHONPATH": str(scipy_folder)}
    command = [locked_python(), "-B", tmp_path / "pack/measure.py", "--out", tmp_path / "runs"]
    done = subprocess.run(command, env=variables, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    summary = json.loads(fairstep("audit", "--json", tmp_path / "runs/runs.zip")[1])
    assert [(m["status"], m["items_per_step"]) for m in summary["measurements"]] == [("ok", 8)]
    assert not list(tmp_path.rglob("best.pt"))
