"""Finds a suite's own run among those of a host, since many suites have the same file name.

A run holds only digests of where its suite was. The path itself stays in this machine's cache.
"""

import contextlib
import itertools
import os
import shlex
import unicodedata
from collections.abc import Sequence
from pathlib import Path

from fairstep.errors import InputError
from fairstep.files import read_user_text, short_digest, slug, write_atomically
from fairstep.paths import cache
from fairstep.planning.earlier.notes import read_if_valid
from fairstep.records.layout import ORIGIN
from fairstep.records.model import MANIFEST, Manifest, Record
from fairstep.suite.loading import built_in_suites
from fairstep.suite.task import Task


class Origin(Record):
    from_results: str
    """The way from the output folder to the suite, which holds when the two move together."""
    place: str
    """The suite's whole path, which holds when the output folder moves."""
    name: str
    """Its path within its repository, or else from where the command was typed."""
    project: str
    """The name of that repository's or that command's folder."""
    work: str
    """Its workloads and arms."""


def origin_of(suite: Path, base: Path, out: Path, tasks: Sequence[Task]) -> Origin:
    if suite in built_in_suites().values():
        return Origin(**dict.fromkeys(Origin.model_fields, short_digest(["built-in", suite.stem])))
    project = next((folder for folder in suite.parents if os.path.lexists(folder / ".git")), base.resolve())
    if not suite.is_relative_to(project):
        project = suite.parent
    return Origin(
        from_results=short_digest(os.path.relpath(suite, out)),
        place=short_digest(str(suite)),
        name=short_digest(str(suite.relative_to(project))),
        project=short_digest(project.name),
        work=short_digest([[task.digest, *(arm.model_dump(mode="json") for arm in task.arms)] for task in tasks]),
    )


def find_run(host: Path, suite: Path, origin: Origin, base: Path) -> Path:
    """`host` is the folder of the host's runs. The first suite of a name gets the folder of that name."""
    stem = suite.stem.strip(".") or "suite"
    runs = sorted(path.parent for path in host.glob(f"*/{ORIGIN}") if path.parent.name.startswith(stem))
    stored = {run: read_if_valid(Origin, run / ORIGIN) for run in runs if not _is_renamed(run)}
    claims = {run: _match_strength(origin, known) for run, known in stored.items() if known}
    if any(claims.values()):
        return max(claims, key=claims.__getitem__)
    # A folder's name is used only if the command could have shown it too.
    is_nearby = any(folder in suite.parent.parents for folder in (base.resolve(), host.parent.parent))
    named = [f"{stem}-{slug(suite.parent.name)}"] if is_nearby and suite.parent != Path.home() else []
    names = itertools.chain([stem], named, (f"{stem}-{number}" for number in itertools.count(2)))
    return next(host / name for name in names if _is_free(host / name, suite, base))


def claim_run(run: Path, suite: Path, origin: Origin) -> None:
    if read_if_valid(Origin, run / ORIGIN) != origin:
        write_atomically(run / ORIGIN, origin.model_dump_json(indent=1) + "\n")
    if not (note := cache("suites", origin.place)).exists():
        with contextlib.suppress(OSError):
            write_atomically(note, os.fsencode(suite))


def _match_strength(ours: Origin, known: Origin) -> int:
    """How surely a run is this suite's. At 0 it is another's."""
    if ours.from_results == known.from_results:
        return 4
    if ours.place == known.place:
        return 3
    note = cache("suites", slug(known.place))
    was_here = note.is_file()
    if ours.name != known.name or (was_here and os.path.isfile(note.read_bytes())):  # noqa: PTH113
        return 0
    if ours.project == known.project:
        return 2  # Another checkout of the project, as in CI.
    return 1 if was_here and ours.work == known.work else 0  # The project's folder has been renamed.


def _is_renamed(run: Path) -> bool:
    """Whoever renames or copies a run means to keep it as it is."""
    if (manifest := read_if_valid(Manifest, run / MANIFEST)) is None or "<secret" in manifest.suite:
        return False
    return unicodedata.normalize("NFC", manifest.suite) != unicodedata.normalize("NFC", run.name)


def _is_free(run: Path, suite: Path, base: Path) -> bool:
    """A run from before origins were kept goes by the suite that its command names, or else by its text."""
    if read_if_valid(Origin, run / ORIGIN):
        return False
    try:
        words = shlex.split(Manifest.model_validate_json((run / MANIFEST).read_bytes()).command)
        typed = words[words.index("--suite") + 1]
    except (OSError, ValueError, IndexError):
        return True
    if typed in built_in_suites():
        return built_in_suites()[typed] == suite
    named = (base / Path(typed).expanduser()).resolve()
    if named.is_file() and (named != suite or Path(typed).parent.name or run.is_relative_to(suite.parent)):
        return named == suite
    try:
        return read_user_text(run / "suite.yaml") == read_user_text(suite)
    except InputError:
        return False
