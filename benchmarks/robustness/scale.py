"""How long `fairstep audit` and `fairstep report` take on many runs, and how much memory.

Usage: python -m benchmarks.robustness.scale OUT [--steps N...] [--only audit|report] [--again]
The runs are SYNTHETIC: no time in them was measured. They are shaped as real ones are, with blocks of about five steps,
a long first trial, and telemetry. All hosts ran the same cases, so each is compared with every other. What OUT already
holds is not made or timed again.
"""

import argparse
import json
import math
import os
import resource
import shutil
import subprocess
import sys
import time
from collections.abc import Iterator, Sequence
from dataclasses import asdict
from pathlib import Path

import made_up
import numpy as np
import psutil

from fairstep.files import digest_of, write_atomically
from fairstep.records import layout, model
from fairstep.records.writing import AttemptWriter

HOSTS = 20
WORKLOADS, WIDTHS = ("synthetic-a", "synthetic-b"), (32, 64, 128, 256, 512)
CASES = HOSTS * len(WORKLOADS) * len(WIDTHS)
ARMS = (made_up.Side("first"), made_up.Side("second", lock="b" * 64))
CHECK_STEPS = 50
FIRST_TRIAL_SHARE = 0.4
STEPS_PER_SAMPLE = 200
POLL_S = 0.05


