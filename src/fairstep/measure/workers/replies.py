"""Holds a worker to the protocol. An arm's `command` may answer anything, and must fail alone."""

import math
from types import NoneType
from typing import Any, get_args

from pydantic import TypeAdapter, ValidationError

from fairstep.measure.workers.errors import WorkerError
from fairstep.protocol import Reply, Request, RunSteps, Steps

_NOTICEABLE_S = 0.25
_WRONG_UNIT = 20
# Made now, since making one takes milliseconds, which would count as a trial's start-up.
_ADAPTERS = {kind.op: TypeAdapter(kind.reply_type) for kind in Request.__subclasses__()}


def read_reply(request: Request[Reply], fields: dict[str, Any]) -> Reply:
    is_none = not fields and NoneType in get_args(request.reply_type)
    try:
        reply: Reply = _ADAPTERS[request.op].validate_python(None if is_none else fields)
    except ValidationError as error:
        first = error.errors()[0]
        name = ".".join(map(str, first["loc"]))
        if first["type"] == "missing":
            raise _broken(request.op, f"lacks '{name}'") from None
        problem = f"has a bad '{name}'" if name else "cannot be read"
        raise _broken(request.op, f"{problem}: {first['msg']}") from None
    return reply


def check_steps(reply: Steps, steps: int, waited_s: float, is_warm: bool) -> None:
    """Of a program with its own clock. Times in another unit would have turns go on for hours, or end at once."""
    op = RunSteps.op
    for key, series in (("step_ns", reply.step_ns), ("items", reply.items), ("loss", reply.loss)):
        if series is not None and len(series) != steps:
            raise _broken(op, f"needs a list under '{key}', with an entry for each of the {steps} steps")
    if not all(0 < count < math.inf for count in reply.items):
        raise _broken(op, "needs positive numbers under 'items'")
    said_s = sum(reply.step_ns) / 1e9
    if said_s > 2 * waited_s + _NOTICEABLE_S or (is_warm and waited_s > max(_NOTICEABLE_S, _WRONG_UNIT * said_s)):
        raise _broken(op, f"took {waited_s:.3g} s, but its 'step_ns' add up to {said_s:.3g} s. Are they nanoseconds?")


def _broken(op: str, problem: str) -> WorkerError:
    return WorkerError(f"Its reply to `{op}` {problem}{'' if problem.endswith('?') else '.'}")
