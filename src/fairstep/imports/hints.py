"""Proposes a --pattern for a console log of no known writer. Nothing is read by it until the user gives it."""

import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass

from fairstep.imports.flags import Choice, quoted
from fairstep.imports.tabular import clocks, headings

_MOST_LINES, _LONGEST_LINE, _MOST_CHOICES = 20_000, 600, 3
_NUMBER = r"\d+(?:\.\d+)?(?:e[-+]?\d+)?"
_UNIT = r"(?:ms|us|s|secs?|seconds|m|mins?|minutes)\b"
_LABEL = r"(?P<label>[A-Za-z][A-Za-z_/()-]{0,40}(?: [A-Za-z(][A-Za-z_/()-]{0,40})?)?(?P<gap>['\"]?[ \t:=(\[]{0,12})"
_TIME = re.compile(
    rf"(?<![A-Za-z_]){_LABEL}(?<![\d.:<,-])(?:(?P<colons>{clocks.COLONS})|(?P<letters>{clocks.LETTERS})|"
    rf"(?P<number>{_NUMBER})(?![\d.]\d)(?P<unit> ?{_UNIT}(?P<per> ?/ ?[a-z]+)?)?(?P<rate> ?[A-Za-z]*/s(?!\w*[:=]))?)"
)
_CLOCKS = (clocks.DATE, r"(?<![\d:])\d\d:\d\d:\d\d(?:[.,]\d+)?")
_BAR = r"(?P<step>\d+)/(?P<total>\d+) \[(?P<time>\d+(?::\d\d)+)<"
_FULL_BAR = r"\b(\d+)/\1 \[(?P<epoch_time>\d+(?::\d\d)+)<"
_STEP_LABEL = r"(?P<label>(?i:(?:global[ _])?(?:steps?|iters?|iterations?|itr|it|updates?|num_updates)))"
_STEPS = (
    rf"\b{_STEP_LABEL}\W{{0,9}}(?P<step>\d[\d,]*\b)",
    r"(?i:\bbatch(?:es|_idx)?)\W{0,9}(?P<step>\d+)",
    r"(?i:\bepoch)\W{0,9}\d+(?:/\d+)?\]?[ ,]*[\[(] *(?P<step>\d+) */ *\d+",
    r"(?P<step>\d+)/ *\d+ (?:batches|\[[=>.]|━)",
    r"\[ *(?P<step>\d+) */ *\d+[] ]",
    r"^ *(?P<step>\d+)/\d+ ",
)
_EPOCH = r"(?i:\bepoch)\W{0,9}(?P<epoch>\d+)"
_PREAMBLE = r"(?:\W|\d|INFO)*"
_EVALUATION = re.compile(rf"(?i){_PREAMBLE}(test|val|valid|validation|eval|evaluating)\b")
_RANKS = {"step": 0, "whole": 1, "qualified": 3, "doubtful": 4}
_CLOCK_RANK = 2


@dataclass(frozen=True)
class _Hint:
    pattern: str
    rank: int
    has_steps: bool
    flags: tuple[tuple[str, str | bool], ...] = ()


def propose(text: str) -> list[Choice]:
    counts: Counter[_Hint] = Counter()
    examples: dict[_Hint, str] = {}
    evaluations: list[re.Match[str]] = []
    for line in text.split("\n", _MOST_LINES)[:_MOST_LINES]:
        if len(line) > _LONGEST_LINE:
            continue
        if evaluation := _EVALUATION.match(line):
            evaluations.append(evaluation)
        else:
            for hint, example in _hints(line):
                counts[hint] += 1
                examples.setdefault(hint, example)
    most = max(counts.values(), default=0)
    common = [hint for hint, count in counts.items() if count > 1 or hint.pattern.endswith(_FULL_BAR)]
    common.sort(key=lambda hint: (not hint.has_steps, 10 * counts[hint] < most, hint.rank, -counts[hint]))
    return [
        Choice(
            f"{quoted(examples[hint])} is the time",
            {"pattern": _without(evaluations, hint.pattern), **dict(hint.flags)},
        )
        for hint in common[:_MOST_CHOICES]
    ]


def _without(evaluations: list[re.Match[str]], pattern: str) -> str:
    """A script may print its evaluation's lines just as it does those of training, but for their first word."""
    words = sorted({match[1] for match in evaluations if re.search(pattern, match.string)})
    return rf"^(?!{_PREAMBLE}(?:{'|'.join(words)})\b).*?{pattern}" if words else pattern


