"""`fairstep tune` and train-doctor's `fix` on an unmodified nanoGPT, and then both picks measured afresh.

Usage: python -m benchmarks.tuning.against_train_doctor OUT PYTHON NANOGPT
PYTHON has torch, numpy, requests and train-doctor 0.2. NANOGPT is a checkout of karpathy/nanoGPT.
train-doctor takes no time limit, so Fairstep runs with train-doctor's wall time as its budget, and again with its own
default. A result that OUT already holds is kept.
"""

import json
import shutil
import subprocess
import sys
import time
from pathlib import Path
from typing import Any

from benchmarks.driver import remembered
from benchmarks.scripts import projects
from benchmarks.tuning.pasting import Command, ratio, sections, step_times

ROUNDS, TURNS = 6, 4
_FUSED = ("torch.optim.AdamW(optim_groups, lr=learning_rate, betas=betas, **extra_args)", "**extra_args", "fused=True")
_BEFORE_COMPILING = "# compile the model\n"


def theirs(project: Path, python: Path, copy: Path) -> dict[str, Any]:
    """`--keep` has it patch its copy of the script, if it finds anything."""
    shutil.copytree(project, copy, dirs_exist_ok=True)
    command = ["train-doctor", "fix", "--json", "--keep", "--", "python", *projects.NANOGPT.split()]
    began = time.monotonic()
    done = subprocess.run(command, cwd=copy, env=projects.variables_for(python), capture_output=True)
    return {"headline": json.loads(done.stdout)["headline"], "wall_s": time.monotonic() - began}


def ours(project: Path, python: Path, out: Path, flags: list[str]) -> dict[str, Any]:
    summary = projects.fairstep(["tune", f"python {projects.NANOGPT}", *flags], project, python, out)
    return summary["tunings"][0] | {"wall_s": summary["wall_s"], "unchanged": summary["unchanged"]}


def with_the_paste(project: Path, python: Path, copy: Path, paste: str) -> Command:
    """A copy that is edited as its user would, and the lines for the shell but for the command itself."""
    shutil.copytree(project, copy, dirs_exist_ok=True)
    lines, shell = sections(paste)
    own = "".join(f"{line}\n" for line in lines.splitlines() if "fused=True" not in line)
    edits = {"train.py": (_BEFORE_COMPILING, own + _BEFORE_COMPILING)}
    if "fused=True" in lines:
        edits["model.py"] = _FUSED[0], _FUSED[0].replace(*_FUSED[1:])
    for name, (old, new) in edits.items():
        text = (copy / name).read_text()
        assert old in text
        (copy / name).write_text(text.replace(old, new))
    return Command(python, projects.NANOGPT, copy, "\n".join(shell[:-1]))


def main(folder: str, python: str, nanogpt: str) -> None:
    out, own = Path(folder).absolute(), Path(python)
    project = projects.nanogpt(out, Path(nanogpt), own).folder
    fixed = remembered(out / "train-doctor.json", theirs, project, own, out / "fixed")
    print(fixed, flush=True)
    commands = {"train-doctor": Command(own, projects.NANOGPT, out / "fixed")}
    for name, flags in (("equal", [f"--budget={fixed['wall_s']:.0f}s"]), ("default", [])):
        tuning = remembered(out / f"{name}.json", ours, project, own, out / f"results-{name}", flags)
        print(name, {key: tuning[key] for key in ("chosen", "gain", "verdict", "wall_s", "unchanged")}, flush=True)
        paste = tuning["paste"] if tuning["verdict"] == "faster" else ""  # Otherwise its advice is to change nothing.
        commands[name] = with_the_paste(project, own, out / f"pasted-{name}", paste)
    rounds = [remembered(out / f"afresh-{seed}.json", step_times, commands, {}, TURNS, seed) for seed in range(ROUNDS)]
    for name in ("equal", "default"):
        print(f"Fairstep's pick with the {name} budget, against train-doctor's: {ratio(rounds, 'train-doctor', name)}")


if __name__ == "__main__":
    main(*sys.argv[1:])
