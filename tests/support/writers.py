"""Logs in the shape of each known writer, made up so that a step takes a quarter of a second after a slow first one."""

import json
from datetime import datetime, timedelta

STEPS = range(10, 90, 10)
START = 1_700_000_000


def ms(step):
    return 2000 if step == 10 else 250


def date(step):
    return f"{datetime(2025, 3, 1, 23, 59, 50) + timedelta(seconds=step / 4):%Y-%m-%d %H:%M:%S,%f}"[:-3]


def lines(form, heading=""):
    return heading + "".join(f"{form(step)}\n" for step in STEPS)


SAMPLES = {
    "llm.c: CUDA": lines(
        lambda n: (
            f"step {n:4}/80 | loss 3.5 (+nanz)| norm 1.5 (-0.3z)| lr 1e-4 | {ms(n)}.00 ms | 39.4% bf16 MFU | 9 tok/s"
        ),
        "batch_size B=4 * seq_len T=64 * num_processes=1 and total_batch_size=256\nval loss 11.0\n",
    ),
    "llm.c: C": lines(lambda n: f"step {n}: train loss 3.5 (took {ms(n)}.000000 ms)"),
    "llm.c: fp32": lines(lambda n: f"step {n:4}/80: train loss 3.5 ({ms(n)}.000000 ms, 9 tok/s)"),
    "llm.c: PyTorch": lines(
        lambda n: f"step {n:4}/80 | train loss 3.5 | norm 1.5 | lr 1e-4 | ({ms(n)}.00 ms | 9 tok/s)"
    ),
    "build-nanogpt: with a validation": lines(
        lambda n: f"step {n:5} | loss: 3.5 | lr 1e-4 | norm: 1.5 | dt: {ms(n)}.00ms | tok/sec: {256_000 / ms(n)}"
    )
    + "validation loss: 3.4\nstep    90 | loss: 3.5 | lr 1e-4 | norm: 1.5 | dt: 500.00ms | tok/sec: 512.00\n",
    "torchtitan: two ranks, in colour": lines(
        lambda n: "\n".join(
            f"[rank{rank}]:[titan] {date(n)} - root - INFO - \x1b[31mstep: {n:2}  \x1b[32mloss:  3.5000  "
            "grad_norm:  1.5000  memory:  1.39GiB(1.46%)  tps: 1,024  tflops: 1.00  mfu: 0.10%\x1b[39m"
            for rank in (0, 1)
        )
    ),
    "nanoGPT: with more after the loss": lines(
        lambda n: f"iter {n}: loss 3.5000 BPC, lr 0.001, time {ms(n)}.00ms, mfu 8.00%"
    )
    + "step 90: train loss 3.4 BPC, val loss 3.5 BPC\niter 90: loss 3.5000 BPC, time 500.00ms, mfu 8.00%\n",
    "Megatron: console": lines(
        lambda n: (
            f" [2025-03-01 10:00:00] iteration {n:8}/      80 | consumed samples: {8 * n:12} | elapsed time per "
            f"iteration (ms): {ms(n)}.0 | learning rate: 1.0E-04 | global batch size:     8 | lm loss: 3.5E+00 |"
        )
    ),
    "timm: console": lines(
        lambda n: (
            f"Train: 0 [{n - 10:4}/71 ( 10%)]  Loss: 3.50 (3.60)  Time: {ms(n) / 1e3:.3f}s, {64_000 / ms(n):7.2f}/s  "
            "(0.270s,  237.04/s)  LR: 1.000e-04  Data: 0.010 (0.020)"
        )
    ),
    "timm: with more fields": lines(
        lambda n: (
            f"Train: 0 [{n - 10:4}/71 ( 10%)]  Loss: 3.50 (3.60)  Acc@1:  0.2930 ( 0.2930)  Acc@5:  0.5859 ( 0.5859)  "
            f"Time: {ms(n) / 1e3:.3f}s, {64_000 / ms(n):7.2f}/s  (0.270s,  237.04/s)  LR: 1.000e-04"
        )
    ),
    "Lightning: a ThroughputMonitor": lines(
        lambda n: f"0,{n - 1},,,,3.5\n,{n - 1},{4 * n},{32 * n},{n / 4},",
        "epoch,step,train/batches,train/samples,train/time,train_loss\n",
    ),
    "W&B: history": lines(
        lambda n: json.dumps(
            {"_step": n // 10, "_runtime": n / 4, "_timestamp": START + n / 4, "trainer/global_step": n, "loss": 3.5}
        )
    ),
    "W&B: history with rows of validation": lines(
        lambda n: f"{n},{n / 4},{n},3.5\n{n + 1},{n / 4 + 0.1},,", "_step,_runtime,step,loss\n"
    ),
    "W&B: a chart against time": lines(
        lambda n: f"{n / 4},{n},{n},{n},3.5,3.5,3.5",
        "Relative Time (Process),a - _step,a - _step__MIN,a - _step__MAX,a - loss,a - loss__MIN,a - loss__MAX\n",
    ),
    "MLflow: a metric's file": lines(lambda n: f"{1000 * START + 250 * n} 3.5 {n}"),
    "MLflow: a chart": lines(
        lambda n: f"bold-owl,9f,loss,{n},{1000 * START + 250 * n},3.5", "Run,Run ID,metric,step,timestamp,value\n"
    ),
    "Stable-Baselines3: console": lines(
        lambda n: (
            f"| time/              |      |\n|    fps             | 8    |\n|    iterations      | {2 * n}   |\n"
            f"|    time_elapsed    | {n // 2}    |\n|    total_timesteps | {4 * n}  |\n----------------------------"
        )
    ),
    "Stable-Baselines3: off its policy": lines(
        lambda n: f"{n},4,{n},{4 * n}", "time/episodes,time/fps,time/time_elapsed,time/total_timesteps\n"
    ),
    "TensorBoard CSV: one scalar": lines(lambda n: f"{START + n / 4},{n},3.5", "Wall time,Step,Value\n"),
    "JSON: lines": lines(lambda n: json.dumps({"iter": n, "timing": {"step_ms": ms(n), "data_ms": 1}})),
    "JSON: columns": json.dumps({"name": "a", "history": {"step": [*STEPS], "step_ms": [*map(ms, STEPS)]}}),
}
