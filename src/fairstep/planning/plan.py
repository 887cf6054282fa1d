"""Everything that an invocation will do. It can be made for a host that has not been seen, and settled there."""

from pathlib import Path

from pydantic import Field

from fairstep.environments.pins import Lock
from fairstep.environments.software import Software
from fairstep.files import SHORT_DIGEST, digest_of, slug
from fairstep.measure import pacing
from fairstep.measure.preparation import is_prepared, preparation_key
from fairstep.measure.support import skip_reason
from fairstep.paths import PACKAGE, cache
from fairstep.planning.destination import Destination
from fairstep.planning.origins import Origin
from fairstep.records import layout
from fairstep.records.model import Arm, Case, Description, HostFacts, Manifest, Record
from fairstep.records.scrub import Scrubber
from fairstep.suite.task import Task

_COMPILING_S, _TRAINING_S = 120, 900
_NOTED_PACKAGES = ("python", "pytorch", "numpy", "mkl", "libopenblas", "libblas", "llvm-openmp", "libgomp")


class PlannedProbe(Record):
    env: str
    threads: int
    vars: dict[str, str]
    device: str


class Errands(Record):
    """How this machine runs a workload's `prepare`, and its one step before a host is rented."""

    software: Software
    vars: dict[str, str]


class PlannedCase(Record):
    case: Case
    task: Task
    skipped: dict[str, str]
    probes: dict[str, str] = {}
    """The key of the probe for each arm that will run, once the plan is settled."""
    errands: Errands | None = None
    superseded: str | None = None
    """The attempt that `--again` is to replace."""

    @property
    def running(self) -> list[Arm]:
        return [arm for arm in self.task.arms if arm.name not in self.skipped]

    @property
    def expected_s(self) -> float:
        devices = [arm.device for arm in self.running]
        return max(self.case.budget_s, pacing.least_case_s(devices)) if devices else 0.0

    @property
    def longest_s(self) -> float:
        """A generous guess, for a time limit. Nothing is known yet of how long a step or a compilation takes."""
        extra_s = sum(_COMPILING_S * arm.compiles + _TRAINING_S * bool(arm.train_steps) for arm in self.running)
        return 3 * self.expected_s + extra_s


class Plan(Record):
    again: bool
    base: Path
    out: Path
    run: Path
    suite_file: Path
    origin: Origin
    suite_text: str
    runtime: str
    destination: Destination
    description: Description
    code_digest: str
    """Of all in Fairstep that bears on a measurement."""
    software: dict[str, Software]
    """By environment."""
    cases: dict[str, PlannedCase]
    host: HostFacts | None = None
    """None until the plan is settled."""
    probes: dict[str, PlannedProbe] = {}
    private: dict[str, str] = {}
    """On a remote host: the sender's private folders, and what a run shows in their place."""
    collected: list[str] = []
    """On a remote host: the cases that the sender has."""
    secrets: dict[str, str] = Field(default={}, repr=False)
    """The suite's `secrets`, with their values. A plan is only ever sent through a pipe, and never stored."""
    credentials: list[str] = Field(default=[], repr=False)
    """Those that were typed into the suite or the code."""

    def on(self, host: HostFacts) -> "Plan":
        """Settled for this hardware. No case's key changes."""
        probes, cases, scrubber = {}, {}, Scrubber({}, self.credentials)
        for key, planned in self.cases.items():
            reasons = {arm.name: skip_reason(arm, planned.task, host) for arm in planned.running}
            skipped = planned.skipped | {name: reason for name, reason in reasons.items() if reason}
            keys = {}
            for arm in (arm for arm in planned.running if arm.name not in skipped):
                probe = PlannedProbe(env=arm.env, threads=host.default_threads, vars=arm.vars, device=arm.device)
                shown = scrubber.data(probe.model_dump())
                identity = [self.code_digest, host.identity(), self.software[arm.env].digest, shown]
                keys[arm.name] = key_of(arm.env, identity)
                probes[keys[arm.name]] = probe
            cases[key] = planned.model_copy(update={"skipped": skipped, "probes": keys})
        software = {name: used for name, used in self.software.items() if any(p.env == name for p in probes.values())}
        return self.model_copy(update={"host": host, "probes": probes, "cases": cases, "software": software})

    @property
    def suite_folder(self) -> Path:
        return self.suite_file.parent

    @property
    def uses_gpu(self) -> bool:
        """Only once it is settled."""
        return any(probe.device.startswith("cuda") for probe in self.probes.values())

    @property
    def locks(self) -> dict[str, Lock]:
        return {name: software.lock for name, software in self.software.items() if software.lock}

    @property
    def manifest(self) -> Manifest:
        """Only of a plan that is settled."""
        assert self.host
        return Manifest(
            **dict(self.description),
            host_facts=self.host,
            lock_digests={env: lock.digest for env, lock in self.locks.items()},
            versions={
                env: {package: lock.versions[package] for package in _NOTED_PACKAGES if package in lock.versions}
                for env, lock in self.locks.items()
            },
        )

    def due(self) -> dict[str, PlannedCase]:
        """The cases that are still to be measured, as the run's folder stands now."""

        def is_due(key: str) -> bool:
            newest = layout.newest_complete(layout.case_folder(self.run, key))
            return key not in self.collected and (newest is None or newest.name == self.cases[key].superseded)

        return {key: planned for key, planned in self.cases.items() if is_due(key)}

    def preparations(self) -> dict[str, PlannedCase]:
        """Those that this machine has yet to run, each with a case that needs it."""
        waiting = [planned for planned in self.cases.values() if planned.errands and not is_prepared(planned.task)]
        return {str(preparation_key(planned.task)): planned for planned in waiting}

    def private_folders(self) -> dict[str, str]:
        folders = {Path.home(): "~", self.suite_folder: ".", cache(): "<cache>", PACKAGE: "fairstep"}
        return self.private | {str(folder): shown for folder, shown in folders.items()}

    @property
    def hidden(self) -> list[str]:
        return [*self.credentials, *self.secrets.values()]

    def scrubber(self) -> Scrubber:
        return Scrubber(self.private_folders(), self.hidden)


def key_of(name: str, identity: object) -> str:
    return f"{slug(name)}-{digest_of(identity)[:SHORT_DIGEST]}"
