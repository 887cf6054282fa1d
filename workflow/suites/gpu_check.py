"""The model of the gpu-check suite, with a fault that one of its arms switches on."""

import os

import torch

from fairstep import Workload
from fairstep.workloads import microgpt


def build() -> Workload:
    if os.environ.get("PLANT_TF32"):
        torch.backends.cuda.matmul.allow_tf32 = True
    return microgpt.build(width=128, layers=2, context=64)
