"""Runs with known answers, written through the real writer. Their numbers were never measured."""

import random
from collections import Counter
from dataclasses import dataclass, field, replace

from pydantic import TypeAdapter

from fairstep import observations
from fairstep.audit.results import audit_runs
from fairstep.files import digest_of
from fairstep.measure.workers.variables import speed_variables
from fairstep.records import layout, model
from fairstep.records.privacy.scrub import Scrubber
from fairstep.records.reading import read_runs
from fairstep.records.writing import AttemptWriter, write_manifest

_INSPECTION, _READY = TypeAdapter(observations.Inspection), TypeAdapter(model.Ready)
SCRUBBER = Scrubber({"/home/nobody": "~"}, [])
HOST = model.HostFacts(
    system="Linux",
    kernel="6.1",
    machine="x86_64",
    cpu_model="Made-up CPU",
    instruction_sets=["avx2"],
    logical_cpus=4,
    physical_cores=2,
    cores=[[0, 2], [1, 3]],
    cpu_quota=None,
    default_threads=2,
    can_bind=True,
    virtual=False,
    memory_bytes=2**33,
)


def probe(name="OpenBLAS", gflops=190.0, working=2, threads=2):
    return observations.Probe(
        versions={"torch": "2.10.0"},
        blas=observations.Blas(name=name, version="1", kernel=None, library=None),
        matrix_size=1024,
        threads=threads,
        working_threads=working,
        gflops=gflops,
        gflops_one_thread=100.0,
        native_dtypes=["fp32", "tf32", "bf16", "fp16"],
        ceilings=observations.Ceilings(
            product_gflops={"fp32": gflops},
            arithmetic_gflops=gflops + 10,
            memory_gb_s=20,
            cache_gb_s=100,
            cache_bytes=2**24,
            operation_us=2,
        ),
    )


def census(**counted):
    usual = {"items": 32, "flops": 5e8, "operations": 100, "moved_bytes": 10**8, "products_s": 0.001, "others_s": 0.001}
    return observations.Census(**usual | counted)


def inspection(side, late):
    same = observations.Fingerprint(shapes="32×8", elements=1000, sha256="f", signature=1)
    origin = observations.Origin(weights=same, batches=[same], optimizer={"class": "SGD"})
    usual = {
        "product_flops": [5e8] * 3,
        "shapes": ["32×8"] * 3,
        "inputs": "varied",
        "dtypes": {side.arm().dtype.replace("tf32", "fp32"): 1},
        "devices": {side.arm().device: 1},
        "shortcuts": [],
        "waits": {},
        "scales_loss": False,
        "zero_share": 0,
        "denormal_share": 0,
        "pools": [],
        "cpu_capability": "AVX2",
        "parameters": {"trained": 1000, "moved": 1000, "ungraded": 0, "idle": 0, "ungraded_names": []},
        "origin": None if late else origin,
    }
    return _INSPECTION.validate_python(usual | side.seen | (side.seen_late if late else {}))


def falling_loss(step):
    return 4 / (1 + step / 100)


def replay(more=lambda stretch: {}, shifted_at=None, loss=falling_loss, flops=5e8):
    """Twenty stretches of six steps. `more(stretch)` has further operations, or other counts of the usual ones."""

    def state_after(steps):
        return steps + 1000 if shifted_at is not None and steps >= shifted_at else steps

    stretches = [
        observations.Stretch(
            loss=[loss(step) for step in steps],
            items=6 * 32,
            product_flops=6 * flops,
            operations={"mm": (60, 6000), "add": (30, 3000)} | more(number),
            drawn={"torch": [state_after(step + 1) for step in steps]},
        )
        for number in range(20)
        for steps in [range(6 * number, 6 * number + 6)]
    ]
    return model.Replay(
        build=observations.Built(kept={"uniform_": 1000, "randn": 9000}, drawn={"torch": 1}), stretches=stretches
    )


