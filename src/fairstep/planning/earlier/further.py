"""Whether a case that has a result is to be measured further, and for how long."""

from collections.abc import Mapping, Sequence
from pathlib import Path

from fairstep.planning.earlier.hindered import has_cleared
from fairstep.planning.earlier.notes import read_if_valid
from fairstep.planning.plan import PlannedCase
from fairstep.planning.seeds import NOT_CHOSEN, NOT_TIMED
from fairstep.records import layout
from fairstep.records.model import ATTEMPT, BUSY, UNFINISHED, Attempt, Record, Waiver, accepts_load


class _Spent(Record):
    spent_s: float


def after_earlier_attempts(
    planned: PlannedCase,
    folder: Path,
    again: Mapping[str, str | None] | None,
    states: Mapping[str, str] | None,
    waivers: Sequence[Waiver],
    is_rented: bool = False,
) -> PlannedCase:
    """`again` is None without `--again`, and otherwise the attempts that an unfinished one has yet to follow."""
    newest, unfinished = layout.newest_complete(folder), layout.resumable(folder)
    so_far = read_if_valid(_Spent, unfinished / UNFINISHED) if unfinished else None
    update: dict[str, object] = {"superseded": None, "done_s": so_far.spent_s if so_far else 0.0}
    is_waived = accepts_load(waivers, planned.case.workload)
    if planned.timed_in:
        if newest and _lacks_a_training(newest, planned.timed_in, again is not None):
            update["superseded"] = (again or {}).get(folder.name) or newest.name
    elif planned.case.is_search:
        # Searching until the pick pleases would be no fault, but `--again` is meant to add to what has been measured.
        stored = read_if_valid(Attempt, newest / ATTEMPT) if newest and again is not None else None
        if newest and again is not None and (stored is None or stored.arms[0].status != "ok" or stored.set_up):
            update["superseded"] = again.get(folder.name) or newest.name
    elif again is not None:
        update["superseded"] = again.get(folder.name, newest.name if newest else None)
    elif newest is None:
        pass
    elif (spent_s := _spent_s(planned, folder, states)) is not None:
        update |= {"superseded": newest.name, "spent_s": spent_s}
    elif unfinished:  # Or stopping an attempt that does not please would be a way to hide it.
        update["superseded"] = newest.name
    # No machine is rented only to see if a hindrance has gone.
    elif not is_rented and has_cleared(newest, states, [BUSY] if is_waived else []):
        update |= {"superseded": newest.name, "is_hindered": True}
    return planned.model_copy(update=update)


def _lacks_a_training(attempt: Path, timed_in: str, is_again: bool) -> bool:
    """Nothing else is trained again. On a GPU it could come out otherwise, and be repeated until it flatters."""
    if (stored := read_if_valid(Attempt, attempt / ATTEMPT)) is None:
        return is_again
    untimed = {arm.name for arm in stored.arms if arm.reason == NOT_TIMED}
    if is_again:
        return bool(untimed or stored.hindrances) or any(arm.status == "failed" for arm in stored.arms)
    not_chosen = {arm.name for arm in stored.arms if arm.reason == NOT_CHOSEN}
    timed = layout.newest_complete(attempt.parent.with_name(timed_in))
    now = read_if_valid(Attempt, timed / ATTEMPT) if timed else None
    return now is not None and any(arm.status == "ok" and arm.name in untimed | not_chosen for arm in now.arms)


def _spent_s(planned: PlannedCase, folder: Path, states: Mapping[str, str] | None) -> float | None:
    """How much of the budget counts as used. None unless the suite now asks for more than has been measured."""
    paths = layout.complete(folder)
    attempts = list(filter(None, (read_if_valid(Attempt, path / ATTEMPT) for path in paths)))
    if not attempts:
        return None
    newest, asked_s = attempts[-1], max(attempt.case.budget_s for attempt in attempts)
    # Only what the next attempt can add to has used any of it.
    alike = [] if has_cleared(paths[-1], states) else [one for one in attempts if one.set_up == newest.set_up]
    wanted, spent_s = planned.for_host(newest.host).case, sum(attempt.wall_s for attempt in alike)
    if wanted.budget_s > asked_s:
        # One that hung may only have been slow, and its result will not be added to.
        return 0.0 if any(arm.status == "failed" for arm in newest.arms) else min(spent_s, asked_s)
    is_stricter = newest.method.stopped_by == "target_error" and wanted.target_error < newest.case.target_error
    return spent_s if is_stricter and spent_s < wanted.budget_s else None
