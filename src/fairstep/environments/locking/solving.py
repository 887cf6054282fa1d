"""Solves an arm's environment: conda's packages first, and then pip's."""

import contextlib

from fairstep.environments.install import uv_program
from fairstep.environments.locking import wheels
from fairstep.environments.locking.locks import obtain_lock, solve
from fairstep.environments.locking.pins import Lock
from fairstep.environments.locking.specs import Spec, conda_name
from fairstep.errors import InputError


def solve_whole(spec: Spec, target: str) -> Lock:
    lock = _extended(spec, spec.base, target) if spec.base else solve(spec, target)
    return lock.model_copy(update={"wheels": wheels.resolve(uv_program(), spec, lock)}) if spec.pip else lock


def _extended(spec: Spec, base: Spec, target: str) -> Lock:
    """With the very packages of the built-in environment, unless what the file adds or replaces rules that out."""
    inherited = obtain_lock(base, target=target)
    if spec.dependencies == base.dependencies:
        return inherited.model_copy(update={"spec_digest": spec.digest})
    own = {conda_name(dependency) for dependency in spec.dependencies if dependency not in base.dependencies}
    with contextlib.suppress(InputError):
        return solve(
            spec, target, [f"{p.name}=={p.version}={p.build}" for p in inherited.packages if p.name not in own]
        )
    return solve(spec, target)
