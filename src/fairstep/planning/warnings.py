"""What to say of this host before it measures, while that can still be put right."""

from fairstep.environments.needs import lack_of_disk
from fairstep.hosts.hindrances import CONTAINERS, present_hindrances
from fairstep.planning.plan import Plan
from fairstep.planning.progress import say


def warn_of_host(plan: Plan) -> None:
    used = [plan.software[name] for name in dict.fromkeys(a.env for case in plan.due().values() for a in case.running)]
    wants_apptainer = plan.runtime in ("auto", "apptainer") and any(software.is_pinned for software in used)
    warnings = []
    for name, hindrance in present_hindrances().items():
        if name != CONTAINERS:
            warnings.append(hindrance.message)
        elif wants_apptainer and "apptainer" not in hindrance.state:
            warnings.append(f"{hindrance.message} Until then, Fairstep uses Podman or Docker, or else no container.")
    warnings += [
        f"{lack} Until then, the variants that use it are skipped." for lack in map(lack_of_disk, used) if lack
    ]
    if warnings:
        say("\n".join(f"Warning: {warning}" for warning in warnings))
        is_over_ssh = plan.destination.kind in ("ssh", "gcp")
        then = (
            "measure again with --again"
            if is_over_ssh
            else "run the same command to measure again whatever it affected"
        )
        say(f"Fairstep will measure anyway. Once you have fixed a cause, {then}.")
