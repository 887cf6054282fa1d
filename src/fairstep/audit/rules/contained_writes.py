from fairstep.analysis.measurements import Measurement
from fairstep.audit.registry import NEITHER, Judgement, rule

_PASSES = {
    "overlay": "It saw the machine's files through overlays, so all that it wrote was thrown away.",
    "copy": "It ran in a throwaway copy of its folder, and could write nowhere else.",
}


@rule("contained-writes", "arm", NEITHER, "the script's writes were thrown away", needs=["own_loop"])
def contained_writes(measurement: Measurement) -> Judgement | None:
    """All that a script wrote was thrown away.

    The rule warns if it ran with `--unprotected`, on a machine where its writes could not be contained. It then still
    ran in a copy of its folder. But what it wrote anywhere else was really written, and a later process may have found
    it there, and resumed from it.
    """
    if (seen := measurement.execution.ready.script) is None:
        return None
    if seen.protection in _PASSES:
        return Judgement("pass", _PASSES[seen.protection])
    evidence = "It ran unprotected, so whatever it wrote outside its own folder was really written."
    return Judgement("warn", evidence, "Check that it cannot have resumed from a checkpoint that it saved there.")
