"""`fewer_threads`: the arms that a case gains on a host with many cores."""

from fairstep.records.model import Arm, HostFacts
from fairstep.suite.task import Task

OWN_KEYS = {"name", "threads", "added_for", "train_steps", "grid"}
"""In which an added arm differs from its original."""
_FEWEST_CORES = 4
COUNTS = (1, 4, 16, 64)


def arms_with_fewer_threads(task: Task, running: list[Arm], host: HostFacts) -> list[Arm]:
    """Copies of its first CPU arm, each with at most half the cores. One that the suite has already is left out."""
    original = next((arm for arm in running if arm.device == "cpu" and arm.threads is None and not arm.tune), None)
    if original is None or original.name in task.variants or host.default_threads < _FEWEST_CORES:
        return []
    names, settings = {arm.name for arm in task.arms}, [_settings(arm, host) for arm in running]
    added = []
    for count in (count for count in COUNTS if 2 * count <= host.default_threads):
        name = f"{original.name}-{count}-{'threads' if count > 1 else 'thread'}"
        arm = original.model_copy(
            update={"name": name, "threads": count, "added_for": original.name, "train_steps": None, "grid": None}
        )
        if name not in names and _settings(arm, host) not in settings:
            added.append(arm)
    return added


def _settings(arm: Arm, host: HostFacts) -> dict[str, object]:
    return arm.model_dump(exclude=OWN_KEYS) | {"threads": host.threads_for(arm)}
