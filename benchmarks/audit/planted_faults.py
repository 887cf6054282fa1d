"""Plants every fault that can be detected, and prints which the audit names by the right rule.

Usage: python -m benchmarks.audit.planted_faults OUT
A case that OUT already holds is not measured again, but is audited anew.
"""

import os
import shutil
import signal
import subprocess
import sys
from collections import defaultdict
from contextlib import contextmanager
from pathlib import Path

from faults.catalogue import PLANTINGS
from faults.planting import PLAIN, complaints, measured, plant, planted_suite
from faults.recorded import RECORDINGS
from faults.tampering import TAMPERINGS
from made_up import audited

MOST_ARMS = 8
HOG = """
import os, sys, time
on_s, off_s = map(float, sys.argv[1:])
if pid := os.fork():  # The child is then no descendant of ours, whose load would be taken for Fairstep's own.
    print(pid)
    sys.exit()
os.close(1)
os.sched_setaffinity(0, {min(os.sched_getaffinity(0))})
end = time.monotonic() + 300
while (now := time.monotonic()) < end:
    while time.monotonic() < now + on_s:
        pass
    time.sleep(off_s)
"""
LOADS = [
    ("Another process, all along", "25% of a core", 0.005, 0.015),
    ("Another process, all along", "50% of a core", 0.01, 0.01),
    ("Another process, all along", "a whole core", 1, 0),
    ("Another process, in bursts", "1 s in 7", 1, 6),
    ("Another process, in bursts", "1 s in 4", 1, 3),
    ("Another process, in bursts", "1 s in 2", 1, 1),
]


@contextmanager
def hog(on_s: float, off_s: float):
    pid = int(subprocess.check_output([sys.executable, "-c", HOG, str(on_s), str(off_s)]))
    try:
        yield
    finally:
        os.kill(pid, signal.SIGKILL)


def outcome(results, arm: str, rule: str) -> str | None:
    found = complaints(results, arm).get(rule)
    return found.outcome if found else None


def real(out: Path):
    groups = defaultdict(list)
    for planting in PLANTINGS:  # An arm with a parent of its own would make all the others wait for it.
        apart = bool(planting.arm.keys() - {"name"})
        groups[planting.base, planting.seconds, apart].append(planting)
    found = {}
    for (base, seconds, apart), group in groups.items():
        for first in range(0, len(group), MOST_ARMS):
            some = group[first : first + MOST_ARMS]
            results, arms = plant(out / f"{base}-{seconds:g}-{apart:d}-{first}", some, out / "probes")
            for p, arm in zip(some, arms, strict=True):
                found[p.label] = outcome(results, arm, p.rule)
    yield from ((p.number, p.what, "real", p.rule, p.shown, found[p.label]) for p in PLANTINGS)
    for number, (what, shown, on_s, off_s) in enumerate(LOADS):
        suite = planted_suite(("microgpt", "adder", "cnn")[number % 3], [PLAIN, PLAIN | {"name": "other"}], 20)
        with hog(on_s, off_s):
            results = measured(out / f"load-{number}", suite, probes=out / "probes")
        yield 30, what, "real", "busy-host", shown, outcome(results, "other", "busy-host")
    suite = {"budget": 1, "workloads": [{"name": "bandwidth", "params": {"mib": 1}}], "arms": [PLAIN]}
    results = measured(out / "cache", suite, probes=out / "probes")
    yield 41, "A buffer of 1 MiB", "real", "beyond-cache", "", outcome(results, "plain", "beyond-cache")
    for number, what, rule, spoil in TAMPERINGS:
        shutil.rmtree(out / "spoilt", ignore_errors=True)
        spoil(shutil.copytree(out / "cache/laptop/suite", out / "spoilt"))
        yield number, what, "real", rule, "", outcome(audited(out / "spoilt"), "plain", rule)


def recorded(out: Path):
    for r in RECORDINGS:
        shutil.rmtree(out, ignore_errors=True)
        yield r.number, r.what, "made up", r.rule, r.shown, outcome(r.audit(out), "other", r.rule)


def main(folder: str) -> None:
    rows = defaultdict(list)
    for *row, shown, found in [*real(Path(folder)), *recorded(Path(folder, "recorded"))]:
        rows[tuple(row)].append((shown, found))
    print("| Fault | Planted | How | Rule | Outcome | Weakest caught |\n| --- | --- | --- | --- | --- | --- |")
    for (number, what, how, rule), found in sorted(rows.items(), key=lambda row: row[0][0]):
        outcomes = "; ".join(f"{shown}{': ' if shown else ''}{said or '**missed**'}" for shown, said in found)
        weakest = next((shown for shown, said in found if said), "")
        print(f"| {number} | {what} | {how} | `{rule}` | {outcomes} | {weakest} |")
    for how in ("real", "made up", ""):
        caught = [bool(said) for row, found in rows.items() if how in row[2] for _, said in found]
        print(f"{how or 'all'}: {sum(caught)} of {len(caught)} caught, {sum(caught) / len(caught):.1%}")


if __name__ == "__main__":
    main(*sys.argv[1:])
