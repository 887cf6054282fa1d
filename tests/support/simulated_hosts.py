"""The real planner, measuring loop, telemetry and audit, on a machine and a clock that are simulated.

A step's time follows from its threads, and the kernel's counters tick in hundredths of a second, as Linux's do.
None of these times was measured.
"""

import math
import os
import random
from collections import namedtuple
from contextlib import ExitStack, nullcontext
from dataclasses import dataclass, field
from pathlib import Path
from types import SimpleNamespace
from unittest.mock import patch

import made_up
import numpy as np
from pydantic_core import to_jsonable_python
from rich.console import Console
from stand_in_worker import StandInWorker

from fairstep.environments.launchers import Launcher
from fairstep.environments.runtimes import Native
from fairstep.environments.unusable import forget_unusable
from fairstep.hosts import hindrances, telemetry
from fairstep.hosts.sensors import Sensors
from fairstep.measure import case as measuring
from fairstep.measure import meters, trial
from fairstep.measure.workers import parents
from fairstep.planning import planner
from fairstep.planning.request import make_request
from fairstep.records import model
from fairstep.workflow import jobs, setting_up

GPU = model.Gpu(name="Simulated GPU", driver="580.1", uuid="GPU-0", top_clock_mhz=1980)
Times = namedtuple("Times", "user system idle iowait steal")
OwnTimes = namedtuple("OwnTimes", "user system children_user children_system")


def host_of(cores, gpu=False, **facts):
    counts = {"logical_cpus": cores, "physical_cores": cores, "default_threads": cores}
    parts = {"cores": [[cpu] for cpu in range(cores)], "gpus": [GPU] if gpu else []}
    return made_up.HOST.model_copy(update=counts | parts | facts)


def small_model_s(device, threads):
    """It gains from a few threads, and then pays more for each than it gains."""
    return 0.003 if device != "cpu" else 0.0008 + 0.002 / threads + 0.00008 * threads


@dataclass(eq=False)
class Program:
    pid: int
    title: str
    used_s: float = 0.0

    def name(self):
        return self.title

    @property
    def info(self):
        return {"ppid": 1, "cpu_times": OwnTimes(math.floor(self.used_s * 100) / 100, 0, 0, 0)}


@dataclass
class Machine:
    """Its background: ticks on every CPU, and daemons that wake at random, each time on some one CPU."""

    host: model.HostFacts
    step_s: object = small_model_s
    seed: int = 0
    ticks: float = 0.0035
    """The share of each CPU that they take."""
    hog: float = 0.0
    """Of the first core."""
    start_s: dict = field(default_factory=lambda: {"import": 2.0, "cpu": 0.1, "gpu": 2.0, "compile": 30.0})
    fallback: str | None = None
    """Why no container can run."""
    now_s: float = 0.0

    def __post_init__(self):
        self.draw = random.Random(self.seed)
        self.noise = np.random.default_rng(self.seed)
        self.idle_s = self.noise.uniform(0, 1, self.host.logical_cpus)
        self.ours, self.daemon, self.heavy = Program(os.getpid(), "python"), Program(-1, "daemon"), Program(-2, "hog")
        self.drift = 0.0

    def elapse(self, seconds, cpus=()):
        """While we keep `cpus` busy. Returns by what factor that slowed a step which uses them all."""
        count = len(self.idle_s)
        others_s = np.full(count, self.ticks * seconds)
        for _ in range(self.noise.poisson(seconds * (2 + count / 16))):
            others_s[self.draw.randrange(count)] += (burst_s := self.draw.expovariate(100))
            self.daemon.used_s += burst_s
        others_s[0] += self.hog * seconds
        self.heavy.used_s += self.hog * seconds
        others_s, cpus = np.minimum(others_s, seconds), list(cpus)
        free_s = seconds - others_s
        self.ours.used_s += free_s[cpus].sum()
        free_s[cpus] = 0
        self.idle_s += free_s
        self.now_s += seconds
        keep = math.exp(-seconds / 3)
        self.drift = keep * self.drift + math.sqrt(1 - keep**2) * self.draw.gauss(0, 0.03)
        return 1 + (others_s[cpus].max() / seconds if cpus and seconds else 0)

    def worker(self, *given):
        return Worker(self, *given)

    def cpu_times(self, percpu):
        return [Times(1, 1, math.floor(idle_s * 100) / 100, 0, 0) for idle_s in self.idle_s]

    def plan(self, suite, out, again=False):
        with patch.object(planner, "host_facts", lambda: self.host):
            return planner.make_plan(make_request("laptop", {"suite": suite, "out": out}, again=again))

    def measure(self, suite, out, again=False):
        """The audited results."""
        with ExitStack() as stack:
            for owner, name, stand_in in self._stand_ins(out):
                stack.enter_context(patch.object(owner, name, stand_in))
            stack.enter_context(patch("fairstep.planning.progress._console", Console(quiet=True)))
            forget_unusable()
            for key in (plan := self.plan(suite, out, again)).cases:
                jobs.case(plan, key)
        return made_up.audited(out)

    def _stand_ins(self, out):
        def launcher(software, *_, **__):
            how = {"runtime": "native" if self.fallback else "apptainer", "fallback_reason": self.fallback}
            return Launcher(environment=model.Environment(name=software.name, lock_digest=software.digest, **how))

        def timed(*arguments, **named):
            measuring.measure_case(*arguments, **named, clock=lambda: self.now_s)

        def reading(t_s, _):
            return model.GpuReading(t_s=t_s, clock_mhz=1700, utilisation=0.6, reasons=[], other_processes=0)

        threads = self.host.default_threads
        system = SimpleNamespace(
            cpu_times=self.cpu_times,
            process_iter=lambda _: [self.ours, self.daemon, self.heavy],
            virtual_memory=lambda: SimpleNamespace(available=2**33),
            PROCFS_PATH=out,
            LINUX=False,
        )
        return [
            (setting_up, "launcher_for", launcher),
            (setting_up, "runtime_for", lambda *_: Native()),
            (setting_up, "ensure_installed", lambda _: None),
            (jobs, "probe_environment", lambda *_: made_up.probe(threads=threads, working=threads)),
            (jobs, "measure_case", timed),
            (jobs, "kept_awake", nullcontext),
            (trial, "WorkerProcess", lambda *given: self.worker(*given)),
            (trial, "room_bytes", lambda: 2**33),
            (parents, "WorkerProcess", lambda *given: self.worker(*given)),
            (measuring, "Supervisor", lambda *_: SimpleNamespace(close=lambda: None, scratch=out, pids=[])),
            (meters, "nvml", lambda: nullcontext(True)),
            (meters, "GpuMeter", lambda _: SimpleNamespace(total_j=lambda: None, read=reading)),
            (meters, "PackageEnergy", lambda: SimpleNamespace(total_j=lambda: None)),
            (telemetry, "psutil", system),
            (telemetry, "Sensors", lambda cpus: Sensors(cpus, out)),
            (hindrances, "Sensors", lambda cpus, _: Sensors(cpus, out)),
            (random, "SystemRandom", lambda: random.Random(self.seed)),
        ]


