"""Everything that an invocation will do. It can be made for an unseen host, and completed on that host."""

import os
from pathlib import Path
from typing import Literal

from pydantic import Field

from fairstep.environments.locking.locks import platform_of
from fairstep.environments.locking.pins import Lock
from fairstep.environments.software import Software
from fairstep.files import short_digest, slug
from fairstep.measure import pacing
from fairstep.measure.preflight.preparation import is_prepared, preparation_key
from fairstep.measure.preflight.support import skip_reason
from fairstep.paths import PACKAGE, cache
from fairstep.planning.destination import Destination
from fairstep.planning.earlier.origins import Origin
from fairstep.planning.threads import COUNTS, OWN_KEYS, arms_with_fewer_threads
from fairstep.records import layout
from fairstep.records.model import Arm, Case, Description, HostFacts, Manifest, Places, Record
from fairstep.records.privacy.credentials import credentials_in
from fairstep.records.privacy.scrub import Scrubber
from fairstep.stats.targets.tuning import families
from fairstep.suite.data import Snapshot
from fairstep.suite.task import Task

_COMPILING_S, _TRAINING_S, _STARTING_S = 120, 900, 3
_ARMS_FOR_A_TUNING = 3
_NOTED_PACKAGES = ("python", "pytorch", "numpy", "mkl", "libopenblas", "libblas", "llvm-openmp", "libgomp")


class PlannedProbe(Record):
    """A check of which BLAS an environment runs, with an arm's variables and device."""

    env: str
    threads: int
    vars: dict[str, str]
    device: str


class LocalRun(Record):
    """How this machine runs a workload's `prepare`, and its one step before a host is rented."""

    software: Software
    vars: dict[str, str]


class Choice(Record):
    """What a search came to."""

    places: Places
    has_started: bool
    """Whether the starting settings ran."""


