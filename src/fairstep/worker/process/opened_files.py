"""Notes which files a process reads, looks for, lists and writes. measure/touched_files.py reads the notes.

Each is appended to a file at once, so that those of a loader's workers, and of a trial that is killed, arrive too.
A `command`'s Python loads this file by itself, so it uses only what the standard library of Python 3.8 has.
"""

# pathlib would slow every call, and would call what is being watched.
# ruff: noqa: PTH109, PTH115, PTH118, PTH120, PTH123, PTH208
from __future__ import annotations

import contextlib
import importlib.util
import json
import os
import re
import site
import stat
import struct
import sys
from collections.abc import Callable, Mapping, Sequence
from types import ModuleType
from typing import Any

_ORDERS = "FAIRSTEP_WATCH"
_HERE = os.path.dirname(__file__)
STARTUP = os.path.join(_HERE, "startup")
"""A Python that has this folder on its PYTHONPATH joins in."""
_PACKAGE = os.path.realpath(os.path.join(_HERE, "..", ".."))
_LOOKS = ("stat", "lstat", "access")
_WRITING = os.O_WRONLY | os.O_CREAT | os.O_TRUNC
_NOT_READING = os.O_WRONLY | os.O_EXCL | os.O_TRUNC
_IMPORTERS = ("importlib", "_frozen_importlib", "pkg_resources")
_IN_MODIFY, _IN_CLOSE_NOWRITE, _IN_ISDIR = 0x2, 0x10, 0x40000000
_EVENT = struct.Struct("iIII")
_stat, _access = os.stat, os.access
_listening: list[tuple[Listener, _Watcher]] = []


def watch(log: str, skipped: list[str], folders: Sequence[str] = ()) -> None:
    """From now on, here and in every Python that is started from here. `skipped` has its digest already.

    In `folders`, what native code reads is noted too, until `look_at_held_files` is called.
    """
    os.environ.update(orders(log, skipped))
    os.environ["PYTHONPATH"] = os.pathsep.join(filter(None, [STARTUP, os.environ.get("PYTHONPATH")]))
    listener = Listener(folders) if folders and sys.platform == "linux" else None
    watcher = _Watcher(*json.loads(os.environ[_ORDERS]))
    if listener:
        _listening.append((listener, watcher))


def orders(log: str, skipped: list[str], copy: str | None = None) -> dict[str, str]:
    """The variable that has a Python watched. A file below `copy` is noted as the one that it is a copy of."""
    return {_ORDERS: json.dumps([os.path.join(os.environ["FAIRSTEP_SCRATCH"], log), skipped, copy])}


def note_all(how: str, paths: Sequence[str], watching: Mapping[str, str] = os.environ) -> None:
    """Without a watcher, which would skip some. `watching` has the variable that `orders` gives."""
    if _ORDERS in watching:
        log = os.open(json.loads(watching[_ORDERS])[0], os.O_WRONLY | os.O_APPEND | os.O_CREAT, 0o600)
        for path in paths:
            os.write(log, os.fsencode(f"{how}\0{_stamp(how, path)}\0{path}\0"))
        os.close(log)


def join_watch() -> None:
    """In a Python that a watched process has started."""
    if _ORDERS in os.environ:
        _Watcher(*json.loads(os.environ[_ORDERS])).append("joined", "", "")


def look_at_held_files() -> None:
    """Native code opens files unseen. Linux shows those that it keeps open or mapped, as h5py and lmdb do."""
    if sys.platform != "linux" or _ORDERS not in os.environ:
        return
    while _listening:
        listener, watcher = _listening.pop()
        for name in listener.finish():
            watcher.note("heard", name)
    with open("/proc/self/maps", "rb") as maps:
        held = {line.rstrip(b"\n").split(None, 5)[-1] for line in maps}
    for link in (f"/proc/self/fd/{number}" for number in os.listdir("/proc/self/fd")):
        with contextlib.suppress(OSError):  # It has been closed.
            if not os.lstat(link).st_mode & stat.S_IWUSR:
                held.add(os.fsencode(os.readlink(link)))
    for path in held:
        if path.startswith(b"/") and not path.startswith(b"/dev/") and not path.endswith(b" (deleted)"):
            os.access(path, os.R_OK)  # The watcher notes every look.


