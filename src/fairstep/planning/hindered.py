"""Whether a stored result was spoilt by something that has since been put right."""

from collections.abc import Mapping
from pathlib import Path

from fairstep.hosts.hindrances import BATTERY, present_hindrances
from fairstep.records.model import ATTEMPT, UNINSTALLED, Record


class _Hindered(Record):
    hindrances: dict[str, str] = {}


def present_states() -> dict[str, str]:
    return {name: hindrance.state for name, hindrance in present_hindrances().items()}


def has_cleared(attempt: Path, states: Mapping[str, str] | None) -> bool:
    """`states` is None for a host that cannot be seen from here. An environment is known only by trying it again."""
    try:
        recorded = _Hindered.model_validate_json((attempt / ATTEMPT).read_bytes()).hindrances
    except (OSError, ValueError):
        return False  # The audit reports it.
    if states is None:
        return any(name == BATTERY or name.startswith(UNINSTALLED) for name in recorded)
    return any(states.get(name) != state for name, state in recorded.items())
