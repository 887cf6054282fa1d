"""The rows of summary.json that tell of tuning."""

from dataclasses import asdict
from typing import Any

from fairstep.analysis.searches.tunings import Candidate, Search, before_tuning
from fairstep.audit.results import Claim, Results
from fairstep.report.lookup import Lookup
from fairstep.report.text.tunings import gain_of, to_paste, worth_of

Row = dict[str, Any]
_UNKNOWN = {"value": None, "low": None, "high": None}
_NONE = {"value": 1.0, "low": 1.0, "high": 1.0}


def tuning_row(search: Search, lookup: Lookup) -> Row:
    claim = gain_of(search, lookup)
    is_unchanged = search.chosen.ok and not search.changed and search.had_a_rival
    return {
        "tried": [_tried_row(one, search) for one in search.candidates],
        "start": search.settings(search.searched.tried[0].places),
        "chosen": search.settings(search.places),
        "gain": asdict(claim.speedup) if claim else _NONE if is_unchanged else _UNKNOWN,
        "verdict": claim.verdict if claim else "same" if is_unchanged else "inconclusive",
        "losses": claim and claim.comparison.agreement.losses,
        "worth": [
            {"setting": search.axes[axis].name, **_ratio(worth_of(search, axis, lookup))} for axis in search.changed
        ],
        "paste": to_paste(search, lookup) if search.chosen.ok else "",
        "largest": [
            {"parameter": fit.axis.name, "value": fit.value, "peak_memory_bytes": fit.largest.peak_bytes}
            for fit in search.fits
        ],
        "left_out": search.searched.left_out,
        "budget_s": search.log.case.budget_s,
        "search_s": search.attempt.wall_s,
    }


def before_row(claim: Claim, results: Results, lookup: Lookup) -> Row | None:
    before = before_tuning(claim.comparison, results.searches)
    return _ratio(lookup.claims[before]) if before in lookup.claims else None


def _ratio(claim: Claim | None) -> Row:
    return {"speedup": asdict(claim.speedup) if claim else _UNKNOWN, "verdict": claim and claim.verdict}


def _tried_row(candidate: Candidate, search: Search) -> Row:
    return {
        "settings": search.settings(candidate.tried.places),
        "items_per_s": candidate.items_per_s,
        "peak_memory_bytes": candidate.peak_bytes,
        "heats": candidate.heats,
        "outcome": candidate.tried.fate,
        "reason": candidate.tried.reason,
    }
