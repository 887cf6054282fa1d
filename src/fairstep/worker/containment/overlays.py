"""A view of the whole machine in which every file can be written, and none really changes. It has no network.

Each file system is the lower layer of an overlay, whose upper layer is thrown away. Nothing is copied until it is
written. The real mounts are first made read-only for this process, so whatever cannot be overlaid is still safe.
"""

import contextlib
import fcntl
import itertools
import os
import re
import shutil
import socket
import struct
from collections.abc import Sequence
from pathlib import Path

from fairstep.worker.containment import linux
from fairstep.worker.containment.copies import LARGEST_COPIED_BYTES

_ROOT, _SHARED_MEMORY = Path("/"), Path("/dev/shm")
_OF_THE_KERNEL = (Path("/proc"), Path("/sys"), Path("/dev"))
_OF_DAEMONS = Path("/run")
"""Their sockets cannot be reached through an overlay."""
_MOST_ENTRIES = 200
_SET_FLAGS, _UP_AND_LOOPBACK = 0x8914, 0x49


def enter_overlays(work: Path, scratch: Path, wanted: Sequence[Path]) -> None:
    """For this process, which must have one thread. Only `scratch`, which holds `work`, can then really be written.

    `wanted` are the folders that are most likely to be written to. Raises OSError.
    """
    is_privileged = _unshare()
    mounts = _mounts()
    linux.mount("none", _ROOT, flags=linux.RECURSIVE | linux.PRIVATE)
    linux.mount(scratch, scratch, flags=linux.BIND)
    linux.set_read_only(_ROOT, True)
    for kept in (scratch, Path("/proc")):
        linux.set_read_only(kept, False)
    view = _View(work, mounts, is_privileged)
    view.place(_ROOT)
    # An ordinary user's overlay cannot write below a folder that another user owns, unless it begins further down.
    for folder in [] if is_privileged else sorted(set(wanted)):
        if set(wanted).isdisjoint(folder.parents) and folder != _ROOT:
            view.place(folder)
    view.bind(scratch)
    if not view.has_overlay_at(wanted[0]):
        raise OSError("the file system of its folder cannot be overlaid")
    os.chroot(view.root)
    with socket.socket() as control:
        fcntl.ioctl(control, _SET_FLAGS, struct.pack("16sh22x", b"lo", _UP_AND_LOOPBACK))


def _unshare() -> bool:
    """Whether it needed no user namespace."""
    user, group = os.geteuid(), os.getegid()
    with contextlib.suppress(PermissionError):
        linux.call("unshare", linux.NEW_MOUNTS | linux.NEW_NETWORK)
        # Root in a user namespace is as limited as any user.
        return Path("/proc/self/uid_map").read_text().split() == ["0", "0", str(2**32 - 1)]
    linux.call("unshare", linux.NEW_USER | linux.NEW_MOUNTS | linux.NEW_NETWORK)
    for name, text in (("setgroups", "deny"), ("uid_map", f"{user} {user} 1"), ("gid_map", f"{group} {group} 1")):
        Path("/proc/self", name).write_text(text)
    return False


def _mounts() -> dict[Path, str]:
    """Each with the type of its file system."""
    found = {}
    for fields in map(bytes.split, Path("/proc/self/mountinfo").read_bytes().splitlines()):
        name = re.sub(rb"\\([0-7]{3})", lambda escape: bytes([int(escape[1], 8)]), fields[4])
        found[Path(os.fsdecode(name))] = fields[fields.index(b"-") + 1].decode()
    return found


class _View:
    def __init__(self, work: Path, mounts: dict[Path, str], is_privileged: bool) -> None:
        self._work, self._mounts, self._is_privileged = work, mounts, is_privileged
        self._numbers = itertools.count()
        self._overlaid: dict[Path, bool] = {}
        self.root = self._new_folder()

    def place(self, path: Path) -> None:
        """With all that is mounted below it."""
        below = self._mounts_below(path)
        may_change = path not in (*_OF_THE_KERNEL, _OF_DAEMONS) and self._mounts.get(path) != "autofs" and path.is_dir()
        if may_change and self._overlay(path):
            self._overlaid[path] = True
        elif may_change and below and len(entries := list(path.iterdir())) <= _MOST_ENTRIES:
            self._overlaid[path], below = True, self._rebuild(path, entries)
        else:
            self._overlaid[path] = False
            self.bind(path)
        if path in _OF_THE_KERNEL:
            below = [one for one in below if one == _SHARED_MEMORY]
        for one in below:
            with contextlib.suppress(OSError):  # Such as another user's. It is then read-only, or not there.
                self.place(one)

    def bind(self, path: Path) -> None:
        linux.mount(path, self._inside(path), flags=linux.BIND | linux.RECURSIVE)

    def has_overlay_at(self, folder: Path) -> bool:
        return next(self._overlaid[one] for one in (folder, *folder.parents) if one in self._overlaid)

    def _overlay(self, path: Path) -> bool:
        """The upper layer is on the disk, unless the folder is in memory or the disk's file system will not do."""
        for in_memory in (True,) if path == _SHARED_MEMORY else (False, True):
            layers = self._new_folder()
            if in_memory:
                linux.mount("tmpfs", layers, "tmpfs")
            with contextlib.suppress(OSError), contextlib.ExitStack() as opened:
                # `volatile` spares a flush of the whole disk when the trial ends.
                options = ["volatile", "redirect_dir=on" if self._is_privileged else "userxattr"]
                for name, folder in (("lower", path), ("upper", layers / "upper"), ("work", layers / "work")):
                    if folder != path:
                        folder.mkdir()
                    opened.callback(os.close, descriptor := os.open(folder, os.O_PATH))
                    options.append(f"{name}dir=/proc/self/fd/{descriptor}")  # A path may hold a comma.
                linux.mount("overlay", self._inside(path), "overlay", options=",".join(options))
                return True
        return False

    def _rebuild(self, folder: Path, entries: list[Path]) -> list[Path]:
        """An ordinary user may not overlay a folder that has mounts below it. Returns the entries yet to be placed."""
        linux.mount(self._new_folder(), self._inside(folder), flags=linux.BIND)
        left = []
        for entry in entries:
            with contextlib.suppress(OSError):
                if entry.is_symlink() or (entry.is_file() and entry.stat().st_size <= LARGEST_COPIED_BYTES):
                    shutil.copy2(entry, self._inside(entry), follow_symlinks=False)
                    continue
                if entry.is_dir():
                    self._inside(entry).mkdir()
                else:
                    self._inside(entry).touch()
                left.append(entry)
        return left

    def _mounts_below(self, path: Path) -> list[Path]:
        """The nearest ones."""
        below = {one for one in self._mounts if path in one.parents}
        return sorted(one for one in below if below.isdisjoint(one.parents))

    def _inside(self, path: Path) -> Path:
        return self.root / path.relative_to(_ROOT)

    def _new_folder(self) -> Path:
        (folder := self._work / str(next(self._numbers))).mkdir(parents=True)
        return folder
