import re

from fairstep.analysis.measurements import Measurement
from fairstep.audit.registry import NEITHER, Judgement, rule


@rule("pinned-environment", "arm", NEITHER)
def pinned_environment(measurement: Measurement) -> Judgement | None:
    """Someone else can run exactly the same software.

    It warns for `env: host`, whose packages are not locked, and where a locked environment ran without a container,
    on the host's own C library.
    """
    environment = measurement.record.environment
    if environment is None:
        return None
    if environment.lock_digest is None and environment.image_sha256:
        return Judgement("pass", f"It ran in the suite's own image, whose digest is {environment.image_sha256[:12]}.")
    if environment.lock_digest is None:
        evidence = "It ran unpinned, in the host's own Python, so nobody else can install the same packages."
        blas = measurement.record.probe.blas.name if measurement.record.probe else None
        named = {"mkl", "openblas"} & set(re.findall(r"[a-z]+", measurement.arm.name.lower()))
        if blas and named and blas.lower() not in named:
            evidence += f" In spite of its name, its BLAS was {blas}."
        return Judgement(
            "warn",
            evidence,
            "Name its versions in any claim. With `fairstep run`, use a built-in `env` or an environment.yaml.",
        )
    if environment.runtime != "native":
        return Judgement("pass", f"It ran in an image built from lock {environment.lock_digest[:12]}.")
    evidence = "Its locked environment ran directly on the host, without a container"
    if environment.fallback_reason:
        remedy = "The packages are still pinned. To pin the C library too, use a Linux host that can run containers."
        return Judgement("warn", f"{evidence}. {environment.fallback_reason.rstrip('.')}.", remedy)
    return Judgement("warn", f"{evidence}, as the suite asks.", "Use `runtime: auto` to pin the C library too.")
