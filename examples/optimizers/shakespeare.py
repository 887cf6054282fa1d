"""A small character GPT on Tiny Shakespeare, with a choice of three optimizers."""

from collections.abc import Iterator
from pathlib import Path
from typing import Literal
from urllib.request import urlretrieve

import torch
from torch import Tensor, nn

from fairstep import Workload
from fairstep.workloads.microgpt import MicroGPT, next_symbol_loss, read_corpus

ADDRESS = "https://raw.githubusercontent.com/karpathy/char-rnn/master/data/tinyshakespeare/input.txt"
WIDTH, LAYERS, CONTEXT, BATCH, HELD_OUT = 64, 2, 32, 64, 256


def fetch(text: Path) -> None:
    if not text.exists():
        urlretrieve(ADDRESS, text)


def optimizers(model: nn.Module, kind: str, lr: float) -> list[torch.optim.Optimizer]:
    if kind == "sgd":
        return [torch.optim.SGD(model.parameters(), lr)]
    # Muon is for the matrices inside the model. Its steps are scaled so that one rate suits AdamW too.
    matrices = [weight for weight in model.layers.parameters() if weight.ndim == 2] if kind == "muon" else []
    rest = [weight for weight in model.parameters() if not any(weight is matrix for matrix in matrices)]
    adamw = torch.optim.AdamW(rest, lr, betas=(0.9, 0.95), weight_decay=0, fused=True)
    if not matrices:
        return [adamw]
    return [adamw, torch.optim.Muon(matrices, lr, weight_decay=0, adjust_lr_fn="match_rms_adamw")]


def build(text: Path, optimizer: Literal["adamw", "sgd", "muon"] = "adamw", lr: float = 0.003) -> Workload:
    corpus = read_corpus(text)
    split = len(corpus) * 9 // 10
    windows = corpus[:split].unfold(0, CONTEXT + 1, 1)
    held_out = corpus[split:].unfold(0, CONTEXT + 1, (len(corpus) - split) // HELD_OUT)

    def batches() -> Iterator[Tensor]:
        while True:
            yield windows[torch.randint(len(windows), (BATCH,))]

    def evaluate(model: nn.Module) -> dict[str, float]:
        with torch.no_grad():
            return {"val_loss": next_symbol_loss(model, held_out.to(next(model.parameters()).device)).item()}

    return Workload(
        model=MicroGPT(WIDTH, LAYERS, CONTEXT),
        batches=batches(),
        loss=next_symbol_loss,
        optimizer=lambda model: optimizers(model, optimizer, lr),
        items=BATCH * CONTEXT,
        unit="characters",
        evaluate=evaluate,
    )
