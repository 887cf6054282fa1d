"""The settings with which an arm really ran, as lines to copy into one's own training."""

import re
import shlex
from collections.abc import Mapping
from dataclasses import dataclass

from fairstep.analysis.comparisons import Comparison
from fairstep.analysis.measurements import Measurement
from fairstep.protocol import DTYPES, HALF_DTYPES
from fairstep.report.formats import one_line, settings
from fairstep.report.lookup import Lookup
from fairstep.report.text.differences import source_of
from fairstep.suite.scripts import SCRIPT_BINDING
from fairstep.suite.searches.allocators import ALLOCATORS

# Variables that only one BLAS reads.
_PREFIXES = {"MKL": "MKL_", "Accelerate": "VECLIB_"}
_INSTALLS = {
    "cpu-openblas": '"pytorch=*=cpu_generic*" "libblas=*=*openblas" "libopenblas=*=*openmp*"',
    "cpu-onednn": '"pytorch=*=cpu_mkl*" "libblas=*=*mkl"',
}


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
    shell = [*_allocator_lines(m), *exports(variables)]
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
    shell = exports(variables)
    shell += [line for key in ("allocator", "bind") if key in comparison.differs for line in lines_for(key, ours)[0]]
    is_in_python = {"device", "dtype", "mode", "channels_last"} & set(comparison.differs)
    python = recipe_of(ours).python if is_in_python or ours.arm.fused > theirs.arm.fused else ""
    if shell:
        shell += _suggestions(lookup.suggested_variables(ours))
    return "\n".join([*shell, *(["# In Python:"] if shell and python else []), *python.splitlines()])


def _of_a_script(m: Measurement, line: str, suggested: Mapping[str, str]) -> Recipe:
    ready, versions = m.execution.ready, {name: m.packages[name] for name in ("python", "torch") if name in m.packages}
    facts = [f"Use {' and '.join(map(' '.join, versions.items()))}."] if versions else []
    facts += [f"Take the code from `{source}`."] if (source := source_of(m.arm)) else []
    variables = (ready.script.variables if ready.script else {}) | m.arm.vars
    unsaid = {name: value for name, value in variables.items() if f"{name}=" not in line}
    allocator = ALLOCATORS[m.arm.allocator]
    for name in (*allocator.variables, *(["LD_PRELOAD"] if allocator.library else [])):
        unsaid.pop(name, None)
    shell = [*_suggestions(suggested), *_allocator_lines(m), *exports(unsaid), line]
    return Recipe(" ".join(facts), "\n".join(shell), "\n".join([*_tweak_lines(m), *_compile_lines(m)]))


def exports(variables: Mapping[str, str]) -> list[str]:
    """The run may be a stranger's, and these lines are made to be pasted."""
    return [f"export {_assignment(name, value)}" for name, value in variables.items()]


def _suggestions(variables: Mapping[str, str]) -> list[str]:
    return [f"{line}  # Not set in this measurement, and likely to help." for line in exports(variables)]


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
    device, lines = m.arm.device, []
    if str(m.execution.threads) != variables.get("OMP_NUM_THREADS"):
        lines.append(f"torch.set_num_threads({m.execution.threads})")
    lines += _tf32_lines(m)
    if not m.capabilities.has_model:
        return lines
    if device != "cpu":
        lines.append(f"model.to({device!r})")
    if m.log.case.task != "train":
        lines.append("model.eval()  # and step under torch.inference_mode()")
    return [*lines, *_tweak_lines(m), *_compile_lines(m), *_autocast_lines(m), *_graph_lines(m)]


