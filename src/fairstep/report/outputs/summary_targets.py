"""The rows of summary.json that tell of targets and grids."""

from collections.abc import Iterator
from dataclasses import asdict
from typing import Any

from fairstep.analysis.measurements import Measurement
from fairstep.analysis.searches.grids import Grid, Worth
from fairstep.audit.results import Claim, Results, TargetClaim
from fairstep.stats.targets.arrivals import Arrival

Row = dict[str, Any]


def target_rows(results: Results) -> Iterator[tuple[Measurement, Row]]:
    for m in results.measurements:
        if time := m.to_target:
            step_s, tuning = time.step_s.value, m.tuning
            row = {
                "target": time.target.model_dump(),
                "seeds": len(time.arrivals),
                "reached": time.reached,
                "steps": asdict(time.steps),
                "seconds": asdict(time.seconds),
                "seconds_per_success": time.seconds_per_success,
                "runs": [_run_row(one, step_s, time.own_step_s.get(one.seed)) for one in time.arrivals],
                "repeated_seeds": [one.seed for one in time.trained if one not in time.arrivals],
                "tried": [
                    {
                        "arm": arm.name,
                        "settings": {axis: tuning.setting(arm, axis) for axis in tuning.axes},
                        "runs": [_run_row(one, step_s, None) for one in tuning.tried[arm.name]],
                    }
                    for arm in tuning.arms
                ]
                if tuning
                else [],
            }
            yield m, row


def _run_row(arrival: Arrival, step_s: float, own_step_s: float | None) -> Row:
    steps = int(arrival.crossing().steps) if arrival.fate == "reached" else None
    return {
        "seed": arrival.seed,
        "reached": steps is not None,
        "steps": steps,
        "seconds": None if steps is None else steps * step_s,
        "outcome": arrival.fate,
        "best": arrival.best,
        "trained_steps": arrival.trained_steps,
        "own_step_s": own_step_s,
    }


def target_comparison_row(claim: TargetClaim) -> Row:
    race = claim.race
    return {
        **_ratio(claim),
        "paired_seeds": race.is_paired,
        "step_speedup": asdict(race.step_speedup),
        "more_seeds": claim.more_seeds,
        "easier": [{"level": level, "speedup": asdict(speedup)} for level, speedup in race.easier],
    }


def grid_row(grid: Grid, results: Results) -> Row:
    claims = {claim.comparison: claim for claim in results.leading_claims}

    def setting(worth: Worth) -> Row:
        first, own = worth.values
        return {"setting": worth.axis, "value": own, "against": first, **_ratio(claims[worth.at_best])}

    return {"arm": grid.best.arm.entry, "best": grid.best.arm.name, "settings": list(map(setting, grid.worths))}


def _ratio(claim: Claim) -> Row:
    return {
        "baseline": claim.comparison.baseline.label,
        "candidate": claim.comparison.candidate.label,
        "speedup": asdict(claim.race.speedup if isinstance(claim, TargetClaim) else claim.speedup),
        "verdict": claim.verdict,
    }
