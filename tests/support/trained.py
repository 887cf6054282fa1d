"""A small regression, and a way to start it as a worker would."""

import torch
from torch import nn

from fairstep import Workload
from fairstep.protocol import Setup
from fairstep.worker.process.affinity import Affinity
from fairstep.worker.programs.workload import WorkloadProgram

SIZES = [8] * 6 + [3]
"""Of the batches in an epoch."""


def squared_error(model, batch):
    return (model(batch["x"]) - batch["y"]).square().mean()


def toy(**fields):
    torch.manual_seed(0)
    rows = torch.randn(sum(SIZES), 16)
    defaults = {
        "model": nn.Sequential(nn.Linear(16, 32), nn.Tanh(), nn.Linear(32, 1)),
        "batches": [{"x": x, "y": x[:, :1].sin()} for x in rows.split(SIZES)],
        "loss": squared_error,
        "optimizer": lambda model: torch.optim.AdamW(model.parameters(), 0.01, fused=True),
        "items": lambda batch: len(batch["x"]),
    }
    return Workload(**defaults | fields)


def started(workload, device=None, checking=False, **setup):
    return WorkloadProgram(workload, Affinity(), Setup(**setup), device, checking)
