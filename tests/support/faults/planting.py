"""Measures a suite with the real loop and real workers, giving some arms a fault that the suite does not declare."""

import json
from dataclasses import replace
from pathlib import Path
from unittest.mock import patch

from rich.console import Console

from fairstep.audit.results import audit_runs
from fairstep.hosts.exclusive import exclusive_host
from fairstep.measure.trial import LiveTrial
from fairstep.planning.planner import make_plan
from fairstep.planning.request import make_request
from fairstep.records.reading import read_runs
from fairstep.workflow import jobs

WORKLOAD = Path(__file__).with_name("workload.py")
PLAIN = {"name": "plain", "env": "cpu-openblas"}


def measured(folder, suite, hidden=None, probes=None, name="suite", **given):
    """`hidden` has each arm's further parameters. Probes are shared through the folder `probes`."""
    folder.mkdir(parents=True, exist_ok=True)
    (file := folder / f"{name}.yaml").write_text(suite if isinstance(suite, str) else json.dumps(suite))
    if not any(folder.glob("*/*/cases/*/*/attempt.json")):
        given |= {"suite": file, "out": folder}
        plan = make_plan(make_request("laptop", given, again=False))
        begin = LiveTrial.__init__

        # A variable could do this, but each arm would then have to import torch for itself.
        def planted(trial, context, spec, parent):
            task = context.task.model_copy(
                update={"params": context.task.params | (hidden or {}).get(spec.arm.name, {})}
            )
            begin(trial, replace(context, task=task), spec, parent)

        with (
            patch.object(LiveTrial, "__init__", planted),
            patch.object(jobs, "_probe_file", lambda _, key: (probes or folder) / f"{key}.json"),
            patch("fairstep.planning.progress._console", Console(quiet=True)),
            exclusive_host(),
        ):
            for key in plan.cases:
                jobs.case(plan, key)
    return audit_runs(*read_runs([folder]))


def planted_suite(base, arms, budget_s, **params):
    workload = {"name": base, "file": str(WORKLOAD), "params": {"base": base, **params}}
    return {"budget": budget_s, "target_error": "0%", "workloads": [workload], "arms": arms}


def plant(folder, plantings, probes=None, share=1.0):
    """All in one case, so they must have one `base`. Returns the claim of each against a plain arm."""
    arms = [PLAIN | {"name": f"arm {number}"} | planting.arm for number, planting in enumerate(plantings, 1)]
    hidden = {
        arm["name"]: {"fault": planting.fault, "strength": planting.strength, "start": planting.start}
        for arm, planting in zip(arms, plantings, strict=True)
    }
    budget_s = share * max(planting.seconds for planting in plantings) * (len(plantings) + 1)
    results = measured(folder, planted_suite(plantings[0].base, [PLAIN, *arms], budget_s), hidden, probes)
    return results, [arm["name"] for arm in arms]


def complaints(results, arm):
    """By rule, each warning or failure of this arm, of its comparison or of its case."""
    own = (f for f in results.findings if f.measurement is None or f.measurement.arm.name == arm)
    return {f.rule: f.judgement for f in own if f.judgement.outcome in ("warn", "fail")}


def verdict(results, arm):
    return next((claim.verdict for claim in results.claims if claim.comparison.candidate.arm.name == arm), None)
