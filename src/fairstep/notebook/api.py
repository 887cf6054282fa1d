"""`fairstep.run` and `fairstep.load`."""

import html
import json
import os
from collections.abc import Callable, Mapping
from functools import cached_property
from pathlib import Path
from typing import Any

from fairstep.audit.results import audit_runs
from fairstep.errors import FairstepError, InputError
from fairstep.notebook.suites import write_suite
from fairstep.planning.request import DEFAULT_OUT, DEFAULT_PROFILE, make_request
from fairstep.records.reading import read_runs
from fairstep.report.formats import one_line
from fairstep.report.outputs.html import render_html
from fairstep.report.outputs.summary_json import summary_json
from fairstep.suite.schema import Suite, WorkloadEntry
from fairstep.workflow.launch import run_workflow

_Path = str | os.PathLike[str]
_FLAGS = ("host", "env", "runtime", "trace", "ssh", "project")


class Report:
    """The audited results of some runs. A notebook shows it as the HTML report."""

    def __init__(self, *folders: _Path) -> None:
        self._results = audit_runs(*read_runs([Path(folder).expanduser() for folder in folders]))

    @cached_property
    def summary(self) -> dict[str, Any]:
        """What summary.json holds."""
        return dict(json.loads(summary_json(self._results)))

    @cached_property
    def html(self) -> str:
        return render_html(self._results)

    def __repr__(self) -> str:
        rows = (
            f"{c['workload']}: {c['candidate']} against {c['baseline']}, {c['verdict']}"
            for c in self.summary["comparisons"]
        )
        return one_line(f"<Report: {'; '.join(rows) or 'no comparison'}>")

    def _repr_html_(self) -> str:
        # In a frame, so that its styles stay out of the notebook's. There a bare #link would load the notebook's page.
        page = html.escape(self.html.replace('href="#', 'href="about:srcdoc#'))
        return (
            f'<iframe sandbox="allow-scripts" srcdoc="{page}" style="width: 100%; height: 40rem; border: 0"></iframe>'
        )


def load(*folders: _Path) -> Report:
    """Read and audit runs, as `fairstep audit` does. The default is `results`."""
    return Report(*folders or [DEFAULT_OUT])


def run(
    suite: _Path | Mapping[str, Any] | Callable[..., Any],
    *,
    profile: str = DEFAULT_PROFILE,
    out: _Path = DEFAULT_OUT,
    again: bool = False,
    name: str | None = None,
    **keys: Any,
) -> Report:
    """Measure as `fairstep run` does, and return the report of all runs in `out`.

    Args:
        suite: A built-in suite's name, a suite's file, a suite's keys, or a function that returns a `Workload`.
        name: Of a suite given in Python, which is written to NAME.yaml. The default is the function's, or "notebook".
        keys: The flags `host`, `env`, `runtime`, `trace`, `ssh` and `project`. With a function, also any key of a
            suite or of a workload, such as `arms`, `budget` or `params`.

    Raises:
        fairstep.InputError: Something given cannot be used.
        fairstep.FairstepError: The workflow did not finish.
    """
    flags = {flag: keys.pop(flag) for flag in _FLAGS if flag in keys}
    if callable(suite):
        name = name or getattr(suite, "__name__", None)
        of_workload = sorted(WorkloadEntry.model_fields.keys() - Suite.model_fields.keys())
        own = {key: keys.pop(key) for key in of_workload if key in keys}
        suite = {"workloads": [{"name": name, "file": suite, **own}]}
    if isinstance(suite, Mapping):
        suite = write_suite({**suite, **keys}, name or "notebook", Path.cwd()).name
    elif not isinstance(suite, str | os.PathLike):
        raise InputError(f"A {type(suite).__name__} is no suite. Give the function that makes it, without calling it.")
    elif keys or name:
        raise InputError(
            f"`{next(iter(keys), 'name')}` cannot be given with a suite's file or name. Put it in the suite."
        )
    request = make_request(profile, {"suite": os.fspath(suite), "out": os.fspath(out), **flags}, again)
    if run_workflow(request, dry_run=False):
        raise FairstepError("The workflow did not finish, and has said why. The same call resumes it.")
    return load(request.out_folder())
