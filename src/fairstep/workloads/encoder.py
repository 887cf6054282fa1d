"""A transformer encoder that restores masked tokens. Its steps are dominated by large matrix products."""

from collections.abc import Iterator
from typing import Literal

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from fairstep import Workload

VOCABULARY, CONTEXT, HEAD_WIDTH = 16_384, 256, 64
MASK, MASKED_SHARE = 0, 0.15
WIDTH_AND_LAYERS = {"5m": (192, 4), "21m": (384, 8)}
LIMITS = {"batch": {"least": 1}}


class Encoder(nn.Module):
    def __init__(self, width: int, layers: int) -> None:
        super().__init__()
        self.tokens = nn.Parameter(torch.randn(VOCABULARY, width) * 0.02)
        self.positions = nn.Parameter(torch.randn(CONTEXT, width) * 0.02)
        self.layers = nn.Sequential(
            *(
                nn.TransformerEncoderLayer(
                    width, width // HEAD_WIDTH, 4 * width, 0.0, "gelu", batch_first=True, norm_first=True
                )
                for _ in range(layers)
            )
        )
        self.norm = nn.LayerNorm(width)

    def forward(self, tokens: Tensor) -> Tensor:
        x = F.embedding(tokens, self.tokens) + self.positions
        return F.linear(self.norm(self.layers(x)), self.tokens)


def restoring_loss(model: nn.Module, batch: tuple[Tensor, Tensor]) -> Tensor:
    """Every position counts, so every token passes through every parameter."""
    masked, tokens = batch
    return F.cross_entropy(model(masked).flatten(0, 1), tokens.flatten())


def build(size: Literal["5m", "21m"] = "5m", batch: int = 16) -> Workload:
    def batches() -> Iterator[tuple[Tensor, Tensor]]:
        generator = torch.Generator().manual_seed(torch.initial_seed())
        while True:
            rank, chance = torch.rand(2, batch, CONTEXT, generator=generator, dtype=torch.float64)
            tokens = (VOCABULARY**rank).long()  # Zipf's law, over 1 to VOCABULARY - 1.
            yield tokens.masked_fill(chance < MASKED_SHARE, MASK), tokens

    return Workload(
        model=Encoder(*WIDTH_AND_LAYERS[size]),
        batches=batches(),
        loss=restoring_loss,
        optimizer=lambda model: torch.optim.AdamW(model.parameters(), 3e-4, fused=True),
        items=batch * CONTEXT,
        unit="tokens",
    )
