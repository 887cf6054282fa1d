"""Runs a training script with each step made 5% longer. Usage: python five_percent.py SCRIPT [ARGUMENT...]"""

import runpy
import sys
import time
from pathlib import Path

from torch.optim.optimizer import register_optimizer_step_pre_hook

since_s, usual_s = None, 0.02


def spin(*_: object) -> None:
    """By this thread's own clock, which stands still while it is frozen. An evaluation is not made longer."""
    global since_s, usual_s
    now_s = time.thread_time()
    if since_s:
        usual_s = min(now_s - since_s, 3 * usual_s)
        while time.thread_time() < now_s + 0.05 * usual_s:
            pass
    since_s = time.thread_time()


register_optimizer_step_pre_hook(spin)
del sys.argv[0]
sys.path[0] = str(Path.cwd())
runpy.run_path(sys.argv[0], run_name="__main__")
