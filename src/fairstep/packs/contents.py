"""What lies in a pack."""

from pathlib import Path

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
