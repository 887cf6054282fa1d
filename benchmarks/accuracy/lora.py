"""The distilgpt2 example, with low-rank adapters on its attention if `rank` is given. large_models.py copies this."""

import finetune
import torch
from torch import nn

from fairstep import Workload


class Adapted(nn.Module):
    def __init__(self, frozen: nn.Module, rank: int) -> None:
        super().__init__()
        inputs, outputs = frozen.weight.shape
        self.frozen, self.down, self.up = frozen, nn.Linear(inputs, rank, False), nn.Linear(rank, outputs, False)
        nn.init.zeros_(self.up.weight)

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        return self.frozen(x) + self.up(self.down(x))


def build(rank: int = 0) -> Workload:
    workload = finetune.build()
    if rank:
        workload.model.requires_grad_(False)
        for layer in workload.model.transformer.h:
            layer.attn.c_attn = Adapted(layer.attn.c_attn, rank)
    return workload