def _hints(line: str) -> Iterator[tuple[_Hint, str]]:
    counters = _counters(line)
    has_steps = any("<step>" in pattern for _, pattern in counters)
    if bar := re.search(_BAR, line):
        epochs = [(place, pattern) for place, pattern in counters if pattern == _EPOCH]
        flags = (("unit", "s"), ("cumulative", True))
        # Bars of other lengths are those of loading or evaluation.
        this_bar = _BAR.replace(r"(?P<total>\d+)", bar["total"])
        yield _Hint(_joined([*epochs, (bar.start(), this_bar)]), _CLOCK_RANK, True, flags), bar[0]
        if epochs and re.search(_FULL_BAR, line):  # A log may have kept only each bar's last state.
            yield _Hint(rf"(?i:\bepoch).*?{_FULL_BAR}", _CLOCK_RANK, False, (("unit", "s"),)), bar[0]
        return
    clock = next(filter(None, (re.search(pattern, line) for pattern in _CLOCKS)), None)
    times = list(_times(line))
    if clock and counters and all(match.end() != clock.end() for match, *_ in times):
        pattern = _joined([*counters, (clock.start(), f"(?P<time>{clock.re.pattern})")])
        by_epoch = () if has_steps else (("step", "epoch"),)  # Several lines may speak of each.
        yield _Hint(pattern, _CLOCK_RANK, has_steps, (("cumulative", True), *by_epoch)), clock[0]
    for match, pattern, rank in times:
        own = [(place, counter) for place, counter in counters if not match.start() <= place < match.end()]
        yield _Hint(_joined([*own, (match.start(), pattern)]), rank, has_steps), match[0].strip()


def _counters(line: str) -> list[tuple[int, str]]:
    """The patterns of its step and its epoch, each with its place."""
    epoch = re.search(_EPOCH, line)
    found = [(epoch.start(), _EPOCH)] if epoch else []
    for pattern in _STEPS:
        for step in re.finditer(pattern, line):
            is_whole = not re.match(r"\.\d| ?m?s\b", line[step.end("step") :])
            if is_whole and not re.search(r"(/|per )$", line[: step.start()]):
                if epoch and epoch.start("epoch") == step.start("step"):
                    continue
                if epoch and epoch.start() == step.start():
                    return [(step.start(), pattern.replace(r"\d+", r"(?P<epoch>\d+)", 1))]
                # Only the label that was checked, since another in the line may have a fraction after it.
                return [*found, (step.start(), pattern.replace(_STEP_LABEL, step.groupdict().get("label", "")))]
    return found


def _times(line: str) -> Iterator[tuple[re.Match[str], str, int]]:
    """Each number that a label or a unit marks as a time, with its pattern and how likely it is to be a step's."""
    for match in _TIME.finditer(line):
        label, per = match["label"] or "", match["per"] or ""
        said = headings.words(f"{label} {match['unit'] or ''}" if not per else match["unit"])
        if label.count(" ") and headings.role(headings.words(label.split()[0]) + " ms") == "qualified":
            said = said if per else said.partition(" ")[2]
        role = "whole" if match["letters"] and not headings.role(said) else headings.role(said)
        if match["rate"] or role not in _RANKS or (match["colons"] and not label):
            continue
        if role == "doubtful" and not match["unit"] and not headings.role(re.sub("total|cumulative", "", said)):
            continue  # A total of something else.
        if match["number"] and not (match["gap"] or match["unit"] or "time" in said):
            continue  # A name, such as `S3`.
        value = clocks.COLONS if match["colons"] else clocks.LETTERS if match["letters"] else r"[\d.]+"
        if match["unit"]:
            value += rf" ?{match['unit'].removesuffix(per).strip()}\b"
        group = "time"
        if role == "step" or (not match["unit"] and headings.unit(said)):  # The group's name then says as much.
            group = "_".join(dict.fromkeys(word for word in [*said.split(), "time"] if word.isascii()))
        before = rf"\b{_escaped(label)}\W*" if label and not per else r"(?<![\d.])"
        yield match, f"{before}(?P<{group}>{value}){_escaped(per)}", _RANKS[role]


def _escaped(text: str) -> str:
    return re.escape(text).replace("\\ ", " ").replace("\\-", "-")


def _joined(pieces: list[tuple[int, str]]) -> str:
    return ".*?".join(pattern for _, pattern in sorted(pieces))
