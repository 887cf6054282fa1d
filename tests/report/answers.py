"""Made-up runs, one for each kind of answer. Their numbers were never measured."""

from dataclasses import replace

from made_up import HOST, Side, probe, write_run
from reports import write_cases
from simulated_learning import measured

from fairstep.observations import Device
from fairstep.records.model import Gpu

SERVER = HOST.model_copy(update={"cpu_model": "Made-up(R) Server CPU @ 2.20GHz"})
BEFORE = {"source": "git:main", "commit": "b7e02d4" + "0" * 33, "code": "1" * 64}
AT_A_COMMIT = {"working_copies": {"toy": {"commit": "3fa91c2" + "0" * 33, "is_modified": False}}, "facts": SERVER}
CRASH = '  File "./my_model.py", line 12, in build\nZeroDivisionError: division by zero'
READY = {"parameters": 82_000_000, "defaults": {"method": "full", "batch": 2, "context": 32}, "epoch_items": 3e6}


def trainable(count):
    return {"parameters": {"trained": count, "moved": count, "ungraded": 0, "idle": 0, "ungraded_names": []}}


def side(name, step_ms, parts_ms=(1, 30, 55, 14), weights=82_000_000, **more):
    seen = {"shapes": ["2×32, 2×32"] * 3, "items": [64] * 3, "rows": [2] * 3, "rows_read": [2] * 3} | trainable(weights)
    parts = dict(zip(("data", "forward", "backward", "optimizer"), parts_ms, strict=True))
    return Side(
        name, step_ms, **{"items": 64, "ready": READY, "seen": seen, "parts_ms": parts, "memory_mib": 2140} | more
    )


def method(name, step_ms, parts_ms, weights, **more):
    given = {"declared": {"params": {"method": name}, **more.pop("declared", {})}, "loss": lambda step: 4 - step / 900}
    return side(name, step_ms, parts_ms, weights, **given | more)


def fine_tuning(folder, *others, **full):
    sides = side("full", 540, (2, 120, 230, 188), **full), *others
    return write_run(folder, *sides, workload="gpt", params={}, facts=SERVER, noise=0.04, title="Full, or LoRA?")


def win(folder):
    return fine_tuning(folder, method("lora", 285, (2, 124, 156, 3), 147_456, memory_mib=859))


def two_winners(folder):
    lora = method("lora", 288, (2, 124, 159, 3), 147_456, memory_mib=859)
    return fine_tuning(folder, lora, method("freeze", 291, (2, 120, 150, 19), 7_087_872, memory_mib=930))


def learned_less(folder):
    steps = {"train_steps": 300}
    lora = method("lora", 285, (2, 124, 156, 3), 147_456, memory_mib=859, declared=steps, metrics={"val_loss": 4.85})
    return fine_tuning(folder, lora, declared=steps, metrics={"val_loss": 1.71})


def tie(folder):
    faults = {"page_faults": 400_000, "system_s": 0.6}
    mkl = side("mkl", 100, probe=probe("MKL"), lock="b" * 64, usage=faults)
    return write_run(folder, mkl, side("openblas", 100.5, usage=faults | {"system_s": 0.62}), facts=SERVER, noise=0.008)


def inconclusive(folder):
    fused = side("fused", 98, ready=READY | {"optimizer": "AdamW (fused)"})
    return write_run(folder, side("plain", 100, ready=READY | {"optimizer": "AdamW"}), fused, facts=SERVER, noise=0.07)


def sweep(folder):
    def point(batch, eager_ms, compiled_ms):
        usual = {"items": batch, "ready": {"unit": "images", "defaults": {"batch": 32, "width": 64}}}
        usual["memory_mib"] = 300 + batch
        usual["seen"] = {"shapes": [f"{batch}×3×32×32, {batch}"] * 3}
        compiled = side(
            "compiled", compiled_ms, (2, 22, 60, 16), declared={"mode": "compile"}, first_ms=30_000, **usual
        )
        return "cnn", {"batch": batch}, [side("eager", eager_ms, (2, 36, 50, 12), **usual), compiled]

    return write_cases(folder, [point(16, 12, 10), point(64, 30, 20.6), point(256, 150, 115)], rounds=8)


