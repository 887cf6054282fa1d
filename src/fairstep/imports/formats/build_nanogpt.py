"""build-nanogpt's console log. A step's `dt` holds any validation that was printed just before it."""

import statistics
from bisect import bisect

from fairstep.imports.found import Found
from fairstep.imports.log import Log
from fairstep.imports.series import Phase, Row, Series
from fairstep.records.imported import LogOrigin

NAME = "build-nanogpt"
_NOTE = "'dt' was read in milliseconds, as the time of one step. With 'tok/sec', it gives the tokens in a step."
_LINE = r"\bstep +(\d+) ?[|,] loss: (-?[\d.]+|nan|inf) ?[|,].{0,120}? dt: +([\d.]+) ?ms ?[|,] tok/sec: +([\d.]+)"


def read(log: Log) -> list[Found] | None:
    if not (lines := log.matches(_LINE, "tok/sec: ")):
        return None
    numbers = [line for line, _ in lines]
    evaluated = {bisect(numbers, line) for line, _ in log.matches(r"^(validation loss|HellaSwag accuracy): ")}
    if len(evaluated) >= len(lines):  # It then prints no step without one, and whether `dt` holds it cannot be seen.
        evaluated = set()
    tokens = _tokens([float(match[3]) / 1e3 * float(match[4]) for _, match in lines])
    rows = []
    for place, (line, match) in enumerate(lines):
        phase: Phase = "evaluation" if place in evaluated else "train"
        rows.append(
            Row(line, float(match[3]) / 1e3, int(match[1]), items=tokens[place], loss=float(match[2]), phase=phase)
        )
    return Series(own_counter=True).add(rows).found(NAME, LogOrigin(timed="step", unit="tokens", note=_NOTE))


def _tokens(products: list[float]) -> list[float]:
    """Both factors are rounded, so those near the usual count are that count."""
    usual = round(statistics.median(products))
    return [usual if abs(product - usual) < 0.01 * usual else product for product in products]
