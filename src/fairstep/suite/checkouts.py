"""An arm's `source`: the user's folder as a commit or another folder has it.

What that lacks of the workload's data is borrowed from the user's folder. Code never is, since a new module could
shadow the old one. A copy in the cache is named by all that is in it, and never changed.
"""

import contextlib
import os
import shutil
import subprocess
import tempfile
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from fairstep.files import short_digest
from fairstep.paths import cache_entry
from fairstep.records.model import WorkingCopy
from fairstep.suite.data import Snapshot, locate

_GIT = "git:"
CODE_SUFFIXES = (".py", ".pyc", ".so")
_SUBMODULE = "160000"


@dataclass(frozen=True)
class Checkout:
    origin: Path
    """The user's folder that it stands for."""
    root: Path
    commit: str | None = None
    folder: Path | None = None
    """Where its links lead, if it is a copy of a folder."""

    def place_of(self, path: Path) -> Path:
        return self.root / path.relative_to(self.origin) if path.is_relative_to(self.origin) else path


def check_out(source: str, suite_folder: Path, file: Path, data: Sequence[Path], snapshot: Snapshot) -> Checkout:
    """Raises ValueError with a remedy."""
    if source.lower().startswith(_GIT):
        found = _of_commit(source[len(_GIT) :].strip(), file)
    else:
        found = _of_folder(source, locate(suite_folder, source), file)
    if not found.place_of(file).is_file():
        raise ValueError(f"'{source}' has no {file.relative_to(found.origin)}. Was it committed by then?")
    lacking = {lacked for path in data if path.exists() for lacked in _lacking(found, path, snapshot)}
    links = {path.relative_to(found.origin): path for path in lacking if lacking.isdisjoint(path.parents)}
    if not links and found.place_of(suite_folder).is_dir():
        return found
    if not found.commit:
        above = {folder for name in links for folder in name.parents} | {Path()}
        entries = (entry.relative_to(found.root) for folder in above for entry in (found.root / folder).glob("*"))
        links = {name: found.root / name for name in entries if name not in above} | links

    def fill(root: Path) -> None:
        if found.commit:  # Real files, so that a path from a resolved `__file__` finds the links too.
            shutil.copytree(found.root, root, symlinks=True, copy_function=_link_or_copy, dirs_exist_ok=True)
        _link(root, links)
        if suite_folder.is_relative_to(found.origin):
            (root / suite_folder.relative_to(found.origin)).mkdir(parents=True, exist_ok=True)

    root = _made([str(found.root), str(suite_folder), sorted(map(str, links.values()))], fill)
    return replace(found, root=root, folder=None if found.commit else found.root)


def working_copy(repository: Path, code_files: Sequence[Path]) -> WorkingCopy | None:
    """It is modified if any tracked file is, or if some of this code is not tracked. None if git cannot say."""
    own = [str(file) for file in code_files if file.is_relative_to(repository)]
    try:
        commit = _git(repository, "rev-parse", "--verify", "HEAD")
        edited = _git(repository, "--no-optional-locks", "status", "--porcelain", "--untracked-files=no")
        untracked = own and _git(repository, "--literal-pathspecs", "ls-files", "--others", "--", *own)
    except ValueError:
        return None
    return WorkingCopy(commit=commit, is_modified=bool(edited or untracked))


def _of_commit(reference: str, file: Path) -> Checkout:
    try:
        origin = Path(_git(file.parent, "rev-parse", "--show-toplevel")).resolve()
    except ValueError as error:
        raise ValueError(f"{file.name} is in no git repository that can be read: {error}") from None
    try:
        commit = _git(origin, "rev-parse", "--verify", "--end-of-options", f"{reference}^{{commit}}")
    except ValueError:
        remedy = "Name a branch, a tag or a commit, as in git:main. In CI it may have to be fetched first."
        raise ValueError(f"the repository of {file.name} has no commit '{reference}'. {remedy}") from None
    root = _made([commit, _submodules(origin, commit)], lambda folder: _export(origin, commit, folder))
    return Checkout(origin, root, commit)


def _export(repository: Path, commit: str, folder: Path) -> None:
    """With an index of its own, the user's is left alone. `git archive` would drop files marked export-ignore."""
    with tempfile.TemporaryDirectory() as work:
        index = {"GIT_INDEX_FILE": f"{work}/index"}
        _git(repository, "-c", "core.sparseCheckout=false", "read-tree", commit, **index)
        _git(repository, "checkout-index", "--all", f"--prefix={folder}/", **index)
    for name, own_commit in _submodules(repository, commit).items():
        _export(repository / name, own_commit, folder / name)


def _submodules(repository: Path, commit: str) -> dict[str, str]:
    """Those that the user has fetched, each with its commit."""
    entries = (entry.partition("\t") for entry in _git(repository, "ls-tree", "-rz", commit).split("\0"))
    return {
        name: kind.split()[-1]
        for kind, _, name in entries
        if kind.startswith(_SUBMODULE) and (repository / name / ".git").exists()
    }


def _of_folder(source: str, folder: Path, file: Path) -> Checkout:
    if not folder.is_dir():
        raise ValueError(f"'{source}' is not a folder. For a branch or a commit, write git:{source}.")
    for above in reversed(file.parents):
        if (folder / file.relative_to(above)).is_file():
            return Checkout(above, folder)
    raise ValueError(f"'{source}' has no {file.name}. It should be another copy of the workload's folder.")


def _lacking(checkout: Checkout, path: Path, snapshot: Snapshot) -> Iterator[Path]:
    """The files and whole folders at or below `path` that are to be borrowed."""
    if (place := checkout.place_of(path)).resolve() == path.resolve() or path.name == "__pycache__":
        return
    if not place.exists() and not any(file.suffix in CODE_SUFFIXES for file in snapshot.files(path)):
        yield path
    elif path.is_dir() and not place.is_file():
        for entry in path.iterdir():
            yield from _lacking(checkout, entry, snapshot)


def _link(root: Path, links: Mapping[Path, Path]) -> None:
    for name, target in links.items():
        if (root / name).parent.resolve().is_relative_to(root.resolve()):  # Or it would be made in the user's folder.
            (root / name).parent.mkdir(parents=True, exist_ok=True)
            (root / name).unlink(missing_ok=True)  # A committed link to something that was not committed.
            (root / name).symlink_to(target)


def _link_or_copy(original: str, target: str) -> None:
    try:
        os.link(original, target)
    except OSError:
        shutil.copy2(original, target)


def _made(identity: object, fill: Callable[[Path], None]) -> Path:
    if not (root := cache_entry("sources", short_digest(identity))).exists():
        root.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=root.parent, suffix=".partial") as work:
            (tree := Path(work, "tree")).mkdir()
            fill(tree)
            with contextlib.suppress(OSError):  # Another invocation was quicker.
                tree.rename(root)
    return root


def _git(folder: Path, *arguments: str, **variables: str) -> str:
    if not (git := shutil.which("git")):
        raise ValueError("git is not installed.")
    # A hook sets these for its own repository, and relative to its own folder.
    kept = {name: value for name, value in os.environ.items() if name not in ("GIT_DIR", "GIT_WORK_TREE")}
    done = subprocess.run([git, *arguments], cwd=folder, env=kept | variables, capture_output=True)
    if done.returncode:
        raise ValueError(done.stderr.decode(errors="replace").strip().partition("\n")[0])
    return os.fsdecode(done.stdout).removesuffix("\n")
