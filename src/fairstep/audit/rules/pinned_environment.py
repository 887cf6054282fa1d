import re

from fairstep.analysis.measurements import Measurement
from fairstep.audit.registry import NEITHER, Judgement, rule


@rule("pinned-environment", "arm", NEITHER, "someone else can install the same software")
def pinned_environment(measurement: Measurement) -> Judgement | None:
    """Someone else can run exactly the same software.

    The rule warns for `env: host`, which uses whatever packages are installed on the machine, with no lock file to fix
    their versions. It also warns if a locked environment ran without a container, because it then used the machine's
    own C library. It does not apply to a script in your own Python, whose packages the report lists.
    """
    environment = measurement.record.environment
    if environment is None:
        return None
    if environment.lock_digest is None and environment.image_sha256:
        return Judgement(
            "pass", f"It ran in the image that the suite file names (digest {environment.image_sha256[:12]})."
        )
    if environment.lock_digest is None and measurement.packages:
        return None
    if environment.lock_digest is None:
        evidence = (
            "It used the Python packages that are installed on the machine, so someone else may not get the same "
            "versions."
        )
        blas = measurement.record.probe.blas.name if measurement.record.probe else None
        named = {"mkl", "openblas"} & set(re.findall(r"[a-z]+", measurement.arm.name.lower()))
        if blas and named and blas.lower() not in named:
            evidence += f" In spite of its name, its matrix library was {blas}."
        return Judgement(
            "warn",
            evidence,
            "Give the versions when you quote the result. To lock the versions, measure with a built-in `env` or "
            "with an environment.yaml of your own.",
        )
    if environment.runtime != "native":
        return Judgement("pass", f"It ran in an image built from a lock file (digest {environment.lock_digest[:12]}).")
    evidence = "It used locked package versions but the machine's own C library, because it ran without a container"
    if environment.fallback_reason:
        remedy = "To use the same C library everywhere, measure on a Linux machine that can run containers."
        return Judgement("warn", f"{evidence}. {environment.fallback_reason.rstrip('.')}.", remedy)
    return Judgement(
        "warn", f"{evidence}, as the suite file asks.", "To use the same C library everywhere, set `runtime: auto`."
    )
