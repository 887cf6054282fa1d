"""What `fairstep audit` tells a job in CI: its exit status, its last line and the summary's `gate`."""

import json
from types import SimpleNamespace

import numpy as np
import pytest
from made_up import Side, falling_loss, replay, write_run

from fairstep.audit import changes

OLD = {"source": "git:main", "code": "old"}
NO_MEMORY = {"status": "skipped", "traceback": "MemoryError"}
ONE_ROW = {"step_ms": 3, "seen": {"product_flops": [4e6] * 3}, "loss": lambda step: 2 * falling_loss(step)}
IDLE = {"seen": {"parameters": {"trained": 1000, "moved": 100, "ungraded": 900, "idle": 900, "ungraded_names": []}}}
NAN = {"loss": lambda step: None}
BUSY = {"others": lambda index: [0.5, 0, 0, 0]}
SLOWER, CHANGED, INCONCLUSIVE = (["--fail-on", word] for word in ("slower", "changed", "inconclusive"))


def commit(before=None, after=None):
    return Side("before", declared=OLD, **before or {}), Side("after", **after or {})


GATES = {
    "nothing changed": (commit(), {}, SLOWER + CHANGED + INCONCLUSIVE, 0, "pass"),
    "a faster commit": (commit(after={"step_ms": 5}), {}, SLOWER + CHANGED, 0, "pass"),
    "a slower commit": (commit(after={"step_ms": 12}), {}, SLOWER, 1, "slower"),
    "a slower commit, unasked": (commit(after={"step_ms": 12}), {}, [], 0, "slower"),
    "a commit that crashes": (commit(after={"status": "failed"}), {}, SLOWER, 1, "broken"),
    "a commit that runs out of memory": (commit(after=NO_MEMORY), {}, SLOWER, 1, "broken"),
    "a commit that runs out of memory, unasked": (commit(after=NO_MEMORY), {}, [], 1, "broken"),
    "a commit whose loss is NaN": (commit(after=NAN), {}, SLOWER, 1, "unfair"),
    "a commit that mends a crash": (commit(before={"status": "failed"}), {}, SLOWER, 0, "pass"),
    "a commit that mends a NaN": (commit(before=NAN), {}, SLOWER + CHANGED, 0, "pass"),
    "a commit that mends a lack of memory": (commit(before=NO_MEMORY), {}, SLOWER, 0, "pass"),
    "a crash that stays": (commit({"status": "failed"}, {"status": "failed"}), {}, SLOWER, 1, "broken"),
    "a baseline that the commit starves": (
        commit(before=NO_MEMORY),
        {"sensors": lambda index: {"memory_available_bytes": 2**28}},
        SLOWER,
        1,
        "broken",
    ),
    "a slower commit that freezes idle weights": (commit(IDLE, {"step_ms": 12}), {}, SLOWER, 1, "slower"),
    "a commit that leaves weights idle": (commit(after=IDLE), {}, CHANGED, 1, "changed"),
    "one row of 128": (commit(after=ONE_ROW), {}, SLOWER, 0, "changed"),
    "one row of 128, asked": (commit(after=ONE_ROW), {}, SLOWER + CHANGED, 1, "changed"),
    "slower and changed": (commit(after=ONE_ROW | {"step_ms": 12}), {}, CHANGED, 1, "changed"),
    "an operation left out": (
        commit({"replay": replay(lambda _: {"norm": (6, 600)})}, {"replay": replay()}),
        {},
        CHANGED,
        1,
        "changed",
    ),
    "a commit that cannot be seen into": (commit(after={"seen": None}), {}, CHANGED, 1, "undecided"),
    "a busy host": (commit(after={"step_ms": 12}), BUSY, SLOWER, 1, "undecided"),
    "a busy host that upsets the times": (commit(after={"trend": 0.3}), BUSY, [], 1, "undecided"),
    "a busy host and a crash": (commit(after={"status": "failed"}), BUSY, SLOWER, 1, "broken"),
    "too noisy to tell": (commit(), {"noise": 0.2}, SLOWER, 0, "undecided"),
    "too noisy to tell, asked": (commit(), {"noise": 0.2}, INCONCLUSIVE, 1, "undecided"),
    "other work, undeclared": ((Side("a"), Side("b", **ONE_ROW)), {}, [], 1, "unfair"),
    "one arm": ((Side("a"),), {}, [], 0, "undecided"),
    "one arm, asked": ((Side("a"),), {}, SLOWER, 1, "undecided"),
    "an arm of a study that does not fit": ((Side("a"), Side("b"), Side("c", **NO_MEMORY)), {}, [], 0, "pass"),
    "the same, asked": ((Side("a"), Side("b"), Side("c", **NO_MEMORY)), {}, SLOWER, 1, "broken"),
    "a first arm of the present code that crashes": ((Side("a", status="failed"), Side("b")), {}, [], 1, "broken"),
}


@pytest.mark.parametrize(("sides", "run", "flags", "status", "outcome"), GATES.values(), ids=GATES)
def test_the_status_the_summary_and_the_printed_gate_agree(tmp_path, fairstep, sides, run, flags, status, outcome):
    write_run(tmp_path, *sides, **run)
    gate = json.loads(fairstep("audit", tmp_path, "--json", *flags)[1])["gate"]
    found, printed, _ = fairstep("audit", tmp_path, *flags)
    assert gate["outcome"] == outcome
    assert found == status
    line = f"Gate: {outcome} (exit {status}). {gate['reason']}"
    assert (f"Exit status 1: {gate['reason']}" in printed) == bool(status and not flags)
    assert (line == printed.splitlines()[-1]) == bool(flags)


def test_a_mended_baseline_is_said_to_leave_nothing_to_compare_with(tmp_path, fairstep):
    write_run(tmp_path, *commit(before={"status": "failed"}))
    *_, advice, gate = fairstep("audit", tmp_path, *SLOWER)[1].splitlines()
    assert "It is the baseline that fails" in advice
    assert "nothing to compare with" in gate


def test_a_mend_of_one_workload_hides_no_other_that_is_slower(tmp_path, fairstep):
    write_run(tmp_path, *commit(before={"status": "failed"}), suite="one")
    write_run(tmp_path, *commit(after={"step_ms": 12}), suite="two", workload="other", digest="e")
    assert fairstep("audit", tmp_path, *SLOWER)[0] == 1


def test_a_waiver_of_a_busy_host_opens_the_gate(tmp_path, fairstep):
    write_run(tmp_path, *commit(), **BUSY, waivers=[{"rule": "busy-host", "reason": "A shared runner."}])
    assert fairstep("audit", tmp_path, *SLOWER)[0] == 0


def test_a_run_that_cannot_be_read_breaks_the_gate(tmp_path, fairstep):
    write_run(tmp_path, *commit(), suite="one")
    (write_run(tmp_path, *commit(), suite="two") / "manifest.json").write_text("{")
    status, printed, _ = fairstep("audit", tmp_path)
    assert status == 1
    assert "\nExit status 1: " in printed


@pytest.mark.parametrize(("lengths", "is_said"), [([60, 96, 96, 84, 80, 96], False), ([40, 48, 48, 42, 44, 48], True)])
def test_batches_of_other_lengths_are_a_change_only_beyond_chance(lengths, is_said):
    def arm(items):
        trial = SimpleNamespace(blocks_of=lambda: SimpleNamespace(items=np.array(items, float)))
        return SimpleNamespace(logged=[trial], timing=SimpleNamespace(unit="tokens"))

    assert bool(changes._items(arm(lengths), arm([96, 96, 72, 96, 96, 96]), lambda _: "it")) == is_said
