"""The arm that one combination of a search's settings comes to."""

from typing import Any

from fairstep.records.model import Arm, Params, Places, Tuned, changed
from fairstep.suite import scripts


def value_of(arm: Arm, key: str, inner: str | None) -> Any:
    if key == "vars":
        return arm.vars.get(str(inner))
    return getattr(arm, key, None)


def with_settings(arm: Arm, params: Params, name: str, tuned: Tuned) -> Arm:
    """`arm` has its starting settings, and `params` are its workload's. Raises ValueError for a faulty command."""
    assert arm.tune
    update: dict[str, Any] = {"name": name, "tuned": tuned}
    for axis, place in zip(arm.tune.axes, tuned.places, strict=True):
        if place and axis.inner:
            update[axis.key] = update.get(axis.key, getattr(arm, axis.key)) | {axis.inner: axis.values[place]}
        elif place:
            update[axis.key] = axis.values[place]
    args = update.pop("args", arm.tune.args)
    if arm.script:
        given = params | update.get("params", arm.params)
        line, rest = (scripts.filled(scripts.cleaned(part or ""), given) for part in (arm.tune.script, args))
        is_compiled = update.get("mode", arm.mode) == "compile"
        update["script"] = arm.script.model_copy(
            update={"line": scripts.with_args(line, rest), "is_compiled_for_it": is_compiled}
        )
    return arm.model_copy(update=update)


def as_chosen(arm: Arm, params: Params, places: Places, has_started: bool) -> list[Arm]:
    """The arms that are timed for it: itself as it began, as it was tuned, and without each of its new settings.

    Unless it `has_started`, it could not run with its starting settings.
    """
    assert arm.tune
    new = [number for number, place in enumerate(places) if place]

    def made(name: str, role: Any, own: Places) -> Arm:
        return with_settings(arm, params, name, Tuned(arm=arm.name, role=role, places=own))

    arms = [made(f"{arm.name} before tuning", "start", arm.tune.start)] if new and has_started else []
    arms.append(made(arm.name, "chosen", places))
    names = [axis.name for axis in arm.tune.axes]
    for number in new if len(new) > 1 else ():
        axis = arm.tune.axes[number]
        name = axis.name if names.count(axis.name) == 1 else f"{axis.key}.{axis.name}"
        without = made(f"{arm.name} without {name}", "without", changed(places, number, 0))
        arms.append(without.model_copy(update={"train_steps": None}))
    return arms