class Listener:
    """Hears from inotify of files that are read, as by safetensors or pyarrow. It is not told by which process."""

    def __init__(self, folders: Sequence[str]) -> None:
        import ctypes  # Only a trial needs it, and not each Python that a trial starts.

        self._libc = ctypes.CDLL(None)
        self._queue = self._libc.inotify_init1(os.O_NONBLOCK | os.O_CLOEXEC)
        # A call that fails, as at the user's limit of watches, gives -1, and so no event.
        self.folders: dict[int, str] = {}
        self.add(folders)

    def add(self, folders: Sequence[str], below: str = "") -> None:
        """With `below`, their copies there."""
        for folder in folders:
            place = os.fsencode(below + folder)
            self.folders.setdefault(
                self._libc.inotify_add_watch(self._queue, place, _IN_MODIFY | _IN_CLOSE_NOWRITE), folder
            )

    def finish(self) -> list[str]:
        """The files that were read and not written."""
        for number in self.folders:  # Closing the queue instead would wait for the kernel, in the start-up time.
            self._libc.inotify_rm_watch(self._queue, number)
        events, at = b"", 0
        with contextlib.suppress(OSError):  # It is empty.
            while chunk := os.read(self._queue, 2**20):
                events += chunk
        masks: dict[str, int] = {}
        while at < len(events):
            number, mask, _, length = _EVENT.unpack_from(events, at)
            at += _EVENT.size + length
            if length and number in self.folders:
                path = os.path.join(self.folders[number], os.fsdecode(events[at - length : at].rstrip(b"\0")))
                masks[path] = masks.get(path, 0) | mask
        return [path for path, mask in masks.items() if not mask & (_IN_MODIFY | _IN_ISDIR)]


class _Watcher:
    def __init__(self, log: str, skipped: list[str], copy: str | None) -> None:
        self._copy = copy and os.path.join(copy, "")
        self._log = os.open(log, os.O_WRONLY | os.O_APPEND | os.O_CREAT, 0o600)
        self._seen: set[tuple[str, str]] = set()
        fixed = [os.path.dirname(log), _PACKAGE, *_libraries()]
        self._fixed = tuple(os.path.join(folder, "") for folder in fixed)
        self._skipped = self._fixed + tuple(os.path.join(path, "") for path in skipped)
        for module in list(sys.modules.values()):
            if issubclass(type(module), ModuleType):  # Asking a lazy module for anything would load it.
                self.note("read", object.__getattribute__(module, "__dict__").get("__file__"))
        for name in _LOOKS:
            _replace(name, self)
        sys.meta_path.insert(0, self)
        sys.addaudithook(self._hook())

    def note(self, how: str, given: object) -> None:
        if not isinstance(given, (str, bytes, os.PathLike)):
            return
        try:
            path = os.fsdecode(given)
            if not path.startswith("/"):
                path = f"{os.getcwd()}/{path}"
            stamped = path
            if self._copy and path.startswith(self._copy):
                path = path[len(self._copy) - 1 :]
            is_skipped = f"{path}/".startswith(self._skipped) and "/../" not in path
            if is_skipped or (how, path) in self._seen:
                return
            self._seen.add((how, path))
            self.append(how, _stamp(how, stamped), path)
            if how == "replaced" and _is_writable(path):  # What it reads there from now on is its own.
                self._seen |= {("read", path), ("looked", path)}
        except (FileNotFoundError, TypeError, ValueError):
            return  # It names no file, which the caller is about to find out.

    def append(self, how: str, stamp: str, path: str) -> None:
        os.write(self._log, os.fsencode(f"{how}\0{stamp}\0{path}\0"))

    def find_spec(self, name: str, path: Sequence[str] | None = None, target: object = None) -> None:
        """Finds nothing. A module that appears later in any of these places might be imported."""
        for folder in sys.path if path is None else path:
            if isinstance(folder, str):
                self.note("imported", os.path.join(folder, name.rpartition(".")[2]))

    def _hook(self) -> Callable[[str, tuple[Any, ...]], None]:
        handlers: dict[str, Callable[..., None]] = {
            "open": self._opening,
            "os.listdir": self._listing,
            "os.scandir": self._listing,
            "os.mkdir": lambda path, *_: self.note("written", path),
            "os.rename": lambda _, target, *__: self.note("written", target),
            "os.system": lambda line: self._starting(None, [line], None, None),
            "import": lambda _, extension, *__: self.note("read", extension),
            "ctypes.dlopen": lambda library: self.note("read", library if "/" in str(library) else None),
            "sqlite3.connect": lambda database: self.note("read", _database_file(database)),
            "subprocess.Popen": self._starting,
        }

        # Python calls this at every `id()` too, so it does one lookup and no more.
        def hook(event: str, arguments: tuple[Any, ...]) -> None:
            if event in handlers:
                handlers[event](*arguments)

        return hook

    def _opening(self, path: object, _mode: object, flags: int) -> None:
        if isinstance(path, str) and "/__pycache__/" in path:
            if not path.startswith(self._fixed) and _is_importing():
                self._check_bytecode(path)
            return
        if flags & _WRITING:
            self.note("replaced" if flags & os.O_TRUNC else "written", path)
        if not flags & _NOT_READING:
            self.note("read", path)

    def _check_bytecode(self, path: str) -> None:
        """Python trusts it while the source has the same size and second, which an edit can leave as they were."""
        try:
            source = importlib.util.source_from_cache(path)
        except ValueError:
            return
        self.note("read", source)
        if _stat(path).st_mtime_ns <= _stat(source).st_ctime_ns:
            raise FileNotFoundError(path)  # So Python compiles the source.

    def _listing(self, folder: object) -> None:
        if not _is_importing():  # Or any new file beside the workload would count as a change.
            self.note("listed", "." if folder is None else folder)

    def _starting(self, _program: object, words: Sequence[Any], folder: Any, _variables: object) -> None:
        """Another program cannot be watched, but its command may name what it reads."""
        for word in (os.fsdecode(word) for word in words if isinstance(word, (str, bytes, os.PathLike))):
            for name in filter(None, [word, *re.split(r"[\s=<;|&\"']", word)]):
                path = os.path.join(os.fsdecode(folder or "."), name)
                if "\0" not in path and _stamp("looked", path):  # Any other word may be private, and is not kept.
                    self.note("looked", path)


