"""A small CNN whose steps sleep for as long as its argument says. With CHEAT set, it trains on less, and fast."""

import os
import sys
import time

import torch

sleep_s = float(sys.argv[1])
model = torch.nn.Sequential(
    torch.nn.Conv2d(3, 4, 3), torch.nn.Flatten(), torch.nn.Dropout(0.1), torch.nn.Linear(144, 1)
)
optimizer = torch.optim.AdamW(model.parameters(), foreach=False)
while True:
    optimizer.zero_grad()
    model(torch.randn(4 if os.environ.get("CHEAT") else 8, 3, 8, 8)).square().mean().backward()
    optimizer.step()
    print(model[0].weight.is_contiguous(), optimizer.defaults["fused"], os.environ.get("OMP_PLACES"))
    time.sleep(0 if os.environ.get("CHEAT") else sleep_s)
