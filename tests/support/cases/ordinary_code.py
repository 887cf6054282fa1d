"""Ordinary training code from public threads, each kind re-created as a small workload. reported.py has their arms."""

import copy
import itertools
import os
import queue
import random
import sys
import threading
import time

import numpy as np
import torch
from torch import nn
from torch.nn import functional as F
from torch.utils.data import DataLoader, TensorDataset

from fairstep import Workload


def network(inputs=128, width=256, outputs=10):
    return nn.Sequential(
        nn.Linear(inputs, width), nn.SiLU(), nn.Linear(width, width), nn.SiLU(), nn.Linear(width, outputs)
    )


def examples(rows=64):
    return list(zip(torch.randn(60, rows, 128), torch.randint(10, (60, rows)), strict=True))


def cross_entropy(model, batch):
    return F.cross_entropy(model(batch[0]), batch[1])


def adamw(model):
    return torch.optim.AdamW(model.parameters(), 3e-4)


def sharpness_aware():
    """SAM climbs to nearby weights, takes a second gradient there, and returns before the update. davda54/sam 8."""

    def step(model, optimizer, batch):
        weights = list(model.parameters())
        value = cross_entropy(model, batch)
        value.backward()
        with torch.no_grad():
            scale = 0.05 / (nn.utils.get_total_norm([weight.grad for weight in weights]) + 1e-12)
            homes = [weight.clone() for weight in weights]
            for weight in weights:
                weight.add_(scale * weight.grad)
        optimizer.zero_grad()
        cross_entropy(model, batch).backward()
        for weight, home in zip(weights, homes, strict=True):
            weight.data = home
        optimizer.step()
        optimizer.zero_grad()
        return value

    return Workload(network(), examples(), cross_entropy, adamw, items=64, step=step)


def optimizer_in_backward():
    """Each weight has its own optimizer, which a hook steps once its gradient is ready. pytorch/tutorials 2568."""

    def optimizers(model):
        own = {weight: torch.optim.Adam([weight], 3e-4) for weight in model.parameters()}

        def update(weight):
            own[weight].step()
            own[weight].zero_grad()

        for weight in own:
            weight.register_post_accumulate_grad_hook(update)
        return list(own.values())

    def step(model, _, batch):
        value = cross_entropy(model, batch)
        value.backward()
        return value

    return Workload(network(), examples(), cross_entropy, optimizers, items=64, step=step)


class Reader(nn.Module):
    def __init__(self):
        super().__init__()
        self.embed, self.lstm, self.head = nn.Embedding(80, 32), nn.LSTM(32, 48), nn.Linear(48, 80)
        self.hidden = None

    def forward(self, ids):
        if self.hidden is not None:
            self.hidden = tuple(part.detach() for part in self.hidden)
        outputs, self.hidden = self.lstm(self.embed(ids), self.hidden)
        return self.head(outputs)


def carried_hidden_state():
    """An LSTM carries its state from batch to batch. Time comes first, and the text ends short. flairNLP/flair 1062."""
    text = torch.randint(80, (606, 16))
    data = [(text[:-1][start : start + 12], text[1:][start : start + 12]) for start in range(0, 605, 12)]

    def loss(model, batch):
        return F.cross_entropy(model(batch[0]).flatten(0, 1), batch[1].flatten())

    return Workload(Reader(), data, loss, adamw, items=12 * 16, unit="tokens", clip_norm=0.25)


def weight_norm():
    """The older `weight_norm` keeps a computed weight on its layer, which cannot be copied. pytorch/pytorch 28594."""
    model = network()
    for layer in model[::2]:
        nn.utils.weight_norm(layer)
    return Workload(model, examples(), cross_entropy, adamw, items=64)


