"""Is a commit that adds 10% of work called slower, and one that adds none not? Through git and the real commands."""

import argparse
import json
import subprocess
import sys
from pathlib import Path

MODEL = """\
import torch
from torch import nn

from fairstep import Workload


def build():  # {comment}
    layers = [nn.Sequential(nn.Linear(256, 256), nn.LayerNorm(256), nn.GELU()) for _ in range({layers})]
    rows = torch.randn(128, 256)
    return Workload(
        model=nn.Sequential(*layers),
        batches=[rows],
        loss=lambda model, x: (model(x) - x).square().mean(),
        optimizer=lambda model: torch.optim.AdamW(model.parameters(), 1e-3),
        items=len(rows),
    )
"""
SUITE = """\
budget: 60s
workloads: [{name: mine, file: model.py}]
arms: [{name: before, source: "git:main"}, {name: after}]
"""
CHANGES = {"an eleventh layer": (11, "ten layers"), "a comment": (10, "only this has changed")}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("out", type=Path, help="finished changes are kept here, and not measured again")
    out = parser.parse_args().out
    fairstep = [sys.executable, "-m", "fairstep"]
    for change, (layers, comment) in CHANGES.items():
        if not (folder := out / change.replace(" ", "-")).exists():
            folder.mkdir(parents=True)
            git = ["git", "-C", folder, "-c", "user.name=benchmark", "-c", "user.email=benchmark@example.invalid"]
            (folder / "suite.yaml").write_text(SUITE)
            (folder / "model.py").write_text(MODEL.format(layers=10, comment="ten layers"))
            for words in ("init -qb main", "add .", "commit -qm before", "switch -qc change"):
                subprocess.run([*git, *words.split()], check=True)
            (folder / "model.py").write_text(MODEL.format(layers=layers, comment=comment))
            subprocess.run([*git, "commit", "-qam", change], check=True)
        subprocess.run([*fairstep, "run", "--suite=suite.yaml"], cwd=folder, check=True, capture_output=True)
        audit = [*fairstep, "audit", "results", "--json", "--fail-on=slower"]
        done = subprocess.run(audit, cwd=folder, capture_output=True)
        (comparison,) = json.loads(done.stdout)["comparisons"]
        ratio = "{value:.3f} ({low:.3f} to {high:.3f})".format(**comparison["speedup"])
        print(f"{change}: {ratio}, {comparison['verdict']}, exit status {done.returncode}")


if __name__ == "__main__":
    main()
