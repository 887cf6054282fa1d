"""Gathers the notes that worker/process/opened_files.py made of the files that a case's workers touched."""

import contextlib
import os
import stat
from collections import defaultdict
from dataclasses import dataclass, field
from itertools import islice
from pathlib import Path
from typing import cast

from fairstep.measure.workers.supervisor import Supervisor
from fairstep.paths import PACKAGE, cache
from fairstep.protocol import FileWatch
from fairstep.records.reads import How
from fairstep.suite.states import States, is_of_a_python
from fairstep.suite.task import Code, Task

_SYSTEM = ("/bin", "/dev", "/etc", "/lib", "/lib64", "/proc", "/run", "/sbin", "/sys", "/var/run", "/private/etc")
_INSTALLED = ("/usr/bin", "/usr/include", "/usr/lib", "/usr/lib64", "/usr/sbin", "/Library", "/System")
_OF_A_PYTHON = ("bin", "conda-meta", "etc", "include", "lib", "lib64", "pyvenv.cfg", "ssl")
_MOUNTED = ("/dev/shm", "/run/media", "/run/shm")
# If one of these was opened and Python did not do it, an editor or another invocation did.
_OF_EDITORS = (".py", ".ipynb", ".yaml", ".yml", ".md")
_MOST_FOLDERS, _MOST_ENTRIES = 200, 1000


@dataclass
class Touched:
    """By the workers that ran one `Code`, of the user's files."""

    stamps: dict[tuple[How, Path], set[str]] = field(default_factory=lambda: defaultdict(set))
    """What each file was, whenever a process first came to it."""
    heard: dict[Path, set[str]] = field(default_factory=lambda: defaultdict(set))
    """The same, for files that some process read while a workload was built. That may have been no trial."""
    written: set[Path] = field(default_factory=set)
    joined: bool = False
    """Whether a Python that they started was watched too."""

    def has_changed(self, how: How, path: Path) -> bool:
        return self.stamps[how, path] != {_stamp(how, path)}

    def heard_alone(self) -> dict[Path, bool]:
        """The files of which Python knows nothing, and whether each has changed since."""
        return {
            path: stamps != {_stamp("read", path)}
            for path, stamps in self.heard.items()
            if ("read", path) not in self.stamps and ("looked", path) not in self.stamps and stamps != {""}
        }


def watch_request(task: Task, code: Code, skip_data: bool = True) -> FileWatch:
    skipped = [*code.data, *task.named_paths] if skip_data else []
    folders = _nearest_folders(task, code) if skip_data else []
    return FileWatch(_log(task, code), list(map(str, skipped)), list(map(str, folders)))


def touched(task: Task, code: Code, *supervisors: Supervisor) -> Touched:
    """Call it before the supervisors are closed."""
    found, states = Touched(), States(task.out)
    for supervisor in supervisors:
        if not (log := supervisor.scratch / _log(task, code)).exists():
            continue
        fields = os.fsdecode(log.read_bytes()).split("\0")
        view = _View(task, supervisor)
        for how, stamp, name in set(zip(fields[::3], fields[1::3], fields[2::3], strict=False)):
            if how == "joined":
                found.joined = True
            elif not view.shows(path := _plain(name)) or (
                task.is_a_script and _is_no_input(how, path, stamp, supervisor)
            ):
                continue
            elif how in ("written", "replaced"):
                found.written.add(path)
            elif how == "heard":
                is_hidden = path.name.startswith(".") and not (task.is_a_script and path.name.startswith(".env"))
                if not (is_hidden or path.suffix in _OF_EDITORS or states.is_output(path)):
                    found.heard[path].add(stamp)
            elif how == "read" or not (states.is_output(path) or (how == "looked" and view.leads_here(path))):
                found.stamps[cast(How, how), path].add(stamp)
    return found


def _is_no_input(how: str, path: Path, stamp: str, supervisor: Supervisor) -> bool:
    """Of a script: what it wrote or removed is thrown away, and of its Python only the list of packages counts."""
    if how in ("written", "replaced") or (how != "listed" and is_of_a_python(path)):
        return True
    if stamp in (_stamp("read", path), _stamp("listed", path), _stamp("imported", path)):
        return False
    try:
        return path.stat().st_ctime < supervisor.started_at
    except OSError:
        return True


def is_contained(supervisor: Supervisor) -> bool:
    """Then its workers see only what they are given, and a trial can write to none of it."""
    return supervisor.launcher.environment.runtime != "native"


class _View:
    """Tells the user's files from those of the system, the environment and Fairstep."""

    def __init__(self, task: Task, supervisor: Supervisor) -> None:
        self._is_contained = is_contained(supervisor)
        copies = [code.root for code in task.variants.values() if code.root and not self._is_contained]
        self._own = {*task.readable, *copies}
        others = [*map(Path, _SYSTEM + _INSTALLED), cache(), PACKAGE, supervisor.scratch]
        if (prefix := supervisor.launcher.python.parent.parent) not in self._own:
            others += [prefix / name for name in _OF_A_PYTHON]
        self._above = {above for folder in (*self._own, *others) for above in folder.parents} | {task.folder}
        self._is_users = dict.fromkeys(others, False) | dict.fromkeys([*self._own, *map(Path, _MOUNTED)], True)

    def shows(self, path: Path) -> bool:
        if "__pycache__" in path.parts:
            return False
        if self._is_contained:
            return all(not self._own.isdisjoint([one, *one.parents]) for one in (path, Path(os.path.realpath(path))))
        return next((self._is_users[one] for one in (path, *path.parents) if one in self._is_users), True)

    def leads_here(self, path: Path) -> bool:
        """Resolving any path looks at each folder on the way."""
        return path in self._above


def _nearest_folders(task: Task, code: Code) -> list[Path]:
    """The workload's own, and those below them, the shallowest first. Every trial lists them, so they are few."""
    if not task.is_a_script and (code.file is None or code.file.is_relative_to(PACKAGE)):
        return []
    folders = list(dict.fromkeys([code.folder, code.file.parent if code.file else code.folder]))
    known, states = {task.out, *code.data, *folders}, States(task.out)
    for folder in folders:  # The list grows as it is read.
        with contextlib.suppress(OSError), os.scandir(folder) as entries:
            for below in sorted(Path(entry) for entry in islice(entries, _MOST_ENTRIES) if entry.is_dir()):
                is_known = below in known or states.is_output(below)
                if not (is_known or below.name.startswith((".", "__")) or os.path.lexists(below / "pyvenv.cfg")):
                    folders.append(below)
                if len(folders) >= _MOST_FOLDERS:
                    return folders
    return folders


def _log(task: Task, code: Code) -> str:
    return f"touched-{next(number for number, one in enumerate(task.codes) if one is code)}"


def _plain(name: str) -> Path:
    """With no `..`. A link is followed only where one comes after it, since it may be pointed elsewhere later."""
    before, up, after = f"{name}/".rpartition("/../")
    return Path(os.path.realpath(before + up), after.lstrip("/")) if up else Path("/", name.lstrip("/"))


def _stamp(how: How, path: Path) -> str:
    """As worker/process/opened_files.py takes it."""
    try:
        status = Path(f"{path}.py" if how == "imported" else path).stat()
    except OSError:
        return ""
    return f"{status.st_size} {status.st_mtime_ns}" if how == "listed" or stat.S_ISREG(status.st_mode) else "other"
