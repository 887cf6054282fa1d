"""A network of many tiny layers, whose neurons are polynomials of two inputs. Launches dominate its steps."""

from collections.abc import Iterator
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from fairstep import Workload

FEATURES, NEURONS, LAYERS, TERMS, ROWS = 16, 16, 10, 8, 12_384
FIT_ITERATIONS = 10
LIMITS = {"batch": {"least": 1}, "candidates": {"least": 1}}


def legendre_terms(a: Tensor, b: Tensor) -> Tensor:
    """A constant, degrees one to three of each input, and their product, along a new last axis."""
    powers = [term for x in (a, b) for term in (x, 1.5 * x * x - 0.5, (2.5 * x * x - 1.5) * x)]
    return torch.stack([torch.ones_like(a), *powers, a * b], -1)


def pairs_with(first: Tensor, inputs: int) -> Tensor:
    """Two rows of input numbers, different in each column."""
    return torch.stack([first, (first + torch.randint(1, inputs, first.shape)) % inputs])


class Layer(nn.Module):
    pairs: Tensor

    def __init__(self, inputs: int) -> None:
        super().__init__()
        # Each neuron of the layer before feeds one here. By chance alone, whole layers would be cut off from the loss.
        self.register_buffer("pairs", pairs_with(torch.randperm(NEURONS), inputs))
        self.coefficients = nn.Parameter(torch.randn(NEURONS, TERMS) / TERMS**0.5)

    def forward(self, x: Tensor) -> Tensor:
        """Squashed, since the polynomials are orthogonal on -1 to 1 and explode outside it."""
        a, b = (x.index_select(1, columns) for columns in self.pairs)
        return (legendre_terms(a, b) * self.coefficients).sum(-1).tanh()


class PolyNet(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.layers = nn.ModuleList(Layer(FEATURES + NEURONS * bool(depth)) for depth in range(LAYERS))
        self.head = nn.Linear(NEURONS, 1)

    def forward(self, features: Tensor) -> Tensor:
        x = self.layers[0](features)
        for layer in self.layers[1:]:
            x = layer(torch.cat([x, features], 1))
        out: Tensor = self.head(x).squeeze(1)
        return out


class Candidates(nn.Module):
    """Many neurons, each fitted to the target on its own, as one batched operation."""

    features: Tensor
    targets: Tensor

    def __init__(self, count: int, features: Tensor, targets: Tensor) -> None:
        super().__init__()
        self.register_buffer("features", features.T.contiguous())
        self.register_buffer("targets", targets)
        self.coefficients = nn.Parameter(torch.zeros(count, 1, TERMS))

    def terms(self, pairs: Tensor) -> Tensor:
        return legendre_terms(self.features[pairs[0]], self.features[pairs[1]]).mT

    def forward(self, terms: Tensor) -> Tensor:
        return (self.coefficients @ terms - self.targets).square().mean((1, 2)).sum()


def fit(model: Any, optimizer: torch.optim.LBFGS, pairs: Tensor) -> Tensor:
    """From zero and for a fixed number of iterations, so that every step is the same amount of work."""
    nn.init.zeros_(model.coefficients)
    optimizer.state.clear()
    terms, losses = model.terms(pairs), []

    def closure() -> Tensor:
        optimizer.zero_grad()
        loss: Tensor = model(terms)
        loss.backward()  # type: ignore[no-untyped-call]
        losses.append(loss.detach())
        return losses[-1]

    optimizer.step(closure)  # type: ignore[no-untyped-call]
    return losses[-1] / pairs.shape[1]


def seeded_rows() -> tuple[Tensor, Tensor]:
    generator = torch.Generator().manual_seed(0)
    x = torch.rand(ROWS, FEATURES, generator=generator) * 2 - 1
    noise = 0.1 * (torch.rand(ROWS, generator=generator) - 0.5)
    return x, torch.sin(3 * x[:, 0] * x[:, 1]) + x[:, 2] ** 3 - x[:, 3] * x[:, 4] + 0.2 * x.sum(1) + noise


def build(batch: int = 256, candidates: int | None = None) -> Workload:
    """With `candidates`, a step fits that many neurons to all rows. Without, it trains the whole network."""
    features, targets = seeded_rows()
    if candidates is None:
        return Workload(
            model=PolyNet(),
            batches=list(zip(features.split(batch), targets.split(batch), strict=True)),  # type: ignore[no-untyped-call]
            loss=lambda model, rows: F.mse_loss(model(rows[0]), rows[1]),
            optimizer=lambda model: torch.optim.AdamW(model.parameters(), 1e-4, fused=True),
            items=lambda rows: len(rows[0]),
            unit="rows",
            epoch_items=ROWS,
        )

    def pairs() -> Iterator[Tensor]:
        while True:
            yield pairs_with(torch.randint(FEATURES, (candidates,)), FEATURES)

    return Workload(
        model=Candidates(candidates, features, targets),
        batches=pairs(),
        loss=lambda model, pairs: model(model.terms(pairs)) / candidates,
        optimizer=lambda model: torch.optim.LBFGS(
            model.parameters(), max_iter=FIT_ITERATIONS, tolerance_grad=0, tolerance_change=0
        ),
        step=fit,
        items=candidates,
        unit="candidates",
    )
