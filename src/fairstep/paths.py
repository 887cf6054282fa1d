"""Where Fairstep's own files are."""

import contextlib
import functools
import os
import tempfile
from collections.abc import Iterator
from pathlib import Path

import platformdirs

PACKAGE = Path(__file__).resolve().parent
REMOTE_RUNS = "visits"
"""The folder of the cache with the files and logs of runs that other machines have measured here."""
_MARK = ".fairstep-cache"
_SPARE_CACHE = "FAIRSTEP_DRY_RUN_CACHE"


def asset(*parts: str) -> Path:
    """A path among the Snakefile, workflow/, envs/, containers/ and report/, in a wheel or a checkout."""
    packaged = PACKAGE / "_assets"
    return (packaged if packaged.is_dir() else PACKAGE.parents[1]).joinpath(*parts)


def modules_in(*package: str) -> dict[str, Path]:
    """By name, and without importing any."""
    return {path.stem: path for path in sorted(PACKAGE.joinpath(*package).glob("[!_]*.py"))}


def cache(*parts: str) -> Path:
    """A path in the folder that holds packages, environments and images."""
    root = os.environ.get("FAIRSTEP_CACHE") or platformdirs.user_cache_dir("fairstep")
    folder = Path(root).expanduser().resolve()
    if parts and _SPARE_CACHE not in os.environ:
        _claim(folder)
    return folder.joinpath(*parts)


def writable_cache(*parts: str) -> Path:
    """For what planning writes. In a dry run it lies in a folder that is thrown away."""
    return Path(os.environ[_SPARE_CACHE], *parts) if _SPARE_CACHE in os.environ else cache(*parts)


def cache_entry(*parts: str) -> Path:
    """For what planning makes once and never changes: where it is, or else where to make it."""
    return cache(*parts) if cache(*parts).exists() else writable_cache(*parts)


@contextlib.contextmanager
def read_only_cache() -> Iterator[None]:
    """For a dry run, and the processes that it starts."""
    with tempfile.TemporaryDirectory(prefix="fairstep-dry-run-") as spare:
        os.environ[_SPARE_CACHE] = str(Path(spare).resolve())
        try:
            yield
        finally:
            del os.environ[_SPARE_CACHE]


def owns_cache() -> bool:
    """FAIRSTEP_CACHE may name a folder that held the user's own files already."""
    return not os.environ.get("FAIRSTEP_CACHE") or cache(_MARK).is_file()


@functools.cache
def _claim(root: Path) -> None:
    with contextlib.suppress(OSError):
        root.mkdir(parents=True, exist_ok=True)
        if not any(root.iterdir()):
            (root / _MARK).touch()
