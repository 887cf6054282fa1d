"""What the reader asks of a run beyond its types, so that the analysis can divide and multiply without looking.

Each check raises ValueError. No real run comes near these bounds.
"""

import math
from collections import Counter
from collections.abc import Iterable
from dataclasses import is_dataclass
from typing import Any, TypeVar

import numpy as np

from fairstep import limits
from fairstep.records.blocks import Blocks, Numbers
from fairstep.records.model import Case, Record

SMALLEST, LARGEST = 1e-30, 1e30
"""In size, of a number other than zero. A product of several then neither overflows nor vanishes."""
LONGEST_TRIAL_NS = 1e18
_ANY_FINITE = frozenset({"metrics", "signature", "loss", "loss_scale", "reading", "level"})
"""The workload chooses these."""

_Record = TypeVar("_Record")


def checked(record: _Record) -> _Record:
    _check(record, "", bounded=True)
    return record


def check_blocks(blocks: Blocks) -> None:
    if blocks.step_ns.sum(dtype=float) > LONGEST_TRIAL_NS:
        raise ValueError("its steps take decades")
    if not (blocks.items > 0).all() or np.isnan(blocks.t_s).any() or np.isnan(blocks.usage("system_s")).any():
        raise ValueError("a block's `items`, `t_s` or `system_s` is out of range")
    for name, values in blocks.numbers():
        _check_all(values, name)
    _check([blocks.gpu, blocks.parts_ns], "parts_ns", bounded=True)


def require_distinct(names: Iterable[str], what: str) -> None:
    for name, count in Counter(names).most_common(1):
        if count > 1:
            raise ValueError(f"it has the {what} '{name}' twice")


def _check(value: object, name: str, bounded: bool) -> None:
    if isinstance(value, int | float):
        if not (abs(value) < math.inf and (not bounded or not value or SMALLEST <= abs(value) <= LARGEST)):
            raise ValueError(f"its `{name}` is out of range")
    elif isinstance(value, list | tuple):
        for inner in value:
            _check(inner, name, bounded)
    elif isinstance(value, dict):
        for inner in value.values():
            _check(inner, name, bounded)
    elif isinstance(value, Record) or is_dataclass(value):
        if isinstance(value, Case):
            _check_arms(value)
        for field, inner in vars(value).items():
            if field == "params":
                inner.update(_spelt_out(inner))
            else:
                _check(inner, field, field not in _ANY_FINITE)


def _spelt_out(value: Any) -> Any:
    """A suite may give a parameter `.inf`, which JSON has no number for."""
    if isinstance(value, dict):
        return {key: _spelt_out(inner) for key, inner in value.items()}
    if isinstance(value, list):
        return list(map(_spelt_out, value))
    return str(value) if isinstance(value, float) and not math.isfinite(value) else value


def _check_all(values: Numbers, name: str) -> None:
    sizes = abs(values[values != 0].astype(float))
    if ((sizes < SMALLEST) | (sizes > LARGEST)).any():
        raise ValueError(f"its `{name}` is out of range")


def _check_arms(case: Case) -> None:
    if len(case.arms) > limits.CASE_ARMS:
        raise ValueError(f"a case has {len(case.arms):,} arms, which is over the limit of {limits.CASE_ARMS:,}")
    require_distinct((arm.name for arm in case.arms), "arm")
