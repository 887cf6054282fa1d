from fairstep.analysis.comparisons import Comparison
from fairstep.audit.evidence import listing
from fairstep.audit.registry import NEITHER, Judgement, rule

_IN_WORDS = {
    "host": "its machine",
    "governor": "its processor's power setting",
    "env": "its software environment",
    "runtime": "its container runtime",
    "dtype": "its precision",
    "threads": "its number of threads",
    "data_on_device": "where it keeps its data",
    "optimizer": "its optimizer's implementation",
    "allocator": "its memory allocator",
    "bind": "whether its threads are bound to cores",
    "channels_last": "its memory layout",
    "vars": "its environment variables",
    "params": "its parameters",
    "script": "its command",
    "source": "its code",
}


@rule("one-difference", "comparison", NEITHER, "the sides differ in only one thing")
def one_difference(comparison: Comparison) -> Judgement | None:
    """The sides differ in one thing only, so that thing explains the ratio.

    The rule warns if the sides differ in several of these: the machine, its frequency governor, the environment, the
    container runtime, the device, the precision, the number of threads and their binding, the mode, where the data is
    kept, the optimizer's implementation, the allocator, the memory layout, the environment variables, the parameters,
    the source and the command. The ratio is then true of the two set-ups as wholes, and the report credits none of the
    differences with it. The rule does not apply to the gain from tuning, where each setting is also measured by itself.
    """
    if comparison.is_of_a_tuning:  # Each of its settings has a comparison of its own.
        return None
    baseline = comparison.baseline.title
    differs = [_IN_WORDS.get(factor, f"its {factor}") for factor in comparison.differs]
    if not differs:
        return Judgement("pass", f"It is set up in the same way as {baseline}.")
    if len(differs) == 1:
        return Judgement("pass", f"It differs from {baseline} only in {differs[0]}.")
    evidence = f"It differs from {baseline} in {listing(differs)}, so the result does not show which of these matters."
    return Judgement("warn", evidence, "To see the effect of one of them, add a variant that differs in that alone.")