def phases(steps: int) -> Iterator[tuple[str, int]]:
    """A trial's blocks, which have `steps` in all."""
    opening = [("first", 1), *[("warmup", 6)] * 3, ("split", 2), ("settle", 2), ("anchor", steps // 8)]
    yield from opening
    turns, rest = divmod(steps - sum(size for _, size in opening), 9)
    for turn in range(turns):
        yield from (("settle", 2), ("timed", 7 + rest if turn == 0 else 7))


def write_trial(
    file: Path, side: made_up.Side, number: int, steps: int, step_ns: float, random: np.random.Generator
) -> None:
    times_ns = (step_ns * random.lognormal(0, 0.05, steps)).astype(int).tolist()
    losses = (4 / (1 + np.arange(steps) / 100) + 0.1 * np.sin(np.arange(steps))).astype(np.float32).tolist()
    ready = {"parameters": 1000, "unit": "tokens", "epoch_items": 1e6, "optimizer": "SGD"}
    events = [
        model.Opened(arm=side.name, round=number, t_s=10 * number, cpus=[0, 1], started_alone=False).model_dump(),
        asdict(model.Ready(wall_s=2.5, import_s=2, build_s=0.5, **ready)),
    ]
    done, t_s = 0, 10.0 * number
    for phase, size in phases(steps) if number else [("check", steps)]:
        own_ns = times_ns[done : done + size]
        seconds, parts = sum(own_ns) / 1e9, ("data", "forward", "backward", "optimizer")
        usage = {"steps": size, "seconds": seconds, "page_faults": done % 7, "system_s": 0.0, "updates": size}
        block = {"event": "block", "phase": phase, "t_s": round(t_s, 6), "threads": 2, "helpers": 0, "step_ns": own_ns}
        block["parts_ns"] = {part: [ns // 5 for ns in own_ns] for part in parts} if phase == "split" else None
        block |= {"loss": losses[done : done + size], "items": [32.0] * size, "paths": {"eager": size}}
        block |= {"energy_j": {}, "gpu": [], "usage": None if phase == "settle" else usage | {"shapes": "32×8"}}
        events.append(block)
        done, t_s = done + size, t_s + 2 * seconds
    assert done == steps
    if number == 1:
        events.append(asdict(made_up.census(flops=5e7)))
    if number <= 1:
        events.append(asdict(made_up.inspection(side, late=number == 1)))
    events.append(model.Closed(peak_memory_bytes=2**28).model_dump())
    file.parent.mkdir(exist_ok=True)
    file.write_text("".join(json.dumps(event, separators=(",", ":")) + "\n" for event in events))


def write_case(run: Path, workload: str, width: int, steps: int, random: np.random.Generator) -> model.Case:
    """A longer budget gives more rounds and longer ones, in equal measure."""
    digest = digest_of([workload, width])
    case = model.Case(
        key=f"{workload}-{digest[:12]}",
        workload=workload,
        params={"width": width},
        workload_digest=digest,
        arms=[side.arm() for side in ARMS],
        budget_s=60,
        target_error=0.02,
    )
    writer = AttemptWriter(layout.case_folder(run, case.key), made_up.SCRUBBER)
    timed = steps // len(ARMS) - CHECK_STEPS
    rounds = max(3, round(math.sqrt(timed) / 10))
    later = int(timed * (1 - FIRST_TRIAL_SHARE) / (rounds - 1))
    host_ns = 5e6 * width / 64 * random.uniform(0.5, 2)
    for number, length in enumerate([CHECK_STEPS, timed - later * (rounds - 1), *[later] * (rounds - 1)]):
        level_ns = host_ns * random.uniform(0.95, 1.05)
        for index, side in enumerate(ARMS):
            file = writer.folder / f"trials/round-{number:03d}-{side.name}.jsonl"
            write_trial(file, side, number, length, level_ns * (width / 100) ** (index / 10), random)
    count = steps // STEPS_PER_SAMPLE
    calm = {"span_s": 0.5, "busy_s": [0.5, 0.5, 0, 0], "steal_s": [0] * 4, "own_s": 1, "others_s": {"sshd": 0.0}}
    calm |= {"memory_available_bytes": 2**32, "governor": "performance", "counters": {"swapped_pages": 0}}
    samples = [model.Sample(round=1 + i * rounds // count, t_s=i / 2, clock_mhz=4000, **calm) for i in range(count)]
    writer.append(model.TELEMETRY, *samples)
    attempt = model.Attempt(
        case=case,
        fairstep_version="0",
        started="2026-01-01T00:00:00+00:00",
        wall_s=60,
        host=made_up.HOST,
        arms=[side.record() for side in ARMS],
        method=model.Method(seed=0, order_seed=0, block_s=0.04, settle_s=0.02, rounds=rounds, stopped_by="budget"),
        checksums={},
    )
    writer.seal(attempt)
    return case


def write_runs(folder: Path, steps: int) -> None:
    for number in range(HOSTS):
        host = f"host-{number + 1:02d}"
        if not ((run := folder / host / "synthetic") / model.MANIFEST).exists():
            shutil.rmtree(run, ignore_errors=True)
            random = np.random.default_rng(number)
            cases = [write_case(run, name, width, steps // CASES, random) for name in WORKLOADS for width in WIDTHS]
            made_up.describe(run, cases, host, suite="synthetic", title="Synthetic runs: nothing here was measured")


def cost_of(arguments: Sequence[object], log: Path) -> dict[str, float]:
    """Of a `fairstep` command: its wall time, its exit status, and the most memory that its processes held at once."""
    with log.open("w") as file:
        began_s = time.perf_counter()
        command = [sys.executable, "-m", "fairstep", *map(str, arguments)]
        process = psutil.Popen(command, stdout=file, stderr=subprocess.STDOUT)
        peak = 0
        while not (ended := os.wait4(process.pid, os.WNOHANG))[0]:
            peak = max(peak, _resident_bytes(process))
            time.sleep(min(POLL_S, (time.perf_counter() - began_s) / 50))
        seconds = time.perf_counter() - began_s
    # A poll may miss a short peak. The kernel knows that of any one process, but starts it from our own.
    if ended[2].ru_maxrss > resource.getrusage(resource.RUSAGE_SELF).ru_maxrss:
        peak = max(peak, ended[2].ru_maxrss * (1 if sys.platform == "darwin" else 1024))
    return {"seconds": seconds, "megabytes": peak / 1e6, "status": os.waitstatus_to_exitcode(ended[1])}


def _resident_bytes(process: psutil.Process) -> int:
    try:
        return sum(one.memory_info().rss for one in [process, *process.children(recursive=True)])
    except psutil.NoSuchProcess:
        return 0


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("out", type=Path)
    parser.add_argument("--steps", type=lambda text: int(float(text)), nargs="+", default=[10**6, 10**7])
    parser.add_argument("--only", choices=["audit", "report", "runs"], help="`runs` writes them, and times nothing")
    parser.add_argument("--again", action="store_true", help="time the commands anew, on the runs that are there")
    asked = parser.parse_args()
    for steps in asked.steps:
        write_runs(asked.out / f"{steps}/runs", steps)
    if asked.only == "runs":
        return
    print(f"{HOSTS} hosts and {CASES} cases, synthetic\n")
    print("| Command | Steps | Time | Peak memory | Growth in time | In memory |\n" + "| --- " * 6 + "|")
    for name in [asked.only] if asked.only else ["audit", "report"]:
        first = None
        for steps in asked.steps:
            folder = asked.out / str(steps)
            if asked.again or not (folder / f"{name}.json").exists():
                flags = ["--out", folder / "report"] if name == "report" else ["--json"]
                cost = cost_of([name, folder / "runs", *flags], folder / f"{name}.log")
                if cost["status"]:
                    sys.exit(f"`fairstep {name}` failed. See {folder / name}.log")
                write_atomically(folder / f"{name}.json", json.dumps(cost))
            cost = json.loads((folder / f"{name}.json").read_text())
            first = first or cost
            growth = " | ".join(f"{cost[key] / first[key]:.1f}×" for key in ("seconds", "megabytes"))
            print(f"| `{name}` | {steps:,} | {cost['seconds']:.0f} s | {cost['megabytes']:,.0f} MB | {growth} |")
    slowest_s = max(cost_of(["--help"], asked.out / "help.log")["seconds"] for _ in range(5))
    print(f"\n`fairstep --help` takes {slowest_s:.2f} s, at worst of five.")


if __name__ == "__main__":
    main()
