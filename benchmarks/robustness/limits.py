"""How long `fairstep` takes to refuse input that is past a limit, and how much memory.

Usage: python -m benchmarks.robustness.limits OUT
Files that are refused for their size alone are sparse.
"""

import json
import os
import shutil
import sys
from collections.abc import Callable
from functools import partial
from pathlib import Path

from benchmarks import ROOT
from benchmarks.robustness.scale import cost_of
from fairstep import limits

FROZEN = ROOT / "tests/runs/format-1/laptop"
MOST_S, MOST_MB = 2, 300


def suite(text: str, folder: Path) -> list[object]:
    (folder / "suite.yaml").write_text(text)
    return ["run", "--dry-run", "--suite", folder / "suite.yaml", "--out", folder / "out"]


def log(make: Callable[[], str], folder: Path, size: int | None = None) -> list[object]:
    (folder / "log").write_text(make())
    if size:
        os.truncate(folder / "log", size)
    return ["import", folder / "log", "--out", folder / "out"]


def endless_pattern(folder: Path) -> list[object]:
    return [*log(lambda: "a" * 60, folder), "--pattern", "((?:a|aa)+)[bc]"]


def grown(pattern: str, size: int, folder: Path) -> list[object]:
    os.truncate(next(shutil.copytree(FROZEN, folder / "run").glob(pattern)), size)
    return ["audit", folder / "run"]


def edited(change: Callable[[dict], None], folder: Path) -> list[object]:
    file = shutil.copytree(FROZEN, folder / "run") / "tiny/manifest.json"
    change(manifest := json.loads(file.read_text()))
    file.write_text(json.dumps(manifest))
    return ["audit", folder / "run"]


def doubling(first: str, form: str) -> str:
    return f"a0: &a0 {first}\n" + "".join(f"a{n + 1}: &a{n + 1} {form.format(f'*a{n}')}\n" for n in range(30))


def rows(heading: str, form: str, count: int) -> Callable[[], str]:
    return lambda: heading + "\n" + "".join(form.format(number) + "\n" for number in range(count))


INPUTS = {
    "A suite's size": partial(suite, "# x\n" * 10**6),
    "Its values": partial(suite, "a: [" + "1," * (limits.YAML_BYTES // 2 - 5) + "]"),
    "Its nesting": partial(suite, "[" * limits.YAML_BYTES),
    "Aliases of aliases": partial(suite, doubling("[x]", "[{0}, {0}]")),
    "Merge keys of merge keys": partial(suite, doubling("{x: 1}", "{{<<: [{0}, {0}]}}")),
    "Aliases of a long text": partial(suite, f"a: &a {'x' * 150_000}\nb: [{'*a,' * 10_000}]"),
    "An alias within itself": partial(suite, "a: &a [*a]"),
    "An imported file's size": partial(log, str, size=10**10),
    "Its lines": partial(log, lambda: "ms\n" + "5\n" * (limits.IMPORT_BYTES // 2 - 2)),
    "Its JSON values": partial(log, lambda: '{"results": [' + "1," * (limits.IMPORT_BYTES // 2 - 9) + "1]}"),
    "Its cells": partial(log, rows('{"ms": 1}', '{{"k{}": 1}}', 5_000)),
    "The time of its pattern": endless_pattern,
    "Its times": partial(log, lambda: "step:12/9 train_time:1ms\nstep:9999999999/9 train_time:9ms\n"),
    "Its processes": partial(log, rows("run,ms", "{},5", limits.IMPORT_LINES - 1)),
    "Its arms": partial(log, rows("arm,ms", "a{},5", limits.IMPORT_LINES - 1)),
    "A manifest's size": partial(grown, "*/manifest.json", 10**10),
    "Its cases": partial(edited, lambda m: m.update(cases=m["cases"] * (limits.RUN_CASES + 1))),
    "A case's arms": partial(edited, lambda m: m["cases"][0]["arms"].extend(m["cases"][0]["arms"] * limits.CASE_ARMS)),
    "A trial's log": partial(grown, "*/cases/*/*/trials/round-002*", 10**9),
    "An attempt's files": partial(grown, "*/cases/*/*/source/*", 10**10),
}


def main(out: Path) -> int:
    print("| Past the limit | Time | Peak memory |\n| --- | --- | --- |")
    missed = False
    for name, write in INPUTS.items():
        shutil.rmtree(folder := out / "input", ignore_errors=True)
        folder.mkdir(parents=True)
        cost, said = cost_of(write(folder), out / "said.log"), (out / "said.log").read_text()
        if not cost["status"] or not ("over the limit" in said or "alias lies within" in said):
            sys.exit(f"{name} was not refused for that reason:\n{said}")
        print(f"| {name} | {cost['seconds']:.1f} s | {cost['megabytes']:.0f} MB |", flush=True)
        missed |= cost["seconds"] > MOST_S or cost["megabytes"] > MOST_MB
    shutil.rmtree(out / "input")
    return int(missed)


if __name__ == "__main__":
    sys.exit(main(Path(sys.argv[1])))
