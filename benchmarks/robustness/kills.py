"""Kills the workflow at random moments, and checks that nothing measured is lost and nothing is left running.

It begins with an empty cache, so that the first kills fall into downloads and the building of an image.
"""

import argparse
import contextlib
import json
import os
import random
import signal
import subprocess
import sys
import time
from collections import Counter
from pathlib import Path

import psutil

SUITE = """\
budget: 4s
workloads: [{name: microgpt, params: {width: 16, layers: 1, context: [8, 16, 24]}}]
arms: [{name: a, env: cpu-openblas}, {name: b, env: cpu-openblas}]
"""
BLOWS = [
    ("Ctrl-C", signal.SIGINT, "group"),
    ("SIGTERM", signal.SIGTERM, "fairstep"),
    ("SIGTERM", signal.SIGTERM, "snakemake"),
    ("SIGKILL", signal.SIGKILL, "group"),
    ("SIGKILL", signal.SIGKILL, "fairstep"),
    ("SIGKILL", signal.SIGKILL, "snakemake"),
]
COMMAND = [sys.executable, "-m", "fairstep", "run", "--suite=suite.yaml", "--again"]


def finished_trials(out: Path) -> set[bytes]:
    """Their logs, wherever they are: a case that resumes moves those of its unfinished round aside."""
    logs = [path.read_bytes() for path in out.glob("results/*/*/cases/**/trials/*.jsonl")]
    return {log for log in logs if log.endswith(b"\n") and b'"closed"' in log.splitlines()[-1]}


def stage(workflow: psutil.Process) -> str:
    with contextlib.suppress(psutil.Error):
        for words in (process.cmdline() for process in workflow.children(recursive=True)):
            if "fairstep.workflow" in words:
                return words[words.index("fairstep.workflow") + 1]
    return "between jobs"


def kill_once(out: Path, blow: tuple[str, int, str], after_s: float) -> dict[str, object] | None:
    """None if the workflow had finished by then."""
    name, number, whom = blow
    with (out / "printed.txt").open("w") as printed:
        workflow = psutil.Popen(COMMAND, cwd=out, stdout=printed, stderr=printed, start_new_session=True)
    started, deadline = {workflow}, time.monotonic() + after_s
    while time.monotonic() < deadline or (whom == "snakemake" and not workflow.children()):
        if workflow.poll() is not None:
            if workflow.returncode:
                raise SystemExit(f"It did not resume:\n{(out / 'printed.txt').read_text()}")
            return None
        with contextlib.suppress(psutil.Error):
            started.update(workflow.children(recursive=True))
        time.sleep(0.05)
    before, during = finished_trials(out), stage(workflow)
    started.update(workflow.children(recursive=True))
    if whom == "group":
        os.killpg(workflow.pid, number)
    else:
        (workflow if whom == "fairstep" else workflow.children()[0]).send_signal(number)
    began = time.monotonic()
    while (left := [p for p in started if is_alive(p)]) and time.monotonic() < began + 30:
        time.sleep(0.05)
    stop_s, names = time.monotonic() - began, [process.name() for process in left]
    for process in left:
        process.kill()
    workflow.wait()
    return {
        "blow": f"{name} to {whom}",
        "stage": during,
        "lost": len(before - finished_trials(out)),
        "left": names,
        "stop_s": round(stop_s, 1),
        "traceback": "Traceback" in (out / "printed.txt").read_text(),
    }


def is_alive(process: psutil.Process) -> bool:
    with contextlib.suppress(psutil.Error):
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    return False


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("out", type=Path, help="the kills so far are kept here")
    parser.add_argument("--kills", type=int, default=30)
    arguments = parser.parse_args()
    (out := arguments.out.resolve()).mkdir(parents=True, exist_ok=True)
    (out / "suite.yaml").write_text(SUITE)
    (noted := out / "kills.jsonl").touch()
    os.environ["FAIRSTEP_CACHE"] = str(out / "cache")
    signal.signal(signal.SIGINT, signal.default_int_handler)  # In the background it would be ignored, and inherited so.
    draw, seen = random.Random(len(noted.read_text())), finished_trials(out)
    while (done := len(noted.read_text().splitlines())) < arguments.kills:
        is_setting_up = done < len(BLOWS)
        if not is_setting_up and not (out / "results/report.pdf").exists() and not seen:
            subprocess.run(COMMAND, cwd=out, check=True, capture_output=True)
        if row := kill_once(out, BLOWS[done % len(BLOWS)], draw.uniform(0, 40 if is_setting_up else 28)):
            print(row, flush=True)
            with noted.open("a") as file:
                file.write(json.dumps(row) + "\n")
        seen |= finished_trials(out)
    subprocess.run(COMMAND, cwd=out, check=True, capture_output=True)
    audit = subprocess.run([*COMMAND[:3], "audit", "results", "--json"], cwd=out, capture_output=True)
    logs = [f["outcome"] for f in json.loads(audit.stdout)["findings"] if f["rule"].endswith("-logs")]
    rows, now = [json.loads(line) for line in noted.read_text().splitlines()], finished_trials(out)
    print(f"{len(rows)} kills, by stage: {dict(Counter(row['stage'] for row in rows))}")
    print(f"Finished trials lost: {sum(row['lost'] for row in rows)} at a kill,", end=" ")
    print(f"and {len(seen - now)} of {len(seen)} by the end")
    print(f"Processes left: {sum(len(row['left']) for row in rows)}; tracebacks: {sum(r['traceback'] for r in rows)}")
    print(f"Longest stop: {max(row['stop_s'] for row in rows)} s; checks of the last run's logs: {Counter(logs)}")


if __name__ == "__main__":
    main()
