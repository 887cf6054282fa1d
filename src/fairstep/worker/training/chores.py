"""What a training run does between its steps: it evaluates the model, and saves it."""

import copy
import math
import os
import random
import tempfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any

import numpy as np
import torch

from fairstep.worker.process import seeds
from fairstep.worker.training.trainer import Trainer


def write_checkpoint(trainer: Trainer) -> None:
    with tempfile.TemporaryFile() as file:
        torch.save([part.state_dict() for part in (trainer.workload.model, *trainer.optimizers)], file)
        file.flush()
        os.fsync(file.fileno())


def evaluate(trainer: Trainer) -> Any:
    workload = trainer.workload
    assert workload.evaluate
    workload.model.eval()
    try:
        return workload.evaluate(workload.model)
    finally:
        workload.model.train(trainer.setup.task == "train")


def evaluate_aside(trainer: Trainer) -> Any:
    """The training goes on as it would have without it, and every evaluation draws the same random numbers."""
    workload, place = trainer.workload, trainer.place
    assert workload.evaluate
    try:
        with _own_random_numbers(place):
            return evaluate(trainer)
    except (RuntimeError, TypeError):
        if place.type == "cpu":
            raise
    with _own_random_numbers(place):  # It may leave its data on the CPU.
        return workload.evaluate(copy.deepcopy(workload.model).cpu().eval())


@contextmanager
def _own_random_numbers(place: torch.device) -> Iterator[None]:
    of_python, of_numpy = random.getstate(), np.random.get_state()
    kind, devices = ("cuda", []) if place.type == "cpu" else (place.type, [place])
    with seeds.as_given(), torch.random.fork_rng(devices, device_type=kind):
        random.seed(0)
        np.random.seed(0)
        torch.manual_seed(0)
        try:
            yield
        finally:
            random.setstate(of_python)
            np.random.set_state(of_numpy)


def as_metrics(found: Any) -> dict[str, float | None]:
    if not isinstance(found, Mapping):
        raise TypeError(f"Workload.evaluate must return numbers by name, such as {{'loss': 0.1}}, not {found!r:.40}")
    metrics = {str(name): float(value) for name, value in found.items()}
    return {name: value if math.isfinite(value) else None for name, value in metrics.items()}


def load_weights(model: Any, file: str) -> None:
    """From torch's own file, or from a native trainer's flat one."""
    if file.endswith(".pt"):
        model.load_state_dict(torch.load(file, map_location="cpu"))
    else:
        torch.nn.utils.vector_to_parameters(torch.from_numpy(np.fromfile(file, np.float32)), model.parameters())
