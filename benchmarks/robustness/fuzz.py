"""Fuzzes the run reader, the importers and the YAML reader, and keeps each distinct fault in OUT.

Usage: python -m benchmarks.robustness.fuzz OUT runs|logs|log-bytes|yaml-bytes [--seconds N] [--seed N] [--runs DIR...]
`runs` and `logs` change fields and numbers, and mostly make the checksums agree again. The other two need atheris,
which follows coverage.
"""

import argparse
import random
import shutil
import sys
import time
import traceback
from collections import Counter
from collections.abc import Callable
from pathlib import Path

from benchmarks import ROOT

HANG_S = 10


def by_fields(asked: argparse.Namespace) -> int:
    import fuzzing

    work, made_up = asked.out / "work", asked.out / "made-up"
    if not made_up.exists():
        fuzzing.write_varied_runs(made_up)
    bases = asked.runs or [made_up, ROOT / "tests/runs/format-1"]

    def try_runs(draw: random.Random) -> bool:
        shutil.copytree(draw.choice(bases), work, dirs_exist_ok=True)
        (work / "changed.txt").write_text("\n".join(fuzzing.spoil(work, draw, reseal=draw.random() < 0.9)))
        results = fuzzing.sound(work)
        return bool(results) and not any(log.damage for run in results.runs for log in run.cases)

    def try_log(draw: random.Random) -> bool:
        return fuzzing.try_import(fuzzing.spoilt_text(draw.choice(fuzzing.LOGS + fuzzing.UNCLEAR_LOGS), draw), work)

    attempt: Callable[[random.Random], bool] = try_runs if asked.target == "runs" else try_log
    seed, accepted, faults, deadline_s = asked.seed, 0, Counter[str](), time.monotonic() + asked.seconds
    while (began_s := time.monotonic()) < deadline_s:
        shutil.rmtree(work, ignore_errors=True)
        work.mkdir()
        try:
            accepted += attempt(random.Random(seed))
            assert time.monotonic() - began_s < HANG_S, "It hangs."
        except Exception as error:
            frames = [
                frame for frame in traceback.extract_tb(error.__traceback__) if "site-packages" not in frame.filename
            ]
            place = f"{type(error).__name__} at {Path(frames[-1].filename).name}:{frames[-1].lineno}"
            faults[place] += 1
            if faults[place] == 1:
                (work / "traceback.txt").write_text(traceback.format_exc())
                shutil.copytree(work, asked.out / f"fault-{asked.target}-{seed}", dirs_exist_ok=True)
                print(f"Seed {seed}: {place}: {error!s:.150}", flush=True)
        seed += 1
    print(f"{seed - asked.seed:,} inputs, of which {accepted:,} were taken as whole and {faults.total()} met a fault.")
    return int(bool(faults))


def by_bytes(asked: argparse.Namespace) -> None:
    import atheris

    is_yaml = asked.target == "yaml-bytes"
    watched = ["fairstep", "ruamel"] if is_yaml else ["fairstep"]
    with atheris.instrument_imports(include=watched):
        import fuzzing

        fuzzing.try_import(b"", asked.out)  # The formats are imported on first use.
    (corpus := asked.out / asked.target).mkdir(exist_ok=True)
    for number, text in enumerate([fuzzing.SUITE] if is_yaml else fuzzing.LOGS + fuzzing.UNCLEAR_LOGS):
        (corpus / f"seed-{number}").write_text(text)
    attempt = fuzzing.try_yaml if is_yaml else fuzzing.try_import
    flags = [f"-max_total_time={asked.seconds}", f"-timeout={HANG_S}", f"-artifact_prefix={asked.out}/"]
    atheris.Setup([sys.argv[0], str(corpus), f"-seed={asked.seed + 1}", *flags], lambda data: attempt(data, asked.out))
    atheris.Fuzz()


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("out", type=Path)
    parser.add_argument("target", choices=["runs", "logs", "log-bytes", "yaml-bytes"])
    parser.add_argument("--seconds", type=int, default=60)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--runs", type=Path, nargs="+", help="folders to start from (default: those of the tests)")
    arguments = parser.parse_args()
    arguments.out.mkdir(parents=True, exist_ok=True)
    sys.exit((by_bytes if arguments.target.endswith("bytes") else by_fields)(arguments))
