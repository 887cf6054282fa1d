"""For torchrun. The last rank sleeps in every step, and the first alone evaluates."""

import itertools
import os
import sys
import time

import torch
from torch import distributed, nn

distributed.init_process_group("gloo")
torch.manual_seed(0)
model = plain = nn.Sequential(nn.Linear(16, 64), nn.ReLU(), nn.Linear(64, 1))
if "fsdp" in sys.argv:
    from torch.distributed.fsdp import fully_shard

    fully_shard(model)
else:
    model = nn.parallel.DistributedDataParallel(model)
optimizer = torch.optim.AdamW(model.parameters())
torch.manual_seed(distributed.get_rank())
print("rank", os.getpid())
for step in itertools.count(1):
    x = torch.randn(8, 16)
    if distributed.get_rank() == distributed.get_world_size() - 1:
        time.sleep(0.02)
    optimizer.zero_grad()
    (model(x) - x.sum(1, keepdim=True)).square().mean().backward()
    optimizer.step()
    if "evaluate" in sys.argv and step % 5 == 0 and distributed.get_rank() == 0:
        with torch.no_grad():
            plain(x)
        time.sleep(0.3)
