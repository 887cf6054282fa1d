"""The plan as Snakemake needs it: the files that link its rules, and a way to run each job."""

import atexit
import logging
import os
import shutil
import subprocess
import sys
import time
from collections.abc import Iterable, Mapping
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import Any

from fairstep.environments.install import allocators_prefix
from fairstep.environments.rootfs import recipe_digest
from fairstep.environments.software import Software
from fairstep.environments.unusable import forget_unusable, why_unusable
from fairstep.errors import FairstepError, explain
from fairstep.files import SHORT_DIGEST, slug
from fairstep.hosts import slurm
from fairstep.hosts.exclusive import hold_until_exit
from fairstep.measure.preflight.preparation import preparation_key
from fairstep.paths import cache, read_only_cache
from fairstep.planning.child import given_its_plan, waiting_job
from fairstep.planning.describing import manifest_marker
from fairstep.planning.earlier.notes import CHOSEN_CASES, UNFINISHED_AGAIN
from fairstep.planning.earlier.origins import claim_run, find_run
from fairstep.planning.plan import PlannedCase
from fairstep.planning.planner import make_plan
from fairstep.planning.request import Request, request_from_snakemake
from fairstep.planning.seeds import with_earlier_results
from fairstep.records.layout import STATE
from fairstep.remote import renting
from fairstep.workflow import shutdown
from fairstep.workflow.announcement import announce
from fairstep.workflow.overhead import Overhead

# No `--quiet` setting hides just these, and they would break into the progress bar.
_CHATTER = (
    "Assuming unrestricted",
    "Using shell",
    "Select jobs to",
    "Execute ",
    "Touching output file",
    "Updating checkpoint",
    "DAG of jobs will be updated",
    "No job memory information",
    "No SLURM account given",
    "No account was given",
    "Unable to guess SLURM account",
)
_PROGRESS_EVENTS = ("job_info", "job_finished", "progress", "resources_info", "run_info")
_INVOCATIONS = f"{STATE}/invocations"


class Graph:
    """Every output but the report is an empty marker, so nothing that Snakemake deletes is ever data.

    The logs say which cases are due, since someone may have deleted them. The markers of that work lie in a folder of
    this invocation's own, so none is left over from an earlier one.
    """

    def __init__(self, request: Request) -> None:
        self._request, self._overhead = request, Overhead()
        self.plan = plan = make_plan(request)
        self._due, self._preparations = plan.due(), plan.preparations()
        self._waiting: dict[str, subprocess.Popen[bytes]] = {}
        self._replanned = not self._preparations
        own = plan.run / _INVOCATIONS / request.invocation
        self.environment = str(cache("markers", "{software}.installed"))
        self.image = str(cache("markers", f"{{software}}.{plan.runtime}-{recipe_digest()[:6]}.ready"))
        self.probe = str(plan.run / STATE / "{probe}.probed")
        self.prepared = str(own / "{preparation}.prepared")
        self.case = str(own / "{case}.measured")
        self.rehearsed = str(own / "rehearsed")
        self.collected = str(own / "collected")
        self.manifest = str(manifest_marker(plan))
        self.report = [str(plan.out / name) for name in ("report.html", "summary.json", "summary.csv", "summary.md")]
        self.pdf = str(plan.out / "report.pdf")

    def log(self, name: str) -> str:
        return str(self.plan.out / ".logs" / f"{self._request.host}-{self.plan.run.name}" / f"{name}.log")

    def measured(self, prepare: Any) -> list[str]:
        """What the manifest waits for. `prepare` is that checkpoint: the files that it makes rename the cases."""
        if not self._replanned and self._request.purpose != "look":
            for key in self._preparations:
                prepare.get(preparation=key)
            self.plan, self._replanned = make_plan(self._request), True
            self._due = self.plan.due()
            CHOSEN_CASES.write(self.plan.run, dict.fromkeys(self.plan.cases))
        if self.plan.destination.is_remote:
            markers = [self.collected] if self._due else []
        else:
            markers = [self.case.replace("{case}", key) for key in self._due]
        return [*self._unprepared(self._preparations), *markers]

    def before_preparation(self, key: str) -> list[str]:
        return self._local_images([self._preparations[key]])

    def before_probe(self, key: str) -> list[str]:
        return self._images([self.plan.software[self.plan.probes[key].env]])

    def before_case(self, key: str) -> list[str]:
        planned = self._planned(key)
        if self.plan.host is None:  # Its job probes the node that it gets.
            markers = self._images(self.plan.software[arm.env] for arm in planned.running)
        else:
            markers = [self.probe.replace("{probe}", key) for key in sorted(set(planned.probes.values()))]
            markers += self._images(self.plan.software[a.env] for a in planned.running if a.name not in planned.probes)
        markers += self._images(self.plan.software[env] for env in planned.environments if planned.case.is_search)
        markers += [self.case.replace("{case}", earlier) for earlier in self.plan.before(key) if earlier in self._due]
        return [*self._unprepared([preparation_key(planned.task)]), *markers]

    def before_rehearsal(self) -> list[str]:
        return self._local_images(self._due.values())

    def before_remote(self) -> list[str]:
        destination = self.plan.destination
        return [self.rehearsed] if destination.kind == "gcp" and destination.settings.local_check else []

    def case_resources(self) -> dict[str, object]:
        if self.plan.destination.kind != "slurm":
            return {}
        settings = self.plan.destination.settings

        def runtime(wildcards: Any) -> int:
            planned = self._planned(wildcards.case)
            if planned.task.target:  # Snakemake asks again once the jobs before it have ended.
                planned = with_earlier_results(self.plan).cases[planned.case.key]
            return round(slurm.time_limit_s(settings, planned.longest_s) / 60)

        return slurm.resources(settings) | {"runtime": runtime}

    def run(self, job: str, subject: str, log: object) -> None:
        if job in ("manifest", "report", "pdf"):  # Snakemake deletes a report before it has it written.
            hold_until_exit(self.plan.out / ".logs/report.lock", "Another Fairstep command is writing this report.")
        began, child = time.monotonic(), self._waiting.pop(job, None) or waiting_job(job, subject, Path(str(log)))
        if job == "manifest":  # All is measured, so the next two can import while this one works.
            self._waiting = {later: waiting_job(later, "", Path(self.log(later))) for later in ("report", "pdf")}
        with given_its_plan(child, self._overhead.applied_to(self.plan)), shutdown.tied(child):
            if child.wait():
                # Snakemake is needed here alone, so that planning and measuring work without it.
                from snakemake_interface_common.exceptions import WorkflowError

                ended = "was stopped" if shutdown.stopping.is_set() else "did not finish"
                raise WorkflowError(f"The workflow's `{job}` job {ended}. Run the same command again to resume.")
        self._overhead.note(self.plan, job, subject, time.monotonic() - began)

    def _planned(self, key: str) -> PlannedCase:
        if key not in self.plan.cases:
            raise FairstepError(
                "The suite file or your code changed while this job waited. Run the same command again."
            )
        return self.plan.cases[key]

    def _local_images(self, cases: Iterable[PlannedCase]) -> list[str]:
        return self._images(planned.local_run.software for planned in cases if planned.local_run)

    def _images(self, used: Iterable[Software]) -> list[str]:
        return sorted({self.image.replace("{software}", self._wildcard(one)) for one in used if one.is_pinned})

    def _wildcard(self, software: Software) -> str:
        # A run first deletes the markers of an environment that failed. A dry run looks for others instead.
        retry = "retry-" if self._request.purpose == "look" and why_unusable(software) else ""
        return f"{retry}{slug(Path(software.name).name)}-{software.digest[:SHORT_DIGEST]}"

    def _unprepared(self, keys: Iterable[str | None]) -> list[str]:
        """A dry run never gets past a checkpoint. So it shows the cases under their present names, after `prepare`."""
        if self._request.purpose != "look":
            return []
        return [self.prepared.replace("{preparation}", key) for key in keys if key and key in self._preparations]


