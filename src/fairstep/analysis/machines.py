"""What prose calls a machine: its hardware. A host's own name may be a default, such as `laptop` for a server."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, TypeVar

from fairstep.records.model import HostFacts

if TYPE_CHECKING:  # Planning names the machine too, and is not to import the analysis.
    from fairstep.analysis.measurements import Measurement
    from fairstep.records.run import Run

_PADDING = re.compile(r"\((R|TM)\)|\b(CPU|Processor|\d+-Core|\d+th Gen)\b|(@|\bwith\b|\bw/).*", re.IGNORECASE)
_UNKNOWN = "an unknown machine"
_Key = TypeVar("_Key")


def processor_name(host: HostFacts) -> str:
    """Such as "8-core AMD EPYC 7B13". The cores are those that could be used."""
    model = " ".join(_PADDING.sub(" ", host.cpu_model).split())
    return f"{len(host.cores)}-core {model or host.machine}"


def machine_name(host: HostFacts) -> str:
    gpus = " and ".join(dict.fromkeys(gpu.name for gpu in host.gpus))
    return f"{processor_name(host)} with {gpus}" if gpus else processor_name(host)


def machine_names(runs: Sequence[Run]) -> dict[str, str]:
    """By host. The hardware of imported logs is not known."""
    known = {run.host: facts for run in runs if (facts := _facts(run))}
    names = {run.host: machine_name(known[run.host]) if run.host in known else _UNKNOWN for run in runs}
    return _told_apart(names, {host: host for host in names})


def device_name(m: Measurement) -> str | None:
    """The processor or the GPU that an arm ran on."""
    host = m.log.attempt.host if m.log.attempt else m.run.manifest.host_facts
    if host is None:
        return None
    if m.arm.device == "cpu":
        return processor_name(host)
    if m.ok and (device := m.execution.ready.device):
        return device.name
    return host.gpus[0].name if host.gpus else "a GPU"


def places_of(measurements: Sequence[Measurement]) -> dict[Measurement, str]:
    """What tells each from its namesakes on other hosts. Nothing is needed where there is one host."""
    hosts = {m: m.run.host for m in measurements}
    if len(set(hosts.values())) < 2:
        return {}
    return _told_apart({m: device_name(m) or _UNKNOWN for m in measurements}, hosts)


def _facts(run: Run) -> HostFacts | None:
    attempts = [log.attempt for log in run.cases if log.attempt]
    return max(attempts, key=lambda attempt: attempt.started).host if attempts else run.manifest.host_facts


def _told_apart(names: Mapping[_Key, str], hosts: Mapping[_Key, str]) -> dict[_Key, str]:
    """Where two hosts have the same hardware, only their own names can do that."""
    uses = Counter(name for name, _ in {(names[key], hosts[key]) for key in names})
    return {key: name if uses[name] == 1 else f"{name} ({hosts[key]})" for key, name in names.items()}
