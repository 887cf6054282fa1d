"""A transformer of 311 parameters that learns to add ten-digit numbers."""

import itertools
import math
import random
from collections.abc import Iterator
from typing import Literal

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from fairstep import Workload

DIGITS = 10
PLUS, EQUALS, PAD, END = 10, 11, 12, 13
VOCABULARY, CONTEXT, WIDTH, HIDDEN, RANK = 14, 33, 4, 8, 3
ANSWER = DIGITS + 2
"""The digits of the sum, and the end token."""
PEAK_RATE, RAMP_STEPS, COSINE_END = 0.02, 1_350, 162_000
LATE_RATES = ((400_000, 0.00005), (312_000, 0.0001), (262_000, 0.0003), (COSINE_END, 0.001))
LIMITS = {"batch": {"least": 1}}


def factor(rows: int, columns: int, deviation: float | None = None) -> nn.Parameter:
    return nn.Parameter(torch.randn(rows, columns) * (deviation or math.sqrt(2 / (rows + columns))))


class Adder(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.tokens = factor(VOCABULARY, WIDTH, 0.02)
        self.position_a, self.position_b = factor(CONTEXT, RANK, 0.02), factor(RANK, WIDTH, 0.02)
        self.attention_norm = nn.RMSNorm(WIDTH, eps=1e-8)
        self.shared, self.query, self.key = factor(WIDTH, RANK), factor(RANK, WIDTH), factor(RANK, WIDTH)
        self.out_a, self.out_b = factor(WIDTH, RANK), factor(RANK, WIDTH)
        self.feed_norm = nn.RMSNorm(WIDTH, eps=1e-8)
        self.up_a, self.up_b = factor(WIDTH, RANK), factor(RANK, HIDDEN)
        self.down_a, self.down_b = factor(HIDDEN, RANK), factor(RANK, WIDTH)
        self.final_norm = nn.RMSNorm(WIDTH, eps=1e-8)

    def forward(self, tokens: Tensor) -> Tensor:
        """The logits of the answer. With one layer, earlier positions matter only as keys and values."""
        x = F.embedding(tokens, self.tokens) + self.position_a @ self.position_b
        shared = self.attention_norm(x) @ self.shared
        query, key = shared[:, -ANSWER:] @ self.query, shared @ self.key
        future = x.new_full((ANSWER, CONTEXT), -math.inf).triu(CONTEXT - ANSWER + 1)
        weights = torch.baddbmm(future, query, key.mT, alpha=WIDTH**-0.5).softmax(-1)
        x = x[:, -ANSWER:] + weights @ key @ (self.out_a @ self.out_b)
        x = x + F.gelu(self.feed_norm(x) @ (self.up_a @ self.up_b)) @ (self.down_a @ self.down_b)
        logits: Tensor = self.final_norm(x) @ self.tokens.T
        return logits


def most_digits(step: int) -> int:
    return 3 if step < 2_000 else 6 if step < 7_000 else DIGITS


def learning_rate(step: int) -> float:
    if step < RAMP_STEPS:
        return PEAK_RATE * (step + 1) / RAMP_STEPS
    if step < COSINE_END:
        cosine = math.cos(math.pi * (step - RAMP_STEPS) / (COSINE_END - RAMP_STEPS))
        return PEAK_RATE * (0.1 + 0.9 * (1 + cosine) / 2)
    return next(rate for first, rate in LATE_RATES if step >= first)


def encode(a: Tensor, b: Tensor) -> Tensor:
    """Rows of `a + b =`, then the sum with its least significant digit first, then the end."""
    powers = 10 ** torch.arange(DIGITS + 1)
    falling = powers[:-1].flip(0)
    plus, equals, end = (torch.full((len(a), 1), token) for token in (PLUS, EQUALS, END))
    a, b = a[:, None], b[:, None]
    return torch.cat([a // falling % 10, plus, b // falling % 10, equals, (a + b) // powers % 10, end], 1)


def vectorised_samples(count: int, digits: int, generator: torch.Generator) -> Tensor:
    bound = 10 ** torch.randint(1, digits + 1, (count,), generator=generator)
    a, b = (torch.rand(2, count, generator=generator, dtype=torch.float64) * bound).long()
    return encode(a, b)


def scalar_samples(count: int, digits: int, draw: random.Random) -> Tensor:
    """The same distribution from three Python draws per sample, to show what such a sampler costs."""
    bounds = (10 ** draw.randint(1, digits) for _ in range(count))
    a, b = torch.tensor([(draw.randrange(bound), draw.randrange(bound)) for bound in bounds]).T
    return encode(a, b)


def answer_loss(model: nn.Module, samples: Tensor) -> Tensor:
    return F.cross_entropy(model(samples[:, :-1]).flatten(0, 1), samples[:, -ANSWER:].flatten())


def exact_match(model: nn.Module) -> dict[str, float]:
    """Greedy decoding is exact precisely when every token is the likeliest after the right ones before it."""
    a, b = torch.randint(10**DIGITS, (2, 10_000), generator=torch.Generator().manual_seed(311))
    samples = encode(a, b).to(next(model.parameters()).device)
    with torch.no_grad():
        right = model(samples[:, :-1]).argmax(-1) == samples[:, -ANSWER:]
    return {"exact_match": right.all(1).float().mean().item()}


def build(batch: int = 512, sampler: Literal["vectorised", "scalar"] = "vectorised") -> Workload:
    def batches() -> Iterator[Tensor]:
        generator, draw = (
            torch.Generator().manual_seed(torch.initial_seed()),
            random.Random(torch.initial_seed()),
        )
        for step in itertools.count():
            if sampler == "scalar":
                yield scalar_samples(batch, most_digits(step), draw)
            else:
                yield vectorised_samples(batch, most_digits(step), generator)

    return Workload(
        model=Adder(),
        batches=batches(),
        loss=answer_loss,
        optimizer=lambda model: torch.optim.AdamW(model.parameters(), PEAK_RATE, weight_decay=0.01, fused=True),
        items=batch,
        unit="sums",
        clip_norm=1.0,
        schedule=lambda optimizer: torch.optim.lr_scheduler.LambdaLR(
            optimizer, lambda step: learning_rate(step) / PEAK_RATE
        ),
        evaluate=exact_match,
    )
