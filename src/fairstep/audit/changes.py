"""What else than speed differs between two arms whose suite says that they may differ, in words."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np

from fairstep.analysis.comparisons import Comparison
from fairstep.analysis.measurements import Measurement
from fairstep.analysis.replays import DRAWS, SCALARS, Operation
from fairstep.audit.evidence import apart, counted_alike, listing, undeclared_precision
from fairstep.observations import ParameterCounts

Name = Callable[[Measurement], str]
Kind = Literal["weights", "optimizer", "items", "flops", "precision", "operations", "losses"]
FROM_SHARE = 0.02
_MOST_OPERATIONS, _MOST_SETTINGS = 6, 2
_CHANCE_REACHES = 3
"""In standard errors."""
_GROUPS = {SCALARS: "on single numbers", DRAWS: "that draw random numbers"}


@dataclass(frozen=True)
class Change:
    kind: Kind
    text: str


def changes_of(comparison: Comparison, name: Name = lambda side: side.title) -> list[Change]:
    """Each says how the candidate differs from the baseline. A shifted random stream is no change."""
    if not comparison.is_declared:
        return []
    theirs, ours = comparison.sides
    said: dict[Kind, str | None] = {
        "weights": _weights(ours, theirs, name),
        "optimizer": _optimizer(ours, theirs, name),
        "items": _items(ours, theirs, name),
        "flops": _flops(comparison, name),
        "precision": _precision(ours, theirs, name),
    }
    said["operations"] = operations_in_words(comparison, name, amounts=not any(said.values()))
    step = comparison.agreement.parts_at
    if comparison.agreement.losses == "different" and not (step and comparison.is_shifted_by(step)):
        said["losses"] = "the training losses differ" if ours.capabilities.has_model else "the results differ"
        if comparison.both("own_loop") and (opening := comparison.agreement.opening) and opening.parts_at:
            said["losses"] = f"the training losses differ (by {100 * opening.gap:.2g}% at step {opening.parts_at})"
    return [Change(kind, text) for kind, text in said.items() if text]


def operations_in_words(comparison: Comparison, name: Name, amounts: bool = True) -> str | None:
    """Those that one side never runs. Failing that, and if `amounts` are of interest, those that it runs less."""
    if not (comparison.operations and comparison.operations.differ):
        return None
    found, said = comparison.operations.apart, []
    for place in (1, 0):
        if missing := [operation for operation in found if not operation.calls[place]]:
            adds = comparison.is_declared and not place  # It is the candidate that was changed.
            subject = f"{name(comparison.candidate)} adds" if adds else f"{name(comparison.sides[place])} leaves out"
            said.append(f"{subject} {_named(missing)}")
    if said or not amounts:
        return ", and ".join(said) or None
    most, ours = found[0], name(comparison.candidate)
    in_calls = most.calls[0] != most.calls[1]
    other, own = most.calls if in_calls else most.elements
    rest = f", and they also differ in {_named(found[1:])}" if found[1:] else ""
    unit = f"{'call' if in_calls else 'element'}{'' if own == 1 else 's'} {'of' if in_calls else 'in'}"
    return f"a step of {ours} has {_amount(own)} {unit} {_named([most])} instead of {_amount(other)}{rest}"


def _named(operations: Sequence[Operation]) -> str:
    names = [f"those {_GROUPS[one.name]}" if one.name in _GROUPS else f"`{one.name}`" for one in operations]
    if len(names) > _MOST_OPERATIONS + 1:
        names[_MOST_OPERATIONS:] = [f"{len(names) - _MOST_OPERATIONS} more"]
    if len(names) > 1:
        return f"the operations {listing(names)}"
    group = _GROUPS.get(operations[0].name)
    return f"operations {group}" if group else f"the operation {names[0]}"


def _amount(number: float) -> str:
    return f"{number:,.0f}" if number >= 1000 else f"{number:.4g}"


def _weights(ours: Measurement, theirs: Measurement, name: Name) -> str | None:
    sizes = {side: side.execution.ready.parameters for side in (ours, theirs)}
    seen = {side: [one.parameters for one in side.inspections if one.parameters] for side in sizes}
    if all(seen.values()):
        # From the inspection by which the most had moved, since a rate may start at zero.
        fewer, more = sorted(seen, key=lambda side: max(map(_learning, seen[side])))
        least, most = (max(seen[side], key=_learning) for side in (fewer, more))
        amounts = f"{_learning(least):,} weights instead of {_learning(most):,}"
        if apart(_learning(least), _learning(most), FROM_SHARE):
            if not least.last_layers:
                return f"{name(fewer)} trains {amounts}"
            if least.last_layers == 1:
                return f"{name(fewer)} trains only its last layer ({amounts})"
            return f"{name(fewer)} trains only its last {least.last_layers} layers ({amounts})"
    if all(sizes.values()) and sizes[ours] != sizes[theirs]:
        return f"the model of {name(ours)} has {sizes[ours]:,} weights instead of {sizes[theirs]:,}"
    return None


def _learning(counts: ParameterCounts) -> int:
    return counts.moved if counts.learning is None else counts.learning


def _optimizer(ours: Measurement, theirs: Measurement, name: Name) -> str | None:
    own, other = (side.start.origin.optimizer if side.start and side.start.origin else {} for side in (ours, theirs))
    described = [side.execution.ready.optimizer for side in (ours, theirs)]
    if own and other and own["class"] != other["class"]:
        return f"the optimizer of {name(ours)} is {own['class']} instead of {other['class']}"
    if keys := [key for key in own if own[key] != other.get(key, own[key])]:
        settings = " and ".join(f"{key} {own[key]} instead of {other[key]}" for key in keys[:_MOST_SETTINGS])
        return f"the optimizer of {name(ours)} has {settings}"
    if described[0] != described[1] and ours.capabilities.uses_torch and theirs.capabilities.uses_torch:
        return f"the optimizer of {name(ours)} is {described[0]} instead of {described[1]}"
    return None


def _items(ours: Measurement, theirs: Measurement, name: Name) -> str | None:
    series = [side.logged[0].blocks_of().items for side in (ours, theirs)]
    shared = [items[: min(map(len, series))] for items in series]
    own, other = (float(items.mean()) for items in shared)
    unit, other_unit = (side.timing.unit for side in (ours, theirs))
    if unit != other_unit:
        return f"{name(ours)} counts {unit} where {name(theirs)} counts {other_unit}"
    # Batches of varying lengths that are drawn in another order differ by this much.
    by_chance = _CHANCE_REACHES * (sum(float(items.var()) for items in shared) / len(shared[0])) ** 0.5
    if not apart(own, other, FROM_SHARE) or abs(own - other) <= by_chance:
        return None
    if unit == "rows" and np.median(shared[0]) != np.median(shared[1]):
        own, other = (float(np.median(items)) for items in shared)  # An epoch's last batch is short.
    return f"a step of {name(ours)} has {_amount(own)} {unit} instead of {_amount(other)}"


def flops_ratio(comparison: Comparison) -> float | None:
    """The candidate's FLOPs for each item over the baseline's, if they were seen to differ."""
    if not counted_alike(comparison):
        return None
    replayed = comparison.operations
    other, own = replayed.flops_per_item if replayed else map(_flops_per_item, comparison.sides)
    if not (own and other and apart(own, other, FROM_SHARE)):
        return None
    by_chance = replayed and not replayed.differ and comparison.shift is not None
    if by_chance and not _items(comparison.candidate, comparison.baseline, lambda side: side.title):
        return None
    return own / other


def _flops(comparison: Comparison, name: Name) -> str | None:
    if (ratio := flops_ratio(comparison)) is None:
        return None
    return f"{name(comparison.candidate)} does {ratio:.3g} times as much arithmetic for each item"


def _flops_per_item(side: Measurement) -> float | None:
    """Of the products in its last inspection."""
    if not side.inspections:
        return None
    seen = side.inspections[-1]
    return sum(seen.product_flops) / (sum(seen.items) or side.timing.items_per_step * len(seen.product_flops))


def _precision(ours: Measurement, theirs: Measurement, name: Name) -> str | None:
    if not (ours.inspections and theirs.inspections):
        return None
    for side, other in ((ours, theirs), (theirs, ours)):
        own, others = (undeclared_precision(one, one.inspections[-1]) for one in (side, other))
        if own - others:
            return f"only {name(side)} uses {listing(sorted(own - others))}"
    return None
