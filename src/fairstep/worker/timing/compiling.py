"""torch.compile, watched: when it compiles, and whether a step really ran compiled code."""

import importlib
import os
import sys
import tempfile
import threading
from collections.abc import Callable
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import torch
from torch._dynamo.callback import on_compile_end, on_compile_start
from torch._dynamo.utils import counters

from fairstep.worker.process.affinity import Affinity


class CompileWatch:
    """Of any arm, since a workload may call torch.compile itself."""

    def __init__(self, affinity: Affinity, cache: str | None, on_compile: Callable[[], None]) -> None:
        self.threads: set[threading.Thread] = set()
        """Those that the compiler has started. They are idle during steps."""
        self._affinity = affinity
        self._on_compile = on_compile
        self._compiling = ExitStack()
        self._threads_before: set[threading.Thread] = set()
        if cache:
            os.environ["TORCHINDUCTOR_CACHE_DIR"] = cache
        on_compile_start(self._began)
        on_compile_end(self._ended)

    def _began(self, _: object) -> None:
        self._on_compile()
        self._threads_before = set(threading.enumerate())
        # Or every C++ compiler that it starts would inherit this thread's one core.
        self._compiling.enter_context(self._affinity.unbound())

    def _ended(self, _: object) -> None:
        self._compiling.close()
        self.threads |= set(threading.enumerate()) - self._threads_before


def noting_backend(on_run: Callable[[], None], cache: str | None) -> Callable[..., Any]:
    """Inductor. torch.compile falls back to eager code without a word, so each compiled graph reports its runs."""
    if sys.platform == "darwin":
        os.environ.setdefault("OMP_PREFIX", sys.prefix)
    if cache and any(Path(cache).glob("*")):
        # On a GPU it would start its workers all the same, and they would still be importing torch beside timed steps.
        importlib.import_module("torch._inductor.config").compile_threads = 1  # type: ignore[attr-defined]
    # As this is imported it picks a place for its precompiled headers, in the temporary folder and not in its cache.
    own, tempfile.tempdir = tempfile.tempdir, cache
    importlib.import_module("torch._inductor.codecache")
    tempfile.tempdir = own

    def backend(graph: torch.fx.GraphModule, inputs: list[Any]) -> Callable[..., Any]:
        compiled = torch._dynamo.lookup_backend("inductor")(graph, inputs)

        def noted(*arguments: Any) -> Any:
            on_run()
            return compiled(*arguments)

        return noted

    return backend


def graph_breaks() -> int:
    return sum(counters["graph_break"].values())
