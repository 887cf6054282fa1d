"""Has a remote host run a plan's jobs one by one, and copies each case back as it ends.

Nothing is sent while a job runs, so the copying never disturbs a measurement.
"""

import re
import secrets
import tempfile
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from fairstep.digests import data_digest
from fairstep.errors import FairstepError
from fairstep.files import short_digest, tree_digests, write_atomically
from fairstep.hosts.awake import kept_awake
from fairstep.paths import PACKAGE, cache_entry
from fairstep.planning.describing import describe
from fairstep.planning.earlier.hindered import keeps_its_result
from fairstep.planning.plan import Plan
from fairstep.planning.progress import log, say
from fairstep.planning.seeds import with_earlier_results
from fairstep.records import layout
from fairstep.records.layout import STATE
from fairstep.records.model import HostFacts
from fairstep.remote import mirror
from fairstep.remote.bundles import code_bundle, python_bundle
from fairstep.remote.link import Link, ssh_link
from fairstep.remote.wire import Wire
from fairstep.report.formats import counted, size

PAUSES_S = (1, 2, 4, 8, 15, *[30] * 19)
"""Between tries to reach a host: ten minutes in all."""


def remote_run_id(plan: Plan) -> str:
    """The same whenever this machine measures this run, so that what an earlier invocation left is found."""
    if not (ours := cache_entry("sender")).exists():  # A laptop's name can change with its network.
        write_atomically(ours, secrets.token_hex())
    return short_digest([ours.read_text(), str(plan.run)])


class RemoteRun:
    """A plan's measurement on another machine. Making one does all the slow work that needs no connection."""

    def __init__(self, plan: Plan) -> None:
        self._plan = plan
        self.bundles = python_bundle(plan.destination.platform), code_bundle()
        self._files = mirror.files_to_send(plan)
        self._digests = {name: data_digest(path) for name, path in self._files.items()}

    def measure(self, link: Link, on_loss: Callable[[], None] = lambda: None) -> None:
        """Connects again after a loss, unless `on_loss` raises."""
        pauses, due = iter(PAUSES_S), len(self._plan.due())
        while True:
            try:
                return self._connected(link)
            except ConnectionError as error:
                on_loss()
                if due > (due := len(self._plan.due())):
                    pauses = iter(PAUSES_S)
                if (pause_s := next(pauses, None)) is None:
                    raise FairstepError(
                        f"{link.name} still cannot be reached. Finished measurements are kept. {error}"
                    ) from None
                say(f"The connection to {link.name} was lost. Trying again in {pause_s} s.")
                time.sleep(pause_s)

    def _connected(self, link: Link) -> None:
        if missing := link.missing(self.bundles):
            say(f"Setting up Fairstep on {link.name}: {size(sum(path.stat().st_size for path in missing))} to send")
        for bundle in missing:
            link.send(bundle)
        with link.agent(*self.bundles, remote_run_id(self._plan)) as wire:
            _Session(self._plan, link.name, wire).measure(self._files, self._digests)