class PlannedCase(Record):
    """A case as a run records it, with the task that computes it and the reason for each skipped arm."""

    case: Case
    task: Task
    skipped: dict[str, str]
    probes: dict[str, str] = {}
    """The key of the probe for each arm that will run, once the host is known."""
    local_run: LocalRun | None = None
    timed_in: str | None = None
    """For one seed of a target: the key of the case that times its arms."""
    superseded: str | None = None
    """The newest complete attempt, if another is to follow it."""
    is_hindered: bool = False
    """Whether that is only because what hindered it may have gone."""
    spent_s: float = 0.0
    """The part of the budget that earlier attempts have used, if the next is only to make up the rest."""
    done_s: float = 0.0
    """What an interrupted attempt has spent on the rounds that it finished."""
    gpu_budget: float | Literal["auto"] | None = None
    fewer_threads: bool = False
    step_s: dict[str, float] = {}
    """By arm, what a step is expected to take, where a rehearsal or an interrupted attempt has shown that."""
    choices: dict[str, Choice] = {}
    """By arm, once its search has ended."""

    @property
    def running(self) -> list[Arm]:
        return [arm for arm in self.task.arms if arm.name not in self.skipped]

    @property
    def environments(self) -> list[str]:
        """With those that a search may try or choose."""
        return list(dict.fromkeys(env for arm in self.running for env in arm.environments))

    @property
    def is_tuning(self) -> bool:
        return bool(self.case.training and self.case.training.is_tuning)

    @property
    def expected_arms(self) -> list[Arm]:
        """Until the tuning has chosen, the first of each family stands for its best."""
        if self.is_tuning or not (self.task.target and self.task.target.tuned):
            return self.running
        return [arms[0] for arms in families(self.running, self.task.target)]

    @property
    def untimed_steps(self) -> int:
        """The most that a seed may train, on arms whose step time is not known yet."""
        steps = self.case.training.target.max_steps if self.case.training else 0
        return sum(steps for arm in self.expected_arms if arm.name not in self.step_s)

    @property
    def budget_s(self) -> float:
        if self.gpu_budget is None or all(arm.device == "cpu" for arm in self.running):
            return self.case.budget_s
        if self.gpu_budget == "auto":
            return max(self.case.budget_s, pacing.useful_case_s(len(self.expected_arms) + self._added_by_tuning))
        return self.gpu_budget

    @property
    def _added_by_tuning(self) -> int:
        """A guess at the arms."""
        return _ARMS_FOR_A_TUNING * sum(bool(arm.tune and not arm.tuned) for arm in self.running)

    @property
    def expected_s(self) -> float:
        if not (devices := [arm.device for arm in self.expected_arms]):
            return 0.0
        if self.case.is_search:
            return max(0.0, self.case.budget_s - self.done_s)
        if self.case.training:  # If every arm misses.
            steps = self.case.training.target.max_steps
            return max(
                0, sum(_STARTING_S + steps * self.step_s.get(a.name, 0) for a in self.expected_arms) - self.done_s
            )
        step_s = [self.step_s.get(arm.name, 0.0) for arm in self.running]
        steps_s = pacing.long_steps_s(len(devices), max(step_s))
        training_s = sum((arm.train_steps or 0) * one_s for arm, one_s in zip(self.running, step_s, strict=True))
        return (
            max(max(self.budget_s - self.spent_s, pacing.least_case_s(devices), steps_s) - self.done_s, 0) + training_s
        )

    @property
    def may_overrun(self) -> bool:
        """Whether it has work whose length is not known beforehand, and which no budget can cut short."""
        return bool(self.case.training) or any(arm.compiles or arm.train_steps or arm.tune for arm in self.running)

    @property
    def longest_s(self) -> float:
        """A generous guess, for a time limit."""
        extra_s = sum(_COMPILING_S for arm in self.running if arm.compiles or arm.tune)
        extra_s += sum(_TRAINING_S for arm in self.running if arm.train_steps)
        if self.case.training:
            return 2 * self.expected_s + sum(
                _COMPILING_S if a.name in self.step_s else _TRAINING_S for a in self.expected_arms
            )
        may_be_added = len(COUNTS) if self.fewer_threads and any(arm.device == "cpu" for arm in self.running) else 0
        # The arms that a host with many cores adds take their share of the time, but need no margin of their own.
        return (3 + may_be_added / max(1, len(self.running))) * self.expected_s + extra_s

    def for_host(self, host: HostFacts) -> "PlannedCase":
        """With the arms and the budget that it has on this hardware."""
        task = self.task.on_platform(platform_of(host.system, host.machine))
        task = task.model_copy(update={"arms": [_offered_a_gpu(arm, host) for arm in task.arms]})
        reasons = {arm.name: self.skipped.get(arm.name) or skip_reason(arm, task, host) for arm in task.arms}
        skipped = {name: reason for name, reason in reasons.items() if reason}
        running = [arm for arm in task.arms if arm.name not in skipped]
        added = arms_with_fewer_threads(task, running, host) if self.fewer_threads else []
        task = task.model_copy(update={"arms": [*task.arms, *added]})
        shown = {arm.name: arm for arm in self.case.arms}  # These hold no credential.
        arms = [
            shown.get(arm.name) or shown[str(arm.added_for)].model_copy(update=arm.model_dump(include=OWN_KEYS))
            for arm in task.arms
        ]
        fitted = self.model_copy(update={"task": task, "skipped": skipped, "fewer_threads": False})
        budget_s = fitted.budget_s
        if added and (self.gpu_budget != "auto" or budget_s == self.case.budget_s):  # Each brings its own share.
            budget_s *= 1 + len(added) / len(running)
        case = self.case.model_copy(update={"arms": arms, "budget_s": budget_s})
        return fitted.model_copy(update={"case": case, "gpu_budget": None})


