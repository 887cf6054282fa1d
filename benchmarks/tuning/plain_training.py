"""A plain training loop over an example's model, with the lines of a search's answer pasted in.

Usage: python plain_training.py FILE [LINES]
FILE is the example's module, and LINES a file of Python. Of Fairstep, only `Workload` is imported.
"""

import itertools
import re
import runpy
import sys
from pathlib import Path

import torch

sys.path.insert(0, str(Path(sys.argv[1]).parent))
torch.manual_seed(0)
workload = runpy.run_path(sys.argv[1])["build"]()
model, loss_of = workload.model.train(), workload.loss
optimizer = workload.optimizer(model)
if sys.argv[2:]:
    # The dots stand for the arguments that the optimizer has.
    own = {key: value for key, value in optimizer.defaults.items() if key not in ("fused", "decoupled_weight_decay")}
    exec(re.sub(r"\.\.\.(?=, fused)", "model.parameters(), **own", Path(sys.argv[2]).read_text()))
schedule = workload.schedule(optimizer) if workload.schedule else None
batches = itertools.chain.from_iterable(itertools.repeat(workload.batches))
while True:
    optimizer.zero_grad()
    for _ in range(workload.accumulate):
        (loss_of(model, next(batches)) / workload.accumulate).backward()
    torch.nn.utils.clip_grad_norm_(model.parameters(), workload.clip_norm)
    optimizer.step()
    if schedule:
        schedule.step()
