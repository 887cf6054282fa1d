"""An ordinary training script: a small language model learns Python's own help texts. It knows nothing of Fairstep."""

import argparse
from pydoc_data.topics import topics

import torch
from torch import nn

parser = argparse.ArgumentParser()
parser.add_argument("--compile", action="store_true")
parser.add_argument("--batch", type=int, default=32)
parser.add_argument("--steps", type=int, default=5000)
given = parser.parse_args()

LENGTH, WIDTH = 64, 64
text = torch.tensor(list("".join(topics.values()).encode("ascii", "ignore")))
training, held_out = text[:-20_000], text[-20_000:]


class Block(nn.Module):
    """It mixes each letter with the one before it, through a gate."""

    def __init__(self) -> None:
        super().__init__()
        self.up, self.down = nn.Linear(WIDTH, 4 * WIDTH), nn.Linear(2 * WIDTH, WIDTH)

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        gate, value = self.up(x * torch.rsqrt(x.square().mean(-1, keepdim=True) + 1e-6)).chunk(2, dim=-1)
        earlier = nn.functional.pad(value, (0, 0, 1, -1))
        return x + self.down(gate * torch.sigmoid(gate) * (value + earlier))


def loss_on(letters: torch.Tensor) -> torch.Tensor:
    rows = letters[torch.randint(len(letters) - LENGTH, (given.batch, 1)) + torch.arange(LENGTH + 1)]
    return nn.functional.cross_entropy(model(rows[:, :-1]).flatten(0, 1), rows[:, 1:].flatten())


model = nn.Sequential(nn.Embedding(128, WIDTH), Block(), Block(), Block(), nn.Linear(WIDTH, 128))
optimizer = torch.optim.AdamW(model.parameters(), lr=3e-3)
if given.compile:
    model.compile()

for step in range(1, given.steps + 1):
    optimizer.zero_grad()
    loss_on(training).backward()
    optimizer.step()
    if step % 1000 == 0:
        with torch.no_grad():
            print(f"step {step}: held-out loss {loss_on(held_out):.3f}")
        torch.save(model.state_dict(), "model.pt")