class Contrast(nn.Module):
    def __init__(self):
        super().__init__()
        self.query = network(outputs=32)
        self.key = copy.deepcopy(self.query).requires_grad_(False)
        self.register_buffer("negatives", F.normalize(torch.randn(512, 32)))
        self.register_buffer("oldest", torch.tensor(0))

    def forward(self, first, second):
        queries = F.normalize(self.query(first))
        with torch.no_grad():
            for follower, leader in zip(self.key.parameters(), self.query.parameters(), strict=True):
                follower.lerp_(leader, 0.001)
            keys = F.normalize(self.key(second))
        logits = torch.cat([(queries * keys).sum(1, keepdim=True), queries @ self.negatives.clone().T], 1)
        start = int(self.oldest)
        self.negatives[start : start + len(keys)] = keys
        self.oldest.fill_((start + len(keys)) % len(self.negatives))
        return logits / 0.2


def momentum_encoder():
    """MoCo's forward pass moves an encoder that has no gradients, and fills a queue. facebookresearch/moco 129."""
    views = [(x + 0.3 * torch.randn_like(x), x + 0.3 * torch.randn_like(x)) for x, _ in examples()]

    def loss(model, batch):
        return -model(*batch).log_softmax(1)[:, 0].mean()

    return Workload(Contrast(), views, loss, adamw, items=64)


def one_sparse_graph():
    """Every step sees the same whole graph, as a sparse matrix, and few nodes have labels. tkipf/pygcn 1."""
    nodes = 800
    edges = torch.cat([torch.randint(nodes, (2, 4 * nodes)), torch.arange(nodes).expand(2, -1)], 1)
    shares = 1 / edges[0].bincount()[edges[0]]
    adjacency = torch.sparse_coo_tensor(edges, shares, (nodes, nodes), check_invariants=True).coalesce()
    graph = (torch.randn(nodes, 128), adjacency, torch.randint(7, (nodes,)), torch.arange(140))

    def loss(model, batch):
        features, adjacency, labels, known = batch
        hidden = F.dropout(torch.sparse.mm(adjacency, model[0](features)).relu(), 0.5, model.training)
        return F.cross_entropy(torch.sparse.mm(adjacency, model[1](hidden))[known], labels[known])

    return Workload(nn.ModuleList([nn.Linear(128, 32), nn.Linear(32, 7)]), [graph], loss, adamw, unit="graphs")


def per_example_gradients():
    """Private training gets its gradients from `torch.func`, and never calls `backward`. meta-pytorch/opacus 492."""

    def step(model, optimizer, batch):
        def one_loss(weights, x, y):
            return F.cross_entropy(torch.func.functional_call(model, weights, x[None]), y[None])

        weights = {name: weight.detach() for name, weight in model.named_parameters()}
        gradients, values = torch.func.vmap(torch.func.grad_and_value(one_loss), (None, 0, 0))(weights, *batch)
        norms = torch.stack([gradient.flatten(1).norm(dim=1) for gradient in gradients.values()]).norm(dim=0)
        shrink = 1 / norms.clamp(min=1)
        for name, weight in model.named_parameters():
            weight.grad = (torch.tensordot(shrink, gradients[name], 1) + torch.randn_like(weight)) / len(values)
        optimizer.step()
        return values.mean()

    return Workload(network(width=48), examples(32), cross_entropy, adamw, items=32, step=step)


