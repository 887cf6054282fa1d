from fairstep.analysis.measurements import Measurement
from fairstep.audit.registry import RIVALS, Judgement, rule

FAIL_BELOW, WARN_BELOW = 0.5, 0.9


@rule("path-taken", "arm", RIVALS)
def path_taken(measurement: Measurement) -> Judgement | None:
    """An arm that is called compiled, graphed or native ran that way.

    Each step logs the path that it took. It fails if under half of the counted steps took the arm's, and warns under
    90%, or if the compiled code has graph breaks. A short last batch is meant to run outside a graph.
    """
    mode = measurement.arm.mode
    if mode == "eager":
        return None
    paths, closed = measurement.execution.paths, [trial.closed for trial in measurement.logged if trial.closed]
    if not paths:
        return Judgement("unknown", "Its steps did not log their path.", "Measure again, with --again.")
    share = paths[mode] / paths.total()
    evidence = f"{paths[mode]:,} of its {paths.total():,} counted steps ran as `{mode}`."
    if share < WARN_BELOW:
        usual = "Batches of another shape than the first run eagerly." if "graph" in mode else "torch.compile gave up."
        cause = next((one.fallback for one in closed if one.fallback), usual)
        remedy = (
            "Keep `.item()`, tensors on the CPU and changing shapes out of the step."
            if "graph" in mode
            else "Give the arm `vars: {TORCH_LOGS: 'graph_breaks,recompiles'}`, and read what its trials print."
        )
        return Judgement("fail" if share < FAIL_BELOW else "warn", f"Only {evidence} {cause}", remedy)
    if breaks := max(one.graph_breaks for one in closed):
        remedy = "Give the arm `vars: {TORCH_LOGS: graph_breaks}`, and read in what its trials print where they are."
        return Judgement("warn", f"{evidence} But they fall back to Python at graph breaks: {breaks}.", remedy)
    return Judgement("pass", evidence)
