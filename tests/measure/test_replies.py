"""What becomes of a reply that breaks the protocol."""

import pytest
from stand_in_worker import StandInWorker

from fairstep import protocol
from fairstep.measure.workers.errors import WorkerError
from fairstep.measure.workers.replies import check_steps, read_reply
from fairstep.protocol import Capabilities, RunSteps, Start

STEPS = {"step_ns": [5, 6], "loss": [1.0, None], "items": [8, 8], "threads": 1}


@pytest.mark.parametrize(
    ("fields", "problem"),
    [
        ({key: value for key, value in STEPS.items() if key != "loss"}, "lacks 'loss'"),
        (STEPS | {"step_ns": [0.005, 0.006]}, "has a bad 'step_ns.0'"),
        (STEPS | {"step_ns": [5, 0]}, "cannot be read: .* must be at least 1"),
        (STEPS | {"step_ns": 11}, "has a bad 'step_ns'"),
        (STEPS | {"loss": [1.0]}, "needs a list under 'loss', with an entry for each of the 2 steps"),
        (STEPS | {"items": [8, 0]}, "needs positive numbers under 'items'"),
        (STEPS | {"usage": {"page_faults": 1}}, "lacks 'usage.system_s'"),
    ],
)
def test_a_bad_reply_fails_with_the_field_at_fault(fields, problem):
    with pytest.raises(WorkerError, match=f"Its reply to `run` {problem}"):
        check_steps(read_reply(RunSteps(2), fields), 2, waited_s=0.001, is_warm=True)


def test_an_empty_reply_says_that_there_is_no_such_thing():
    assert read_reply(protocol.Inspect(), {}) is None
    assert read_reply(protocol.TimeChore("checkpoint"), {}).seconds is None
    assert read_reply(protocol.ReadMemory(), {}).peak_bytes is None


def test_a_field_that_is_not_known_is_passed_over():
    assert read_reply(RunSteps(2), STEPS | {"mood": "good"}).step_ns == [5, 6]


@pytest.mark.parametrize("kind", ["model", "kernel"])
def test_a_command_may_describe_itself_and_cannot_claim_a_capability(kind):
    own = {"parameters": 0, "unit": "items", "epoch_items": None, "optimizer": "unknown", "kind": "model"}
    replies = iter(
        [
            own | {"hands_over": True, "capabilities": {"has_model": True}},
            {"parameters": 7, "kind": kind, "capabilities": {"trusted": True, "fairstep_clock": True}},
        ]
    )

    class Command(StandInWorker):
        def __init__(self):
            self.take, self.reply = lambda **_: None, replies.__next__

    started = Command().ask(Start(file=None, function="build", params={}, paths=[], seed=0), 1)
    assert started.parameters == 7
    assert started.capabilities == Capabilities(has_model=kind == "model")


def test_a_path_of_null_is_none_given():
    assert read_reply(RunSteps(2), STEPS | {"path": None}).path is None
