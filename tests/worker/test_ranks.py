"""One reply out of those of several ranks."""

from hypothesis import given
from hypothesis import strategies as st

from fairstep.worker.script.ranks import joined_steps


def rank(step_ns, breaks=(), loss=1.0):
    return {
        "step_ns": step_ns,
        "loss": [loss] * len(step_ns),
        "items": [8.0] * len(step_ns),
        "threads": 1,
        "usage": {"page_faults": 0, "system_s": 0.0},
        "parts_ns": None,
        "compiled_in": [],
        "breaks": [{"step": step, "chore": "evaluation", "ns": ns} for step, ns in breaks],
    }


@given(st.lists(st.lists(st.integers(1, 10**9), min_size=4, max_size=4), min_size=1, max_size=5))
def test_the_steps_take_as_long_as_the_slowest_ranks_and_have_the_rows_of_all(times):
    joined = joined_steps(list(map(rank, times)), counts_rows=True)
    assert sum(joined["step_ns"]) == max(map(sum, times))
    assert joined["items"] == [8 * len(times)] * 4


def test_one_ranks_evaluation_is_taken_out_of_the_step_in_which_the_others_waited_for_it():
    joined = joined_steps([rank([10, 110], [(1, 100)], loss=1.0), rank([10, 110], loss=3.0)], counts_rows=True)
    assert joined["step_ns"] == [10, 10]
    assert joined["loss"] == [2, 2]


def test_steps_are_not_counted_once_for_each_rank():
    assert joined_steps([rank([5]), rank([5])], counts_rows=False)["items"] == [8]
