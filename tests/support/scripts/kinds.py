"""Loops of less usual kinds. Each prints its own loss for every step, and has 6 rows in a step."""

import contextlib
import copy
import itertools
import sys
import time

import torch
from torch import nn
from torch.utils.data import DataLoader, TensorDataset

ROWS = 6


def batches():
    return (torch.randn(ROWS, 4) for _ in itertools.count())


def gan():
    maker, judge = nn.Linear(3, 4), nn.Linear(4, 1)
    of_maker, of_judge = (torch.optim.Adam(part.parameters()) for part in (maker, judge))
    for real in batches():
        judge.zero_grad()
        judge(real).square().mean().backward()
        fake = maker(torch.randn(ROWS, 3))
        (judge(fake.detach()) - 1).square().mean().backward()
        of_judge.step()
        maker.zero_grad()
        judge(fake).square().mean().backward()
        of_maker.step()
        yield None


def two_optimizers():
    model = nn.Sequential(nn.Linear(4, 4), nn.Linear(4, 1))
    optimizers = [torch.optim.Adam(layer.parameters()) for layer in model]
    torch.optim.SGD(model.parameters())  # One that is never used.
    for x in batches():
        model.zero_grad()
        (loss := model(x).square().mean()).backward()
        for optimizer in optimizers:
            optimizer.step()
        yield loss


def lbfgs():
    model = nn.Sequential(nn.Linear(4, 4), nn.Tanh(), nn.Linear(4, 1))
    optimizer = torch.optim.LBFGS(model.parameters(), max_iter=4, lr=0.1)
    for x in batches():

        def closure(x=x):
            optimizer.zero_grad()
            (loss := (model(x) - x[:, :1]).square().mean()).backward()
            return loss

        yield optimizer.step(closure)


class Wrapper(torch.optim.Optimizer):
    def __init__(self, parameters):
        super().__init__(parameters, {})
        self.inner = torch.optim.SGD(self.param_groups[0]["params"], lr=0.1)

    def step(self, closure=None):
        return self.inner.step(closure)


class Named(nn.Linear):
    def forward(self, *, inputs, labels):
        return {"loss": (super().forward(inputs) - labels).square().mean()}


def trainer():
    """As Hugging Face's: named arguments, a loader with workers, accumulation, and a wrapper around the optimizer."""
    model = Named(4, 1)
    optimizer = Wrapper(model.parameters())
    loader = DataLoader(TensorDataset(torch.randn(600, 4), torch.randn(600, 1)), ROWS // 2, num_workers=1)
    total = 0
    for number, (x, y) in enumerate(itertools.chain.from_iterable(itertools.repeat(loader)), 1):
        (loss := model(inputs=x, labels=y)["loss"] / 2).backward()
        total += loss.detach()
        if number % 2 == 0:
            optimizer.step()
            optimizer.zero_grad()
            yield total
            total = 0


def closures():
    """As Lightning's: the whole step runs within the optimizer's, and the outer module is never called."""
    module = nn.ModuleDict({"encoder": nn.Linear(4, 4), "decoder": nn.Linear(4, 4)})
    optimizer = torch.optim.Adam(module.parameters())
    with torch.inference_mode():
        module.encoder(torch.ones(50, 4))
    for x in batches():

        def closure(x=x):
            loss = (module.decoder(module.encoder(x)) - x).square().mean()
            optimizer.zero_grad()
            loss.backward()
            return loss

        yield optimizer.step(closure)


class Language(nn.Module):
    def __init__(self):
        super().__init__()
        self.words, self.layer = nn.Embedding(9, 4), nn.LSTM(4, 4)

    def forward(self, words):
        return self.layer(self.words(words))[0]


def next_words():
    return torch.randint(9, (11, ROWS))


def by_hand(prepare=lambda model: model):
    """Without an optimizer, and with the rows along the second axis."""
    model = prepare(Language())
    while True:
        model.zero_grad()
        (loss := model(next_words()).square().mean()).backward()
        with torch.no_grad():
            for weight in model.parameters():
                weight -= 0.1 * weight.grad
        yield loss


def compiled_by_hand():
    return by_hand(torch.compile(backend="eager"))


def accumulating_by_hand():
    model = nn.Linear(4, 1)

    def update(x):
        model.zero_grad()
        for half in x.chunk(2):
            model(half).square().mean().backward()
        model.weight.data -= 0.1 * model.weight.grad

    return map(update, batches())


def never_updating():
    model = nn.Linear(4, 1)
    torch.optim.SGD(model.parameters())
    return (model(x).sum().backward() for x in batches())


def trained(model, loss_of, data=None, optimizer=None):
    optimizer = optimizer or torch.optim.SGD(model.parameters(), lr=0.1)
    for x in batches() if data is None else data:
        optimizer.zero_grad()
        (loss := loss_of(x)).backward()
        optimizer.step()
        yield loss


def idle_update_first():
    model = nn.Linear(4, 1)
    (optimizer := torch.optim.SGD(model.parameters())).step()
    return trained(model, lambda x: model(x).square().mean(), optimizer=optimizer)


def forward_by_name():
    model = Language()
    return trained(model, lambda _: model.forward(next_words()).square().mean())


def compiled_teacher():
    model = torch.compile(nn.Sequential(nn.Linear(4, 4), nn.Linear(4, 1)), backend="eager", fullgraph=True)
    teacher = torch.no_grad()(copy.deepcopy(model).__call__)
    return trained(model, lambda x: (teacher(x) + 1 - model(x)).square().mean())


def surviving_a_failure():
    model = nn.Linear(4, 1)
    optimizer = torch.optim.SGD(model.parameters())
    with contextlib.suppress(ZeroDivisionError):
        optimizer.step(lambda: 1 / 0)
    return trained(model, lambda x: model(x).square().mean(), optimizer=optimizer)


def probe():
    """Every step calls its frozen backbone, and so does the evaluation that follows each fourth."""
    backbone, head = torch.no_grad()(nn.Linear(4, 4).__call__), nn.Linear(4, 1)
    for number, loss in enumerate(trained(head, lambda x: head(backbone(x)).square().mean()), 1):
        for x in itertools.islice(batches(), 0 if number % 4 else 3):
            backbone(x)
        yield loss


class SlowToStart(torch.utils.data.IterableDataset):
    def __iter__(self):
        time.sleep(0.3)
        return iter(torch.randn(3 * ROWS, 4))


def epochs():
    model = nn.Linear(4, 1)
    optimizer = torch.optim.SGD(model.parameters())
    while True:
        yield from trained(model, lambda x: model(x).square().mean(), iter(DataLoader(SlowToStart(), ROWS)), optimizer)
        with torch.no_grad():
            model(torch.ones(4))


def in_backward():
    model = nn.Sequential(nn.Linear(4, 4), nn.Linear(4, 1))
    optimizers = {weight: torch.optim.SGD([weight], lr=0.1) for weight in model.parameters()}
    for weight in model.parameters():
        weight.register_post_accumulate_grad_hook(lambda own: optimizers[own].step() or optimizers[own].zero_grad())
    for x in batches():
        (loss := model(x).square().mean()).backward()
        yield loss


def no_module():
    weight = torch.ones(4, requires_grad=True)
    optimizer = torch.optim.SGD([weight], lr=0.1)
    for x in batches():
        optimizer.zero_grad()
        (loss := (x @ weight).square().mean()).backward()
        optimizer.step()
        yield loss


if __name__ == "__main__":
    for loss in globals()[sys.argv[1]]():
        print("loss", None if loss is None else float(loss.detach()))
