"""Measures a plan on a machine that is rented for it: the terms, the checks, and the run."""

import math
import secrets
import shlex

from fairstep.errors import FairstepError, InputError
from fairstep.measure.preflight.preparation import preparation_key
from fairstep.planning.plan import Plan
from fairstep.planning.progress import say
from fairstep.remote import mirror, scripts
from fairstep.remote.client import RemoteRun, locked_run, remote_run_id
from fairstep.remote.gcloud import LABEL, Gcloud
from fairstep.remote.machine import Machine
from fairstep.report.formats import rough_time

_SETUP_S, _PREPARING_S = 30 * 60, 10 * 60
_UPLOAD_BYTES_PER_S = 10**6
_HOURS_A_MONTH = 730
_DISK_PER_GB_HOUR = 0.10 / _HOURS_A_MONTH
"""The list price of a balanced disk in us-central1, in dollars."""


def time_cap_s(plan: Plan) -> int:
    """In whole minutes."""
    due = plan.due().values()
    preparations = {preparation_key(planned.task) for planned in due} - {None}
    upload_bytes = sum(path.stat().st_size for path in mirror.files_to_send(plan).values() if path.exists())
    guess_s = _SETUP_S + _PREPARING_S * len(preparations) + upload_bytes / _UPLOAD_BYTES_PER_S
    guess_s += sum(planned.longest_s for planned in due)
    if (given_s := plan.destination.settings.max_time) and given_s < (
        need_s := sum(p.expected_s for p in due if not p.timed_in)
    ):
        raise InputError(
            f"`max_time` is {given_s:,.0f} s, and measuring alone takes about {need_s:,.0f} s. Raise it, as in `45m`."
        )
    return 60 * math.ceil((given_s or 300 * math.ceil(guess_s / 300)) / 60)


def terms(plan: Plan) -> str:
    settings, cap_s = plan.destination.settings, time_cap_s(plan)
    price = settings.price_per_hour or 0.0
    highest = math.ceil(100 * (price + settings.disk_gb * _DISK_PER_GB_HOUR) * cap_s / 3600) / 100
    kind = ", ".join(filter(None, [settings.gpu, "spot" if settings.spot else "on demand"]))
    due, cloud = plan.due().values(), Gcloud(settings.project or "PROJECT")
    measuring_s = sum(planned.expected_s for planned in due)
    if any(planned.step_s for planned in due):
        basis = "judging by the budgets and the steps that were timed"
    elif settings.local_check:
        basis = "judging by the budgets alone. One step is tried here first, and a long one raises these figures"
    else:
        basis = "judging by the budgets alone"
    monthly = settings.disk_gb * _DISK_PER_GB_HOUR * _HOURS_A_MONTH
    return (
        f"This rents one {settings.machine} ({kind}) in project {cloud.project}.\n"
        f"  Measuring takes about {rough_time(measuring_s)}, or ${price * measuring_s / 3600:.2f}, {basis}.\n"
        f"  Time cap: {cap_s // 60} min, after which Google deletes it even if your computer has died.\n"
        f"  Highest possible cost: ${highest:.2f}, at the `price_per_hour` of ${price:.2f} and with its disk.\n"
        "  Maintenance may restart it, which restarts its time cap. "
        "If it stays stopped it has no cap, and its disk costs about "
        f"${monthly:.0f} a month.\n"
        f"  So unless this command reports its deletion, look for it: {shlex.join(cloud.leftovers())}"
    )


def commands(plan: Plan) -> list[tuple[str, list[str]]]:
    """Every one that may be run, each with its purpose. Capitals stand for what is not known yet."""
    settings, run_id = plan.destination.settings, remote_run_id(plan)
    cloud, name, (zone, *others) = Gcloud(settings.project or "PROJECT"), f"fairstep-{run_id}-ID", settings.zones
    fallback = f", or else in {', '.join(others)}" if others else ""
    return [
        ("Check the login, and look for machines that were left behind", cloud.listing()),
        (f"Create it{fallback}", cloud.creation(name, zone, settings, time_cap_s(plan), run_id)),
        (
            "Wait for it, and see what it has",
            cloud.shell(name, zone, scripts.describe_host(settings.cache, ["BUNDLE"])),
        ),
        ("Send a Python, and then Fairstep", cloud.shell(name, zone, scripts.unpack(settings.cache, "BUNDLE"))),
        ("Measure, and copy back", cloud.shell(name, zone, scripts.serve(settings.cache, "PYTHON", "CODE", run_id))),
        ("If it does not answer: is it running?", cloud.status(name, zone)),
        ("If not: was it preempted?", cloud.preemptions(name, zone)),
        ("Delete it, on success, failure or Ctrl-C", cloud.deletion(name, zone)),
    ]


def no_project(plan: Plan) -> InputError:
    settings = plan.destination.settings
    lack = f"This machine has no {settings.gpu}, and nothing" if settings.gpu else "Nothing"
    return InputError(
        f"{lack} is rented until you name a Google Cloud project for Fairstep. Add `--config project=ID` to snakemake, "
        f"`--project ID` to fairstep run, or `hosts: {{{plan.description.host}: {{project: ID}}}}` to the suite."
    )


def check_access(plan: Plan) -> None:
    if not any(planned.running for planned in plan.due().values()):
        reasons = dict.fromkeys(reason for planned in plan.due().values() for reason in planned.skipped.values())
        raise InputError(f"Nothing is rented, since no variant could run there. {' '.join(reasons)}")
    if (project := plan.destination.settings.project) is None:
        raise no_project(plan)
    cloud = Gcloud(project)
    cloud.run(cloud.listing())


def measure_on_rented(plan: Plan) -> None:
    settings = plan.destination.settings
    if settings.project is None:
        raise no_project(plan)
    cloud, label = Gcloud(settings.project), remote_run_id(plan)
    with locked_run(plan):
        if not plan.due():
            return
        remote = RemoteRun(plan)
        _clear_leftovers(cloud, plan)
        machine = Machine(cloud, f"fairstep-{label}-{secrets.token_hex(2)}", settings, time_cap_s(plan))
        say(terms(plan))
        with machine.rented(label) as link:
            try:
                remote.measure(link, on_loss=machine.check_alive)
            except FairstepError:
                machine.check_alive()  # A machine that is shut down first ends our job.
                raise


def _clear_leftovers(cloud: Gcloud, plan: Plan) -> None:
    for found in cloud.run(cloud.listing()):
        name, zone = found["name"], found["zone"].rpartition("/")[2]
        if found["labels"][LABEL] == remote_run_id(plan):
            say(f"Deleting {name}, which an earlier command for this suite left behind")
            Machine(cloud, name, plan.destination.settings, 0, zone).delete()
        elif found.get("status") in ("TERMINATED", "SUSPENDED"):
            deletion = shlex.join(cloud.deletion(name, zone))
            say(f"{name}, of another Fairstep run, is stopped, and its disk still bills. To delete it: {deletion}")
        else:
            say(f"{name} in {zone} belongs to another Fairstep run, and is left alone.")
