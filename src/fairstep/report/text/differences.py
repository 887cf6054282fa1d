"""In what the two sides of a comparison differ, in words."""

import shlex
from collections.abc import Callable
from itertools import takewhile

from fairstep.analysis.comparisons import Comparison
from fairstep.analysis.machines import device_name
from fairstep.analysis.measurements import Measurement
from fairstep.records.model import Arm
from fairstep.report.formats import clipped, counted, isolated, listing, settings
from fairstep.report.text.names import version_of

_LONGEST = 90
_MODES = {
    "eager": "eager PyTorch",
    "compile": "`torch.compile`",
    "graph": "a CUDA graph",
    "compile+graph": "`torch.compile` with a CUDA graph",
    "native": "a native trainer",
}


def differences(comparison: Comparison, name: Callable[[Measurement], str] = lambda m: isolated(m.title)) -> str:
    baseline, candidate = map(name, comparison.sides)
    if not comparison.both("takes_turns"):
        return f"The logs do not show in what {candidate} differs from {baseline}."
    if is_of_commits(comparison):
        same = "" if comparison.differs else " The workload's code is the same in both."
        old, new = map(version_of, comparison.sides)
        return f"{candidate} is {new}, and {baseline} is {old}.{same}"
    if not comparison.differs:
        return f"{candidate} and {baseline} are set up identically."
    theirs, ours = (choices(comparison, side) for side in comparison.sides)
    if comparison.differs == ["script"] and ours[0].startswith("`"):
        return f"{candidate} is {ours[0]}, and {baseline} is {theirs[0]}."
    together = " The result is that of these differences together." if len(ours) > 1 else ""
    return f"{candidate} uses {listing(ours)}, while {baseline} uses {listing(theirs)}.{together}"


def is_of_commits(comparison: Comparison) -> bool:
    """Whether it sets one version of the code against another, with all else alike."""
    return any(side.arm.source for side in comparison.sides) and set(comparison.differs) <= {"source"}


def choices(comparison: Comparison, side: Measurement) -> list[str]:
    """What this side has that the other has not, each as something that one can use."""
    factors = comparison.differs
    if "device" in factors:  # A GPU needs an environment of its own, and its threads do not do its work.
        factors = [factor for factor in factors if factor not in ("host", "env", "threads")]
    return [clipped(_choice(factor, side, comparison.rival_of(side)), _LONGEST) for factor in factors]


def source_of(arm: Arm) -> str | None:
    """A branch moves on, so its commit is named too."""
    if arm.source and arm.commit and not arm.source.removeprefix("git:").startswith(arm.commit[:7]):
        return f"{arm.source} at {arm.commit[:12]}"
    return arm.source


def _choice(factor: str, m: Measurement, other: Measurement) -> str:
    arm, execution = m.arm, m.execution
    match factor:
        case "host" | "device":
            kind = "CPU" if arm.device == "cpu" else "GPU"
            return f"the {kind} ({isolated(m.place or device_name(m) or '')})"
        case "governor":
            governor = next(sample.governor for sample in m.log.telemetry if sample.governor)
            return f"the CPU governor `{isolated(governor)}`"
        case "env":
            return _environment(m, other)
        case "runtime":
            runtime = m.record.environment.runtime if m.record.environment else "native"
            return "no container" if runtime == "native" else isolated(runtime.capitalize())
        case "dtype":
            return isolated(arm.dtype)
        case "threads":
            return counted(execution.threads, "thread")
        case "mode":
            return _MODES.get(arm.mode, isolated(arm.mode))
        case "data_on_device":
            return "data kept on the GPU" if execution.ready.data_on_device else "data sent to the GPU at each step"
        case "optimizer":
            return f"the optimizer {isolated(execution.ready.optimizer)}"
        case "allocator":
            return "the system's memory allocator" if arm.allocator == "system" else f"`allocator: {arm.allocator}`"
        case "bind":
            return "threads that are bound to cores" if arm.is_bound else "unbound threads"
        case "channels_last":
            return "the channels-last layout" if arm.channels_last else "the usual memory layout"
        case "vars":
            own = {name: value for name, value in arm.vars.items() if other.arm.vars.get(name) != value}
            return f"`{settings(own)}` in its environment" if own else "no such environment variable"
        case "params":
            return _parameters(m, other)
        case "script":
            assert arm.script
            assert other.arm.script
            is_alike = arm.script.without_threads == other.arm.script.without_threads
            return (
                "its own version of the script"
                if is_alike
                else f"`{isolated(_shortened(arm.script.line, other.arm.script.line))}`"
            )
        case "source":
            return version_of(m)
    command = isolated(shlex.join(arm.command or []))
    return f"the trainer `{command}`" if command else "Fairstep's own training loop"


def _shortened(line: str, other: str) -> str:
    """A long command is left without the words that the other has in the same places at either end."""
    if len(line) <= _LONGEST - 2:
        return line
    words, others = line.split(), other.split()
    first = max(0, min(_alike(words, others), len(words)) - 1)
    last = min(_alike(words[::-1], others[::-1]), len(words) - first - 1)
    return " ".join(["…"] * bool(first) + words[first : len(words) - last] + ["…"] * bool(last))


def _alike(words: list[str], others: list[str]) -> int:
    """How many are the same, from the first on."""
    return len(list(takewhile(bool, map(str.__eq__, words, others))))


def _environment(m: Measurement, other: Measurement) -> str:
    own, others = m.record.probe, other.record.probe
    named = f"the environment `{isolated(m.arm.env)}`"
    if m.arm.env == other.arm.env and m.record.environment:
        named += f" (version {isolated((m.record.environment.identity or 'unknown')[:8])})"
    if not (own and others and m.capabilities.uses_torch and other.capabilities.uses_torch):
        return named
    found = []
    if (version := own.versions.get("torch")) and version != others.versions.get("torch"):
        found.append(f"torch {isolated(version)}")
    if own.blas.name != others.blas.name:
        found.append(f"the matrix library {isolated(own.blas.name)}")
    return " with ".join(found) or named


def _parameters(m: Measurement, other: Measurement) -> str:
    own, others = m.defaults | m.params, other.defaults | other.params
    keys = [key for key in m.arm.params | other.arm.params if key not in own or own[key] != others.get(key)]
    said = [f"`{settings({key: own[key]})}`" if key in own else f"the default `{isolated(key)}`" for key in keys]
    return listing(said) or "its own `params`"
