"""The microbenchmarks as a small data set: a summary row and a folder for each device, and figures."""

import json
import statistics
from collections.abc import Sequence
from dataclasses import asdict

from fairstep.analysis.measurements import Measurement
from fairstep.analysis.timing import quantiles_ms
from fairstep.audit.results import Results
from fairstep.files import slug
from fairstep.report.outputs.markdown import markdown_table
from fairstep.report.outputs.summary_csv import table_csv
from fairstep.report.outputs.summary_json import Row
from fairstep.report.ownership import MICROBENCH
from fairstep.report.plots.microbench import Tables, device_figures, figures_across
from fairstep.stats.groups import grouped

MODEL_SHAPES = ((8192, 768, 2304), (8192, 768, 768), (8192, 768, 3072), (8192, 3072, 768))
_FULL_STEP = {"batch": 8, "context": 1024}
_GPU_STATE = ("clock_mhz", "power_w", "temperature_c")
_TIMES = ("median_ms", "p10_ms", "p90_ms")
# The first columns are the data set's own. The rest say how far each figure can be trusted.
_COLUMNS = {
    "matmul": ("dtype", "m", "k", "n", *_TIMES, "tflops", "mean_tflops", "low", "high", "arm", "sound"),
    "bandwidth": ("op", "size_mb", *_TIMES, "gbs", "mean_gbs", "low", "high", "in_cache", "arm", "sound"),
    "train_step": (
        *("dtype", "batch", "context", *_TIMES, "tokens_per_s", "mean_tokens_per_s", "low", "high", "noise_pct"),
        *("tflops", "flops_rule", "peak_memory_mb", *_GPU_STATE, "arm", "sound"),
    ),
}
_SUMMARY = (
    *("GPU", "Platform", "fp16 burst TFLOP/s", "fp16 model-shape TFLOP/s", "fp32 TFLOP/s", "Copy GB/s", "Launch µs"),
    *("Step ms", "Tokens/s", "Noise %", "Clock MHz (step)", "Power W (step)", "fp32 model-shape TFLOP/s", "Step"),
)


def microbench_files(results: Results) -> dict[str, bytes]:
    """By path within the folder. Empty unless the `microbench` suite, or a suite of that name, is among the runs."""
    ran = (m for m in results.measurements if m.ok and m.capabilities.takes_turns)
    if not (own := [m for m in ran if m.run.manifest.suite == MICROBENCH]):
        return {}
    files: dict[str, bytes] = {}
    folders, summary, by_device = [], [], {}
    groups = grouped(own, _device_and_platform)
    devices = [device for device, _ in groups]
    for (device, platform), arms in groups.items():
        tables = _tables(arms, results)
        # A figure that failed a check is in no summary and no plot. Its own table keeps it, marked.
        sound = {name: [row for row in rows if row["sound"]] for name, rows in tables.items()}
        summary.append(_summary_row(device, platform, sound))
        by_device[device if devices.count(device) == 1 else f"{device} ({platform})"] = sound
        data = {f"{table}.csv": table_csv(columns, tables[table]) for table, columns in _COLUMNS.items()}
        data |= {"hardware.json": json.dumps(_hardware(arms[0]), indent=1).encode() + b"\n"} | device_figures(sound)
        folders.append(name := f"{slug(device)}_{slug(platform)}")
        folder = name if folders.count(name) == 1 else f"{name}_{folders.count(name)}"
        files |= {f"data/{folder}/{file}": content for file, content in data.items()}
    files["summary.csv"] = table_csv(_SUMMARY, summary)
    files["summary.md"] = markdown_table(_SUMMARY, [list(row.values()) for row in summary]).encode()
    return files | {f"figures/{file}": content for file, content in figures_across(by_device).items()}


def _device_and_platform(m: Measurement) -> tuple[str, str]:
    gpu = m.execution.ready.device
    return gpu.name if gpu else m.execution.host.cpu_model, m.run.host


