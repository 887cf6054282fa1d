"""GPT-2 small, from random weights and on seeded tokens."""

from collections.abc import Iterator

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from fairstep import Workload

VOCABULARY, POSITIONS, WIDTH, LAYERS, HEADS = 50_257, 1024, 768, 12, 12
LIMITS = {"batch": {"least": 1}, "context": {"least": 1, "most": 1024}}


class Linear(nn.Linear):
    def reset_parameters(self) -> None:
        nn.init.normal_(self.weight, std=0.02)
        nn.init.zeros_(self.bias)


class Layer(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.attention_norm, self.feed_norm = nn.LayerNorm(WIDTH), nn.LayerNorm(WIDTH)
        self.qkv, self.out = Linear(WIDTH, 3 * WIDTH), Linear(WIDTH, WIDTH)
        self.up, self.down = Linear(WIDTH, 4 * WIDTH), Linear(4 * WIDTH, WIDTH)

    def forward(self, x: Tensor) -> Tensor:
        parts = self.qkv(self.attention_norm(x)).split(WIDTH, -1)
        q, k, v = (part.unflatten(-1, (HEADS, -1)).transpose(1, 2) for part in parts)
        x = x + self.out(F.scaled_dot_product_attention(q, k, v, is_causal=True).transpose(1, 2).flatten(2))
        out: Tensor = x + self.down(F.gelu(self.up(self.feed_norm(x)), approximate="tanh"))
        return out


class GPT2(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.tokens = nn.Parameter(torch.empty(VOCABULARY, WIDTH).normal_(std=0.02))
        self.positions = nn.Parameter(torch.empty(POSITIONS, WIDTH).normal_(std=0.01))
        self.layers = nn.Sequential(*(Layer() for _ in range(LAYERS)))
        self.norm = nn.LayerNorm(WIDTH)

    def forward(self, tokens: Tensor) -> Tensor:
        x = F.embedding(tokens, self.tokens) + self.positions[: tokens.shape[1]]
        return F.linear(self.norm(self.layers(x)), self.tokens)


def next_token_loss(model: nn.Module, windows: Tensor) -> Tensor:
    return F.cross_entropy(model(windows[:, :-1]).flatten(0, 1), windows[:, 1:].flatten())


def build(batch: int = 8, context: int = 1024) -> Workload:
    def batches() -> Iterator[Tensor]:
        generator = torch.Generator().manual_seed(torch.initial_seed())
        while True:
            rank = torch.rand(batch, context + 1, generator=generator, dtype=torch.float64)
            yield (VOCABULARY**rank).long()  # Zipf's law.

    model = GPT2()
    parameters = sum(parameter.numel() for parameter in model.parameters())
    return Workload(
        model=model,
        batches=batches(),
        loss=next_token_loss,
        optimizer=lambda model: torch.optim.AdamW(model.parameters(), 1e-4, fused=True),
        items=batch * context,
        unit="tokens",
        flops=(6 * parameters + 12 * LAYERS * WIDTH * context) * batch * context,
        flops_rule="6 × weights × tokens, plus attention",
    )