@dataclass
class Side:
    name: str
    step_ms: float = 10.0
    items: float = 32
    threads: int = 2
    trend: float = 0.0
    """By what fraction the steps of each trial slow down, every 50 steps."""
    slow_end: int = 0
    """How many of each trial's last steps take half as long again."""
    timed_steps: dict = field(default_factory=dict)
    """By round, where they are not 50."""
    stall_every: int = 0
    evaluation_s: float | None = None
    loss: object = falling_loss
    probe: object = field(default_factory=probe)
    lock: str | None = "a" * 64
    runtime: str = "apptainer"
    fallback: str | None = None
    status: str = "ok"
    declared: dict = field(default_factory=dict)
    first_ms: float = 500
    data_ms: int = 1
    eager_share: float = 0.0
    """Of its steps, whatever mode it declares."""
    census: object = None
    gpu: list = field(default_factory=list)
    ready: dict = field(default_factory=dict)
    closed: dict = field(default_factory=dict)
    seen: dict | None = field(default_factory=dict)
    """What its inspections find that is not usual. None if they fail."""
    seen_late: dict = field(default_factory=dict)
    usage: dict = field(default_factory=dict)
    rounded_loss: object = None
    check_steps: int = 20
    replay: object = None
    """What `replay` gives."""
    control: dict | None = None
    """How its parity check differs without its `params`, if it has such a one."""
    own_params: bool = True
    unseeded: bool = False
    traceback: str | None = None
    reason: str = "Boom"
    noise: float | None = None
    """In place of the run's."""
    parts_ms: dict | None = None
    memory_mib: int = 300
    metrics: dict | None = None
    """What its `train_steps` reach."""

    def arm(self):
        return model.Arm(name=self.name, env="cpu-openblas", **self.declared)

    def record(self):
        environment = model.Environment(
            name="cpu-openblas", lock_digest=self.lock, runtime=self.runtime, fallback_reason=self.fallback
        )
        reason = None if self.status == "ok" else self.reason
        return model.ArmRecord(
            name=self.name,
            status=self.status,
            reason=reason,
            traceback=self.traceback,
            environment=environment,
            probe=self.probe,
            variables=speed_variables(self.threads, [0, 1]),
        )


def idle(_):
    return [0.0] * 4


def write_run(
    folder,
    *sides,
    host="laptop",
    facts=HOST,
    workload="toy",
    params=None,
    digest="d",
    rounds=8,
    noise=0.002,
    drift=0.05,
    others=idle,
    sensors=lambda index: {},
    attempt=None,
    design="turns",
    **manifest,
):
    """`others(i)` is the load of other programs on each CPU in the i-th telemetry sample, and `sensors(i)` more.

    `attempt` has further fields of attempt.json.
    """
    run = folder / host / manifest.setdefault("suite", "suite")
    arms = [side.arm() for side in sides]
    case = model.Case(
        key=f"case-{digest_of([workload, digest])[:12]}",
        workload=workload,
        params={"width": 64} if params is None else params,
        workload_digest=digest,
        arms=arms,
        budget_s=60,
        target_error=0.02,
    )
    writer = AttemptWriter(layout.case_folder(run, case.key), SCRUBBER)
    draw = random.Random(host)
    for number in range(rounds + 1):
        level = draw.uniform(1 - drift, 1 + drift)
        for index, side in enumerate(sides):
            if side.status == "ok":
                for event in _trial(side, number, level * draw.gauss(1, side.noise or noise)):
                    writer.append(f"trials/{number}-{index}.jsonl", event)
    for side in (side for side in sides if side.rounded_loss):
        opened, ready, check, *_, closed = _trial(replace(side, loss=side.rounded_loss), 0, 1)
        rounded = (
            opened.model_copy(update={"rounded_as": side.arm().dtype}),
            ready,
            check.model_copy(update={"phase": "twin"}),
        )
        writer.append(f"trials/0-{side.name}-twin.jsonl", *rounded, closed)
    for side in (side for side in sides if side.replay):
        opened, ready, *_ = _trial(side, 0, 1)
        replayed = opened.model_copy(update={"replayed": True}), ready, model.Closed(replay=side.replay)
        writer.append(f"trials/0-{side.name}-replay.jsonl", *replayed)
    for side in (side for side in sides if side.control is not None):
        control = _trial(replace(side, own_params=False, **side.control), 0, 1)
        writer.append(f"trials/0-{side.name}-control.jsonl", *control)
    for side in (side for side in sides if side.metrics is not None):
        opened, ready, check, *_, closed = _trial(side, 0, 1)
        quality = model.Quality(steps=side.arm().train_steps, metrics=side.metrics, evaluated_in="cpu-openblas")
        trained = opened.model_copy(update={"role": "training"}), ready, check.model_copy(update={"phase": "train"})
        writer.append(f"trials/0-{side.name}-training.jsonl", *trained, quality, closed)
    for index in range(20 if others else 0):
        loads = others(index)
        busy = [0.5, 0.5, 0.5 * loads[2], 0.5 * loads[3]]
        calm = {"round": 1, "steal_s": [0.0] * 4, "governor": "performance", "clock_mhz": 4000}
        sample = model.Sample(
            **calm | {"counters": {"swapped_pages": 0}, "memory_available_bytes": 2**32} | sensors(index),
            t_s=index / 2,
            span_s=0.5,
            busy_s=busy,
            own_s=1 - 0.5 * (loads[0] + loads[1]),
            others_s={"hog": 0.5 * sum(loads)},
        )
        writer.append(model.TELEMETRY, sample)
    method = model.Method(
        seed=0, order_seed=0, block_s=0.04, settle_s=0.02, rounds=rounds, stopped_by="budget", design=design
    )
    sealed = model.Attempt(
        case=case,
        fairstep_version="0",
        started="2026-01-01T00:00:00+00:00",
        wall_s=60,
        host=facts,
        arms=[side.record() for side in sides],
        method=method,
        checksums={},
    )
    writer.seal(sealed.model_copy(update=attempt))
    describe(run, [case], host, facts, **manifest)
    return run


