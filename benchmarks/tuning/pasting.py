"""Times commands afresh, with nothing of Fairstep's in them, and applies the lines that a search gives to paste."""

import json
import math
import os
import random
import socket
import statistics
import subprocess
import sys
from contextlib import ExitStack
from pathlib import Path
from typing import IO, NamedTuple

from scipy import stats

CLOCK = Path(__file__).parents[1] / "scripts/plain_clock.py"
_TURN_S, _WARMING_STEPS = 2.0, 6


class Command(NamedTuple):
    python: Path
    arguments: str
    folder: Path
    shell: str = ""
    """Lines that come before it."""


def sections(paste: str) -> tuple[str, list[str]]:
    """The Python, and the lines for the shell without their comments."""
    python, _, shell = paste.partition("# In the shell:") if "# In Python:" in paste else ("", "", paste)
    return python, [line for line in shell.splitlines() if line and not line.startswith("#")]


def step_times(commands: dict[str, Command], variables: dict[str, str], turns: int, seed: int) -> dict[str, float]:
    """The mean step of one fresh process of each. They take turns of about two seconds, and make the same steps."""
    links: dict[str, IO[str]] = {}

    def run(name: str, steps: int) -> list[float]:
        print(steps, file=links[name], flush=True)
        return list(json.loads(links[name].readline()))

    path = f"{Path(sys.executable).parent}:{os.environ['PATH']}"
    with ExitStack() as stack:
        for name, command in commands.items():
            ours, theirs = map(stack.enter_context, socket.socketpair())
            line = f"{command.shell}\nexec {command.python} {CLOCK} {theirs.fileno()} 1 {command.arguments}"
            process = subprocess.Popen(
                ["bash", "-ec", line],
                cwd=command.folder,
                env=os.environ | variables | {"PATH": f"{command.python.parent}:{path}"},
                pass_fds=[theirs.fileno()],
                stdout=subprocess.DEVNULL,
                start_new_session=True,
            )
            stack.callback(process.wait)
            stack.callback(os.killpg, process.pid, 9)
            theirs.close()
            links[name] = ours.makefile("rw", buffering=1)
            links[name].readline()
        steps = max(3, round(_TURN_S / max(min(run(name, _WARMING_STEPS)) for name in commands)))
        draw, seconds = random.Random(seed), {name: list[float]() for name in commands}
        for _ in range(turns):
            for name in draw.sample(list(commands), len(commands)):
                seconds[name] += run(name, steps + 1)[1:]  # The first finds its batch waiting, and its caches cold.
    return {name: statistics.fmean(own) for name, own in seconds.items()}


def ratio(rounds: list[dict[str, float]], baseline: str, candidate: str) -> str:
    """How many times as fast the candidate is, with a 95% interval over the rounds."""
    logs = [math.log(one[baseline] / one[candidate]) for one in rounds]
    low, high = stats.ttest_1samp(logs, 0).confidence_interval()
    return f"{math.exp(statistics.fmean(logs)):.3f} ({math.exp(low):.3f} to {math.exp(high):.3f})"
