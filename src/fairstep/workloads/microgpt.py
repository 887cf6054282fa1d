"""A character GPT with rotary positions, trained one short sequence at a time."""

import math
import random
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from fairstep import Workload

VOCABULARY = 65
HEAD_WIDTH = 16
HELD_OUT = 0.1
LIMITS = {
    "width": {"least": 16, "multiple_of": 16},
    "layers": {"least": 1},
    "context": {"least": 1},
    "batch": {"least": 1},
}


class Layer(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.attention_norm = nn.LayerNorm(width)
        self.qkv = nn.Linear(width, 3 * width)
        self.out = nn.Linear(width, width)
        self.feed_norm = nn.LayerNorm(width)
        self.up = nn.Linear(width, 4 * width)
        self.down = nn.Linear(4 * width, width)

    def forward(self, x: Tensor, cos: Tensor, sin: Tensor) -> Tensor:
        qkv = self.qkv(self.attention_norm(x)).unflatten(-1, (3, -1, HEAD_WIDTH)).permute(2, 0, 3, 1, 4)
        qk, v = qkv.split([2, 1])
        q, k = qk * cos + qk.roll(HEAD_WIDTH // 2, -1) * sin
        mixed = F.scaled_dot_product_attention(q, k, v.squeeze(0), is_causal=True)
        x = x + self.out(mixed.transpose(1, 2).flatten(2))
        out: Tensor = x + self.down(F.relu(self.up(self.feed_norm(x))))
        return out


class MicroGPT(nn.Module):
    cos: Tensor
    sin: Tensor

    def __init__(self, width: int, layers: int, context: int) -> None:
        super().__init__()
        self.embedding = nn.Embedding(VOCABULARY, width)
        self.layers = nn.ModuleList(Layer(width) for _ in range(layers))
        self.norm = nn.LayerNorm(width)
        self.head = nn.Linear(width, VOCABULARY)
        angles = torch.outer(torch.arange(context), 10_000 ** -(torch.arange(0, HEAD_WIDTH, 2) / HEAD_WIDTH))
        self.register_buffer("cos", torch.cat([angles.cos(), angles.cos()], -1), persistent=False)
        self.register_buffer("sin", torch.cat([-angles.sin(), angles.sin()], -1), persistent=False)

    def forward(self, tokens: Tensor) -> Tensor:
        x = self.embedding(tokens)
        for layer in self.layers:
            x = layer(x, self.cos, self.sin)
        logits: Tensor = self.head(self.norm(x))
        return logits


def seeded_corpus(words: int = 20_000) -> Tensor:
    """Made-up words, drawn by Zipf's law and parted by symbol 0, so that there is spelling to learn."""
    draw = random.Random(0)
    lexicon = [[*draw.choices(range(1, VOCABULARY), k=draw.randint(2, 7)), 0] for _ in range(400)]
    chosen = draw.choices(lexicon, weights=[1 / rank for rank in range(1, len(lexicon) + 1)], k=words)
    return torch.tensor([symbol for word in chosen for symbol in word])


def read_corpus(path: Path) -> Tensor:
    """Symbols by falling frequency. Any past the 65th share its number, so the model's size never changes."""
    with path.open("rb") as file:
        utf16 = file.read(2) in (b"\xff\xfe", b"\xfe\xff")
    text = path.read_text(encoding="utf-16" if utf16 else "utf-8-sig", errors="replace")
    numbers = {char: min(rank, VOCABULARY - 1) for rank, (char, _) in enumerate(Counter(text).most_common())}
    return torch.tensor([numbers[char] for char in text], dtype=torch.long)


def next_symbol_loss(model: nn.Module, windows: Tensor) -> Tensor:
    return F.cross_entropy(model(windows[:, :-1]).flatten(0, 1), windows[:, 1:].flatten())


def build(width: int = 64, layers: int = 2, context: int = 32, batch: int = 1, text: Path | None = None) -> Workload:
    corpus = read_corpus(text) if text else seeded_corpus()
    split = len(corpus) - max(int(HELD_OUT * len(corpus)), context + 1)
    if split <= context:
        raise ValueError(f"The text has {len(corpus)} characters, too few for a context of {context}")
    windows = corpus[:split].unfold(0, context + 1, 1)
    held_out = corpus[split:].unfold(0, context + 1, context)

    def batches() -> Iterator[Tensor]:
        generator = torch.Generator().manual_seed(torch.initial_seed())
        while True:
            yield windows[torch.randint(len(windows), (batch,), generator=generator)]

    def evaluate(model: nn.Module) -> dict[str, float]:
        parts = torch.split(held_out.to(next(model.parameters()).device), 64)
        with torch.no_grad():
            total = sum(next_symbol_loss(model, part).item() * len(part) for part in parts)
        return {"perplexity": math.exp(total / len(held_out))}

    return Workload(
        model=MicroGPT(width, layers, context),
        batches=batches(),
        loss=next_symbol_loss,
        optimizer=lambda model: torch.optim.Adam(model.parameters(), 3e-4, fused=True),
        items=batch * context,
        unit="tokens",
        evaluate=evaluate,
        epoch_items=split,
    )