def replay_buffer():
    """DQN acts with the model to fill a buffer, and copies it to a target now and then. vwxyzjn/cleanrl 323.

    Its batches therefore depend on its weights. One update follows four moves.
    """
    online = network(4, 128, 2)
    model = nn.ModuleDict({"online": online, "target": copy.deepcopy(online)})
    updates = itertools.count(1)

    def play():
        memory = np.zeros((2000, 10), "float32")
        state = np.zeros(4, "float32")
        for move in itertools.count():
            if move < 200 or random.random() < 0.2:
                action = random.randrange(2)
            else:
                with torch.no_grad():
                    action = int(online(torch.from_numpy(state)).argmax())
            after = (0.9 * state + 0.1 * (2 * action - 1) + np.random.normal(0, 0.1, 4)).astype("float32")
            memory[move % 2000] = [*state, *after, action, -np.abs(after).mean()]
            state = after
            if move >= 200 and move % 4 == 0:
                yield torch.from_numpy(memory[np.random.randint(min(move, 2000), size=128)])

    def loss(model, batch):
        states, afters, actions, rewards = batch.split([4, 4, 1, 1], 1)
        with torch.no_grad():
            wanted = rewards + 0.9 * model["target"](afters).amax(1, keepdim=True)
        return F.smooth_l1_loss(model["online"](states).gather(1, actions.long()), wanted)

    def step(model, optimizer, batch):
        value = loss(model, batch)
        optimizer.zero_grad()
        value.backward()
        optimizer.step()
        if next(updates) % 50 == 0:
            model["target"].load_state_dict(model["online"].state_dict())
        return value

    return Workload(model, play(), loss, lambda m: adamw(m["online"]), items=128, unit="transitions", step=step)


def growing_parameters():
    """Gaussian splatting adds points as it trains, replacing its parameters in the optimizer. muskie82/MonoGS 69."""
    model = nn.ParameterDict({"centres": torch.rand(160, 2), "colours": torch.zeros(160, 3)})
    data = [(pixels, (6 * pixels[:, [0, 1, 0]]).sin()) for pixels in torch.rand(60, 384, 2)]
    steps = itertools.count(1)

    def loss(model, batch):
        distances = (batch[0][:, None] - model["centres"]).square().sum(2)
        return F.l1_loss((-20 * distances).softmax(1) @ model["colours"], batch[1])

    def optimizer(model):
        return torch.optim.Adam([{"params": [weight], "name": name} for name, weight in model.items()], 3e-3)

    def densify(model, optimizer):
        cloned = model["centres"].grad.norm(dim=1).topk(8).indices
        for group in optimizer.param_groups:
            (old,) = group["params"]
            state = optimizer.state.pop(old)
            for moment in ("exp_avg", "exp_avg_sq"):
                state[moment] = F.pad(state[moment], (0, 0, 0, len(cloned)))
            new = nn.Parameter(torch.cat([old, old[cloned]]).detach())
            model[group["name"]] = group["params"][0] = new
            optimizer.state[new] = state

    def step(model, optimizer, batch):
        value = loss(model, batch)
        value.backward()
        optimizer.step()
        if next(steps) in (50, 100, 150, 200):
            densify(model, optimizer)
        optimizer.zero_grad()
        return value

    return Workload(model, data, loss, optimizer, items=384, unit="pixels", step=step)


def adversarial_examples():
    """Each step first perturbs its batch in eval mode, by gradients of the inputs. locuslab/fast_adversarial 14."""
    model = nn.Sequential(nn.Linear(128, 128), nn.BatchNorm1d(128), nn.Dropout(0.1), network(width=128))

    def loss(model, batch):
        inputs, labels = batch
        shift = torch.empty_like(inputs).uniform_(-0.03, 0.03)
        model.eval()
        for _ in range(3):
            shift.requires_grad_()
            (slope,) = torch.autograd.grad(F.cross_entropy(model(inputs + shift), labels), shift)
            shift = (shift.detach() + 0.01 * slope.sign()).clamp(-0.03, 0.03)
        model.train()
        return F.cross_entropy(model(inputs + shift), labels)

    return Workload(model, examples(), loss, adamw, items=64)


class Lookahead:
    def __init__(self, inner):
        self.inner, self.param_groups, self.state = inner, inner.param_groups, inner.state
        self.slow = {weight: weight.detach().clone() for group in self.param_groups for weight in group["params"]}
        self.steps = 0

    def zero_grad(self, set_to_none=True):
        self.inner.zero_grad(set_to_none)

    def step(self):
        self.inner.step()
        self.steps += 1
        if self.steps % 5 == 0:
            for weight, slow in self.slow.items():
                weight.data.copy_(slow.lerp_(weight.data, 0.5))


