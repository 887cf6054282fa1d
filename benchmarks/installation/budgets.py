"""How long whole runs take beside their budgets, and what a run needs to finish after it was killed at 80%.

Usage: python -m benchmarks.installation.budgets OUT
Each has its environments installed, but no probe yet. A result that OUT already holds is kept.
"""

import re
import subprocess
import sys
import time
from pathlib import Path

from benchmarks.driver import fairstep_run, remembered
from fairstep.records.reading import read_runs

ONE_ENVIRONMENT = "arms: [{name: a, env: cpu-onednn}, {name: b, env: cpu-onednn, params: {batch: 2}}]"
SUITES = {
    "microgpt": (20, f"workloads: [microgpt]\n{ONE_ENVIRONMENT}"),
    "microgpt in two environments": (40, "workloads: [microgpt]\narms: [mkl, openblas]"),
    "gpt2": (40, f"workloads: [{{name: gpt2, params: {{batch: 1, context: 32}}}}]\n{ONE_ENVIRONMENT}"),
    "killed": (60, f"workloads: [microgpt]\n{ONE_ENVIRONMENT}"),
}
KILLED_AT = 0.8


def folder_of(out: Path, name: str) -> Path:
    (folder := out / name.replace(" ", "-")).mkdir(parents=True, exist_ok=True)
    budget_s, rest = SUITES[name]
    (folder / "suite.yaml").write_text(f"budget: {budget_s}\ntarget_error: 0%\n{rest}\n")
    return folder


def killed_and_resumed(folder: Path, budget_s: float) -> dict[str, float]:
    command = [Path(sys.executable).with_name("fairstep"), "run", "--suite=suite.yaml"]
    with subprocess.Popen(command, cwd=folder, stderr=subprocess.PIPE, text=True) as process:
        next(line for line in process.stderr if ": starting" in line)
        time.sleep(KILLED_AT * budget_s)
        process.kill()
        process.stderr.read()  # Until its jobs have ended too.
    took_s, _ = fairstep_run(folder)
    (log,) = read_runs([folder / "results"])[0][0].cases
    (rounds,) = log.attempt.method.resumed_after
    ended_s = max(trial.blocks_of().t_s[-1] for trial in log.trials if trial.round == rounds)
    return {"command_s": took_s, "case_s": log.attempt.wall_s - ended_s}


def main(folder: str) -> None:
    out = Path(folder).resolve()
    print("| Suite | Budget | The whole command | It said that it needs |")
    for name, (budget_s, _) in list(SUITES.items())[:-1]:
        took_s, printed = remembered(out / f"{name}.json", fairstep_run, folder_of(out, name))
        needs = re.search(r"keep to its budget.*takes about (.*?), and", printed)
        print(f"| {name} | {budget_s} s | {took_s:.0f} s | {needs[1] if needs else ''} |", flush=True)
    budget_s = SUITES["killed"][0]
    took = remembered(out / "killed.json", killed_and_resumed, folder_of(out, "killed"), budget_s)
    print(
        f"After a kill at {KILLED_AT:.0%} of {budget_s} s, the case needed {took['case_s']:.0f} s "
        f"({took['case_s'] / budget_s:.0%}), and the whole command {took['command_s']:.0f} s."
    )


if __name__ == "__main__":
    main(*sys.argv[1:])
