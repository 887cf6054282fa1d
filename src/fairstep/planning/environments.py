"""Finds out what each arm's `env` names, and pins it."""

import importlib.util
import re
from pathlib import Path

from fairstep.digests import data_digest
from fairstep.environments.locking.locks import obtain_lock
from fairstep.environments.locking.solving import solve_whole
from fairstep.environments.locking.specs import HOST, Spec, built_in_environments, read_worker_spec
from fairstep.environments.runtimes import runtimes_that_take
from fairstep.environments.software import OwnImage, Software
from fairstep.errors import suggest
from fairstep.records.model import Arm
from fairstep.suite.data import locate
from fairstep.suite.scripts import OWN
from fairstep.suite.task import Task

Definition = Spec | OwnImage | None
"""What an `env` names: an environment.yaml, an image, or None for the Python that runs Fairstep."""
_HOST_NEEDS = ("torch", "numpy", "psutil", "threadpoolctl")


def find_definition(name: str, folder: Path, runtime: str) -> Definition:
    """Raises ValueError with a remedy."""
    if name.lower() in (HOST, OWN):
        return None
    built_in = built_in_environments()
    path = built_in.get(name.lower()) or locate(folder, name)
    if path.is_file() and path.suffix.lower() != ".sif":
        return read_worker_spec(path)
    if image := OwnImage(sha256=data_digest(path), file=path) if path.is_file() else OwnImage.by_digest(name):
        if runtime not in (able := ["auto", *runtimes_that_take(image)]):
            raise ValueError(f"this image cannot run under `runtime: {runtime}`. Use {' or '.join(able)}.")
        return image
    if re.search(r":(?!\s)|@", name):
        raise ValueError(
            f"'{name}' is not pinned, since a tag can move. Name the image as NAME@sha256:DIGEST, with all 64 digits. "
            "`docker images --digests` shows them."
        )
    nearby = [other.name for pattern in ("*.y*ml", "*.sif") for other in sorted(folder.glob(pattern))]
    choices = suggest(name, [*built_in, HOST, *nearby[:20]])
    raise ValueError(f"'{name}' is not a built-in environment, an environment.yaml or an image. {choices}")


def pinned(name: str, definition: Definition, run: Path, platform: str) -> Software:
    """Only an environment that has never been locked needs the network."""
    if isinstance(definition, Spec):
        return Software.of(name, obtain_lock(definition, [run / "locks"], platform, solve_whole))
    return Software.of(name, definition)


def with_sent_environments(task: Task, platform: str, has_gpu: bool) -> Task:
    """For another machine, to which the user's own Python cannot be sent."""

    def sent(arm: Arm) -> Arm:
        if arm.env.lower() != OWN or not arm.script:
            return arm
        wants_gpu = has_gpu if arm.script.chooses_device else arm.device != "cpu"
        env = "cpu-openblas" if platform != "linux-64" else "cuda" if wants_gpu else "cpu-onednn"
        return arm.model_copy(update={"env": env})

    return task.model_copy(update={"arms": list(map(sent, task.arms))})


def host_python_lacks() -> str | None:
    missing = " ".join(name for name in _HOST_NEEDS if importlib.util.find_spec(name) is None)
    return (
        f"`env: host` uses the Python that runs Fairstep, and that Python lacks packages. Run: pip install {missing}"
        if missing
        else None
    )


def in_host_python(task: Task) -> tuple[Task, dict[str, str]]:
    """As a pack runs it. Also the reason to skip each arm that then no longer differs from an earlier one."""
    skipped = {}
    for place, arm in enumerate(task.arms):
        for earlier in (earlier for earlier in task.arms[:place] if earlier.name not in skipped):
            is_alike = arm.model_dump(exclude={"name", "env"}) == earlier.model_dump(exclude={"name", "env"})
            runs_anywhere = earlier.name not in task.only_on
            if is_alike and runs_anywhere and arm.env.lower() != earlier.env.lower():
                skipped[arm.name] = (
                    f"It differs from {earlier.name} only in `env`, "
                    "which a pack ignores because it uses the machine's own Python."
                )
                break
    return task.model_copy(update={"arms": list(map(_in_host_python, task.arms))}), skipped


def _in_host_python(arm: Arm) -> Arm:
    tune = arm.tune and arm.tune.model_copy(update={"axes": [axis for axis in arm.tune.axes if axis.key != "env"]})
    return arm.model_copy(update={"env": HOST, "tune": tune})