class _Look:
    """Stands for `os.stat` or its like, which raise no audit event. A function would bind as a class's attribute."""

    def __init__(self, original: Callable[..., Any], watcher: _Watcher) -> None:
        self.__wrapped__, self.__name__, self._watcher = original, original.__name__, watcher

    def __call__(self, path: object, *arguments: Any, **named: Any) -> Any:
        if named.get("dir_fd") is None:
            self._watcher.note("looked", path)
        return self.__wrapped__(path, *arguments, **named)


def _replace(name: str, watcher: _Watcher) -> None:
    original = getattr(os, name)
    setattr(os, name, look := _Look(original, watcher))
    for able in (os.supports_fd, os.supports_dir_fd, os.supports_follow_symlinks, os.supports_effective_ids):
        if original in able:
            able.add(look)


def _database_file(database: object) -> object:
    """SQLite also takes an address, such as file:rows.db?mode=ro."""
    if not isinstance(database, str) or not database.startswith("file:"):
        return database
    from urllib.parse import unquote, urlsplit

    return unquote(urlsplit(database).path) or None


def _libraries() -> list[str]:
    """The environment's own code, which its lock or its list of packages stands for."""
    standard = os.path.dirname(os.__file__)
    archives = [entry for entry in sys.path if os.path.dirname(entry) == os.path.dirname(standard)]
    return [standard, *archives, *site.getsitepackages()]


def _is_importing() -> bool:
    """Whether the call that a handler is being told of came from the import system."""
    caller = sys._getframe(2).f_back
    return caller is not None and str(caller.f_globals.get("__name__")).startswith(_IMPORTERS)


def _is_writable(path: str) -> bool:
    return _access(path if _access(path, os.F_OK) else os.path.dirname(path), os.W_OK)


def _stamp(how: str, path: str) -> str:
    """Empty if nothing is there. measure/touched_files.py compares it with what is there at the end."""
    try:
        status = _stat(f"{path}.py" if how == "imported" else path)
    except OSError:
        return ""
    return f"{status.st_size} {status.st_mtime_ns}" if how == "listed" or stat.S_ISREG(status.st_mode) else "other"
