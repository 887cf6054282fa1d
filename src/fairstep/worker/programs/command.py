"""A worker that gives its channel to another program, and becomes that. It needs no torch."""

import os
import shutil
import socket
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NoReturn

from fairstep.protocol import Capabilities, HandingOver
from fairstep.worker.process.affinity import Affinity
from fairstep.worker.program import Program

UNKNOWN = HandingOver(
    capabilities=Capabilities(has_model=True), parameters=0, unit="items", epoch_items=None, optimizer="unknown"
)


@dataclass(frozen=True)
class Handover(Program):
    command: Sequence[str]
    affinity: Affinity
    binding: dict[str, str] = field(default_factory=dict)
    """The variables that bind OpenMP's threads, if they have been taken out of this process's."""
    known: HandingOver = UNKNOWN

    def __post_init__(self) -> None:
        if not shutil.which(self.command[0]):
            raise FileNotFoundError(f"its environment has no program '{self.command[0]}'")

    def describe(self) -> HandingOver:
        return self.known

    def become_trainer(self, channel: socket.socket) -> NoReturn:
        channel.set_inheritable(True)
        variables = os.environ | self.binding | {"FAIRSTEP_CHANNEL": str(channel.fileno())}
        with self.affinity.unbound():  # Its own OpenMP binds its threads, within the mask that it finds.
            try:
                os.execvpe(self.command[0], list(self.command), variables)
            except OSError as error:
                remedy = "Build it for this environment, or statically. A script needs a #! line that holds there."
                raise SystemExit(f"{self.command[0]} cannot be started: {error.strerror}. {remedy}") from None
