"""Words a refusal, with the commands that would read the file. Each is tried before it is printed."""

import statistics
from collections.abc import Callable, Iterator
from dataclasses import replace

from fairstep.imports.flags import Choice, Flags, Unclear, quoted
from fairstep.imports.found import Found
from fairstep.imports.log import Log
from fairstep.imports.reading import read_log

_MOST_COMMANDS, _MOST_TRIES, _MOST_COLUMNS = 4, 16, 60
_TRIED_CHARACTERS = 1_000_000
_MANY_RUNS = 30


def refusal(log: Log, unclear: Unclear, command: Callable[[Flags], str]) -> str:
    lines = [str(unclear)]
    if any(unclear.columns):
        more = len(unclear.columns) - _MOST_COLUMNS
        listed = ", ".join(map(quoted, unclear.columns[:_MOST_COLUMNS]))
        lines.append(f"Its columns are {listed}{f' and {more:,} more' if more > 0 else ''}.")
    if not unclear.choices:
        template = command(replace(log.flags, time="COLUMN", unit=log.flags.unit or "s"))
        return "\n".join([*lines, f"If a column is a time, give it and its unit, as in `{template}`."])
    # A long file's opening stands for it, or a refusal would take many times as long as an import.
    is_long = log.file.stat().st_size > _TRIED_CHARACTERS and "text" in vars(log) and not log.is_json
    if is_long:
        log = replace(log, opening=log.text[:_TRIED_CHARACTERS].rpartition("\n")[0])
    for conditions, flags, outcome in sorted(_readings(log, unclear), key=lambda reading: _is_shattered(reading[2])):
        if isinstance(outcome, ValueError):
            lines.append(f"If {' and '.join(conditions)}, it still cannot be read: {outcome}")
        else:
            gives = "" if is_long else f", which gives {_times(outcome)}"
            lines += [f"If {' and '.join(conditions)}{gives}, run:", f"  {command(flags)}"]
    return "\n".join(lines)


def _readings(log: Log, unclear: Unclear) -> Iterator[tuple[list[str], Flags, list[Found] | ValueError]]:
    """Those that work, the likeliest first. If none does, the first fault."""
    waiting: list[tuple[int, list[Choice]]] = [(doubt, [choice]) for doubt, choice in enumerate(unclear.choices)]
    faults, worked = [], 0
    for _ in range(_MOST_TRIES):
        if not waiting or worked == _MOST_COMMANDS:
            break
        waiting.sort(key=lambda entry: entry[0])
        doubt, choices = waiting.pop(0)
        flags = replace(log.flags, **{name: value for choice in choices for name, value in choice.flags.items()})
        conditions = [choice.condition for choice in choices]
        try:
            found = read_log(replace(log, flags=flags))
        except ValueError as error:
            further = error.choices if isinstance(error, Unclear) else ()
            waiting += [(doubt + more, [*choices, choice]) for more, choice in enumerate(further)]
            if not further:
                faults.append((conditions, flags, error))
        else:
            worked += 1
            yield conditions, flags, found
    if not worked:
        yield from faults[:1]


def _is_shattered(outcome: list[Found] | ValueError) -> bool:
    """As where the steps begin again in each epoch, so that epochs are taken for runs."""
    return not isinstance(outcome, ValueError) and sum(one.part is not None for one in outcome) > _MANY_RUNS


def _times(found: list[Found]) -> str:
    means = [statistics.fmean(seconds for process in one.processes for seconds in process.seconds) for one in found]
    shown = [_time(mean) for mean in means[:3]]
    origin = found[0].origin
    thing = "an epoch" if origin.unit == "epochs" else f"a {origin.timed}"
    return f"{', '.join(shown)}{' and more' if len(means) > len(shown) else ''} {thing}"


def _time(seconds: float) -> str:
    if seconds >= 1000:
        return f"{seconds:,.0f} s"
    return f"{seconds:.4g} s" if seconds >= 1 else f"{seconds * 1e3:.4g} ms"