def lines_for(key: str, m: Measurement) -> tuple[list[str], list[str]]:
    """The lines for the shell, and those for Python, that give one's own training this one of its arm's settings."""
    arm, packages = m.arm, _INSTALLS.get(m.arm.env)
    shell = {
        "allocator": _allocator_lines(m) or ["unset LD_PRELOAD MALLOC_MMAP_MAX_ MALLOC_TRIM_THRESHOLD_"],
        "threads": exports({"OMP_NUM_THREADS": str(m.execution.threads // m.execution.ready.ranks)}),
        "bind": exports(SCRIPT_BINDING) if arm.is_bound else [f"unset {' '.join(SCRIPT_BINDING)}"],
        "env": [
            f"conda install -c conda-forge {packages}" if packages else f"# Use the environment {one_line(arm.env)}."
        ],
    }
    placed = "batches = [batch.to(device) for batch in batches]" if m.execution.ready.data_on_device else None
    python = {
        "fused": _fused_lines(m) or ["# Leave `fused` out of the optimizer."],
        "channels_last": _layout_lines(m) or ["# Leave the model in the usual memory layout."],
        "mode": [*_compile_lines(m), *_graph_lines(m)] or ["# Do not compile the model."],
        "dtype": [*_tf32_lines(m), *_autocast_lines(m)] or ["# Train in fp32, without autocast."],
        "data_on_device": [placed or "# Send each batch to the GPU in its own step."],
    }
    return shell.get(key, []), python.get(key, [])


def _allocator_lines(m: Measurement) -> list[str]:
    name, lines = m.arm.allocator, exports(ALLOCATORS[m.arm.allocator].variables)
    if package := ALLOCATORS[name].package:
        lines.insert(0, f'export LD_PRELOAD="$(fairstep allocator {name})"  # from {package} on conda-forge')
    return lines


def _tweak_lines(m: Measurement) -> list[str]:
    return [*_layout_lines(m), *_fused_lines(m)]


def _layout_lines(m: Measurement) -> list[str]:
    return ["model.to(memory_format=torch.channels_last)"] if m.arm.channels_last else []


def _fused_lines(m: Measurement) -> list[str]:
    kinds = re.findall(r"(\w+) \(fused\)", m.execution.ready.optimizer) if m.arm.fused else []
    return [f"optimizer = torch.optim.{kind}(..., fused=True)  # with your other arguments" for kind in kinds]


def _compile_lines(m: Measurement) -> list[str]:
    if m.arm.script:
        line = 'model = torch.compile(model, options={"fallback_random": True})'
        return [line] if m.arm.script.is_compiled_for_it else []
    is_compiled = "compile" in m.execution.path
    return ["loss_of = torch.compile(loss_of)  # the model and its loss, not the optimizer"] if is_compiled else []


def _tf32_lines(m: Measurement) -> list[str]:
    if not m.arm.device.startswith("cuda"):
        return []
    remark = ["# As measured, with TF32 off. True may be faster and less precise, and was not measured."]
    lines = [f"torch.backends.{part}.allow_tf32 = {m.arm.dtype == 'tf32'}" for part in ("cuda.matmul", "cudnn")]
    return [*remark, *lines] if m.arm.dtype == "fp32" else lines


def _autocast_lines(m: Measurement) -> list[str]:
    arm, device = m.arm, m.arm.device.partition(":")[0]
    if arm.dtype not in HALF_DTYPES:
        return []
    uncached = ", cache_enabled=False" if "graph" in arm.mode else ""
    lines = [
        f"with torch.autocast({device!r}, torch.{DTYPES[arm.dtype].torch_name}{uncached}):",
        "    loss = loss_of(model, batch)",
    ]
    if arm.dtype == "fp16" and m.log.case.task == "train":
        lines.append(f"scaler = torch.amp.GradScaler({device!r})")
        lines.append("scaler.scale(loss).backward(); scaler.step(optimizer); scaler.update()")
    return lines


def _graph_lines(m: Measurement) -> list[str]:
    if "graph" not in m.execution.path:
        return []
    capturable = ", with capturable=True in the optimizer" if m.log.case.task == "train" else ""
    return [
        f"# Capture after a few ordinary steps{capturable}.",
        "graph = torch.cuda.CUDAGraph()",
        "with torch.cuda.graph(graph):",
        "    step(static_batch)",
        "static_batch.copy_(batch); graph.replay()  # each step",
    ]
