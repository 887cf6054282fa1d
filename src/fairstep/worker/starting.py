"""Makes the runner that a `start` request asks for."""

from pathlib import Path
from typing import Any

import torch

from fairstep.worker.inspection.replay import Replay
from fairstep.worker.process.affinity import Affinity
from fairstep.worker.process.threads import start_threads
from fairstep.worker.programs.command import Handover
from fairstep.worker.programs.kernel import KernelRunner
from fairstep.worker.programs.native import hand_over
from fairstep.worker.programs.workload import Training
from fairstep.worker.runner import Runner
from fairstep.worker.setup import Setup
from fairstep.worker.timing.devices import open_device
from fairstep.worker.training import precision
from fairstep.worker.training.loading import load
from fairstep.worker.training.optimizers import collecting
from fairstep.workload import Kernel


def start(affinity: Affinity, setup: Setup, **request: Any) -> Runner | Replay | Handover:
    start_threads()
    binding = affinity.stop_passing_on()
    with affinity.unbound():
        if setup.mode == "native":
            return hand_over(load(**request), Path(request["file"]), setup, affinity, binding)
        device = open_device(setup.device)
        precision.use_dtype(setup.dtype, device)

        def build() -> Runner:
            with collecting() as made:
                built = load(**request)
            if isinstance(built, Kernel):
                return KernelRunner(built, setup, device, request["portable"])
            optimizers = [optimizer for reference in made if (optimizer := reference())]
            return Training(built, affinity, setup, device, request["portable"], optimizers)

        return Replay(build, device.place if device else torch.device("cpu")) if setup.replayed else build()
