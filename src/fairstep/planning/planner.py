"""Makes the plan of an invocation, before anything is installed."""

import errno
import functools
import os
import platform
import re
import shutil
from collections.abc import Callable, Collection, Iterator, Sequence
from pathlib import Path
from typing import Literal

from pydantic import ValidationError

from fairstep import __version__
from fairstep.audit.registry import find_rule
from fairstep.environments.locking.locks import this_platform
from fairstep.environments.locking.specs import HOST
from fairstep.environments.rootfs import recipe_digest
from fairstep.environments.software import OwnImage, Software
from fairstep.errors import InputError, suggest
from fairstep.files import digest_of, file_digest, nearest_existing, tree_digests
from fairstep.hosts.facts import host_facts
from fairstep.measure.preflight.support import skip_reason, skip_reason_unseen
from fairstep.paths import PACKAGE, cache
from fairstep.planning.destination import Destination, find_destination
from fairstep.planning.earlier.further import after_earlier_attempts
from fairstep.planning.earlier.hindered import present_states
from fairstep.planning.earlier.notes import UNFINISHED_AGAIN
from fairstep.planning.earlier.origins import find_run, origin_of
from fairstep.planning.earlier.reuse import Reuse
from fairstep.planning.earlier.step_times import with_step_times
from fairstep.planning.environments import (
    Definition,
    find_definition,
    host_python_lacks,
    in_host_python,
    pinned,
    with_sent_environments,
)
from fairstep.planning.plan import LocalRun, Plan, PlannedCase
from fairstep.planning.request import Request
from fairstep.planning.searches import with_its_searches
from fairstep.planning.secrets import public_case, sealed_identity, with_secrets
from fairstep.planning.seeds import with_its_seeds
from fairstep.protocol import ChoreName
from fairstep.records import layout
from fairstep.records.model import FORMAT, Arm, Case, Description, HostFacts, Pairing, Waiver
from fairstep.records.ownership import check_run_folder
from fairstep.report.ownership import check_report_folder
from fairstep.suite.expansion import expand
from fairstep.suite.hiding import SuiteFile
from fairstep.suite.loading import find_suite, load_suite
from fairstep.suite.schema import ArmEntry, Suite
from fairstep.suite.scripts import OWN
from fairstep.suite.task import Task
from fairstep.suite.variants import working_copies
from fairstep.yamlfile import YamlFile

_RUNS_ANYWHERE = "cpu-openblas"
_LEAST_FREE_BYTES = 2**18


