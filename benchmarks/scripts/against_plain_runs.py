"""Six real scripts: `fairstep time` on each, and its steps in alternation with those of a plain run.

Usage: python -m benchmarks.scripts.against_plain_runs OUT PYTHON NANOGPT EXAMPLES [PYTHON_FOR_DCGAN]
PYTHON has torch, transformers, peft, accelerate, lightning, matplotlib, requests and torchvision, and has loaded
distilgpt2 once. NANOGPT and EXAMPLES are checkouts of karpathy/nanoGPT and pytorch/examples.
A result that OUT already holds is kept.
"""

import json
import random
import shlex
import shutil
import socket
import statistics
import subprocess
import sys
import tempfile
import time
from contextlib import ExitStack, closing
from pathlib import Path

import psutil

from benchmarks.driver import remembered
from benchmarks.scripts import projects
from benchmarks.scripts.projects import Project
from fairstep.environments.launchers import Access
from fairstep.environments.runtimes import Native
from fairstep.environments.software import Software
from fairstep.measure import pacing
from fairstep.measure.workers.process import Placement, WorkerProcess
from fairstep.measure.workers.supervisor import Supervisor
from fairstep.protocol import RunSteps, Script, Start
from fairstep.stats.intervals import geometric_mean

PAIRS, SECONDS, STRETCH_S, FEWEST_STEPS = 4, 9, 0.4, 3


def alternated(project: Project, python: Path, step_s: float) -> float:
    """A pair of processes. Fairstep's is frozen after each of its usual turns, and the plain one runs in stretches."""
    variables, draw = projects.variables_for(python), random.Random(0)
    with ExitStack() as stack:
        copy = shutil.copytree(project.folder, Path(stack.enter_context(tempfile.TemporaryDirectory()), "copy"))
        ours, theirs = socket.socketpair()
        words = shlex.split(project.arguments.partition(" --out")[0])
        command = [python, projects.HERE / "plain_clock.py", str(theirs.fileno()), project.mark, *words]
        quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
        plain = psutil.Popen(command, cwd=copy, env=variables, pass_fds=[theirs.fileno()], **quiet)
        stack.callback(lambda: [process.kill() for process in (*plain.children(recursive=True), plain)])
        theirs.close()
        link = ours.makefile("rw")
        link.readline()
        family = [plain, *plain.children(recursive=True)]

        def plain_steps(count: int) -> list[float]:
            """Its idle threads would spin while the other runs, so it is frozen too."""
            for process in family:
                process.resume()
            print(count, file=link, flush=True)
            seconds = json.loads(link.readline())
            family[:] = [plain, *plain.children(recursive=True)]
            for process in family:
                process.suspend()
            return seconds

        supervisor = stack.enter_context(
            closing(Supervisor(Native().launcher(Software(name="own", digest="")), Access([])))
        )
        worker = WorkerProcess(supervisor, Placement(supervisor.launcher, 1, None, {}), project.folder)
        script = Script(line=f"python {project.arguments}", variables=variables, patience_s=600)
        worker.ask(
            Start(file=None, function="", params={}, paths=[], seed=0, folder=str(project.folder), script=script), 600
        )
        warming = 1 if step_s > 1 else 5
        worker.ask(RunSteps(1 + warming), 600)
        plain_steps(warming)
        block_s = pacing.block_s({"": step_s}, {})
        own, other, deadline = [], [], time.monotonic() + SECONDS
        while time.monotonic() < deadline or len(own) < FEWEST_STEPS:
            made: list[float | None] = []
            while len(made) * step_s < STRETCH_S:
                settle = pacing.settle_steps(step_s, 0, block_s, draw)
                reply = worker.ask(RunSteps(settle + pacing.timed_steps(step_s, block_s)), 600)
                broken = {one.step for one in reply.breaks}
                made += [None if at < settle or at in broken else ns / 1e9 for at, ns in enumerate(reply.step_ns)]
            # The same steps of each, so that the plain run's evaluations are left out too.
            for mine, its in zip(made, plain_steps(len(made)), strict=True):
                if mine:
                    own.append(mine)
                    other.append(its)
    return statistics.fmean(own) / statistics.fmean(other)


def main(folder: str, python: str, nanogpt: str, examples: str, python_for_dcgan: str | None = None) -> None:
    out = Path(folder).absolute()
    found = {"nanoGPT": projects.nanogpt(out, Path(nanogpt), Path(python))}
    for name, project in (found | projects.others(out, Path(examples), Path(python))).items():
        own = Path(python_for_dcgan or python if name == "dcgan" else python)
        words = ["time", f"python {project.arguments}", "--budget=20s"]
        summary = remembered(
            out / f"{name}.json", projects.fairstep, words, project.folder, own, out / "results" / name
        )
        (m,) = summary["measurements"]
        step_s = m["step_ms"]["value"] / 1000
        ratios = [remembered(out / f"{name}-{n}.json", alternated, project, own, step_s) for n in range(PAIRS)]
        ratio = geometric_mean(ratios)
        print(
            f"{name}: {m['step_ms']['value']:.1f} ms, {m['items_per_step']:.0f} rows, in {summary['wall_s']:.0f} s; "
            f"{ratio.value:.3f} of a plain run's ({min(ratios):.3f} to {max(ratios):.3f}); "
            f"chores {[(one['name'], one['every_steps']) for one in m['chores']]}; unchanged: {summary['unchanged']}; "
            f"failed: {[one['rule'] for one in summary['findings'] if one['outcome'] == 'fail']}",
            flush=True,
        )


if __name__ == "__main__":
    main(*sys.argv[1:])
