"""It seeds itself, evaluates before some of its steps as nanoGPT does, and prints once more at its end."""

import sys

import torch
from torch import nn

torch.manual_seed(1337)
steps, rate = int(sys.argv[1]), float(sys.argv[2])
model = nn.Linear(16, 1)
optimizer = torch.optim.SGD(model.parameters(), lr=rate)
held_out = torch.randn(64, 16)


def report(step):
    with torch.no_grad():
        loss = nn.functional.mse_loss(model(held_out), held_out.sum(1, keepdim=True))
    print(f"\x1b[32mafter {step}\x1b[0m: val loss {loss:.5f}.", end="\r" if step % 2 else "\n")


for step in range(steps):
    if step % 7 == 0:
        report(step)
    x = torch.randn(8, 16)
    nn.functional.mse_loss(model(x), x.sum(1, keepdim=True)).backward()
    optimizer.step()
    optimizer.zero_grad()
report(steps)