def make_plan(request: Request) -> Plan:
    """Raises InputError for any fault in the request or the suite."""
    path = find_suite(request.suite, request.base)
    suite, file = load_suite(path)
    suite = _overridden(suite, request)
    out = request.out_folder()
    destination = find_destination(request, suite, file)
    suite = _with_default_environments(suite, destination.platform)
    tasks = [task.model_copy(update={"out": out}) for task in expand(suite, file)]
    definitions = _definitions(suite, file)
    is_packed = destination.kind == "pack"
    tasks = tasks if is_packed else [task.on_platform(destination.platform) for task in tasks]
    if destination.is_remote and not is_packed:
        has_gpu = destination.kind == "gcp" and bool(destination.settings.gpu)
        tasks = [with_sent_environments(task, destination.platform, has_gpu) for task in tasks]
    origin = origin_of(path, request.base, out, tasks)
    run = find_run(out / request.host, path, origin, request.base)
    _check_folders(run, tasks)
    if request.purpose != "job":
        check_run_folder(run)
        check_report_folder(out, suite=run.name)
    _check_own_arms(suite, file, request.host)
    host = host_facts() if destination.kind == "here" else None

    @functools.cache
    def software_of(name: str, target: str) -> Software:
        definition = definitions[name] if name in definitions else find_definition(name, path.parent, suite.runtime)
        return pinned(name, definition, run, target)

    # Snakemake sees neither images, nor imported code, nor the hardware. Their digests go into its file names.
    code_digest = _code_digest(suite.runtime)
    software: dict[str, Software] = {}
    cases: dict[str, PlannedCase] = {}
    again = UNFINISHED_AGAIN.read(run) if request.again else None
    reuse = Reuse(run, out, tasks if destination.is_remote else None, is_job=request.purpose == "job")
    states, waivers = present_states() if host else None, list(_waivers(suite, file))
    for given in tasks:
        task, skipped = in_host_python(given) if is_packed else (given, _skipped(given, destination, host))
        running = [arm for arm in task.arms if arm.name not in skipped]
        used = [env for arm in running for env in arm.environments]
        software |= {env: software_of(env, destination.platform) for env in used}
        setting = [code_digest, (host or destination).identity(), [software[env].digest for env in used]]
        setting += [task.listed_digest] if task.listed_digest else []
        setting += [request.shell] if any(arm.env.lower() == OWN for arm in running) else []
        gpu_budget = None if task.budget_s else _gpu_budget(suite)
        case = _case(suite, file, task, [*setting, suite.fewer_threads], reuse)
        local_run = None
        if running and _runs_locally(task, destination):
            arm = _local_arm(given, skipped) if destination.is_remote else running[0]
            local_run = _local_run(task, arm, software_of)
        planned = PlannedCase(
            case=case,
            task=task,
            skipped=skipped,
            local_run=local_run,
            gpu_budget=gpu_budget,
            fewer_threads=suite.fewer_threads,
        )
        with_its_parts = with_its_seeds if task.target else with_its_searches
        for one in with_its_parts(planned, functools.partial(reuse.key, task)):
            folder, is_rented = layout.case_folder(run, one.case.key), destination.kind == "gcp"
            cases[one.case.key] = after_earlier_attempts(one, folder, again, states, waivers, is_rented)

    plan = Plan(
        again=request.again,
        verbose=request.verbose,
        base=request.base,
        out=out,
        run=run,
        suite_file=path,
        origin=origin,
        suite_text=_without_addresses(file.published_text(), suite),
        runtime=suite.runtime,
        destination=destination,
        description=_description(request, suite, file, run.name, destination, cases.values()),
        code_digest=code_digest,
        software=software,
        cases=cases,
    )
    plan = with_secrets(plan, suite, file)
    return plan.for_host(host) if host else with_step_times(plan)


def _overridden(suite: Suite, request: Request) -> Suite:
    given = request.model_dump(include={"runtime", "trace"}, exclude_none=True)
    try:
        checked = Suite.model_validate({"workloads": "any", **given})
    except ValidationError as error:
        first = error.errors()[0]
        raise InputError(f"--{first['loc'][0]}: {first['ctx']['error']}") from None
    suite = suite.model_copy(update=checked.model_dump(include=set(given)))
    if (env := request.env) is None:
        return suite
    try:
        definition = find_definition(env, request.base, suite.runtime)
    except ValueError as error:
        raise InputError(f"--env: {error}") from None
    file = definition.file if isinstance(definition, OwnImage) else definition and definition.path
    if file == (request.base / Path(env).expanduser()).resolve():
        env = str(file)  # The suite's folder may be another.
    return suite.model_copy(update={"arms": [arm.model_copy(update={"env": env}) for arm in suite.arms]})


def _with_default_environments(suite: Suite, target: str) -> Suite:
    """Where there is no MKL, a CPU arm that does not ask for it, by its `env` or its name, runs on OpenBLAS."""

    def adapted(arm: ArmEntry) -> ArmEntry:
        is_of_scripts = all(map(suite.is_a_script, (w for w in suite.workloads if arm in suite.arms_of(w).values())))
        is_free = (
            not (arm.env or is_of_scripts)
            and arm.device == "cpu"
            and not re.search("mkl|onednn", arm.written_name.lower())
        )
        return arm.model_copy(update={"env": _RUNS_ANYWHERE}) if is_free else arm

    return suite if target == "linux-64" else suite.model_copy(update={"arms": list(map(adapted, suite.arms))})


def _gpu_budget(suite: Suite) -> float | Literal["auto"] | None:
    return suite.gpu_budget or (None if "budget" in suite.model_fields_set else "auto")


