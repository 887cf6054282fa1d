"""Made-up runs of sweeps and of the microbenchmarks, already audited."""

from made_up import HOST, Side, audited, describe, write_run

from fairstep.observations import Device
from fairstep.records.reading import read_run
from fairstep.report.outputs.microbench import MODEL_SHAPES

GPU = Device(name="Made-up GPU", memory_bytes=2**34, cache_bytes=2**22)


def write_cases(folder, cases, suite="suite", facts=HOST):
    """Each case is a workload, its params and its sides."""
    written = []
    for workload, params, sides in cases:
        run = write_run(folder, *sides, workload=workload, params=params, digest=str(params), suite=suite, facts=facts)
        written += read_run(run, "run").manifest.cases
    describe(run, written, facts=facts, suite=suite)
    return audited(folder)


def kernel(step_ms, items, unit, dtype="fp32", **ready):
    ready = {"kind": "kernel", "unit": unit, "device": GPU} | ready
    return Side(f"cuda-{dtype}", step_ms, items, declared={"device": "cuda", "dtype": dtype}, ready=ready)


def write_microbench(folder):
    cases = [
        ("matmul", {"size": n}, [kernel(1, n * 1e6, "FLOPs"), kernel(1, n * 8e6, "FLOPs", "fp16")]) for n in (500, 1000)
    ]
    for rate, shape in zip((1, 2, 4, 9), MODEL_SHAPES, strict=True):
        cases.append(("matmul", dict(zip("mkn", shape, strict=True)), [kernel(1, rate * 1e9, "FLOPs", "fp16")]))
    for mib, gb_s in ((1, 900), (4, 500), (256, 200)):
        cases.append(("bandwidth", {"mib": mib}, [kernel(1, gb_s * 1e6, "bytes", working_set_bytes=2 * mib * 2**20)]))
    cases.append(("launch", {}, [kernel(8, 1000, "operations")]))
    step = Side("cuda-fp16", 500, 8192, declared={"device": "cuda", "dtype": "fp16"}, ready={"device": GPU})
    return write_cases(folder, [*cases, ("gpt2", {}, [step])], suite="microbench")
