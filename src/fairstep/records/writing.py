"""Writes a run. Raw logs are only ever appended to."""

import json
import os
import re
from itertools import chain, count
from pathlib import Path

from pydantic import ValidationError
from pydantic_core import to_jsonable_python

from fairstep.files import file_digest, files_under, is_clutter, tree_digests, write_atomically, writing
from fairstep.records import layout
from fairstep.records.model import (
    ATTEMPT,
    MANIFEST,
    OWN_CHECKSUM,
    UNFINISHED,
    Event,
    Manifest,
    Record,
    Sealed,
    own_checksum,
)
from fairstep.records.privacy.scrub import Scrubber


class AttemptWriter:
    def __init__(self, case_folder: Path, scrubber: Scrubber, resumed: Path | None = None) -> None:
        self.folder = resumed or layout.new_attempt(case_folder)
        self._scrubber = scrubber

    def append(self, name: str, *records: Record | Event) -> None:
        scrubbed = [self._scrubber.data(to_jsonable_python(record)) for record in records]
        with writing(self.folder), self._path(name).open("a", encoding="utf-8") as file:
            file.writelines(json.dumps(data, separators=(",", ":")) + "\n" for data in scrubbed)

    def unused_stem(self, stem: str) -> str:
        """For a trial's files. A second one of the same name is numbered, so that it sorts after the first."""
        stems = chain([stem], (f"{stem}_{number:03d}" for number in count(2)))
        return next(one for one in stems if not (self.folder / f"{one}.jsonl").exists())

    def keep_text(self, name: str, text: str) -> None:
        """With one kind of line end, since a mixture could not be checked once git had converted it."""
        with writing(self.folder):
            self._path(name).write_text(
                re.sub(r"(?<!\r)\r+\n", "\n", self._scrubber.text(text, name)), encoding="utf-8"
            )

    def seal(self, attempt: Sealed) -> None:
        """Complete the attempt, with the checksum of each of its files as it stands now."""
        for path in files_under(self.folder):  # Or a power cut could leave a seal on logs that never reached the disk.
            with writing(path), path.open("rb") as file:
                os.fsync(file.fileno())
        checksums = {name: digest for name, digest in tree_digests(self.folder).items() if name != UNFINISHED}
        self.replace(ATTEMPT, attempt.model_copy(update={"checksums": checksums}))
        (self.folder / UNFINISHED).unlink(missing_ok=True)

    def replace(self, name: str, record: Record) -> None:
        write_record(self.folder / name, record, self._scrubber)

    def _path(self, name: str) -> Path:
        path = self.folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        return path


def write_record(path: Path, record: object, scrubber: Scrubber) -> None:
    _write_json(path, scrubber.data(to_jsonable_python(record)))


def write_manifest(run: Path, manifest: Manifest, scrubber: Scrubber) -> None:
    """Write the manifest, with the checksums of the run's files.

    Each attempt's checksums were taken when it was sealed and are never taken again, so running the workflow
    once more cannot make an edited log look intact.
    """
    (run / "cases").mkdir(parents=True, exist_ok=True)
    earlier = _earlier_checksums(run)
    checksums = {name: digest for name, digest in earlier.items() if name.startswith("cases/")}
    for path in sorted(run.glob(f"cases/*/attempt-*/{ATTEMPT}")):
        name = path.relative_to(run)
        if name.as_posix() in checksums:
            continue
        checksums[name.as_posix()] = file_digest(path)
        try:
            sealed = Sealed.model_validate_json(path.read_bytes()).checksums
        except ValidationError:
            continue  # The reader reports it.
        checksums |= {(name.parent / file).as_posix(): digest for file, digest in sealed.items()}
    for path in [*run.glob("suite.yaml"), *sorted(run.glob("locks/*.json"))]:
        if not is_clutter(path.name):
            checksums[path.relative_to(run).as_posix()] = file_digest(path)
    data = scrubber.data(manifest.model_copy(update={"checksums": checksums}).model_dump(mode="json"))
    _write_json(run / MANIFEST, data | {OWN_CHECKSUM: own_checksum(data)})


def _write_json(path: Path, data: object) -> None:
    write_atomically(path, json.dumps(data, indent=1, ensure_ascii=False) + "\n")


def _earlier_checksums(run: Path) -> dict[str, str]:
    try:
        return Manifest.model_validate_json((run / MANIFEST).read_bytes()).checksums
    except (FileNotFoundError, ValidationError):
        return {}
