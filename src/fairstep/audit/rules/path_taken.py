from fairstep.analysis.measurements import Measurement
from fairstep.audit.evidence import AGAIN, counted
from fairstep.audit.registry import RIVALS, Judgement, rule

FAIL_BELOW, WARN_BELOW = 0.5, 0.9


@rule("path-taken", "arm", RIVALS, "the steps ran in the requested mode")
def path_taken(measurement: Measurement) -> Judgement | None:
    """A variant whose `mode` is compiled, graphed or native really ran that way.

    Each step records how it was run. The rule fails if less than half of the timed steps ran in the variant's `mode`.
    It warns below 90%, and also if the compiled code has graph breaks. A short last batch is expected to run outside a
    CUDA graph.
    """
    mode = measurement.arm.mode
    if mode == "eager":
        return None
    paths, closed = measurement.execution.paths, [trial.closed for trial in measurement.logged if trial.closed]
    if not paths:
        return Judgement("unknown", "It did not record which mode its steps ran in.", AGAIN)
    share = paths[mode] / paths.total()
    steps = f"{paths[mode]:,} of its {paths.total():,} timed steps as `{mode}`"
    if share < WARN_BELOW:
        usual = (
            "A batch whose shape differs from the first runs eagerly." if "graph" in mode else "torch.compile gave up."
        )
        cause = next((one.fallback for one in closed if one.fallback), usual)
        remedy = (
            "Keep `.item()`, tensors on the CPU and changing shapes out of the step."
            if "graph" in mode
            else "To see why, give this variant `vars: {TORCH_LOGS: 'graph_breaks,recompiles'}` and read its output."
        )
        return Judgement("fail" if share < FAIL_BELOW else "warn", f"It ran only {steps}. {cause}", remedy)
    if breaks := max(one.graph_breaks for one in closed):
        remedy = "To see where, give this variant `vars: {TORCH_LOGS: graph_breaks}` and read its output."
        evidence = f"It ran {steps}, but the compiled code falls back to Python at {counted(breaks, 'graph break')}."
        return Judgement("warn", evidence, remedy)
    return Judgement("pass", f"It ran {steps}.")
