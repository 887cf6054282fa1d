"""Turns an arm's `tune` into the axes of a search."""

import math
import re
from collections.abc import Callable, Iterator, Mapping
from typing import Any

from fairstep import limits
from fairstep.records.model import Arm, Axis, Tune, TunedKey
from fairstep.suite.hiding import SuiteFile
from fairstep.suite.schema import ArmEntry, Suite, WorkloadEntry
from fairstep.suite.searches.allocators import ALLOCATORS
from fairstep.suite.searches.settings import value_of
from fairstep.yamlfile import Place, fold_key

Check = Callable[[Place, str, Any], Any]
"""Given its place, the name of a parameter and a value, it returns the value as the workload takes it."""

AND_SO_ON = ("...", "…")
_DOUBLINGS = 12
AUTO: dict[TunedKey, list[Any]] = {
    "allocator": list(ALLOCATORS)[1:],
    "fused": [True],
    "channels_last": [True],
    "threads": ["half", 1, 2, 4, 8, 16, 32, "smt"],
    "bind": [True, False],
    "env": ["cpu-openblas"],
    "data_on_device": [True, False],
    "mode": ["graph", "compile", "compile+graph"],
}
"""The search leaves out those that do not apply to its machine or its model."""


def first_values(entry: ArmEntry) -> dict[str, Any]:
    """Of the parameters that it tunes. A script starts with these where nothing else fills its command."""
    return {name: values[0] for name, values in entry.tune.params.items()} if entry.tune else {}


def with_tune(
    arm: Arm,
    suite: Suite,
    file: SuiteFile,
    index: int,
    workload: WorkloadEntry,
    params: Mapping[str, Any],
    check: Check,
) -> Arm:
    """`params` are those that the arm at this `index` starts with."""
    entry, place = suite.arms[index], ("arms", index, "tune")
    if entry.tune is None:
        return arm
    if workload.target:
        problem = (
            f"'{workload.name}' has a `target`, and a search goes by the speed of a step. Find the settings without "
            "the target first, and then write them into this arm. To choose a learning rate, use a `grid`."
        )
        raise file.error(place, problem)
    axes = list(_listed(arm, entry, file, place, params, check))
    if (count := math.prod(len(axis.values) - (not axis.lists_start) for axis in axes)) > limits.TUNED_COMBINATIONS:
        raise file.error(place, f"this has {count:,} combinations, and the limit is {limits.TUNED_COMBINATIONS:,}.")
    if entry.tune.auto:
        axes += (axis for axis in _automatic(arm, entry) if not getattr(entry.tune, axis.key))
    asked = next((one for one in suite.projections if one.workload == workload.name and (one.steps or one.items)), None)
    tune = Tune(
        axes=axes,
        script=(entry.script or workload.script) if arm.script else None,
        args=entry.args,
        steps=asked.steps if asked else arm.train_steps,
        items=asked.items if asked else None,
    )
    return arm.model_copy(update={"tune": tune})


def _listed(
    arm: Arm, entry: ArmEntry, file: SuiteFile, place: Place, params: Mapping[str, Any], check: Check
) -> Iterator[Axis]:
    assert entry.tune
    written: list[Any] = list(map(fold_key, typed)) if isinstance(typed := file.typed(place), dict) else []
    for key in (key for key in written if key != "auto" and getattr(entry.tune, key, None)):
        given = getattr(entry.tune, key)
        for inner, values in given.items() if isinstance(given, dict) else [(None, given)]:
            own: Place = [*place, key, *([inner] if inner else [])]
            listed, doubled = _with_doublings(values, file, own)
            if key == "params":
                listed = [check([*own, number], str(inner), value) for number, value in enumerate(listed)]
            for number in (number for number, value in enumerate(listed) if repr(value) in map(repr, listed[:number])):
                raise file.error([*own, number], f"this list has the value {listed[number]} twice.")
            start = params.get(str(inner)) if key == "params" else value_of(arm, key, inner)
            start = (entry.args or "") if key == "args" else start
            others = [value for value in (*listed, *doubled) if value != start]
            yield Axis(
                key=key,
                inner=inner,
                values=[start, *others],
                lists_start=start in (*listed, *doubled),
                doubles_from=next((at for at, value in enumerate(others, 1) if value in doubled), None),
            )


def _with_doublings(values: list[Any], file: SuiteFile, place: Place) -> tuple[list[Any], list[Any]]:
    """Those that are written out, and those that `...` stands for."""
    if not any(value in AND_SO_ON for value in values):
        return values, []
    *listed, last = values
    if last not in AND_SO_ON or not listed or not all(re.fullmatch(r"[1-9]\d*", str(value)) for value in listed):
        raise file.error(
            place, "`...` goes on doubling, so it comes last and after whole numbers, as in [32, 64, ...]."
        )
    if "params" not in place:
        raise file.error(place, "`...` is only for `params`. Write these values out.")
    largest = max(listed, key=int)
    return listed, [type(largest)(int(largest) * 2**power) for power in range(1, _DOUBLINGS + 1)]


def _automatic(arm: Arm, entry: ArmEntry) -> Iterator[Axis]:
    """What the arm sets itself stays, since that may be what it is there to show."""
    stated: set[str] = {
        key for key in AUTO if key in entry.model_fields_set or getattr(arm, key) != getattr(entry, key)
    }
    variables = [*arm.vars, *(entry.tune.vars if entry.tune else ())]
    variables += re.findall(r"(\w+)=", arm.script.line) if arm.script else []
    for key, pattern in (
        ("threads", r"\w+_NUM_THREADS"),
        ("bind", "OMP_P(ROC_BIND|LACES)"),
        ("allocator", "MALLOC_.*"),
    ):
        stated |= {key} if any(re.fullmatch(pattern, name) for name in variables) else set()
    is_free = entry.env is None and arm.env == "cpu-onednn" and not re.search("mkl|onednn", entry.written_name.lower())
    stated = stated - {"env"} if is_free else stated | {"env"}
    stated |= {"data_on_device"} if arm.script else set()
    for key in (key for key in AUTO if key not in stated):
        yield Axis(key=key, values=[value_of(arm, key, None), *AUTO[key]], is_auto=True)
