"""What is taken for a step of a loop that knows nothing of Fairstep. The loops run in this process."""

import sys

import pytest
import torch
from conftest import SUPPORT
from torch._dynamo.eval_frame import OptimizedModule
from torch.nn.modules.module import _global_forward_pre_hooks

from fairstep.worker.script.inside import marking
from fairstep.worker.script.inside.finder import StepFinder
from fairstep.worker.script.inside.hooks import Hooks
from fairstep.worker.script.inside.rows import rows_of
from fairstep.worker.script.inside.timing import loss_of

PATCHED = [
    (torch, "compile"),
    (torch, "save"),
    (torch.utils.data.DataLoader, "__iter__"),
    (OptimizedModule, "_initialize"),
    (torch.autograd, "backward"),
    (torch.optim.Optimizer, "__init__"),
    (torch.amp.GradScaler, "scale"),
    (torch.amp.GradScaler, "step"),
]


class Enough(BaseException):
    pass


@pytest.fixture
def steps_of(monkeypatch, tmp_path):
    """Runs a file of tests/support/scripts until it has made `count` steps, and returns those."""
    for owner, name in PATCHED:
        monkeypatch.setattr(owner, name, getattr(owner, name))
    monkeypatch.chdir(tmp_path)
    installed = []

    def run(line, count=6, function=None):
        file, *arguments = line.split()
        monkeypatch.setattr(sys, "argv", [file, *arguments])
        steps, path = [], str(SUPPORT / "scripts" / file)

        def note(step):
            steps.append(step)
            if len(steps) == count:
                raise Enough

        finder = StepFinder(note, lambda: hooks.install(torch.compiler.disable), is_marked=bool(function))
        installed.append(hooks := Hooks(finder, lambda name, act: name == "torch" and act(torch), None))
        with pytest.raises(Enough):
            exec(marking.marked(path, function or "none"), {"__name__": "__main__"})
        run.finder = finder
        return steps

    yield run
    for handle in (handle for hooks in installed for handle in hooks._handles):
        handle.remove()
    _global_forward_pre_hooks.clear()
    marking.listeners.clear()
    torch.compiler.reset()


@pytest.mark.parametrize(
    ("kind", "passes", "marked_by"),
    [
        ("two_optimizers", 1, "optimizer"),
        ("trainer", 2, "optimizer"),
        ("closures", 1, "optimizer"),
        ("in_backward", 1, "optimizer"),
        ("by_hand", 1, "backward"),
        ("compiled_by_hand", 1, "backward"),
        ("idle_update_first", 1, "optimizer"),
        ("forward_by_name", 1, "optimizer"),
        ("compiled_teacher", 1, "optimizer"),
        ("surviving_a_failure", 1, "optimizer"),
        ("lbfgs", 4, "optimizer"),
    ],
)
def test_a_step_is_one_update_with_its_rows_and_the_loss_that_the_script_prints(
    steps_of, capsys, kind, passes, marked_by
):
    steps = steps_of(f"kinds.py {kind}")
    printed = [float(line.split()[1]) for line in capsys.readouterr().out.splitlines()]
    assert list(map(loss_of, steps[:5])) == pytest.approx(printed[:5])
    assert [step.rows for step in steps] == [6] * 6
    assert [step.backward_passes for step in steps] == [passes] * 6
    assert steps_of.finder.marked_by == marked_by
    assert not any(step.chores_ns for step in steps)


def test_a_step_of_a_gan_has_both_updates_and_counts_its_real_rows_once(steps_of):
    steps = steps_of("kinds.py gan")
    assert [step.backward_passes for step in steps[1:]] == [3] * 5
    assert [step.rows for step in steps] == [6] * 6


def test_without_a_module_there_are_steps_but_no_rows(steps_of):
    assert [step.rows for step in steps_of("kinds.py no_module")] == [None] * 6


@pytest.mark.parametrize("flags", ["", "--teacher", "--scaler", "--compile model"])
def test_accumulation_adds_up_to_one_step(steps_of, flags):
    steps = steps_of(f"plain.py --batch 12 --accumulate 3 {flags}")
    assert [(step.rows, step.backward_passes) for step in steps] == [(12, 3)] * 6
    assert not any(step.chores_ns for step in steps)
    assert all(loss_of(step) < 100 for step in steps)


def test_a_compiled_model_has_no_graph_break_and_compiles_once(steps_of):
    torch._dynamo.utils.counters.clear()
    assert all(step.ran_compiled for step in steps_of("plain.py --compile model"))
    assert not torch._dynamo.utils.counters["graph_break"]
    assert torch._dynamo.utils.counters["stats"]["unique_graphs"] == 1


def test_a_whole_step_may_be_compiled(steps_of):
    assert [(step.rows, step.backward_passes) for step in steps_of("plain.py --compile step")] == [(8, 1)] * 6


def test_evaluations_and_checkpoints_are_told_from_the_steps_that_they_come_in(steps_of):
    steps = steps_of("plain.py --eval-every 3 --save-every 6", count=8)
    chores = {number: set(step.chores_ns) for number, step in enumerate(steps, 1) if step.chores_ns}
    assert chores == {4: {"evaluation"}, 7: {"evaluation", "checkpoint"}}
    assert [step.rows for step in steps] == [8] * 8
    assert steps[3].chores_ns["evaluation"] > steps[3].ns / 2  # It sleeps in there.


def test_an_evaluation_in_every_step_belongs_to_the_step(steps_of):
    assert not any(step.chores_ns for step in steps_of("plain.py --eval-every 1", count=4)[2:])


def test_an_evaluation_is_seen_although_every_step_calls_the_same_frozen_model(steps_of):
    steps = steps_of("kinds.py probe", count=10)
    assert [number for number, step in enumerate(steps, 1) if step.chores_ns] == [5, 9]


def test_the_start_of_a_loader_after_an_evaluation_belongs_to_the_step(steps_of):
    step = steps_of("kinds.py epochs", count=4)[3]
    assert step.ns - step.chores_ns["evaluation"] > 0.3e9  # It sleeps for that long.


def test_a_named_function_marks_the_steps_of_a_script_that_accumulates_by_hand(steps_of):
    steps = steps_of("kinds.py accumulating_by_hand", function="update")
    assert [(step.rows, step.backward_passes) for step in steps] == [(6, 2)] * 6
    assert steps_of.finder.marked_by == "function"


def test_a_loop_that_never_updates_is_stopped_with_a_remedy(steps_of):
    with pytest.raises(RuntimeError, match="--step FILE:FUNCTION"):
        steps_of("kinds.py never_updating")


@pytest.mark.parametrize(
    ("inputs", "rows"),
    [
        ((torch.ones(5, 2),), 5),
        (({"mask": None, "ids": torch.ones(5, 2)},), 5),
        (([torch.ones(3, 8, 9), torch.ones(3, 4, 4)],), 2),
        ((torch.nn.utils.rnn.pack_sequence([torch.ones(4), torch.ones(2), torch.ones(1)]),), 3),
        (("some text", torch.tensor(1.0)), None),
    ],
)
def test_rows_are_found_in_what_models_are_given(inputs, rows):
    assert rows_of(inputs, 0) == rows
