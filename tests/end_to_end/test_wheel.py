"""The wheel, installed outside the checkout. benchmarks/installation/installed.py does the same with nothing shared."""

import os
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest
from conftest import ROOT
from locked_python import locked
from workflows import summary_of

pytestmark = pytest.mark.long


@pytest.fixture(scope="module")
def installed(tmp_path_factory):
    folder, pip = tmp_path_factory.mktemp("où j'installe"), [sys.executable, "-m", "pip", "--quiet"]
    subprocess.run([*pip, "wheel", "--no-deps", "--no-build-isolation", f"--wheel-dir={folder}", ROOT], check=True)
    (wheel,) = folder.glob("*.whl")
    subprocess.run([*pip, "install", "--no-deps", "--no-index", f"--target={folder / 'lib'}", wheel], check=True)
    return wheel, os.environ | {"PYTHONPATH": str(folder / "lib")}


def test_the_wheel_has_every_file_that_a_run_needs_and_no_other(installed):
    def files(folder):
        found = (path for path in (ROOT / folder).rglob("*") if path.is_file() and "__pycache__" not in path.parts)
        return {path.relative_to(ROOT) for path in found}

    assets = {Path("Snakefile")}.union(*map(files, ("containers", "envs", "report", "workflow")))
    wanted = {f"fairstep/_assets/{path}" for path in assets} | {str(path.relative_to("src")) for path in files("src")}
    assert {name for name in zipfile.ZipFile(installed[0]).namelist() if ".dist-info/" not in name} == wanted


@pytest.mark.real
@pytest.mark.one_core
def test_the_starter_reaches_a_report_from_the_wheel_with_no_network(installed, containers, tmp_path):
    def run(*words, offline=False):
        command = [sys.executable, *words]
        if offline and subprocess.run(["unshare", "--net", "true"]).returncode == 0:
            command = ["unshare", "--net", *command]
        done = subprocess.run(command, cwd=tmp_path, env=installed[1], capture_output=True, text=True)
        assert done.returncode == 0, done.stderr
        return done.stdout

    assert run("-c", "from fairstep.paths import asset; print(asset())").startswith(installed[1]["PYTHONPATH"])
    run("-m", "fairstep", "init", "mon modèle")
    suite = tmp_path / "mon modèle/suite.yaml"
    suite.write_text(suite.read_text().replace("60s", "1s"))
    containers.launcher(locked("cpu-openblas"))  # Fills the cache.
    run("-m", "fairstep", "run", "--suite", suite, "--env=cpu-openblas", offline=True)
    summary = summary_of(tmp_path / "results")
    assert [summary["measurements"][0][key] for key in ("arm", "status", "runtime")] == ["original", "ok", "apptainer"]
    assert [row["items"] for row in summary["projections"] if row["arm"] == "original"] == [10_000, 100_000_000]
    assert (tmp_path / "results/report.pdf").is_file()
