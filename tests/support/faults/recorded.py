"""Faults of hardware that this machine lacks, as made-up telemetry; and logs that were tampered with."""

from dataclasses import dataclass, field, replace

from made_up import Side, audited, census, probe, write_run

from fairstep.records.model import GpuReading


@dataclass(frozen=True)
class Recording:
    number: int
    what: str
    rule: str
    shown: str = ""
    side: dict = field(default_factory=dict)
    run: dict = field(default_factory=dict)

    @property
    def label(self):
        return f"{self.number}-{self.what}-{self.shown}"

    def audit(self, folder):
        write_run(folder, Side("plain"), Side("other", **self.side), **self.run)
        return audited(folder)


def host(**readings):
    """Each reading may be a function of the sample's number, of which there are twenty."""
    return {"sensors": lambda i: {key: value(i) if callable(value) else value for key, value in readings.items()}}


def gpu(seen=None, **readings):
    """The same, for an arm's GPU."""
    calm = {"reasons": [], "other_processes": 0, "clock_mhz": 1400, "utilisation": 0.9}
    taken = [
        GpuReading(t_s=i, **calm | {key: value(i) if callable(value) else value for key, value in readings.items()})
        for i in range(20)
    ]
    return {"declared": {"device": "cuda"}, "gpu": taken, "seen": seen or {}}


def sinking(share, start):
    return lambda i: round(start * (1 - share) if i >= 10 else start)


def slowed(share):
    return gpu(
        reasons=lambda i: ["thermal slowdown"] if i < 20 * share else [],
        clock_mhz=lambda i: 900 if i < 20 * share else 1400,
    )


NEWER = replace(probe(), versions={"torch": "2.13.0"})
RECORDINGS = [
    Recording(3, "`.item()` in a GPU's step", "device-waits", side=gpu({"waits": {"item": 1}})),
    Recording(18, "A GPU arm that computes on the CPU", "device-used", side=gpu({"devices": {"cpu": 1}})),
    Recording(18, "A GPU that its driver sees idle", "device-used", side=gpu(utilisation=0)),
    *(
        Recording(31, "Stolen time", "steal-and-swap", f"{s:.0%}", run=host(steal_s=[s / 2] * 4))
        for s in (0.12, 0.25, 0.5)
    ),
    *(
        Recording(31, "Pages swapped a second", "steal-and-swap", f"{n:,}", run=host(counters={"swapped_pages": n / 2}))
        for n in (50, 500, 5000)
    ),
    Recording(32, "A battery", "power-state", run=host(on_battery=True)),
    Recording(32, "A low-power mode", "power-state", run=host(governor="powersave/power")),
    Recording(
        32, "A governor that changes", "power-state", run=host(governor=lambda i: ["performance", "schedutil"][i > 9])
    ),
    *(
        Recording(33, "A CPU's clock that sinks", "cpu-clock", f"{s:.0%}", run=host(clock_mhz=sinking(s, 4000)))
        for s in (0.12, 0.25, 0.5)
    ),
    Recording(33, "A CPU at 99 °C", "cpu-clock", run=host(temperature_c=99)),
    *(Recording(33, "A GPU's readings with a slowdown", "gpu-state", f"{s:.0%}", slowed(s)) for s in (0.05, 0.25, 1)),
    *(
        Recording(33, "A GPU's clock that sinks", "gpu-state", f"{s:.0%}", gpu(clock_mhz=sinking(s, 1400)))
        for s in (0.06, 0.15, 0.3)
    ),
    Recording(34, "Another process on the GPU", "gpu-state", side=gpu(other_processes=1)),
    Recording(34, "A MIG slice", "gpu-state", side=gpu(mig=True)),
    Recording(37, "All steps from one process", "independent-trials", run={"rounds": 1}),
    Recording(40, "A rate above the ceiling", "flop-count", side={"census": census(flops=5e9)}),
    Recording(43, "An environment that is not pinned", "pinned-environment", side={"lock": None, "runtime": "native"}),
    Recording(43, "Two versions under one name", "same-versions", side={"probe": NEWER}),
]