def describe(run, cases, host="laptop", facts=HOST, **manifest):
    manifest.setdefault("suite", "suite")
    (run / "suite.yaml").write_text("workloads: [toy]\n")
    fields = {
        "title": None,
        "command": "fairstep run --suite suite.yaml",
        "margin": 0.05,
        "compare": [],
        "projections": [],
        "prices_per_hour": {},
    } | manifest
    described = model.Manifest(
        format=1,
        fairstep_version="0",
        host=host,
        host_facts=facts,
        cases=cases,
        lock_digests={},
        versions={},
        **fields,
    )
    write_manifest(run, described, SCRUBBER)


def _trial(side, number, level):
    def loss(step):
        return side.loss(step) + random.Random(f"{side.name} {number}").random() if side.unseeded else side.loss(step)

    def block(phase, step_ms):
        paths = Counter(eager=round(side.eager_share * len(step_ms)))
        paths[side.arm().mode] += len(step_ms) - paths["eager"]
        return model.Block(
            phase=phase,
            t_s=0,
            threads=side.threads,
            step_ns=[round(ms * 1e6) for ms in step_ms],
            loss=[loss(step) for step in range(len(step_ms))],
            items=[side.items] * len(step_ms),
            paths=+paths,
            gpu=side.gpu,
            usage={"steps": len(step_ms), "seconds": sum(step_ms) / 1e3, "page_faults": 0, "system_s": 0}
            | {"updates": len(step_ms), "shapes": "32×8"}
            | side.usage,
        )

    yield model.Opened(
        arm=side.name, round=number, t_s=0, cpus=[0, 1], started_alone=number == 1, own_params=side.own_params
    )
    ready = {"parameters": 1000, "unit": "tokens", "epoch_items": None, "optimizer": "SGD"} | side.ready
    yield _READY.validate_python({"wall_s": 2.5, "import_s": 2, "build_s": 0.5} | ready)
    if number == 0:
        yield block("check", [50] * side.check_steps)
    else:
        count = side.timed_steps.get(number, 50)
        steps = [side.step_ms * level * (1 + side.trend * step / 50) for step in range(count)]
        steps = [ms * (1.5 if step >= count - side.slow_end else 1) for step, ms in enumerate(steps)]
        if side.stall_every:
            steps = [ms * (11 if (step + number) % side.stall_every == 0 else 1) for step, ms in enumerate(steps)]
        yield block("first", [side.first_ms])
        yield block("warmup", [side.step_ms * level] * 10)
        yield block("settle", [side.step_ms * 2] * 2)
        yield block("timed", steps)
        parts_ns = {
            "data": [side.data_ms * 10**6],
            "forward": [2 * 10**6],
            "backward": [(5 - side.data_ms) * 10**6],
            "optimizer": [2 * 10**6],
        }
        split_ms = sum(side.parts_ms.values()) if side.parts_ms else 10
        parts_ns |= {part: [round(ms * 1e6)] for part, ms in (side.parts_ms or {}).items()}
        yield block("split", [split_ms]).model_copy(update={"parts_ns": parts_ns})
        if side.census and number == 1:
            yield side.census
        if side.evaluation_s:
            yield model.Chore(name="evaluation", seconds=side.evaluation_s)
    if number <= 1 and side.seen is not None:
        yield inspection(side, late=number == 1)
    yield model.Closed(peak_memory_bytes=(side.memory_mib + number) * 2**20, **side.closed)


def audited(*folders):
    return audit_runs(*read_runs(folders))
