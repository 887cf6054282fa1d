"""Turns each arm that has a `grid` into an arm for each combination of its values."""

import itertools
import json
import math
from dataclasses import replace
from typing import Any, NamedTuple

from fairstep import limits
from fairstep.records.model import GridPoint
from fairstep.suite.hiding import SuiteFile, Written
from fairstep.suite.schema import ArmEntry, Suite
from fairstep.yamlfile import Place, fold_key

_OF_NAMES = ("params", "vars")


class _Axis(NamedTuple):
    keys: tuple[str, ...]
    """Under `grid`, and likewise under the arm."""
    values: list[Any]
    typed: list[str]


def with_grids_expanded(suite: Suite, file: SuiteFile) -> tuple[Suite, SuiteFile]:
    """The file that is returned still finds the line on which each arm's keys were written."""
    if not any(entry.grid for entry in suite.arms):
        return suite, file
    arms, written = list[ArmEntry](), list[Written]()
    for index, entry in enumerate(suite.arms):
        axes = _axes(entry, file, index)
        if len(arms) + math.prod(len(axis.values) for axis in axes.values()) > limits.CASE_ARMS:
            problem = f"the arms come to over {limits.CASE_ARMS:,}, which is the limit. A grid gives every combination."
            raise file.error(["arms", index, "grid"], problem)
        for places in itertools.product(*(range(len(axis.values)) for axis in axes.values())):
            point = dict(zip(axes, places, strict=True))
            arms.append(_arm_at(entry, axes, point) if axes else entry)
            written.append(Written(index, {axes[name].keys: place for name, place in point.items()}))
    return suite.model_copy(update={"arms": arms}), replace(file, arms=written)


def _axes(entry: ArmEntry, file: SuiteFile, index: int) -> dict[str, _Axis]:
    """In the order in which they were written. Each has its last key for a name, unless two would share that."""
    if entry.grid is None:
        return {}
    found = []
    for key in filter(lambda key: getattr(entry.grid, key, None), map(fold_key, file.typed(["arms", index, "grid"]))):
        given = getattr(entry.grid, key)
        for keys, values in (((key, name), given[name]) for name in given) if key in _OF_NAMES else [((key,), given)]:
            place: Place = ["arms", index, "grid", *keys]
            if keys[-1] in (getattr(entry, key) if key in _OF_NAMES else entry.model_fields_set):
                raise file.error(place, f"the arm also sets `{keys[-1]}` outside its grid. Remove one of the two.")
            typed = [_shown(file.typed([*place, number])) for number in range(len(values))]
            for number in (number for number, value in enumerate(values) if repr(value) in map(repr, values[:number])):
                raise file.error([*place, number], f"this list has the value {typed[number]} twice.")
            found.append(_Axis(keys, values, [str(file.scrubber.setting(keys[-1], one)) for one in typed]))
    names = [axis.keys[-1] for axis in found]
    return {name if names.count(name) == 1 else ".".join(one.keys): one for name, one in zip(names, found, strict=True)}


def _shown(typed: object) -> str:
    return (typed if isinstance(typed, str) else json.dumps(typed, ensure_ascii=False).replace('"', "")) or "none"


def _arm_at(entry: ArmEntry, axes: dict[str, _Axis], places: dict[str, int]) -> ArmEntry:
    settings = {name: axes[name].typed[place] for name, place in places.items()}
    words = [entry.name, *(f"{name}={value}" for name, value in settings.items())]
    update: dict[str, Any] = {"name": " ".join(words).replace("/", "_"), "grid": None}
    for name, place in places.items():
        (key, *inner), value = axes[name].keys, axes[name].values[place]
        update[key] = update.get(key, getattr(entry, key)) | {inner[0]: value} if inner else value
    return entry.model_copy(update=update).at(GridPoint(name=entry.name, settings=settings, places=places))
