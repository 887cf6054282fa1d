"""`tune: auto` on the CNN example and on distilgpt2, and then its answer pasted into a plain training loop.

Usage: python -m benchmarks.tuning.examples OUT [EXAMPLE...]
A result that OUT already holds is kept.
"""

import json
import shutil
import sys
from pathlib import Path
from typing import Any

from benchmarks.driver import fairstep_run, remembered
from benchmarks.tuning.pasting import Command, ratio, sections, step_times
from fairstep.environments.install import prefix_of
from fairstep.measure.preflight.preparation import prepared_home
from fairstep.paths import PACKAGE
from fairstep.planning.planner import make_plan
from fairstep.planning.request import make_request

EXAMPLES = Path(__file__).parents[2] / "examples"
LOOP = Path(__file__).with_name("plain_training.py")
ROUNDS, TURNS = 4, 4


def tuned(folder: Path) -> dict[str, Any]:
    wall_s, printed = fairstep_run(folder)
    print(printed, flush=True)
    return json.loads((folder / "results/summary.json").read_text())["tunings"][0] | {"wall_s": wall_s}


def pasted(folder: Path, tuning: dict[str, Any], seed: int) -> dict[str, float]:
    """In the locked environments, without their containers. One of those stands in for a `conda install`."""
    plan = make_plan(make_request("laptop", {"suite": folder / "suite.yaml", "out": folder / "results"}, again=False))
    task = next(iter(plan.cases.values())).task
    python, shell = sections(tuning["paste"])
    (folder / "pasted.txt").write_text(python)
    settings = [line for line in shell if not line.startswith("conda install")]
    envs = task.arms[0].env, task.arms[0].env if settings == shell else tuning["chosen"]["env"]
    before, after = (prefix_of(plan.locks[env]) / "bin/python" for env in envs)
    commands = {
        "before": Command(before, f"{LOOP} {task.file}", folder),
        "after": Command(after, f"{LOOP} {task.file} pasted.txt", folder, "\n".join(settings)),
    }
    cache = {"HF_HOME": f"{prepared_home(task)}/.cache/huggingface", "HF_HUB_OFFLINE": "1"}
    return step_times(commands, cache | {"PYTHONPATH": str(PACKAGE.parent)}, TURNS, seed)


def main(folder: str, *names: str) -> None:
    out = Path(folder).absolute()
    for name in names or ("cnn", "distilgpt2"):
        if not (own := out / name).exists():
            shutil.copytree(EXAMPLES / name, own)
            shutil.copy(own / "tune.yaml", own / "suite.yaml")
        tuning = remembered(out / f"{name}.json", tuned, own)
        rounds = [remembered(out / f"{name}-{seed}.json", pasted, own, tuning, seed) for seed in range(ROUNDS)]
        print(f"{name}: {tuning['chosen']} gave {tuning['gain']} in {tuning['wall_s']:.0f} s.")
        print(f"Pasted into a plain loop: {ratio(rounds, 'before', 'after')}", flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
