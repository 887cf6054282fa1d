"""Any Python that a trial starts imports this first, and is then watched as the trial is. A script's is hooked too."""

# Importing pathlib would lengthen every start.
# ruff: noqa: PTH118, PTH120
import importlib.machinery
import importlib.util
import json
import os
import sys
from typing import Any

folder = os.path.dirname(__file__)
sys.path[:] = [entry for entry in sys.path if entry != folder]


def load(name: str, *place: str) -> Any:
    """By itself, without the package that it is in."""
    spec = importlib.machinery.PathFinder.find_spec(name, [os.path.normpath(os.path.join(folder, *place))])
    assert spec
    assert spec.loader
    spec.loader.exec_module(module := importlib.util.module_from_spec(spec))
    return module


load("opened_files", "..").join_watch()
if "FAIRSTEP_SCRIPT" in os.environ:
    load("arrival", "..", "..", "script", "inside").arrive(json.loads(os.environ["FAIRSTEP_SCRIPT"]))

# The environment or the user may have one too, which this one has hidden.
hidden = importlib.machinery.PathFinder.find_spec(__name__)
if hidden and hidden.loader:
    sys.modules[__name__] = importlib.util.module_from_spec(hidden)
    hidden.loader.exec_module(sys.modules[__name__])
