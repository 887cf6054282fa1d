"""What each measurement of a comparison gave by itself, where its case was measured more than once."""

from collections.abc import Sequence

from fairstep.audit.results import Claim, Reading
from fairstep.report.formats import change, counted, some_of
from fairstep.report.text.names import Names

_MOST_NAMED = 4


def reading_of(reading: Reading) -> str:
    """An unfair one has no ratio."""
    if reading.verdict in ("faster", "slower"):
        return change(reading.speedup).value
    return "a tie" if reading.verdict == "same" else reading.verdict


def earlier_readings(claim: Claim, names: Names | None = None) -> list[str]:
    """With `names`, they say which comparison they are of."""
    baseline, candidate = claim.comparison.sides
    whose = f" for {names.said(candidate)} against {names.said(baseline)}" if names else ""
    used = [reading for reading in claim.readings if claim.counts(reading)]
    others = [reading for reading in claim.readings if not claim.counts(reading)]
    said = []
    if len(used) > 1:
        alone = "" if claim.verdict == "unfair" else f", which by themselves read {_listed(used)}{whose}"
        said.append(f"This adds up {len(used)} measurements{alone}.")
    if others:
        subject = (
            "Another measurement, which is"
            if len(others) == 1
            else f"{counted(len(others), 'other measurement')}, which are"
        )
        said.append(f"{subject} not counted, read {_listed(others)}{whose}.")
    return said


def _listed(readings: Sequence[Reading]) -> str:
    quoted = [f"“{reading_of(reading)}”" for reading in readings]
    return f"{quoted[0]} each time" if len(quoted) > len(set(quoted)) == 1 else some_of(quoted, _MOST_NAMED)
