"""The settings with which an arm really ran, as lines to copy into one's own training."""

import shlex
from dataclasses import dataclass

from fairstep.analysis.measurements import Measurement
from fairstep.protocol import DTYPES, HALF_DTYPES
from fairstep.report.formats import settings
from fairstep.report.text.differences import source_of

# Variables that only one BLAS reads.
_PREFIXES = {"MKL": "MKL_", "Accelerate": "VECLIB_"}


@dataclass(frozen=True)
class Recipe:
    facts: str
    """What has to be in place, in sentences."""
    shell: str
    python: str


def recipe_of(m: Measurement) -> Recipe:
    """Only for an arm that is `ok` and takes turns. A log does not say."""
    variables = _variables(m)
    # The run may be a stranger's, and these lines are made to be pasted.
    shell = [f"export {_assignment(name, value)}" for name, value in variables.items()]
    if command := shlex.join(m.arm.command or []):
        shell.append(command)
    python = _torch_lines(m, variables) if m.capabilities.uses_torch else []
    return Recipe(" ".join(_facts(m)), "\n".join(shell), "\n".join(python))


def _variables(m: Measurement) -> dict[str, str]:
    blas = m.record.probe.blas.name if m.record.probe and m.capabilities.uses_torch else ""
    prefixes = ("OMP_", *(prefix for name, prefix in _PREFIXES.items() if name in blas))
    return {name: value for name, value in m.record.variables.items() if name.startswith(prefixes)} | m.arm.vars


def _assignment(name: str, value: str) -> str:
    is_plain = name.isascii() and name.isidentifier()
    return f"{name}={shlex.quote(value)}" if is_plain else shlex.quote(f"{name}={value}")


def _facts(m: Measurement) -> list[str]:
    ready, probe, facts = m.execution.ready, m.record.probe, []
    if ready.build:
        facts.append(f"Built by {ready.build.compiler}, with `{ready.build.flags}`.")
    elif probe and m.capabilities.trusted:
        torch = f"torch {probe.versions['torch']}" if "torch" in probe.versions else "torch"
        blas = " ".join(filter(None, [probe.blas.name, probe.blas.version]))
        facts.append(f"Use {torch} on {ready.device.name if ready.device else blas}, as in environment `{m.arm.env}`.")
    else:
        facts.append(f"It ran in environment `{m.arm.env}`.")
    if source := source_of(m.arm):
        facts.append(f"Its code is that of `{source}`.")
    if m.arm.params:
        facts.append(f"It set `{settings(m.arm.params)}`.")
    if m.capabilities.uses_torch and ready.optimizer not in ("", "none"):
        facts.append(f"Optimizer: {ready.optimizer}.")
    if ready.device:
        facts.append("All its batches were kept on the GPU." if ready.data_on_device else "Batches were streamed.")
    if m.execution.path != m.arm.mode:
        facts.append(f"It asked for {m.arm.mode}, but most steps ran as {m.execution.path}.")
    if "OMP_PLACES" in m.record.variables:
        facts.append("The CPU numbers are this host's. Elsewhere, take one from each physical core before any sibling.")
        if m.execution.counted[0].helpers[-1:].any():
            facts.append("Keep a loader's workers from inheriting the binding, with `os.sched_setaffinity` in each.")
    return facts


def _torch_lines(m: Measurement, variables: dict[str, str]) -> list[str]:
    arm, lines = m.arm, []
    device, training = arm.device.partition(":")[0], m.log.case.task == "train"
    if str(m.execution.threads) != variables.get("OMP_NUM_THREADS"):
        lines.append(f"torch.set_num_threads({m.execution.threads})")
    if device == "cuda":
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
