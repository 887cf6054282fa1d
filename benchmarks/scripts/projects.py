"""Other people's training scripts, each in a folder of its own with some data. No script is edited."""

import hashlib
import json
import os
import shutil
import subprocess
import sys
import time
from pathlib import Path
from pydoc_data.topics import topics
from typing import Any, NamedTuple

HERE = Path(__file__).parent
NANOGPT = (
    "train.py config/train_shakespeare_char.py --device=cpu --compile=False --eval_iters=20 --log_interval=1 "
    "--block_size=64 --batch_size=12 --n_layer=4 --n_head=4 --n_embd=128 --max_iters=2000 --lr_decay_iters=2000 "
    "--dropout=0.0"
)
"""As its README has it for a CPU."""
VARIABLES = {"TORCH_FORCE_NO_WEIGHTS_ONLY_LOAD": "1"}
"""The sequence predictor loads a numpy array with torch.load."""
_SINES = (
    "import numpy, torch; torch.save(numpy.sin((numpy.arange(100) + numpy.arange(100)[:, None]) / 20), 'traindata.pt')"
)


class Project(NamedTuple):
    folder: Path
    arguments: str
    mark: str
    """For plain_clock.py."""


def variables_for(python: Path) -> dict[str, str]:
    return os.environ | VARIABLES | {"PATH": f"{python.parent}:{os.environ['PATH']}"}


def nanogpt(out: Path, checkout: Path, python: Path) -> Project:
    if not (folder := out / "nanoGPT").exists():
        shutil.copytree(checkout, folder, ignore=shutil.ignore_patterns(".git"))
        (folder / "data/shakespeare_char/input.txt").write_text("\n".join(topics.values()))
        subprocess.run([python, folder / "data/shakespeare_char/prepare.py"], check=True, capture_output=True)
    return Project(folder, NANOGPT, "1")


def others(out: Path, examples: Path, python: Path) -> dict[str, Project]:
    """`examples` is a checkout of pytorch/examples."""
    found = {
        "lora_trainer": Project(out / "lora_trainer", f"lora_trainer.py --out {out / 'elsewhere'}", "1"),
        "lightning_autoencoder": Project(out / "lightning_autoencoder", "lightning_autoencoder.py", "1"),
        "dcgan": Project(out / "dcgan", "main.py --dataset fake --batchSize 16 --ngf 32 --ndf 32", "2"),
        "word_language_model": Project(out / "word_language_model", "main.py", "backward"),
        "time_sequence_prediction": Project(out / "time_sequence_prediction", "train.py", "1"),
    }
    for name, (folder, _, _) in found.items():
        if folder.exists():
            continue
        if (examples / name).exists():
            shutil.copytree(examples / name, folder, ignore=shutil.ignore_patterns("results"))
        else:
            folder.mkdir(parents=True)
            shutil.copy(HERE / f"{name}.py", folder)
    subprocess.run([python, "-c", _SINES], cwd=found["time_sequence_prediction"].folder, check=True)
    (out / "elsewhere").mkdir(exist_ok=True)
    return found


def digest(*folders: Path) -> str:
    """Of every name and byte in them."""
    whole = hashlib.sha256()
    for path in sorted(path for folder in folders for path in folder.rglob("*")):
        whole.update(bytes(path) + (path.read_bytes() if path.is_file() else b""))
    return whole.hexdigest()


def fairstep(words: list[str], folder: Path, python: Path, out: Path) -> dict[str, Any]:
    """The summary of the whole command, with its `wall_s` and whether the folder was left `unchanged`."""
    shutil.rmtree(out, ignore_errors=True)
    watched = folder, folder.parent / "elsewhere"
    before, began = digest(*watched), time.monotonic()
    command = [Path(sys.executable).with_name("fairstep"), *words, "--json", f"--out={out}"]
    done = subprocess.run(command, cwd=folder, env=variables_for(python), capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout) | {"wall_s": time.monotonic() - began, "unchanged": digest(*watched) == before}
