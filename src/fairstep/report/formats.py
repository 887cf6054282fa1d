"""Numbers and names as the reader sees them."""

import json
import math
import unicodedata
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from fairstep.errors import printable as printable
from fairstep.records.model import TRAINING_LOSS, Case, Target
from fairstep.stats.intervals import Bounds, Estimate

_TIME_UNITS = (
    (2 * 365.25 * 86400, 365.25 * 86400, "years"),
    (2 * 86400, 86400, "days"),
    (7200, 3600, "h"),
    (120, 60, "min"),
)
_TIMES_FROM = 2


@dataclass(frozen=True)
class Figure:
    value: str
    interval: str | None

    def __str__(self) -> str:
        return f"{self.value} ({self.interval})" if self.interval else self.value


def figure(estimate: Estimate, unit: str = "") -> Figure:
    """Rounded so that the interval's width keeps about two digits, and the value two to four."""
    magnitude = math.floor(math.log10(estimate.value)) if estimate.value > 0 else 0
    if estimate.low is None or estimate.high is None:
        return Figure(_rounded(estimate.value, 2 - magnitude) + unit, None)
    width = estimate.high - estimate.low
    decimals = -math.floor(math.log10(width / 3)) if width > 0 else 3 - magnitude
    decimals = min(max(decimals, 1 - magnitude), 3 - magnitude)
    # A wide interval's lower end must not be rounded to nothing.
    low_decimals = max(decimals, -math.floor(math.log10(estimate.low))) if estimate.low > 0 else decimals
    low, high = _rounded(estimate.low, low_decimals), _rounded(estimate.high, decimals)
    return Figure(_rounded(estimate.value, decimals) + unit, f"{low}–{high}")


def ratio_figure(ratio: Estimate) -> Figure:
    """An end of the interval that stops short of 1 is not rounded onto it."""
    if isinstance(ratio, Bounds) and ratio.low and ratio.low > 1:
        return Figure(_at_least(ratio.low).removesuffix(" as fast"), None)
    shown = figure(ratio, "×")
    if ratio.low is None or ratio.high is None or shown.interval is None or not ratio.excludes(1):
        return shown
    low, high = shown.interval.split("–")
    return Figure(shown.value, f"{_short_of_one(ratio.low, low)}–{_short_of_one(ratio.high, high)}")


def change(speedup: Estimate) -> Figure:
    """How a candidate does against its baseline. Every output words a ratio through this, so all point one way."""
    if speedup.low is not None and not speedup.excludes(1):
        shown = small_change(speedup)
        # Its value may be the load's doing.
        return Figure("not known", shown.interval) if isinstance(speedup, Bounds) else shown
    if isinstance(speedup, Bounds) and speedup.low and speedup.high:
        return Figure(_at_least(speedup.low if speedup.low > 1 else speedup.high), None)
    if speedup.value >= 1:
        shown = ratio_figure(speedup)
        return Figure(f"{shown.value} as fast", shown.interval)
    longer = speedup.inverse()
    if longer.value >= _TIMES_FROM:
        shown = ratio_figure(longer)
        return Figure(f"{shown.value} slower", shown.interval)
    shown = figure(longer.plus(Estimate(-1, -1, -1)).scaled(100), "%")
    return Figure(f"{shown.value} slower", shown.interval and f"{shown.interval}%")


def _at_least(speedup: float) -> str:
    """Rounded towards no difference, unless that would leave none."""
    times = max(speedup, 1 / speedup)
    digits = next((digits for digits in (1 if times >= 1.5 else 2, 3, 4) if int(times * 10**digits) > 10**digits), 4)
    least = int(times * 10**digits) / 10**digits
    if speedup < 1 and times < _TIMES_FROM:
        return f"at least {100 * (least - 1):.{max(0, digits - 2)}f}% slower"
    return f"at least {least:,.{digits}f}× {'as fast' if speedup > 1 else 'slower'}"


def small_change(speedup: Estimate) -> Figure:
    """Each end of its interval says its own direction, as a tie's must."""
    ends = [_rough_change(end) for end in (speedup.low, speedup.high) if end]
    return Figure(_rough_change(speedup.value), " to ".join(ends) or None)


def _rough_change(speedup: float) -> str:
    times, direction = (speedup, "faster") if speedup >= 1 else (1 / speedup, "slower")
    if times >= _TIMES_FROM:
        return f"{rough(times)}× {'as fast' if speedup > 1 else direction}"
    return f"{100 * (times - 1):.{2 if times < 1.00095 else 1 if times < 1.095 else 0}f}% {direction}"


def verdict_word(verdict: str) -> str:
    return "tie" if verdict == "same" else verdict


def _short_of_one(end: float, rounded: str) -> str:
    finer = (rounded, *(f"{end:.{decimals}f}" for decimals in range(2, 5)))
    return next((text for text in finer if float(text.replace(",", "")) != 1), rounded)


def duration(seconds: Estimate) -> Figure:
    unit_s, name = _time_unit(seconds.value)
    return figure(seconds.scaled(1 / unit_s), f" {name}")


def step_time(ms: Estimate) -> Figure:
    """In milliseconds, unless it is as short as a call or as long as a job."""
    if ms.value >= 1e4:
        return duration(ms.scaled(1e-3))
    scale, unit = (1, "ms") if ms.value >= 0.01 else (1e3, "µs") if ms.value >= 1e-3 else (1e6, "ns")
    return figure(ms.scaled(scale), f" {unit}")


