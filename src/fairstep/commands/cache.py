"""`fairstep cache`: shows what the cache holds, and clears it."""

import os
import shutil
from collections.abc import Sequence
from pathlib import Path

from fairstep.errors import FairstepError, InputError, suggest
from fairstep.hosts.exclusive import exclusive_host
from fairstep.paths import REMOTE_RUNS, cache, owns_cache

_KINDS = {
    "images": (("images",), "Container images"),
    "environments": (("envs", "markers"), "Installed environments, and tools such as Apptainer"),
    "downloads": (("packages", "repodata", "wheels"), "Packages as they were downloaded, and their indexes"),
    "prepared": (("prepared",), "What each workload's `prepare` fetched"),
    "copies": (
        ("sources", "bundles", "digests"),
        "Checkouts for `source`, files to send to other machines, and checksums",
    ),
    "locks": (("locks",), "Lock files that Fairstep made for your environments. Results keep a copy"),
}


def show() -> None:
    print(f"{cache()}\n")
    sizes = _bytes_by_kind()
    for kind, (_, meaning) in _KINDS.items():
        print(f"{kind:<13}{sizes[kind] / 1e9:6.2f} GB  {meaning}")
    print(f"{'in all':<13}{sum(sizes.values()) / 1e9:6.2f} GB  `fairstep cache clear [KIND...]` removes it")
    if theirs := _bytes(cache(REMOTE_RUNS), set()):
        kept = "That is never removed, since it may hold logs that were not copied back yet."
        print(f"\nOther machines have {theirs / 1e9:.2f} GB in {REMOTE_RUNS}/. {kept}")


def clear(kinds: Sequence[str]) -> None:
    for kind in kinds:
        if kind not in _KINDS:
            raise InputError(f"The cache has no '{kind}'. {suggest(kind, _KINDS)}")
    names = [name for kind in kinds or _KINDS for name in _KINDS[kind][0]]
    if not owns_cache():
        problem = f"{cache()} held other files before it was a cache"
        raise InputError(f"Nothing was removed: {problem}. Fairstep's are in {', '.join(names)}.")
    with exclusive_host():
        before = sum(_bytes_by_kind().values())
        for folder in filter(Path.exists, map(cache, names)):
            _remove(folder)
    freed = before - sum(_bytes_by_kind().values())
    print(f"Freed {freed / 1e9:.2f} GB. No result was removed, and Fairstep will fetch again whatever it needs.")
    if (not kinds or "images" in kinds) and any(map(shutil.which, ("docker", "podman"))):
        print("Docker and Podman keep their own images, as localhost/fairstep.")


def _bytes_by_kind() -> dict[str, int]:
    seen: set[tuple[int, int]] = set()
    return {kind: sum(_bytes(cache(name), seen) for name in names) for kind, (names, _) in _KINDS.items()}


def _bytes(folder: Path, seen: set[tuple[int, int]]) -> int:
    """Environments share files with downloads, through hard links. Each counts once."""
    total = 0
    for parent, _, names in os.walk(folder):
        for name in names:
            try:
                status = os.lstat(f"{parent}/{name}")
            except OSError:
                continue  # A job has just moved it.
            if (file := (status.st_dev, status.st_ino)) not in seen:
                total += status.st_blocks * 512
                if status.st_nlink > 1:
                    seen.add(file)
    return total


def _remove(folder: Path) -> None:
    """Each entry is first moved aside, so that an interruption leaves none half there under its own name."""
    try:
        (doomed := folder / ".removing").mkdir(exist_ok=True)
        for entry in [entry for entry in folder.iterdir() if entry != doomed]:
            entry.rename(doomed / f"{os.getpid()}-{entry.name}")
        for parent, inner, _ in os.walk(doomed):
            for path in (Path(parent, name) for name in inner):
                if not path.is_symlink():
                    path.chmod(0o700)  # An unpacked image has folders that cannot be written to.
        shutil.rmtree(doomed)
    except OSError as error:
        raise FairstepError(f"{error.filename or folder} cannot be removed: {error.strerror}") from None
