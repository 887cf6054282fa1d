"""Adds an offset to the seeds that a program sets for itself, so that it trains differently from each of ours.

Only the global generators are touched. One of its own, such as `torch.Generator()`, often fixes its data or its split.
"""

import functools
import operator
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from types import SimpleNamespace
from typing import Any

_STRIDE = 1_000_003
"""A program's seed plus its rank must not meet the next of our seeds."""
_present = SimpleNamespace(offset=0)


def offset_for(seed: int, module: Any) -> None:
    """`module` is random, numpy.random or torch. Seed 0 leaves the program as it is."""
    if not seed:
        return
    _present.offset = seed * _STRIDE
    setters = [(module, "seed")]
    if module.__name__ == "torch":
        setters = [(owner, "manual_seed") for owner in (module, module.random, module.cuda)]
        setters.append((module.cuda, "manual_seed_all"))
    for owner, name in setters:
        setattr(owner, name, _offsetting(getattr(owner, name)))


@contextmanager
def as_given() -> Iterator[None]:
    offset, _present.offset = _present.offset, 0
    try:
        yield
    finally:
        _present.offset = offset


def _offsetting(set_seed: Callable[..., Any]) -> Callable[..., Any]:
    @functools.wraps(set_seed)
    def with_offset(*arguments: Any, **named: Any) -> Any:
        named = {name: _moved(value) if name in ("seed", "a") else value for name, value in named.items()}
        return set_seed(*map(_moved, arguments[:1]), *arguments[1:], **named)

    return with_offset


def _moved(seed: Any) -> Any:
    """numpy takes no more than 32 bits."""
    try:
        return (operator.index(seed) + _present.offset) % 2**32 if _present.offset else seed
    except TypeError:
        return seed
