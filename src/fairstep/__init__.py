"""Repeatable, audited comparisons of training speed."""

import importlib
from typing import TYPE_CHECKING

from fairstep.workload import Kernel, Workload

if TYPE_CHECKING:
    from fairstep.errors import FairstepError as FairstepError
    from fairstep.errors import InputError as InputError
    from fairstep.notebook.api import Report as Report
    from fairstep.notebook.api import load as load
    from fairstep.notebook.api import run as run

__all__ = ["Kernel", "Workload"]
__version__ = "0.1.0"


def __getattr__(name: str) -> object:
    """A workload imports this package inside an image, which has none of what the rest needs."""
    if name in ("FairstepError", "InputError"):
        return getattr(importlib.import_module("fairstep.errors"), name)
    if name in ("Report", "load", "run"):
        return getattr(importlib.import_module("fairstep.notebook.api"), name)
    raise AttributeError(f"module 'fairstep' has no attribute '{name}'")
