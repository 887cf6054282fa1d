"""All that a remote host needs to run Fairstep's jobs, as two archives: a Python, and Fairstep's own code."""

import tarfile
from pathlib import Path

from fairstep.environments.install import building, install_at
from fairstep.environments.locking.locks import tool_lock
from fairstep.files import SHORT_DIGEST, digest_of, file_digest, files_under
from fairstep.paths import PACKAGE, asset, cache

# ncurses also has names that differ only in case, which a Mac could not unpack.
_UNUSED_PACKAGES = {"ncurses", "readline", "tk"}
_UNUSED_FOLDERS = {"conda-meta", "include", "share", "test", "tests", "__pycache__"}


def python_bundle(platform: str) -> Path:
    """Python finds its libraries from where it lies, so this works in any folder."""
    lock = tool_lock("remote", platform)
    with building(bundle := cache("bundles", f"python-{lock.digest[:SHORT_DIGEST]}.tar.gz")) as work:
        if work:
            packages = [package for package in lock.packages if package.name not in _UNUSED_PACKAGES]
            install_at(lock.model_copy(update={"packages": packages}), work / "python", Path("/opt/fairstep"))
            _pack({".": work / "python"}, work, bundle)
    return bundle


def code_files() -> dict[str, Path]:
    """By their names on the other host."""
    files = {f"fairstep/{path.relative_to(PACKAGE)}": path for path in files_under(PACKAGE)}
    for folder in ("containers", "envs"):
        files |= {f"fairstep/_assets/{path.relative_to(asset())}": path for path in files_under(asset(folder))}
    return files


def code_bundle() -> Path:
    files = code_files()
    digest = digest_of({name: file_digest(path) for name, path in files.items()})
    with building(bundle := cache("bundles", f"code-{digest[:SHORT_DIGEST]}.tar.gz")) as work:
        if work:
            _pack({name: path.resolve() for name, path in files.items()}, work, bundle)
    return bundle


def bundle_name(bundle: Path) -> str:
    return bundle.name.removesuffix(".tar.gz")


def _pack(paths: dict[str, Path], work: Path, bundle: Path) -> None:
    def wanted(member: tarfile.TarInfo) -> tarfile.TarInfo | None:
        unused = member.isdir() and Path(member.name).name in _UNUSED_FOLDERS
        return None if unused or member.name.endswith(".a") else member

    with tarfile.open(work / "bundle", "w:gz", compresslevel=3) as archive:
        for name, path in paths.items():
            archive.add(path, name, filter=wanted)
    (work / "bundle").rename(bundle)
