"""A workload that needs all that has to reach another host: a sibling module, its files, and what it prepares."""

import socket
from pathlib import Path

import toys

from fairstep import Workload


def fetch(batch: int = 8) -> None:
    Path("made").mkdir(exist_ok=True)
    Path("made/batch.txt").write_text(str(batch))
    (Path.home() / ".cache/hub").mkdir(parents=True, exist_ok=True)
    with (Path.home() / ".cache/hub/calls.txt").open("a") as calls:
        calls.write(f"{len(socket.if_nameindex())}\n")


def build(rows: Path, batch: int = 8) -> Workload:
    assert rows.read_text() == Path("data/link.txt").read_text()
    assert int(Path("made/batch.txt").read_text()) == batch
    assert (Path.home() / ".cache/hub/calls.txt").read_text()
    (Path.home() / ".cache/hub/lock").touch()
    return toys.build(batch)
