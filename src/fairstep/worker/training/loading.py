"""Seeds every generator, and calls a workload's function."""

import contextlib
import importlib.util
import random
import sys
from collections.abc import Callable
from importlib.machinery import SourceFileLoader
from pathlib import Path
from typing import Any

import numpy as np
import torch

from fairstep.protocol import Prepare, Start
from fairstep.worker.process import seeds
from fairstep.worker.process.opened_files import look_at_held_files
from fairstep.worker.training.defaults import defaults_of
from fairstep.worker.training.portable import PortableRandomness


def load(request: Start) -> tuple[object, dict[str, object]]:
    """What the function returns, and its defaults."""
    for module in (random, np.random, torch):
        seeds.offset_for(request.seed, module)
    with PortableRandomness() if request.portable else contextlib.nullcontext():
        function = find_function(request)
        built = call_seeded(function, request)
    look_at_held_files()
    return built, defaults_of(function)


def find_function(request: Start | Prepare) -> Callable[..., object]:
    assert request.file
    _seed(request.seed)  # A module may make data or a model as it is imported.
    function: Callable[..., object] = getattr(_import(Path(request.file)), request.function)
    return function


def call_seeded(function: Callable[..., object], request: Start | Prepare) -> object:
    """A `prepare` is seeded too, so that data which it generates is the same on every host."""
    _seed(request.seed)
    return function(**{name: Path(value) if name in request.paths else value for name, value in request.params.items()})


def no_workload(request: Start, built: object) -> TypeError:
    return TypeError(f"{request.function}() must return a fairstep.Workload, not {type(built).__name__}")


def _seed(seed: int) -> None:
    with seeds.as_given():
        random.seed(seed)
        np.random.seed(seed)
        torch.manual_seed(seed)
    # Where `np.random.default_rng()` gets its entropy when it is given no seed.
    vars(np.random.bit_generator)["randbits"] = random.Random(seed).getrandbits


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
