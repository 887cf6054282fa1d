"""The capabilities of an arm: those that its program declared, or those that follow from what is known of it."""

from typing import Literal

from fairstep.protocol import Capabilities, Started
from fairstep.records.imported import LogOrigin
from fairstep.records.model import Arm

Capability = Literal[
    "has_model",
    "evaluates",
    "uses_torch",
    "inspectable",
    "fairstep_clock",
    "trusted",
    "own_loop",
    "takes_turns",
    "times_steps",
]


def capabilities_of(arm: Arm, started: Started | None) -> Capabilities:
    """They follow from its settings if it never started, or was measured by a version that stored none."""
    if started and started.capabilities:
        return started.capabilities
    in_torch = arm.mode != "native"
    return Capabilities(
        has_model=started is None or started.kind == "model",
        uses_torch=in_torch,
        inspectable=in_torch,
        fairstep_clock=in_torch,
        trusted=not arm.command,
        own_loop=bool(arm.script),
    )


def capabilities_of_log(origin: LogOrigin) -> Capabilities:
    """A log does not say what ran. It is taken for a model's, so that its losses are judged."""
    return Capabilities(has_model=True, takes_turns=False, times_steps=origin.timed == "step")