class Worker(StandInWorker):
    def __init__(self, machine, supervisor, placement, cwd, parent=None):
        self.machine, self.placement, self.done = machine, placement, 0
        self.offset = machine.draw.gauss(1, 0.01)
        self.on_gpu = placement.device != "cpu"
        self.cpus = [0] if self.on_gpu else placement.cpus or range(placement.threads)

    def take(self, op, **request):
        machine, began_s = self.machine, self.machine.now_s
        self.fields = getattr(self, f"_{op}", lambda **_: {})(**request)
        self.ends_s = machine.now_s
        if op == "run":  # So that its GPU can be read meanwhile.
            machine.now_s = began_s

    def is_busy_after(self, seconds):
        self.machine.now_s = min(self.machine.now_s + seconds, self.ends_s)
        return self.machine.now_s < self.ends_s

    def reply(self):
        self.machine.now_s = max(self.machine.now_s, self.ends_s)
        return self.fields

    def _import(self):
        self.machine.elapse(self.machine.start_s["import"])
        return {"forks": True, "at": 0}

    def _start(self, setup, **_):
        self.setup, costs = setup, self.machine.start_s
        compiles = "compile" in setup["mode"] and not Path(setup["cache"]).exists()
        start_s = costs["gpu" if self.on_gpu else "cpu"]
        if compiles:
            Path(setup["cache"]).mkdir()
            start_s += costs["compile"]
        self.machine.elapse(start_s)
        device = {"name": GPU.name, "memory_bytes": 2**36, "cache_bytes": None, "uuid": "0"} if self.on_gpu else None
        ready = {"import_s": 0, "build_s": 0, "parameters": 1000, "unit": "tokens", "epoch_items": None}
        return ready | {"optimizer": "SGD", "device": device}

    def _soak(self, seconds):
        self.machine.elapse(seconds, self.cpus)
        return {"seconds": seconds}

    def _run(self, steps, **_):
        machine, placement = self.machine, self.placement
        usual_s = machine.step_s(placement.device, placement.threads) * self.offset * math.exp(machine.drift)
        step_s = usual_s * machine.noise.lognormal(0, 0.03, steps)
        slowed = machine.elapse(step_s.sum(), self.cpus)
        machine.elapse(step_s.sum() * (slowed - 1) + 1e-9, self.cpus)
        first, self.done = self.done, self.done + steps
        return {
            "step_ns": np.rint(step_s * slowed * 1e9).astype(int).tolist(),
            "loss": [made_up.falling_loss(step) for step in range(first, self.done)],
            "items": [32] * steps,
            "threads": placement.threads,
            "path": self.setup["mode"],
            "usage": {"page_faults": 0, "system_s": 0, "updates": steps, "shapes": "32×8"},
        }

    def _inspect(self, **_):
        self.machine.elapse(3 * self.machine.step_s(self.placement.device, self.placement.threads))
        declared = {key: self.setup[key] for key in ("device", "dtype")}
        shortcuts = [name for name in self.placement.vars if "TF32" in name]
        side = made_up.Side("", declared=declared, seen={"shortcuts": shortcuts})
        return to_jsonable_python(made_up.inspection(side, late=False))
