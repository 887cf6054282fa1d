"""Everything that an invocation will do, decided before anything is installed."""

import importlib.metadata
import importlib.util
import os
import platform
from collections.abc import Sequence
from datetime import UTC, datetime
from pathlib import Path

from pydantic import ValidationError

from fairstep import __version__
from fairstep.environments.images import recipe_digest
from fairstep.environments.locks import Lock, obtain_lock
from fairstep.environments.specs import HOST, Spec, built_in_environments, read_worker_spec
from fairstep.errors import InputError, suggest
from fairstep.files import SHORT_DIGEST, digest_of, file_digest, slug, tree_digests
from fairstep.hosts.facts import host_facts
from fairstep.measure import pacing
from fairstep.measure.support import skip_reason
from fairstep.paths import PACKAGE, cache
from fairstep.records.model import FORMAT, Arm, Case, ChoreName, HostFacts, Manifest, Pairing, Record
from fairstep.records.scrub import Scrubber
from fairstep.suite.expansion import Task, expand, locate
from fairstep.suite.loading import find_suite, load_suite
from fairstep.suite.schema import Suite
from fairstep.workflow.request import Request
from fairstep.yamlfile import YamlFile

_HOST_NEEDS = ("torch", "numpy", "psutil", "threadpoolctl")
_NOTED_PACKAGES = ("python", "pytorch", "numpy", "mkl", "libopenblas", "libblas", "llvm-openmp", "libgomp")


class PlannedProbe(Record):
    env: str
    threads: int
    vars: dict[str, str]
    device: str


class PlannedCase(Record):
    case: Case
    task: Task
    skipped: dict[str, str]
    probes: dict[str, str]
    """The key of the probe for each arm that will run."""

    @property
    def expected_s(self) -> float:
        devices = [arm.device for arm in self.case.arms if arm.name in self.probes]
        return max(self.case.budget_s, pacing.least_case_s(devices)) if devices else 0.0


class Plan(Record):
    made: str
    again: bool
    base: Path
    out: Path
    run: Path
    suite_folder: Path
    suite_text: str
    runtime: str
    manifest: Manifest
    locks: dict[str, Lock | None]
    """By environment. None is the host's own Python."""
    probes: dict[str, PlannedProbe]
    cases: dict[str, PlannedCase]

    def scrubber(self) -> Scrubber:
        folders = {Path.home(): "~", self.suite_folder: ".", cache(): "<cache>", PACKAGE: "fairstep"}
        variables = [pair for case in self.manifest.cases for arm in case.arms for pair in arm.vars.items()]
        return Scrubber({str(folder): shown for folder, shown in folders.items()}, variables)


def make_plan(request: Request) -> Plan:
    """Raises InputError for any fault in the request or the suite. Only an unlocked environment needs the network."""
    path = find_suite(request.suite, request.base)
    suite, file = load_suite(path)
    suite = _overridden(suite, request)
    tasks = expand(suite, file)
    specs = _specs(suite, file)
    _refuse_remote(suite, file, request.host)
    out = request.out_folder()
    run = out / request.host / (path.stem.strip(".") or "suite")
    _check_folders(run, tasks)
    _check_own_arms(suite, file, request.host)

    host = host_facts()
    skips = [_skipped_arms(task, host) for task in tasks]
    needed = {
        arm.env for task, skipped in zip(tasks, skips, strict=True) for arm in task.arms if arm.name not in skipped
    }
    locks = {
        name: obtain_lock(spec, [run / "locks"]) if spec else None for name, spec in specs.items() if name in needed
    }
    software = {name: lock.digest if lock else _host_packages() for name, lock in locks.items()}

    # Snakemake sees neither images, nor imported code, nor the hardware. Their digests go into its file names.
    setting = [
        suite.runtime,
        recipe_digest(),
        host.identity(),
        [tree_digests(PACKAGE / part) for part in ("measure", "stats", "worker")],
        [
            file_digest(PACKAGE / part)
            for part in ("workload.py", "hosts/telemetry.py", "hosts/sensors.py", "hosts/gpus.py")
        ],
    ]
    probes, cases = {}, {}
    for task, skipped in zip(tasks, skips, strict=True):
        running = [arm for arm in task.arms if arm.name not in skipped]
        probe_keys = {}
        for arm in running:
            probe = PlannedProbe(env=arm.env, threads=host.default_threads, vars=arm.vars, device=arm.device)
            probe_keys[arm.name] = _key(arm.env, [setting, software[arm.env], probe.model_dump()])
            probes[probe_keys[arm.name]] = probe
        arms = [arm.model_dump() for arm in task.arms]
        chores = _chores_to_time(suite, task)
        budget_s = task.budget_s or suite.budget
        identity = [
            task.name,
            task.params,
            task.digest,
            arms,
            probe_keys,
            budget_s,
            suite.target_error,
            chores,
            suite.trace,
        ]
        case = Case(
            key=_key(task.name, identity),
            workload=task.name,
            params=task.params,
            workload_digest=task.digest,
            arms=task.arms,
            budget_s=budget_s,
            target_error=suite.target_error,
            chores=chores,
            task=task.task,
            trace=suite.trace,
        )
        cases[case.key] = PlannedCase(case=case, task=task, skipped=skipped, probes=probe_keys)

    return Plan(
        made=datetime.now(UTC).isoformat(timespec="seconds"),
        again=request.again,
        base=request.base,
        out=out,
        run=run,
        suite_folder=path.parent,
        suite_text=file.text,
        runtime=suite.runtime,
        manifest=_manifest(request, suite, run.name, host, [planned.case for planned in cases.values()], locks),
        locks=locks,
        probes=probes,
        cases=cases,
    )


