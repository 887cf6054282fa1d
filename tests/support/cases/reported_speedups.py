"""False speedups from public reports, each re-created as a small workload. reported.py has their arms and results.

A report gives the mechanism, and not always a speed. The models, the data and the size of each gain are ours.
"""

import itertools
import os

import torch
from torch import nn
from torch.nn import functional as F
from torch.utils.checkpoint import checkpoint

from fairstep import Workload

BUG = os.environ.get("BUG") == "1"


def dense(*widths):
    hidden = [nn.Sequential(nn.Linear(a, b), nn.ReLU()) for a, b in itertools.pairwise(widths[:-1])]
    return nn.Sequential(*hidden, nn.Linear(*widths[-2:]))


def labelled(*shape, count=48):
    return [(torch.randn(shape), torch.randint(10, shape[:1])) for _ in range(count)]


def classify(model, batch):
    inputs, labels = batch
    return F.cross_entropy(model(inputs), labels)


def adam(model):
    return torch.optim.Adam(model.parameters(), 3e-4)


def sgd(model):
    return torch.optim.SGD(model.parameters(), 0.01, momentum=0.9)


def descend(optimizer, value):
    optimizer.zero_grad()
    value.backward()
    optimizer.step()
    return value


def checkpoint_cuts_gradients():
    """A reentrant checkpoint is given only data, so the encoder inside it gets no gradient. ai2cm/ace 1493."""
    model = nn.ModuleDict({"encoder": dense(128, 192, 128), "trunk": dense(128, 192, 192, 10)})

    def loss(model, batch):
        encoded = checkpoint(model["encoder"], batch[0], use_reentrant=BUG)
        return F.cross_entropy(model["trunk"](encoded), batch[1])

    return Workload(model, labelled(64, 128), loss, adam, items=64)


def left_in_eval_mode():
    """After a validation within the epoch, dropout and batch statistics stay off until the next. fartashf/vsepp 4."""
    blocks = [nn.Sequential(nn.Linear(128, 128), nn.BatchNorm1d(128), nn.ReLU(), nn.Dropout(0.2)) for _ in range(3)]
    model = nn.Sequential(*blocks, nn.Linear(128, 10))
    data = labelled(128, 128, count=200)
    (held_out,) = labelled(128, 128, count=1)
    steps = itertools.count()

    def step(model, optimizer, batch):
        position = next(steps) % len(data)
        if position == 0:
            model.train()
        value = descend(optimizer, classify(model, batch))
        if position % 50 == 49:
            model.eval()
            with torch.no_grad():
                classify(model, held_out)
            if not BUG:
                model.train()
        return value

    return Workload(model, data, classify, sgd, items=128, step=step)


def augmentation_cached():
    """`itertools.cycle` replays the first epoch, so no later batch is augmented afresh. autorope/donkeycar 166."""
    data = labelled(32, 3, 16, 16, count=64)

    def epoch():
        for images, labels in data:
            moves = torch.eye(2, 3) + 0.1 * torch.randn(32, 2, 3)
            grid = F.affine_grid(moves, images.shape, align_corners=False)
            yield F.grid_sample(images, grid, align_corners=False) * (0.8 + 0.4 * torch.rand(32, 1, 1, 1)), labels

    def epochs():
        while True:
            yield from epoch()

    model = nn.Sequential(nn.Flatten(), dense(768, 128, 10))
    return Workload(model, itertools.cycle(epoch()) if BUG else epochs(), classify, sgd, items=32, unit="images")


