"""The C++ adder against PyTorch, through the worker protocol."""

import itertools
import json
import os
import platform
import socket
import subprocess
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import pytest
import torch
from torch.nn.utils import parameters_to_vector, vector_to_parameters
from trained import started

from fairstep.worker import toolchain
from fairstep.workloads import adder

SOURCE = Path(adder.__file__).with_suffix(".cpp")


@pytest.fixture(scope="module")
def programs(tmp_path_factory):
    """For this processor, and with 16 lanes as for AVX-512, which the compiler then emulates."""
    own, wide = (tmp_path_factory.mktemp("native") / name for name in ("own", "wide"))
    portable = ["-march=x86-64"] if platform.machine() == "x86_64" else []
    command = [toolchain.find_compiler(), *toolchain.FLAGS, *portable, "-O1", "-w", "-DFAIRSTEP_LANES=16", SOURCE]
    with ThreadPoolExecutor() as pool:
        other = pool.submit(subprocess.run, [*command, f"-I{Path(toolchain.__file__).parent}", "-o", wide], check=True)
        toolchain.build_program(SOURCE, own)
        other.result()
    return {"own": own, "wide": wide}


@contextmanager
def trainer(program, model, threads=2):
    parameters_to_vector(model.parameters()).detach().numpy().tofile(program.parent / "weights.f32")
    ours, theirs = socket.socketpair()
    variables = {"HOME": str(program.parent), "FAIRSTEP_CHANNEL": str(theirs.fileno()), "OMP_NUM_THREADS": str(threads)}
    with (
        subprocess.Popen([program], env=os.environ | variables, pass_fds=[theirs.fileno()]),
        ours,
        ours.makefile("rw") as channel,
    ):
        theirs.close()

        def ask(**request):
            channel.write(json.dumps(request) + "\n")
            channel.flush()
            return json.loads(channel.readline())

        yield ask


def built(seed=0, spread=None, **params):
    """With a `spread`, weights as far from their start as training takes them, where softmaxes are sharp."""
    torch.manual_seed(seed)
    workload = adder.build(**params)
    if spread:
        vector_to_parameters(spread * torch.randn(311), workload.model.parameters())
    return workload


@pytest.mark.parametrize("lanes", ["own", "wide"])
@pytest.mark.parametrize(
    ("seed", "spread", "batch", "threads"), [(0, None, 512, 2), (1, 0.5, 512, 1), (2, 1.0, 37, 3), (3, 1.0, 1, 2)]
)
def test_every_parameters_gradient_matches_autograd(programs, lanes, seed, spread, batch, threads):
    workload = built(seed, spread, batch=batch)
    with trainer(programs[lanes], workload.model, threads) as ask:
        assert ask(op="start", seed=seed, params={"batch": batch})["parameters"] == 311
        steps, ours = ask(op="run", steps=1), torch.tensor(ask(op="gradient")["gradient"], dtype=torch.float64)
    loss = workload.loss(workload.model.double(), next(workload.batches))
    loss.backward()
    assert steps["loss"][0] == pytest.approx(loss.item(), rel=1e-5)
    assert steps["items"] == [batch]
    assert steps["threads"] == threads
    named = dict(workload.model.named_parameters())
    for (name, parameter), own in zip(named.items(), ours.split([p.numel() for p in named.values()]), strict=True):
        assert (own - parameter.grad.flatten()).norm() < 1e-4 * parameter.grad.norm(), name


def test_clipping_adamw_and_the_ramp_give_pytorchs_weights(programs):
    workload = built(spread=0.7, batch=64)
    before = parameters_to_vector(workload.model.parameters()).detach().numpy()
    with trainer(programs["own"], workload.model) as ask:
        ask(op="start", seed=0, params={"batch": 64})
        losses = ask(op="run", steps=70)["loss"] + ask(op="run", steps=80, split=True)["loss"]
        ours = np.fromfile(programs["own"].parent / ask(op="save")["file"], np.float32)
    assert losses == pytest.approx(started(workload).run(150).loss, rel=1e-4)
    theirs = parameters_to_vector(workload.model.parameters()).detach().numpy()
    assert np.linalg.norm(ours - theirs) < 1e-3 * np.linalg.norm(theirs - before)


@pytest.mark.parametrize("step", [1_999, 2_000, 7_000])
def test_longer_operands_come_at_the_same_steps_and_are_the_same_numbers(programs, step):
    workload = built(batch=16)
    with trainer(programs["own"], workload.model, 1) as ask:
        ask(op="start", seed=0, params={"batch": 16})
        ask(op="run", steps=step)
        weights = np.fromfile(programs["own"].parent / ask(op="save")["file"], np.float32)
        loss = ask(op="run", steps=1)["loss"][0]
    vector_to_parameters(torch.from_numpy(weights), workload.model.parameters())
    batch = next(itertools.islice(workload.batches, step, None))
    assert loss == pytest.approx(workload.loss(workload.model, batch).item(), rel=1e-5)


def test_the_whole_schedule_is_pytorchs(programs):
    steps = [0, 1_349, 1_350, 80_000, 161_999, 162_000, 261_999, 262_000, 311_999, 312_000, 399_999, 400_000]
    with trainer(programs["own"], built().model) as ask:
        rates = [ask(op="rate", step=step)["rate"] for step in steps]
    assert rates == pytest.approx([adder.learning_rate(step) for step in steps], rel=1e-8)


def test_what_it_cannot_do_is_said(programs):
    with trainer(programs["own"], torch.nn.Linear(2, 2)) as ask:
        assert "first request" in ask(op="run", steps=1)["error"]
        assert (
            "vectorised" in ask(op="start", file='a "b" }\\', paths=[[], {}], params={"sampler": "scalar"})["skipped"]
        )
        assert "other parameters" in ask(op="start", params={})["error"]
