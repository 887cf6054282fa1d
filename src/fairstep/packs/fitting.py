"""Turns a pack's contents into a plan for the host that it has been taken to."""

import os
from pathlib import Path

from fairstep.digests import data_digest
from fairstep.environments.locking.specs import HOST
from fairstep.environments.software import Software
from fairstep.errors import InputError
from fairstep.hosts.facts import host_facts
from fairstep.packs.contents import CONTENTS, FILES, PACKAGE_ROOT, Contents
from fairstep.planning.earlier import again as agains
from fairstep.planning.earlier.hindered import has_cleared, present_states
from fairstep.planning.earlier.origins import find_run
from fairstep.planning.earlier.step_times import with_step_times
from fairstep.planning.plan import Plan, key_of
from fairstep.records import layout
from fairstep.remote import mirror


def read_contents(pack: Path) -> Contents:
    try:
        contents = Contents.model_validate_json((pack / CONTENTS).read_bytes())
    except (OSError, ValueError):
        raise InputError(f"{pack / CONTENTS} is missing or damaged. Copy the whole pack again.") from None
    for name, digest in contents.digests.items():
        if not (file := pack / FILES / name).is_file() or data_digest(file) != digest:
            raise InputError(f"{file} is missing, or has changed. Edit the original, and run `fairstep pack` again.")
    return contents


def run_folder(contents: Contents, pack: Path, out: Path, host: str) -> Path:
    return find_run(out / host, contents.plan.suite_file, contents.plan.origin, pack)


def settled_plan(contents: Contents, pack: Path, run: Path, again: bool) -> Plan:
    plan = mirror.relocated(contents.plan, pack / FILES, PACKAGE_ROOT, run)
    host, software = host_facts(), Software.of(HOST, None)
    # The next job may get other CPUs of a like machine, and goes on. Other hardware or packages start anew.
    setting = [host.cpu_model, len(host.cores), host.default_threads, [gpu.name for gpu in host.gpus], software.digest]
    cases, unfinished, states = {}, agains.unfinished(run), present_states()
    for packed_key, planned in plan.cases.items():
        key = key_of(planned.task.name, [packed_key, setting])
        newest = layout.newest_complete(layout.case_folder(run, key))
        superseded = newest.name if newest and (again or has_cleared(newest, states)) else None
        update = {
            "case": planned.case.model_copy(update={"key": key}),
            "task": planned.task.model_copy(update={"out": run.parent.parent}),
            "superseded": unfinished.get(key, superseded) if again else superseded,
        }
        cases[key] = planned.model_copy(update=update)
    description = plan.description.model_copy(update={"host": run.parent.name, "suite": run.name})
    here = {"again": again, "cases": cases, "description": description, "software": {HOST: software}}
    plan = with_step_times(plan.model_copy(update=here).on(host))
    if (missing := [name for name in contents.secrets if not os.environ.get(name)]) and plan.due():
        raise InputError(f"The suite's `secrets` need {', '.join(missing)}. Set it first: export {missing[0]}=...")
    return plan.model_copy(update={"secrets": {name: os.environ.get(name, "") for name in contents.secrets}})
