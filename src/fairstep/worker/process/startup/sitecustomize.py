"""Any Python that a trial starts imports this first, and is then watched as the trial is."""

# Importing pathlib would lengthen every start.
# ruff: noqa: PTH120
import importlib.machinery
import importlib.util
import os
import sys

folder = os.path.dirname(__file__)
sys.path[:] = [entry for entry in sys.path if entry != folder]

watching = importlib.machinery.PathFinder.find_spec("opened_files", [os.path.dirname(folder)])
if watching and watching.loader:
    watching.loader.exec_module(opened := importlib.util.module_from_spec(watching))
    opened.join_watch()

# The environment or the user may have one too, which this one has hidden.
hidden = importlib.machinery.PathFinder.find_spec(__name__)
if hidden and hidden.loader:
    sys.modules[__name__] = importlib.util.module_from_spec(hidden)
    hidden.loader.exec_module(sys.modules[__name__])