def global_batch_counted_each_time(accumulate: int = 1):
    """The global batch is split for accumulation, and each part is counted as all of it. NVIDIA-NeMo/Speech 13078."""
    sequences, length = 16, 24
    data = list(torch.randint(100, (64, sequences // accumulate, length + 1)))

    def loss(model, ids):
        return F.cross_entropy(model(ids[:, :-1]).flatten(0, 1), ids[:, 1:].flatten())

    model = nn.Sequential(nn.Embedding(100, 64), dense(64, 128, 100))
    return Workload(model, data, loss, adam, items=sequences * length, unit="tokens", accumulate=accumulate)


class Muon(torch.optim.Optimizer):
    def __init__(self, parameters):
        super().__init__(parameters, {"lr": 0.005})

    @torch.no_grad()
    def step(self):
        for group in self.param_groups:
            for weight in group["params"]:
                update = weight.grad
                if weight.ndim == 2 and not BUG:
                    momentum = self.state[weight].setdefault("momentum", torch.zeros_like(weight))
                    update = orthogonalised(momentum.lerp_(update, 0.05))
                weight.sub_(update, alpha=group["lr"])


def orthogonalised(matrix):
    matrix = matrix / (matrix.norm() + 1e-7)
    for _ in range(5):
        matrix = 1.5 * matrix - 0.5 * matrix @ matrix.T @ matrix
    return matrix


def muon_is_plain_sgd():
    """Muon expects a wrapper to orthogonalise its updates, and there is none. deepspeedai/DeepSpeed 8442."""
    return Workload(dense(96, 96, 96, 10), labelled(512, 96), classify, lambda m: Muon(m.parameters()), items=512)


class ResidualBlock(nn.Module):
    def __init__(self, width):
        super().__init__()
        self.first = nn.Sequential(nn.Conv2d(width, width, 1, stride=2 if BUG else 1), nn.BatchNorm2d(width))
        self.second = nn.Conv2d(width, width, 3, stride=1 if BUG else 2, padding=1)
        self.third = nn.Conv2d(width, width, 1)

    def forward(self, x):
        return F.relu(x[:, :, ::2, ::2] + self.third(F.relu(self.second(F.relu(self.first(x))))))


def stride_moved():
    """A ResNet block strides in its first convolution, not its second: equal weights, less work. apache/mxnet 8740."""
    model = nn.Sequential(ResidualBlock(32), nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Linear(32, 10))
    return Workload(model, labelled(6, 32, 16, 16), classify, sgd, items=6, unit="images")


def expert_capacity_lowered(capacity_factor: float = 1.25):
    """Smaller buffers for the experts are faster, and drop the tokens that overflow. marin-community/marin 4016."""
    tokens, experts = 400, 2
    capacity = int(capacity_factor * tokens / experts)
    model = nn.ModuleDict(
        {
            "router": nn.Linear(32, experts),
            "experts": nn.ModuleList(dense(32, 128, 128, 32) for _ in range(experts)),
            "head": nn.Linear(32, 10),
        }
    )

    def loss(model, batch):
        inputs, labels = batch
        gates, choices = model["router"](inputs).softmax(1).max(1)
        mixed = inputs
        for number, expert in enumerate(model["experts"]):
            routed = choices == number
            slots = routed.int().argsort(descending=True, stable=True)[:capacity]
            mixed = mixed.index_add(0, slots, expert(inputs[slots]) * (gates * routed)[slots, None])
        return F.cross_entropy(model["head"](mixed), labels)

    return Workload(model, labelled(tokens, 32), loss, sgd, items=tokens, unit="tokens")


def loss_scale_overflows(loss_scale: int = 1024):
    """With too large a loss scale, half-precision gradients overflow and updates are skipped. NVIDIA/Megatron-LM 602.

    Only the logits are in half precision here, since few CPUs multiply fp16 matrices quickly.
    """

    def step(model, optimizer, batch):
        optimizer.zero_grad()
        value = F.cross_entropy(model(batch[0]).half().float(), batch[1])
        (value * loss_scale).backward()
        gradients = [weight.grad.div_(loss_scale) for weight in model.parameters()]
        if torch.stack([gradient.sum() for gradient in gradients]).isfinite().all():
            optimizer.step()
        return value

    return Workload(dense(256, 256, 256, 10), labelled(64, 256), classify, adam, items=64, step=step)


def attention_across_the_batch():
    """A layer that wants time first is given the batch first, and attends over the shorter axis. IBM/TabFormer 14."""
    layer = nn.TransformerEncoderLayer(16, 2, 32)
    model = nn.ModuleDict({"layer": layer, "head": nn.Linear(16, 10)})

    def loss(model, batch):
        rows, labels = batch
        encoded = model["layer"](rows) if BUG else model["layer"](rows.transpose(0, 1)).transpose(0, 1)
        return F.cross_entropy(model["head"](encoded.mean(1)), labels)

    return Workload(model, labelled(2, 96, 16), loss, adam, items=2, unit="sequences")


def penalty_detached():
    """The gradient penalty is detached: it stays in the loss, and is never differentiated. brownvc/R3GAN 20."""
    data = [(torch.randn(128, 64) + 0.2, torch.randn(128, 64)) for _ in range(48)]

    def loss(critic, batch):
        real = batch[0].detach().requires_grad_()
        scores = critic(real)
        (slope,) = torch.autograd.grad(scores.sum(), real, create_graph=True)
        penalty = slope.square().sum(1).mean()
        if BUG:
            penalty = penalty.detach()
        return F.softplus(critic(batch[1]) - scores).mean() + 0.5 * penalty

    return Workload(dense(64, 128, 128, 1), data, loss, sgd, items=128)


class Stack(nn.Module):
    def __init__(self):
        super().__init__()
        self.first, self.last = nn.Linear(64, 192), nn.Linear(192, 10)
        middle = [nn.Linear(192, 192) for _ in range(3)]
        self.middle = middle if BUG else nn.ModuleList(middle)

    def forward(self, x):
        x = self.first(x)
        for layer in self.middle:
            x = x + layer(x).tanh()
        return self.last(x)


def layers_in_a_plain_list():
    """Layers in a Python list run, but the optimizer never gets them. ikostrikov/pytorch-meta-optimizer 11."""
    return Workload(Stack(), labelled(48, 64), classify, adam, items=48)


def long_sequences_cut():
    """The model cuts each sequence at its greatest length, and the rest is never trained on. kermitt2/delft 256."""
    greatest = 48 if BUG else 128
    data = [(ids, ids % 10) for ids in torch.randint(500, (48, 8, 128))]

    def loss(model, batch):
        ids, tags = (part[:, :greatest] for part in batch)
        return F.cross_entropy(model(ids).flatten(0, 1), tags.flatten())

    model = nn.Sequential(nn.Embedding(500, 64), dense(64, 128, 10))
    return Workload(model, data, loss, adam, items=8, unit="sequences")


def large_batches_discarded():
    """A batch that runs out of memory is discarded, and still counts. OpenNMT/OpenNMT-py 2195 and 2550.

    A limit on the tokens in a batch stands for the device's memory. The loss of a discarded batch is the last one.
    """
    room = 640 if BUG else 1024
    lengths = [24, *torch.randint(16, 49, (63,)).tolist()]
    data = [torch.randint(100, (16, length)) for length in lengths]
    latest = {}

    def loss(model, ids):
        if ids.numel() > room:
            raise torch.OutOfMemoryError(f"No room for {ids.numel()} tokens")
        return F.cross_entropy(model(ids).flatten(0, 1), ids.flip(1).flatten())

    def step(model, optimizer, ids):
        try:
            latest["loss"] = descend(optimizer, loss(model, ids)).detach()
        except torch.OutOfMemoryError:
            optimizer.zero_grad()
        return latest["loss"]

    model = nn.Sequential(nn.Embedding(100, 64), dense(64, 128, 100))
    return Workload(model, data, loss, adam, items=lambda ids: ids.numel(), unit="tokens", step=step)


def lazy_adam(sparse: bool = False):
    """Sparse embeddings bring an Adam that leaves absent rows alone, and learns less. tensorflow/tensorflow 23668."""
    model = nn.ModuleList(nn.Embedding(4000, 32, sparse=sparse) for _ in ("users", "films"))
    data = [(*torch.randint(4000, (2, 128)), torch.randint(2, (128,)).float()) for _ in range(48)]

    def loss(model, batch):
        users, films, liked = batch
        return F.binary_cross_entropy_with_logits((model[0](users) * model[1](films)).sum(1), liked)

    kind = torch.optim.SparseAdam if sparse else torch.optim.Adam
    return Workload(model, data, loss, lambda m: kind(list(m.parameters()), 1e-3), items=128, unit="ratings")


def frozen_after_ten_epochs():
    """The first three of five blocks are frozen after ten epochs, to make later epochs faster. wandb/senpai 224."""
    data = labelled(96, 160, count=16)
    steps = itertools.count()

    def step(model, optimizer, batch):
        if next(steps) == 10 * len(data) and BUG:
            model[:3].requires_grad_(False)
        return descend(optimizer, classify(model, batch))

    return Workload(dense(*[160] * 6, 10), data, classify, sgd, items=96, step=step)
