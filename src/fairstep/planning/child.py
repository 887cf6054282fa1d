"""Starts a job in a process of its own, which stops when our end of its standard input closes."""

import contextlib
import os
import subprocess
import sys
from pathlib import Path

from fairstep.interrupts import deferring_ctrl_c
from fairstep.planning.plan import Plan


def start_job(plan: Plan, job: str, subject: str, log: Path) -> "subprocess.Popen[bytes]":
    return given_its_plan(waiting_job(job, subject, log), plan)


def waiting_job(job: str, subject: str, log: Path) -> "subprocess.Popen[bytes]":
    """It imports what it needs, and then waits."""
    command = [sys.executable, "-P", "-m", "fairstep.workflow", job, subject, str(log)]
    # The thread variables that a job inherits never reach a trial. These keep numpy's pool in the job idle.
    variables = os.environ | {"OPENBLAS_NUM_THREADS": "1", "OMP_NUM_THREADS": "1"}
    with deferring_ctrl_c():
        return subprocess.Popen(command, stdin=subprocess.PIPE, env=variables)


def given_its_plan(child: "subprocess.Popen[bytes]", plan: Plan) -> "subprocess.Popen[bytes]":
    assert child.stdin
    with contextlib.suppress(BrokenPipeError):  # It was interrupted as it started, which its status shows.
        child.stdin.write(plan.model_dump_json().encode() + b"\n")
        child.stdin.flush()
    return child
