"""A small classifier to start from. Put in your own model, data, loss and optimizer."""

import torch
from torch import nn
from torch.utils.data import DataLoader, TensorDataset

from fairstep import Workload


def build(batch: int = 64, fused: bool = False) -> Workload:
    """Fairstep seeds torch, and then calls this with the `params` of suite.yaml.

    To compare two variants of your code, add a parameter that switches between them, as `fused` does here.
    This file may import the modules beside it.
    """
    inputs = torch.randn(11_000, 256)
    labels = inputs[:, :10].argmax(dim=1)
    rows = TensorDataset(inputs[:10_000], labels[:10_000])

    def evaluate(model: nn.Module) -> dict[str, float]:
        logits = model(inputs[10_000:].to(next(model.parameters()).device)).cpu()
        return {"validation_loss": nn.functional.cross_entropy(logits, labels[10_000:]).item()}

    return Workload(
        # Build the model on the CPU. Fairstep moves it, and each batch, to the device that a variant asks for.
        model=nn.Sequential(nn.Linear(256, 512), nn.ReLU(), nn.Dropout(0.1), nn.Linear(512, 10)),
        # This may be any iterable of tensors, or of sequences or mappings of them. It is restarted when it ends.
        batches=DataLoader(rows, batch, shuffle=True),
        loss=lambda model, batch: nn.functional.cross_entropy(model(batch[0]), batch[1]),
        # The fused optimizer makes the same update in one operation. None leaves torch its default.
        optimizer=lambda model: torch.optim.AdamW(model.parameters(), 3e-4, fused=fused or None),
        # These say what a batch holds, so that the report can give rows a second and the time of an epoch.
        items=lambda batch: len(batch[0]),
        unit="rows",
        epoch_items=len(rows),
        # This is optional. It measures quality if suite.yaml gives `train_steps`.
        evaluate=evaluate,
        # A Workload also takes clip_norm, schedule and accumulate.
    )
