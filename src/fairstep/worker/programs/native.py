"""Gives a workload's initial weights to a trainer that is not PyTorch: an arm's `command`, or the C++ beside it."""

from pathlib import Path
from typing import Any

import torch

from fairstep.worker import toolchain
from fairstep.worker.process.affinity import Affinity
from fairstep.worker.programs.command import Handover
from fairstep.worker.setup import Setup
from fairstep.workload import Kernel, Workload

WEIGHTS = "weights.f32"


def hand_over(
    built: Workload | Kernel, file: Path, setup: Setup, affinity: Affinity, binding: dict[str, str]
) -> Handover:
    known: dict[str, Any] = {"unit": str(built.unit), "kind": "kernel"}
    if isinstance(built, Workload):
        weights = torch.nn.utils.parameters_to_vector(built.model.parameters())
        weights.detach().float().numpy().tofile(Path.home() / WEIGHTS)
        epoch_items = None if built.epoch_items is None else float(built.epoch_items)
        known |= {"kind": "model", "parameters": weights.numel(), "epoch_items": epoch_items}
    if setup.command:
        return Handover(setup.command, affinity, binding, known)
    if not (program := Path(setup.cache or Path.home(), "trainer")).exists():
        program.parent.mkdir(exist_ok=True)
        toolchain.build_program(file.with_suffix(".cpp"), program)
    known["build"] = {"compiler": toolchain.compiler_version(), "flags": " ".join(toolchain.FLAGS)}
    return Handover([str(program)], affinity, binding, known)
