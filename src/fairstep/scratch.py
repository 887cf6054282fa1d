"""Temporary folders that are named after their process, so that those of a killed one can be told and removed."""

import os
import re
import tempfile
from pathlib import Path

import psutil

from fairstep.files import digest_of, remove_tree

_LONGEST_ROOT = 30
"""A socket's path has at most 103 bytes on a Mac. Below this come our folders, and then a DataLoader's own."""


def new_scratch(inside: Path | None = None) -> Path:
    inside = inside or _plain_temporary_folder()
    # A disk may be shared with other machines and containers, whose processes we cannot see.
    ours = f"fairstep-{_process_space()}-"
    for folder in inside.glob(f"{ours}*"):
        if (match := re.match(r"(\d+)-", folder.name.removeprefix(ours))) and not psutil.pid_exists(int(match[1])):
            remove_tree(folder)
    return Path(tempfile.mkdtemp(prefix=f"{ours}{os.getpid()}-", dir=inside)).resolve()


def _plain_temporary_folder() -> Path:
    usual = Path(tempfile.gettempdir()).resolve()
    # torch.compile gives the compiler some paths without quotes.
    is_awkward = len(bytes(usual)) > _LONGEST_ROOT or re.search(r"[\s'\"]", str(usual))
    return Path("/tmp") if is_awkward and os.access("/tmp", os.W_OK) else usual


def _process_space() -> str:
    namespace = Path("/proc/self/ns/pid")
    return digest_of([os.uname().nodename, namespace.stat().st_ino if namespace.exists() else 0])[:4]
