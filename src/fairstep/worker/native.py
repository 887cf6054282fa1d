"""`mode: native`: builds the C++ file beside a workload, gives it the initial weights, and becomes it."""

import os
import socket
from pathlib import Path
from typing import Any, NoReturn

import torch

from fairstep.worker import toolchain
from fairstep.worker.affinity import Affinity
from fairstep.worker.setup import Setup
from fairstep.workload import Workload

WEIGHTS = "weights.f32"


class Handover:
    def __init__(
        self, workload: Workload, file: Path, setup: Setup, affinity: Affinity, binding: dict[str, str]
    ) -> None:
        self._workload, self._affinity, self._binding = workload, affinity, binding
        self._program = Path(setup.cache or Path.home(), "trainer")
        if not self._program.exists():
            self._program.parent.mkdir(exist_ok=True)
            toolchain.build_program(file.with_suffix(".cpp"), self._program)
        weights = torch.nn.utils.parameters_to_vector(workload.model.parameters())
        weights.detach().float().numpy().tofile(Path.home() / WEIGHTS)

    def describe(self) -> dict[str, Any]:
        epoch_items = self._workload.epoch_items
        return {
            "hands_over": True,
            "unit": str(self._workload.unit),
            "epoch_items": None if epoch_items is None else float(epoch_items),
            "build": {"compiler": toolchain.compiler_version(), "flags": " ".join(toolchain.FLAGS)},
        }

    def become_trainer(self, channel: socket.socket) -> NoReturn:
        channel.set_inheritable(True)
        variables = os.environ | self._binding | {"FAIRSTEP_CHANNEL": str(channel.fileno())}
        with self._affinity.unbound():  # Its own OpenMP binds its threads, within the mask that it finds.
            os.execve(self._program, [str(self._program)], variables)
