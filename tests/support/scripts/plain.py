"""A loop as most people write one. It does not seed itself, and it resumes from its checkpoint if there is one."""

import argparse
import time
from pathlib import Path

import torch
from torch import nn

parser = argparse.ArgumentParser()
for name, default in {"steps": 10**9, "batch": 8, "accumulate": 1, "eval-every": 0, "save-every": 0}.items():
    parser.add_argument(f"--{name}", type=int, default=default)
parser.add_argument("--sleep", type=float, default=0.0)
parser.add_argument("--out", type=Path, default=Path("best.pt"))
parser.add_argument("--scaler", action="store_true")
parser.add_argument("--teacher", action="store_true")
parser.add_argument("--compile", choices=["model", "step"])
given = parser.parse_args()

model, teacher = (nn.Sequential(nn.Linear(16, 32), nn.ReLU(), nn.Linear(32, 1)) for _ in range(2))
if given.out.exists() and given.out.read_bytes().startswith(b"PK"):
    raise SystemExit("found a checkpoint of another trial")
optimizer = torch.optim.SGD(model.parameters(), lr=0.01)
# It overflows at first, and so skips its first updates.
scaler = torch.amp.GradScaler("cpu", init_scale=2.0**127, growth_interval=10**9, enabled=given.scaler)


def train_step(x, y):
    for inputs, targets in zip(x.chunk(given.accumulate), y.chunk(given.accumulate), strict=True):
        if given.teacher:
            with torch.no_grad():
                targets = targets + teacher(inputs)
        loss = nn.functional.mse_loss(model(inputs), targets) / given.accumulate
        scaler.scale(loss).backward()
    scaler.step(optimizer)
    scaler.update()
    optimizer.zero_grad()


if given.compile == "model":
    model = torch.compile(model, backend="aot_eager")
elif given.compile:
    train_step = torch.compile(train_step, backend="aot_eager")

for step in range(1, given.steps + 1):
    x = torch.randn(given.batch, 16)
    train_step(x, x.sum(1, keepdim=True))
    time.sleep(given.sleep)
    if given.eval_every and step % given.eval_every == 0:
        with torch.no_grad():
            model(torch.ones(100, 16))
        time.sleep(0.2)
    if given.save_every and step % given.save_every == 0:
        given.out.parent.mkdir(parents=True, exist_ok=True)
        torch.save(model.state_dict(), given.out)
