"""Installs environments, builds their images and places arms in them. One that cannot be had costs only its arms."""

import functools
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path

from fairstep.environments.install import allocators_prefix, ensure_installed, prefix_of
from fairstep.environments.launchers import Launcher
from fairstep.environments.needs import lack_of_disk
from fairstep.environments.runtimes import Runtime, launcher_for, runtime_for
from fairstep.environments.software import Software
from fairstep.environments.unusable import note_unusable, why_unusable
from fairstep.errors import FairstepError
from fairstep.measure.workers.errors import SkippedError
from fairstep.measure.workers.process import Placement
from fairstep.measure.workers.variables import bound_cpus
from fairstep.planning.plan import PlannedProbe
from fairstep.planning.progress import say
from fairstep.records.model import Arm, HostFacts
from fairstep.records.privacy.scrub import Scrubber
from fairstep.suite.scripts import OWN, SCRIPT_BINDING
from fairstep.suite.searches.allocators import ALLOCATORS


@dataclass(frozen=True)
class Environments:
    """Those of one invocation, on this machine."""

    software: Mapping[str, Software]
    requested_runtime: str
    uses_gpu: bool
    secrets: dict[str, str]
    scrubber: Scrubber
    may_skip: bool
    """Whether the run may go on without an environment that fails."""
    inherited: Mapping[str, str] = field(default_factory=dict)
    may_install: bool = True

    def set_up(self, software: Software, with_image: bool = True) -> str | None:
        """Returns why it cannot be used, if it cannot. Raises FairstepError if no other is left to measure in."""
        if reason := why_unusable(software):
            return reason
        try:
            _install(software)
            if with_image:
                self._build(software)
        except FairstepError as error:
            others = [other for other in self.software.values() if other.digest != software.digest]
            if not self.may_skip or all(map(why_unusable, others)):
                raise
            note_unusable(software, reason := self.scrubber.text(str(error)))
            say(f"The variants that use {software.name} are skipped, and the others are still measured. {reason}")
        return reason

    def runtime(self, software: Software) -> Runtime:
        return runtime_for(software, self.requested_runtime, self.uses_gpu)

    def launcher(self, software: Software, gpu: bool = False) -> Launcher:
        return launcher_for(software, self.requested_runtime, gpu, self.uses_gpu)

    def placement(self, arm: Arm | PlannedProbe, threads: int, host: HostFacts) -> Placement:
        """Raises SkippedError if its environment or its allocator cannot be had."""
        if reason := self.set_up(self.software[arm.env]):
            raise SkippedError(reason)
        launcher = self.launcher(self.software[arm.env], arm.device.startswith("cuda"))
        # Bound, a GPU arm's autograd thread would share the main thread's one core, on whichever socket that is.
        cpus = bound_cpus(host, threads, smt=arm.threads == "smt") if arm.device == "cpu" else None
        shares_cores = arm.threads == "smt" or threads > len(host.cores)
        placement = Placement(launcher, threads, cpus, self.secrets | arm.vars, arm.device, shares_cores)
        if not isinstance(arm, Arm):
            return placement
        inherited = dict(self.inherited) if arm.script and arm.env.lower() == OWN else None
        preloaded = self.allocator(arm.allocator)
        variables = ALLOCATORS[arm.allocator].variables | (SCRIPT_BINDING if arm.script and arm.bind else {})
        variables |= placement.vars
        if preloaded:
            others = ((inherited or {}) | arm.vars).get("LD_PRELOAD")
            variables["LD_PRELOAD"] = ":".join(filter(None, [str(preloaded), others]))
        placement = replace(placement, vars=variables, preloaded=preloaded, cpus=None if arm.bind is False else cpus)
        if not arm.script:
            return placement
        # Unless it is asked for, a script's threads are not bound: those that it starts would all inherit one core.
        return replace(placement, cpus=None, sets_threads=arm.threads is not None, inherited=inherited)

    def allocator(self, name: str) -> Path | None:
        """The library to preload, if it has one. Raises SkippedError."""
        if (library := ALLOCATORS[name].library) is None:
            return None
        if not self.may_install:
            raise SkippedError("A pack does not carry jemalloc, tcmalloc and mimalloc.")
        if isinstance(prefix := _allocators(), FairstepError):
            raise SkippedError(f"jemalloc, tcmalloc and mimalloc could not be installed. {prefix}")
        return prefix / "lib" / library

    def _build(self, software: Software) -> None:
        if not self.runtime(software).has_image(software):
            action = "Pulling the container image" if software.image else "Building a container image of"
            say(f"{action} {software.name}. It is kept for next time.")
        self.launcher(software)


@functools.cache
def _allocators() -> Path | FairstepError:
    try:
        return allocators_prefix()
    except FairstepError as error:
        return error


def _install(software: Software) -> None:
    if lack := lack_of_disk(software):
        raise FairstepError(lack)
    if (lock := software.lock) and not prefix_of(lock).exists():
        say(
            f"Installing the {len(lock.versions)} packages of the environment {software.name}. "
            "They are kept for next time."
        )
        ensure_installed(lock)
