"""A small image classifier, fed by a DataLoader whose workers make each picture as it is asked for."""

import numpy as np
import torch
from torch import Tensor, nn
from torch.utils.data import DataLoader, Dataset

from fairstep import Workload

SIDE, CLASSES, PICTURES = 32, 10, 50_000
LIMITS = {"batch": {"least": 2}, "workers": {"least": 0}}


class Stripes(Dataset[tuple[Tensor, int]]):
    """Noisy stripes, whose angle is the class. Each picture depends on its number alone."""

    def __init__(self) -> None:
        rows, columns = np.mgrid[:SIDE, :SIDE]
        angles = np.pi * np.arange(CLASSES) / CLASSES
        self.waves = [rows * np.sin(angle) + columns * np.cos(angle) for angle in angles]

    def __len__(self) -> int:
        return PICTURES

    def __getitem__(self, index: int) -> tuple[Tensor, int]:
        draw, label = np.random.default_rng(index), index % CLASSES
        picture = np.sin(self.waves[label] + draw.uniform(0, 2 * np.pi)) + 2 * draw.standard_normal((3, SIDE, SIDE))
        return torch.from_numpy(picture.astype(np.float32)), label


def stage(inputs: int, outputs: int) -> nn.Module:
    return nn.Sequential(nn.Conv2d(inputs, outputs, 3, 2, 1, bias=False), nn.BatchNorm2d(outputs), nn.GELU())


def build(batch: int = 64, workers: int = 2) -> Workload:
    head = nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Linear(128, CLASSES)
    return Workload(
        model=nn.Sequential(stage(3, 32), stage(32, 64), stage(64, 128), *head),
        batches=DataLoader(Stripes(), batch, num_workers=workers, persistent_workers=workers > 0, drop_last=True),
        loss=lambda model, batch: nn.functional.cross_entropy(model(batch[0]), batch[1]),
        optimizer=lambda model: torch.optim.SGD(model.parameters(), 0.05, momentum=0.9),
        items=batch,
        unit="images",
        epoch_items=PICTURES,
    )
