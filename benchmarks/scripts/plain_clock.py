"""Runs a training script with nothing of Fairstep's, and with the least that can show when its steps end.

Usage: python plain_clock.py FD MARK SCRIPT [ARGUMENT...]
MARK is `backward`, or the number of optimizer updates in a step. It reads a number of steps from the socket FD, makes
those without a pause, and replies with their seconds. The first step is made beforehand.
"""

import json
import runpy
import socket
import sys
import time
from pathlib import Path

import torch
from torch.optim.optimizer import register_optimizer_step_post_hook

_, descriptor, mark, *sys.argv = sys.argv
link = socket.socket(fileno=int(descriptor)).makefile("rw", buffering=1)
marks, wanted, ends = 0, 0, []


def marked(*_: object) -> None:
    global marks, wanted, ends
    marks += 1
    if mark != "backward" and (marks - 1) % int(mark):
        return
    ends.append(time.perf_counter())
    if len(ends) > wanted:
        print(json.dumps([ends[at + 1] - ends[at] for at in range(wanted)]), file=link, flush=True)
        wanted = int(link.readline())
        ends = [time.perf_counter()]


if mark == "backward":
    backward = torch.Tensor.backward
    torch.Tensor.backward = lambda loss: marked(backward(loss))
else:
    register_optimizer_step_post_hook(marked)
sys.path[0] = str(Path.cwd())
runpy.run_path(sys.argv[0], run_name="__main__")