class Plan(Record):
    again: bool
    verbose: bool = False
    reporting_s: float = 8.0
    """What the report and its PDF are expected to take, beyond the budgets."""
    overdrawn_s: float = 0.0
    """For a job: by how much the jobs before it have run over the budgets, as its probes do."""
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
    """None until the hardware is known."""
    probes: dict[str, PlannedProbe] = {}
    private: dict[str, str] = {}
    """On a remote host: the sender's private folders, and what a run shows in their place."""
    collected: list[str] = []
    """On a remote host: the cases that the sender has."""
    secrets: dict[str, str] = Field(default={}, repr=False)
    """The suite's `secrets`, with their values. A plan is only ever sent through a pipe, and never stored."""
    credentials: list[str] = Field(default=[], repr=False)
    """Those that were typed into the suite or the code."""
    inherited: dict[str, str] = Field(default={}, repr=False)
    """The variables of the user's shell, if a script runs in their own Python."""

    def for_host(self, host: HostFacts) -> "Plan":
        """With the skips, added arms, budgets and probes that this hardware calls for. No case's key changes."""
        probes, cases, scrubber = {}, {}, Scrubber({}, self.credentials)
        for key, unseen in self.cases.items():
            planned, keys = unseen.for_host(host), {}
            # A script is probed in its own process. For the `cuda` environment, this shows early that the GPU works.
            probed = [arm for arm in planned.running if not arm.script or arm.env == arm.device == "cuda"]
            for arm in [] if planned.case.training or planned.case.is_search else probed:
                probe = PlannedProbe(env=arm.env, threads=host.default_threads, vars=arm.vars, device=arm.device)
                shown = scrubber.data(probe.model_dump())
                identity = [self.code_digest, host.identity(), self.software[arm.env].digest, shown]
                keys[arm.name] = key_of(arm.env, identity)
                probes[keys[arm.name]] = probe
            cases[key] = planned.model_copy(update={"probes": keys})
        needed = {env for planned in cases.values() for env in planned.environments}
        software = {name: used for name, used in self.software.items() if name in needed}
        description = self.description.model_copy(update={"cases": [planned.case for planned in cases.values()]})
        fitted = {"host": host, "probes": probes, "cases": cases, "software": software, "description": description}
        return self.model_copy(update=fitted)

    @property
    def suite_folder(self) -> Path:
        return self.suite_file.parent

    @property
    def uses_gpu(self) -> bool:
        """Only once the host is known."""
        arms = (arm for planned in self.cases.values() for arm in planned.running)
        return self.host is not None and any(arm.device.startswith("cuda") for arm in arms)

    @property
    def locks(self) -> dict[str, Lock]:
        return {name: software.lock for name, software in self.software.items() if software.lock}

    @property
    def manifest(self) -> Manifest:
        """Only once the host is known."""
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

    def seeds_of(self, timed: str) -> list[PlannedCase]:
        return [planned for planned in self.cases.values() if planned.timed_in == timed]

    def searches_for(self, timed: PlannedCase) -> list[PlannedCase]:
        if timed.case.is_search or not any(arm.tune for arm in timed.task.arms):
            return []
        return [one for one in self.cases.values() if one.case.is_search and one.case.point == timed.case.point]

    def before(self, key: str) -> list[str]:
        """The cases whose results this one's job needs."""
        if (planned := self.cases[key]).is_tuning or not planned.task.target:
            return [search.case.key for search in self.searches_for(planned)]
        tuning = [one.case.key for one in self.seeds_of(planned.timed_in or key) if one.is_tuning]
        return [*tuning, *filter(None, [planned.timed_in])]

    def hindered_attempt(self, key: str) -> Path | None:
        """The case's result, if the case is due only because what hindered it may have gone."""
        planned = self.cases[key]
        return layout.case_folder(self.run, key) / str(planned.superseded) if planned.is_hindered else None

    def check_unchanged(self) -> None:
        """Raises FairstepError if the files of a case that is due have been edited since it was planned."""
        snapshot = Snapshot()
        for planned in self.due().values():
            planned.task.check_unchanged(snapshot)

    def preparations(self) -> dict[str, PlannedCase]:
        """Those that this machine has yet to run, each with a case that needs it."""
        waiting = [planned for planned in self.cases.values() if planned.local_run and not is_prepared(planned.task)]
        return {str(preparation_key(planned.task)): planned for planned in waiting}

    def private_folders(self) -> dict[str, str]:
        folders = {Path.home(): "~", self.suite_folder: ".", cache(): "<cache>", PACKAGE: "fairstep"}
        folders |= {planned.task.folder: "." for planned in self.cases.values()}
        return self.private | {str(folder): shown for folder, shown in folders.items()}

    @property
    def hidden(self) -> list[str]:
        return [*self.credentials, *filter(None, self.secrets.values())]

    def scrubber(self) -> Scrubber:
        return Scrubber(self.private_folders(), self.hidden)

    def message_scrubber(self, private: dict[str, str] | None = None) -> Scrubber:
        """For what a job says. `prepare` is also given some of the host's own variables."""
        return Scrubber(private or {}, [*self.hidden, *credentials_in(dict(os.environ))])

    def log_scrubber(self) -> Scrubber:
        """A job's log lies beside the run, and may be passed on with it."""
        addresses = self.destination.settings.addresses()
        return self.message_scrubber(self.private_folders() | {value: key.upper() for key, value in addresses.items()})


def key_of(name: str, identity: object) -> str:
    return f"{slug(name)}-{short_digest(identity)}"


def _offered_a_gpu(arm: Arm, host: HostFacts) -> Arm:
    """A script that chooses its own device is planned for the GPU, until it has shown which it takes."""
    is_offered = arm.script and arm.script.chooses_device and host.gpus and not arm.env.lower().startswith("cpu-")
    return arm.model_copy(update={"device": "cuda"}) if is_offered else arm
