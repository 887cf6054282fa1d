"""Checks a workload's `target` against the rest of its suite, and fills in what it leaves out."""

import re
from collections.abc import Collection

from fairstep.errors import suggest
from fairstep.records.model import LOSS_NAMES, TRAINING_LOSS, GridPoint, Target
from fairstep.suite.schema import Suite, TargetEntry
from fairstep.suite.task import Task
from fairstep.yamlfile import Place, YamlFile

_A_LEARNING_RATE = re.compile(r"(\w*[_.-])?(lr|learning[_-]?rate)|rate", re.IGNORECASE)
_USUAL_LOOKS = 100


def with_target(task: Task, suite: Suite, file: YamlFile, index: int) -> Task:
    if (entry := suite.workloads[index].target) is None:
        return task
    place: Place = ["workloads", index, "target"]
    level = entry.above if entry.below is None else entry.below
    assert level is not None
    target = Target(
        metric=_metric(entry, task, file, place),
        pattern=entry.pattern,
        direction="above" if entry.below is None else "below",
        level=level,
        every=entry.every or max(1, entry.max_steps // _USUAL_LOOKS),
        max_steps=entry.max_steps,
        tuned=_tuned(entry, [arm.grid for arm in task.arms if arm.grid], file, place),
    )
    if target.metric == TRAINING_LOSS and target.direction == "above":
        raise file.error([*place, "above"], "the training loss falls. Use `below`, or name another `metric`.")
    tuning_seeds = entry.tuning_seeds if target.tuned else 0
    return task.model_copy(update={"target": target, "seeds": entry.seeds, "tuning_seeds": tuning_seeds})


def _metric(entry: TargetEntry, task: Task, file: YamlFile, place: Place) -> str:
    if entry.pattern and not task.is_a_script:
        problem = "only a script's output is read. Use `metric`, with a key of what the workload's `evaluate` returns."
        raise file.error([*place, "pattern"], problem)
    if entry.pattern:
        words = re.match(r"[\^\s]*([^\W\d](?:[\w /-]*\w)?)[\s:=]*(\\s[*+]?)?\(", entry.pattern)
        return entry.metric or next(iter(re.compile(entry.pattern).groupindex), words[1] if words else "printed number")
    if task.file:
        return entry.metric or TRAINING_LOSS
    if entry.metric not in (None, *LOSS_NAMES):
        remedy = "Give the workload a `file`"
        if task.is_a_script:
            remedy = (
                f"To read a number that it prints, add a `pattern`, such as '{re.escape(str(entry.metric))} ([\\d.]+)'"
            )
        problem = f"this workload has no `evaluate`. {remedy}, or use `metric: {TRAINING_LOSS}`."
        raise file.error([*place, "metric"], problem)
    return TRAINING_LOSS


def _tuned(entry: TargetEntry, points: Collection[GridPoint], file: YamlFile, place: Place) -> list[str]:
    axes = list(dict.fromkeys(axis for point in points for axis, number in point.places.items() if number))
    if entry.tuned is None:
        return [axis for axis in axes if _A_LEARNING_RATE.fullmatch(axis)]
    for name in (name for name in entry.tuned if name not in axes):
        hint = suggest(name, axes) if axes else "Give an arm a `grid` with several values of it."
        raise file.error([*place, "tuned"], f"no arm's `grid` varies '{name}'. {hint}")
    return entry.tuned
