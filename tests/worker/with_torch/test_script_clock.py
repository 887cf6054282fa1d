"""The clock that leaves Fairstep's hooks out of a script's time."""

import threading

import pytest

from fairstep.worker.script.inside import clock


@pytest.fixture
def spend(monkeypatch):
    spent = []
    monkeypatch.setattr(clock, "perf_counter_ns", lambda: sum(spent))
    return spent.append


def test_a_hook_costs_nothing_but_its_wait_for_the_device_does(spend):
    own = clock.Clock()

    def hook():
        own.stopping(spend)(100)
        own.count(lambda: spend(7))
        spend(100)

    spend(5)
    own.stopping(hook)()
    spend(1)
    assert own.now_ns() == 13


def test_a_hook_on_another_thread_does_not_stop_it(spend):
    own = clock.Clock()
    own.thread = threading.get_ident() + 1
    own.stopping(spend)(100)
    assert own.now_ns() == 100
