"""The checks of what this machine is doing now, and of what is installed on it."""

import json
import os
import re
import subprocess
import sys
import time
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

import psutil

from fairstep.audit.registry import Judgement, Outcome
from fairstep.audit.rules import blas_scaling, busy_host, steal_and_swap
from fairstep.doctor.hardware import Check
from fairstep.environments.needs import CPU_CACHE_BYTES, CUDA_CACHE_BYTES, free_cache_bytes, old_driver
from fairstep.hosts.gpus import GpuMeter, nvml
from fairstep.hosts.hindrances import bar_on_containers
from fairstep.hosts.telemetry import Telemetry
from fairstep.records.model import SLOWDOWNS, SURE_SLOWDOWNS, Gpu, HostFacts, Sample
from fairstep.stats.busy.load import HEAVY, Load

_WATCH_S = 1.5
_BLAS_PATIENCE_S = 120
_LOW_MEMORY_BYTES = 2 * 2**30
_TUNING = re.compile(r"(OMP|MKL|OPENBLAS|GOMP|KMP|ONEDNN|DNNL|VECLIB)_")


def live_checks(host: HostFacts) -> Iterator[Check]:
    telemetry = Telemetry(0, time.monotonic)
    time.sleep(_WATCH_S)
    sample = telemetry.sample()
    yield "busy-host", (busy := load(sample, host))
    yield "steal", steal(sample, host)
    yield "memory", memory(sample)
    hidden = Judgement(
        "unknown",
        "The machine is too busy to test whether numpy gains from more threads.",
        "Try again when it is idle.",
    )
    yield "python-blas", hidden if busy.outcome == "fail" else python_blas(host.default_threads)
    yield "variables", _variables()
    yield "disk", _disk(host)
    yield "containers", _containers(host)
    for index, one in enumerate(host.gpus):
        yield f"gpu-{index}", gpu(one)


def load(sample: Sample, host: HostFacts) -> Judgement:
    seen = Load(host)
    evidence = f"Other programs are using {max(0.0, seen.foreign_s(sample)) / sample.span_s:.2f} cores"
    if (cores := seen.taken_s(sample) / sample.span_s) >= busy_host.WARN_FROM:
        chiefly = "".join(f", chiefly '{name}'" for name, _ in Counter(sample.others_s).most_common(1))
        return Judgement("fail" if cores >= HEAVY else "warn", f"{evidence}{chiefly}.", "Stop them before you measure.")
    remedy = "Make sure yourself that nothing else runs."
    if not seen.is_counted(sample):
        return Judgement("unknown", "The system does not count how busy its processor is.", remedy)
    if host.is_wsl:
        return Judgement("unknown", f"{evidence}. {busy_host.UNSEEN_WINDOWS}", remedy)
    return Judgement("pass", f"{evidence}.")


def steal(sample: Sample, host: HostFacts) -> Judgement:
    if not sample.steal_s and host.virtual is False:
        return Judgement("pass", "This is not a virtual machine, so it shares its processor with no other machine.")
    if not sample.steal_s:
        return Judgement(
            "unknown",
            "The system does not count the processor time that other virtual machines take.",
            "If this is a virtual machine, expect absolute times to vary.",
        )
    share = sum(sample.steal_s) / len(sample.steal_s) / sample.span_s
    if share < steal_and_swap.WARN_STEAL:
        return Judgement(
            "pass", f"Other work on the same hardware is taking {share:.0%} of this virtual machine's processor time."
        )
    return Judgement(
        "warn",
        f"Other work on the same hardware is taking {share:.0%} of this virtual machine's processor time.",
        "Use a machine that is not shared.",
    )


def memory(sample: Sample) -> Judgement:
    evidence = f"{sample.memory_available_bytes / 2**30:.1f} GiB of memory is free"
    if swapping := sample.counters.get("swapped_pages"):
        evidence += f", and {swapping:,.0f} pages were swapped during this check"
    if swapping or sample.memory_available_bytes < _LOW_MEMORY_BYTES:
        return Judgement(
            "warn",
            f"{evidence}.",
            "Close other programs. Variants that fit in memory together compare best.",
        )
    return Judgement("pass", f"{evidence}.")


