"""How often the audit complains of honest comparisons, each with a budget of 30 s.

Usage: python -m benchmarks.audit.clean_comparisons OUT
A case that OUT already holds is not measured again, but is audited anew. Those that this host cannot run are left out.
"""

import statistics
import sys
from collections import Counter
from pathlib import Path

from faults.planting import WORKLOAD, measured

MKL, OPENBLAS = {"env": "cpu-onednn"}, {"env": "cpu-openblas"}
PAIRS = {
    "libraries": (MKL, OPENBLAS),
    "identical": (OPENBLAS, OPENBLAS),
    "threads": (MKL, MKL | {"threads": 1}),
    "batch": (OPENBLAS, OPENBLAS | {"params": {"batch": 8}}),
    "compile": (MKL, MKL | {"mode": "compile"}),
    "native": (OPENBLAS, OPENBLAS | {"mode": "native"}),
    "bf16": (MKL, MKL | {"dtype": "bf16"}),
}


def own(base: str, fault: str = "") -> dict:
    return {"name": base, "file": str(WORKLOAD), "params": {"base": base, "fault": fault}}


USUAL = ("libraries", "identical", "threads")
CASES = {
    "microgpt": ({"name": "microgpt"}, (*USUAL, "batch", "compile", "bf16")),
    "adder": ({"name": "adder"}, (*USUAL, "batch", "native", "compile", "bf16")),
    "polynet": ({"name": "polynet"}, (*USUAL, "batch", "compile")),
    "candidates": ({"name": "polynet", "params": {"candidates": 28}}, USUAL),
    "encoder": ({"name": "encoder", "params": {"batch": 1}}, (*USUAL, "bf16")),
    "encoder-eval": ({"name": "encoder", "params": {"batch": 1}, "task": "eval"}, ("libraries", "threads")),
    "gpt2": ({"name": "gpt2", "params": {"batch": 1, "context": 16}}, ("libraries",)),
    "microgpt-wide": ({"name": "microgpt", "params": {"width": 128, "layers": 4, "context": 64}}, (*USUAL, "batch")),
    "adder-small": ({"name": "adder", "params": {"batch": 64}}, ("libraries", "native")),
    "matmul": ({"name": "matmul"}, (*USUAL, "bf16")),
    "bandwidth": ({"name": "bandwidth"}, ("libraries", "threads")),
    "launch": ({"name": "launch"}, ("libraries",)),
    "dropout": (own("cnn"), ("libraries", "threads")),
    "frozen": (own("microgpt", "frozen_backbone"), ("libraries",)),
    "layerdrop": (own("mlp", "dropping_layers"), ("libraries",)),
    "rate-from-zero": (own("mlp", "rate_from_zero"), ("libraries",)),
    "rate-to-zero": (own("mlp", "rate_to_zero"), ("libraries",)),
}


def main(folder: str) -> None:
    out, verdicts, warnings, rules = Path(folder), [], [], Counter()
    runs = [
        (place, name, workload, pair) for name, (workload, pairs) in CASES.items() for place, pair in enumerate(pairs)
    ]
    for _, name, workload, pair in sorted(runs, key=lambda run: run[0]):
        arms = [arm | {"name": label} for label, arm in zip("ab", PAIRS[pair], strict=True)]
        if pair == "bf16" and not {"avx512_bf16", "amx_bf16"} & set(Path("/proc/cpuinfo").read_text().split()):
            continue
        results = measured(out / f"{name}-{pair}", {"budget": 30, "workloads": [workload], "arms": arms}, probes=out)
        (claim,) = results.claims
        listed = [f for f in results.findings if f.judgement.outcome in ("warn", "fail")]
        verdicts.append(claim.verdict)
        warnings.append(sum(f.judgement.outcome == "warn" for f in listed))
        rules.update({(f.rule, f.judgement.outcome) for f in listed})
        print(
            f"{name}, {pair}: {claim.verdict}",
            *(f"{f.rule}: {f.judgement.evidence}" for f in listed),
            sep="\n    ",
            flush=True,
        )
    print(
        f"\n{len(verdicts)} comparisons: {verdicts.count('unfair')} unfair, "
        f"and a median of {statistics.median(warnings):g} warnings"
    )
    print(f"With no warning: {warnings.count(0)}")
    for (rule, outcome), count in rules.most_common():
        print(f"{rule}: {outcome} in {count}")


if __name__ == "__main__":
    main(*sys.argv[1:])
