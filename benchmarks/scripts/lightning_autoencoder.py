"""Trains an autoencoder with Lightning. It knows nothing of Fairstep, and does not seed itself."""

import lightning
import torch
from torch import nn
from torch.utils.data import DataLoader, TensorDataset


class Autoencoder(lightning.LightningModule):
    def __init__(self) -> None:
        super().__init__()
        self.encoder = nn.Sequential(nn.Linear(784, 512), nn.ReLU(), nn.Linear(512, 32))
        self.decoder = nn.Sequential(nn.Linear(32, 512), nn.ReLU(), nn.Linear(512, 784))

    def loss(self, batch: list[torch.Tensor]) -> torch.Tensor:
        return nn.functional.mse_loss(self.decoder(self.encoder(batch[0])), batch[0])

    def training_step(self, batch: list[torch.Tensor]) -> torch.Tensor:
        self.log("loss", loss := self.loss(batch))
        return loss

    def validation_step(self, batch: list[torch.Tensor]) -> None:
        self.log("validation_loss", self.loss(batch))

    def configure_optimizers(self) -> torch.optim.Optimizer:
        return torch.optim.Adam(self.parameters())


training, validation = (DataLoader(TensorDataset(torch.rand(rows, 784)), 128) for rows in (12_800, 1280))
lightning.Trainer(max_epochs=1000, accelerator="cpu").fit(Autoencoder(), training, validation)
