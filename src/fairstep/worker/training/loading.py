"""Seeds every generator, and calls a workload's function."""

import contextlib
import importlib.util
import random
import sys
from importlib.machinery import SourceFileLoader
from pathlib import Path
from typing import Any

import numpy as np
import torch

from fairstep.worker.process.opened_files import look_at_held_files
from fairstep.worker.training.portable import PortableRandomness
from fairstep.workload import Kernel, Workload


def load(
    file: str, function: str, params: dict[str, Any], paths: list[str], seed: int, portable: bool
) -> Workload | Kernel:
    with PortableRandomness() if portable else contextlib.nullcontext():
        _seed(seed)  # A module may make data or a model as it is imported.
        build = getattr(_import(Path(file)), function)
        _seed(seed)
        built = build(**_arguments(params, paths))
    look_at_held_files()
    if not isinstance(built, Workload | Kernel):
        raise TypeError(f"{function}() must return a fairstep.Workload, not {type(built).__name__}")
    return built


def prepare(file: str, function: str, params: dict[str, Any], paths: list[str], seed: int) -> None:
    """Seeded too, so that data which it generates is the same on every host."""
    _seed(seed)
    call = getattr(_import(Path(file)), function)
    _seed(seed)
    call(**_arguments(params, paths))


def _arguments(params: dict[str, Any], paths: list[str]) -> dict[str, Any]:
    return {name: Path(value) if name in paths else value for name, value in params.items()}


def _seed(seed: int) -> None:
    random.seed(seed)
    np.random.seed(seed)
    # Where `np.random.default_rng()` gets its entropy when it is given no seed.
    vars(np.random.bit_generator)["randbits"] = random.Random(seed).getrandbits
    torch.manual_seed(seed)


def _import(file: Path) -> Any:
    """Import a workload as Python would run it: with its folder first on the path."""
    sys.path.insert(0, str(file.parent))
    name = file.stem if file.stem not in sys.modules else "fairstep_workload"
    loader = SourceFileLoader(name, str(file))
    spec = importlib.util.spec_from_file_location(name, file, loader=loader)
    assert spec is not None
    module = sys.modules[name] = importlib.util.module_from_spec(spec)
    loader.exec_module(module)
    return module
