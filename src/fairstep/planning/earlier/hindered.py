"""Whether a stored result was spoilt by something that has since been put right."""

from collections.abc import Iterable, Mapping
from pathlib import Path

from fairstep.hosts.hindrances import BATTERY, CONTAINERS, GOVERNOR, THEN, present_hindrances
from fairstep.planning.plan import Plan
from fairstep.planning.progress import say
from fairstep.records import layout
from fairstep.records.model import ATTEMPT, UNINSTALLED, Record
from fairstep.report.formats import case_name


class _Hindered(Record):
    hindrances: dict[str, str] = {}


def present_states() -> dict[str, str]:
    return {name: hindrance.state for name, hindrance in present_hindrances().items()}


def uninstalled_states(names: Iterable[str]) -> dict[str, str]:
    return {UNINSTALLED + name: "not set up" for name in names}


def has_cleared(attempt: Path, states: Mapping[str, str] | None) -> bool:
    """`states` is None for a host that cannot be seen from here. An environment is known only by trying it again."""
    try:
        recorded = _Hindered.model_validate_json((attempt / ATTEMPT).read_bytes()).hindrances
    except (OSError, ValueError):
        return False  # The audit reports it.
    if states is None:
        return any(name == BATTERY or name.startswith(UNINSTALLED) for name in recorded)
    if BATTERY in states:  # The new result would be worse than the old.
        return False
    gone = recorded.keys() - states.keys()
    # A governor that changed in mid-case is at rest now. For containers, a runtime may have been installed.
    mended = THEN in recorded.get(GOVERNOR, "") or recorded.get(CONTAINERS) not in (None, states.get(CONTAINERS))
    return bool(gone) or mended


def keeps_its_result(plan: Plan, key: str, states: Mapping[str, str]) -> bool:
    """Whether a case that was due only for its hindrances still has them. If so, this says so."""
    planned = plan.cases[key]
    if (
        plan.again
        or not planned.superseded
        or has_cleared(layout.case_folder(plan.run, key) / planned.superseded, states)
    ):
        return False
    say(f"{case_name(planned.case)} keeps its result, since what hindered it is still there.")
    return True
