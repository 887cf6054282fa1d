"""Locked environments in the cache, each named by its lock's digest."""

import os
import shutil
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from filelock import FileLock

from fairstep.environments.locking import conda, wheels
from fairstep.environments.locking.locks import tool_lock
from fairstep.environments.locking.pins import Lock
from fairstep.files import SHORT_DIGEST, write_atomically
from fairstep.paths import cache_entry


@contextmanager
def working_on(target: Path) -> Iterator[Path]:
    """Yield an empty work folder beside `target`, to one process at a time."""
    target.parent.mkdir(parents=True, exist_ok=True)
    with FileLock(target.with_name(f"{target.name}.lock")):
        work = target.with_name(f"{target.name}.partial")
        shutil.rmtree(work, ignore_errors=True)
        work.mkdir()
        try:
            yield work
        finally:
            shutil.rmtree(work, ignore_errors=True)


@contextmanager
def building(target: Path) -> Iterator[Path | None]:
    """Yield an empty work folder in which to make `target`, or None if it exists.

    The caller renames its result to `target` as its last act, so a half-built one is never used.
    """
    if target.exists():  # Without a lock, which a cluster's shared disk may not offer its nodes.
        yield None
        return
    with working_on(target) as work:
        yield None if target.exists() else work


def install_at(lock: Lock, folder: Path, prefix: Path) -> None:
    conda.install([package.model_dump() for package in lock.packages], lock.platform, folder, prefix)
    if lock.wheels:
        wheels.install(uv_program(), lock, folder)


def uv_program() -> Path:
    return ensure_installed(tool_lock("uv")) / "bin/uv"


def pango_variables() -> dict[str, str]:
    """For hosts where WeasyPrint finds no Pango: install ours, and return the variables by which a process finds it."""
    prefix = ensure_installed(tool_lock("pango"))
    variables = {
        "FONTCONFIG_FILE": str(prefix / "etc/fonts/fonts.conf"),
        "FONTCONFIG_PATH": str(prefix / "etc/fonts"),
    }
    for name in ("LD_LIBRARY_PATH", "DYLD_FALLBACK_LIBRARY_PATH"):
        variables[name] = os.pathsep.join(filter(None, [str(prefix / "lib"), os.environ.get(name)]))
    return variables


def allocators_prefix() -> Path:
    return ensure_installed(tool_lock("allocators"))


def prefix_of(lock: Lock) -> Path:
    return cache_entry("envs", lock.digest[:SHORT_DIGEST])


def ensure_installed(lock: Lock) -> Path:
    prefix = prefix_of(lock)
    with building(prefix) as work:
        if work:
            install_at(lock, work, prefix)
            work.rename(prefix)
    return prefix


def precompile(python: Path, folder: Path, prefix: Path) -> None:
    """Write bytecode for the environment in `folder`. A trial may not, and would compile torch every time."""
    marker = folder / ".precompiled"
    if marker.exists():
        return
    options = ["-qq", "-j0", "--invalidation-mode=unchecked-hash", "-s", str(folder), "-p", str(prefix)]
    options += ["-x", r"/lib/python3[^/]*/(.*/)?tests?/"]  # A quarter of all the code, which no trial imports.
    libraries = [str(path) for path in folder.glob("lib/python3*") if not path.is_symlink()]
    # The status is ignored: some packages ship files with deliberate syntax errors.
    subprocess.run([python, "-I", "-m", "compileall", *options, *libraries], capture_output=True)
    write_atomically(marker, "done")  # Not empty, so that it fails too if the disk was full.