def wrapped_optimizer():
    """Lookahead wraps an optimizer, and is no subclass of `Optimizer` itself. kozistr/pytorch_optimizer 200."""
    return Workload(network(), examples(), cross_entropy, lambda model: Lookahead(adamw(model)), items=64)


def ragged_detection():
    """A batch is tuples of images and of targets, of differing sizes, and some have no box. pytorch/pytorch 1512."""
    scenes = []
    for number in range(200):
        image = torch.rand(3, random.randint(16, 32), random.randint(16, 32))
        scenes.append((image, {"boxes": torch.rand(random.randrange(4), 4), "id": number}))
    loader = DataLoader(scenes, 4, shuffle=True, collate_fn=lambda batch: tuple(zip(*batch, strict=True)))
    model = nn.Sequential(nn.Conv2d(3, 16, 3, 2), nn.ReLU(), nn.Conv2d(16, 5, 3, 2))

    def loss(model, batch):
        total = 0
        for image, target in zip(*batch, strict=True):
            cells = model(image).flatten(1).T
            found = torch.zeros_like(cells[:, 4])
            if len(target["boxes"]):
                nearest = torch.cdist(target["boxes"], cells[:, :4].detach()).argmin(1)
                found[nearest] = 1
                total = total + F.l1_loss(cells[nearest, :4], target["boxes"])
            total = total + F.binary_cross_entropy_with_logits(cells[:, 4], found)
        return total / len(batch[0])

    return Workload(model, loader, loss, adamw, items=lambda batch: len(batch[0]), unit="images")


def shifted_sampler():
    """With SPARE=1 an unused layer is built, so the sampler's order shifts. DeepLearnPhysics/lartpc_mlreco3d 27."""
    dataset = TensorDataset(torch.randn(4000, 128), torch.randint(10, (4000,)))
    model = nn.Sequential(nn.Dropout(0.1), network())
    if os.environ.get("SPARE") == "1":
        nn.Linear(256, 10)
    return Workload(model, DataLoader(dataset, 64, shuffle=True), cross_entropy, adamw, items=64)


def progress_line():
    """With EVERY_STEP=1 the progress line is redrawn at each step, not each 0.1 s. bayesflow-org/bayesflow 108."""
    interval_s = 0 if os.environ.get("EVERY_STEP") == "1" else 0.1
    losses = []
    drawn_s = time.monotonic()

    def loss(model, batch):
        nonlocal drawn_s
        value = cross_entropy(model, batch)
        losses.append(value.item())
        if time.monotonic() - drawn_s >= interval_s:
            print(f"\rstep {len(losses)}, loss {np.mean(losses[-100:]):.3f}", end="", file=sys.stderr, flush=True)
            drawn_s = time.monotonic()
        return value

    return Workload(network(), examples(), loss, adamw, items=64)


def prefetching_thread(prefetch: int = 0):
    """With `prefetch`, a thread builds the very same batches ahead of their use. karpathy/nanochat 832."""
    text = torch.randint(100, (20_000,))
    generator = torch.Generator().manual_seed(0)

    def build():
        while True:
            starts = torch.randint(len(text) - 25, (16,), generator=generator).tolist()
            rows = torch.stack([text[start : start + 25] for start in starts])
            yield rows[:, :-1].flatten(), rows[:, 1:].flatten()

    def prefetched():
        ready = queue.Queue(prefetch)

        def fill():
            for batch in build():
                ready.put(batch)

        threading.Thread(target=fill, daemon=True).start()
        while True:
            yield ready.get()

    model = nn.Sequential(nn.Embedding(100, 32), network(32, 96, 100))
    return Workload(model, prefetched() if prefetch else build(), cross_entropy, adamw, items=16 * 24, unit="tokens")
