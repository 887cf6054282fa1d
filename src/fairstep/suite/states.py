"""Names the files that trials read without a private path, and says whether they are still as they were."""

import functools
import os
import re
from collections.abc import Iterable
from pathlib import Path

from fairstep.digests import data_digest
from fairstep.files import digest_of, is_clutter
from fairstep.records import layout
from fairstep.records.privacy.credentials import credentials_in_file
from fairstep.records.privacy.seals import public_digest, sealed_digest
from fairstep.records.reads import SEAL, How, Read, unsealed
from fairstep.suite.task import Task

_MODULE_ENDING = re.compile(r"(\.pyc?|(\.[\w-]+)?\.so)?")


def name_of(path: Path, folder: Path) -> str:
    """As a suite in `folder` would write it. A name may not spell out the way to that folder, or to the home."""
    common, home = Path(os.path.commonpath([path, folder])), Path.home().resolve()
    if path.is_relative_to(home) and not common.is_relative_to(home) and common != folder:
        return Path("~", path.relative_to(home)).as_posix()
    if common == Path(common.root) != folder:
        return str(path)
    name = os.path.relpath(path, folder)
    return f"./{name}" if name.startswith("~") else name


def place_of(read: Read, task: Task) -> Path:
    in_home = read.path.partition("/")[0] == "~"
    path = Path(os.path.normpath(f"{Path.home().resolve()}{read.path[1:]}" if in_home else task.folder / read.path))
    return task.variants[read.arm].copy_of(path) if read.arm and read.arm in task.variants else path


class States:
    """Each is taken once. What Fairstep writes into `out` is left out of them."""

    def __init__(self, out: Path | None) -> None:
        self._out = out
        self.of = functools.cache(self._state)
        self._names = functools.cache(self._listing)
        self._is_ours = functools.cache(layout.is_output)

    def hold(self, reads: Iterable[Read], task: Task, sealed_here: bool = True) -> bool:
        """Another machine's seal cannot be checked."""
        pairs = ((self.of(read.how, place_of(read, task)), read.state) for read in reads)
        return all(now == then if sealed_here else unsealed(now) == unsealed(then) for now, then in pairs)

    def is_output(self, path: Path) -> bool:
        if self._out is None or path == self._out or not path.is_relative_to(self._out):
            return False
        return self._is_ours(self._out / path.relative_to(self._out).parts[0])

    def _state(self, how: How, path: Path) -> str | None:
        try:
            if how == "imported":
                return self._module(path)
            if how == "listed":
                return digest_of(self._names(path)) if path.is_dir() else None
            if path.is_file() and credentials_in_file(path):
                return public_digest(path) + SEAL + sealed_digest(path)
            if path.is_file():
                return data_digest(path)
            if path.is_dir() and path.is_symlink():  # What is read through `resolve()` has no trace of the link.
                return "not a file" + SEAL + digest_of(str(path.readlink()))
            return "not a file" if path.exists() else None
        except (OSError, ValueError):
            return "unreadable"

    def _module(self, path: Path) -> str | None:
        names = self._names(path.parent) if path.parent.is_dir() else []
        forms = [
            name for name in names if name.startswith(path.name) and _MODULE_ENDING.fullmatch(name, len(path.name))
        ]
        if path.name in forms and not path.is_dir():
            forms.remove(path.name)
        if path.name in forms and (path / "__init__.py").is_file():
            forms.append("__init__.py")
        return digest_of(forms) if forms else None

    def _listing(self, folder: Path) -> list[str]:
        entries = (entry for entry in folder.iterdir() if entry != self._out and not self.is_output(entry))
        passing = ("__pycache__", ".snakemake")
        return sorted(entry.name for entry in entries if entry.name not in passing and not is_clutter(entry.name))


def is_of_a_python(path: Path) -> bool:
    """Whether it lies in a virtual environment."""
    return any(os.path.lexists(above / "pyvenv.cfg") for above in (path, *path.parents))
