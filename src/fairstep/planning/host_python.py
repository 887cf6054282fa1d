"""A packed case runs every arm in its host's own Python."""

from fairstep.environments.locking.specs import HOST
from fairstep.suite.task import Task


def in_host_python(task: Task) -> tuple[Task, dict[str, str]]:
    """Also the reason to skip each arm that has nothing left to tell it from an earlier one."""
    skipped = {}
    for place, arm in enumerate(task.arms):
        for earlier in (earlier for earlier in task.arms[:place] if earlier.name not in skipped):
            is_alike = arm.model_dump(exclude={"name", "env"}) == earlier.model_dump(exclude={"name", "env"})
            runs_anywhere = earlier.name not in task.only_on
            if is_alike and runs_anywhere and arm.env.lower() != earlier.env.lower():
                skipped[arm.name] = (
                    f"It differs from {earlier.name} only in `env`, and a pack has only the host's Python."
                )
                break
    return task.model_copy(update={"arms": [arm.model_copy(update={"env": HOST}) for arm in task.arms]}), skipped
