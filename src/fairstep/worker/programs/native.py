"""Gives a workload's initial weights to a trainer that is not PyTorch: an arm's `command`, or the C++ beside it."""

from dataclasses import replace
from pathlib import Path

import torch

from fairstep.observations import Build
from fairstep.protocol import Capabilities
from fairstep.worker import toolchain
from fairstep.worker.programs.command import UNKNOWN, Handover
from fairstep.worker.starting import Launch, program
from fairstep.worker.training.loading import load, no_workload
from fairstep.workload import Kernel, Workload

WEIGHTS = "weights.f32"


@program(order=10)
def start(launch: Launch) -> Handover | None:
    request, setup = launch.request, launch.request.setup
    if setup.mode != "native":
        return None
    # Not `launch.built`, which would open the device. The trainer's may be one that this torch cannot use.
    built, launch.defaults = load(request)
    if not isinstance(built, Workload | Kernel):
        raise no_workload(request, built)
    capabilities = Capabilities(has_model=isinstance(built, Workload), trusted=not setup.command)
    known = replace(UNKNOWN, capabilities=capabilities, unit=str(built.unit), kind="kernel")
    if isinstance(built, Workload):
        weights = torch.nn.utils.parameters_to_vector(built.model.parameters())
        weights.detach().float().numpy().tofile(Path.home() / WEIGHTS)
        epoch_items = None if built.epoch_items is None else float(built.epoch_items)
        known = replace(known, kind="model", parameters=weights.numel(), epoch_items=epoch_items)
    if setup.command:
        return Handover(setup.command, launch.affinity, launch.binding, known)
    if not (trainer := Path(setup.cache or Path.home(), "trainer")).exists():
        trainer.parent.mkdir(exist_ok=True)
        toolchain.build_program(Path(str(request.file)).with_suffix(".cpp"), trainer)
    build = Build(compiler=toolchain.compiler_version(), flags=" ".join(toolchain.FLAGS))
    return Handover([str(trainer)], launch.affinity, launch.binding, replace(known, build=build))
