"""What a trial can run. Each file is one kind of program, and is found by being here."""

import importlib
import pkgutil


def import_programs() -> None:
    """They import torch."""
    for module in pkgutil.iter_modules(__path__):
        importlib.import_module(f"{__name__}.{module.name}")
