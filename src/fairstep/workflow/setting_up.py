"""Installs an environment and builds its image. One that cannot be had costs only its own arms."""

from collections.abc import Callable

from fairstep.environments.install import ensure_installed, prefix_of
from fairstep.environments.needs import lack_of_disk
from fairstep.environments.runtimes import Native, launcher_for, runtime_for
from fairstep.environments.software import Software
from fairstep.environments.unusable import note_unusable, why_unusable
from fairstep.errors import FairstepError
from fairstep.planning.plan import Plan
from fairstep.planning.progress import say
from fairstep.planning.secrets import without_secrets


def install(plan: Plan, software: Software) -> None:
    if lack := lack_of_disk(software):
        raise FairstepError(lack)
    if (lock := software.lock) and not prefix_of(lock).exists():
        say(f"Installing {software.name}: {len(lock.versions)} packages, each checked against its sha256")
        ensure_installed(lock)


def build(plan: Plan, software: Software) -> None:
    install(plan, software)
    runtime = runtime_for(software, plan.runtime, plan.uses_gpu)
    if not isinstance(runtime, Native) and not runtime.has_image(software):
        say(f"{'Pulling' if software.image else 'Building the image of'} {software.name}, which is kept for later runs")
    launcher_for(software, plan.runtime, any_gpu=plan.uses_gpu)


def failure_of(step: Callable[[Plan, Software], None], plan: Plan, software: Software) -> str | None:
    """Why the environment cannot be used, if it cannot. Raises FairstepError if no other is left to measure in."""
    if reason := why_unusable(software):
        return reason
    try:
        step(plan, software)
    except FairstepError as error:
        others = [other for other in plan.software.values() if other.digest != software.digest]
        if (plan.destination.is_remote and not plan.host) or all(map(why_unusable, others)):
            raise
        note_unusable(software, reason := without_secrets(str(error), plan))
        say(f"The arms of {software.name} are skipped, and the others go on. {reason}")
    return reason
