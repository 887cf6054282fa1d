"""Runs the real workflow, as a user would."""

import json
import subprocess

from conftest import BIN, ROOT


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


def summary_of(out):
    return json.loads((out / "summary.json").read_text())


def failures(summary):
    return {(f["rule"], f["arm"]): f["evidence"] for f in summary["findings"] if f["outcome"] == "fail"}
