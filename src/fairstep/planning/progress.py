"""Says how far a run has got, on the terminal and in a job's log.

It has no thread of its own, so nothing is drawn while a step is timed.
"""

import math
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import UTC, datetime
from pathlib import Path

from rich.console import Console, Group
from rich.live import Live
from rich.progress import BarColumn, TextColumn
from rich.progress import Progress as Bars
from rich.text import Text

from fairstep.files import write_atomically
from fairstep.measure.experiment import Progress, Status
from fairstep.records.model import Case
from fairstep.records.privacy.scrub import Scrubber
from fairstep.report.formats import case_name, change, isolated, printable, rough_time, sentences

_SURELY_FROM = 1.2
"""Of the budget. The time that a case needs is known no better than this."""
_console = Console(stderr=True, markup=False, highlight=False, emoji=False, soft_wrap=True)
_logs: dict[Path, Scrubber] = {}


def start_log(file: Path, scrubber: Scrubber) -> None:
    """From now on all that this process says goes there too. A log that cannot be written stops nothing."""
    with suppress(OSError):
        write_atomically(file, "")
        _logs[file] = scrubber


def log(message: str) -> None:
    """For the job's log alone."""
    for file, scrubber in _logs.items():
        with suppress(OSError), file.open("a", encoding="utf-8") as stream:
            stream.write(f"{datetime.now(UTC):%Y-%m-%dT%H:%M:%SZ} {printable(scrubber.text(message))}\n")


def say(message: str) -> None:
    log(message)
    _console.print(printable(message))


def longest_training(seconds: float) -> str:
    return (
        f"If every training missed the target, what is left would take about {rough_time(seconds)}, and the time for "
        "the evaluations. Each training ends as soon as it reaches the target."
    )


@contextmanager
def case_progress(
    position: str, case: Case, later_s: float, spent_s: float = 0.0, later_steps: int = 0, is_first_seed: bool = False
) -> Iterator[Progress]:
    """A bar on a terminal, and a line per stage anywhere else.

    `later_s` is what the cases to come and the report will take, and `spent_s` what has gone of this case's budget.
    `later_steps` are those of later trainings to a target whose time is not known, and is taken to be like this one's.
    """
    title = printable(f"[{position}] {case_name(case)}")

    def said(status: Status) -> str:
        nonlocal is_first_seed
        left_s = status.left_s + later_s + later_steps * (status.step_s or 0)
        if is_first_seed:
            say(longest_training(left_s))
            is_first_seed = False
        if status.needed_s:
            needed_s = spent_s + status.needed_s
            verb = "cannot" if needed_s > _SURELY_FROM * case.budget_s else "may not"
            share = "its share of the budget," if any(arm.tune for arm in case.arms) else "its budget of"
            say(
                f"{case_name(case)} {verb} keep to {share} {rough_time(case.budget_s)}. The least that gives an "
                f"interval takes about {rough_time(needed_s)}, and Fairstep is running that, so the run will "
                f"end about {rough_time(max(1, needed_s - case.budget_s))} later than announced."
            )
        minutes, seconds = divmod(math.ceil(left_s), 60)
        return f"{status.stage}, up to {minutes}:{seconds:02d} left"

    if not _console.is_terminal:
        yield lambda status: say(sentences(f"{title}: {said(status)}", _so_far(status)))
        return
    bars = Bars(
        TextColumn("{task.description}", markup=False), BarColumn(20), TextColumn("{task.fields[status]}", markup=False)
    )
    with Live(bars, console=_console, auto_refresh=False) as display:
        bar = bars.add_task(title, status="")

        def draw(status: Status) -> None:
            log(sentences(f"{title}: {(text := said(status))}", _so_far(status)))
            bars.update(bar, completed=status.spent_s, total=status.spent_s + status.left_s, status=text)
            display.update(Group(bars, Text(printable(_so_far(status)), "dim")), refresh=True)

        yield draw
        bars.update(bar, completed=1, total=1, status="done")
        display.update(bars, refresh=True)


def _so_far(status: Status) -> str:
    """Of the arm that leads."""
    if not status.so_far:
        return ""
    baseline, candidate, speedup = max(status.so_far, key=lambda entry: entry[2].value)
    return f"(so far, and unchecked: {isolated(candidate)} against {isolated(baseline)}, {change(speedup)})"
