"""How long the steps of a case on another host will take, for its estimate and its time limit."""

import contextlib
import json
from pathlib import Path

from fairstep.planning.earlier.notes import REHEARSED_STEPS
from fairstep.planning.plan import Plan
from fairstep.records import layout


def with_step_times(plan: Plan) -> Plan:
    """From the rehearsal or, better, from an attempt on that host, such as one that a time limit cut short."""
    rehearsed = REHEARSED_STEPS.read(plan.run)
    cases = {}
    for key, planned in plan.due().items():
        timed = planned.timed_in or key
        step_s = rehearsed.get(timed, {}) | _logged(layout.case_folder(plan.run, timed))
        cases[key] = planned.model_copy(update={"step_s": step_s})
    return plan.model_copy(update={"cases": plan.cases | cases})


def _logged(case: Path) -> dict[str, float]:
    """Each arm's quickest step in the first trials that it began."""
    found: dict[str, float] = {}
    for log in sorted(case.glob("attempt-*/trials/round-00[01]-*.jsonl")):
        with contextlib.suppress(OSError, ValueError, KeyError), log.open("rb") as file:  # Its end may be cut off.
            arm = json.loads(file.readline())["arm"]
            for event in map(json.loads, file):
                for step_ns in event.get("step_ns", []):
                    found[arm] = min(step_ns / 1e9, found.get(arm, step_ns))
    return found
