"""Runs the example `optimizers`, and holds its predicted times against plain training loops from other seeds.

Usage: python -m benchmarks.targets.unbroken OUT [TEXT]
TEXT is a copy of Tiny Shakespeare, for a machine that cannot download it. Each loop first finds the steps that its seed
needs, and then a fresh process makes those steps under one clock, with no evaluation and no pause.
"""

import json
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

from benchmarks import ROOT

SEEDS = range(100, 105)
EXAMPLE = ROOT / "examples/optimizers"


def inside(given: dict[str, Any]) -> None:
    """Prints the steps to the target, or if `given` has those, their seconds."""
    import torch

    sys.path.insert(0, str(EXAMPLE))
    from shakespeare import build

    torch.manual_seed(given["seed"])
    built, target = build(Path(given["text"]), **given["params"]), given["target"]
    model, optimizers, began = built.model, built.optimizer(built.model), time.perf_counter()
    for step, batch in zip(range(1, given.get("steps", target["max_steps"]) + 1), built.batches, strict=False):
        for optimizer in optimizers:
            optimizer.zero_grad()
        built.loss(model, batch).backward()
        for optimizer in optimizers:
            optimizer.step()
        is_read = "steps" not in given and step % target["every"] == 0
        if is_read and built.evaluate(model)["val_loss"] <= target["level"]:
            return print(step)
    return print(time.perf_counter() - began if "steps" in given else "null")


def unbroken_s(given: dict[str, Any]) -> float | None:
    from locked_python import locked_python

    from fairstep.hosts.facts import host_facts
    from fairstep.measure.workers.variables import bound_cpus, speed_variables, trial_variables

    python, host = locked_python("cpu-onednn"), host_facts()
    with tempfile.TemporaryDirectory() as home:
        variables = trial_variables(python, ROOT / "src", Path(home))
        variables |= speed_variables(host.default_threads, bound_cpus(host, host.default_threads))

        def ask(**more: int) -> Any:
            command = [python, "-m", __spec__.name, "inside", json.dumps(given | more)]
            return json.loads(subprocess.check_output(command, cwd=ROOT, env=variables))

        return (steps := ask()) and ask(steps=steps)


def main(out: Path, text: str | None = None) -> None:
    from benchmarks.driver import fairstep_run, remembered

    shutil.copytree(EXAMPLE, out, dirs_exist_ok=True)
    if text:
        shutil.copy(text, out / "tinyshakespeare.txt")
    took_s, printed = remembered(out / "run.json", fairstep_run, out)
    print(f"{printed[printed.rindex('shakespeare (text=tinyshakespeare.txt): 1') :]}It took {took_s / 60:.1f} min.")
    rows = [row for row in json.loads((out / "results/summary.json").read_text())["targets"] if row["steps"]["value"]]
    seconds: dict[str, list[float]] = {row["arm"]: [] for row in rows}
    for seed, row in ((seed, row) for seed in SEEDS for row in rows):
        optimizer, _, rate = row["arm"].partition(" lr=")
        given = {"seed": seed, "text": str(out / "tinyshakespeare.txt"), "target": row["target"]}
        given["params"] = {"optimizer": optimizer, "lr": float(rate)}
        seconds[row["arm"]].append(remembered(out / f"{optimizer}-{seed}.json", unbroken_s, given) or float("inf"))
    for row in rows:
        own, said = seconds[row["arm"]], row["seconds"]
        each = ", ".join(f"{one:.1f}" for one in own)
        print(f"{row['arm']}: predicted {said}, unbroken {statistics.median(own):.2f} s (the median of {each})")


if __name__ == "__main__":
    if sys.argv[1] == "inside":
        inside(json.loads(sys.argv[2]))
    else:
        main(Path(sys.argv[1]).resolve(), *sys.argv[2:])