def python_blas(threads: int, python: str = sys.executable) -> Judgement:
    """With the shell's own variables, since this is the Python in which a user's other timings are made."""
    command = [python, "-P", str(Path(__file__).with_name("numpy_rates.py"))]
    try:
        found = json.loads(subprocess.run(command, capture_output=True, timeout=_BLAS_PATIENCE_S, check=True).stdout)
    except (subprocess.SubprocessError, OSError, ValueError):
        return Judgement("unknown", "numpy could not multiply two matrices in this Python.", "Reinstall numpy.")
    name = found["library"] or "a BLAS that does not name itself"
    evidence = (
        f"numpy in this Python uses {name}: {found['one']:.0f} GFLOP/s on one thread, "
        f"and {found['all']:.0f} with the shell's thread settings."
    )
    # Apple's works on a coprocessor, and offers no control of its threads.
    if threads > 1 and found["all"] < blas_scaling.SCALES_FROM * found["one"] and not found["accelerate"]:
        remedy = (
            "Fairstep's environments have their own matrix library, and are not affected. "
            "For this Python, unset OMP_NUM_THREADS or use PyPI's numpy."
        )
        return Judgement("warn", f"{evidence} It gains nothing from {threads} cores.", remedy)
    return Judgement("pass", evidence)


def gpu(facts: Gpu) -> Judgement:
    if reason := old_driver(facts):
        return Judgement("fail", f"{facts.name}: {reason}", "Install a newer NVIDIA driver.")
    with nvml():
        now = GpuMeter(facts.uuid or "").read(0, own_processes=0)
    if now.error:
        return Judgement("fail", f"{facts.name} does not answer: {now.error}.", "See what `nvidia-smi` says.")
    if slowed := [reason for reason in now.reasons or [] if reason in SLOWDOWNS]:
        outcome: Outcome = "fail" if set(slowed) & set(SURE_SLOWDOWNS) else "warn"
        return Judgement(
            outcome, f"{facts.name} is throttled: {', '.join(slowed)}.", "Check its cooling and its power."
        )
    if now.other_processes:
        evidence = f"{facts.name} is in use, by {now.other_processes} other processes."
        return Judgement("fail", evidence, "Stop them. `nvidia-smi` names them.")
    if facts.mig:
        evidence = f"{facts.name} is split by MIG, so training gets only a slice of it."
        return Judgement("warn", evidence, "Name the slice in any claim, or have MIG turned off.")
    return Judgement("pass", f"{facts.name} is free, with driver {facts.driver}.")


def _variables() -> Judgement:
    if names := sorted(filter(_TUNING.match, os.environ)):
        evidence = (
            f"The shell sets {', '.join(names)}. "
            "Fairstep measures without them, so your own training may run at another speed."
        )
        return Judgement(
            "warn",
            evidence,
            "Unset them, or put them under a variant's `vars` in the suite file to measure what they do.",
        )
    return Judgement("pass", "The shell sets no variable that tunes threads or a matrix library (BLAS).")


def _disk(host: HostFacts) -> Judgement:
    free, needed = free_cache_bytes(), CPU_CACHE_BYTES + (CUDA_CACHE_BYTES if host.gpus else 0)
    evidence = (
        f"The cache's disk has {free / 1e9:.0f} GB free. Filling an empty cache takes up to {needed / 1e9:.0f} GB."
    )
    if free >= needed:
        return Judgement("pass", evidence)
    return Judgement("warn", evidence, "Make room, or set FAIRSTEP_CACHE to a folder on another disk.")


def _containers(host: HostFacts) -> Judgement:
    fallback = "environments will run without a container, on the machine's own C library."
    if not psutil.LINUX:
        return Judgement(
            "warn",
            f"On {host.system} a container would measure a virtual machine, so {fallback}",
            "To use the same C library on every machine, measure on Linux.",
        )
    if bar := bar_on_containers():
        return Judgement(
            "warn",
            f"The kernel forbids the user namespaces that Apptainer needs. Unless Podman or Docker works, {fallback}",
            bar,
        )
    return Judgement(
        "pass", "No kernel setting prevents Apptainer containers. The first `fairstep run` tests whether they start."
    )
