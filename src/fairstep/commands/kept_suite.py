"""The suite that `fairstep compare`, `time` and `tune` write into the output folder, and then run."""

import io
import os
from collections.abc import Iterable
from itertools import count
from pathlib import Path
from typing import Any

from ruamel.yaml import YAML

from fairstep.files import short_digest, write_atomically
from fairstep.planning.earlier.notes import read_if_valid
from fairstep.planning.plan import Plan
from fairstep.records import layout
from fairstep.records.model import MANIFEST, Manifest
from fairstep.records.reads import READS, Reads
from fairstep.suite.states import is_of_a_python, place_of

NAME = "commands.yaml"
_HEADING = (
    "# Fairstep wrote this suite ({digest}), and the next `fairstep compare` or `fairstep time` replaces it.\n"
    "# Give it to `fairstep run --suite`, or to `snakemake --profile laptop --config suite=`, to measure it there.\n"
)
_MOST_LISTED = 30


def keep(suite: dict[str, Any], out: Path) -> Path | None:
    """One that the user has edited is moved aside, and its new place is returned."""
    yaml, text, file, moved = YAML(), io.StringIO(), out / NAME, None
    yaml.width = 2**16
    yaml.indent(mapping=2, sequence=4, offset=2)
    yaml.dump(suite, text)
    if os.path.lexists(file) and not _is_as_written(file):
        others = (out / f"{file.stem}-edited{f'-{number}' if number > 1 else ''}.yaml" for number in count(1))
        moved = file.rename(next(other for other in others if not os.path.lexists(other)))
    write_atomically(file, _signed(text.getvalue()))
    return moved


def seen_from(out: Path, path: Path) -> str:
    """As the suite names it. The way from a distant output folder would spell out the user's own folders."""
    here = Path.cwd()
    return os.path.relpath(path, out) if out.is_relative_to(here) and path.is_relative_to(here) else str(path)


def files_that_were_read(plan: Plan) -> list[Path]:
    """Those in the script's folder that its text does not name, and that another machine would therefore lack."""
    found: set[Path] = set()
    manifest = Manifest.model_validate_json((plan.run / MANIFEST).read_bytes())
    for case, planned in zip(manifest.cases, plan.cases.values(), strict=False):  # A new plan may have other keys.
        attempt, task = layout.newest_complete(layout.case_folder(plan.run, case.key)), planned.task
        reads = read_if_valid(Reads, attempt / READS) if attempt else None
        paths = {place_of(read, task) for read in (reads.files if reads else []) if read.how == "read"}
        own = (path for path in paths - set(task.all_code_files) if path.is_relative_to(task.folder) and path.is_file())
        found |= _gathered((path for path in own if not _is_a_tool(path, task.folder)), task.folder, plan.out)
    return sorted(found)


def _gathered(files: Iterable[Path], folder: Path, out: Path) -> set[Path]:
    """Many are listed by their topmost folders."""
    if len(found := set(files)) <= _MOST_LISTED:
        return found
    tops = {file: folder / file.relative_to(folder).parts[0] for file in found}
    return {file if out.is_relative_to(top) else top for file, top in tops.items()}


def _is_a_tool(path: Path, folder: Path) -> bool:
    """What is hidden may be private, as .env is."""
    is_hidden = any(part.startswith(".") for part in path.relative_to(folder).parts)
    return is_hidden or is_of_a_python(path)


def _signed(body: str) -> str:
    return _HEADING.format(digest=short_digest(body)) + body


def _is_as_written(file: Path) -> bool:
    if not file.is_file() or file.is_symlink():
        return False
    text = file.read_text(encoding="utf-8", errors="replace")
    return text == _signed(text.split("\n", _HEADING.count("\n"))[-1])