def _definitions(suite: Suite, file: YamlFile) -> dict[str, Definition]:
    definitions: dict[str, Definition] = {}
    for index, arm in enumerate(suite.arms):
        try:
            if arm.environment not in definitions:
                definitions[arm.environment] = find_definition(arm.environment, file.path.parent, suite.runtime)
        except ValueError as error:
            raise file.error(["arms", index, "env"], str(error)) from None
        for number, name in enumerate((arm.tune and arm.tune.env) or []):
            try:
                definitions[name] = find_definition(name, file.path.parent, suite.runtime)
            except ValueError as error:
                raise file.error(["arms", index, "tune", "env", number], str(error)) from None
    return definitions


def _skipped(task: Task, destination: Destination, host: HostFacts | None) -> dict[str, str]:
    return {arm.name: reason for arm in task.arms if (reason := _skip_reason(arm, task, destination, host))}


def _skip_reason(arm: Arm, task: Task, destination: Destination, host: HostFacts | None) -> str | None:
    if host:
        reason = skip_reason(arm, task, host)
    elif destination.kind == "slurm" and arm.device.startswith("cuda") and not destination.settings.gpus:
        reason = "The Slurm job has no GPU. To get one, set `gpus: 1` or a `partition` with GPUs under `hosts`."
    else:
        machine = {"linux-64": "x86_64"}.get(destination.platform, "aarch64")
        reason = skip_reason_unseen(arm, task, "Linux", machine)
    if reason or arm.env.lower() != HOST:
        return reason
    return (
        "`env: host` uses the Python that runs Fairstep, which cannot be sent to another machine."
        if destination.is_remote
        else host_python_lacks()
    )


def _runs_locally(task: Task, destination: Destination) -> bool:
    if destination.kind == "gcp" and destination.settings.local_check:
        return True
    # Data that `prepare` makes has to be digested here, wherever it is used. A pack's host cannot download.
    return task.preparation is not None and (bool(task.data) or destination.kind not in ("ssh", "gcp"))


def _local_run(task: Task, arm: Arm, software_of: Callable[[str, str], Software]) -> LocalRun:
    try:
        software = software_of(arm.env, this_platform())
        if software.image and platform.system() != "Linux":
            raise InputError(f"{arm.env} is an image, which runs only on Linux.")
    except InputError as error:
        remedy = (
            "It needs one, because its `prepare` or its first step also runs here. "
            "`local_check: false` leaves out the step."
        )
        raise InputError(f"{error}\n{task.name} has no environment on this machine. {remedy}") from None
    return LocalRun(software=software, vars=arm.vars)


def _local_arm(task: Task, skipped: dict[str, str]) -> Arm:
    """Of the arms for a remote host, the one that this machine can most easily run."""
    arm = min((arm for arm in task.arms if arm.name not in skipped), key=lambda arm: arm.device != "cpu")
    plain = Arm(name=arm.name, env=arm.env, vars=arm.vars)
    if arm.env.lower() == "cuda" or skip_reason_unseen(plain, task, platform.system(), platform.machine()):
        return plain.model_copy(update={"env": _RUNS_ANYWHERE})
    return plain


def _code_digest(runtime: str) -> str:
    folders = [tree_digests(PACKAGE / part) for part in ("measure", "stats", "worker")]
    names = (
        "workload.py",
        "protocol.py",
        "observations.py",
        "registries.py",
        "records/trial.py",
        "records/unfinished.py",
        "records/capabilities.py",
        "hosts/telemetry.py",
        "hosts/sensors.py",
        "hosts/gpus.py",
        "suite/searches/allocators.py",
    )
    return digest_of([runtime, recipe_digest(), folders, [file_digest(PACKAGE / name) for name in names]])


def _case(suite: Suite, file: SuiteFile, task: Task, setting: object, reuse: Reuse) -> Case:
    case = Case(
        key="",
        workload=task.name,
        params=task.params,
        workload_digest=task.digest,
        arms=task.arms,
        budget_s=task.budget_s or suite.budget,
        target_error=suite.target_error,
        chores=_chores_to_time(suite, task),
        task=task.task,
        trace=suite.trace,
        whole_trials=suite.whole_trials,
    )
    # A larger budget or a smaller target adds to what has been measured, so neither is part of the key.
    what = case.model_copy(update={"budget_s": 0.0, "target_error": 0.0})
    identity = sealed_identity([what.model_dump(), setting, *sorted(suite.secrets)], what, task, file)
    return public_case(case, file).model_copy(update={"key": reuse.key(task, identity)})