def unfair(folder):
    crippled = side("theirs", 190, probe=probe(gflops=99, working=1), lock="b" * 64)
    return write_run(folder, crippled, side("ours", 100, probe=probe("MKL")), facts=SERVER, noise=0.01)


def slower_commit(folder):
    before = side("before", 4.3, (0.3, 1.2, 2.2, 0.6), declared=BEFORE)
    return write_run(folder, before, side("after", 6.9, (2.8, 1.25, 2.25, 0.6)), noise=0.02, **AT_A_COMMIT)


def crashed_commit(folder):
    after = Side("after", status="failed", reason="ZeroDivisionError: division by zero", traceback=CRASH)
    return write_run(folder, side("before", 4.9, declared=BEFORE), after, noise=0.02, **AT_A_COMMIT)


def cpu_and_gpu(folder):
    ready = READY | {"device": Device(name="Made-up GPU", memory_bytes=2**34, cache_bytes=None), "data_on_device": True}
    gpu = side("cuda", 12, (0.2, 3.5, 6.3, 2), declared={"device": "cuda"}, ready=ready, lock="b" * 64)
    facts = SERVER.model_copy(update={"gpus": [Gpu(name="Made-up GPU", driver="570")]})
    gpu = replace(gpu, closed={"device_peak_bytes": 1500 * 2**20})
    return write_run(folder, side("cpu", 100), gpu, facts=facts, noise=0.02, prices_per_hour={"laptop": 3.67})


def alone(folder):
    return write_run(folder, side("mine", 100), facts=SERVER, noise=0.02)


def too_rough(folder):
    return write_run(folder, side("mine", 100), facts=SERVER, rounds=3, noise=0.01, drift=0.25)


def at_least(folder):
    lora = method("lora", 200, (2, 84, 111, 3), 147_456, memory_mib=859)
    sides = side("full", 540, (2, 120, 230, 188)), lora
    return write_run(folder, *sides, facts=SERVER, noise=0.02, others=lambda _: [0.24, 0, 0, 0])


def too_busy(folder):
    one = side("one-thread", 100, threads=1, declared={"threads": 1})
    load = {"others": lambda _: [0.5, 0, 0, 0], "attempt": {"hindrances": {"busy": "too busy to tell"}}}
    return write_run(folder, one, side("two-threads", 130), facts=SERVER, noise=0.02, **load)


def added_up(folder):
    for day, fused_ms in enumerate((97, 91), 1):
        sides = side("plain", 100), side("fused", fused_ms, ready=READY | {"optimizer": "SGD (fused)"})
        dated = {"started": f"2026-01-0{day}T00:00:00+00:00", "adds_up": True}
        run = write_run(folder, *sides, facts=SERVER, noise=0.04, attempt=dated)
    return run


def too_large_together(folder):
    sides = side("full", 540, memory_mib=5000), method("lora", 285, (2, 124, 156, 3), 147_456, memory_mib=4400)
    return write_run(folder, *sides, facts=SERVER, noise=0.06, design="whole-trials")


def optimizers(folder):
    def arm(name, rates, **params):
        return f"{{name: {name}, params: {params}, grid: {{params: {{lr: {rates}}}}}}}"

    rates = [0.003, 0.01, 0.03]
    measured(
        folder, arm("adamw", rates), arm("sgd", [0.01, 0.1, 1], stuck=9999), arm("muon", rates, need=100, pace=1.3)
    )
    return folder / "results"


def too_few_seeds(folder):
    measured(folder, "{name: full}", "{name: lora, params: {need: 150, stuck: 1}}")
    return folder / "results"


def lone_target(folder):
    measured(folder, "{name: adder, params: {stuck: 4}}")
    return folder / "results"


def grid(folder):
    measured(folder, "{name: cnn, grid: {threads: [1, 2], params: {layout: [plain, last]}}}", target=None)
    return folder / "results"


ANSWERS = [
    *(win, two_winners, learned_less, tie, inconclusive, sweep, unfair),
    *(slower_commit, crashed_commit, cpu_and_gpu, alone, too_rough),
    *(at_least, too_busy, added_up, too_large_together),
    *(optimizers, too_few_seeds, lone_target, grid),
]
