"""Are Fairstep's PyTorch arms straw men? Each takes turns with a plain training loop over the same model.

Usage: python -m benchmarks.overhead.plain_loops OUT
It runs itself in each locked CPU environment, with a trial's variables. The plain loop is clocked as a whole and never
reads its loss. Fairstep's figure is the sum of its logged steps.
"""

import json
import random
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from benchmarks import ROOT

BLOCK_S, LEAST_TURNS, LEAST_S, MOST_S = 0.05, 10, 12, 60
TIGHT = 0.025
"""A case goes on until its ratio is known to about this, or for MOST_S."""
CASES = {
    "adder": ("adder", {}, {}),
    "adder, scalar sampler": ("adder", {"sampler": "scalar"}, {}),
    "adder, compiled": ("adder", {}, {"mode": "compile"}),
    "microgpt": ("microgpt", {}, {}),
    "microgpt, 3.2 million": ("microgpt", {"width": 256, "layers": 4, "context": 128}, {}),
    "encoder, batch 2": ("encoder", {"batch": 2}, {}),
    "encoder, batch 2, evaluation": ("encoder", {"batch": 2}, {"task": "eval"}),
    "gpt2, context 64": ("gpt2", {"batch": 1, "context": 64}, {}),
    "polynet": ("polynet", {}, {}),
    "polynet, compiled": ("polynet", {}, {"mode": "compile"}),
    "polynet, compiled evaluation": ("polynet", {}, {"mode": "compile", "task": "eval"}),
    "polynet, 28 candidates": ("polynet", {"candidates": 28}, {}),
    "matmul 256": ("matmul", {"size": 256}, {}),
    "matmul 1024": ("matmul", {"size": 1024}, {}),
    "matmul 2048": ("matmul", {"size": 2048}, {}),
}
ONLY_WITH_OPENBLAS = ("microgpt", "matmul 256", "matmul 1024", "matmul 2048")


def plain_loops(built, setup: dict) -> list:
    """Functions that run a number of steps. A matrix product has two, with and without `out`."""
    import itertools

    import torch

    if not hasattr(built, "model"):
        size = round((built.items / 2) ** (1 / 3))
        a, b, out = (torch.randn(size, size) for _ in range(3))

        def into(steps: int) -> None:
            for _ in range(steps):
                torch.mm(a, b, out=out)

        def anew(steps: int) -> None:
            for _ in range(steps):
                torch.mm(a, b)

        return [into, anew]

    model, batches = built.model, itertools.cycle(built.batches) if isinstance(built.batches, list) else built.batches
    loss_of = torch.compile(built.loss) if setup.get("mode") else built.loss
    optimizer = built.optimizer(model)
    schedule = built.schedule and built.schedule(optimizer)

    def train(steps: int) -> None:
        for batch in itertools.islice(batches, steps):
            if built.step:
                built.step(model, optimizer, batch)
                continue
            optimizer.zero_grad()
            loss_of(model, batch).backward()
            if built.clip_norm:
                torch.nn.utils.clip_grad_norm_(model.parameters(), built.clip_norm)
            optimizer.step()
            if schedule:
                schedule.step()

    @torch.inference_mode()
    def evaluate(steps: int) -> None:
        model.eval()
        for batch in itertools.islice(batches, steps):
            loss_of(model, batch)

    return [evaluate if setup.get("task") else train]


def inside(case: str) -> None:
    import contextlib

    from fairstep.worker.process.affinity import Affinity

    affinity = Affinity()
    from fairstep.protocol import Setup, Start
    from fairstep.worker.programs import import_programs
    from fairstep.worker.starting import start
    from fairstep.worker.training.loading import load

    name, params, setup = CASES[case]
    file = str(ROOT / f"src/fairstep/workloads/{name}.py")
    request = Start(file=file, function="build", params=params, paths=[], seed=0, setup=Setup(**setup))
    import_programs()
    program, _ = start(request, affinity)
    built, _ = load(request)

    def clocked(loop):
        def seconds(steps: int) -> float:
            began = time.perf_counter()
            loop(steps)
            return time.perf_counter() - began

        return seconds

    sides = [lambda steps: sum(program.run(steps).step_ns) / 1e9, *map(clocked, plain_loops(built, setup))]
    with contextlib.redirect_stdout(sys.stderr):
        for side in sides:
            side(60 if setup.get("mode") else 2)  # Past every compilation.
    steps = max(1, round(BLOCK_S / sides[0](1)))
    times, began = [[] for _ in sides], time.monotonic()

    def rough() -> bool:
        gaps = [ours - plain for ours, plain in zip(times[0], times[1], strict=True)]
        return 2 * statistics.stdev(gaps) / len(gaps) ** 0.5 > TIGHT * statistics.fmean(times[0])

    while len(times[0]) < LEAST_TURNS or time.monotonic() < began + (MOST_S if rough() else LEAST_S):
        for index in random.sample(range(len(sides)), len(sides)):
            times[index].append(sides[index](steps) / steps)
    print(json.dumps([times[0], min(times[1:], key=sum)]))


def measure(case: str, environment: str) -> list:
    from locked_python import locked_python

    from fairstep.hosts.facts import host_facts
    from fairstep.measure.workers.variables import bound_cpus, speed_variables, trial_variables

    python, host = locked_python(environment), host_facts()
    with tempfile.TemporaryDirectory() as home:
        cpus = bound_cpus(host, host.default_threads)
        variables = trial_variables(python, ROOT / "src", Path(home)) | speed_variables(host.default_threads, cpus)
        return json.loads(
            subprocess.check_output([python, "-m", __spec__.name, "inside", case], cwd=ROOT, env=variables)
        )


def main(out: Path) -> None:
    from benchmarks.driver import remembered
    from fairstep.files import slug
    from fairstep.stats.intervals import Series, paired_ratio

    for environment, cases in (("cpu-onednn", CASES), ("cpu-openblas", ONLY_WITH_OPENBLAS)):
        for case in cases:
            ours, plain = remembered(out / f"{slug(case)}-{environment}.json", measure, case, environment)
            speed = paired_ratio(Series.of(plain), Series.of(ours))
            print(
                f"{case} in {environment}, {1e3 * statistics.fmean(plain):.3g} ms: Fairstep runs at {speed.value:.1%} "
                f"of the plain loop's speed ({speed.low:.1%} to {speed.high:.1%})",
                flush=True,
            )


if __name__ == "__main__":
    if sys.argv[1] == "inside":
        inside(sys.argv[2])
    else:
        main(Path(sys.argv[1]))