def _tables(measurements: Sequence[Measurement], results: Results) -> dict[str, list[Row]]:
    tables: dict[str, list[Row]] = {name: [] for name in (*_COLUMNS, "launch")}
    for m in measurements:
        params, workload = m.log.case.params | m.arm.params, m.log.case.workload
        row = {"arm": m.arm.name, "dtype": m.arm.dtype, "sound": m not in results.unsound}
        if workload == "matmul" and not m.capabilities.has_model and params.get("library", "torch") == "torch":
            sides = {side: params.get(side) or params.get("size", 1024) for side in "mkn"}
            tables["matmul"].append(row | sides | _rates(m, "tflops", 1e12))
        elif workload == "bandwidth" and not m.capabilities.has_model:
            buffers = {"op": params.get("op", "copy"), "size_mb": params.get("mib", 256)}
            tables["bandwidth"].append(
                row | buffers | _rates(m, "gbs", 1e9) | {"in_cache": results.kernels[m].in_cache}
            )
        elif workload == "launch":
            tables["launch"].append(row | {"us": _round(1e6 / m.timing.median_items_per_s)})
        elif workload == "gpt2":
            shape = {key: params.get(key, full) for key, full in _FULL_STEP.items()}
            tables["train_step"].append(row | shape | _rates(m, "tokens_per_s", 1) | _step_facts(m, results))
    return tables


def _rates(m: Measurement, name: str, unit: float) -> Row:
    """`name` is at the median step, as in the data set. The interval is the mean's."""
    times = dict(zip(_TIMES, quantiles_ms(m.execution.counted, [0.5, 0.1, 0.9]), strict=True))
    mean = m.timing.items_per_s.scaled(1 / unit)
    rates = {name: m.timing.median_items_per_s / unit, f"mean_{name}": mean.value}
    return {key: _round(value) for key, value in (times | rates | {"low": mean.low, "high": mean.high}).items()}


def _step_facts(m: Measurement, results: Results) -> Row:
    noise, roofline = m.timing.noise, results.rooflines.get(m)
    peak_bytes = m.execution.device_peak_bytes or m.execution.peak_memory_bytes
    return {
        "noise_pct": None if noise is None else _round(100 * noise),
        "tflops": roofline and _round(roofline.median_gflops / 1e3),
        "flops_rule": roofline and roofline.flops_rule,
        **{name: _round(getattr(results.powers.get(m), name, None)) for name in _GPU_STATE},
        "peak_memory_mb": peak_bytes and round(peak_bytes / 2**20),
    }


def _summary_row(device: str, platform: str, tables: Tables) -> Row:
    def burst(dtype: str) -> float | None:
        return max(
            (r["tflops"] for r in tables["matmul"] if r["dtype"] == dtype and r["m"] == r["k"] == r["n"]), default=None
        )

    def model_shape(dtype: str) -> float | None:
        rates = {(row["m"], row["k"], row["n"]): row["tflops"] for row in tables["matmul"] if row["dtype"] == dtype}
        return (
            _round(statistics.median(map(rates.__getitem__, MODEL_SHAPES))) if set(MODEL_SHAPES) <= set(rates) else None
        )

    copies = [row for row in tables["bandwidth"] if row["op"] == "copy" and not row["in_cache"]]
    step = max(tables["train_step"], key=lambda row: row["batch"] * row["context"], default={})
    cells = [
        *(device, platform, burst("fp16"), model_shape("fp16"), burst("fp32")),
        max(copies, key=lambda row: row["size_mb"], default={}).get("gbs"),
        next((row["us"] for row in tables["launch"]), None),
        *(step.get(key) for key in ("median_ms", "tokens_per_s", "noise_pct", "clock_mhz", "power_w")),
        model_shape("fp32"),
        "batch {batch}, context {context}, {dtype}".format(**step) if step else None,
    ]
    return dict(zip(_SUMMARY, cells, strict=True))


def _hardware(m: Measurement) -> Row:
    assert m.log.attempt
    device, probe, environment = m.execution.ready.device, m.record.probe, m.record.environment
    return {
        "platform": m.run.host,
        "device": asdict(device) if device else None,
        "host": m.execution.host.model_dump(),
        "environment": environment.model_dump() if environment else None,
        "probe": asdict(probe) if probe else None,
        "measured": m.log.attempt.started,
    }


def _round(value: float | None) -> float | None:
    return None if value is None else float(f"{value:.4g}")