def price(per_hour: float) -> str:
    """As it was given, with at least two decimals."""
    whole, _, decimals = f"{per_hour:,.6f}".partition(".")
    return f"{whole}.{decimals.rstrip('0'):0<2}"


def kernel_rate(per_s: Estimate, unit: str) -> tuple[Estimate, str]:
    """In the unit that is usual for what a microbenchmark counts."""
    if unit == "operations":
        return per_s.inverse().scaled(1e6), "µs each"
    usual = {"FLOPs": "GFLOP/s", "bytes": "GB/s"}.get(unit)
    return (per_s.scaled(1e-9), usual) if usual else (per_s, f"{unit} a second")


def rate_figure(per_s: Estimate, unit: str) -> Figure:
    rate, name = kernel_rate(per_s, unit)
    return figure(rate, f" {name}")


def energy(joules: Estimate) -> Figure:
    prefixes = ((1.0, ""), (1e-3, "m"), (1e-6, "µ"), (1e-9, "n"))
    scale, prefix = next((pair for pair in prefixes if joules.value >= pair[0]), (1e-12, "p"))
    return figure(joules.scaled(1 / scale), f" {prefix}J")


def metric(value: float | None) -> str:
    return "not finite" if value is None else f"{value:.4g}"


def rough(number: float) -> str:
    """Two significant digits."""
    return f"{float(f'{number:.2g}'):,.10g}"


def rough_time(seconds: float) -> str:
    unit_s, name = _time_unit(seconds)
    return f"{rough(seconds / unit_s)} {name}"


def budget(seconds: float) -> str:
    """Rounded up, and as a suite's `budget` takes it."""
    return f"{10 * math.ceil(seconds / 10)}s" if seconds <= 120 else f"{math.ceil(seconds / 60)}m"


def size(count_of_bytes: float) -> str:
    return plain(count_of_bytes / 2**30, " GiB") if count_of_bytes >= 2**30 else f"{count_of_bytes / 2**20:,.0f} MiB"


def plain(number: float, unit: str = "") -> str:
    """Three significant digits."""
    return figure(Estimate(number), unit).value


def percent(fraction: float) -> str:
    return f"{round(fraction * 100, 4):g}%"


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def capitalised(phrase: str) -> str:
    return phrase[:1].upper() + phrase[1:]


def listing(words: Sequence[str]) -> str:
    return " and ".join(filter(None, [", ".join(words[:-1]), *words[-1:]]))


def clauses(texts: Sequence[str]) -> str:
    """A listing whose parts are long, or hold an "and" of their own."""
    return ", and ".join(filter(None, [", ".join(texts[:-1]), *texts[-1:]]))


def sentences(*texts: str | None) -> str:
    return " ".join(filter(None, texts))


def some_of(words: Sequence[str], most: int) -> str:
    """A listing that counts what it has no room for."""
    return listing(words if len(words) <= most + 1 else [*words[:most], f"{len(words) - most:,} more"])


def clipped(text: str, most: int) -> str:
    """Without its middle, since long names tend to differ at their ends."""
    return text if len(text) <= most else f"{text[: most - most // 3 - 1]}…{text[-(most // 3) :]}"


def opening(text: str, most: int) -> str:
    return text if len(text) <= most else f"{text[:most].rpartition(' ')[0] or text[:most]} …"


def one_line(text: str) -> str:
    return printable(text).replace("\n", "\\n").replace("\t", "\\t")


def isolated(name: str) -> str:
    """As text on one line. A name that is written from right to left would take the figures beside it along."""
    name = one_line(name)
    backwards = not name.isascii() and any(unicodedata.bidirectional(letter) in ("R", "AL") for letter in name)
    return f"\u200e{name}\u200e" if backwards else name


def settings(params: Mapping[str, object]) -> str:
    return ", ".join(
        f"{isolated(name)}={isolated(value) if isinstance(value, str) else json.dumps(value, ensure_ascii=False)}"
        for name, value in params.items()
    )


def case_name(case: Case) -> str:
    name = isolated(case.workload) + (f" ({settings(case.params)})" if case.params else "")
    if case.training:
        return f"{name}, {'tuning ' * case.training.is_tuning}seed {case.training.seed}"
    if case.is_search:
        own = [isolated(arm.name) for arm in case.arms if arm.name != case.workload]
        return f"{name}, the search for {f'the settings of {own[0]}' if own else 'its settings'}"
    return f"{name}, evaluation only" if case.task == "eval" else name


def metric_name(target: Target) -> str:
    return "the training loss" if target.metric == TRAINING_LOSS else f"`{isolated(target.metric)}`"


def aim_of(target: Target) -> str:
    """A clause, such as "`val_loss` is 1.9 or less"."""
    return f"{metric_name(target)} is {target.level:.10g} or {'less' if target.direction == 'below' else 'more'}"


def _time_unit(seconds: float) -> tuple[float, str]:
    return next(((unit_s, name) for least, unit_s, name in _TIME_UNITS if seconds >= least), (1, "s"))


def _rounded(number: float, decimals: int) -> str:
    return f"{round(number, decimals):,.{max(decimals, 0)}f}"
