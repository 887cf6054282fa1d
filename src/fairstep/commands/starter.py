"""`fairstep init`: a suite and a workload that run as they are."""

import os
import shlex
from pathlib import Path

from fairstep.errors import InputError
from fairstep.paths import asset
from fairstep.records.ownership import check_replaceable, opens_with

SUITE_SCHEMA = asset("workflow", "starter", "suite.schema.json")
_OWN = ("suite.yaml", "my_model.py")


def write_starter(folder: Path) -> None:
    if taken := [str(folder / name) for name in _OWN if os.path.lexists(folder / name)]:
        raise InputError(
            f"Nothing was written, since there is already {' and '.join(taken)}. Try: fairstep init FOLDER"
        )
    is_schema = opens_with(r'.{0,200}"title": "Fairstep suite"')
    check_replaceable({folder / SUITE_SCHEMA.name: is_schema}, "name another folder: fairstep init FOLDER")
    try:
        folder.mkdir(parents=True, exist_ok=True)
        for name in (*_OWN, SUITE_SCHEMA.name):
            (folder / name).write_bytes(SUITE_SCHEMA.with_name(name).read_bytes())
    except OSError as error:
        raise InputError(f"{folder}: cannot be written to: {error.strerror}") from None
    suite, model = (folder / name for name in _OWN)
    print(
        f"Wrote {suite} and {model}.\nThey compare two variants of a small model. "
        "Put in your own model, or measure them as they are:\n"
    )
    print(f"  fairstep run --suite {shlex.quote(str(suite))}")
