"""What an arm with a `source`, a `command` or a `script` runs in place of the workload's own code."""

import itertools
import os
from collections.abc import Iterable, Sequence
from pathlib import Path

from fairstep.files import digest_of
from fairstep.paths import PACKAGE
from fairstep.records.model import WorkingCopy
from fairstep.records.privacy.credentials import credentials_in_file
from fairstep.records.privacy.seals import sealed_digest
from fairstep.suite import scripts
from fairstep.suite.checkouts import check_out, working_copy
from fairstep.suite.data import Snapshot, as_named
from fairstep.suite.local_imports import local_modules, native_files
from fairstep.suite.task import Code, Task

_OF_THE_ENVIRONMENT = ("/bin", "/opt/env", "/usr")
_OF_SETTINGS = (".yaml", ".yml", ".toml", ".ini", ".cfg", ".gin")


def own_code(
    folder: Path, file: Path | None, data: Sequence[Path], search_path: Sequence[str], snapshot: Snapshot
) -> Code:
    """`search_path` has the relative entries of the arms' PYTHONPATH."""
    roots = [as_named(folder, entry) for entry in search_path]
    code_files = local_modules(file, roots) + native_files(file) if file else []
    linked = snapshot.link_targets(data)
    code = Code(folder=folder, file=file, code_files=code_files, data=list(data), linked=linked, search_path=roots)
    return code.stamped(snapshot)


def from_source(own: Code, source: str, command: Sequence[str], snapshot: Snapshot) -> tuple[Code, str | None]:
    """Also the commit, if it is one. Raises ValueError with a remedy."""
    files = [file for file in (own.file, *_named_files(own, command)) if file and not file.is_relative_to(PACKAGE)]
    if not files and command:
        raise ValueError("the command names no file of yours, so there is nothing to take from another source.")
    if not files:
        raise ValueError(
            "a built-in workload cannot be taken from another `source`. "
            "Give that workload an `arms` list without this arm."
        )
    checkout = check_out(source, own.folder, files[0], own.data, snapshot)
    data = [checkout.place_of(path) for path in own.data]
    search_path = [str(checkout.place_of(path)) for path in own.search_path]
    file = own.file and checkout.place_of(own.file)
    code = own_code(checkout.place_of(own.folder), file, data, search_path, snapshot)
    places = {"copied_from": checkout.folder, "origin": checkout.origin, "root": checkout.root}
    listed = _listed_digest(code, snapshot)
    other_listed = None if listed == _listed_digest(own, snapshot) else listed
    return code.model_copy(update=places | {"other_listed": other_listed}), checkout.commit


def working_copies(tasks: Iterable[Task]) -> dict[str, WorkingCopy]:
    """Of the workloads that have an arm from git, so that a report can name the commit on the other side too."""
    found = {}
    for task in {task.name: task for task in tasks}.values():
        repository = next((task.variants[arm.name].origin for arm in task.arms if arm.commit), None)
        if repository and (state := working_copy(repository, task.code_files)):
            found[task.name] = state
    return found


def with_command(code: Code, command: Sequence[str], snapshot: Snapshot) -> Code:
    """Raises ValueError with a remedy."""
    program = as_named(code.folder, command[0])
    if "/" in command[0] and not any(map(program.is_relative_to, _OF_THE_ENVIRONMENT)):
        if not program.is_file():
            raise ValueError(f"'{command[0]}' does not exist. Paths are relative to the suite's folder.")
        if not os.access(program, os.X_OK):
            raise ValueError(f"'{command[0]}' cannot be run. Use chmod +x, or name what runs it: [python, train.py].")
    elif "/" not in command[0] and program.is_file():
        raise ValueError(f"'{command[0]}' would be looked for on the PATH. Write ./{command[0]} for this folder's.")
    files = _named_files(code, command)
    roots = [*code.search_path, code.folder] if "-m" in command else code.search_path
    found = [module for file in files for module in (local_modules(file, roots) if file.suffix == ".py" else [file])]
    return code.model_copy(update={"code_files": list(dict.fromkeys([*code.code_files, *found]))}).stamped(snapshot)


def with_script(code: Code, line: str, snapshot: Snapshot) -> Code:
    """Any other file that the command names may be data, a key or an output, and counts only if it is read."""
    files = filter(_is_code_or_settings, _named_files(code, scripts.words_of(line, code.folder)))
    found = [one for file in files for one in (local_modules(file, [code.folder]) if file.suffix == ".py" else [file])]
    return code.model_copy(update={"code_files": list(dict.fromkeys(found))}).stamped(snapshot)


def code_digest(code: Code, snapshot: Snapshot) -> str:
    """By content alone, so that a commit which changes nothing here is the same code."""
    return digest_of([*map(sealed_digest, code.code_files), *map(snapshot.digest, code.data)])


def _is_code_or_settings(file: Path) -> bool:
    if file.name.startswith(".") or not os.access(file, os.R_OK):
        return False
    with file.open("rb") as opened:
        is_code = file.suffix in (".py", ".sh", ".bash") or opened.read(2) == b"#!"
    return is_code or (file.suffix in _OF_SETTINGS and not credentials_in_file(file))


def _listed_digest(code: Code, snapshot: Snapshot) -> str:
    """Of what native code may read unseen."""
    not_python = [file for file in code.code_files if file in code.data or file.suffix != ".py"]
    return digest_of([snapshot.digest(path) for path in (*not_python, *code.data)])


def _named_files(code: Code, command: Sequence[str]) -> list[Path]:
    """A word may name a file by itself, after `--option=`, or as a module after `-m`."""
    paths = [as_named(code.folder, word.rpartition("=")[2] if word.startswith("-") else word) for word in command]
    for parts in (word.split(".") for option, word in itertools.pairwise(command) if option == "-m"):
        for root in (code.folder, *code.search_path):
            paths += [Path(f"{root.joinpath(*parts)}.py"), root.joinpath(*parts, "__main__.py")]
            paths += [root.joinpath(*parts[: depth + 1], "__init__.py") for depth in range(len(parts))]
    return [path for path in paths if os.path.isfile(path) and not any(map(path.is_relative_to, _OF_THE_ENVIRONMENT))]  # noqa: PTH113