def graph_or_exit(config: Mapping[str, object]) -> Graph:
    try:
        request = request_from_snakemake(config, sys.argv)
        if request.purpose == "look":
            atexit.register((stack := ExitStack()).close)
            stack.enter_context(read_only_cache())
        graph = _claimed(request) if request.purpose == "run" else Graph(request)
        if request.purpose != "job":
            announce(graph.plan, dry_run=request.purpose == "look")
        if request.purpose == "run" and graph.plan.due():
            _check_destination(graph)
    except FairstepError as error:
        print(f"fairstep: {error}", file=sys.stderr)
        sys.exit(error.exit_code)
    except KeyboardInterrupt:
        sys.exit(130)
    except OSError as error:
        sys.exit(f"fairstep: {explain(error)}")
    if request.purpose != "look":
        logging.getLogger("snakemake.logging").addFilter(_is_news)
    return graph


def _claimed(request: Request) -> Graph:
    """Two invocations for one run would measure the same cases. Only a run gets here, and never a dry run."""
    shutdown.watch()
    graph = Graph(request)
    while True:
        run = graph.plan.run
        waited = hold_until_exit(run / STATE / "run.lock", "Another Fairstep command is measuring this suite.")
        # Meanwhile another suite of the same name may have taken the folder.
        if not waited and run == find_run(run.parent, graph.plan.suite_file, graph.plan.origin, request.base):
            break
        graph = Graph(request)
    claim_run(run, graph.plan.suite_file, graph.plan.origin)
    forget_unusable()
    shutil.rmtree(run / _INVOCATIONS, ignore_errors=True)
    CHOSEN_CASES.write(run, dict.fromkeys(graph.plan.cases))
    if request.again:
        UNFINISHED_AGAIN.write(run, {key: planned.superseded for key, planned in graph.plan.cases.items()})
    return graph


def _is_news(record: logging.LogRecord) -> bool:
    return not str(record.msg).startswith(_CHATTER) and getattr(record, "event", None) not in _PROGRESS_EVENTS


def _check_destination(graph: Graph) -> None:
    """Before minutes go into building images."""
    if graph.plan.destination.kind == "gcp":
        renting.check_access(graph.plan)
    elif graph.plan.destination.kind == "slurm":
        slurm.check_partition(graph.plan.destination.settings.partition)
        os.environ.update(slurm.VARIABLES)
        arms = (arm for planned in graph.plan.due().values() for arm in planned.running)
        if any(arm.tune or arm.allocator != "system" for arm in arms):  # The nodes may have no network.
            with suppress(FairstepError):
                allocators_prefix()
