"""What lies in a pack."""

from pathlib import Path

from fairstep.digests import data_digest
from fairstep.errors import InputError
from fairstep.planning.earlier.notes import read_if_valid
from fairstep.planning.plan import Plan
from fairstep.records.model import Record

SCRIPT, CONTENTS, INSTRUCTIONS = "measure.py", "pack.json", "README.txt"
LIBRARIES, COMPILED, FILES = "lib", "compiled", "files"
ENTRIES = (SCRIPT, CONTENTS, INSTRUCTIONS, LIBRARIES, COMPILED, FILES)
PACKAGE_ROOT = Path("/fairstep")
"""Stands for Fairstep's own folder in the plan. Its other paths are those under `files`."""


class Contents(Record):
    packed_by: str
    digests: dict[str, str]
    """Of the user's files. The cases are named after them."""
    secrets: list[str]
    """Names alone."""
    plan: Plan


def read_contents(pack: Path) -> Contents:
    if (contents := read_if_valid(Contents, pack / CONTENTS)) is None:
        raise InputError(f"{pack / CONTENTS} is missing or damaged. Copy the whole pack again.")
    for name, digest in contents.digests.items():
        if not (file := pack / FILES / name).is_file() or data_digest(file) != digest:
            raise InputError(
                f"{file} is missing, or has changed. "
                "Make any change in the original files, and run `fairstep pack` again."
            )
    return contents
