"""Two arms that each need 55% of the free memory, of which one does 20% more work. And distilgpt2 against LoRA.

Usage: python -m benchmarks.accuracy.large_models OUT [RUNS [BUDGET_S]]
It first takes all but 5 GB of the machine's memory, or each trial would spend most of its time on filling its share.
"""

import itertools
import shutil
import sys
from pathlib import Path

import psutil

from benchmarks import ROOT
from benchmarks.driver import fairstep_run, measured, remembered, two_arms, unfair_because
from fairstep.audit.results import audit_runs
from fairstep.records.reading import read_runs

LEFT_BYTES, SHARE = 5 * 10**9, 0.55
WIDTHS = (64, 512)
LORA = """\
budget: 2m
workloads: [{name: distilgpt2, file: lora.py:build, prepare: finetune.py:fetch}]
arms: [{name: full, env: cpu.yaml}, {name: lora, env: cpu.yaml, params: {rank: 8}}]
"""


def said(results) -> str:
    (claim,) = results.claims
    speedup, attempt = claim.comparison.speedup, claim.comparison.baseline.log.attempt
    return (
        f"{speedup.value:.3f} ({speedup.low:.3f} to {speedup.high:.3f}), {claim.verdict} {unfair_because(results)}"
        f"by {claim.comparison.design}, from {attempt.method.rounds} rounds in {attempt.wall_s:.0f} s"
    )


def too_large_together(out: Path, runs: int, budget_s: float) -> None:
    taken = b"x" * max(0, psutil.virtual_memory().available - LEFT_BYTES)
    # Once, since a run's memory is not free again as soon as it has ended.
    ballast = round(SHARE * psutil.virtual_memory().available)
    for number, width in itertools.product(range(runs), WIDTHS):
        workload = f"name: large, file: planted.py:large, params: {{ballast_bytes: {ballast}, width: {width}}}"
        suite = two_arms(budget_s, "cpu-openblas", workload, a="params: {twice_every: 5}", target_error="2%")
        results = measured(out / f"large-{budget_s:.0f}-{width}-{number}", suite)
        step_ms = results.measurements[1].timing.step_ms.value
        print(f"A planted 1.2 on steps of {step_ms:.1f} ms, run {number}: {said(results)}", flush=True)
    del taken


def lora(out: Path) -> None:
    folder = out / "lora"
    shutil.copytree(ROOT / "examples/distilgpt2", folder, dirs_exist_ok=True)
    shutil.copy(Path(__file__).with_name("lora.py"), folder)
    (folder / "suite.yaml").write_text(LORA)
    _, printed = remembered(out / "lora.json", fairstep_run, folder)
    print(printed, f"LoRA: {said(audit_runs(*read_runs([folder / 'results'])))}", sep="\n")


def main(folder: str, runs: str = "3", budget_s: str = "120") -> None:
    too_large_together(Path(folder).resolve(), int(runs), float(budget_s))
    lora(Path(folder).resolve())


if __name__ == "__main__":
    main(*sys.argv[1:])
