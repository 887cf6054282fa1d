"""When a case that has a result is measured further, and for how long. The machine is simulated."""

import pytest
from simulated_hosts import Machine, host_of

from fairstep.hosts.sensors import Sensors
from fairstep.planning.opening import added_to
from fairstep.workflow import overhead

pytestmark = pytest.mark.long

ARMS = "workloads: [adder]\narms: [{name: two, env: cpu-openblas}, {name: one, env: cpu-openblas, threads: 1}]\n"


@pytest.fixture
def suite(write):
    return lambda keys: write("s.yaml", f"{keys}\n{ARMS}")


def walls_s(results):
    return [sitting.attempt.wall_s for sitting in results.runs[0].cases[0].sittings]


def test_a_larger_budget_measures_only_the_difference_and_a_smaller_one_nothing(suite, tmp_path):
    machine = Machine(host_of(2))
    machine.measure(suite("budget: 20\ntarget_error: 0%"), tmp_path)
    assert machine.plan(suite("budget: 10"), tmp_path).due() == {}
    larger = suite("budget: 50\ntarget_error: 0%")
    assert added_to(machine.plan(larger, tmp_path)) == ["This adds to the earlier measurements of adder."]
    assert walls_s(machine.measure(larger, tmp_path)) == pytest.approx([20, 30], abs=3)
    assert machine.plan(larger, tmp_path).due() == {}


def test_a_stricter_target_spends_what_an_early_stop_had_left(suite, tmp_path):
    machine = Machine(host_of(2))
    assert walls_s(machine.measure(suite("budget: 60\ntarget_error: 20%"), tmp_path))[0] < 45
    stricter = suite("budget: 60\ntarget_error: 0%")
    assert sum(walls_s(machine.measure(stricter, tmp_path))) == pytest.approx(60, abs=3)
    assert machine.plan(stricter, tmp_path).due() == {}


def test_the_same_command_measures_further_until_the_machine_is_quiet_enough(suite, tmp_path):
    machine, file = Machine(host_of(2), hog=1), suite("budget: 15")
    assert machine.measure(file, tmp_path).claims[0].busy
    assert len(machine.plan(file, tmp_path).due()) == 1
    machine.hog = 0
    (claim,) = machine.measure(file, tmp_path).claims
    assert [reading.verdict for reading in claim.readings] == ["inconclusive", "slower"]
    assert claim.verdict == "slower"
    assert machine.plan(file, tmp_path).due() == {}


def test_a_waiver_of_the_load_makes_nothing_be_measured_again(suite, tmp_path):
    machine = Machine(host_of(2), hog=1)
    machine.measure(suite("budget: 15"), tmp_path)
    waived = suite("budget: 15\nwaivers: [{rule: busy-host, reason: It is always like that.}]")
    assert machine.plan(waived, tmp_path).due() == {}


@pytest.mark.parametrize(("start_s", "probe_s", "overdrawn_s"), [(1, 3, 0), (2, 3, 0), (2, 8, 4.6), (3, 0, 1.4)])
def test_what_would_take_a_run_15_s_past_its_budgets_comes_out_of_them(
    suite, tmp_path, monkeypatch, start_s, probe_s, overdrawn_s
):
    plan = Machine(host_of(2)).plan(suite("budget: 20"), tmp_path)
    monkeypatch.setattr(overhead.time, "process_time", lambda: start_s)
    (ledger := overhead.Overhead()).note(plan, "probe", "", probe_s)
    assert ledger.applied_to(plan).overdrawn_s == pytest.approx(overdrawn_s)


def test_a_larger_budget_is_not_charged_for_an_attempt_on_the_battery(suite, tmp_path, monkeypatch):
    machine = Machine(host_of(2))
    with monkeypatch.context() as unplugged:
        unplugged.setattr(Sensors, "on_battery", lambda _: True)
        machine.measure(suite("budget: 20"), tmp_path)
    (planned,) = machine.plan(suite("budget: 25"), tmp_path).due().values()
    assert planned.spent_s == 0
