"""`fairstep lock`."""

import os
from pathlib import Path

from fairstep.environments.locking import present
from fairstep.environments.locking.locks import replaceable_lock, this_platform
from fairstep.environments.locking.solving import solve_whole
from fairstep.environments.locking.specs import read_any_spec
from fairstep.errors import InputError
from fairstep.files import write_atomically


def lock(file: Path, python: str | None) -> None:
    """With a `python`, the file is first written from the packages that it has."""
    target = this_platform()
    if python and os.path.lexists(file):
        raise InputError(f"{file} exists already. Name a new file, or leave out --from to lock this one.")
    if found := present.present_in(python) if python else None:
        write_atomically(file, present.as_yaml(present.spec_of(found, file, target)))
        print(f"Wrote {file}, with the packages of {python}.")
    spec = read_any_spec(file)
    path = replaceable_lock(spec, target)
    locked = solve_whole(spec, target)
    locked.write(path)
    print(f"Pinned {len(locked.packages) + len(locked.wheels)} packages in {path}")
    for sentence in present.differences(found, locked) if found else []:
        print(sentence)
