"""summary.csv: one row per measurement, repeated for each comparison in which it is the candidate."""

import csv
import io
import json
from collections.abc import Sequence

from fairstep.audit.results import Results
from fairstep.report.formats import one_line
from fairstep.report.lookup import Lookup
from fairstep.report.outputs.summary_json import Row, comparison_row, measurement_row

_MEASUREMENT = (
    *("run", "host", "workload", "params", "arm", "status", "reason", "parameters", "threads", "runtime"),
    *("blas", "trials", "startup_s", "warmup_steps", "step_ms", "median_step_ms", "items_per_s", "unit"),
    *("peak_memory_bytes", "task", "device", "dtype", "mode", "device_peak_bytes", "source", "commit"),
)
_COMPARISON = ("baseline", "verdict", "speedup", "beaten_by")
_ESTIMATES = ("step_ms", "items_per_s", "speedup")
_ENDS = {"value": "", "low": "_low", "high": "_high"}


def summary_csv(results: Results) -> bytes:
    rows: list[Row] = []
    lookup = Lookup(results)
    for measurement in results.measurements:
        own = _cells(measurement_row(measurement), _MEASUREMENT)
        claims = [comparison_row(claim) for claim in lookup.as_candidate[measurement]]
        claims = [row | {"beaten_by": ", ".join(lost["by"] for lost in row["beaten"])} for row in claims]
        rows += [own | _cells(claim, _COMPARISON) for claim in claims or [{}]]
    return table_csv(list(_cells({}, (*_MEASUREMENT, *_COMPARISON))), rows)


def table_csv(columns: Sequence[str], rows: Sequence[Row]) -> bytes:
    text = io.StringIO()
    csv.writer(text).writerows([columns, *([_inert(row.get(column)) for column in columns] for row in rows)])
    return text.getvalue().encode(errors="replace")


def _cells(row: Row, keys: tuple[str, ...]) -> Row:
    cells: Row = {}
    for key in keys:
        if key in _ESTIMATES:
            cells |= {key + suffix: (row.get(key) or {}).get(end) for end, suffix in _ENDS.items()}
        else:
            cells[key] = row.get(key)
    return cells


def _inert(value: object) -> object:
    """A spreadsheet would run text that starts like a formula."""
    if isinstance(value, dict):
        value = json.dumps(value, ensure_ascii=False)
    if not isinstance(value, str):
        return value
    text = one_line(value)
    return f"'{text}" if text.lstrip().startswith(("=", "+", "-", "@")) else text
