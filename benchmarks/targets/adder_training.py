"""Trains the adder from one seed with the C++ trainer, on one thread, and evaluates it in PyTorch. It needs torch.

Usage: python -m benchmarks.targets.adder_training OUT SEED
"""

import json
import os
import socket
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch.nn.utils import parameters_to_vector, vector_to_parameters

from fairstep.worker import toolchain
from fairstep.workloads import adder

EVERY, LAST_STEP = 3_000, 500_000
GOES_ON_FROM = 0.01
"""A seed that has never got this share of sums right by the end of the cosine is given up there."""
FRESH_SUMS, FRESH_SEED = 100_000, 20_260_311
"""For the weights that did best on the workload's own held-out sums, which have thereby been used."""


@contextmanager
def trainer(program: Path, home: Path) -> Iterator[Callable[..., Any]]:
    ours, theirs = socket.socketpair()
    variables = {"HOME": str(home), "FAIRSTEP_CHANNEL": str(theirs.fileno()), "OMP_NUM_THREADS": "1"}
    with subprocess.Popen([program], env=os.environ | variables, pass_fds=[theirs.fileno()]), ours:
        theirs.close()
        with ours.makefile("rw") as channel:

            def ask(**request: Any) -> Any:
                print(json.dumps(request), file=channel, flush=True)
                return json.loads(channel.readline())

            yield ask


def on_fresh_sums(model: torch.nn.Module) -> float:
    """By greedy decoding, token after token, against Python's own addition."""
    a, b = torch.randint(10**adder.DIGITS, (2, FRESH_SUMS), generator=torch.Generator().manual_seed(FRESH_SEED))
    tokens = adder.encode(a, b)[:, :-1]
    first = adder.CONTEXT - adder.ANSWER + 1
    tokens[:, first:] = adder.PAD
    with torch.no_grad():
        for place in range(adder.ANSWER - 1):
            tokens[:, first + place] = model(tokens)[:, place].argmax(-1)
    answers = ("".join(map(str, row[::-1])) for row in tokens[:, first:].tolist())
    return sum(said == f"{x + y:011d}" for said, x, y in zip(answers, a.tolist(), b.tolist(), strict=True)) / FRESH_SUMS


def train(program: Path, seed: int, home: Path) -> dict[str, Any]:
    torch.manual_seed(seed)
    model, weights = adder.build().model, home / "weights.f32"
    best = parameters_to_vector(model.parameters()).detach()
    best.numpy().tofile(weights)
    readings, step, best_share, step_ns = [], 0, 0.0, []
    with trainer(program, home) as ask:
        ask(op="start", seed=seed)
        while step < (LAST_STEP if best_share >= GOES_ON_FROM else adder.COSINE_END):
            ran = ask(op="run", steps=min(EVERY, LAST_STEP - step))
            step += len(ran["step_ns"])
            step_ns.append(np.median(ran["step_ns"]))
            ask(op="save")
            vector_to_parameters(now := torch.from_numpy(np.fromfile(weights, np.float32)), model.parameters())
            share = adder.exact_match(model)["exact_match"]
            readings.append([step, round(share, 4), ran["loss"][-1]])
            if share > best_share:
                best, best_share = now, share
    vector_to_parameters(best, model.parameters())
    confirmed = on_fresh_sums(model) if best_share >= GOES_ON_FROM else None
    return {"readings": readings, "step_s": np.median(step_ns) / 1e9, "confirmed": confirmed, "weights": best.tolist()}


def main(out: str, seed: str) -> None:
    torch.set_num_threads(1)
    with tempfile.TemporaryDirectory() as home:
        if not (program := Path(out, "trainer")).exists():
            toolchain.build_program(Path(adder.__file__).with_suffix(".cpp"), built := Path(f"{program}-{seed}"))
            built.replace(program)
        print(json.dumps(train(program, int(seed), Path(home))))


if __name__ == "__main__":
    main(*sys.argv[1:])
