"""Whether a stored result was spoilt by something that has since been put right."""

from collections.abc import Collection, Iterable, Mapping
from pathlib import Path

from fairstep.hosts.hindrances import BATTERY, CONTAINERS, GOVERNOR, THEN, present_hindrances
from fairstep.planning.earlier.notes import read_if_valid
from fairstep.planning.progress import say
from fairstep.records.model import ATTEMPT, BUSY, UNINSTALLED, Case, Record
from fairstep.report.formats import case_name


class _Hindered(Record):
    hindrances: dict[str, str] = {}


def present_states() -> dict[str, str]:
    return {name: hindrance.state for name, hindrance in present_hindrances().items()}


def uninstalled_states(names: Iterable[str]) -> dict[str, str]:
    return {UNINSTALLED + name: "not set up" for name in names}


def has_cleared(attempt: Path, states: Mapping[str, str] | None, accepted: Collection[str] = ()) -> bool:
    """`states` is None for a host that cannot be seen from here. An environment or a load is known only by trying."""
    stored = read_if_valid(_Hindered, attempt / ATTEMPT)
    recorded = {name: state for name, state in (stored.hindrances if stored else {}).items() if name not in accepted}
    if states is None:
        return any(name in (BATTERY, BUSY) or name.startswith(UNINSTALLED) for name in recorded)
    if BATTERY in states:  # The new result would be worse than the old.
        return False
    gone = recorded.keys() - states.keys()
    # A governor that changed in mid-case is at rest now. For containers, a runtime may have been installed.
    fixed = THEN in recorded.get(GOVERNOR, "") or recorded.get(CONTAINERS) not in (None, states.get(CONTAINERS))
    return bool(gone) or fixed


def keeps_its_result(case: Case, hindered: Path | None, states: Mapping[str, str]) -> bool:
    """Whether a case that was due only for its `hindered` attempt is hindered still. If so, this says so."""
    if hindered is None or has_cleared(hindered, states):
        return False
    say(f"{case_name(case)} is not measured again, because the problem that affected its last result is still there.")
    return True
