"""The most that Fairstep reads. Each is far above real use, and docs/limits.md lists them."""

import stat
from pathlib import Path

from fairstep.errors import InputError

YAML_BYTES = 200_000
YAML_VALUES = 5_000
YAML_DEPTH = 32
"""These three also hold once every alias is written out."""

IMPORT_BYTES = 64_000_000
IMPORT_LINES = 2_000_000
IMPORT_JSON_VALUES = 2_000_000
IMPORT_CELLS = 20_000_000
"""These four are of one file. The cells are those of a table made from JSON or by a pattern."""
IMPORT_PATTERN_SECONDS = 1
"""For one line."""
IMPORT_TIMES = 2_000_000
IMPORT_PROCESSES = 20_000
IMPORT_ARMS = 1_000
"""These three are of all the files of one import."""

RUN_CASES = 10_000
CASE_ARMS = 1_000
TUNED_COMBINATIONS = 5_000
TARGET_SEEDS = 1_000
TARGET_STEPS = 5_000_000
PATTERN_SECONDS = 5
"""For what a script prints between two looks at its target."""
READ_FILES = 50_000
"""That a case reads, and that its suite does not list."""
RECORD_BYTES = 256_000_000
"""Of a file in a run that is parsed, and not only checked against its checksum."""
ATTEMPT_BYTES = 4_000_000_000
ARCHIVE_BYTES = 4_000_000_000
ARCHIVE_FILES = 200_000
"""These two are of a zip file of runs, once it is unpacked."""


def size(count: int) -> str:
    scale, unit = next(pair for pair in ((1e9, "GB"), (1e6, "MB"), (1e3, "kB"), (1, "bytes")) if count >= pair[0])
    return f"{count / scale:,.4g} {unit}"


def check_size(path: Path, most_bytes: int, remedy: str) -> None:
    try:
        status = path.stat()
    except OSError as error:
        raise InputError(f"{path}: cannot be read: {error.strerror}") from None
    if not stat.S_ISREG(status.st_mode):  # A pipe or a device has no size, and may have no end.
        raise InputError(
            f"{path}: is {'a folder' if stat.S_ISDIR(status.st_mode) else 'not a plain file'}. Name a file."
        )
    if status.st_size > most_bytes:
        raise InputError(f"{path}: has {size(status.st_size)}, which is over the limit of {size(most_bytes)}. {remedy}")