def _overridden(suite: Suite, request: Request) -> Suite:
    changes: dict[str, object] = {}
    for key in ("runtime", "trace"):
        if (given := getattr(request, key)) is not None:
            try:
                changes[key] = getattr(Suite.model_validate({"workloads": "any", key: given}), key)
            except ValidationError as error:
                raise InputError(f"--{key}: {error.errors()[0]['ctx']['error']}") from None
    if changes.get("runtime") in ("docker", "podman"):
        raise InputError(f"--runtime: this version of Fairstep cannot use {request.runtime} yet.")
    if env := request.env:
        known = [*built_in_environments(), HOST]
        if env.lower() not in known and not (request.base / env).is_file():
            raise InputError(f"--env: '{env}' is neither a built-in environment nor a file. {suggest(env, known)}")
        env = env if env.lower() in known else str((request.base / env).resolve())
        changes["arms"] = [arm.model_copy(update={"env": env}) for arm in suite.arms]
    return suite.model_copy(update=changes)


def _skipped_arms(task: Task, host: HostFacts) -> dict[str, str]:
    return {arm.name: reason for arm in task.arms if (reason := skip_reason(arm, task, host) or _host_lacks(arm))}


def _key(name: str, identity: object) -> str:
    return f"{slug(name)}-{digest_of(identity)[:SHORT_DIGEST]}"


def _chores_to_time(suite: Suite, task: Task) -> list[ChoreName]:
    requests = [entry.request() for entry in suite.projections if entry.workload == task.name]
    return sorted({name for request in requests for name, asked in request.chores.items() if asked.seconds is None})


def _specs(suite: Suite, file: YamlFile) -> dict[str, Spec | None]:
    built_in = built_in_environments()
    specs: dict[str, Spec | None] = {}
    for index, arm in enumerate(suite.arms):
        name = arm.environment
        path = built_in.get(name.lower()) or locate(file.path.parent, name)
        if name.lower() == HOST:
            specs[name] = None
        elif path.is_file():
            specs[name] = read_worker_spec(path)
        else:
            nearby = [other.name for other in sorted(file.path.parent.glob("*.y*ml")) if other != file.path]
            choices = suggest(name, [*built_in, HOST, *nearby[:20]])
            problem = f"'{name}' is neither a built-in environment nor an environment.yaml. {choices}"
            raise file.error(["arms", index, "env"], problem)
    return specs


def _refuse_remote(suite: Suite, file: YamlFile, host: str) -> None:
    entry = suite.hosts.get(host)
    if entry and (entry.ssh or entry.project):
        problem = f"'{host}' is a remote host, and this version of Fairstep measures only where it runs."
        raise file.error(["hosts", host], f"{problem} Run it on that machine, without `ssh` and `project`.")


def _check_own_arms(suite: Suite, file: YamlFile, host: str) -> None:
    """Another host's arms may come from another suite, and cannot be checked."""
    arms = [arm.name for arm in suite.arms]
    for index, pairing in enumerate(suite.compare):
        for side, label in pairing.model_dump().items():
            if "/" not in (name := label.removeprefix(f"{host}/")) and name not in arms:
                raise file.error(["compare", index, side], f"no arm '{name}'. {suggest(name, arms)}")


def _check_folders(run: Path, tasks: Sequence[Task]) -> None:
    for data in (path for task in tasks for path in task.data):
        if run.is_relative_to(data):
            raise InputError(f"{data} is a workload's data, and would hold the results too. Name less of it.")
    for folder in (run, cache()):
        if {"{", "}"} & set(str(folder)):
            raise InputError(f"{folder}: Snakemake takes braces in a path for wildcards. Choose another name.")
        existing = next(path for path in (folder, *folder.parents) if path.exists())
        if not existing.is_dir() or not os.access(existing, os.W_OK):
            raise InputError(f"{folder} cannot be made: {existing} is not a folder that you may write to.")


def _host_lacks(arm: Arm) -> str | None:
    if arm.env.lower() != HOST:
        return None
    missing = " ".join(name for name in _HOST_NEEDS if importlib.util.find_spec(name) is None)
    return f"`env: host` is the Python that runs Fairstep, which needs: pip install {missing}" if missing else None


def _host_packages() -> str:
    installed = sorted(f"{package.name}={package.version}" for package in importlib.metadata.distributions())
    return digest_of([platform.python_version(), sorted(set(installed))])


def _manifest(
    request: Request,
    suite: Suite,
    name: str,
    host: HostFacts,
    cases: Sequence[Case],
    locks: dict[str, Lock | None],
) -> Manifest:
    locked = {env: lock for env, lock in locks.items() if lock}
    versions = {
        env: {package: lock.versions[package] for package in _NOTED_PACKAGES if package in lock.versions}
        for env, lock in locked.items()
    }
    prices = {host: entry.price_per_hour for host, entry in suite.hosts.items()}
    return Manifest(
        format=FORMAT,
        fairstep_version=__version__,
        host=request.host,
        host_facts=host,
        suite=name,
        title=suite.title,
        margin=suite.margin,
        compare=[Pairing(**pairing.model_dump()) for pairing in suite.compare],
        projections=[projection.request() for projection in suite.projections],
        prices_per_hour={host: price for host, price in prices.items() if price is not None},
        command=request.command(),
        cases=list(cases),
        lock_digests={env: lock.digest for env, lock in locked.items()},
        versions=versions,
    )
