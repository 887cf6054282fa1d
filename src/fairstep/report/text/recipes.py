"""The settings with which an arm really ran, as lines to copy into one's own training."""

import shlex
from dataclasses import dataclass

from fairstep.analysis.measurements import Measurement
from fairstep.report.formats import settings
from fairstep.report.text.differences import source_of

# Variables that only one BLAS reads.
_PREFIXES = {"MKL": "MKL_", "Accelerate": "VECLIB_"}
_AUTOCAST = {"bf16": "torch.bfloat16", "fp16": "torch.float16"}


@dataclass(frozen=True)
class Recipe:
    facts: str
    """What has to be in place, in sentences."""
    shell: str
    python: str


def recipe_of(m: Measurement) -> Recipe | None:
    """None for an imported log, which does not say."""
    if not m.ok or m.log.attempt is None:
        return None
    variables = _variables(m)
    # The run may be a stranger's, and these lines are made to be pasted.
    shell = [f"export {_assignment(name, value)}" for name, value in variables.items()]
    shell += [shlex.join(m.arm.command)] if m.arm.command else []
    python = [] if m.arm.mode == "native" else _torch_lines(m, variables)
    return Recipe(" ".join(_facts(m)), "\n".join(shell), "\n".join(python))


def _variables(m: Measurement) -> dict[str, str]:
    blas = m.record.probe.blas.name if m.record.probe and m.arm.mode != "native" else ""
    prefixes = ("OMP_", *(prefix for name, prefix in _PREFIXES.items() if name in blas))
    return {name: value for name, value in m.record.variables.items() if name.startswith(prefixes)} | m.arm.vars


def _assignment(name: str, value: str) -> str:
    is_plain = name.isascii() and name.isidentifier()
    return f"{name}={shlex.quote(value)}" if is_plain else shlex.quote(f"{name}={value}")


def _facts(m: Measurement) -> list[str]:
    ready, probe, facts = m.timing.ready, m.record.probe, []
    if ready.build:
        facts.append(f"Built by {ready.build.compiler}, with `{ready.build.flags}`.")
    elif probe and not m.arm.command:
        torch = f"torch {probe.versions['torch']}" if "torch" in probe.versions else "torch"
        blas = " ".join(filter(None, [probe.blas.name, probe.blas.version]))
        facts.append(f"Use {torch} on {ready.device.name if ready.device else blas}, as in environment `{m.arm.env}`.")
    else:
        facts.append(f"It ran in environment `{m.arm.env}`.")
    if source := source_of(m.arm):
        facts.append(f"Its code is that of `{source}`.")
    if m.arm.params:
        facts.append(f"It set `{settings(m.arm.params)}`.")
    if m.arm.mode != "native" and ready.optimizer not in ("", "none"):
        facts.append(f"Optimizer: {ready.optimizer}.")
    if ready.device:
        facts.append("All its batches were kept on the GPU." if ready.data_on_device else "Batches were streamed.")
    if m.path != m.arm.mode:
        facts.append(f"It asked for {m.arm.mode}, but most steps ran as {m.path}.")
    if "OMP_PLACES" in m.record.variables:
        facts.append("The CPU numbers are this host's. Elsewhere, take one from each physical core before any sibling.")
        if any(block.helpers for block in m.counted[0][-1:]):
            facts.append("Keep a loader's workers from inheriting the binding, with `os.sched_setaffinity` in each.")
    return facts


def _torch_lines(m: Measurement, variables: dict[str, str]) -> list[str]:
    arm, lines = m.arm, []
    device, training = arm.device.partition(":")[0], m.log.case.task == "train"
    if str(m.timing.threads) != variables.get("OMP_NUM_THREADS"):
        lines.append(f"torch.set_num_threads({m.timing.threads})")
    if device == "cuda":
        lines += [f"torch.backends.{part}.allow_tf32 = {arm.dtype == 'tf32'}" for part in ("cuda.matmul", "cudnn")]
    if m.is_kernel:
        return lines
    lines += [f"model.to({arm.device!r})"] * (device != "cpu")
    lines += ["model.eval()  # and step under torch.inference_mode()"] * (not training)
    if "compile" in m.path:
        lines.append("loss_of = torch.compile(loss_of)  # the model and its loss, not the optimizer")
    if arm.dtype in _AUTOCAST:
        uncached = ", cache_enabled=False" * ("graph" in arm.mode)
        lines += [
            f"with torch.autocast({device!r}, {_AUTOCAST[arm.dtype]}{uncached}):",
            "    loss = loss_of(model, batch)",
        ]
    if arm.dtype == "fp16" and training:
        lines.append(f"scaler = torch.amp.GradScaler({device!r})")
        lines.append("scaler.scale(loss).backward(); scaler.step(optimizer); scaler.update()")
    if "graph" in m.path:
        lines += [
            f"# Capture after a few ordinary steps{', with capturable=True in the optimizer' * training}.",
            "graph = torch.cuda.CUDAGraph()",
            "with torch.cuda.graph(graph):",
            "    step(static_batch)",
            "static_batch.copy_(batch); graph.replay()  # each step",
        ]
    return lines
