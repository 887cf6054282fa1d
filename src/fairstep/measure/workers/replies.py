"""Holds a worker to the protocol. An arm's `command` may answer anything, and must fail alone."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from pydantic import ValidationError

from fairstep.measure.workers.process import WorkerError

_NOTICEABLE_S = 0.25
_WRONG_UNIT = 20


@contextmanager
def reading_reply(op: str) -> Iterator[None]:
    try:
        yield
    except ValidationError as error:
        first = error.errors()[0]
        raise _broken(op, f"has a bad '{'.'.join(map(str, first['loc']))}': {first['msg']}") from None
    except KeyError as error:
        raise _broken(op, f"lacks {error}") from None
    except (AttributeError, IndexError, TypeError, ValueError) as error:
        raise _broken(op, f"cannot be read: {error}") from None


def check_steps(reply: dict[str, Any], steps: int, waited_s: float, is_warm: bool) -> None:
    """Times in another unit would have turns go on for hours, or end at once."""
    for key in ("step_ns", "items", *["loss"] * (reply["loss"] is not None)):
        if not isinstance(reply[key], list) or len(reply[key]) != steps:
            raise _broken("run", f"needs a list under '{key}', with an entry for each of the {steps} steps")
    if not all(0 < count < float("inf") for count in reply["items"]):
        raise _broken("run", "needs positive numbers under 'items'")
    said_s = sum(reply["step_ns"]) / 1e9
    if said_s > 2 * waited_s + _NOTICEABLE_S or (is_warm and waited_s > max(_NOTICEABLE_S, _WRONG_UNIT * said_s)):
        raise _broken(
            "run", f"took {waited_s:.3g} s, but its 'step_ns' add up to {said_s:.3g} s. Are they nanoseconds?"
        )


def _broken(op: str, problem: str) -> WorkerError:
    return WorkerError(f"Its reply to `{op}` {problem}{'' if problem.endswith('?') else '.'}")
