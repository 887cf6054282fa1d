"""Every Python that a script's command starts loads this first. It waits for the imports that matter, and acts on them.

It is loaded by itself, perhaps by a Python that trains nothing, so it uses only the standard library of Python 3.8.
"""

# Importing pathlib would lengthen every start.
# ruff: noqa: PTH118, PTH120, PTH123
from __future__ import annotations

import contextlib
import errno
import functools
import importlib.util
import json
import os
import random
import sys
from collections.abc import Callable, Sequence
from types import ModuleType, TracebackType
from typing import Any

_PACKAGE = os.path.normpath(os.path.join(os.path.dirname(__file__), "..", "..", ".."))
_OLDEST_PYTHON = (3, 10)


class Imports:
    """A finder that finds nothing new. It calls a function once a module has been executed."""

    def __init__(self) -> None:
        self._waiting: dict[str, Callable[[Any], None]] = {}

    def after(self, name: str, act: Callable[[Any], None]) -> None:
        if name in sys.modules:
            act(sys.modules[name])
        else:
            self._waiting[name] = act

    def find_spec(self, name: str, path: Sequence[str] | None = None, target: ModuleType | None = None) -> Any:
        if name not in self._waiting:
            return None
        finders = [one for one in sys.meta_path if one is not self and hasattr(one, "find_spec")]
        spec: Any = next(filter(None, (finder.find_spec(name, path, target) for finder in finders)), None)
        if spec is None or not hasattr(spec.loader, "path"):  # Other loaders serve many modules at once.
            return spec
        execute = spec.loader.exec_module

        def execute_and_act(module: ModuleType) -> None:
            execute(module)
            if name in self._waiting:
                self._waiting.pop(name)(module)

        spec.loader.exec_module = execute_and_act
        return spec


def arrive(orders: dict[str, Any]) -> None:
    with contextlib.suppress(OSError):
        os.close(os.open(os.path.join(orders["home"], f"arrived-{os.getpid()}"), os.O_CREAT))
    imports = Imports()
    sys.meta_path.insert(0, imports)
    # Ranks that drew alike would all train on the same rows.
    rank = os.environ.get("RANK") or os.environ.get("LOCAL_RANK", "")
    seed = orders["seed"] + (int(rank) if rank.isdecimal() else 0)
    random.seed(seed)
    _offset_own_seeds(orders, random)
    imports.after("numpy.random", functools.partial(_seed_numpy, orders, seed))
    imports.after("torch", functools.partial(_hook_into_torch, orders, seed, imports))
    imports.after("wandb", _silence_wandb)
    imports.after("mlflow", _silence_mlflow)
    if orders["copy"]:
        imports.after("socket", _keep_to_this_machine)
    if orders["step"] and sys.version_info >= _OLDEST_PYTHON:
        _own_module("script.inside.marking").mark_calls(*orders["step"])
    sys.excepthook = functools.partial(_note_failure, orders["home"], sys.excepthook)


def _offset_own_seeds(orders: dict[str, Any], module: Any) -> None:
    if orders["seed"] and sys.version_info >= _OLDEST_PYTHON:
        _own_module("process.seeds").offset_for(orders["seed"], module)


def _seed_numpy(orders: dict[str, Any], seed: int, numpy_random: Any) -> None:
    numpy_random.seed(seed)
    _offset_own_seeds(orders, numpy_random)
    # It is where `default_rng()` gets a seed, if it is given none.
    numpy_random.bit_generator.randbits = random.Random(seed).getrandbits


def _hook_into_torch(orders: dict[str, Any], seed: int, imports: Imports, torch: Any) -> None:
    if sys.version_info < _OLDEST_PYTHON:
        raise RuntimeError(f"Fairstep needs Python 3.10 or later, and this script has {sys.version.split()[0]}")
    torch.manual_seed(seed)
    _offset_own_seeds(orders, torch)
    _own_module("script.inside.rank").take_part(orders, imports.after)


def _own_module(name: str) -> Any:
    """From the Fairstep that measures, whether or not this Python has one."""
    if "fairstep" not in sys.modules:
        spec = importlib.util.spec_from_file_location("fairstep", os.path.join(_PACKAGE, "__init__.py"))
        assert spec
        assert spec.loader
        sys.modules["fairstep"] = importlib.util.module_from_spec(spec)
        spec.loader.exec_module(sys.modules["fairstep"])
    return importlib.import_module(f"fairstep.worker.{name}")


def _silence_wandb(wandb: Any) -> None:
    """What a script passes would count for more than WANDB_MODE."""
    init = wandb.init
    wandb.init = functools.wraps(init)(lambda *arguments, **named: init(*arguments, **{**named, "mode": "disabled"}))
    wandb.login = lambda *_, **__: True


def _silence_mlflow(mlflow: Any) -> None:
    """A script that names its server gets the trial's own folder."""
    own, set_uri = os.environ.get("MLFLOW_TRACKING_URI"), mlflow.set_tracking_uri
    mlflow.set_tracking_uri = lambda *_, **__: set_uri(own)
    client = mlflow.MlflowClient
    initialise = client.__init__
    client.__init__ = lambda self, *_, **__: initialise(self, own)


def _keep_to_this_machine(socket: Any) -> None:
    """Where the script could not be given a network of its own."""

    def guarded(connect: Callable[[Any, Any], Any]) -> Callable[[Any, Any], Any]:
        def connect_if_local(self: Any, address: Any) -> Any:
            is_internet = self.family in (socket.AF_INET, socket.AF_INET6)
            if is_internet and not str(address[0]).startswith(("127.", "::1", "localhost")):
                raise OSError(errno.ENETUNREACH, os.strerror(errno.ENETUNREACH))
            return connect(self, address)

        return connect_if_local

    for name in ("connect", "connect_ex"):
        setattr(socket.socket, name, guarded(getattr(socket.socket, name)))


def _note_failure(
    home: str, show: Callable[..., object], kind: type[BaseException], error: BaseException, where: TracebackType | None
) -> None:
    """The first one only, since a launcher raises its own when a rank has failed."""
    with contextlib.suppress(OSError), open(os.path.join(home, "failure"), "x") as note:
        json.dump({"pid": os.getpid(), "error": f"{kind.__name__}: {error}"}, note)
    show(kind, error, where)
