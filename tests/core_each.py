"""`--core-each`: to Fairstep, each of xdist's processes is a host with one core and a lock of its own."""

import os
import tempfile
from contextlib import ExitStack
from pathlib import Path

import pytest
from workflows import snakemake

from fairstep.hosts.exclusive import LOCK_VARIABLE, exclusive_host
from fairstep.hosts.facts import host_facts


@pytest.hookimpl(tryfirst=True)
def pytest_sessionstart(session):
    session.config.add_cleanup((stack := ExitStack()).close)
    folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
    if worker := os.environ.get("PYTEST_XDIST_WORKER"):
        os.environ[LOCK_VARIABLE] = str(folder / "host.lock")
        take_core(int(worker.removeprefix("gw")))
    else:
        renew_markers(folder)
        stack.enter_context(exclusive_host())


def take_core(number):
    if hasattr(os, "sched_setaffinity"):
        cores = host_facts().cores
        os.sched_setaffinity(0, cores[number % len(cores)])


def renew_markers(folder):
    """All invocations share an image's markers, and one that renews them would take them from under another."""
    (folder / "suite.yaml").write_text("workloads: [adder]\narms: [mkl, openblas]")
    snakemake(folder / "suite.yaml", folder / "out", "--until", "image")
