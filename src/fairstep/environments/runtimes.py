"""Chooses how an environment is run on this host, and makes its launcher."""

import functools
import importlib
import platform
from dataclasses import dataclass
from types import ModuleType
from typing import Protocol, cast

from fairstep.environments.install import ensure_installed, precompile
from fairstep.environments.launchers import Launcher
from fairstep.environments.own_pythons import adapted, host_launcher
from fairstep.environments.software import OwnImage, Software
from fairstep.errors import FairstepError
from fairstep.hosts.gpus import driver_folder
from fairstep.paths import modules_in


class Runtime(Protocol):
    @property
    def name(self) -> str: ...

    def has_image(self, software: Software) -> bool: ...

    def launcher(self, software: Software, gpu: bool = False) -> Launcher:
        """Installs, builds or pulls whatever is missing."""


@dataclass(frozen=True)
class Native:
    fallback_reason: str | None = None

    name = "native"

    def has_image(self, software: Software) -> bool:
        return True  # It needs none.

    def launcher(self, software: Software, gpu: bool = False) -> Launcher:
        environment = software.as_run(self.name, fallback_reason=self.fallback_reason)
        if software.lock is None:
            return host_launcher(environment)
        prefix = ensure_installed(software.lock)
        precompile(python := prefix / "bin/python", prefix, prefix)
        return Launcher(environment=environment, python=python, driver_folder=driver_folder())


def launcher_for(software: Software, requested: str, gpu: bool = False, any_gpu: bool = False) -> Launcher:
    """`any_gpu` is whether any arm beside this one uses a GPU. They all get a runtime that can."""
    launcher = runtime_for(software, requested, gpu or any_gpu).launcher(software, gpu)
    return adapted(launcher) if software.image else launcher


def runtime_for(software: Software, requested: str, gpu: bool = False) -> Runtime:
    """`auto` takes the first that works, or else runs a lock natively and keeps the reason. Any other insists."""
    if requested == "native" or not software.is_pinned:
        return Native()
    only_local = software.image and software.image.reference and not software.image.in_registry
    reasons = []
    for name in runtimes_that_take(software.image) if requested == "auto" else [requested]:
        found = _found(name, gpu)
        if isinstance(found, str):
            reasons.append(found)
        elif only_local and not found.has_image(software):
            reasons.append(f"{name.capitalize()} has no such image on this machine.")
        else:
            return found
    reason = " ".join(dict.fromkeys(f"{reason.rstrip('.')}." for reason in reasons))
    if software.image:
        raise FairstepError(f"{software.name} cannot be run. {reason}")
    if requested != "auto":
        raise FairstepError(
            f"The suite file asks for {requested.capitalize()}. {reason}\nUse `runtime: auto` to measure without it."
        )
    return Native(reason)


def runtimes_that_take(image: OwnImage | None) -> list[str]:
    ranks = {name: _backend(name).rank(image) for name in modules_in("environments", "backends")}
    return sorted((name for name, rank in ranks.items() if rank is not None), key=ranks.__getitem__)


def _backend(name: str) -> ModuleType:
    return importlib.import_module(f"fairstep.environments.backends.{name}")


@functools.cache
def _found(name: str, gpu: bool) -> Runtime | str:
    """The runtime, or why there is none."""
    if (system := platform.system()) != "Linux":
        return f"On {system} a container runs in a virtual machine, which has another speed than the real one."
    try:
        return cast(Runtime, _backend(name).find(gpu))
    except (FairstepError, OSError) as error:
        return str(error)
