"""What was trained, and how many steps the figures rest on."""

from collections.abc import Callable, Mapping, Sequence

from fairstep.analysis.answers.breakdown import steps_are_alike
from fairstep.analysis.answers.standings import Standing
from fairstep.analysis.measurements import Measurement
from fairstep.report.formats import clauses, clipped, counted, isolated, listing, settings
from fairstep.report.text.names import Names, timed_thing
from fairstep.report.text.reasons import amount
from fairstep.stats.groups import grouped

_MOST_PARAMETERS, _LONGEST_PARAMETER = 24, 60
_MOST_VALUES = 3
_SINGULARS = {"items": "item", "steps": "step", "rows": "row"}


def what_was_trained(arms: Sequence[Measurement], names: Names) -> list[str]:
    """Of one workload's arms that ran. What none of them shows is left out."""
    watched = [m for m in arms if m.capabilities.takes_turns]
    said = [_parameters(watched, names), _weights(watched, names), batch_sentence(watched, names)] if watched else []
    return [sentence for sentence in said if sentence]


def in_brief(title: str, standing: Standing, names: Names) -> str | None:
    if not (arms := [m for m in standing.arms if m.ok and m.capabilities.takes_turns]):
        return None
    sizes = [m.execution.ready.parameters for m in arms if m.execution.ready.parameters]
    facts = [f"{_span(sizes)} weights"] if sizes else []
    if steps_are_alike(arms):
        facts.append(f"{_items(arms[0].timing.items_per_step, arms[0].timing.unit)} a step")
    if not names.several_hosts:
        facts.append(f"on {names.host(arms[0].run)}")
    return f"{title}: {', '.join(facts)}" if facts else title


def batch_sentence(arms: Sequence[Measurement], names: Names) -> str | None:
    def batch(m: Measurement) -> str:
        items = arms[0].timing.items_per_step if steps_are_alike(arms) else m.timing.items_per_step
        return _items(items, m.timing.unit)

    items, shaped = _by_side(arms, batch, names), [m for m in arms if m.batch_shapes]
    shapes = _by_side(shaped, lambda m: isolated(m.batch_shapes[0]), names)
    varying = any(len(m.batch_shapes) > 1 for m in shaped)
    shape = f" A batch {'mostly ' if varying else ''}has the shape {shapes}." if shapes else ""
    batches = {m.batches_per_step for m in arms}
    accumulated = f", in {count} batches" if len(batches) == 1 and (count := batches.pop() or 1) > 1 else ""
    return items and f"Each step processes {'about ' if varying else ''}{items}{accumulated}.{shape}"


def _items(count: float, unit: str) -> str:
    """Only Fairstep's own units have a singular that it knows."""
    return f"{amount(count)} {_SINGULARS.get(unit, isolated(unit)) if count == 1 else isolated(unit)}"


def evidence_sentence(arms: Sequence[Measurement]) -> str:
    steps = _span([m.timing.timed_steps for m in arms])
    counts = [m.timing.series.round_count for m in arms]
    things = timed_thing(arms) + ("" if steps == "1" else "s") + (" of each" if len(arms) > 1 else "")
    runs = "all in one run" if max(counts) == 1 else f"spread over {_span(counts)} independent runs"
    taken, kept = sum(m.timing.turns for m in arms), sum(m.timing.counted_turns for m in arms)
    if kept < taken:
        return (
            f"Fairstep counted {steps} {things}, {runs}. It timed {taken:,} short stretches of steps, and left out "
            f"{taken - kept:,} of them because the machine was busy with other work."
        )
    return f"Fairstep {'timed' if arms[0].capabilities.takes_turns else 'read'} {steps} {things}, {runs}."


def _parameters(arms: Sequence[Measurement], names: Names) -> str:
    """Those that an arm sets for itself are what is compared, and are said there."""
    compared = {key for m in arms for key in m.arm.params}
    keys = [key for key in dict.fromkeys(key for m in arms for key in m.params | m.defaults) if key not in compared]

    def stated(key: str) -> str | None:
        own = {m: {key: values[key]} for m in arms if key in (values := m.defaults | m.params)}
        return _by_side(list(own), lambda m: f"`{clipped(settings(own[m]), _LONGEST_PARAMETER)}`", names)

    shown = {key: text for key in keys[:_MOST_PARAMETERS] if (text := stated(key))}
    given = [text for key, text in shown.items() if any(key in m.params for m in arms)]
    left = [text for text in shown.values() if text not in given]
    parts = [listing(given), f"the default{'s' if len(left) > 1 else ''} {listing(left)}" if left else ""]
    if rest := len(keys) - len(shown):
        parts.append(f"{counted(rest, 'further parameter')} that summary.json lists")
    using = ", and ".join(filter(None, parts))
    return f"The workload is {isolated(arms[0].log.case.workload)}{f', with {using}' if using else ''}."


def _weights(arms: Sequence[Measurement], names: Names) -> str | None:
    if not (sized := [m for m in arms if m.execution.ready.parameters]):
        return None
    sizes = _counts({m: m.execution.ready.parameters for m in sized}, names, " weights")
    known = {m: count for m in sized if (count := m.trainable_weights) is not None and m.log.case.task == "train"}
    if not known:
        return f"The model has {sizes}."
    if all(count == m.execution.ready.parameters for m, count in known.items()):
        return f"The model has {sizes}, all of them trainable."
    return f"The model has {sizes}. Training updates {_counts(known, names, ' weights')}."


def _counts(counts: Mapping[Measurement, int], names: Names, noun: str = "") -> str:
    return _by_side(list(counts), lambda m: f"{counts[m]:,}", names, noun) or _span(list(counts.values())) + noun


def _by_side(
    arms: Sequence[Measurement], say: Callable[[Measurement], str], names: Names, noun: str = ""
) -> str | None:
    """One value if they share it, and otherwise whose each is. None if there are too many."""
    groups = list(grouped(arms, say).items())
    if len(groups) == 1:
        return groups[0][0] + noun
    each = [f"{value}{'' if place else noun} for {names.some(own)}" for place, (value, own) in enumerate(groups)]
    return clauses(each) if 0 < len(each) <= _MOST_VALUES else None


def _span(counts: Sequence[int]) -> str:
    return " to ".join(dict.fromkeys([f"{min(counts):,}", f"{max(counts):,}"]))
