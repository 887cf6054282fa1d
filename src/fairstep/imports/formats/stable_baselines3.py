"""Stable-Baselines3's progress.csv, progress.json or console. Its `time_elapsed` counts whole seconds."""

from dataclasses import replace

from fairstep.imports.found import Found
from fairstep.imports.log import Log
from fairstep.imports.tabular import tables
from fairstep.imports.tabular.cells import Table

NAME = "Stable-Baselines3"
_CLOCK, _TIMESTEPS, _ITERATIONS = "time/time_elapsed", "time/total_timesteps", "time/iterations"


def read(log: Log) -> list[Found] | None:
    names = [name.lower() for name in log.names]
    table = replace(log.table, names=names) if {_CLOCK, _TIMESTEPS} <= set(names) else _console(log)
    if not table.rows:
        return None
    if _ITERATIONS in table.names:
        step, note = _ITERATIONS, "A step here is an iteration: a rollout, and the training on it."
    else:  # Algorithms that learn off their policy have no iterations.
        step, note = _TIMESTEPS, "A step here is one timestep of the environment."
    found = tables.read_with_clock(table, log.flags, _CLOCK, "s", step)
    if log.flags.step is not None:
        return found
    return [replace(one.noted(note), workload=step.removeprefix("time/")) for one in found]


def _console(log: Log) -> Table:
    cell = r"\| {{4}}{} +\| (\d+) +\|\n"
    block = f"^(?:{cell.format('iterations')})?{cell.format('time_elapsed')}{cell.format('total.timesteps')}"
    blocks = log.matches(block, "time_elapsed")
    first = 0 if all(match[1] for _, match in blocks) else 1
    rows = [list(match.groups(""))[first:] for _, match in blocks]
    return Table([_ITERATIONS, _CLOCK, _TIMESTEPS][first:], rows, [line for line, _ in blocks])
