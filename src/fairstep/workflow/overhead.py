"""Keeps a whole run within its cases' budgets and a few seconds more. What would exceed that comes out of them."""

import time

from fairstep.planning.plan import Plan

BEYOND_THE_BUDGETS_S = 15
_MARGIN_S = 2
# As multiples of what Snakemake's start has cost, which shows how fast this machine is at present.
_STARTING, _REPORTING = 1.8, 3.0
_MOST_CARRIED_S = 20
"""A case that overruns by more has said so, and the next is not made to pay for it."""


class Overhead:
    def __init__(self) -> None:
        """Create it once Snakemake has started, and before anything is planned."""
        start_s = time.process_time()
        self._reporting_s = _REPORTING * start_s
        self._overdrawn_s = _STARTING * start_s + self._reporting_s + _MARGIN_S - BEYOND_THE_BUDGETS_S

    def applied_to(self, plan: Plan) -> Plan:
        return plan.model_copy(update={"reporting_s": self._reporting_s, "overdrawn_s": max(0.0, self._overdrawn_s)})

    def note(self, plan: Plan, job: str, subject: str, took_s: float) -> None:
        if job == "probe":
            self._overdrawn_s += min(took_s, _MOST_CARRIED_S)
        elif job == "case" and (planned := plan.cases.get(subject)) and not planned.case.training:
            self._overdrawn_s += min(took_s - planned.expected_s, 0 if planned.may_overrun else _MOST_CARRIED_S)
