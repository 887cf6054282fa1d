"""Runs the real workflow, as a user would."""

import json
import shutil
import subprocess

from conftest import BIN, ROOT
from faults.planting import measured

from fairstep.workflow.publish import publish


def snakemake_command(suite, out, *config, profile="laptop"):
    return [BIN / "snakemake", "--profile", profile, "--config", f"suite={suite}", f"out={out}", *config]


def snakemake(*arguments, **named):
    return subprocess.run(snakemake_command(*arguments, **named), cwd=ROOT, capture_output=True, text=True)


def fairstep_run(folder, name, suite, *flags):
    (folder / f"{name}.yaml").write_text(suite)
    command = [BIN / "fairstep", "run", "--suite", f"{name}.yaml", "--out", name, *flags]
    done = subprocess.run(command, cwd=folder, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done


def without_snakemake(folder, suite, probes, name="suite", **given):
    """The same jobs in this process, and all of the report but the PDF. That takes half the time."""
    folder.mkdir(exist_ok=True)
    shutil.copy(ROOT / "tests/support/toys.py", folder)
    measured(folder, suite, probes=probes, name=name, **given)
    publish([folder], folder)
    return summary_of(folder)


def summary_of(out):
    return json.loads((out / "summary.json").read_text())


def failures(summary):
    return {(f["rule"], f["arm"]): f["evidence"] for f in summary["findings"] if f["outcome"] == "fail"}


def git(folder, *words):
    command = ["git", "-c", "user.name=test", "-c", "user.email=test@example.invalid", *words]
    return subprocess.run(command, cwd=folder, check=True, capture_output=True, text=True).stdout.strip()