class _Session:
    """One connection to the agent on that machine."""

    def __init__(self, plan: Plan, host: str, wire: Wire) -> None:
        self._plan, self._host, self._wire = plan, host, wire

    def measure(self, files: Mapping[str, Path], digests: Mapping[str, str]) -> None:
        sent = self._plan.model_copy(update={"private": self._plan.private_folders()})
        devices = {arm.device for planned in sent.due().values() for arm in planned.running}
        needs_gpu = sent.destination.kind == "gcp" and devices != {"cpu"}
        reply = self._ask("load_plan", plan=sent.model_dump_json(), package=str(PACKAGE), needs_gpu=needs_gpu)
        self._plan = plan = self._plan.for_host(HostFacts.model_validate(reply["host"]))
        self._collect()
        due = plan.due()
        preparations = self._mirror(files, digests)
        plan.check_unchanged()
        for digest in dict.fromkeys(plan.software[env].digest for case in due.values() for env in case.environments):
            self._run("environment", digest)
            self._run("image", digest)
        for key in [key for key, probe in plan.probes.items() if needs_gpu and probe.device != "cpu"][:1]:
            self._run("gpu_check", key)
        if waiting := dict.fromkeys(key for case, key in preparations.items() if case in due):
            for key in waiting:
                self._run("prepare", key)
            self._mirror(files, digests)  # It may have written over files whose digests name the cases.
        states = self._ask("hindrances")["states"]
        for key, planned in due.items():
            if not keeps_its_result(planned.case, plan.hindered_attempt(key), states):
                self._run("case", key)  # It probes what has not been probed.
                self._collect()

    def _mirror(self, files: Mapping[str, Path], digests: Mapping[str, str]) -> dict[str, str]:
        """Returns the preparation that each case still waits for there."""
        names = self._ask("outdated", digests=digests, folders=mirror.folders_to_send(self._plan))["names"]
        if wanted := {name: files[name] for name in names}:
            say(f"Sending {counted(len(wanted), 'file')}, {size(sum(path.stat().st_size for path in wanted.values()))}")
        return dict(self._ask("preparations", wanted)["by_case"])

    def _run(self, job: str, subject: str) -> None:
        log(f"On the other machine: {job} {subject}")
        plan = with_earlier_results(self._plan)  # The other machine keeps none.
        due = plan.due()
        known = {key: one.model_dump(include={"skipped", "step_s"}) for key, one in due.items() if one.task.target}
        known |= {key: one.model_dump(include={"choices"}) for key, one in due.items() if one.choices}
        self._ask("run", job=job, subject=subject, collected=sorted(plan.cases.keys() - due.keys()), known=known)

    def _collect(self) -> None:
        """Every attempt that the host has, and interrupted ones too unless they can go on there."""
        name = None
        while True:
            with tempfile.TemporaryDirectory(prefix=".arriving-", dir=self._plan.run) as folder:
                (arrived := Path(folder, "attempt")).mkdir()
                self._wire.send({"op": "attempt", "stored": name})
                if (name := self._wire.receive(arrived)["name"]) is None:
                    return
                if not (match := re.fullmatch(r"cases/([a-z0-9-]+)/attempt-\d+", name)):
                    raise FairstepError(f"{self._host} sent {name!r}, which is not a folder of measurements.")
                _store(arrived, layout.case_folder(self._plan.run, match[1]))
            log(f"Copied back {name}")
            describe(self._plan)

    def _ask(self, op: str, files: Mapping[str, Path] | None = None, /, **arguments: Any) -> dict[str, Any]:
        self._wire.send({"op": op, **arguments}, files)
        return self._wire.receive(self._plan.run / STATE)


def _store(arrived: Path, case: Path) -> None:
    """Under the next number here, unless it came before and the host never heard that it had."""
    digests = tree_digests(arrived)
    if digests and not any(tree_digests(attempt) == digests for attempt in layout.attempts(case)):
        arrived.replace(layout.new_attempt(case))


@contextmanager
def locked_run(plan: Plan) -> Iterator[None]:
    """A second invocation would take the first one's attempts and machine for those of one that had died."""
    try:
        with FileLock(plan.run / STATE / "remote.lock", blocking=False), kept_awake():
            yield
    except Timeout:
        raise FairstepError(f"Another Fairstep command is measuring this suite on {plan.description.host}.") from None


def measure_over_ssh(plan: Plan) -> None:
    link = ssh_link(plan.destination.settings)
    try:
        link.missing([])  # A wrong address or key is not worth ten minutes of trying.
    except ConnectionError as error:
        remedy = (
            "Fairstep cannot answer prompts: `ssh` must log in with a key, "
            "and must already know the machine's host key."
        )
        raise FairstepError(f"{link.name} cannot be reached: {error}\n{remedy}") from None
    with locked_run(plan):
        RemoteRun(plan).measure(link)