def _chores_to_time(suite: Suite, task: Task) -> list[ChoreName]:
    requests = [entry.request() for entry in suite.projections if entry.workload == task.name]
    return sorted({name for request in requests for name, asked in request.chores.items() if asked.seconds is None})


def _check_own_arms(suite: Suite, file: YamlFile, host: str) -> None:
    """Another host's arms may come from another suite, and cannot be checked."""
    arms = suite.arm_names
    for index, pairing in enumerate(suite.compare):
        for side, label in pairing.model_dump().items():
            if "/" not in (name := label.removeprefix(f"{host}/")) and name not in arms:
                raise file.error(["compare", index, side], f"no arm '{name}'. {suggest(name, arms)}")


def _check_folders(run: Path, tasks: Sequence[Task]) -> None:
    for data in (path.resolve() for task in tasks for path in task.data):
        if run.is_relative_to(data):
            raise InputError(
                f"{data} is listed as a workload's data, but the results would be written inside it. "
                "List only the files that are read, or choose another --out."
            )
    if set(str(cache())) & set("'\"\\"):
        problem = "conda's Python and Apptainer do not work below a folder with a quote or a backslash in its name"
        raise InputError(f"{cache()}: {problem}. Set FAIRSTEP_CACHE to another folder.")
    for folder in (run, cache()):
        if {"{", "}"} & set(str(folder)):
            raise InputError(f"{folder}: Snakemake takes braces in a path for wildcards. Choose another name.")
        existing = nearest_existing(folder)
        if not existing.is_dir() or not os.access(existing, os.W_OK):
            raise InputError(f"{folder} cannot be made: {existing} is not a folder that you may write to.")
        if shutil.disk_usage(existing).free < _LEAST_FREE_BYTES:
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC), str(existing))


def _without_addresses(text: str, suite: Suite) -> str:
    """The suite as a run stores it, for others to read."""
    for entry in suite.hosts.values():
        for key, value in entry.addresses().items():
            text = re.sub(rf"(?i)(\b{key}\W+(?:ssh\W+)?){re.escape(value)}(?![\w.-])", rf"\g<1>{key.upper()}", text)
    return text


def _waivers(suite: Suite, file: YamlFile) -> Iterator[Waiver]:
    for index, entry in enumerate(suite.waivers):
        try:
            rule = find_rule(entry.rule)
        except ValueError as error:
            raise file.error(["waivers", index, "rule"], str(error)) from None
        if not rule.waivable:
            raise file.error(["waivers", index, "rule"], f"'{rule.name}' cannot be waived.")
        if entry.arm and rule.scope == "case":
            raise file.error(
                ["waivers", index, "arm"],
                f"'{rule.name}' judges all arms together, so it cannot be waived for one. Remove this key.",
            )
        for key, names in (("workload", [one.name for one in suite.workloads]), ("arm", suite.arm_names)):
            if (name := getattr(entry, key)) not in (None, *names):
                raise file.error(["waivers", index, key], f"no {key} '{name}'. {suggest(name, names)}")
        yield Waiver(**entry.model_dump() | {"rule": rule.name})


def _description(
    request: Request, suite: Suite, file: YamlFile, name: str, destination: Destination, cases: Collection[PlannedCase]
) -> Description:
    entries = suite.hosts | {request.host: destination.settings}
    return Description(
        format=FORMAT,
        fairstep_version=__version__,
        host=request.host,
        suite=name,
        title=suite.title,
        margin=suite.margin,
        compare=[Pairing(**pairing.model_dump()) for pairing in suite.compare],
        projections=[projection.request() for projection in suite.projections],
        prices_per_hour={host: e.price_per_hour for host, e in entries.items() if e.price_per_hour is not None},
        waivers=list(_waivers(suite, file)),
        working_copies=working_copies(planned.task for planned in cases),
        command=request.command(),
        cases=[planned.case for planned in cases],
    )
