"""The settings with which an arm really ran, as lines to copy into one's own training."""

import shlex
from collections.abc import Mapping
from dataclasses import dataclass

from fairstep.analysis.comparisons import Comparison
from fairstep.analysis.measurements import Measurement
from fairstep.protocol import DTYPES, HALF_DTYPES
from fairstep.report.formats import settings
from fairstep.report.lookup import Lookup
from fairstep.report.text.differences import source_of

# Variables that only one BLAS reads.
_PREFIXES = {"MKL": "MKL_", "Accelerate": "VECLIB_"}


@dataclass(frozen=True)
class Recipe:
    facts: str
    """What has to be in place, in sentences."""
    shell: str
    python: str


def recipe_of(m: Measurement, suggested: Mapping[str, str] | None = None) -> Recipe:
    """Only for an arm that is `ok` and takes turns. A log does not say."""
    if m.arm.script:
        return _of_a_script(m, m.arm.script.line, suggested or {})
    variables = _variables(m)
    shell = _exports(variables)
    if command := shlex.join(m.arm.command or []):
        shell.append(command)
    python = _torch_lines(m, variables) if m.capabilities.uses_torch else []
    return Recipe(" ".join(_facts(m)), "\n".join([*_suggestions(suggested or {}), *shell]), "\n".join(python))


def lines_to_copy(comparison: Comparison, lookup: Lookup) -> str:
    """Only those in which the candidate differs from its baseline, since they are what gave its speed."""
    if not comparison.both("takes_turns") or "script" in comparison.differs:
        return ""
    theirs, ours = comparison.sides
    variables = {name: value for name, value in ours.arm.vars.items() if theirs.arm.vars.get(name) != value}
    if "threads" in comparison.differs and ours.arm.device == "cpu":
        variables.setdefault("OMP_NUM_THREADS", str(ours.execution.threads))
    shell = _exports(variables)
    python = recipe_of(ours).python if {"device", "dtype", "mode"} & set(comparison.differs) else ""
    if shell:
        shell += _suggestions(lookup.suggested_variables(ours))
    return "\n".join([*shell, *(["# In Python:"] if shell and python else []), *python.splitlines()])


def _of_a_script(m: Measurement, line: str, suggested: Mapping[str, str]) -> Recipe:
    ready, versions = m.execution.ready, {name: m.packages[name] for name in ("python", "torch") if name in m.packages}
    facts = [f"Use {' and '.join(map(' '.join, versions.items()))}."] if versions else []
    facts += [f"Take the code from `{source}`."] if (source := source_of(m.arm)) else []
    variables = (ready.script.variables if ready.script else {}) | m.arm.vars
    unsaid = {name: value for name, value in variables.items() if f"{name}=" not in line}
    return Recipe(" ".join(facts), "\n".join([*_suggestions(suggested), *_exports(unsaid), line]), "")


def _exports(variables: Mapping[str, str]) -> list[str]:
    """The run may be a stranger's, and these lines are made to be pasted."""
    return [f"export {_assignment(name, value)}" for name, value in variables.items()]


def _suggestions(variables: Mapping[str, str]) -> list[str]:
    return [f"{line}  # Not set in this measurement, and likely to help." for line in _exports(variables)]


def _variables(m: Measurement) -> dict[str, str]:
    blas = m.record.probe.blas.name if m.record.probe and m.capabilities.uses_torch else ""
    prefixes = ("OMP_", *(prefix for name, prefix in _PREFIXES.items() if name in blas))
    return {name: value for name, value in m.record.variables.items() if name.startswith(prefixes)} | m.arm.vars


def _assignment(name: str, value: str) -> str:
    is_plain = name.isascii() and name.isidentifier()
    return f"{name}={shlex.quote(value)}" if is_plain else shlex.quote(f"{name}={value}")


def _facts(m: Measurement) -> list[str]:
    """What the arm chose comes first, since that is what gave its speed."""
    ready, probe, facts = m.execution.ready, m.record.probe, []
    if m.arm.params:
        facts.append(f"Call the workload with `{settings(m.arm.params)}`.")
    if source := source_of(m.arm):
        facts.append(f"Take the code from `{source}`.")
    if ready.build:
        facts.append(f"Build the trainer with {ready.build.compiler} and the flags `{ready.build.flags}`.")
    elif probe and m.capabilities.trusted:
        torch = f"torch {probe.versions['torch']}" if "torch" in probe.versions else "torch"
        blas = " ".join(filter(None, ["the matrix library", probe.blas.name, probe.blas.version]))
        on = f"on {ready.device.name}" if ready.device else f"with {blas}"
        facts.append(f"Use {torch} {on}, as the environment `{m.arm.env}` does.")
    else:
        facts.append(f"Use the environment `{m.arm.env}`.")
    if m.capabilities.uses_torch and ready.optimizer not in ("", "none"):
        facts.append(f"The optimizer was {ready.optimizer}.")
    if ready.device:
        facts.append(f"The batches were {'kept on' if ready.data_on_device else 'sent one by one to'} the GPU.")
    if m.execution.path != m.arm.mode:
        facts.append(f"The suite asked for `{m.arm.mode}`, but most steps ran as `{m.execution.path}`.")
    if "OMP_PLACES" in m.record.variables:
        facts.append("`OMP_PLACES` lists this machine's CPUs. On another machine, list one CPU of each physical core.")
        if m.execution.counted[0].helpers[-1:].any():
            facts.append(
                "A loader's workers would inherit that list, so call `os.sched_setaffinity` in each to free it."
            )
    return facts


def _torch_lines(m: Measurement, variables: dict[str, str]) -> list[str]:
    arm, lines = m.arm, []
    device, training = arm.device.partition(":")[0], m.log.case.task == "train"
    if str(m.execution.threads) != variables.get("OMP_NUM_THREADS"):
        lines.append(f"torch.set_num_threads({m.execution.threads})")
    if device == "cuda":
        lines += (
            ["# As measured, with TF32 off. True may be faster and less precise, and was not measured."]
            if arm.dtype == "fp32"
            else []
        )
        lines += [f"torch.backends.{part}.allow_tf32 = {arm.dtype == 'tf32'}" for part in ("cuda.matmul", "cudnn")]
    if not m.capabilities.has_model:
        return lines
    if device != "cpu":
        lines.append(f"model.to({arm.device!r})")
    if not training:
        lines.append("model.eval()  # and step under torch.inference_mode()")
    if "compile" in m.execution.path:
        lines.append("loss_of = torch.compile(loss_of)  # the model and its loss, not the optimizer")
    if arm.dtype in HALF_DTYPES:
        uncached = ", cache_enabled=False" if "graph" in arm.mode else ""
        lines += [
            f"with torch.autocast({device!r}, torch.{DTYPES[arm.dtype].torch_name}{uncached}):",
            "    loss = loss_of(model, batch)",
        ]
    if arm.dtype == "fp16" and training:
        lines.append(f"scaler = torch.amp.GradScaler({device!r})")
        lines.append("scaler.scale(loss).backward(); scaler.step(optimizer); scaler.update()")
    if "graph" in m.execution.path:
        lines += [
            f"# Capture after a few ordinary steps{', with capturable=True in the optimizer' if training else ''}.",
            "graph = torch.cuda.CUDAGraph()",
            "with torch.cuda.graph(graph):",
            "    step(static_batch)",
            "static_batch.copy_(batch); graph.replay()  # each step",
        ]
    return lines
